"""The installed devreg-swap, on stand-ins for the three hosts' trees."""

import shutil
import unittest
from pathlib import Path

from support import DEFAULT, NEWEST, Toolchain, Word, host_tree, link_flags, moved_prefix, new_folder, run

GE_HEADER = "runtime/om2/om2_var_manager.h"
GE_SOURCE = "runtime/om2/om2_var_manager.cc"
MCAST = "cpp/tensorrt_llm/common/mcastDevMemUtils"
SHARED_OWNER = """#include <memory>
namespace tensorrt_llm::common {
void registerMcastDevMemBuffer(void*, std::shared_ptr<struct McastDeviceMemory> const&) {}
}
"""


def swap(*arguments: Word, status: int = 0) -> str:
    return run(moved_prefix() / "bin/devreg-swap", *arguments, status=status)


def contents(tree: Path) -> dict[Path, tuple[int, bytes]]:
    return {
        path: (path.lstat().st_mode, path.read_bytes() if path.is_file() else b"") for path in tree.rglob("*")
    }


class RoundTrip(unittest.TestCase):
    def round_trip(self, host: str, originals: list[str], toolchain: Toolchain) -> None:
        """Uses one build folder throughout, so a swap or undo that the build misses fails too."""
        tree = host_tree(host)
        before = contents(tree)
        build = toolchain.build(tree, f"-DCMAKE_PREFIX_PATH={moved_prefix()}")
        self.assertIn("original", run(build / "host"))
        report = swap("check", build / "host", status=1)
        for original in originals:
            self.assertIn(f"uses the original {original}", report)

        swap("apply", tree)
        run(toolchain.cmake, "--build", build, "--parallel", "2")
        self.assertEqual(run(build / "host"), "")
        objects = build.glob("CMakeFiles/host.dir/**/*.o")
        self.assertIn("host: calls devreg", swap("check", build / "host", *objects))

        swap("undo", tree)
        self.assertEqual(contents(tree), before)
        run(toolchain.cmake, "--build", build, "--parallel", "2")
        self.assertIn("original", run(build / "host"))

    def test_tensorrt_llm_with_gcc(self) -> None:
        self.round_trip("trtllm", ["cubinObj", "mcastDevMemUtils"], DEFAULT)

    def test_tensorrt_llm_with_clang(self) -> None:
        self.round_trip("trtllm", ["cubinObj", "mcastDevMemUtils"], NEWEST)

    def test_ge_with_gcc(self) -> None:
        self.round_trip("ge", ["om2_var_manager"], DEFAULT)

    def test_ge_with_clang(self) -> None:
        self.round_trip("ge", ["om2_var_manager"], NEWEST)

    def test_onednn_with_gcc(self) -> None:
        self.round_trip("dnnl", ["memory_map_manager"], DEFAULT)

    def test_onednn_with_clang(self) -> None:
        self.round_trip("dnnl", ["memory_map_manager"], NEWEST)

    def test_undo_restores_odd_bytes_modes_and_a_deleted_file(self) -> None:
        tree = host_tree("ge")
        (tree / GE_SOURCE).write_bytes((tree / GE_SOURCE).read_bytes() + b"\r\n// \xff\0 no newline")
        (tree / GE_HEADER).chmod(0o444)
        before = contents(tree)
        swap("apply", tree)
        (tree / GE_SOURCE).unlink()
        swap("undo", tree)
        self.assertEqual(contents(tree), before)

    def test_a_tensorrt_llm_from_before_multicast(self) -> None:
        tree = host_tree("trtllm")
        (tree / f"{MCAST}.cpp").unlink()
        self.assertEqual(swap("apply", tree).count("swapped "), 3)


class Refusals(unittest.TestCase):
    def refuses(self, action: str, tree: Path, reason: str) -> None:
        before = contents(tree)
        self.assertIn(reason, swap(action, tree, status=1))
        self.assertEqual(contents(tree), before)

    def test_an_unknown_tree(self) -> None:
        self.refuses("apply", host_tree("ge") / "runtime", "not the top folder")

    def test_a_file_of_the_right_name_with_other_content(self) -> None:
        tree = host_tree("ge")
        (tree / GE_SOURCE).write_text("int unrelated;\n")
        self.refuses("apply", tree, "om2_var_manager.cc is not a version that devreg knows")

    def test_a_missing_file(self) -> None:
        tree = host_tree("ge")
        (tree / GE_SOURCE).unlink()
        self.refuses("apply", tree, "om2_var_manager.cc is missing")

    def test_a_ge_with_the_successor_class(self) -> None:
        tree = host_tree("ge")
        (tree / GE_HEADER).rename(tree / "runtime/om2/om2_rt_var_manager.h")
        self.refuses("apply", tree, "Om2RTVarManager")

    def test_a_second_swap(self) -> None:
        tree = host_tree("dnnl")
        swap("apply", tree)
        self.refuses("apply", tree, "swapped already")

    def test_a_header_that_was_swapped_by_hand(self) -> None:
        tree = host_tree("ge")
        shutil.copy(moved_prefix() / "include/devreg/compat/ge/om2_var_manager.h", tree / GE_HEADER)
        self.refuses("apply", tree, "devreg's already")

    def test_an_undo_with_no_swap(self) -> None:
        self.refuses("undo", host_tree("ge"), "not swapped")

    def test_an_undo_that_would_lose_an_edit(self) -> None:
        tree = host_tree("ge")
        swap("apply", tree)
        (tree / GE_SOURCE).write_text("// mine\n")
        self.refuses("undo", tree, "om2_var_manager.cc has changed")

    def test_shared_ptr_owners_unless_multicast_is_kept(self) -> None:
        tree = host_tree("trtllm")
        (tree / f"{MCAST}.h").write_text(SHARED_OWNER)
        self.refuses("apply", tree, "-DDEVREG_MANGLED_ALIASES=OFF")
        original = (tree / f"{MCAST}.cpp").read_bytes()
        self.assertIn("cubinObj.cpp", swap("apply", "--keep-mcast", tree))
        self.assertEqual((tree / f"{MCAST}.cpp").read_bytes(), original)


class Check(unittest.TestCase):
    def compiled(self, source: str, *flags: str) -> Path:
        folder = new_folder()
        (folder / "file.cpp").write_text(source)
        run("g++", "-std=c++17", "-shared", "-fPIC", *flags, "file.cpp", cwd=folder)
        return folder / "a.out"

    def test_catches_a_half_swapped_ge_that_links_and_runs(self) -> None:
        tree, shim = host_tree("ge"), new_folder()
        shutil.copytree(moved_prefix() / "include/devreg/compat/ge", shim / "runtime/om2")
        shutil.move(tree / "main.cpp", shim)
        sources: list[Word] = [shim / "main.cpp", "device.cc", "runtime/om2/loader.cc", GE_SOURCE]
        flags = ["-std=c++17", "-O2", "-fvisibility=hidden", "-I.", "-Iruntime/om2"]
        run("g++", *flags, *sources, *link_flags(moved_prefix()), cwd=tree)
        self.assertEqual(run(tree / "a.out"), "original\n")
        report = swap("check", tree / "a.out", status=1)
        self.assertIn("calls devreg", report)
        self.assertIn("uses the original om2_var_manager", report)

        run("g++", *flags, "-c", "runtime/om2/loader.cc", cwd=tree)
        self.assertIn("uses the original om2_var_manager", swap("check", tree / "loader.o", status=1))
        run("strip", tree / "a.out")
        self.assertIn("is stripped", swap("check", tree / "a.out", status=1))

    def test_names_the_shared_ptr_hazard_even_in_a_stripped_library(self) -> None:
        self.assertIn("would corrupt", swap("check", self.compiled(SHARED_OWNER, "-s"), status=1))

    def test_fails_if_nothing_calls_devreg(self) -> None:
        files = [self.compiled("int unrelated;"), moved_prefix() / "lib/libdevreg.so"]
        self.assertIn("none of these files calls devreg", swap("check", *files, status=1))

    def test_fails_on_a_file_that_is_no_binary(self) -> None:
        self.assertIn("cannot read the symbols", swap("check", __file__, status=1))
