"""TensorRT-LLM. Its wheel takes a fixed list of files from the build folder into tensorrt_llm/libs/."""

from pathlib import Path

from ..host import BuildEdit, Host, Part, Place, Replacement
from ..output import Refusal, say

JIT = "cpp/tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT"
MCAST = "cpp/tensorrt_llm/common/mcastDevMemUtils"
MCAST_MEMORY = "cpp/tensorrt_llm/runtime/mcastDeviceMemory"
CMAKE = "cpp/tensorrt_llm/CMakeLists.txt"

# Which targets call the swapped inline code differs between versions, and tests link static components alone.
# So every target is offered devreg, and the linker decides. It is given a copy beside libtensorrt_llm.so, which
# leaves no path into devreg's prefix behind.
LINK = r"""FIND_DEVREG
get_target_property(devreg_include devreg::devreg INTERFACE_INCLUDE_DIRECTORIES)
get_target_property(devreg_library devreg::devreg IMPORTED_LOCATION)
get_target_property(devreg_licenses devreg::devreg DEVREG_LICENSES)
configure_file("${devreg_library}" libdevreg.so.0 COPYONLY)
configure_file("${devreg_licenses}" devreg-LICENSES COPYONLY)
add_library(devreg_as_needed INTERFACE IMPORTED GLOBAL)
target_include_directories(devreg_as_needed INTERFACE "${devreg_include}")
target_link_libraries(devreg_as_needed INTERFACE
  "-Wl,--push-state,--as-needed \"${CMAKE_CURRENT_BINARY_DIR}/libdevreg.so.0\" -Wl,--pop-state"
  "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-Wl,-rpath,\"${CMAKE_CURRENT_BINARY_DIR}\">")
link_libraries(devreg_as_needed)
"""

# The linker reaches all three compilers, also the one in prebuilt archives, since all end up in this library.
ROUTE = "devreg_route_nvrtc(${SHARED_TARGET} ${NVRTC_LIB} ${NVRTC_BUILTINS_LIB} ${NVPTX_LIB})\n"

# The last file exists only if a static NVRTC is routed.
COPY = """\
copy(build_dir / "tensorrt_llm/libdevreg.so.0", lib_dir)
copy(build_dir / "tensorrt_llm/devreg-LICENSES", lib_dir)
for devreg_nvrtc in build_dir.glob("tensorrt_llm/libtensorrt_llm-nvrtc.so"):
    copy(devreg_nvrtc, lib_dir)
"""
PACK = "'libs/libdevreg.so.0',\n'libs/devreg-LICENSES',\n'libs/libtensorrt_llm-nvrtc.so',\n"


def fitting_parts(tree: Path, parts: Part) -> Part:
    header = tree / f"{MCAST}.h"
    if parts & Part.MCAST_REGISTRY and header.is_file() and b"shared_ptr" in header.read_bytes():
        raise Refusal(f"{MCAST}.h passes owners as shared_ptr, which devreg's does not. Pass --keep-mcast.")
    top = tree / "cpp/CMakeLists.txt"
    if parts & Part.ROUTE and not (top.is_file() and b"NVRTC_LIB" in top.read_bytes()):
        reason = "cpp/CMakeLists.txt sets no NVRTC_LIB, so NVRTC cannot be routed. See the manual's hosts/tensorrt-llm.md."
        if parts == Part.ROUTE:
            raise Refusal(reason)
        say(reason)
        return parts & ~Part.ROUTE
    return parts


ANY = Part.REGISTRIES | Part.ROUTE

TRTLLM = Host(
    name="TensorRT-LLM",
    landmark="cpp/tensorrt_llm",
    replacements=(
        Replacement(f"{JIT}/cubinObjRegistry.h", by="trtllm/cubinObjRegistry.h"),
        Replacement(f"{JIT}/cubinObj.h", by="trtllm/cubinObj.h"),
        Replacement(f"{JIT}/cubinObj.cpp"),
        Replacement(f"{MCAST}.h", by="trtllm/mcastDevMemUtils.h", optional=True, part=Part.MCAST_REGISTRY),
        Replacement(f"{MCAST}.cpp", optional=True, part=Part.MCAST_REGISTRY),
        Replacement(f"{MCAST}.h", by="trtllm/mcast/mcastDevMemUtils.h", part=Part.MCAST_MEMORY),
        Replacement(f"{MCAST_MEMORY}.h", by="trtllm/mcast/mcastDeviceMemory.h", part=Part.MCAST_MEMORY),
        Replacement(f"{MCAST_MEMORY}.cpp", part=Part.MCAST_MEMORY),
    ),
    build_edits=(
        BuildEdit(CMAKE, Place.BEFORE, "add_subdirectory(common)", LINK, ANY),
        BuildEdit(CMAKE, Place.END, "add_library(${SHARED_TARGET} SHARED", ROUTE, Part.ROUTE),
        BuildEdit("scripts/build_wheel.py", Place.AFTER, "lib_dir.mkdir(", COPY, ANY),
        BuildEdit("setup.py", Place.AFTER, "'libs/libtensorrt_llm.so',", PACK, ANY),
    ),
    fitting_parts=fitting_parts,
)
