"""What binutils say about a program, shared library, archive or object. The file is never run."""

from __future__ import annotations

import mmap
import os
import re
import subprocess
from pathlib import Path

from ..installation import SONAME
from .output import Refusal

TRTLLM_SONAME = "libdevreg-trtllm.so"
RODATA = re.compile(r"\] \.l?rodata +PROGBITS +\w+ (\w+) (\w+)")


def binutils(*command: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "LC_ALL": "C"}
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment)
    except FileNotFoundError:
        raise Refusal(f"{command[0]} is missing; install binutils") from None


def is_binary(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(8).startswith((b"\x7fELF", b"!<arch>\n"))


class Binary:
    def __init__(self, file: Path) -> None:
        self.file = file
        path = str(file.absolute())
        layout = binutils("readelf", "--wide", "--file-header", "--sections", "--dynamic", path)
        if layout.returncode != 0:
            raise Refusal(f"cannot read the symbols of {file}")
        self.layout = layout.stdout
        # Lines of `nm --demangle`: an address, a letter for the kind, and the name.
        self.symbols = "".join(binutils("nm", "--demangle", *table, path).stdout for table in ([], ["-D"]))

    @property
    def is_libdevreg(self) -> bool:
        return " T devreg_version\n" in self.symbols

    @property
    def is_linked(self) -> bool:
        return "Dynamic section" in self.layout

    @property
    def is_stripped(self) -> bool:
        return ".symtab" not in self.layout

    @property
    def devreg_libraries(self) -> list[str]:
        """Those of devreg's two libraries that the loader must find for this file."""
        return [name for name in (SONAME, TRTLLM_SONAME) if f"Shared library: [{name}]" in self.layout]

    @property
    def soname(self) -> str:
        return "".join(re.findall(r"soname: \[(.*)\]", self.layout))

    @property
    def machine(self) -> str:
        return "".join(re.findall(r"Machine: +(.*)", self.layout)[:1])

    @property
    def run_path(self) -> list[str]:
        """As the loader has it: RUNPATH hides RPATH."""
        paths = re.findall(r"runpath: \[(.*)\]", self.layout) or re.findall(r"rpath: \[(.*)\]", self.layout)
        return [folder for path in paths for folder in path.split(":") if folder]

    def names(self, kind: str) -> set[str]:
        return set(re.findall(rf" {kind} (.*)", self.symbols))

    def find_constant(self, pattern: bytes) -> bytes | None:
        """Looks only at a linked file's constants, since debug information names files that were emptied."""
        if not self.is_linked:
            return None
        with self.file.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for start, size in RODATA.findall(self.layout):
                found = re.compile(pattern).search(content, int(start, 16), int(start, 16) + int(size, 16))
                if found:
                    return found[0]
        return None

    def has_constant(self, text: bytes) -> bool:
        return self.find_constant(re.escape(text)) is not None
