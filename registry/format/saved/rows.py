"""A table of results in CSV, JSON or JSON Lines. Its content says which, and not its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from registry.format.errors import BadInput
from registry.format.saved.documents import read_json_values
from registry.format.saved.spreadsheet import read_table
from registry.format.text import decode, shorten

MAX_ROWS = 50_000
_NO_VALUE = ("null", "none", "nan", "na", "n/a", "#n/a", "-", "–", "—")
_NUMBER = re.compile(r"([-+]?[0-9]*[.,]?[0-9]+(?:[.,][0-9]+)*\.?(?:e[-+]?[0-9]{1,3})?) ?(.*)", re.I)
_IN_THOUSANDS = re.compile(
    r"[1-9][0-9]{0,2}((,[0-9]{3})+\.[0-9]+|(,[0-9]{3}){2,})"
)  # 1,234 is unclear


@dataclass(frozen=True)
class Row:
    number: int  # from 1, among the rows that hold something
    place: str  # for a message
    cells: dict[str, str]  # by heading; one that holds no value is absent
    placeholders: set[str]  # of those, the ones that hold a word such as N/A
    typed: frozenset[str]  # those that JSON gave as numbers

    @classmethod
    def of(cls, number: int, place: str, given: dict[str, Any]) -> "Row":
        texts = {
            key: str(one) for key, one in given.items() if one is not None and str(one).strip()
        }
        placeholders = {key for key, text in texts.items() if text.strip().lower() in _NO_VALUE}
        cells = {key: text for key, text in texts.items() if key not in placeholders}
        typed = frozenset(key for key in cells if not isinstance(given[key], str))
        return cls(number, place, cells, placeholders, typed)


@dataclass(frozen=True)
class Rows:
    name: str
    headings: list[str]
    rows: list[Row]
    beside_the_rows: Sequence[str] = ()  # the other fields of a JSON object that holds them

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Some number must show it, as 1,5 does, and no number may have a point."""
        numbers = [
            match[1]
            for row in self.rows
            for heading, cell in row.cells.items()
            if heading not in row.typed
            and len(cell) < 40
            and (match := _NUMBER.fullmatch(cell.strip()))
        ]
        shows_it = re.compile(r"[-+]?([0-9]+,([0-9]{1,2}|[0-9]{4,})|(0|[0-9]{4,}),[0-9]+)([eE].*)?")
        return any(map(shows_it.fullmatch, numbers)) and not any("." in one for one in numbers)

    def number(self, row: Row, heading: str) -> tuple[float, str] | None:
        """The cell's number, and any unit after it. None if the cell is empty."""
        if (cell := row.cells.get(heading)) is None:
            return None
        digits, unit = match.groups() if (match := _NUMBER.fullmatch(cell.strip())) else ("", "")
        if self._has_decimal_commas:
            digits = digits.replace(",", ".")
        elif _IN_THOUSANDS.fullmatch(digits):
            digits = digits.replace(",", "")
        if not digits or "," in digits or digits.count(".") > 1 or abs(float(digits)) > 1e15:
            raise self.error(row, heading, "is no plain number. Write it like 1234.5")
        return float(digits), unit

    def error(self, row: Row, heading: str, problem: str) -> BadInput:
        cell = row.cells.get(heading)
        shown = repr(shorten(cell.strip(), 40)) if cell else "a cell with no value"
        return BadInput(f"{self.name}, {row.place}: {shown} under {heading} {problem}.")


def is_a_number(cell: str) -> bool:
    """However it is written, and with no unit."""
    return bool((match := _NUMBER.fullmatch(cell.strip())) and not match[2])


def read_rows(data: bytes, name: str) -> Rows:
    is_an_archive = data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    is_json = not is_an_archive and decode(data, name).lstrip().startswith(("{", "["))
    table = _of_json(data, name) if is_json else _of_csv(data, name)
    if not table.rows:
        raise BadInput(f"{name} has no row of results. Check that it is the right file.")
    return table


def _of_csv(data: bytes, name: str) -> Rows:
    table, rows = read_table(data, name, MAX_ROWS), list[Row]()
    if repeated := {one for one in table.columns if one and table.columns.count(one) > 1}:
        raise BadInput(f"{name} has two columns called {min(repeated)!r}. Rename one.")
    for line, cells in table.rows.items():
        if "".join(cells[len(table.headings) :]).strip():
            raise BadInput(
                f"{name}, line {line} has more cells than its first row has headings. Put the "
                "headings first, and quote a cell that holds a comma."
            )
        given = dict(zip(table.headings, cells, strict=False))
        rows.append(Row.of(len(rows) + 1, f"line {line}", given))
    return Rows(name, list(filter(None, table.headings)), rows)


def _of_json(data: bytes, name: str) -> Rows:
    objects, beside = read_json_values(data, name), []
    match objects:
        case [list(items)]:
            objects = items
        case [dict(whole)] if len(lists := [v for v in whole.values() if _are_objects(v)]) == 1:
            objects, beside = lists[0], [key for key in whole if whole[key] is not lists[0]]
        case [dict(whole)] if whole and all(isinstance(v, dict | list) for v in whole.values()):
            raise BadInput(
                f'{name} is not a list of rows. Save it as one: in pandas, orient="records".'
            )
    if objects and not _are_objects(objects):
        raise BadInput(f"{name} is no table. Give a list of objects, or one object on each line.")
    if len(objects) > MAX_ROWS:
        raise BadInput(f"{name} has over {MAX_ROWS:,} rows. Split it.")
    rows = [Row.of(number, f"row {number}", one) for number, one in enumerate(objects, 1)]
    return Rows(name, list(dict.fromkeys(key for one in objects for key in one)), rows, beside)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) for one in value)
