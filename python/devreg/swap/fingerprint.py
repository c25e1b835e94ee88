"""Digests of C++ source that ignore comments, white space and line endings."""

from __future__ import annotations

import difflib
import hashlib
import re
from dataclasses import dataclass
from typing import Iterator

TOKEN = re.compile(
    r"""
    (?P<gap> //(?:\\\n|[^\n])* | /\*.*?\*/ | \\\n | [^\S\n]+ )
    | (?:u8|[uUL])?R"(?P<fence>[^(\s]*)\(.*?\)(?P=fence)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \d[\w.']* | \w+
    | :: | -> | \+\+ | -- | && | \|\| | << | \#\# | [-+*/%&|^!=<]=
    | .
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)

NAMESPACE_MACRO = re.compile(r"^TRTLLM_NAMESPACE_(BEGIN|END) ?")
INNER_NAMESPACE = re.compile(r"namespace (common|kernels|jit|kernels :: jit) \{")


@dataclass(frozen=True)
class Statement:
    """A preprocessor line, or the tokens up to a semicolon or a brace."""

    line: int
    tokens: str

    @property
    def mark(self) -> str:
        """A hash that is long enough to line two versions up, and too short to give the text away."""
        return hashlib.sha256(self.tokens.encode()).hexdigest()[:4]


def lines_of(source: bytes) -> list[str]:
    return re.split(r"\r\n|\r|\n", source.decode("utf-8-sig", "replace"))


def statements(source: bytes) -> Iterator[Statement]:
    tokens: list[str] = []
    line = first_line = 1
    for match in TOKEN.finditer("\n".join(lines_of(source)) + "\n"):
        token = match.group()
        in_directive = tokens[:1] == ["#"]
        if token == "#" and tokens and not in_directive:
            yield Statement(first_line, " ".join(tokens))
            tokens = []
        if match.group("gap") is None and token != "\n":
            first_line = first_line if tokens else line
            tokens.append(token)
        if token == "\n" if in_directive else token in (";", "{", "}"):
            yield Statement(first_line, " ".join(tokens))
            tokens = []
        line += token.count("\n")
    if tokens:
        yield Statement(first_line, " ".join(tokens))


def significant_statements(source: bytes) -> list[Statement]:
    """All of them, unless the file has TensorRT-LLM's namespace macros.

    Then its includes and its namespaces are left out, which vary between trees whose classes are the same.
    """
    every = list(statements(source))
    if not any(NAMESPACE_MACRO.match(statement.tokens) for statement in every):
        return every
    kept: list[Statement] = []
    open_braces: list[bool] = []  # whether each is a namespace's
    for statement in every:
        tokens = NAMESPACE_MACRO.sub("", statement.tokens)
        is_left_out = not tokens or (tokens.startswith("# include") and not open_braces)
        if tokens.endswith("{"):
            is_left_out = bool(INNER_NAMESPACE.fullmatch(tokens))
            open_braces.append(is_left_out)
        elif tokens.endswith("}") and open_braces:
            is_left_out = open_braces.pop() and tokens == "}"
        if not is_left_out:
            kept.append(Statement(statement.line, tokens))
    return kept


@dataclass(frozen=True)
class Fingerprint:
    # Says whether two files are the same.
    digest: str
    # Each statement's mark, to say where they differ.
    marks: tuple[str, ...]

    @staticmethod
    def of(source: bytes) -> Fingerprint:
        parts = significant_statements(source)
        digest = hashlib.sha256("\n".join(part.tokens for part in parts).encode()).hexdigest()
        return Fingerprint(digest, tuple(part.mark for part in parts))

    def compared_to(self, other: Fingerprint) -> difflib.SequenceMatcher[str]:
        return difflib.SequenceMatcher(None, self.marks, other.marks, autojunk=False)
