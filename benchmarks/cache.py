"""Time whole processes that get kernels, through devreg and from NVRTC: cache.py START_UP CUB_KERNEL [OPTION...].

It prints the table of docs/cache.md, and fails if a target is missed. ROUNDS=1 makes a quick run.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROUNDS = int(os.environ.get("ROUNDS", "3"))
WARM_STARTS = 10
RANKS = 8
FOLDERS = 150
SMALL_HEADERS = 600
KEY_TYPES = ["int", "unsigned", "short", "float", "long long", "double"]
# NVRTC's default heap is too small to precompile CUB.
PCH_HEAP_SIZE = 512 << 20


class Cost(NamedTuple):
    wall: float
    cpu: float


class Row(NamedTuple):
    """Compares the run `case` with the run `base`. A target is a least speed-up, or a greatest slow-down."""

    title: str
    case: str
    base: str
    target: float | None = None
    is_speed_up: bool = False
    clock: str = "wall"


ROWS = [
    Row("Six CUB kernels, warm", "cub warm", "cub direct", 200, is_speed_up=True),
    Row("Six CUB kernels, cold", "cub cold", "cub direct", 1.1),
    Row(f"The same with {FOLDERS} more `-I` folders", "folders cold", "folders direct", 1.1),
    Row(f"A small kernel with {SMALL_HEADERS} headers in those folders, cold", "small cold", "small direct"),
    Row("Six CUB kernels, cold, beside NVRTC with `--pch`", "cub cold", "pch direct"),
    Row("Fifty tiny kernels, warm", "tiny warm", "tiny direct", 100, is_speed_up=True),
    Row("Fifty tiny kernels, cold", "tiny cold", "tiny direct", 1.8),
    Row("Two CUB kernels on two threads, beside devreg on one", "two threads", "one thread", 1.7, True),
    Row(f"CPU time of {RANKS} cold ranks, beside devreg in one", "ranks", "one rank", 1.5, clock="cpu"),
]


def children_cpu() -> float:
    """Includes their helper processes, which they have waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(command: list[str], compiles: int, cache: str = "", ranks: int = 1) -> Cost:
    environment = dict(os.environ, DEVREG_CACHE_DIR=cache, NVRTC_PCH_HEAP_SIZE=str(PCH_HEAP_SIZE))
    wall, cpu = time.perf_counter(), children_cpu()
    running = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(ranks)]
    said = [process.communicate()[0] for process in running]
    cost = Cost(time.perf_counter() - wall, children_cpu() - cpu)
    if not all(said) or sum(map(int, said)) != compiles:
        sys.exit(f"{command[:4]} should have compiled {compiles} kernels, but said {said}")
    return cost


def write_sources(folder: Path, name: str, texts: list[str]) -> list[str]:
    files = [folder / f"{name}{number}.cu" for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    return list(map(str, files))


def measure(program: str, cub_text: str, cub_options: list[str], scratch: Path) -> dict[str, Cost]:
    # They differ only after their includes, which is where precompiled headers help.
    typed = [
        cub_text.replace("#ifndef", f"using Key = {name};\n#define SORTED_TYPE Key\n#ifndef")
        for name in KEY_TYPES
    ]
    cub = write_sources(scratch, "cub", typed)
    tiny = write_sources(scratch, "tiny", [f"__global__ void k(int* p) {{ *p = {n}; }}" for n in range(50)])
    folders = [scratch / f"package{number}" / "include" for number in range(FOLDERS)]
    for number in range(SMALL_HEADERS):
        folders[number % FOLDERS].mkdir(parents=True, exist_ok=True)
        (folders[number % FOLDERS] / f"h{number}.h").write_text(f"constexpr int v{number} = 1;\n")
    includes = "".join(f"#include <h{number}.h>\n" for number in range(SMALL_HEADERS))
    small = write_sources(scratch, "small", [includes + "__global__ void k(int* p) { *p = v1; }"])
    many = [f"-I{folder}" for folder in folders]

    runs: dict[str, list[Cost]] = defaultdict(list)

    def cold_and_warm(name: str, files: list[str], options: list[str]) -> None:
        runs[f"{name} direct"].append(start([program, "nvrtc", "1", *files, *options], len(files)))
        command, cache = [program, "devreg", "1", *files, *options], tempfile.mkdtemp(dir=scratch)
        runs[f"{name} cold"].append(start(command, len(files), cache))
        runs[f"{name} warm"].extend(start(command, 0, cache) for _ in range(WARM_STARTS))

    for _ in range(ROUNDS):
        cold_and_warm("cub", cub, cub_options)
        cold_and_warm("folders", cub, many + cub_options)
        cold_and_warm("small", small, many)
        cold_and_warm("tiny", tiny, [])
        runs["pch direct"].append(start([program, "nvrtc", "1", *cub, *cub_options, "--pch"], len(cub)))
        for name, threads in [("one thread", "1"), ("two threads", "2")]:
            runs[name].append(start([program, "devreg", threads, *cub[:2], *cub_options], 2))
        for name, ranks in [("one rank", 1), ("ranks", RANKS)]:
            command = [program, "devreg", "1", cub[0], *cub_options]
            runs[name].append(start(command, 1, tempfile.mkdtemp(dir=scratch), ranks))
    return {name: Cost(*map(median, zip(*costs, strict=True))) for name, costs in runs.items()}


def report(row: Row, costs: dict[str, Cost]) -> bool:
    """Prints the row, and gives whether it meets its target."""
    case, base = (getattr(costs[name], row.clock) for name in (row.case, row.base))
    ratio = base / case if row.is_speed_up else case / base
    is_met = row.target is None or (ratio >= row.target if row.is_speed_up else ratio <= row.target)
    words, bound = ("times faster", "At least") if row.is_speed_up else ("times as long", "At most")
    target = "" if row.target is None else f"{bound} {row.target}{'' if is_met else ': missed'}"
    times = " | ".join(f"{seconds * 1000:,.0f} ms" for seconds in (case, costs[row.case].cpu, base))
    print(f"| {row.title} | {times} | {ratio:.{0 if ratio >= 10 else 2}f} {words} | {target} |")
    return is_met


def main(program: str, cub_kernel: str, *cub_options: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        costs = measure(program, Path(cub_kernel).read_text(), list(cub_options), Path(scratch))
    print("| Case | devreg | Its CPU time | Beside | Ratio | Target |\n|---|--:|--:|--:|---|---|")
    verdicts = [report(row, costs) for row in ROWS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
