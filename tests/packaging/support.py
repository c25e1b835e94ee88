"""What the routes share: a scratch folder outside the checkout, a copy of the source, and one build of it."""

import atexit
import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CONSUMERS = HERE / "consumers"
HOSTS = ROOT / "cpp_tests/support/hosts"
CUDA_INCLUDE = ROOT / ".deps/cuda-13/nvidia/cu13/include"

VERSION = re.findall(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[0]
VERSION_NUMBER = functools.reduce(lambda number, part: number * 1000 + int(part), VERSION.split("."), 0)
CONSUMER_OUTPUT = f"found, header {VERSION_NUMBER}, library {VERSION_NUMBER}\n"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]

# The space is there to trip up any route that forgets to quote.
SCRATCH = Path(tempfile.mkdtemp(prefix="devreg routes "))
atexit.register(shutil.rmtree, SCRATCH)

Word = str | Path


@functools.cache
def cargo_folder() -> Path:
    """Routes share cargo's work. It is a copy, lest a build of the snapshot pass for one of a later edit."""
    return shutil.copytree(ROOT / "build/cargo", SCRATCH / "cargo")


def share_cargo_folder() -> str:
    return f"-DDEVREG_CARGO_TARGET_DIR={cargo_folder()}"


def run(*command: Word, cwd: Path = SCRATCH, status: int = 0, **environment: Word) -> str:
    """Returns all that the command printed, and fails the test unless it exits with `status`."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode != status:
        line = shlex.join(map(str, command))
        raise AssertionError(f"{line}\nexited with {done.returncode}, not {status}:\n{done.stdout[-4000:]}")
    return done.stdout


def need(*programs: Word) -> None:
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"{program} is missing")


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH))


@dataclass(frozen=True)
class Toolchain:
    cmake: Word
    compiler: str
    generator: str

    def configure(self, project: Path, *options: str, **environment: Word) -> Path:
        need(self.cmake, self.compiler, "ninja" if self.generator == "Ninja" else "make")
        folder = new_folder()
        command = [self.cmake, "-S", project, "-B", folder, "-G", self.generator, *options]
        output = run(*command, cwd=SCRATCH, status=0, CXX=self.compiler, **environment)
        assert "Warning" not in output, output
        return folder

    def build(self, project: Path, *options: str) -> Path:
        folder = self.configure(project, *options)
        run(self.cmake, "--build", folder, "--parallel", "2")
        return folder


DEFAULT = Toolchain("cmake", "g++", "Unix Makefiles")
OLDEST = Toolchain(ROOT / ".deps/cmake-oldest/cmake/data/bin/cmake", "g++", "Unix Makefiles")
NEWEST = Toolchain(ROOT / ".deps/cmake-newest/cmake/data/bin/cmake", "clang++", "Ninja")


def copy_source(to: Path) -> Path:
    """Copies what a commit of the working tree would hold, with its dates, so that cargo can reuse a build."""
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, to / name)
    return to


@functools.cache
def repository_url() -> str:
    """A git repository of the working tree, tagged with the version."""
    folder = copy_source(new_folder())
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ("init", "add .", "commit -m snapshot", f"tag v{VERSION}"):
        run(*git, *step.split(), cwd=folder, GIT_CONFIG_GLOBAL=os.devnull)
    return folder.as_uri()


def build_devreg(toolchain: Toolchain, source: Path, *options: str) -> Path:
    return toolchain.build(
        source, "-DBUILD_TESTING=OFF", "-DCMAKE_INSTALL_LIBDIR=lib", share_cargo_folder(), *options
    )


@functools.cache
def moved_prefix(toolchain: Toolchain = DEFAULT) -> Path:
    """An installation that is no longer where it was put, and whose source and build folder are gone."""
    source, first = copy_source(new_folder()), new_folder()
    build = build_devreg(toolchain, source, f"-DCMAKE_INSTALL_PREFIX={first}")
    run(toolchain.cmake, "--install", build)
    shutil.rmtree(source)
    shutil.rmtree(build)
    return first.rename(new_folder() / "moved")


def consumer(route: str) -> Path:
    """A copy of the CMake project for one route."""
    folder = new_folder()
    shutil.copy(CONSUMERS / route / "CMakeLists.txt", folder)
    shutil.copy(CONSUMERS / "main.cpp", folder)
    return folder


def host_tree(host: str) -> Path:
    """A stand-in for a host's checkout, laid out as the real one is, with its originals in place."""
    tree = new_folder()
    shutil.copytree(HOSTS / host, tree, dirs_exist_ok=True)
    if host == "trtllm":
        for header in ("cuda.h", "nvrtc.h"):
            shutil.copy(CUDA_INCLUDE / header, tree / "cpp")
    return tree


def link_flags(prefix: Path) -> list[str]:
    return [f"-I{prefix}/include", f"-L{prefix}/lib", "-ldevreg", f"-Wl,-rpath,{prefix}/lib"]
