"""Finds the citations in a text, and says which links, digests, values and commits belong together.

In an entry they all do. In prose a statement is our labelled parts side by side, in any order, and
a link belongs to the statement that only punctuation and dates part it from. Whatever is near and
cannot be placed makes that citation unreadable: it is never passed over.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from registry.rules.citing.links import Link
from registry.rules.citing.marks import Mark, Role, marks
from registry.rules.citing.outcomes import names_agree
from registry.rules.citing.passages import Block, blocks
from registry.rules.citing.plain_text import plain

_NEAR = 120  # characters
_LINK_ENDING = r"(?:\.json|/[\w.]+|#\S+)?"
_FILLER = re.compile(
    r"(?:url|note|(?:perma)?link|online|available|at|from|accessed|retrieved|visited|last|on|"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})*"
)
_AN_ADDRESS_FOLLOWS = re.compile(r"[^\w\n]{0,8}\n?[^\w\n]{0,8}https?://")
_NAMES = (Role.LINK, Role.DIGEST)


@dataclass(frozen=True)
class Mention:
    """One citation. A name is hex, whole or a prefix; a link may also be an upstream id."""

    line: int
    links: tuple[str, ...] = ()
    digests: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # each with whatever text follows it
    commits: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()  # of its links
    unreadable: str | None = None  # which part is
    claim: Link | None = None  # if it is a number that links to the record
    page: int | None = None  # in a PDF


@dataclass
class _Group:
    marks: list[Mark] = field(default_factory=list)
    doubt: str | None = None

    def of(self, *roles: Role) -> list[Mark]:
        return [mark for mark in self.marks if mark.role in roles]

    def texts(self, role: Role) -> tuple[str, ...]:
        return tuple(dict.fromkeys(mark.text for mark in self.of(role) if mark.text is not None))

    @property
    def ours(self) -> bool:
        return any(mark.ours for mark in self.marks) or bool(
            self.of(Role.VALUE) and self.of(Role.COMMIT)
        )

    def mention(self, line: int) -> Mention:
        judged = (*_NAMES, Role.COMMIT, *([Role.STATUS] if self.ours else []))
        broken = [mark for mark in self.of(*judged) if mark.text is None]
        doubt = f"Its {broken[0].role.name.lower()} is not well formed." if broken else self.doubt
        if not self.of(*_NAMES):
            doubt = "It has no link and no digest."
        return Mention(
            line,
            links=self.texts(Role.LINK),
            digests=self.texts(Role.DIGEST),
            values=self.texts(Role.VALUE),
            commits=self.texts(Role.COMMIT),
            addresses=tuple(mark.address for mark in self.of(Role.LINK) if mark.address),
            unreadable=doubt,
        )


def mentions(text: str) -> list[Mention]:
    collected: list[Mention] = []
    line = 1
    for block in blocks(text):
        collected += _in_prose_block(block, line) if block.is_prose else _in_structure(block, line)
        line += block.source.count("\n")
    return collected


def _in_prose_block(block: Block, line: int) -> Iterator[Mention]:
    text, counted = plain(block.source), 0
    placed = (
        (min(m.start for m in g.of(*_NAMES) or g.marks), g) for g in _in_prose(text, marks(text))
    )
    for start, group in sorted(placed, key=lambda pair: pair[0]):
        line += text.count("\n", counted, start)
        counted = start
        yield group.mention(line)


def _in_structure(block: Block, line: int) -> Iterator[Mention]:
    if not block.passages:
        text = plain(block.source)
        if _in_prose(text, marks(text)):
            yield Mention(line, unreadable="Its entry cannot be parsed: check its braces and tags.")
        return
    counted = 0
    for passage in block.passages:
        text = plain(passage.text)
        for group in (_in_entry if passage.is_entry else _in_prose)(text, marks(text)):
            name = next((mark.text for mark in group.of(*_NAMES) if mark.text), "")
            start = max(block.source.find(name[:16], counted), counted)
            line += block.source.count("\n", counted, start)
            counted = start
            yield group.mention(line)


def _in_entry(text: str, marks: list[Mark]) -> list[_Group]:
    whole = _Group(marks)
    labelled = {mark.text for mark in whole.of(Role.DIGEST) if mark.ours}
    has_statement = labelled or whole.of(Role.VALUE, Role.COMMIT)
    one_of_each = len(whole.texts(Role.LINK)) == 1 and len(whole.texts(Role.DIGEST)) <= 1
    if len(labelled) > 1 or not (has_statement or one_of_each):
        return _in_prose(text, marks)
    others = dict.fromkeys(mark for mark in whole.of(Role.DIGEST) if labelled and not mark.ours)
    group = _Group([mark for mark in marks if mark not in others])
    if not _is_citation(group):
        return []
    for stray in group.of(Role.STRAY)[:10]:
        _doubt_for_stray(group, stray)
    if "://" in text:
        _doubt_for_other_address(group)
    return [group, *(_Group([mark]) for mark in others)]


def _in_prose(text: str, marks: list[Mark]) -> list[_Group]:
    """Parts are joined in three rounds, from the surest to the least sure."""
    prose = _Prose(text, _statements(text, marks))
    prose.join_links()
    prose.join_nameless_statements()
    prose.doubt_what_is_left()
    groups = [group for _, group in prose.unjoined() if _is_citation(group)]
    for group in groups:
        if _AN_ADDRESS_FOLLOWS.match(text, max(mark.end for mark in group.marks)):
            _doubt_for_other_address(group)
    return groups


class _Prose:
    """Statements, links and stray digits, in the order of the text."""

    def __init__(self, text: str, units: list[_Group]) -> None:
        self._units = units
        self._owners = list(units)  # the group that each unit has ended up in
        self._gaps = [text[one.marks[-1].end : two.marks[0].start] for one, two in pairwise(units)]

    def unjoined(self) -> Iterator[tuple[int, _Group]]:
        return ((n, unit) for n, unit in enumerate(self._units) if self._owners[n] is unit)

    def join_links(self) -> None:
        """Forwards and then backwards, since a style may print the link twice in a row."""
        links = [n for n, unit in enumerate(self._units) if unit.marks[0].role is Role.LINK]
        for number in [*links, *reversed(links)]:
            takers = [other for gap, other in self._beside(number) if _takes_link(other, gap)]
            if takers and self._owners[number] is self._units[number]:
                self._join(number, takers[0])

    def join_nameless_statements(self) -> None:
        for number, unit in self.unjoined():
            if unit.of(*_NAMES, Role.STRAY):
                continue
            for gap, other in self._beside(number):
                if other.of(*_NAMES) and (unit.ours or _is_filler(gap)):
                    self._join(number, other)
                    break

    def doubt_what_is_left(self) -> None:
        for number, unit in self.unjoined():
            first = unit.marks[0]
            for _, other in self._beside(number):
                if first.role is Role.STRAY:
                    _doubt_for_stray(other, first)
                elif first.role is Role.LINK and len(unit.marks) == 1:
                    _doubt_for_link(other, first)

    def _beside(self, number: int) -> list[tuple[str, _Group]]:
        """The groups that are near on either side, each with the text between. Nearest first."""
        sides = [(number - 1, number - 1), (number, number + 1)]  # the gap's number, the unit's
        neighbours = [
            (self._gaps[g], self._owners[u]) for g, u in sides if 0 <= g < len(self._gaps)
        ]
        others = (pair for pair in neighbours if pair[1] is not self._owners[number])
        return sorted((p for p in others if _width(p[0]) <= _NEAR), key=lambda p: _width(p[0]))

    def _join(self, number: int, other: _Group) -> None:
        other.marks += self._units[number].marks
        self._owners[number] = other


def _statements(text: str, marks: list[Mark]) -> list[_Group]:
    """Groups the marks into statements, in order.

    A link, or stray digits, is a group of its own for now.
    """
    groups: list[_Group] = []
    alone = (Role.LINK, Role.STRAY)
    for mark in marks:
        last = groups[-1] if groups and mark.role not in alone else None
        fits = last and not last.of(mark.role, *alone)
        if last and fits and _is_filler(text[last.marks[-1].end : mark.start]):
            last.marks.append(mark)
        else:
            groups.append(_Group([mark]))
    return groups


def _takes_link(group: _Group, gap: str) -> bool:
    if not _is_filler(gap) or len(group.marks) > 12:
        return False
    if group.ours or group.of(Role.VALUE, Role.COMMIT):
        return True
    # A bare digest and a link are one citation only as `[digest](link)` or `link (digest)`.
    return bool(group.of(Role.DIGEST)) and not group.of(Role.LINK) and "(" in gap


def _is_citation(group: _Group) -> bool:
    """A lone `Digest:` or `Value:` is an ordinary word."""
    return group.ours or any(
        mark.text or mark.end - mark.start > len("digest: sha256:") for mark in group.of(*_NAMES)
    )


def _doubt_for_stray(group: _Group, stray: Mark) -> None:
    if group.ours and (stray.address or not group.of(Role.COMMIT, Role.STATUS)):
        group.doubt = "It has hex digits that are neither a permalink, a digest nor a commit."


def _doubt_for_link(group: _Group, link: Mark) -> None:
    names = [link.text or "unreadable", *group.texts(Role.DIGEST)]
    if group.ours and not group.of(Role.LINK) and not names_agree(names):
        group.doubt = "A link to another record stands beside it, and may be its own."


def _doubt_for_other_address(group: _Group) -> None:
    if group.ours and group.of(Role.COMMIT) and not group.of(Role.LINK):
        group.doubt = group.doubt or "Its link is not a permalink."


def _is_filler(gap: str) -> bool:
    if _width(gap) > _NEAR:
        return False
    letters = re.sub(r"[\W\d_]", "", re.sub(f"^{_LINK_ENDING}", "", gap).lower())
    return bool(_FILLER.fullmatch(letters))


def _width(gap: str) -> int:
    """A blank line parts two things as much as half a line of text does."""
    return len(" ".join(gap[: 20 * _NEAR].split())) + 40 * bool(
        re.search(r"\n\s*\n", gap[: 20 * _NEAR])
    )
