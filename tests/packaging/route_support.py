"""A program that calls NVRTC, for the consumers' projects."""

import shutil
from pathlib import Path

from support import CONSUMERS, CUDA_INCLUDE, new_folder, run

NVRTC = CUDA_INCLUDE.parent / "lib/libnvrtc.so.13"


def add_routed_program(project: Path, linking: str) -> None:
    """Adds the target `routed`, and then the CMake lines in `linking`."""
    shutil.copy(CONSUMERS / "routed.cpp", project)
    with (project / "CMakeLists.txt").open("a") as lists:
        print("add_executable(routed routed.cpp)", file=lists)
        print(f'target_include_directories(routed PRIVATE "{CUDA_INCLUDE}")', linking, sep="\n", file=lists)


def is_served_from_the_cache(program: Path) -> bool:
    """Every miss, and every compile by NVRTC itself, leaves a line in the log."""
    cache = new_folder()
    cold, warm = (run(program, DEVREG_LOG="1", DEVREG_CACHE_DIR=cache) for _ in range(2))
    return "miss for" in cold and warm == ""
