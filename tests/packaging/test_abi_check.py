"""tools/abi.py tells a break from an addition."""

import sys
import unittest

from support import ROOT, need, new_folder, run

HEADER = """
#define DEVREG_VERSION 1000
#define DEVREG_FLAG 1
typedef int DevregStatus;
typedef struct DevregOptions { long struct_size; int first; int second; } DevregOptions;
typedef struct DevregPoint { int x; } DevregPoint;
DevregStatus devreg_open(const DevregOptions *options, int (*visit)(void *context));
void devreg_close(int handle);
"""
EXPORTS = "devreg_open devreg_close devreg_undeclared"


class AbiCheck(unittest.TestCase):
    def compare(self, old: str, new: str, status: int) -> str:
        need("clang")
        folder = new_folder()

        def check(header: str, exports: str, *options: str, status: int = 0) -> str:
            (folder / "header").write_text(header)
            (folder / "exports").write_text(exports)
            command = [sys.executable, str(ROOT / "tools/abi.py"), "header", "exports", "baseline", *options]
            return run(*command, cwd=folder, status=status)

        self.assertIn(old, HEADER + EXPORTS)
        check(HEADER, EXPORTS, "--update")
        return check(HEADER.replace(old, new), EXPORTS.replace(old, new), status=status)

    def breaks(self, old: str, new: str, lost: str) -> None:
        self.assertIn(f"- {lost}", self.compare(old, new, status=1))

    def adds(self, old: str, new: str, facts: int) -> None:
        self.assertIn(f"; {facts} are new", self.compare(old, new, status=0))

    def test_catches_a_removed_function(self) -> None:
        self.breaks("void devreg_close(int handle);", "", "function devreg_close")

    def test_catches_a_removed_symbol(self) -> None:
        self.breaks("devreg_undeclared", "", "symbol devreg_undeclared")

    def test_catches_a_changed_parameter(self) -> None:
        self.breaks("int handle", "long handle", "function devreg_close")

    def test_catches_a_changed_callback(self) -> None:
        self.breaks("void *context", "void *context, int more", "function devreg_open")

    def test_catches_a_changed_typedef(self) -> None:
        self.breaks("typedef int", "typedef long", "typedef DevregStatus")

    def test_catches_a_moved_field(self) -> None:
        self.breaks("int first; int second;", "int second; int first;", "field DevregOptions[1] first")

    def test_catches_a_changed_constant(self) -> None:
        self.breaks("FLAG 1", "FLAG 2", "constant DEVREG_FLAG")

    def test_catches_growth_of_a_struct_that_has_no_size_field(self) -> None:
        self.breaks("int x;", "int x; int y;", "struct DevregPoint")

    def test_accepts_an_appended_field(self) -> None:
        self.adds("int second;", "int second; int third;", 1)

    def test_accepts_a_new_function_constant_and_version(self) -> None:
        self.adds("VERSION 1000", "VERSION 2000\n#define DEVREG_MORE 2\nvoid devreg_more(void);", 2)

    def test_accepts_a_renamed_parameter(self) -> None:
        self.adds("int handle", "int descriptor", 0)
