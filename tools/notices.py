"""Prints THIRD-PARTY-LICENSES: devreg's own licence, and those of the crates that are linked into it."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

TARGETS = ("x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu")


def ask_cargo(*words: str) -> str:
    return subprocess.run(
        ["cargo", *words, "--locked"], check=True, stdout=subprocess.PIPE, encoding="utf-8"
    ).stdout


tree = ask_cargo(
    "tree", *(f"--target={target}" for target in TARGETS), "--edges=normal,no-proc-macro", "--prefix=none"
)
linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
metadata = ask_cargo("metadata", "--format-version=1", *(f"--filter-platform={target}" for target in TARGETS))

# Crates often lay out one text in different ways, so texts are grouped by their words.
texts: dict[str, str] = {}
crates = defaultdict(list)
for package in sorted(json.loads(metadata)["packages"], key=lambda package: bool(package["source"])):
    crate = f"{package['name']} v{package['version']}"
    if crate not in linked:
        continue
    files = sorted(Path(package["manifest_path"]).parent.iterdir())
    licences = [file for file in files if file.name.upper().startswith(("LICENSE", "COPYRIGHT", "NOTICE"))]
    if not licences:
        sys.exit(f"notices.py: {crate} comes with no licence file")
    for file in licences:
        text = file.read_text(encoding="utf-8").strip("\n")
        words = " ".join(text.split())
        texts.setdefault(words, text)
        crates[words].append(package["name"])

sections = [
    "The licences of devreg and of the crates in it. It also has Rust's standard library (MIT or Apache-2.0)."
]
sections += [f"{'=' * 80}\n{', '.join(crates[words])}\n{'=' * 80}\n\n{text}" for words, text in texts.items()]
sys.stdout.buffer.write(("\n\n".join(sections) + "\n").encode())
