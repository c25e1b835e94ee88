"""What the tests of build/dist share."""

import atexit
import functools
import os
import platform
import shutil
import sys
import tempfile
import unittest
from importlib.util import find_spec
from pathlib import Path

from support import ROOT, VERSION, Word, new_folder, run

DIST = ROOT / "build/dist"
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check", "--no-cache-dir"]


def wheel(processor: str = platform.machine()) -> Path:
    [file] = DIST.glob(f"devreg-{VERSION}-*{processor}.whl")
    return file


@functools.cache
def unpacked_tarball(processor: str = platform.machine()) -> Path:
    folder = new_folder()
    run("tar", "-xf", DIST / f"devreg-{VERSION}-linux-{processor}.tar.gz", cwd=folder)
    [prefix] = folder.iterdir()
    return prefix


def path_with(*programs: str) -> Path:
    """A folder for PATH that has these programs and no others."""
    folder = Path(tempfile.mkdtemp())  # make cannot run from a path with a space
    atexit.register(shutil.rmtree, folder)
    for program in programs:
        (folder / program).symlink_to(shutil.which(program) or program)
    return folder


class Environment:
    """A fresh virtual environment. Its commands find only its own programs, and those in `path`."""

    def __init__(self) -> None:
        if not find_spec("ensurepip"):
            raise unittest.SkipTest("Python cannot make a virtual environment; install python3-venv")
        self.folder, self.home = new_folder(), new_folder()
        run(sys.executable, "-m", "venv", self.folder)

    def run(self, *command: Word, path: Word = os.devnull, status: int = 0) -> str:
        settings = [f"PATH={self.folder}/bin:{path}", f"HOME={self.home}"]
        return run("env", "-i", *settings, *command, status=status)

    def install(self, *words: Word) -> None:
        self.run("python", *PIP, "install", "--no-index", *words)

    def ask(self, option: str) -> Path:
        return Path(self.run("python", "-m", "devreg", option).rstrip("\n"))


@functools.cache
def with_the_wheel() -> Environment:
    environment = Environment()
    environment.install(wheel())
    return environment
