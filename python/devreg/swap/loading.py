"""Whether the dynamic loader will find devreg's libraries for a binary."""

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


def first_copy(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def system_has(name: str) -> bool:
    folders = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    ldconfig = shutil.which("ldconfig") or shutil.which("/sbin/ldconfig")
    cache = subprocess.run([ldconfig, "-p"], capture_output=True).stdout if ldconfig else b""
    return bool(first_copy(name, folders)) or name.encode() in cache


def fault_here(binary: Binary) -> str | None:
    """For a file in a build folder. One with no run path is meant to be run with a library path."""
    folders = relative_run_path(binary) + absolute_run_path(binary)
    for name in binary.devreg_libraries:
        if binary.run_path and not first_copy(name, folders) and not system_has(name):
            return f"does not load: {name} is not in its run path, {':'.join(binary.run_path)}, nor on this system"
    return None


def caution(binary: Binary) -> str | None:
    for name in binary.devreg_libraries:
        if not first_copy(name, relative_run_path(binary)):
            copy = first_copy(name, absolute_run_path(binary))
            where = f"only while {copy} exists" if copy else f"only if {name} is on the library path"
            return f"loads {where}; to judge what you ship, check its folder or wheel"
    return None


def depends_on_devregs_wheel(root: Path) -> bool:
    """Whether `root` is an unpacked wheel, with which pip always installs devreg's."""
    requirement = re.compile(
        rb"^Requires-Dist: *devreg(?![\w.-])(?!.*\bextra\b)", re.IGNORECASE | re.MULTILINE
    )
    return any(requirement.search(file.read_bytes()) for file in root.glob("*.dist-info/METADATA"))


def fault_when_shipped(binary: Binary, root: Path) -> str | None:
    """For a user of devreg on a machine that has nothing but the folder `root`."""
    if binary.is_linked and not binary.devreg_libraries:
        return f"calls devreg, but is not linked to {SONAME}"
    faults = (fault_in_shipped_copy(binary, name, root) for name in binary.devreg_libraries or [SONAME])
    return next(filter(None, faults), None) or fault_in_route(binary)


def fault_in_route(binary: Binary) -> str | None:
    """A binary that routes a static NVRTC holds the name of the copy that devreg's helper process loads."""
    name = binary.find_constant(rb"lib[\w.+-]+-nvrtc\.so") if " U devreg_route_" in binary.symbols else None
    if name and not binary.file.with_name(name.decode()).is_file():
        return f"would compile with no cache: {name.decode()} is not shipped beside it"
    return None


def fault_in_shipped_copy(binary: Binary, name: str, root: Path) -> str | None:
    calls = {call for call in binary.names("U") if name == SONAME and re.match(DEVREG_FUNCTION, call)}
    folder = binary.file.resolve().parent
    # GE removes every run path, and puts its folder on the library path. An archive's user links the copy.
    is_ge = not binary.run_path and any(call.startswith("Om2VarManager") for call in calls)
    folders = [folder] if is_ge or not binary.is_linked else relative_run_path(binary)
    copy = first_copy(name, [f for f in folders if root in (f / name).resolve().parents])
    if not copy:
        if name == SONAME and depends_on_devregs_wheel(root):  # devreg.load() loads only that one
            return None
        if (folder / name).is_file() and root in (folder / name).resolve().parents:
            return f"would not load once devreg's prefix is gone: its run path lacks $ORIGIN, where {name} is"
        return f"would not load once devreg's prefix is gone: no {name} is shipped where it looks"
    library = Binary(copy)
    if library.machine != binary.machine:
        return f"would not load: it is for {binary.machine}, and the {name} with it for {library.machine}"
    missing = sorted(calls - library.names("T"))
    return f"would not load: the {name} with it is too old, and lacks {missing[0]}" if missing else None
