"""The parts of a citation in plain text: links, digests, values and commits, wrapped or not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import zip_longest

from registry.rules.citing.plain_text import UNKNOWN


class Role(Enum):
    LINK = auto()
    DIGEST = auto()
    VALUE = auto()
    COMMIT = auto()
    STATUS = auto()
    STRAY = auto()  # many hex digits with no label: perhaps a part whose label is damaged


@dataclass(frozen=True)
class Mark:
    role: Role
    start: int
    end: int
    text: str | None  # None if it cannot be read
    ours: bool = False  # it has the label or the form that our own citations give it
    address: str = ""  # of a link: what stands before /sha256/


def _word(word: str) -> str:
    """A pattern for a word, even if a line breaks inside it."""
    return r"(?:-?[ \t]{0,8}+\n\s{0,80}+| )?+".join(word)


_NUMBER = r"[-+]?[0-9][0-9.]{0,30}(?:e[-+]?[0-9]{1,3})?(?<!\.)"
AMOUNT = rf"{_NUMBER}\s{{0,9}}+[^\W\d][\w/]{{0,60}}+"
INTERVAL = rf"\s{{0,9}}+(?:±|\+/?-)\s{{0,9}}+{_NUMBER}"
BASIS = r"\s{0,9}+,(?:\s{1,9}+[a-z][a-z0-9_-]{0,40}+){1,12}?"
SAMPLES = r"\s{1,9}+of\s{1,9}+[0-9]{1,15}+"
_WHOLE_VALUE = re.compile(rf"{AMOUNT}(?:{INTERVAL})?{BASIS}(?:{SAMPLES}|(?=\.))")
_ANY_VALUE = re.compile(rf"{_WHOLE_VALUE.pattern}|{AMOUNT}(?:{INTERVAL})?")
_VALUE_END = re.compile(rf"(?s).{{0,60}}?(?:mean|median){SAMPLES}")
_SHA = rf"{_word('sha256')}\s{{0,80}}+"
_NEXT = re.compile(
    rf"(?<![a-z])(?:(?P<value>{_word('value')})|(?P<label>{_word('digest')})"
    rf"|(?P<commit>{_word('commit')})|(?P<status>status)) ?:[\s{UNKNOWN}]{{0,99}}+"
    rf"|(?<![a-z])(?P<loose_value>value) (?={_NUMBER})"
    rf"|(?<=\. )(?P<loose_commit>(?-i:Commit)) (?=[0-9a-f]{{7}})"
    rf"|(?P<image>@)?{_SHA}(?:(?P<link>/)|(?P<digest>:|%3a))\s{{0,80}}+"
    r"|/(?:serving-)?runs/(?P<upstream>[0-9a-f]{8}(?:\s{0,80}+[0-9a-f-]){28})"
    rf"|(?<![\w.])(?P<unlabelled>{AMOUNT}(?:{INTERVAL})?\s{{0,9}}+,\s{{1,9}}+(?:mean|median){SAMPLES})"
    r"|(?P<stray>[0-9a-f]{16,})",
    re.IGNORECASE,
)
_DIGEST_NAME = re.compile(rf"{_SHA}(?::|%3a)\s{{0,80}}+", re.IGNORECASE)
_PIECE = re.compile(rf"(?P<gap>-?\s{{1,99}}+|[^\w\s])?(?P<piece>[\w{UNKNOWN}]{{1,200}}+)")
_OUR_STATUS = re.compile(r"retr|super|withh|disp|did\s+not")
_LEAVES_THE_RECORD = re.compile(r"\S{0,200}?/(?:\.|%2e){2}(?!\.)", re.IGNORECASE)
_BARE_HOST = re.compile(r"(?<![\w.-])[\w-]++(?:\.[\w-]++)++[\w.:/-]*/\Z")
_HEX = re.compile("[0-9a-f]")
_MAX_VALUE, _MAX_ADDRESS = 200, 600


def marks(text: str) -> list[Mark]:
    seen = list(_scan(text))
    for number, (mark, following) in enumerate(zip_longest(seen, seen[1:])):
        if mark.role is Role.VALUE:
            seen[number] = _with_its_text(mark, following, text)
    return [mark for mark in seen if mark.role is not Role.VALUE or _is_stated(mark)]


def _with_its_text(value: Mark, following: Mark | None, text: str) -> Mark:
    """Up to the next mark. One that is damaged is still ours if its end or its place is."""
    end = min(following.start if following else len(text), value.start + _MAX_VALUE)
    stated = re.sub(rf"(?i)^{_word('value')} ?:?", "", text[value.start : max(end, value.end)])
    if not value.ours and (ending := _VALUE_END.match(text, value.end, end)):
        return replace(value, text=stated.strip(), end=ending.end(), ours=True)
    before_digest = following and following.role is Role.DIGEST and following.ours
    ours = value.ours or bool(before_digest and following and following.start == end)
    return replace(value, text=stated.strip(), ours=ours)


def _is_stated(value: Mark) -> bool:
    return value.ours or bool(re.match(_NUMBER, value.text or ""))


def _scan(text: str) -> Iterator[Mark]:
    position = 0
    while match := _NEXT.search(text, position):
        mark = _read(text, match, position)
        if mark and not match["image"]:  # image@sha256:… is a container's
            yield mark
        position = max(mark.end if mark else 0, match.end())


def _read(text: str, match: re.Match[str], earliest: int) -> Mark | None:
    start, end = match.span()
    if match["value"] or match["loose_value"]:
        stated = _ANY_VALUE.match(text, end)
        whole = bool(_WHOLE_VALUE.match(text, end))
        return Mark(Role.VALUE, start, stated.end() if stated else end, None, ours=whole)
    if match["unlabelled"]:
        return Mark(Role.VALUE, start, end, None)
    if match["status"]:
        stop = text.find(".", end, end + 120)
        says_more = stop < 0 or re.search("[:/]", text[end:stop])
        is_ours = _OUR_STATUS.search(text, end, stop)
        return None if says_more else Mark(Role.STATUS, start, stop, "" if is_ours else None)
    if match["stray"]:
        stray = Mark(Role.STRAY, start, _joined(text, start, 64)[1], None)
        linked = _with_address(stray, text, max(earliest, start - _MAX_ADDRESS))
        return linked if re.fullmatch(r"[^,;]{1,200}/\w{0,48}", linked.address) else stray
    if match["commit"] or match["loose_commit"]:
        if uncommitted := re.compile(r"not\s+com\S{0,6}\s*\S{0,6}\s+yet").match(text, end):
            return Mark(Role.STATUS, start, uncommitted.end(), "")
        return _named(Role.COMMIT, text, start, end, length=40, labelled=True)
    if match["label"]:
        name = _DIGEST_NAME.match(text, end)
        mark = _named(Role.DIGEST, text, start, name.end() if name else end, 64, labelled=True)
        return mark and replace(mark, ours=bool(name or mark.text))
    if match["digest"]:
        return _named(Role.DIGEST, text, start, end, 64)
    mark = _upstream(match) if match["upstream"] else _named(Role.LINK, text, start, end, 64)
    if mark and _LEAVES_THE_RECORD.match(text, mark.end):
        mark = replace(mark, text=None)
    return mark and _with_address(mark, text, max(earliest, start - _MAX_ADDRESS))


def _upstream(match: re.Match[str]) -> Mark:
    return Mark(Role.LINK, *match.span(), "".join(match["upstream"].lower().split()))


def _with_address(link: Mark, text: str, earliest: int) -> Mark:
    schemes = list(
        re.finditer(
            rf"(?:{_word('http')}\s?s?|\w{{0,8}}+)\s?:\s?/\s?/", text[earliest : link.start]
        )
    )
    starts = [earliest + scheme.start() for scheme in schemes]
    while len(starts) > 1 and not re.search(r"[\s(\[<]", text[starts[-2] : starts[-1]]):
        starts.pop()  # one address inside another leads to the outer one's host
    if (
        not starts
        and link.role is Role.LINK
        and (host := _BARE_HOST.search(text, earliest, link.start))
    ):
        starts = [host.start()]
    if not starts:
        return link
    start = starts[-1]
    return replace(link, start=start, address="".join(text[start : link.start].split()))


def _named(
    role: Role, text: str, start: int, at: int, length: int, *, labelled: bool = False
) -> Mark | None:
    """Hex digits from `at`: `length` of them, or a prefix. None if nothing like that is there."""
    name, end = _joined(text, at, length)
    shortest = 7 if role is Role.COMMIT else 8
    if re.fullmatch(f"[0-9a-f]{{{shortest},{length}}}", name):
        return Mark(role, start, end, name)
    looks_meant = len(name) >= shortest and 4 * len(_HEX.findall(name)) >= 3 * len(name)
    return Mark(role, start, end, None) if labelled or looks_meant else None


def _joined(text: str, at: int, length: int) -> tuple[str, int]:
    """The first word, with those after it if together they are one name that typesetting broke."""
    first = _PIECE.match(text, at)
    if first is None or first["gap"]:
        return "", at
    certain = name, end = first["piece"].lower(), first.end()
    while len(name) < length and (more := _PIECE.match(text, end)):
        piece, gap = more["piece"].lower(), more["gap"] or ""
        if 2 * len(_HEX.findall(piece)) + 1 < len(piece) and len(name + piece) != length:
            break
        # Anything but space between two pieces stays in the name, and so makes it unreadable.
        name, end = name + (piece if gap[-1:].isspace() else gap + piece), more.end()
        if len(name) >= length - 2 or len(piece) >= 8:
            certain = name, end
    return certain
