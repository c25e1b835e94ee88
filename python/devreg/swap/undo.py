"""`devreg-swap undo`. It never overwrites an edit, nor puts back an original that the host has outgrown."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from . import backup, build_files, git, versions
from .apply import is_devregs
from .backup import Change, Kind
from .fingerprint import Fingerprint
from .output import Refusal, say

CONFLICT = re.compile(rb"^<<<<<<< ", re.MULTILINE)


@dataclass(frozen=True)
class Step:
    change: Change
    report: str
    # What the file is to hold, if that changes.
    content: bytes | None = None
    delete: bool = False

    @property
    def drops_original(self) -> bool:
        return self.change.kind is Kind.REPLACED and self.content is None


def same_lines(one: bytes | None, other: bytes | None) -> bool:
    """Git may check a file out with other line endings than it stores."""
    if one is None or other is None:
        return one is other
    return one.splitlines() == other.splitlines()


def newer_commit(tree: Path, change: Change) -> str | None:
    """A commit that has changed or deleted the host's own version of the file since the swap."""
    base = backup.commit_at_swap(tree)
    history = git.commits_changing(tree, change.path, base)
    before = git.content(tree, base, change.path) if base else change.original if history else None
    for commit in ["HEAD", *history]:
        content = git.content(tree, commit, change.path)
        if content is None or not is_devregs(content):
            return None if same_lines(content, before) or same_lines(content, change.original) else commit
    return None


def is_the_hosts_own(tree: Path, change: Change, content: bytes) -> bool:
    if is_devregs(content):
        return False
    likeness = Fingerprint.of(change.original).compared_to(Fingerprint.of(content)).ratio()
    return likeness >= 0.5 or same_lines(content, git.content(tree, "HEAD", change.path))


def plan_replaced(tree: Path, change: Change, content: bytes | None, force: bool) -> Step:
    path = change.path
    if content == change.original:
        return Step(change, f"restored {path}", change.original)
    if content is not None and is_the_hosts_own(tree, change, content):
        return Step(change, f"kept {path}, which has been replaced since the swap")
    if content is not None and content != change.swapped:
        if force:
            return Step(change, f"kept {path}, because of --force")
        if CONFLICT.search(content):
            raise Refusal(
                f"{path} has a merge conflict. Resolve it with the host's version, then undo again."
            )

    commit = newer_commit(tree, change)
    if commit:
        gone = git.content(tree, commit, path) is None
        if gone and content is None:
            return Step(change, f"left {path} deleted, as git has it")
        command = f"rm {shlex.quote(path)}" if gone else f"git checkout {commit} -- {shlex.quote(path)}"
        edits = "" if content in (None, change.swapped) else " That drops your edits to the swapped file."
        news = f"git has deleted {path}" if gone else f"git has a newer {path} than the saved one"
        raise Refusal(f"{news}. Run `{command}` in the tree, then undo again.{edits}")
    if content not in (None, change.swapped):
        raise Refusal(f"{path} has changed since the swap. 'devreg-swap undo --force' leaves it as it is.")
    return Step(change, f"restored {path}", change.original)


def plan_added(change: Change, content: bytes | None, force: bool) -> Step:
    if content in (None, change.swapped):
        return Step(change, f"removed {change.path}", delete=content is not None)
    if not force:
        raise Refusal(
            f"{change.path} has changed since the swap. 'devreg-swap undo --force' leaves it as it is."
        )
    return Step(change, f"kept {change.path}, because of --force")


def plan_edited(change: Change, content: bytes | None, force: bool) -> Step:
    if content == change.swapped:
        return Step(change, f"restored {change.path}", change.original)
    if content is None or not build_files.has_blocks(content):
        return Step(change, f"kept {change.path}, which no longer has devreg's lines")
    rest = build_files.without_blocks(content, change.swapped)
    if not build_files.has_blocks(rest):
        return Step(change, f"took devreg's lines out of {change.path}", rest)
    if not force:
        raise Refusal(
            f"devreg's lines in {change.path} have changed since the swap. "
            "Remove them with their markers, then undo again."
        )
    return Step(change, f"kept {change.path}, because of --force")


def plan(tree: Path, change: Change, force: bool) -> Step:
    file = tree / change.path
    content = file.read_bytes() if file.exists() else None
    if change.kind is Kind.REPLACED:
        return plan_replaced(tree, change, content, force)
    return (plan_added if change.kind is Kind.ADDED else plan_edited)(change, content, force)


def keep_original(tree: Path, change: Change) -> None:
    """An original that is not a known version may be the only copy of someone's work."""
    if versions.is_known(change.path, change.original):
        return
    copy = tree / f"{change.path}.before-devreg"
    while os.path.lexists(copy):
        copy = copy.with_name(f"{copy.name}~")
    backup.write(copy, change.original, change.mode)
    say(f"your version from before the swap is now {copy.relative_to(tree)}")


def undo(tree: Path, force: bool) -> None:
    steps, obstacles = [], []
    for change in backup.load(tree):
        try:
            steps.append(plan(tree, change, force))
        except Refusal as refusal:
            obstacles.append(str(refusal))
    if obstacles:
        raise Refusal("\n".join([*obstacles, "Nothing was changed."]))

    for step in steps:
        file = tree / step.change.path
        if step.delete:
            file.unlink()
        elif step.content is not None:
            backup.write(file, step.content, step.change.mode)
        say(step.report)
        if step.drops_original:
            keep_original(tree, step.change)
    backup.remove(tree)
