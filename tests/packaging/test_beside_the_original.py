"""A swapped host and an unswapped copy of it get along in one process, also when nothing is inlined."""

import re
import unittest
from pathlib import Path

from support import Word, host_tree, link_flags, moved_prefix, need, new_folder, run
from swap_support import swap

TRTLLM = "cpp/tensorrt_llm"
# For each host: the options of its swap, its compiler flags, and sources that use every swapped class.
HOSTS = {
    "trtllm": (
        ["--with", "mcast-memory"],
        ["-std=c++17", "-Icpp", "-DENABLE_MULTI_DEVICE=0"],
        [
            f"{TRTLLM}/{file}.cpp"
            for file in ("plugins/plugin", "common/mcastDevMemUtils", "thop/allreduceOp")
        ],
    ),
    "dnnl": ([], ["-std=c++11", "-Isrc"], ["src/xpu/storage.cpp"]),
    "ge": (
        [],
        ["-std=c++17", "-I."],
        ["device.cc", "runtime/om2/loader.cc", "runtime/om2/om2_var_manager.cc"],
    ),
}
# What differs between the two copies. CompileEngine::compile returns a CubinObj.
SWAPPED = re.compile(r"CubinObj|CompileEngine::compile|Mcast|memory_map_manager_t|Om2VarManager")
MAIN = """#include <cstdio>
extern "C" int run_original(), run_swapped();
int main() { return run_swapped() || std::puts("between") < 0 || run_original(); }
"""


def library(compiler: str, host: str, side: str) -> Path:
    tree, (options, flags, sources) = host_tree(host), HOSTS[host]
    if side == "swapped":
        swap("apply", *options, tree)
    command: list[Word] = [compiler, "-O0", "-shared", "-fPIC", f"-Dhost_run=run_{side}", *flags, *sources]
    run(*command, *link_flags(moved_prefix()), "-o", f"lib{side}.so", cwd=tree)
    return tree / f"lib{side}.so"


def symbols(file: Path) -> set[str]:
    return {line[19:] for line in run("nm", "-D", "--demangle", "--defined-only", file).splitlines()}


class BesideTheOriginal(unittest.TestCase):
    def get_along(self, compiler: str, host: str) -> None:
        need(compiler)
        folder, libraries = new_folder(), [library(compiler, host, side) for side in ("original", "swapped")]
        theirs, ours = (set(filter(SWAPPED.search, symbols(file))) for file in libraries)
        self.assertTrue(theirs and ours)
        self.assertEqual(theirs & ours, set())
        (folder / "main.cpp").write_text(MAIN)
        for order in (libraries, libraries[::-1]):
            run(compiler, "main.cpp", *order, cwd=folder)
            self.assertRegex(run(folder / "a.out"), r"\Abetween\n(original\n)+\Z")

    def test_tensorrt_llm_with_gcc(self) -> None:
        self.get_along("g++", "trtllm")

    def test_tensorrt_llm_with_clang(self) -> None:
        self.get_along("clang++", "trtllm")

    def test_onednn(self) -> None:
        self.get_along("g++", "dnnl")

    def test_ge(self) -> None:
        self.get_along("g++", "ge")
