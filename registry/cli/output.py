"""Results go to stdout, and all else to stderr. No control character reaches the terminal."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from registry.format.replies import to_json
from registry.format.text import printable
from registry.rules.records import copies
from registry.rules.records.completeness import Caution


def say(line: object = "") -> None:
    print(printable(str(line)))


def warn(line: object) -> None:
    print(printable(str(line)), file=sys.stderr, flush=True)


def warn_of_answer(cautions: Iterable[Caution]) -> None:
    """Those of a remote registry's copy were said when it was opened."""
    warn_of(caution for caution in cautions if caution.code not in copies.CODES)


def warn_of(cautions: Iterable[Caution]) -> None:
    for caution in dict.fromkeys(cautions):
        warn(f"warning: {caution.message}")


def print_json(value: object) -> None:
    print(json.dumps(to_json(value), indent=2))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def progress(what: str) -> Iterator[Callable[[int], None]]:
    """A counter that a terminal redraws, and that a log gets every few seconds."""
    terminal = sys.stderr.isatty()
    pause = 0.2 if terminal else 3.0
    due = time.monotonic() + pause

    def update(done: int) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + pause
            print(f"{done:,} {what}", end="\r" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield update
    finally:
        if terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
