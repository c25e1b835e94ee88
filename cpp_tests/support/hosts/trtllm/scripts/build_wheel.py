"""Copies a fixed list of libraries from the build folder that the argument names."""

import sys
from pathlib import Path
from shutil import copy


def main(build_dir: Path) -> None:
    lib_dir = Path("tensorrt_llm/libs")
    lib_dir.mkdir(parents=True)
    for library in ("libtensorrt_llm.so", "plugins/libplugin.so"):
        copy(build_dir / "tensorrt_llm" / library, lib_dir)


main(Path(sys.argv[1]))
