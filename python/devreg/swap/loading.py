"""Whether the dynamic loader will find libdevreg for a binary."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from ..installation import SONAME
from .binary import Binary
from .evidence import DEVREG_FUNCTION

ORIGIN = re.compile(r"^\$(ORIGIN\b|\{ORIGIN\})")


def relative_run_path(binary: Binary) -> list[Path]:
    origin = str(binary.file.resolve().parent)
    return [Path(origin + ORIGIN.sub("", folder)) for folder in binary.run_path if ORIGIN.match(folder)]


def absolute_run_path(binary: Binary) -> list[Path]:
    return [Path(folder) for folder in binary.run_path if folder.startswith("/")]


def first_copy(folders: list[Path]) -> Path | None:
    return next((folder / SONAME for folder in folders if (folder / SONAME).is_file()), None)


def system_has_libdevreg() -> bool:
    folders = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    ldconfig = shutil.which("ldconfig") or shutil.which("/sbin/ldconfig")
    cache = subprocess.run([ldconfig, "-p"], capture_output=True).stdout if ldconfig else b""
    return bool(first_copy(folders)) or SONAME.encode() in cache


def fault_here(binary: Binary) -> str | None:
    """For a file in a build folder. One with no run path is meant to be run with a library path."""
    if not binary.needs_libdevreg or not binary.run_path:
        return None
    if first_copy(relative_run_path(binary) + absolute_run_path(binary)) or system_has_libdevreg():
        return None
    return f"does not load: {SONAME} is not in its run path, {':'.join(binary.run_path)}, nor on this system"


def caution(binary: Binary) -> str | None:
    if not binary.needs_libdevreg or first_copy(relative_run_path(binary)):
        return None
    copy = first_copy(absolute_run_path(binary))
    where = f"only while {copy} exists" if copy else f"only if {SONAME} is on the library path"
    return f"loads {where}; to judge what you ship, check its folder or wheel"


def depends_on_devregs_wheel(root: Path) -> bool:
    """Whether `root` is an unpacked wheel, with which pip always installs devreg's."""
    requirement = re.compile(
        rb"^Requires-Dist: *devreg(?![\w.-])(?!.*\bextra\b)", re.IGNORECASE | re.MULTILINE
    )
    return any(requirement.search(file.read_bytes()) for file in root.glob("*.dist-info/METADATA"))


def fault_when_shipped(binary: Binary, root: Path) -> str | None:
    """For a user of devreg on a machine that has nothing but the folder `root`."""
    calls = {name for name in binary.names("U") if re.match(DEVREG_FUNCTION, name)}
    folder = binary.file.resolve().parent
    if binary.is_linked and not binary.needs_libdevreg:
        return f"calls devreg, but is not linked to {SONAME}"
    # GE removes every run path, and puts its folder on the library path. An archive's user links the copy.
    is_ge = not binary.run_path and any(name.startswith("Om2VarManager") for name in calls)
    folders = [folder] if is_ge or not binary.is_linked else relative_run_path(binary)
    copy = first_copy([f for f in folders if root in (f / SONAME).resolve().parents])
    if not copy:
        if depends_on_devregs_wheel(root):
            return None
        if (folder / SONAME).is_file() and root in (folder / SONAME).resolve().parents:
            return (
                f"would not load once devreg's prefix is gone: its run path lacks $ORIGIN, where {SONAME} is"
            )
        return f"would not load once devreg's prefix is gone: no {SONAME} is shipped where it looks"
    library = Binary(copy)
    if library.machine != binary.machine:
        return f"would not load: it is for {binary.machine}, and the {SONAME} with it for {library.machine}"
    missing = sorted(calls - library.names("T"))
    return f"would not load: the {SONAME} with it is too old, and lacks {missing[0]}" if missing else None
