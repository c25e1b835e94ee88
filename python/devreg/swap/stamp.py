"""What the swap writes carries a digest of itself, so that undo can tell in any checkout if it was edited.

The digest ignores what git and formatters change: white space, line endings, comments, quotes and commas.
"""

from __future__ import annotations

import hashlib
import re

from .fingerprint import statements

STAMP = re.compile(rb"devreg-swap: (?:begin|wrote) ([0-9a-f]{8})\b")
# A host's formatter would also sort the includes and move qualifiers.
PREAMBLE = "// clang-format off\n// devreg-swap: wrote {}. 'devreg-swap undo' restores the host's file.\n"


def digest(text: bytes) -> str:
    code = "".join(statement.tokens for statement in statements(re.sub(rb"""['",]""", b"", text)))
    return hashlib.sha256("".join(code.split()).encode()).hexdigest()[:8]


def stamp_in(text: bytes) -> str | None:
    """None for what 0.1.0 and 0.2.0 wrote."""
    found = STAMP.search(text)
    return found.group(1).decode() if found else None


def stamped(source: bytes) -> bytes:
    return PREAMBLE.format(digest(source)).encode() + source


def is_devregs(source: bytes) -> bool:
    """Whether a C++ file is one of devreg's headers, or a source that any release has emptied."""
    return any(sign in source for sign in (b"<devreg/", b"::devreg::", b"'devreg-swap undo'"))
