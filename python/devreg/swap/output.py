"""What the command prints. File names and source lines are the user's, and may hold terminal escapes."""

import sys


class Refusal(Exception):
    """The command cannot go on. The message says why, and what to do."""


def printable(text: str) -> str:
    return "".join(c if c == "\n" or c.isprintable() else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    sys.stdout.buffer.write(f"{printable(text)}\n".encode())
    sys.stdout.flush()


def complain(text: str) -> None:
    print(f"devreg-swap: {printable(text)}", file=sys.stderr)
