"""`devreg-swap apply`. Nothing in the tree changes until every file is judged and every original saved."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from ..installation import Installation
from . import backup, build_files, git, versions
from .backup import Change, Kind
from .host import BuildEdit, Host, Replacement
from .hosts import HOSTS
from .output import Refusal, say

EMPTIED = b"// libdevreg provides what was here. 'devreg-swap undo' restores it.\n"
ANY_BUILD = """\
In a build of another shape, ship libdevreg.so.0 beside each target that includes a swapped header, and add:

    find_package(devreg CONFIG REQUIRED)
    target_link_libraries(THAT_TARGET PRIVATE devreg::devreg)
"""


@dataclass(frozen=True)
class Choices:
    force: bool
    keep_mcast: bool
    extras: frozenset[str]

    def include(self, row: Replacement | BuildEdit) -> bool:
        return not row.extra or row.extra in self.extras


def is_devregs(source: bytes) -> bool:
    return b"<devreg/" in source or EMPTIED.strip() in source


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
    swapped = ours.read_bytes() if row.by else EMPTIED
    if row.new:
        if os.path.lexists(file):
            raise Refusal(f"{file} is in the way of a file that the swap adds")
        return Change(row.path, Kind.ADDED, b"", swapped, 0o644)
    if not is_plain_file(file):
        raise Refusal(f"{file} is missing or is not a plain file")
    original = file.read_bytes()
    if is_devregs(original):
        raise Refusal(f"{file} is devreg's already; restore the original first")
    return Change(row.path, Kind.REPLACED, original, swapped, backup.mode_of(file))


def plan_replacements(tree: Path, host: Host, choices: Choices, installation: Installation) -> list[Change]:
    for extra in choices.extras - {row.extra for row in host.replacements}:
        raise Refusal(f"--with {extra} is not for {host.name}")
    rows = {row.path: row for row in host.replacements if choices.include(row)}.values()
    for row in rows:
        if row.extra and row.mcast and choices.keep_mcast:
            raise Refusal(f"--with {row.extra} must replace {row.path}, which --keep-mcast would keep")
    return [
        plan_replacement(tree, row, installation)
        for row in rows
        if not (row.mcast and choices.keep_mcast)
        and not (row.optional and not os.path.lexists(tree / row.path))
    ]


def judge_versions(tree: Path, host: Host, changes: list[Change], force: bool) -> None:
    notes = [
        versions.describe_differences(change.path, change.original)
        for change in changes
        if change.kind is Kind.REPLACED and not versions.is_known(change.path, change.original)
    ]
    if not notes:
        return
    for path in host.needs:
        if not (tree / path).exists():
            notes.append(f"The tree also lacks {path}, without which devreg's header does not compile.")
    if not force:
        notes.append(
            "Nothing was changed, since a swap would drop these differences. "
            "If devreg's version does all that you need, pass --force; undo brings yours back."
        )
        raise Refusal("\n".join(notes))
    say("\n".join([*notes, "Going on, because of --force."]))


def plan_build_file(tree: Path, path: str, edits: list[BuildEdit]) -> Change | None:
    """None if this is not a build file that the edits fit."""
    file = tree / path
    if not is_plain_file(file):
        return None
    original = swapped = file.read_bytes()
    if build_files.has_blocks(original):
        raise Refusal(f"{file} has devreg-swap's lines already; remove them first")
    for edit in edits:
        edited = build_files.inserted(swapped, edit)
        if edited is None:
            return None
        swapped = edited
    return Change(path, Kind.EDITED, original, swapped, backup.mode_of(file))


def plan_build_files(tree: Path, edits: list[BuildEdit]) -> list[Change]:
    paths = dict.fromkeys(edit.path for edit in edits)
    changes = [plan_build_file(tree, path, [e for e in edits if e.path == path]) for path in paths]
    # The other files ship what the first one links.
    return [change for change in changes if change] if changes[0] else []


def apply(tree: Path, choices: Choices, installation: Installation) -> None:
    if os.path.lexists(tree / backup.FOLDER):
        raise Refusal(f"{tree} is swapped already; run 'devreg-swap undo' first")
    host = recognise(tree)
    if host.precondition:
        host.precondition(tree, choices.keep_mcast)
    changes = plan_replacements(tree, host, choices, installation)
    judge_versions(tree, host, changes, choices.force)
    edits = [edit for edit in host.build_edits if choices.include(edit)]
    changes += plan_build_files(tree, edits)
    for change in changes:
        if not os.access((tree / change.path).parent, os.W_OK):
            raise Refusal(f"cannot write to {(tree / change.path).parent}")

    backup.save(tree, changes, git.head(tree), installation.cmake_package)
    for change in changes:
        backup.write(tree / change.path, change.swapped, change.mode)
    # Printing fails if the reader has gone, and that must not leave half a swap.
    for change in changes:
        verb = {Kind.REPLACED: "swapped", Kind.ADDED: "added", Kind.EDITED: "edited"}[change.kind]
        say(f"{verb} {change.path}")

    left = [edit for edit in edits if edit.path not in {change.path for change in changes}]
    if left:
        say("\nThese build files are missing, or not as devreg knows them. Add the lines by hand.\n")
        say("\n".join(map(build_files.describe, left)))
        say(ANY_BUILD)
    say("Now rebuild, and run 'devreg-swap check' on what you ship.")
