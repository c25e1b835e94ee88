"""`devreg-swap undo`. It never overwrites an edit, nor puts back an original that the host has outgrown.

The files themselves show what is swapped. The originals come from .devreg-swap/ or, where that is missing or
outdated, from git's history.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from . import backup, build_files, git
from .backup import Change, Kind
from .hosts import HOSTS
from .hosts.ge import edited_by_hand
from .output import Refusal, say
from .stamp import digest, is_devregs, stamp_in


@dataclass(frozen=True)
class Step:
    path: str
    report: str
    # What the file is to hold. None is no file.
    content: bytes | None


class Edited(Refusal):
    """With --force, the file is left as it is."""


def read(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def same_lines(one: bytes | None, other: bytes | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.splitlines() == other.splitlines()


def as_written(tree: Path, path: str, saved: Change | None) -> bytes:
    """What to compare a swap with that has no stamp. If that is git's version, git keeps any edit."""
    return saved.swapped if saved else git.content(tree, "HEAD", path) or b""


def git_has(tree: Path, path: str, content: bytes) -> bool:
    return any(same_lines(content, version) for version in git.history(tree, "HEAD", path))


def hosts_version(tree: Path, commit: str, path: str) -> list[bytes | None]:
    """The newest version up to `commit` that is not devreg's, in a list that is empty if git has none."""
    for version in git.history(tree, commit, path):
        if version is None or not is_devregs(version):
            return [version]
    return []


def original_of(tree: Path, path: str, saved: Change | None) -> bytes | None:
    """The host's own version of the file, or None if the host has no such file."""
    newest = hosts_version(tree, "HEAD", path)
    if not saved:
        if not newest:
            raise Refusal(
                f"neither {backup.FOLDER}/ nor git's history has the original of {path}. "
                "In a shallow clone, run `git fetch --unshallow`; otherwise copy it from the host's release."
            )
        return newest[0]
    if saved.kind is Kind.ADDED:
        return None
    if not newest or same_lines(newest[0], saved.original):
        return saved.original
    # They differ because git has moved on, or because the saved one has changes that were never committed.
    base = backup.commit_at_swap(tree)
    has_moved_on = hosts_version(tree, base, path) != newest if base else git_has(tree, path, saved.original)
    return newest[0] if has_moved_on else saved.original


def plan_source(tree: Path, path: str, saved: Change | None) -> Step | None:
    content = read(tree / path)
    if not saved and not is_devregs(content or git.content(tree, "HEAD", path) or b""):
        return None
    if content is not None and not is_devregs(content):
        return Step(path, f"kept {path}, which is no longer devreg's", content)
    if content is not None and digest(content) != (
        stamp_in(content) or digest(as_written(tree, path, saved))
    ):
        raise Edited(
            f"{path} has changed since the swap. Delete it to get the host's version, "
            "or leave it as it is with 'devreg-swap undo --force'."
        )
    original = original_of(tree, path, saved)
    return Step(path, f"{'removed' if original is None else 'restored'} {path}", original)


def plan_build_file(tree: Path, path: str, saved: Change | None) -> Step | None:
    content = read(tree / path)
    if saved and content == saved.swapped:
        return Step(path, f"restored {path}", saved.original)
    if content is None or not build_files.has_blocks(content):
        return None
    rest = build_files.without_blocks(content, as_written(tree, path, saved))
    if build_files.has_blocks(rest):
        raise Edited(
            f"devreg's lines in {path} have changed since the swap. Remove them with their markers, then undo again."
        )
    return Step(path, f"took devreg's lines out of {path}", rest)


def plan(tree: Path, saved: dict[str, Change], force: bool) -> list[Step]:
    is_source = {row.path: True for host in HOSTS for row in host.replacements}
    is_source.update({row.path: False for host in HOSTS for row in host.build_edits})
    is_source.update({path: change.kind is not Kind.EDITED for path, change in saved.items()})
    steps, obstacles = [], []
    for path in is_source:
        try:
            steps.append((plan_source if is_source[path] else plan_build_file)(tree, path, saved.get(path)))
        except Refusal as refusal:
            if force and isinstance(refusal, Edited):
                steps.append(Step(path, f"kept {path}, because of --force", read(tree / path)))
            else:
                obstacles.append(str(refusal))
    if obstacles:
        raise Refusal("\n".join([*obstacles, "Nothing was changed."]))
    return [step for step in steps if step]


def keep_original(tree: Path, change: Change) -> None:
    """An original that is neither put back nor in git may be the only copy of someone's work."""
    if same_lines(read(tree / change.path), change.original) or git_has(tree, change.path, change.original):
        return
    copy = tree / f"{change.path}.before-devreg"
    while os.path.lexists(copy):
        copy = copy.with_name(f"{copy.name}~")
    backup.write(copy, change.original, change.mode)
    say(f"your version from before the swap is now {copy.relative_to(tree)}")


def undo(tree: Path, force: bool) -> None:
    saved = backup.load(tree)
    steps = plan(tree, saved, force)
    if not steps and not saved:
        raise Refusal(f"{tree} is not swapped")
    for step in steps:
        file = tree / step.path
        if step.content == read(file):
            continue
        if step.content is None:
            file.unlink()
        else:
            mode = backup.mode_of(file) if file.exists() else 0o644
            backup.write(file, step.content, saved[step.path].mode if step.path in saved else mode)
    for change in saved.values():
        if change.kind is Kind.REPLACED:
            keep_original(tree, change)
    if saved:
        backup.remove(tree)
    for step in steps:
        say(step.report)
    for file in edited_by_hand(tree):
        say(f"{file.relative_to(tree)} still uses devreg, and will not compile until you take your edit out")
