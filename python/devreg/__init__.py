"""Finds and loads libdevreg. The library's interface is the C one, in devreg.h."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .installation import SONAME, Installation

if TYPE_CHECKING:
    import ctypes

__all__ = ["cmake_dir", "library_path", "load"]


def cmake_dir() -> Path:
    """The folder to give CMake as devreg_DIR."""
    return Installation.find().cmake_package


def library_path() -> Path:
    """This package's copy of the library."""
    return Installation.find().lib / SONAME


def load() -> ctypes.CDLL:
    """Loads the library, so that whatever is loaded afterwards and needs it gets this copy.

    If the process has a copy already, that one is returned, since a second would have registries of its own.
    Raises OSError if that copy is older than this package.
    """
    import ctypes  # here, so that devreg-swap also runs on a Python that was built without it

    try:
        loaded = ctypes.CDLL(SONAME, mode=os.RTLD_NOLOAD)
    except OSError:
        return ctypes.CDLL(str(library_path()))
    number, wanted = loaded.devreg_version(), Installation.find().version
    found = (number // 1_000_000, number // 1000 % 1000, number % 1000)
    if found < wanted:
        raise OSError(
            f"this process has loaded {SONAME} {_dotted(found)} already, and the devreg package is "
            f"{_dotted(wanted)}; call devreg.load() before importing whatever brings the older one"
        )
    return loaded


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
