"""The entry point of the wheel's devreg-swap."""

import runpy

from . import _PREFIX


def main() -> None:
    runpy.run_path(str(_PREFIX / "bin/devreg-swap"), run_name="__main__")
