"""Questions to git. Each gives nothing if git is missing or the tree is no checkout."""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import Iterator


def ask(tree: Path, *words: str) -> bytes | None:
    try:
        done = subprocess.run(["git", *words], cwd=tree, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def head(tree: Path) -> str | None:
    return (ask(tree, "rev-parse", "--verify", "HEAD") or b"").decode().strip() or None


def content(tree: Path, commit: str, path: str) -> bytes | None:
    """With the line endings that a checkout would give it."""
    return ask(tree, "cat-file", "--filters", f"{commit}:./{path}")


def history(tree: Path, commit: str, path: str) -> Iterator[bytes | None]:
    """The file's versions up to `commit`, newest first, with those that a merge discarded. None is a deletion."""
    listing = ask(tree, "rev-list", "--full-history", "--date-order", commit, "--", path)
    return (content(tree, each, path) for each in (listing or b"").decode().split())
