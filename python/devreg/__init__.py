"""Finds and loads libdevreg. The library's interface is the C one, in devreg.h."""

import ctypes
import os
import re
from pathlib import Path

__all__ = ["cmake_dir", "library_path", "load"]

_PREFIX = Path(__file__).resolve().parent
_SONAME = "libdevreg.so.0"


def cmake_dir() -> Path:
    """The folder to give CMake as devreg_DIR."""
    return _PREFIX / "lib/cmake/devreg"


def library_path() -> Path:
    """This package's copy of the library."""
    return _PREFIX / "lib" / _SONAME


def load() -> ctypes.CDLL:
    """Loads the library, so that whatever is loaded afterwards and needs it gets this copy.

    If the process has a copy already, that one is returned, since a second would have registries of its own.
    Raises OSError if that copy is older than this package.
    """
    try:
        loaded = ctypes.CDLL(_SONAME, mode=os.RTLD_NOLOAD)
    except OSError:
        return ctypes.CDLL(str(library_path()))
    found, wanted = loaded.devreg_version(), _version()
    if found < wanted:
        raise OSError(
            f"this process has loaded {_SONAME} {_dotted(found)} already, and the devreg package is "
            f"{_dotted(wanted)}; call devreg.load() before importing whatever brings the older one"
        )
    return loaded


def _version() -> int:
    """The package's version, as devreg_version encodes it."""
    description = (_PREFIX / "lib/pkgconfig/devreg.pc").read_text(encoding="utf-8")
    major, minor, patch = map(int, re.findall(r"Version: (\d+)\.(\d+)\.(\d+)", description)[0])
    return major * 1_000_000 + minor * 1000 + patch


def _dotted(version: int) -> str:
    return f"{version // 1_000_000}.{version // 1000 % 1000}.{version % 1000}"
