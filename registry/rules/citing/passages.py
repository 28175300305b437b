"""Splits a text into BibTeX, RIS and CSL-JSON entries, each read by its structure, and prose."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import rispy
from pybtex.database.input import bibtex
from pybtex.exceptions import PybtexError

_START = re.compile(
    r"^[ \t]*+(?:(?P<bibtex>@(?!comment|preamble|string)\w++[ \t]*+[{(])"
    r'|(?P<ris>TY  - )|(?P<json>(?:\[\s{0,99}+)?\{\s{0,99}+"))',
    re.MULTILINE | re.IGNORECASE,
)
_RIS_END = re.compile("^ER  -.*", re.MULTILINE)
# A record's title and authors are anyone's text, so they are no part of what its citation states.
_FREE_TEXT = ("title", "author", "authors", "shorttitle", "primary_title")
_CSL_KEYS = ("id", "URL", "note")
_MAX_BAD_JSON = 100  # each costs a pass over the text; after that, JSON is read as prose


@dataclass(frozen=True)
class Passage:
    text: str
    is_entry: bool = False  # the fields of one entry, which therefore belong together


@dataclass(frozen=True)
class Block:
    """A stretch of the text. It has no passages if it starts as an entry and cannot be parsed."""

    start: int
    source: str
    passages: list[Passage]
    is_prose: bool = False


def blocks(text: str) -> Iterator[Block]:
    starts = list(_START.finditer(text))
    position = bad_json = 0
    for number, start in enumerate(starts):
        if start.start() < position:
            continue
        following = (later.start() for later in starts[number + 1 : number + 2])
        rest = text[start.start() : next(following, len(text))]
        if start["json"]:
            structure = _json(text, start.start("json")) if bad_json < _MAX_BAD_JSON else None
            bad_json += structure is None
        else:
            structure = (_bibtex if start["bibtex"] else _ris)(rest, start.start())
        if structure:
            yield _prose(text, position, structure.start)
            yield structure
            position = structure.start + len(structure.source)
    yield _prose(text, position, len(text))


def _prose(text: str, start: int, end: int) -> Block:
    return Block(start, text[start:end], [Passage(text[start:end])], is_prose=True)


def _bibtex(rest: str, start: int) -> Block:
    def unless_only_a_macro(error: PybtexError) -> None:
        if not isinstance(error, bibtex.UndefinedMacro):
            raise error

    parser = bibtex.LowLevelParser(rest, handle_error=unless_only_a_macro)
    try:
        _, (_, fields) = next(iter(parser))
    except (PybtexError, StopIteration, RecursionError):
        return Block(start, rest, [])
    named = [(name.lower(), "".join(parts)) for name, parts in fields]
    return Block(start, rest[: parser.pos], _entry(named))


def _ris(rest: str, start: int) -> Block:
    end = _RIS_END.search(rest)
    source = rest[: end.end()] if end else rest
    try:
        (entry,) = rispy.loads(source.lstrip(), enforce_list_tags=False)
    except (OSError, ValueError, LookupError, AttributeError, TypeError):
        return Block(start, source, [])
    named = [(name, text) for name, value in entry.items() for text in _strings(value)]
    return Block(start, source, _entry(named))


class _Pairs(list[tuple[str, Any]]):
    """A JSON object, with any key that it repeats."""


def _json(text: str, start: int) -> Block | None:
    try:
        value, end = json.JSONDecoder(object_pairs_hook=_Pairs).raw_decode(text, start)
        return Block(start, text[start:end], list(_in_json(value)) or [Passage("")])
    except (ValueError, RecursionError):
        return None


def _in_json(value: Any) -> Iterator[Passage]:
    if isinstance(value, _Pairs) and sum(name in _CSL_KEYS for name, _ in value) > 1:
        yield from _entry([(name, text) for name, item in value for text in _strings(item)])
    elif isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        yield Passage("\n".join(value))  # as a notebook's cell
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _in_json(item)
    elif isinstance(value, str):
        yield Passage(value)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _entry(fields: list[tuple[str, str]]) -> list[Passage]:
    stated = " ;\n".join(text for name, text in fields if name not in _FREE_TEXT)
    free = (Passage(text) for name, text in fields if name in _FREE_TEXT)
    return [Passage(stated, is_entry=True), *free]
