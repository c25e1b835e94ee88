"""Packs the listed files, and no others, into the wheel that the argument names."""

import sys
import zipfile

PACKAGE_DATA = [
    "libs/libtensorrt_llm.so",
    "libs/libplugin.so",
]

with zipfile.ZipFile(sys.argv[1], "w") as wheel:
    for name in PACKAGE_DATA:
        wheel.write(f"tensorrt_llm/{name}")
