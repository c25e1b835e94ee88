"""Runs every packaging route, or those whose names contain one of the given words."""

import argparse
import sys
import unittest

from support import HERE

parser = argparse.ArgumentParser(prog="./dev check packaging|dist", description=__doc__)
parser.add_argument("words", nargs="*")
parser.add_argument("--no-skips", action="store_true", help="fail if a route had to be skipped")
parser.add_argument("--files", default="test_*.py", help=argparse.SUPPRESS)
arguments = parser.parse_args()

loader = unittest.TestLoader()
loader.testNamePatterns = [f"*{word}*" for word in arguments.words] or None
result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(loader.discover(str(HERE), arguments.files))

failed, skipped = len(result.failures) + len(result.errors), len(result.skipped)
print(
    f"{result.testsRun - failed - skipped} passed, {failed} failed"
    + (f", {skipped} skipped" if skipped else "")
)
sys.exit(bool(failed or not result.testsRun or (skipped and arguments.no_skips)))
