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
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from registry.format.canonical import canonical
from registry.format.findings import Code, Finding
from registry.format.strict_json import Json
from registry.format.text import shorten

_CLAIMS = ("notes", "reproductions", "signatures")
_COUNTS = ("ranked", "noteCount")
# Letters and digits that pass for one another in common fonts.
_ALIKE = {"rn": "m", "vv": "w", "0": "o", "1": "l", "i": "l", "5": "s"}
_FOREIGN = "?"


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


def needs_review(found: list[Shift], path: str) -> Finding:
    listed = "; ".join(f"{shift.what} {shift.movement}" for shift in found)
    message = f"The change alters this existing record, and no operator signed for that: {listed}."
    return Finding(Code.REVIEW_SHIFT, message, "A maintainer must approve this.", path=path)


def could_pass_for(one: str, other: str) -> bool:
    """Whether a reader could take two names for the same. A letter of another script is taken to
    look like any, which errs towards asking a maintainer and needs no table of look-alikes.
    """
    mine, theirs = _outline(one), _outline(other)
    pairs = zip(mine, theirs, strict=False)
    return len(mine) == len(theirs) and all(a == b or _FOREIGN in (a, b) for a, b in pairs)


def _outline(name: str) -> str:
    """Without case, accents, punctuation, or anything that takes no room."""
    folded = unicodedata.normalize("NFKD", name).casefold()
    visible = (
        char for char in folded if char.isalnum() and "FILLER" not in unicodedata.name(char, "")
    )
    plain = "".join(char if char.isascii() else _FOREIGN for char in visible)
    return re.sub("|".join(_ALIKE), lambda found: _ALIKE[found[0]], plain)


def _brief(value: object) -> int | str | None:
    if value is None or type(value) is int:
        return value
    return shorten(value if isinstance(value, str) else json.dumps(value, sort_keys=True), 200)
