"""The runner's progress, on stderr."""

import sys
from contextlib import suppress


def printable(text: str) -> str:
    """Titles and error texts are other people's, so control characters are spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str) -> None:
    with suppress(BrokenPipeError):  # whoever listened has ended, and the clearing up must go on
        sys.stderr.write(f"{printable(line)}\n")  # in one piece, since threads speak side by side
        sys.stderr.flush()
