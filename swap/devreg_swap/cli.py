"""The command line. Exit statuses: 0 for success, 1 for a refusal or a failed check, 2 for bad usage."""

from __future__ import annotations

import argparse
from pathlib import Path

from .apply import Choices, Installation, apply
from .check import check
from .hosts import EXTRAS
from .output import Refusal, complain
from .undo import undo


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="devreg-swap")
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.add_argument(
            "--keep-mcast",
            action="store_true",
            help=argparse.SUPPRESS if name == "undo" else "TensorRT-LLM keeps its own mcastDevMemUtils.cpp",
        )
        return added

    def add_extras(to: argparse.ArgumentParser, summary: str) -> None:
        to.add_argument("--with", dest="extras", action="append", default=[], choices=EXTRAS, help=summary)

    applying = action("apply", "swap devreg into a TensorRT-LLM, GE or oneDNN checkout")
    applying.add_argument("--force", action="store_true", help="also replace versions that are not known")
    add_extras(applying, "also make this optional replacement")
    applying.add_argument("tree", metavar="TREE", type=Path)

    undoing = action("undo", "put the original files back")
    undoing.add_argument("--force", action="store_true", help="leave edited files as they are, and go on")
    undoing.add_argument("tree", metavar="TREE", type=Path)

    checking = action("check", "check that a build uses devreg and no original, and that it will load")
    add_extras(checking, "the swap made this optional replacement too")
    checking.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="a binary, or a wheel or folder that is shipped"
    )
    return parser


def main(words: list[str], installation: Installation) -> int:
    arguments = make_parser().parse_args(["--help"] if words == ["help"] else words)
    try:
        if arguments.action == "check":
            check(arguments.paths, arguments.keep_mcast, frozenset(arguments.extras))
        elif not arguments.tree.is_dir():
            raise Refusal(f"{arguments.tree} is not a folder")
        elif arguments.action == "undo":
            undo(arguments.tree.resolve(), arguments.force)
        else:
            choices = Choices(arguments.force, arguments.keep_mcast, frozenset(arguments.extras))
            apply(arguments.tree.resolve(), choices, installation)
    except (Refusal, OSError) as error:
        complain(str(error))
        return 1
    return 0
