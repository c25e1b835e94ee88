"""The versions of the hosts' files that devreg is known to replace in full.

`python3 -m devreg.swap.versions LABEL FILE...` prints rows for known_versions.txt.
"""

from __future__ import annotations

import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from .fingerprint import Fingerprint, lines_of, significant_statements

TABLE = Path(__file__).with_name("known_versions.txt")
MOST_DIFFERENCES = 12


@dataclass(frozen=True)
class Version:
    label: str
    fingerprint: Fingerprint


def versions_of(path: str) -> list[Version]:
    rows = [line.split("\t") for line in TABLE.read_text().splitlines() if not line.startswith("#")]
    return [
        Version(label, Fingerprint(digest, tuple(textwrap.wrap(marks, 4))))
        for name, label, digest, marks in rows
        if name == Path(path).name
    ]


def is_known(path: str, source: bytes) -> bool:
    digest = Fingerprint.of(source).digest
    return any(version.fingerprint.digest == digest for version in versions_of(path))


def describe_differences(path: str, source: bytes) -> str:
    """Quotes the lines that the nearest known version lacks, and counts those that only it has."""
    found, versions = Fingerprint.of(source), versions_of(path)
    if not versions:
        return f"{path} is not a version that devreg knows"
    nearest = max(versions, key=lambda version: version.fingerprint.compared_to(found).ratio())
    lines = lines_of(source)
    starts = [statement.line for statement in significant_statements(source)] + [len(lines)]
    notes = []
    for kind, known_start, known_end, start, end in nearest.fingerprint.compared_to(found).get_opcodes():
        if kind == "equal":
            continue
        verb = "added" if kind == "insert" else "changed"
        notes += [f"line {n} {verb}: {lines[n - 1].strip()[:100]}" for n in sorted(set(starts[start:end]))]
        missing = (known_end - known_start) - (end - start)
        if missing > 0:
            notes.append(f"before line {starts[end]}: {missing} statement(s) removed")
    if len(notes) > MOST_DIFFERENCES:
        notes[MOST_DIFFERENCES:] = [f"and {len(notes) - MOST_DIFFERENCES} more"]
    return "\n  ".join([f"{path} is not a version that devreg knows. Against {nearest.label}:", *notes])


def row(label: str, file: Path) -> str:
    found = Fingerprint.of(file.read_bytes())
    return "\t".join([file.name, label, found.digest, "".join(found.marks)])


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        print(row(sys.argv[1], Path(argument)))
