"""Time whole processes on a cold and a warm cache: cache.py PROGRAM [ARGUMENT...]."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from statistics import median
from typing import NamedTuple

ROUNDS = 5
WARM_STARTS = 20
RANKS = 8


class Cost(NamedTuple):
    wall: float
    cpu: float


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(command: list[str], cache: str, processes: int, compiles: int) -> Cost:
    environment = dict(os.environ, DEVREG_CACHE_DIR=cache)
    wall, cpu = time.perf_counter(), children_cpu()
    running = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(processes)]
    said = [process.communicate()[0][:4] for process in running]
    cost = Cost(time.perf_counter() - wall, children_cpu() - cpu)
    if sorted(said) != [b"cold"] * compiles + [b"warm"] * (processes - compiles):
        sys.exit(f"{compiles} of {processes} processes should have compiled, but they said {said}")
    return cost


def main(command: list[str]) -> int:
    runs: dict[str, list[Cost]] = {"one cold": [], "one warm": [], f"{RANKS} cold": []}
    cold, warm, crowd = runs.values()
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            cold.append(start(command, first, 1, compiles=1))
            warm.extend(start(command, first, 1, compiles=0) for _ in range(WARM_STARTS))
            crowd.append(start(command, second, RANKS, compiles=1))

    medians = [Cost(*map(median, zip(*costs, strict=True))) for costs in runs.values()]
    print(f"{'processes':10} {'wall ms':>9} {'CPU ms':>9}")
    for name, cost in zip(runs, medians, strict=True):
        print(f"{name:10} {cost.wall * 1000:9.1f} {cost.cpu * 1000:9.1f}")
    speedup, overhead = medians[0].wall / medians[1].wall, medians[2].cpu / medians[0].cpu
    verdicts = {
        f"a warm start is {speedup:.0f} times faster than a cold one (target: 100)": speedup >= 100,
        f"{RANKS} cold processes use {overhead:.2f} times the CPU time of one (target: 1.5)": overhead <= 1.5,
    }
    for claim, met in verdicts.items():
        print("met: " if met else "MISSED:", claim)
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
