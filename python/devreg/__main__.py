"""Tells a build where this package keeps the library."""

import argparse
import os
import sys

from . import cmake_dir, library_path

parser = argparse.ArgumentParser(prog="python -m devreg", description=__doc__, allow_abbrev=False)
choice = parser.add_mutually_exclusive_group(required=True)
for option, path, meaning in (
    ("--cmake-dir", cmake_dir(), "the folder for devreg_DIR"),
    ("--pkgconfig-dir", library_path().parent / "pkgconfig", "the folder for PKG_CONFIG_PATH"),
    ("--library", library_path(), "the library's file"),
):
    choice.add_argument(option, dest="path", action="store_const", const=path, help=f"print {meaning}")
sys.stdout.buffer.write(os.fsencode(parser.parse_args().path) + b"\n")
