"""Rule 2: exit 0 means that nothing known about an existing record changed.

What is known about a record is its whole JSON. That is derived before and after a change, and any
field that differs needs a maintainer. So a new field is covered from the day that it is added, and
only these are let through:

- what a controlled operator signed, and what a maintainer is asked about already: the caller puts
  both on the "before" side;
- additions to a list of claims, each of which is shown as someone's own;
- a count that grew, as of a group's members.
"""

import json
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from registry.format import effort
from registry.format.canonical import canonical
from registry.format.findings import Code, Finding
from registry.format.strict_json import Json
from registry.format.text import shorten

_CLAIMS = ("notes", "reproductions", "signatures", "studies")
_COUNTS = ("ranked", "noteCount")
# Letters and digits that pass for one another in common fonts.
_ALIKE = {"m": "rn", "w": "vv", "0": "o", "1": "l", "i": "l", "5": "s"}
_FOREIGN, _SYMBOL = "?", "#"


@dataclass(frozen=True)
class Shift:
    digest: str
    what: str  # a field of the record's JSON, such as "rank" or "evidence"
    before: int | str | None
    after: int | str | None

    @property
    def movement(self) -> str:
        return f"from {self.before or 'none'} to {self.after or 'none'}"


def shifts(digest: str, before: Json, after: Json) -> Iterator[Shift]:
    """The differences between two JSONs of one record, less the additions that anyone may make."""
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if old == new or (name in _COUNTS and (old or 0) <= (new or 0)):
            continue
        if name not in _CLAIMS:
            yield Shift(digest, name, _brief(old), _brief(new))
        elif lost := set(map(canonical, old or ())) - set(map(canonical, new or ())):
            yield Shift(digest, name, f"{len(old or ())} listed", f"{len(lost)} of those gone")


def needs_review(shifts: list[Shift], path: str) -> Finding:
    listed = "; ".join(f"{shift.what} {shift.movement}" for shift in shifts)
    message = f"The change alters this existing record, and no operator signed for that: {listed}."
    return Finding(Code.REVIEW_SHIFT, message, "A maintainer must approve this.", path=path)


def could_pass_for(one: str, other: str) -> bool:
    """Whether a reader could take two names for the same. A letter of another script is taken to
    look like any, which errs towards asking a maintainer and needs no table of look-alikes.
    """
    pairs = product(_outlines(one), _outlines(other))
    return any(_read_alike(mine, theirs) for mine, theirs in pairs)


def _outlines(name: str) -> set[str]:
    """The name without case, accents, punctuation, or anything that takes no room.

    A symbol may be there for decoration or in place of a letter, so it is read in both ways.
    """
    letters = []
    for char in unicodedata.normalize("NFKD", name).casefold():
        if char.isalnum() and "FILLER" not in unicodedata.name(char, ""):
            letters.append(_ALIKE.get(char, char) if char.isascii() else _FOREIGN)
        elif unicodedata.category(char).startswith("S"):
            letters.append(_SYMBOL)
    return {"".join(letters).replace(_SYMBOL, reading) for reading in ("", _FOREIGN)}


def _read_alike(one: str, other: str) -> bool:
    reached = {(0, 0)}  # how much of each has been matched
    while reached and (len(one), len(other)) not in reached:
        effort.check()
        reached = {
            (i + len(mine), j + len(theirs))
            for i, j in reached
            for mine, theirs in product(_next_letters(one, i), _next_letters(other, j))
            if mine == theirs or _FOREIGN in (mine, theirs)
        }
    return bool(reached)


def _next_letters(outline: str, at: int) -> list[str]:
    """The next character; and the next two, if together they look like one."""
    pair = outline[at : at + 2]
    return [*pair[:1], *([pair] if pair in ("rn", "vv") else [])]


def _brief(value: object) -> int | str | None:
    if value is None or type(value) is int:
        return value
    return shorten(value if isinstance(value, str) else json.dumps(value, sort_keys=True), 200)
