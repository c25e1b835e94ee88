"""The wheel, on a machine with no Rust."""

import functools
import re
import shutil
import unittest
import zipfile
from pathlib import Path

from dist_support import PIP, Environment, path_with, wheel, with_the_wheel
from support import (
    CONSUMER_OUTPUT,
    CONSUMERS,
    ROOT,
    VERSION,
    consumer,
    host_tree,
    need,
    new_folder,
    repository_url,
    run,
)

NVIDIAS_PACKAGE = ROOT / ".deps/cuda-13/nvidia"
REGISTER = "devreg.load().registerMcastDevMemBuffer(64, 128)"


@functools.cache
def cxx_tools() -> Path:
    return path_with(
        "cmake",
        "bash",
        "make",
        "c++",
        "g++",
        "gcc",
        "cc",
        "as",
        "ld",
        "ar",
        "ranlib",
        "uname",
        "nm",
        "readelf",
    )


def build(environment: Environment, project: Path, *options: str) -> Path:
    folder = new_folder()
    environment.run("cmake", "-S", project, "-B", folder, *options, path=cxx_tools())
    environment.run("cmake", "--build", folder, path=cxx_tools())
    return folder


def library_of_a_host(source: str) -> Path:
    """Stands for the copy of libdevreg that some host ships."""
    folder = new_folder()
    (folder / "version.c").write_text(source)
    run(
        "cc",
        "-shared",
        "-fPIC",
        "version.c",
        "-Wl,-soname,libdevreg.so.0",
        "-o",
        "libdevreg.so.0",
        cwd=folder,
    )
    return folder / "libdevreg.so.0"


def use(environment: Environment) -> None:
    assert environment.run("devreg", "--version") == f"devreg {VERSION}\n"
    project = consumer("find_package")
    example = re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    (project / "main.cpp").write_text(example)
    app = build(environment, project, f"-Ddevreg_DIR={environment.ask('--cmake-dir')}") / "app"
    if not NVIDIAS_PACKAGE.exists():
        raise unittest.SkipTest("NVRTC has not been fetched; run ./dev test")
    # Put NVRTC where `pip install nvidia-cuda-nvrtc` would. The cache is the default one, in a new home.
    [site_packages] = environment.folder.glob("lib/python3*/site-packages")
    (site_packages / "nvidia").symlink_to(NVIDIAS_PACKAGE)
    assert [environment.run(app), environment.run(app)] == ["compiled 2\n", "compiled 0\n"]


class Wheel(unittest.TestCase):
    def test_builds_and_runs_the_readmes_example(self) -> None:
        use(with_the_wheel())

    def test_swaps_a_host_whose_build_then_finds_it(self) -> None:
        environment, tree, installed = with_the_wheel(), host_tree("dnnl"), new_folder()
        environment.run("devreg-swap", "apply", "--force", "memory_map_manager.hpp", tree)
        environment.run(
            "cmake", "--install", build(environment, tree), "--prefix", installed, path=cxx_tools()
        )
        self.assertIn("calls devreg", environment.run("devreg-swap", "check", installed, path=cxx_tools()))

    def test_links_with_pkg_config(self) -> None:
        need("pkg-config")
        environment, folder = with_the_wheel(), new_folder()
        run(
            *(
                "bash",
                "-c",
                'eval cc \\"\\$0\\" "$(pkg-config --cflags --libs devreg)"',
                CONSUMERS / "main.c",
            ),
            cwd=folder,
            PKG_CONFIG_PATH=environment.ask("--pkgconfig-dir"),
        )
        self.assertEqual(
            run(folder / "a.out", LD_LIBRARY_PATH=environment.ask("--library").parent), CONSUMER_OUTPUT
        )

    def test_holds_the_library_once(self) -> None:
        with zipfile.ZipFile(wheel()) as files:
            binaries = [
                Path(name).name for name in files.namelist() if files.read(name).startswith(b"\x7fELF")
            ]
        self.assertEqual(sorted(binaries), ["devreg", "libdevreg-trtllm.so", "libdevreg.so.0"])

    def test_a_hosts_wheel_depends_on_it_and_loads_it(self) -> None:
        wheels, builder, user = new_folder(), with_the_wheel(), Environment()
        project = shutil.copytree(CONSUMERS / "host_wheel", new_folder() / "host")
        backend = ["/usr/bin/env", f"PYTHONPATH={ROOT}/.deps/dist"]
        command = ["python", *PIP, "wheel", "--no-index", "--no-build-isolation", "--no-deps", "-w"]
        builder.run(*backend, *command, wheels, project, path=cxx_tools())
        [host_wheel] = wheels.iterdir()
        self.assertIn("calls devreg", builder.run("devreg-swap", "check", host_wheel, path=cxx_tools()))

        user.install("--find-links", wheel().parent, host_wheel)
        script = f"import my_host, devreg; {REGISTER}; print(my_host.runtime.knows_buffer(64) & 1)"
        self.assertEqual(user.run("python", "-c", script), "1\n")

    def test_load_takes_the_copy_that_the_process_has_already(self) -> None:
        environment = with_the_wheel()
        copy = shutil.copy(environment.ask("--library"), new_folder())
        script = (
            "import ctypes, sys, devreg; first = ctypes.CDLL(sys.argv[1]); "
            f"{REGISTER}; print(first.findMcastDevMemBuffer(64))"
        )
        self.assertEqual(environment.run("python", "-c", script, copy), "128\n")

    def test_load_refuses_a_process_that_has_an_older_copy(self) -> None:
        older = library_of_a_host("int devreg_version(void) { return 7; }")
        script = "import ctypes, sys, devreg; ctypes.CDLL(sys.argv[1]); devreg.load()"
        message = with_the_wheel().run("python", "-c", script, older, status=1)
        self.assertIn(f"libdevreg.so.0 0.0.7 already, and the devreg package is {VERSION}", message)


class GitUrl(unittest.TestCase):
    def test_pip_builds_the_same_wheel(self) -> None:
        wheels, environment = new_folder(), Environment()
        run(environment.folder / "bin/python", *PIP, "wheel", "-w", wheels, f"git+{repository_url()}")
        [built] = wheels.iterdir()
        self.assertEqual(built.name, wheel().name)
        with zipfile.ZipFile(built) as files, zipfile.ZipFile(wheel()) as expected:
            self.assertEqual(sorted(files.namelist()), sorted(expected.namelist()))
        verdict = run("python3", "-m", "auditwheel", "show", built, PYTHONPATH=ROOT / ".deps/dist")
        self.assertRegex(verdict, r'platform\s+tag:\s+"manylinux_2_17_')
        environment.install(built)
        use(environment)
