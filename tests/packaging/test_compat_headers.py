"""Every header that replaces one of a host's compiles by itself, as that host would compile it."""

import shutil
import unittest
from pathlib import Path

from support import ROOT, host_tree, need, run

COMPAT = ROOT / "include/devreg/compat"

# A folder of include/devreg/compat, and the flags of its host.
HOSTS = {
    "trtllm": "-std=c++17 -Icpp -DENABLE_MULTI_DEVICE=0 -Wall -Wextra",
    "ge": "-std=c++17 -I. -D_GLIBCXX_USE_CXX11_ABI=0 -DLINUX=0 -Dgoogle=ascend_private -Wall -Wextra -Wfloat-equal",
    "dnnl": "-std=c++11 -Isrc -Wall -Wundef -Wformat-security -fvisibility=internal",
}

# The hosts' own headers come first, and hold statics with destructors.
PRELUDE = "struct Codes { ~Codes(); };\ninline Codes& codes() { static Codes all; return all; }\n"


def callers(host: str) -> list[Path]:
    """For each of the host's headers, a file that includes it, at the top of a tree that was swapped by hand."""
    found = []
    # Those in mcast/ go in last, since one of them has the name of a header in the folder above.
    for patterns in (["*.h*"], ["*.h*", "mcast/*.h"]):
        tree = host_tree(host)
        for pattern in patterns:
            for header in (COMPAT / host).glob(pattern):
                [original] = tree.rglob(header.name)
                shutil.copy(header, original)
                if pattern == patterns[-1]:
                    found.append(tree / f"use_{header.stem}.cpp")
                    found[-1].write_text(f'{PRELUDE}#include "{original}"\n')
    return found


class CompatHeaders(unittest.TestCase):
    def compile_all(self, compiler: str) -> None:
        need(compiler)
        self.assertEqual({folder.name for folder in COMPAT.iterdir() if folder.is_dir()}, set(HOSTS))
        for host, flags in HOSTS.items():
            for caller in callers(host):
                with self.subTest(caller.name):
                    command = [compiler, "-fsyntax-only", "-Werror", *flags.split(), f"-I{ROOT}/include"]
                    run(*command, caller, cwd=caller.parent)

    def test_with_gcc(self) -> None:
        self.compile_all("g++")

    def test_with_clang(self) -> None:
        self.compile_all("clang++")

    def test_on_another_platform_each_says_so_in_one_line(self) -> None:
        for host in HOSTS:
            for caller in callers(host):
                output = run("g++", "-fsyntax-only", "-U__linux__", caller, status=1)
                [error] = [line for line in output.splitlines() if " error: " in line]
                self.assertIn("devreg runs only on Linux", error)
