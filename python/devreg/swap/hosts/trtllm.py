"""TensorRT-LLM. Its wheel takes a fixed list of files from the build folder into tensorrt_llm/libs/."""

from pathlib import Path

from ..host import BuildEdit, Host, Place, Replacement
from ..output import Refusal

JIT = "cpp/tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT"
MCAST = "cpp/tensorrt_llm/common/mcastDevMemUtils"
MCAST_MEMORY = "cpp/tensorrt_llm/runtime/mcastDeviceMemory"
CMAKE = "cpp/tensorrt_llm/CMakeLists.txt"

HEADERS = """\
FIND_DEVREG
get_target_property(devreg_include devreg::devreg INTERFACE_INCLUDE_DIRECTORIES)
include_directories("${devreg_include}")
"""

# The swapped headers are inline, and which libraries call them differs between versions. So the linker
# decides. It is given a copy beside libtensorrt_llm.so, which leaves no path into devreg's prefix behind.
LINK = r"""get_target_property(devreg_library devreg::devreg IMPORTED_LOCATION)
configure_file("${devreg_library}" libdevreg.so.0 COPYONLY)
target_include_directories(${SHARED_TARGET} INTERFACE "${devreg_include}")
target_link_libraries(${SHARED_TARGET} PUBLIC
  "-Wl,--push-state,--as-needed \"${CMAKE_CURRENT_BINARY_DIR}/libdevreg.so.0\" -Wl,--pop-state")
"""

# Later versions build the wrapper around NVRTC from source. With devreg's nvrtc.h in front of NVIDIA's, its
# kernels are cached by their source and options, which tell apart what the host's key does not.
NVRTC = """\
if(TARGET nvrtc_wrapper_src)
  target_include_directories(nvrtc_wrapper_src BEFORE PRIVATE
    "${devreg_include}/devreg/compat/trtllm/nvrtc" "${devreg_include}")
endif()
"""

COPY = 'copy(build_dir / "tensorrt_llm/libdevreg.so.0", lib_dir / "libdevreg.so.0")\n'


def owners_are_raw_pointers(tree: Path, keep_mcast: bool) -> None:
    header = tree / f"{MCAST}.h"
    if not keep_mcast and header.is_file() and b"shared_ptr" in header.read_bytes():
        raise Refusal(f"{MCAST}.h passes owners as shared_ptr, which devreg's does not. Pass --keep-mcast.")


TRTLLM = Host(
    name="TensorRT-LLM",
    landmark=f"{JIT}/cubinObjRegistry.h",
    replacements=(
        Replacement(f"{JIT}/cubinObjRegistry.h", by="trtllm/cubinObjRegistry.h"),
        Replacement(f"{JIT}/cubinObj.h", by="trtllm/cubinObj.h"),
        Replacement(f"{JIT}/cubinObj.cpp"),
        Replacement(f"{MCAST}.h", by="trtllm/mcastDevMemUtils.h", optional=True, mcast=True),
        Replacement(f"{MCAST}.cpp", optional=True, mcast=True),
        Replacement(f"{MCAST}.h", by="trtllm/mcast/mcastDevMemUtils.h", mcast=True, extra="mcast-memory"),
        Replacement(f"{MCAST_MEMORY}.h", by="trtllm/mcast/mcastDeviceMemory.h", extra="mcast-memory"),
        Replacement(f"{MCAST_MEMORY}.cpp", extra="mcast-memory"),
    ),
    build_edits=(
        BuildEdit(CMAKE, Place.BEFORE, "add_subdirectory(common)", HEADERS),
        BuildEdit(CMAKE, Place.END, "add_library(${SHARED_TARGET} SHARED", LINK + NVRTC),
        BuildEdit("scripts/build_wheel.py", Place.AFTER, "lib_dir.mkdir(", COPY),
        BuildEdit("setup.py", Place.AFTER, "'libs/libtensorrt_llm.so',", "'libs/libdevreg.so.0',\n"),
    ),
    precondition=owners_are_raw_pointers,
)
