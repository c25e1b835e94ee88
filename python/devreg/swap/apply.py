"""`devreg-swap apply`. Nothing in the tree changes until every file is judged and every original saved."""

from __future__ import annotations

import os
from pathlib import Path

from ..installation import Installation
from . import backup, build_files, git, versions
from .backup import Change, Kind
from .host import BuildEdit, Host, Part, Replacement
from .hosts import HOSTS
from .output import Refusal, say
from .stamp import is_devregs, stamped

EMPTIED = b"// libdevreg provides what was here.\n"
ANY_BUILD = """\
In a build of another shape, ship libdevreg.so.0 and its licences with each target that includes a swapped header, and add:

    find_package(devreg CONFIG REQUIRED)
    target_link_libraries(THAT_TARGET PRIVATE devreg::devreg)
"""


def is_plain_file(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()


def recognise(tree: Path) -> Host:
    for host in HOSTS:
        if os.path.lexists(tree / host.landmark):
            return host
    landmarks = "".join(f"\n  {host.landmark} ({host.name})" for host in HOSTS)
    raise Refusal(f"{tree} is not the top folder of a tree that devreg knows. It has none of:{landmarks}")


def plan_replacement(tree: Path, row: Replacement, installation: Installation) -> Change:
    file, ours = tree / row.path, installation.include / "devreg/compat" / row.by
    if row.by and not ours.is_file():
        raise Refusal(f"devreg's {ours} is missing")
    swapped = stamped(ours.read_bytes() if row.by else EMPTIED)
    if not is_plain_file(file):
        raise Refusal(f"{file} is missing or is not a plain file")
    original = file.read_bytes()
    if is_devregs(original):
        raise Refusal(f"{file} is devreg's already; run 'devreg-swap undo' first")
    return Change(row.path, Kind.REPLACED, original, swapped, backup.mode_of(file))


def plan_replacements(tree: Path, host: Host, parts: Part, installation: Installation) -> list[Change]:
    rows = {row.path: row for row in host.replacements if row.part & parts}.values()
    present = [row for row in rows if not row.optional or os.path.lexists(tree / row.path)]
    return [plan_replacement(tree, row, installation) for row in present]


def judge_versions(tree: Path, host: Host, changes: list[Change], forced: list[Path]) -> None:
    """A file in `forced` is named by any end of its path."""
    paths = {change.path: (tree / change.path).parts for change in changes}
    accepted = set()
    for name in forced:
        matches = {path for path, parts in paths.items() if parts[-len(name.parts) :] == name.parts}
        if not matches:
            raise Refusal(f"--force {name} names none of the files that this swap replaces")
        accepted |= matches
    unknown = [change for change in changes if not versions.is_known(change.path, change.original)]
    if not unknown:
        return
    notes = [versions.describe_differences(change.path, change.original) for change in unknown]
    for path in host.needs:
        if not (tree / path).exists():
            notes.append(f"The tree also lacks {path}, without which devreg's header does not compile.")
    missing = [f"--force {Path(change.path).name}" for change in unknown if change.path not in accepted]
    if missing:
        notes.append(
            "Nothing was changed, since a swap would drop these differences. "
            f"If devreg's version does all that you need, add {' '.join(missing)}; undo brings yours back."
        )
        raise Refusal("\n".join(notes))
    say("\n".join([*notes, "Going on, because of --force."]))


def plan_build_file(tree: Path, path: str, edits: list[BuildEdit], version: str) -> Change | None:
    """None if this is not a build file that the edits fit."""
    file = tree / path
    if not is_plain_file(file):
        return None
    original = swapped = file.read_bytes()
    if build_files.has_blocks(original):
        raise Refusal(f"{file} has devreg-swap's lines already; run 'devreg-swap undo' first")
    for edit in edits:
        edited = build_files.inserted(swapped, edit, version)
        if edited is None:
            return None
        swapped = edited
    return Change(path, Kind.EDITED, original, swapped, backup.mode_of(file))


def plan_build_files(tree: Path, edits: list[BuildEdit], version: str) -> list[Change]:
    paths = dict.fromkeys(edit.path for edit in edits)
    changes = [plan_build_file(tree, path, [e for e in edits if e.path == path], version) for path in paths]
    # The other files ship what the first one links.
    return [change for change in changes if change] if changes[0] else []


def apply(tree: Path, parts: Part, forced: list[Path], installation: Installation) -> None:
    if os.path.lexists(tree / backup.FOLDER):
        raise Refusal(f"{tree} is swapped already; run 'devreg-swap undo' first")
    host = recognise(tree)
    if host.fitting_parts:
        parts = host.fitting_parts(tree, parts)
    elif parts & Part.MCAST_MEMORY or not parts & Part.REGISTRIES:
        raise Refusal(f"that option is for TensorRT-LLM, and this is {host.name}")
    changes = plan_replacements(tree, host, parts, installation)
    judge_versions(tree, host, changes, forced)
    edits = [edit for edit in host.build_edits if edit.part & parts]
    version = ".".join(map(str, installation.version))
    changes += plan_build_files(tree, edits, version)
    for change in changes:
        if not os.access((tree / change.path).parent, os.W_OK):
            raise Refusal(f"cannot write to {(tree / change.path).parent}")

    if changes:
        backup.save(tree, changes, git.head(tree), installation.cmake_package)
    for change in changes:
        backup.write(tree / change.path, change.swapped, change.mode)
    # Printing fails if the reader has gone, and that must not leave half a swap.
    for change in changes:
        say(f"{'swapped' if change.kind is Kind.REPLACED else 'edited'} {change.path}")

    left = [edit for edit in edits if edit.path not in {change.path for change in changes}]
    if left:
        say("\nThese build files are missing, or not as devreg knows them. Add the lines by hand.\n")
        say("\n".join(build_files.describe(edit, version) for edit in left))
        say(ANY_BUILD)
    if host.next_step:
        say(host.next_step)
    say("Now rebuild, and run 'devreg-swap check' on what you ship.")
