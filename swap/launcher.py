#!/usr/bin/env python3
"""Starts devreg-swap. It is installed under that name."""

import sys
from pathlib import Path

# Relative to this file, so that an installation can move. Installing rewrites them.
MODULES = "."
INCLUDE = "../include"
CMAKE_PACKAGE = "../no-cmake-package"

if __name__ == "__main__":
    if sys.version_info < (3, 7):
        sys.exit("devreg-swap: needs Python 3.7 or later")
    here = Path(__file__).resolve().parent
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(here / MODULES))
    from devreg_swap.apply import Installation
    from devreg_swap.cli import main

    sys.exit(main(sys.argv[1:], Installation((here / INCLUDE).resolve(), (here / CMAKE_PACKAGE).resolve())))
