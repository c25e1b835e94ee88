"""Each host's stand-in is swapped, built and packed as the host does it, and run once devreg's prefix is gone.

The stand-ins' originals print a line when they run, so a test can tell.
"""

import shutil
import sys
import unittest
from pathlib import Path
from xml.etree import ElementTree

from support import CUDA_INCLUDE, DEFAULT, NEWEST, VERSION, Toolchain, host_tree, new_folder, run
from swap_support import contents, new_prefix, replace, swap

RUN_LIBRARY = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).host_run())"
RUN_COMPILER = RUN_LIBRARY.replace("host_run", "host_compile")
NVRTC = f"-DNVRTC_LIB={CUDA_INCLUDE.parent}/lib/libnvrtc.so.13"


def links_devreg(binary: Path) -> bool:
    return "Shared library: [libdevreg.so.0]" in run("readelf", "--dynamic", binary)


def swapped(host: str, *options: str) -> tuple[Path, Path]:
    """A tree, and the prefix whose command swapped it. No build is told where that is."""
    tree, prefix = host_tree(host), new_prefix()
    output = run(prefix / "bin/devreg-swap", "apply", *options, tree)
    assert "by hand" not in output, output
    return tree, prefix


class TensorRtLlm(unittest.TestCase):
    def wheel(self, toolchain: Toolchain, *options: str) -> tuple[bool, bool]:
        """Whether the wheel has devreg's registries, and whether it caches what it compiles."""
        tree, prefix = swapped("trtllm", *options)
        build, wheel, site = toolchain.build(tree / "cpp", NVRTC), new_folder() / "host.whl", new_folder()
        self.assertFalse(links_devreg(build / "tensorrt_llm/worker/executorWorker"))
        self.assertEqual(run(build / "tests/componentTest"), "")
        run(sys.executable, "scripts/build_wheel.py", build, cwd=tree)
        run(sys.executable, "setup.py", wheel, cwd=tree)
        for folder in (prefix, build, tree):
            shutil.rmtree(folder)
        self.assertIn("calls devreg", swap("check", *options, wheel))
        shutil.unpack_archive(wheel, site, "zip")
        libs, cache = site / "tensorrt_llm/libs", new_folder()
        self.assertIn("cudarc", (libs / "devreg-LICENSES").read_text())
        run(sys.executable, "-c", RUN_COMPILER, libs / "libtensorrt_llm.so", DEVREG_CACHE_DIR=cache)
        output = run(sys.executable, "-c", RUN_LIBRARY, libs / "libplugin.so")
        return output == "", any(cache.rglob("*.entry"))

    def test_the_wheel_with_gcc(self) -> None:
        self.assertEqual(self.wheel(DEFAULT), (True, True))

    def test_the_route_alone_with_clang(self) -> None:
        self.assertEqual(self.wheel(NEWEST, "--only", "route"), (False, True))

    def test_the_registries_alone_with_clang(self) -> None:
        self.assertEqual(self.wheel(NEWEST, "--only", "registries"), (True, False))

    def test_check_finds_the_originals(self) -> None:
        report = swap("check", DEFAULT.build(host_tree("trtllm") / "cpp", NVRTC) / "tensorrt_llm", status=1)
        for original in ("cubinObj", "mcastDevMemUtils"):
            self.assertIn(f"uses the original {original}", report)


class Ge(unittest.TestCase):
    def package(self, toolchain: Toolchain) -> None:
        tree, prefix = swapped("ge")
        build, staged, package = toolchain.build(tree), new_folder(), new_folder()
        run(toolchain.cmake, "--install", build, "--component", "ge-executor", "--prefix", staged)
        for file in ElementTree.parse(tree / "scripts/package/module/ascend/GeExecutorSo.xml").iter("file"):
            shutil.copy(staged / "linux/lib64" / file.attrib["value"], package)
        shutil.rmtree(prefix)
        licences = (package / "devreg-LICENSES").rename(new_folder() / "licences")
        self.assertIn("cudarc", licences.read_text())
        self.assertEqual(
            [file.name for file in package.iterdir() if links_devreg(file)], ["libom2_executor.so"]
        )
        self.assertIn("libom2_executor.so: calls devreg", swap("check", package))
        for program in (package / "atc", build / "tests/ge/ut/ge/ut_libge_distinct_load_utest"):
            self.assertEqual(run(program, LD_LIBRARY_PATH=package), "")

    def test_the_package_with_gcc(self) -> None:
        self.package(DEFAULT)

    def test_the_package_with_clang(self) -> None:
        self.package(NEWEST)


class OneDnn(unittest.TestCase):
    def installation(self, toolchain: Toolchain, library_type: str) -> None:
        tree, prefix = swapped("dnnl")
        build, first = toolchain.build(tree, f"-DDNNL_LIBRARY_TYPE={library_type}"), new_folder()
        run(toolchain.cmake, "--install", build, "--prefix", first)
        shutil.rmtree(prefix)
        shutil.rmtree(build)
        installed = first.rename(new_folder() / "moved")
        self.assertIn("calls devreg", swap("check", installed))
        self.assertIn("cudarc", (installed / "share/doc/dnnl/devreg-LICENSES").read_text())
        self.assertEqual(
            run(toolchain.build(tree / "downstream", f"-DCMAKE_PREFIX_PATH={installed}") / "app"), ""
        )

    def test_find_package_downstream_of_a_shared_library(self) -> None:
        self.installation(DEFAULT, "SHARED")

    def test_find_package_downstream_of_a_static_library(self) -> None:
        self.installation(NEWEST, "STATIC")

    def test_a_build_for_the_cpu_alone_needs_no_devreg(self) -> None:
        tree, prefix = swapped("dnnl")
        shutil.rmtree(prefix)
        self.assertFalse(links_devreg(DEFAULT.build(tree, "-DDNNL_GPU_RUNTIME=NONE") / "src/libdnnl.so"))

    def test_cmake_refuses_a_devreg_that_is_older_than_the_swap(self) -> None:
        tree, prefix = swapped("dnnl")
        replace(prefix / "lib/cmake/devreg/devregConfigVersion.cmake", f'"{VERSION}"', '"0.1.0"')
        self.assertIn("version: 0.1.0", run(DEFAULT.cmake, "-S", tree, "-B", new_folder(), status=1))

    def test_one_build_folder_follows_a_swap_and_its_undoing(self) -> None:
        tree = host_tree("dnnl")
        before, build = contents(tree), DEFAULT.build(tree)
        library = build / "src/libdnnl.so"
        self.assertIn("uses the original memory_map_manager", swap("check", library, status=1))
        for action, output in (("apply", ""), ("undo", "original\n")):
            swap(action, tree)
            run(DEFAULT.cmake, "--build", build)
            self.assertEqual(run(sys.executable, "-c", RUN_LIBRARY, library), output)
        self.assertEqual(contents(tree), before)
