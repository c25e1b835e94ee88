"""`devreg-swap check`. A folder or a wheel is judged as something shipped: it must bring libdevreg along."""

from __future__ import annotations

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from ..installation import SONAME
from . import evidence, loading
from .binary import TRTLLM_SONAME, Binary, is_binary
from .host import Part
from .output import Refusal, say

RENAMED = (
    "is a renamed libdevreg, which would load beside any other and have registries of its own. "
    f"Give auditwheel `--exclude {SONAME}`."
)


@dataclass
class Tally:
    parts: Part
    users: int = 0
    faults: int = 0

    def judge(self, file: Path, label: Path, shipped_in: Path | None) -> None:
        binary = Binary(file)
        if binary.is_libdevreg:
            if binary.soname != SONAME:
                self.faults += 1
                say(f"{label}: {RENAMED}")
            return
        # libdevreg-trtllm.so has the originals' names, and is no part of the host. It only has to load.
        is_hosts = binary.soname != TRTLLM_SONAME
        faults = list(evidence.faults(binary, self.parts)) if is_hosts else []
        calls_devreg = is_hosts and evidence.calls_devreg(binary)
        if calls_devreg:
            self.users += 1
            say(f"{label}: calls devreg")

        fault = caution = None
        if not shipped_in:
            fault, caution = loading.fault_here(binary), loading.caution(binary)
        elif binary.devreg_libraries or (calls_devreg and file.suffix != ".o"):
            fault = loading.fault_when_shipped(binary, shipped_in)
        if fault:
            faults.append(fault)
        elif caution:
            say(f"{label}: {caution}")

        for fault in faults:
            say(f"{label}: {fault}")
        self.faults += len(faults)

    def judge_shipment(self, root: Path, label: Path) -> None:
        for file in sorted(root.rglob("*")):
            if file.is_file() and not file.is_symlink() and is_binary(file):
                self.judge(file, label / file.relative_to(root), root)


def check(paths: list[Path], parts: Part) -> None:
    tally = Tally(parts)
    for path in paths:
        if not path.exists():
            raise Refusal(f"{path} does not exist")
        if path.is_dir():
            tally.judge_shipment(path.resolve(), path)
        elif path.suffix in (".whl", ".zip"):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    with zipfile.ZipFile(path) as wheel:
                        wheel.extractall(folder)
                except zipfile.BadZipFile as error:
                    raise Refusal(f"cannot unpack {path}: {error}") from None
                tally.judge_shipment(Path(folder).resolve(), path)
        else:
            tally.judge(path, path, None)
    if tally.faults:
        raise Refusal("these files do not show a complete swap")
    if not tally.users:
        raise Refusal("none of these files calls devreg")
