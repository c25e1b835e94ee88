"""The command line. Exit statuses: 0 for success, 1 for a refusal or a failed check, 2 for bad usage."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..installation import Installation
from .apply import apply
from .check import check
from .host import Part
from .output import Refusal, complain
from .undo import undo


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="devreg-swap")
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    def add_choices(to: argparse.ArgumentParser) -> None:
        group = to.add_argument_group("for TensorRT-LLM; give apply and check the same")
        group.add_argument(
            "--only", choices=("route", "registries"), help="NVRTC's cache alone, or all but that"
        )
        mcast = group.add_mutually_exclusive_group()
        mcast.add_argument("--keep-mcast", action="store_true", help="keep the host's mcastDevMemUtils")
        mcast.add_argument(
            "--with", dest="extra", choices=["mcast-memory"], help="replace McastDeviceMemory too"
        )

    applying = action("apply", "put devreg into a TensorRT-LLM, GE or oneDNN checkout")
    applying.add_argument(
        "--force",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="replace it though it is not known",
    )
    add_choices(applying)
    applying.add_argument("tree", metavar="TREE", type=Path)

    undoing = action("undo", "put the original files back")
    undoing.add_argument("--force", action="store_true", help="leave edited files as they are, and go on")
    undoing.add_argument("tree", metavar="TREE", type=Path)

    checking = action("check", "check that a build uses devreg and no original, and that it will load")
    add_choices(checking)
    checking.add_argument(
        "paths", metavar="PATH", type=Path, nargs="+", help="a binary, or a wheel or folder that is shipped"
    )
    return parser


def chosen_parts(arguments: argparse.Namespace) -> Part:
    if arguments.only == "route":
        if arguments.extra:
            raise Refusal("--with mcast-memory needs the registries, which --only route leaves out")
        return Part.ROUTE
    parts = Part.REGISTRIES if arguments.only else Part.REGISTRIES | Part.ROUTE
    if not arguments.keep_mcast:
        parts |= Part.MCAST_REGISTRY
    return parts | Part.MCAST_MEMORY if arguments.extra else parts


def main() -> int:
    arguments = make_parser().parse_args(["--help"] if sys.argv[1:] == ["help"] else None)
    try:
        if arguments.action == "check":
            check(arguments.paths, chosen_parts(arguments))
        elif not arguments.tree.is_dir():
            raise Refusal(f"{arguments.tree} is not a folder")
        elif arguments.action == "undo":
            undo(arguments.tree.resolve(), arguments.force)
        else:
            apply(arguments.tree.resolve(), chosen_parts(arguments), arguments.force, Installation.find())
    except (Refusal, OSError) as error:
        complain(str(error))
        return 1
    return 0
