"""Compares a C header and an export list with a baseline of facts that later versions must keep."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def clang(*arguments: str | Path) -> str:
    command = ["clang", "-std=c11", "-x", "c", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def constants(header: Path) -> Iterator[str]:
    for name, value in re.findall(r"^#define (DEVREG_\w+) (.+)$", clang("-E", "-dM", header), re.MULTILINE):
        if name != "DEVREG_VERSION":
            yield f"constant {name} = {value}"


def struct(name: str, members: list[dict[str, Any]]) -> Iterator[str]:
    """The order and types of the fields decide the layout on every platform, unless an attribute does."""
    fields = [member for member in members if member["kind"] == "FieldDecl"]
    if len(fields) != len(members) or any("inner" in field for field in fields):
        sys.exit(
            f"abi: {name} has an attribute, a bit-field or a nested type, which this check cannot follow"
        )
    for index, field in enumerate(fields):
        yield f"field {name}[{index}] {field['name']}: {field['type']['qualType']}"
    # A struct can grow only if it carries its size, or is a listing's entry, which devreg allocates.
    if fields and fields[0]["name"] != "struct_size" and not name.endswith("Entry"):
        yield f"struct {name} ends after {len(fields)} fields"


def declarations(header: Path) -> Iterator[str]:
    for node in json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json", header))["inner"]:
        kind, name = node["kind"], node.get("name", "")
        if kind == "FunctionDecl":
            yield f"function {name}: {node['type']['qualType']}"
        elif kind == "TypedefDecl" and name.startswith("Devreg"):
            yield f"typedef {name}: {node['type']['qualType']}"
        elif kind == "RecordDecl" and name.startswith("Devreg"):
            yield from struct(name, node.get("inner", []))
        elif kind in ("EnumDecl", "VarDecl"):
            sys.exit(f"abi: {name} is an enum or a variable, which this check cannot follow")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("header", "exports", "baseline"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--update", action="store_true", help="rewrite the baseline")
    arguments = parser.parse_args()

    symbols = (f"symbol {name}" for name in arguments.exports.read_text().split())
    facts = {*constants(arguments.header), *declarations(arguments.header), *symbols}
    if arguments.update:
        arguments.baseline.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
    baseline = set(arguments.baseline.read_text().splitlines())
    if lost := sorted(baseline - facts):
        lines = [f"- {fact}" for fact in lost] + [f"+ {fact}" for fact in sorted(facts - baseline)]
        sys.exit("\n".join([*lines, "abi: programs built for the baseline rely on the lines marked -"]))
    print(f"abi: all {len(baseline)} facts of the baseline hold; {len(facts - baseline)} are new")


if __name__ == "__main__":
    main()
