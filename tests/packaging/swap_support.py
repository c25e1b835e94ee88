"""What the tests of devreg-swap share."""

import functools
import os
import shutil
import sys
import unittest
from pathlib import Path

from support import HOSTS, Word, moved_prefix, new_folder, run

GE_HEADER = "runtime/om2/om2_var_manager.h"
GE_SOURCE = "runtime/om2/om2_var_manager.cc"
GE_CMAKE = "runtime/om2/CMakeLists.txt"
DNNL_HEADER = "src/common/memory_map_manager.hpp"
MCAST = "cpp/tensorrt_llm/common/mcastDevMemUtils"
SHARED_OWNER = """#include <memory>
namespace tensorrt_llm::common {
void registerMcastDevMemBuffer(void*, std::shared_ptr<struct McastDeviceMemory> const&) {}
}
"""


def new_prefix() -> Path:
    """A copy of the installation, whose table of known versions also has the stand-ins' originals."""
    prefix = shutil.copytree(moved_prefix(), new_folder() / "prefix", symlinks=True)
    modules = prefix / "share/devreg"
    sources = [path for path in HOSTS.rglob("*") if path.suffix in (".h", ".hpp", ".cc", ".cpp")]
    rows = run(sys.executable, "-m", "devreg.swap.versions", "the stand-in", *sources, cwd=modules)
    with (modules / "devreg/swap/known_versions.txt").open("a") as table:
        table.write(rows)
    return prefix


shared_prefix = functools.cache(new_prefix)


def swap(*arguments: Word, status: int = 0) -> str:
    return run(shared_prefix() / "bin/devreg-swap", *arguments, status=status)


def git(tree: Path, *words: str) -> str:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return run("git", *identity, *words, cwd=tree, GIT_CONFIG_GLOBAL=os.devnull)


def contents(tree: Path) -> dict[Path, tuple[int, bytes]]:
    paths = [path for path in tree.rglob("*") if ".git" not in path.parts]
    return {path: (path.lstat().st_mode, path.read_bytes() if path.is_file() else b"") for path in paths}


def replace(file: Path, old: str, new: str) -> None:
    text = file.read_text()
    assert old in text, f"{file} lacks {old}"
    file.write_text(text.replace(old, new, 1))


def append(file: Path, text: str) -> None:
    file.write_text(file.read_text() + text)


class SwapTest(unittest.TestCase):
    def refuses(self, action: str, tree: Path, *reasons: str) -> str:
        before = contents(tree)
        output = swap(*action.split(), tree, status=1)
        for reason in reasons:
            self.assertIn(reason, output)
        self.assertEqual(contents(tree), before)
        return output
