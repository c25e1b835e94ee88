"""Compile reverse.cu and toolbox.cu into the committed sample images: make_samples.py DEPS SAMPLES."""

import subprocess
import sys
import tempfile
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


def compile_image(
    nvrtc: CDLL, source: bytes, arch: str, smem_size: int = 0, kernel_type: int = 0, *more: str
) -> bytes:
    program = c_void_p()
    call(nvrtc, "nvrtcCreateProgram", byref(program), source, b"reverse.cu", 0, None, None)
    options = [f"-arch={arch}", f"-DSMEM_SIZE={smem_size}", f"-DKERNEL_TYPE={kernel_type}", *more]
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


def compress(fatbinary: Path, members: dict[str, bytes], *options: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(fatbinary), "-64", "--create=out", "--compress-all", *options]
        for arch, code in members.items():
            family, number = arch.split("_")
            (Path(folder) / arch).write_bytes(code)
            command.append(f"--image3=kind={'elf' if family == 'sm' else 'ptx'},sm={number},file={arch}")
        subprocess.run(command, cwd=folder, check=True)
        return (Path(folder) / "out").read_bytes()


def toolbox_images(nvrtc: CDLL, newest: CDLL, fatbinary: Path, source: bytes) -> dict[str, bytes]:
    members = {arch: compile_image(nvrtc, source, arch) for arch in ("sm_80", "sm_90", "compute_90")}
    alike = {arch: compile_image(newest, source, arch) for arch in ("sm_100", "sm_100a")}
    unlike = {arch: compile_image(nvrtc, source, arch) for arch in ("sm_90", "compute_80")}
    return {
        "toolbox_sm90.cubin": members["sm_90"],
        "toolbox_compute80.ptx": compile_image(nvrtc, source, "compute_80").rstrip(b"\0\n") + b"\n",
        "toolbox_lz4.fatbin": compress(fatbinary, members, "--compress-mode=speed"),
        "toolbox_zstd.fatbin": compress(fatbinary, members, "--compress-mode=size"),
        "toolbox_unlike.fatbin": compress(fatbinary, unlike, "--compress-mode=speed"),
        "toolbox_grouped.fatbin": compress(fatbinary, alike, "--concat"),
    }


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
        "unlinked_sm90.cubin": compile_image(new, source, "sm_90", SMALL, 0, "-rdc=true"),
        "large_sm80_sm90.fatbin": bundle(nvfatbin, both),
        "small_compute70.ptx": compile_image(old, source, "compute_70", SMALL, 2).rstrip(b"\0\n") + b"\n",
    }
    fatbinary = deps / "cuda-tools/nvidia/cu13/bin/fatbinary"
    images |= toolbox_images(old, new, fatbinary, (samples / "toolbox.cu").read_bytes())
    for name, image in images.items():
        (samples / name).write_bytes(image)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
