"""Packs the files that match the list, and no others, into the wheel that the argument names."""

import sys
import zipfile
from pathlib import Path

PACKAGE_DATA = [
    "libs/libtensorrt_llm.so",
    "libs/libplugin.so",
]

with zipfile.ZipFile(sys.argv[1], "w") as wheel:
    for name in PACKAGE_DATA:
        for file in Path("tensorrt_llm").glob(name):
            wheel.write(file)
