"""Inserts marked blocks into a host's build files, and takes them out of whatever the files have become."""

from __future__ import annotations

import re
import textwrap
from pathlib import PurePosixPath

from .backup import CMAKE_PACKAGE_LINK
from .host import BuildEdit, Place
from .stamp import digest, stamp_in

BEGIN, END = "devreg-swap: begin", "devreg-swap: end"
# cmake-format would join an ordinary comment to one of the host's next to it.
COMMENTS = {".xml": "<!-- {} -->", ".py": "# {}", ".txt": "#[[ {} ]]", ".cmake": "#[[ {} ]]"}
BLOCK = re.compile(
    rf"^[ \t#\[<!-]*{BEGIN}[^\n]*\n(?P<lines>.*?)^[ \t#\[<!-]*{END}[ \]>-]*\r?$\n?".encode(),
    re.MULTILINE | re.DOTALL,
)

# The hint is a link to the devreg that made the swap. So a host's build script need not pass anything on.
FIND_DEVREG = """\
if(NOT TARGET devreg::devreg)
  find_package(devreg {version} CONFIG REQUIRED HINTS "${{CMAKE_CURRENT_LIST_DIR}}/{top}{link}")
endif()"""


def lines_of(edit: BuildEdit, version: str) -> str:
    top = "../" * (len(PurePosixPath(edit.path).parts) - 1)
    find = FIND_DEVREG.format(version=version, top=top, link=CMAKE_PACKAGE_LINK)
    return re.sub(r"( *)FIND_DEVREG", lambda match: textwrap.indent(find, match.group(1)), edit.lines)


def describe(edit: BuildEdit, version: str) -> str:
    """The edit as a step to do by hand."""
    lines = textwrap.indent(lines_of(edit, version), "    ")
    return f"In {edit.path}, {edit.place.value} `{edit.anchor}`:\n\n{lines}"


def inserted(content: bytes, edit: BuildEdit, version: str) -> bytes | None:
    """The file with the edit made, or None unless exactly one line has the anchor."""
    lines = content.splitlines(keepends=True)
    either_quote = re.escape(edit.anchor.encode()).replace(b"'", b"['\"]")
    anchor = re.compile(rb"[^#]*(?<!\w)" + either_quote)
    found = [number for number, line in enumerate(lines) if anchor.match(line)]
    if len(found) != 1:
        return None
    line = lines[found[0]]
    newline = b"\r\n" if line.endswith(b"\r\n") else b"\n"
    indent = line[: len(line) - len(line.lstrip())] if edit.place is not Place.END else b""
    comment, text = COMMENTS[PurePosixPath(edit.path).suffix], lines_of(edit, version)
    block = [comment.format(f"{BEGIN} {digest(text.encode())}"), *text.splitlines(), comment.format(END)]
    at = {Place.BEFORE: found[0], Place.AFTER: found[0] + 1, Place.END: len(lines)}[edit.place]
    if at > 0 and not lines[at - 1].endswith(b"\n"):
        lines[at - 1] += newline
    lines[at:at] = [indent + text.encode() + newline for text in block]
    return b"".join(lines)


def has_blocks(content: bytes) -> bool:
    return BEGIN.encode() in content or END.encode() in content


def without_blocks(content: bytes, as_written: bytes) -> bytes:
    """Removes each block that nobody has edited. One with no stamp must be in `as_written` too."""
    unstamped = {digest(block["lines"]) for block in BLOCK.finditer(as_written)}

    def rest(block: re.Match[bytes]) -> bytes:
        stamp, found = stamp_in(block[0]), digest(block["lines"])
        return b"" if (found == stamp if stamp else found in unstamped) else block[0]

    return BLOCK.sub(rest, content)
