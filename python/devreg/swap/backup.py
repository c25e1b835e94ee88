"""The folder .devreg-swap/ in a swapped tree, which holds the originals for undo.

For each file that the swap wrote it has PATH.swapped and PATH.original. The suffixes keep the copies out of a
build's globs. `files` and `edited` list the paths, and `commit` is what git had checked out. Version 0.1.0 wrote
only `files`. Version 0.2.0 also wrote `added`, for files that had no original.
"""

from __future__ import annotations

import enum
import os
import shutil
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .output import Refusal

FOLDER = ".devreg-swap"
CMAKE_PACKAGE_LINK = f"{FOLDER}/cmake-package"


class Kind(enum.Enum):
    """What the swap did to a file. The value names the list that has its path."""

    REPLACED = "files"
    ADDED = "added"
    EDITED = "edited"


@dataclass(frozen=True)
class Change:
    path: str
    kind: Kind
    original: bytes
    swapped: bytes
    mode: int


def mode_of(file: Path) -> int:
    return stat.S_IMODE(file.stat().st_mode)


def write(file: Path, content: bytes, mode: int) -> None:
    """Replaces the file in one step. It gets a new date, so that the host's build notices."""
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=file.parent, prefix=f"{FOLDER}.")
    try:
        with os.fdopen(descriptor, "wb") as out:
            out.write(content)
        os.chmod(temporary, mode)
        os.replace(temporary, file)
    except BaseException:
        os.unlink(temporary)
        raise


def save(tree: Path, changes: list[Change], commit: str | None, cmake_package: Path) -> None:
    """The folder appears whole or not at all."""
    staging = Path(tempfile.mkdtemp(dir=tree, prefix=f"{FOLDER}."))
    try:
        staging.chmod(mode_of(tree))
        (staging / ".gitignore").write_text("*\n")
        for change in changes:
            write(staging / f"{change.path}.swapped", change.swapped, change.mode)
            write(staging / f"{change.path}.original", change.original, change.mode)
        for kind in (Kind.REPLACED, Kind.EDITED):
            (staging / kind.value).write_text("".join(f"{c.path}\n" for c in changes if c.kind is kind))
        if commit:
            (staging / "commit").write_text(commit)
        (staging / Path(CMAKE_PACKAGE_LINK).name).symlink_to(cmake_package)
        staging.rename(tree / FOLDER)
    except BaseException:
        shutil.rmtree(staging)
        raise


def load(tree: Path) -> dict[str, Change]:
    """By path. It is empty in a checkout other than the one where the swap was made."""
    folder = tree / FOLDER
    changes = {}
    for kind in Kind:
        listing = folder / kind.value
        for path in listing.read_text(errors="replace").splitlines() if listing.exists() else []:
            if Path(path).is_absolute() or ".." in Path(path).parts:
                raise Refusal(f"{listing} names {path}, which is outside the tree")
            original, swapped = folder / f"{path}.original", folder / f"{path}.swapped"
            if kind is not Kind.ADDED and not original.is_file():
                raise Refusal(f"the saved original {original} is missing")
            content = b"" if kind is Kind.ADDED else original.read_bytes()
            changes[path] = Change(path, kind, content, swapped.read_bytes(), mode_of(swapped))
    return changes


def commit_at_swap(tree: Path) -> str | None:
    file = tree / FOLDER / "commit"
    commit = file.read_text(errors="replace").strip() if file.is_file() else ""
    return commit if commit.isalnum() else None


def remove(tree: Path) -> None:
    shutil.rmtree(tree / FOLDER)
