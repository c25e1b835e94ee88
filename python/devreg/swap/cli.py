"""The command line. Exit statuses: 0 for success, 1 for a refusal or a failed check, 2 for bad usage."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..installation import Installation
from .apply import Choices, apply
from .check import check
from .hosts import EXTRAS
from .output import Refusal, complain
from .undo import undo


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="devreg-swap")
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    def add_choices(to: argparse.ArgumentParser, with_help: str) -> None:
        to.add_argument("--keep-mcast", action="store_true", help="TensorRT-LLM keeps its mcastDevMemUtils")
        to.add_argument("--with", dest="extras", action="append", default=[], choices=EXTRAS, help=with_help)

    applying = action("apply", "swap devreg into a TensorRT-LLM, GE or oneDNN checkout")
    applying.add_argument("--force", action="store_true", help="also replace versions that are not known")
    add_choices(applying, "also make this optional replacement")
    applying.add_argument("tree", metavar="TREE", type=Path)

    undoing = action("undo", "put the original files back")
    undoing.add_argument("--force", action="store_true", help="leave edited files as they are, and go on")
    undoing.add_argument("tree", metavar="TREE", type=Path)

    checking = action("check", "check that a build uses devreg and no original, and that it will load")
    add_choices(checking, "the swap made this optional replacement too")
    checking.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="a binary, or a wheel or folder that is shipped"
    )
    return parser


def main() -> int:
    arguments = make_parser().parse_args(["--help"] if sys.argv[1:] == ["help"] else None)
    try:
        if arguments.action == "check":
            check(arguments.paths, arguments.keep_mcast, frozenset(arguments.extras))
        elif not arguments.tree.is_dir():
            raise Refusal(f"{arguments.tree} is not a folder")
        elif arguments.action == "undo":
            undo(arguments.tree.resolve(), arguments.force)
        else:
            choices = Choices(arguments.force, arguments.keep_mcast, frozenset(arguments.extras))
            apply(arguments.tree.resolve(), choices, Installation.find())
    except (Refusal, OSError) as error:
        complain(str(error))
        return 1
    return 0
