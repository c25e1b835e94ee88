"""Makes images with NVIDIA's tools, and compares devreg's reading with cuobjdump's: matrix.py DEVREG DEPS."""

import json
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p, create_string_buffer
from pathlib import Path
from typing import Any, NamedTuple

SKIPPED = 77
SOURCE = Path(__file__).with_name("matrix.cu")
DEVREG, DEPS = (Path(argument).resolve() for argument in sys.argv[1:])
TOOLS = DEPS / "cuda-tools/nvidia/cu13/bin"
# The newest cuobjdump no longer reads the cubins of ABI version 7, which CUDA 12 writes.
OLD_CUOBJDUMP = DEPS / "cuobjdump-12/bin/cuobjdump"
ARCHS = "75 80 86 89 90 90a 100 100a 100f 103 103a 110 120 120a 120f 121".split()
MIXED = ["sm_80", "sm_90", "sm_90a", "sm_100", "sm_100a", "sm_100f"]
# cuobjdump lists these as objects too: the source's shared array, and the compiler's own.
NO_GLOBAL = re.compile(r"staged$|^_SREG$|^_param$|^__nv_reservedSMEM_")


class Member(NamedTuple):
    arch: str
    ptx_version: str | None
    kernels: dict[str, int | None] | None  # with their static shared memory
    globals: set[str] | None


def run(program: Path, *arguments: str | Path, folder: Path | None = None) -> str:
    done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{program.name} {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return done.stdout


def nvrtc_image(library: Path, kind: str, options: list[str]) -> bytes:
    nvrtc, program, size = CDLL(str(library)), c_void_p(), c_size_t()
    nvrtc.nvrtcCreateProgram(byref(program), SOURCE.read_bytes(), b"matrix.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, len(options), (c_char_p * len(options))(*map(str.encode, options))):
        sys.exit(f"{library} cannot compile with {options}")
    nvrtc[f"nvrtcGet{kind}Size"](program, byref(size))
    image = create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{kind}"](program, image)
    return image.raw


def make_images(folder: Path) -> None:
    def tool(name: str, line: str, *files: Path) -> None:
        run(TOOLS / name, *line.split(), *files, folder=folder)

    tool("nvcc", "-ptx -arch=compute_75 -o compute_75.ptx", SOURCE)
    tool("nvcc", "-ptx -arch=compute_100f -lineinfo -o compute_100f.ptx", SOURCE)
    tool("nvcc", "-ptx -arch=compute_90a -G -o debug.ptx", SOURCE)
    tool("nvcc", "-ptx -arch=compute_80 -rdc=true -o rdc.ptx", SOURCE)
    for arch in ARCHS:
        tool("ptxas", f"-arch=sm_{arch} compute_75.ptx -o sm_{arch}.cubin")
    for arch in ("80", "90a", "100f", "120"):
        tool("ptxas", f"-arch=sm_{arch} -c rdc.ptx -o rdc_{arch}.cubin")
    tool("nvlink", "-arch=sm_90a rdc_90a.cubin -o linked.cubin")
    tool("ptxas", "-arch=sm_90a -g debug.ptx -o debug.cubin")
    tool("ptxas", "-arch=sm_103 -lineinfo compute_100f.ptx -o lineinfo.cubin")

    members = " ".join(f"--image3=kind=elf,sm={arch[3:]},file={arch}.cubin" for arch in MIXED)
    ptx = "--image3=kind=ptx,sm=75,file=compute_75.ptx --image3=kind=ptx,sm=100f,file=compute_100f.ptx"
    for name, options in {
        "usual": "",
        **{mode: f"--compress-all --compress-mode={mode}" for mode in ("none", "speed", "balance", "size")},
        "grouped": "--concat",
        "grouped_speed": "--concat --compress-all --compress-mode=speed",
    }.items():
        tool("fatbinary", f"-64 --create={name}.fatbin {options} {members} {ptx}")
    tool("fatbinary", f"-64 --create=grouped_named.fatbin --concat --ident=matrix.cu --cmdline=-O3 {ptx}")
    tool("nvcc", "-fatbin -G -rdc=true -arch=sm_120a -o debug_rdc.fatbin", SOURCE)
    tool(
        "nvcc",
        "-fatbin -rdc=true -gencode arch=compute_90,code=[lto_90,sm_90] -o lto_and_cubin.fatbin",
        SOURCE,
    )
    tool("nvcc", "-fatbin -rdc=true -gencode arch=compute_100a,code=lto_100a -o lto.fatbin", SOURCE)

    for version, path in (("12.1", "cuda-12.1/**/libnvrtc.so.12"), ("13", "cuda-13/**/libnvrtc.so.13")):
        for library in DEPS.glob(path):  # 12.1 is there only for x86-64
            for name, options in {
                "80.cubin": "-arch=sm_80",
                "90a.cubin": "-arch=sm_90a",
                "rdc.cubin": "-arch=sm_90 -rdc=true",
                "debug.cubin": "-arch=sm_89 -G",
                "80.ptx": "-arch=compute_80",
            }.items():
                image = nvrtc_image(library, name.split(".")[1].upper(), options.split())
                (folder / f"nvrtc{version}_{name}").write_bytes(image)


def cuobjdump(image: Path, *options: str, folder: Path | None = None) -> str:
    is_old = image.read_bytes().startswith(b"\x7fELF\x02\x01\x01\x33\x07")
    return run(OLD_CUOBJDUMP if is_old else TOOLS / "cuobjdump", *options, image, folder=folder)


def symbols_of(cubin: Path) -> tuple[set[str], set[str]]:
    """Its kernels and its globals."""
    rows = [line.split() for line in cuobjdump(cubin, "-symbols").splitlines()]
    defined = [(" ".join(row[:-1]), row[-1]) for row in rows if row and "U" not in row]
    return (
        {name for traits, name in defined if "FUNC" in traits and "ENTRY" in traits},
        {name for traits, name in defined if "OBJECT" in traits and not NO_GLOBAL.search(name)},
    )


def read_cubin(cubin: Path, arch: str | None = None) -> Member:
    kernels, variables = symbols_of(cubin)
    kind, number = re.findall(r"type=(\w+), (?:ABI|abi)=\d+, sm=(\w+)", cuobjdump(cubin, "-elf"))[0]
    shared = dict(re.findall(r"Function (\S+):\n.* SHARED:(\d+)", cuobjdump(cubin, "-res-usage")))
    sizes = {kernel: int(shared[kernel]) if kind in ("ET_EXEC", "2") else None for kernel in kernels}
    return Member(arch or f"sm_{number}", None, sizes, variables)


def read_ptx(ptx: Path) -> Member:
    """cuobjdump lists no symbols for PTX, so it reads what ptxas makes of it."""
    version, target = re.findall(r"\.version (\S+)\s+\.target sm_(\w+)", ptx.read_text())[0]
    with tempfile.TemporaryDirectory() as name:
        text, cubin = Path(name, "text.ptx"), Path(name, "code.cubin")
        text.write_bytes(ptx.read_bytes().rstrip(b"\0"))  # NVRTC's ends with a NUL, which ptxas refuses
        run(TOOLS / "ptxas", "-O0", f"-arch=sm_{target}", text, "-o", cubin)
        kernels, variables = symbols_of(cubin)
    return Member(f"compute_{target}", version, dict.fromkeys(kernels), variables)


def read_fatbin(fatbin: Path, known: dict[tuple[str, bytes], Member]) -> Iterator[Member]:
    listed = re.findall(r"Fatbin (elf|ptx|nvvm) code:\s+=+\s+arch = sm_(\w+)", cuobjdump(fatbin))
    with tempfile.TemporaryDirectory() as name:
        files = {
            kind: re.findall(r"\d+: (\S+)", cuobjdump(fatbin, f"-x{kind}", "all", folder=Path(name)))
            for kind in ("elf", "ptx")
        }
        for kind, arch in listed:
            if kind == "nvvm":
                yield Member(f"lto_{arch}", None, None, None)
                continue
            file = Path(name) / files[kind].pop(0)
            if (key := (arch, file.read_bytes())) not in known:
                known[key] = read_cubin(file, f"sm_{arch}") if kind == "elf" else read_ptx(file)
            yield known[key]


def as_member(member: dict[str, Any]) -> Member:
    if member["kernels"] is None:
        return Member(member["arch"], member["ptx_version"], None, None)
    kernels = {kernel["symbol"]: kernel["static_smem_size"] for kernel in member["kernels"]}
    return Member(
        member["arch"], member["ptx_version"], kernels, {each["symbol"] for each in member["globals"]}
    )


def damaged(image: Path) -> Iterator[bytes]:
    whole = image.read_bytes()
    yield whole[: whole.rindex(b"}")] if image.suffix == ".ptx" else whole[:-1]
    if image.suffix == ".fatbin":
        kind, header_size, size = struct.unpack_from("<HxxIQ", whole, 16)
        if kind != 8:  # link-time code is scrambled
            start = 16 + header_size + size // 2
            yield whole[:start] + bytes(size - size // 2) + whole[16 + header_size + size :]


def faults_of(image: Path, expected: list[Member]) -> Iterator[str]:
    (entry,) = json.loads(run(DEVREG, "inspect", "--json", image))["entries"]
    found = [as_member(member) for member in entry["members"]]
    if not expected or found != expected:
        yield f"devreg reads {found},\nand cuobjdump {expected}"
    if entry["kernels"] is not None:
        names = {kernel["name"] for member in entry["members"] for kernel in member["kernels"] or []}
        if names != {"ops::scale<float, 4>(float*)", "fill(int*)", "nop"}:
            yield f"the kernels' names are {names}"
        if (entry["smem_size"], entry["kernel_type"]) != (40 << 10, 0):
            yield f"the globals are {entry['smem_size']} and {entry['kernel_type']}"
    if warning := subprocess.run(
        [DEVREG, "verify", image], capture_output=True, text=True, check=True
    ).stderr:
        yield warning
    for bad in damaged(image):
        if (
            subprocess.run([DEVREG, "verify", "-"], input=bad, capture_output=True, check=False).returncode
            != 1
        ):
            yield "a damaged copy passes verify"


def main() -> int:
    if not ((TOOLS / "cuobjdump").exists() and OLD_CUOBJDUMP.exists()):
        # In GoogleTest's words, where ./dev test looks for the reason.
        print(f"{__file__}: Skipped\nNVIDIA's compilers and cuobjdump are missing; ./dev fetch fetches them")
        return SKIPPED
    with tempfile.TemporaryDirectory() as folder:
        make_images(Path(folder))
        images = sorted(Path(folder).iterdir())
        faults: list[str] = []
        known: dict[tuple[str, bytes], Member] = {}
        for image in images:
            if image.suffix == ".fatbin":
                expected = list(read_fatbin(image, known))
            else:
                expected = [read_ptx(image) if image.suffix == ".ptx" else read_cubin(image)]
            faults += [f"{image.name}: {fault}" for fault in faults_of(image, expected)]
    print(*faults, f"{len(images)} images, {len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
