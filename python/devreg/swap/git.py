"""Questions to git. Each gives nothing if git is missing or the tree is no checkout."""

from __future__ import annotations

import subprocess
from pathlib import Path


def ask(tree: Path, *words: str) -> bytes | None:
    try:
        done = subprocess.run(["git", *words], cwd=tree, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def head(tree: Path) -> str | None:
    return (ask(tree, "rev-parse", "--verify", "HEAD") or b"").decode().strip() or None


def content(tree: Path, commit: str, path: str) -> bytes | None:
    return ask(tree, "cat-file", "blob", f"{commit}:./{path}")


def commits_changing(tree: Path, path: str, since: str | None) -> list[str]:
    """Newest first, with those whose change a later merge discarded."""
    span = f"{since}..HEAD" if since else "HEAD"
    listing = ask(tree, "rev-list", "--full-history", "--no-merges", "--abbrev-commit", span, "--", path)
    return (listing or b"").decode().split()
