"""The kinds of row that describe a host. The rows themselves are in hosts/."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from pathlib import Path
from typing import Callable


class Part(enum.Flag):
    """What a swap puts in. A row applies if any of its parts is chosen."""

    REGISTRIES = enum.auto()
    # These three are TensorRT-LLM's alone.
    MCAST_REGISTRY = enum.auto()
    MCAST_MEMORY = enum.auto()
    ROUTE = enum.auto()


@dataclass(frozen=True)
class Replacement:
    """One of the host's source files that devreg replaces. Of two rows for a file, the later counts."""

    path: str
    # A file in include/devreg/compat/. Without one the file is emptied, since a build may list it by name.
    by: str = ""
    # Some versions of the host lack the file.
    optional: bool = False
    part: Part = Part.REGISTRIES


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
    part: Part = Part.REGISTRIES


@dataclass(frozen=True)
class Host:
    name: str
    # A file or folder that only this host has.
    landmark: str
    replacements: tuple[Replacement, ...]
    # The first row's file links devreg. If that file is not known, no build file is edited.
    build_edits: tuple[BuildEdit, ...]
    # Given the tree and the chosen parts, gives those to put in, or raises a Refusal that --force does not lift.
    fitting_parts: Callable[[Path, Part], Part] | None = None
    # Files that devreg's headers include, and that some versions of the host lack.
    needs: tuple[str, ...] = ()
    # What the user has to do after apply, besides rebuilding.
    next_step: str = ""
