"""Fails if a file of src/ imports from a layer above its own, or if files import each other in a circle."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path("src")
# As in CONTRIBUTING.md. Any layer may import error and log.
LAYERS = [
    "ffi",
    "state",
    "multicast",
    "registry",
    "kernel",
    "compile",
    "cache",
    "cuda",
    "image",
    "sync",
    "os",
]

Name = tuple[str, ...]


def module_of(file: Path) -> Name:
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def code_of(file: Path) -> str:
    """Without comments and unit tests."""
    return re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]")[0])


def paths_in(code: str) -> Iterator[Name]:
    """Every path with `::` in it, with each `use` of several names taken apart."""
    for prefix, names in re.findall(r"((?:\w+::)+)(\w+|\{[^;]*\}(?=;))", code):
        for name in re.findall(r"\w+(?:::\w+)*", names):
            yield tuple((prefix + name).split("::"))


FILES = {module_of(file): file for file in SOURCE.rglob("*.rs")}


def defining_module(start: Name, path: Name) -> Name | None:
    """Follows a path from the module `start`, and through what a mod.rs re-exports. None for other crates."""
    module = () if path[0] == "crate" else start
    for name in path[path[0] == "crate" :]:
        if name == "super":
            module = module[:-1]
        elif (*module, name) in FILES:
            module = (*module, name)
        elif module == start:
            return None
        else:
            exports = paths_in(code_of(FILES[module])) if FILES[module].stem == "mod" else iter(())
            origins = (defining_module(module, export) for export in exports if export[-1] == name)
            return next(filter(None, origins), module)
    return module


def is_allowed(user: Name, used: Name) -> bool:
    if user[0] == used[0] == "registry":
        return len(user) == 1 or user[1:2] == used[1:2]
    return user[0] not in LAYERS or used[0] not in LAYERS or LAYERS.index(user[0]) <= LAYERS.index(used[0])


def main() -> int:
    imports = {
        module: {used for path in paths_in(code_of(file)) if (used := defining_module(module, path))}
        - {module}
        for module, file in FILES.items()
        if module
    }
    faults = [
        f"{FILES[user]} may not import {FILES[used]}"
        for user, all_used in imports.items()
        for used in all_used
        if not is_allowed(user, used)
    ]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as circle:
        faults.append(
            "these import each other: " + " <- ".join(str(FILES[module]) for module in circle.args[1])
        )
    print(*sorted(faults), sep="\n", end="\n" if faults else "", file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
