"""The kinds of row that describe a host. The rows themselves are in hosts/."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from pathlib import Path
from typing import Callable


@dataclass(frozen=True)
class Replacement:
    """One of the host's source files that devreg replaces."""

    path: str
    # A file in include/devreg/compat/. Without one the file is emptied, since a build may list it by name.
    by: str = ""
    # The host has no such file, and the swap adds it.
    new: bool = False
    # Some versions of the host lack the file.
    optional: bool = False
    # --keep-mcast leaves it alone.
    mcast: bool = False
    # The row applies only with `--with EXTRA`, and then takes the place of an earlier row for the same file.
    extra: str = ""


class Place(enum.Enum):
    BEFORE = "before the line with"
    AFTER = "after the line with"
    END = "at the end of the file with"


@dataclass(frozen=True)
class BuildEdit:
    """Lines to insert into one of the host's build files. FIND_DEVREG among them stands for find_package."""

    path: str
    place: Place
    # Text that a known version of the file has in one line, outside comments.
    anchor: str
    lines: str
    # The lines are inserted only with `--with EXTRA`.
    extra: str = ""


@dataclass(frozen=True)
class Host:
    name: str
    # A file that only this host has.
    landmark: str
    replacements: tuple[Replacement, ...]
    # The first row's file links devreg. If that file is not known, no build file is edited.
    build_edits: tuple[BuildEdit, ...]
    # Given the tree and --keep-mcast, raises a Refusal that --force does not lift.
    precondition: Callable[[Path, bool], None] | None = None
    # Files that devreg's headers include, and that some versions of the host lack.
    needs: tuple[str, ...] = ()
