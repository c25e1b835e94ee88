"""Compile reverse.cu into the committed sample images: make_samples.py DEPS SAMPLES."""

import sys
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p, create_string_buffer
from pathlib import Path

SMALL = 4096
LARGE = 65536  # more shared memory than a kernel gets without asking


def call(library: CDLL, name: str, *arguments: object) -> None:
    code = library[name](*arguments)
    if code:
        sys.exit(f"{name} returned {code}")


def fetch(library: CDLL, size_call: str, data_call: str, handle: c_void_p) -> bytes:
    size = c_size_t()
    call(library, size_call, handle, byref(size))
    data = create_string_buffer(size.value)
    call(library, data_call, handle, data)
    return data.raw


def compile_image(nvrtc: CDLL, source: bytes, arch: str, smem_size: int, kernel_type: int) -> bytes:
    program = c_void_p()
    call(nvrtc, "nvrtcCreateProgram", byref(program), source, b"reverse.cu", 0, None, None)
    options = [f"-arch={arch}", f"-DSMEM_SIZE={smem_size}", f"-DKERNEL_TYPE={kernel_type}"]
    array = (c_char_p * len(options))(*(option.encode() for option in options))
    call(nvrtc, "nvrtcCompileProgram", program, len(options), array)
    kind = "PTX" if arch.startswith("compute") else "CUBIN"
    return fetch(nvrtc, f"nvrtcGet{kind}Size", f"nvrtcGet{kind}", program)


def bundle(nvfatbin: CDLL, cubins: dict[str, bytes]) -> bytes:
    fatbin = c_void_p()
    call(nvfatbin, "nvFatbinCreate", byref(fatbin), (c_char_p * 1)(b"-compress=false"), c_size_t(1))
    for arch, cubin in cubins.items():
        call(nvfatbin, "nvFatbinAddCubin", fatbin, cubin, c_size_t(len(cubin)), arch.encode(), b"reverse")
    return fetch(nvfatbin, "nvFatbinSize", "nvFatbinGet", fatbin)


def main(deps: Path, samples: Path) -> None:
    old = CDLL(str(deps / "cuda-12.1/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"))
    new = CDLL(str(deps / "cuda-13/nvidia/cu13/lib/libnvrtc.so.13"))
    nvfatbin = CDLL(str(deps / "nvfatbin/nvidia/cu13/lib/libnvfatbin.so.13"))
    source = (samples / "reverse.cu").read_bytes()
    both = {sm: compile_image(old, source, f"sm_{sm}", LARGE, 1) for sm in ("80", "90")}
    images = {
        "small_sm80_abi7.cubin": compile_image(old, source, "sm_80", SMALL, 0),
        "large_sm90a_abi7.cubin": compile_image(old, source, "sm_90a", LARGE, 1),
        "small_sm90_abi8.cubin": compile_image(new, source, "sm_90", SMALL, 0),
        "large_sm90a_abi8.cubin": compile_image(new, source, "sm_90a", LARGE, 1),
        "large_sm80_sm90.fatbin": bundle(nvfatbin, both),
        "small_compute70.ptx": compile_image(old, source, "compute_70", SMALL, 2).rstrip(b"\0\n") + b"\n",
    }
    for name, image in images.items():
        (samples / name).write_bytes(image)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
