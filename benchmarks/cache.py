"""Time whole processes that compile, or find their kernel cached: cache.py START_UP CUB_KERNEL [OPTION...]."""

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

ROUNDS = 5
QUICK_STARTS = 10
RANKS = 8
TRIVIAL = 'extern "C" __global__ void fill(SORTED_TYPE* out) { out[threadIdx.x] = 1; }'


class Cost(NamedTuple):
    wall: float
    cpu: float


def children_cpu() -> float:
    """Includes their helper processes, which they have waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(command: list[str], compiles: int, cache: str = "", ranks: int = 1, in_host: bool = False) -> Cost:
    environment = dict(
        os.environ, DEVREG_CACHE_DIR=cache, DEVREG_COMPILE_IN_PROCESS=str(in_host), DEVREG_LOG="1"
    )
    wall, cpu = time.perf_counter(), children_cpu()
    running = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(ranks)]
    said = [process.communicate()[0] for process in running]
    cost = Cost(time.perf_counter() - wall, children_cpu() - cpu)
    if not all(said) or sum(map(int, said)) != compiles:
        sys.exit(f"{command} should have compiled {compiles} kernels, but said {said}")
    return cost


def measure(program: str, cub: list[str]) -> dict[str, Cost]:
    runs: dict[str, list[Cost]] = defaultdict(list)
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            one = [program, "0", *cub]
            runs["cold"].append(start(one, 1, first))
            runs["warm"].extend(start(one, 0, first) for _ in range(QUICK_STARTS))
            runs[f"{RANKS} cold"].append(start(one, 1, second, RANKS))
            runs["two kernels, one thread"].append(start([program, "1", *cub], 2))
            runs["two kernels, two threads"].append(start([program, "2", *cub], 2))
            # Two hosts share nothing, so this is the most that the machine gives two threads.
            runs["two kernels, two hosts"].append(start(one, 2, ranks=2))
            trivial = Path(first, "trivial.cu")
            trivial.write_text(TRIVIAL)
            for _ in range(QUICK_STARTS):
                runs["trivial, in the helper"].append(start([program, "0", str(trivial)], 1))
                runs["trivial, in the host"].append(start([program, "0", str(trivial)], 1, in_host=True))
    return {name: Cost(*map(median, zip(*costs, strict=True))) for name, costs in runs.items()}


def main(program: str, *cub: str) -> int:
    costs = measure(program, list(cub))
    print(f"{'':24} {'wall ms':>9} {'CPU ms':>9}")
    for name, cost in costs.items():
        print(f"{name:24} {cost.wall * 1000:9.1f} {cost.cpu * 1000:9.1f}")
    cold, warm, crowd, serial, parallel, _, helper, host = costs.values()
    warmth, overlap = cold.wall / warm.wall, serial.wall / parallel.wall
    detour, waste = helper.wall / host.wall, crowd.cpu / cold.cpu
    verdicts = {
        f"a warm start is {warmth:.0f} times faster than a cold one (target: 100)": warmth >= 100,
        f"two threads are {overlap:.2f} times faster than one (target: 1.7)": overlap >= 1.7,
        f"the helper takes {detour:.2f} times as long as the host itself (target: 1.5)": detour < 1.5,
        f"{RANKS} cold processes use {waste:.2f} times the CPU time of one (target: 1.5)": waste < 1.5,
    }
    for claim, met in verdicts.items():
        print("met: " if met else "MISSED:", claim)
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
