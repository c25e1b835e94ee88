"""Writes a fuzz target's first inputs: python3 fuzz/seeds.py TARGET FOLDER."""

import struct
import sys
from pathlib import Path

SAMPLES = Path(__file__).parent.parent / "cpp_tests/support/samples"


def field(data: bytes) -> bytes:
    return struct.pack("=I", len(data)) + data


def blob(keys: list[bytes]) -> bytes:
    return struct.pack("=I", len(keys)) + b"".join(
        field(key) + field(field(b"image") + bytes(3)) for key in keys
    )


def cache_entry(label: bytes, key: bytes, image: bytes) -> bytes:
    """Without its checksum, which the target appends."""
    return (
        b"DEVREGCE"
        + struct.pack("<4I", 1, len(label), len(key), len(image))
        + bytes(32)
        + label
        + key
        + image
    )


SEEDS = {
    "blob": [blob([]), blob([b"a", b"", b"a"]), blob([bytes([n]) * 40 for n in range(70)])],
    "image": [path.read_bytes() for path in sorted(SAMPLES.iterdir())],
    "name": [
        *(SAMPLES.parents[2] / "tests/demangled_names.txt").read_bytes().split(b"\n\n"),
        b"_ZN3ops5scaleIfLi4EEEvPT_\nops::scale<float, 4u>(float* const)",
        b"__nv_static_5__a_cu__Z1kI1TIKjLb1EEL1M2EJEEvv\nvoid ::k<T<const uint32_t, true>, M::Fast>",
    ],
    "cache_entry": [cache_entry(b"", b"", b""), cache_entry(b"label", b"key", b"image")],
}

target, folder = sys.argv[1:]
for index, seed in enumerate(SEEDS[target]):
    (Path(folder) / f"seed-{index}").write_bytes(seed)
