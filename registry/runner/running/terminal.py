"""The runner's progress, on stderr."""

import sys


def printable(text: str) -> str:
    """Titles and error texts are other people's, so control characters are spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def say_indented(line: str) -> None:
    say(f"  {line}")
