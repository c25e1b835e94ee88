"""notices.py CARGO TARGET OUTPUT: collects the licences of the crates that are linked into devreg."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

cargo, target, output = sys.argv[1:]


def ask_cargo(*words: str) -> str:
    return subprocess.run(
        [cargo, *words, "--locked"], check=True, stdout=subprocess.PIPE, encoding="utf-8"
    ).stdout


tree = ask_cargo("tree", "--target", target, "--edges", "normal,no-proc-macro", "--prefix", "none")
linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}

crates_by_text = defaultdict(list)
for package in json.loads(ask_cargo("metadata", "--format-version=1", "--filter-platform", target))[
    "packages"
]:
    crate = f"{package['name']} v{package['version']}"
    if crate not in linked or not package["source"]:
        continue
    files = sorted(Path(package["manifest_path"]).parent.iterdir())
    licences = [file for file in files if file.name.upper().startswith(("LICENSE", "COPYRIGHT", "NOTICE"))]
    if not licences:
        sys.exit(f"notices.py: {crate} comes with no licence file")
    for file in licences:
        crates_by_text[file.read_text(encoding="utf-8").strip()].append(crate)

sections = ["devreg contains Rust's standard library (MIT or Apache-2.0), and these crates."]
sections += [
    f"{'=' * 80}\n{', '.join(crates)}\n{'=' * 80}\n\n{text}" for text, crates in crates_by_text.items()
]
Path(output).write_text("\n\n".join(sections) + "\n", encoding="utf-8")
