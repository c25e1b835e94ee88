"""Where the rest of devreg is installed. CMake writes that into installation.json, beside this file."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

SONAME = "libdevreg.so.0"


@dataclass(frozen=True)
class Installation:
    version: tuple[int, ...]
    include: Path
    lib: Path

    @staticmethod
    def find() -> Installation:
        """The recorded paths are relative to this package, so that an installation can move."""
        package = Path(__file__).resolve().parent
        record = json.loads((package / "installation.json").read_bytes())
        include, lib = ((package / record[folder]).resolve() for folder in ("include", "lib"))
        return Installation(tuple(record["version"]), include, lib)

    @property
    def cmake_package(self) -> Path:
        return self.lib / "cmake/devreg"
