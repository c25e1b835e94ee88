"""Run the registry benchmarks, print their ratios as Markdown and draw the chart."""

import argparse
import json
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from chart import Group, draw

UNLOCKED = "unlocked abseil"
CONTENDERS = ("devreg", "baseline", "abseil", "oneTBB", "libcuckoo", UNLOCKED)
POINTER_LOOKUPS = ("find", "interior pointer")
KEYED_LOOKUPS = ("getCubin", "insertCubinIfNotExists", "TryGetVarAddr", "GetOrCreate", "GetOrLoad")
CHARTED = {
    "find, hit, 1000": "Find a multicast buffer",
    "find, hit, 1000, 2 threads": "... on two threads",
    "getCubin, key just built": "Look up a cubin",
    "getCubin, key just built, 2 threads": "... on two threads",
    "TryGetVarAddr, 8 to 256 bytes": "Look up a variable",
    "TryGetVarAddr, 8 to 256 bytes, 2 threads": "... on two threads",
}


@dataclass(frozen=True)
class Result:
    name: str
    nanoseconds: dict[str, float]
    heap_bytes: int

    def best_peer(self) -> float | None:
        """The quickest thread-safe contender. The original multicast registry has no lock."""
        unsafe = {"devreg", UNLOCKED} | (
            {"baseline"} if self.name.startswith(("find", "register")) else set()
        )
        return min((time for name, time in self.nanoseconds.items() if name not in unsafe), default=None)

    def lead_over(self, time: float | None) -> float | None:
        return time / self.nanoseconds["devreg"] if time and "devreg" in self.nanoseconds else None

    def is_lookup(self) -> bool:
        return self.name.startswith(POINTER_LOOKUPS + KEYED_LOOKUPS)

    def is_alone(self) -> bool:
        return not self.name.endswith(("threads", "writer"))

    def lead(self) -> float:
        return self.lead_over(self.best_peer()) or 0

    def targets(self) -> list[tuple[str, bool]]:
        if not self.is_lookup():
            return []
        alone = self.is_alone()
        lead = (1.3 if self.name.startswith(POINTER_LOOKUPS) else 1) if alone else 2
        targets = [(f"peer {lead}", self.lead() >= lead)]
        if re.fullmatch(r"find, \w+, (8|1000)", self.name):
            targets.append(("unlocked 1.3", self.nanoseconds["devreg"] <= 1.3 * self.nanoseconds[UNLOCKED]))
        if self.name.startswith("interior") and alone:
            targets.append(("baseline 3", self.nanoseconds["baseline"] >= 3 * self.nanoseconds["devreg"]))
        return targets


def measure(program: Path, case: str, repetitions: int) -> Result:
    flags = [
        "--benchmark_format=json",
        "--benchmark_enable_random_interleaving=true",
        "--benchmark_min_time=0.01",
        f"--benchmark_repetitions={repetitions}",
    ]
    report = json.loads(subprocess.run([program, case, *flags], check=True, stdout=subprocess.PIPE).stdout)
    times = defaultdict(list)
    for run in report["benchmarks"]:
        if run["run_type"] == "iteration":
            # Google Benchmark divides by the steps of all threads; this is what one thread waits.
            times[run["name"].partition("/")[0]].append(run["real_time"] * run["threads"])
    medians = {name: statistics.median(values) for name, values in times.items()}
    return Result(case, medians, int(report["context"].get("heap_bytes", 0)))


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{2 if value < 2 else 1 if value < 100 else 0}f}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def print_speed(result: Result) -> None:
    times = result.nanoseconds
    print_row(
        result.name,
        *(figure(times.get(name)) for name in CONTENDERS),
        figure(result.lead_over(result.best_peer())),
        ", ".join(text if met else f"**missed {text}**" for text, met in result.targets()),
    )


def print_scale(result: Result) -> None:
    _, what, count = result.name.split(", ")
    per_entry = (result.nanoseconds["devreg"] / int(count), result.heap_bytes / int(count))
    print_row(what, f"{int(count):,}", *(f"{value:,.0f}" for value in per_entry))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", default="", metavar="REGEX", help="only the cases whose name matches")
    parser.add_argument("--repetitions", type=int, default=21, help="of each contender, 10 ms or more each")
    parser.add_argument("--chart", type=Path, default=Path("build/speed.svg"), help="where to draw it")
    options = parser.parse_args()
    listing = subprocess.run([options.program], check=True, stdout=subprocess.PIPE, text=True).stdout
    cases = [case for case in listing.splitlines() if re.search(options.only, case)]
    if not cases:
        parser.error(f"no case matches {options.only!r}; there are:\n{listing}")

    results = {}
    print_head("ns per operation", *CONTENDERS, "best peer / devreg", "targets")
    for case in (case for case in cases if not case.startswith("scale")):
        results[case] = measure(options.program, case, options.repetitions)
        print_speed(results[case])
    print()
    print_head("registry", "entries", "ns per entry", "heap bytes per entry")
    for case in (case for case in cases if case.startswith("scale")):
        print_scale(measure(options.program, case, min(options.repetitions, 9)))

    if CHARTED.keys() <= results.keys():
        groups = [
            Group(
                title, result.nanoseconds["devreg"], result.best_peer() or 0, result.nanoseconds["baseline"]
            )
            for title, result in ((title, results[case]) for case, title in CHARTED.items())
        ]
        options.chart.write_text(draw(groups))
        print(f"\nThe chart is in {options.chart}.")
    for alone, where in ((True, "on one thread"), (False, "beside other threads")):
        lookups = [result for result in results.values() if result.is_lookup() and result.is_alone() == alone]
        if worst := min(lookups, key=Result.lead, default=None):
            print(f"\nThe worst lookup {where} is {worst.lead():.2f} times the best peer: {worst.name}.")
    verdicts = [met for result in results.values() for _, met in result.targets()]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets are met.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
