"""Run the registry benchmarks, print the table of docs/performance.md, and fail if a target is missed."""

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

DOCS = Path(__file__).resolve().parents[2] / "docs"
CONTENDERS = ("devreg", "baseline", "abseil", "oneTBB", "libcuckoo")
KEYED_LOOKUPS = ("getCubin", "insertCubinIfNotExists", "TryGetVarAddr", "GetOrCreate", "GetOrLoad")
# The original multicast registry has no lock, so in these rows the baseline is no peer.
UNLOCKED_BASELINE = ("find a pointer", "register")
CHARTED = {
    "find a pointer": "Find a multicast buffer",
    "find a pointer, 2 threads": "... on two threads",
    "getCubin": "Look up a cubin",
    "getCubin, 2 threads": "... on two threads",
    "TryGetVarAddr, 8 to 256 bytes": "Look up a variable",
    "TryGetVarAddr, 8 to 256 bytes, 2 threads": "... on two threads",
}


@dataclass(frozen=True)
class Result:
    name: str
    nanoseconds: dict[str, float]

    def best_peer(self) -> float:
        """The time of the quickest thread-safe contender."""
        excluded = {"devreg", "baseline"} if self.name.startswith(UNLOCKED_BASELINE) else {"devreg"}
        return min(time for name, time in self.nanoseconds.items() if name not in excluded)

    def ratio(self) -> float:
        return self.best_peer() / self.nanoseconds["devreg"]

    def target(self) -> float | None:
        """The least ratio that passes."""
        is_alone = not self.name.endswith(("threads", "writer"))
        if self.name.startswith("find"):
            return 1.3 if is_alone else 2
        if self.name.startswith(KEYED_LOOKUPS):
            return 0.8 if is_alone else 1
        return None

    def misses_target(self) -> bool:
        return self.ratio() < (self.target() or 0)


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
    return Result(case, {name: statistics.median(values) for name, values in times.items()})


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{2 if value < 2 else 1 if value < 100 else 0}f}"


def table_line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def heading() -> str:
    titles = ("ns per operation", *CONTENDERS, "best peer / devreg", "target")
    return table_line(*titles) + "\n|---" + "|--:" * (len(titles) - 1) + "|"


def row(result: Result) -> str:
    target = f"{result.target():.1f}" if result.target() else ""
    return table_line(
        result.name,
        *(figure(result.nanoseconds.get(name)) for name in CONTENDERS),
        figure(result.ratio()),
        f"**{target}, missed**" if result.misses_target() else target,
    )


def summary(results: list[Result], repetitions: int) -> str:
    verdicts = [not result.misses_target() for result in results if result.target()]
    return f"This run had {repetitions} repetitions, and met {sum(verdicts)} of {len(verdicts)} targets."


def update_docs(results: list[Result], repetitions: int) -> None:
    page = DOCS / "performance.md"
    table = "\n".join([heading(), *map(row, results), "", summary(results, repetitions)])
    text, found = re.subn(r"(?ms)^\| ns per operation .*? targets\.$", table, page.read_text())
    if found != 1:
        sys.exit(f"{page} has no table to replace")
    page.write_text(text)
    groups = [
        Group(CHARTED[each.name], each.nanoseconds["devreg"], each.best_peer(), each.nanoseconds["baseline"])
        for each in results
        if each.name in CHARTED
    ]
    (DOCS / "speed.svg").write_text(draw(groups))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--repetitions", type=int, default=41, help="of each contender, 10 ms or more each")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--only", default="", metavar="REGEX", help="only the rows whose name matches")
    scope.add_argument("--update-docs", action="store_true", help="rewrite that table and docs/speed.svg")
    options = parser.parse_args()
    if options.repetitions < 1:
        parser.error("--repetitions must be at least 1")
    listing = subprocess.run([options.program], check=True, stdout=subprocess.PIPE, text=True).stdout
    cases = [case for case in listing.splitlines() if re.search(options.only, case)]
    if not cases:
        parser.error(f"no row matches {options.only!r}; there are:\n{listing}")

    results = []
    print(heading())
    for case in cases:
        results.append(measure(options.program, case, options.repetitions))
        print(row(results[-1]), flush=True)
    print(f"\n{summary(results, options.repetitions)}")
    if options.update_docs:
        update_docs(results, options.repetitions)
    return 1 if any(result.misses_target() for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
