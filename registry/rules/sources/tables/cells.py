"""What one cell of a table says. One that cannot be read is an error that names its place."""

import re
from dataclasses import dataclass
from unicodedata import normalize

from registry.format.saved.rows import Row, Rows
from registry.format.strict_json import Json
from registry.format.text import one_line
from registry.rules.records import claimed
from registry.rules.records.values import NANOSECONDS_IN
from registry.rules.sources.tables import manifests
from registry.rules.sources.tables.columns import Columns, unit_named

_YES = ("true", "yes", "y", "1", "1.0", "pass", "passed", "✓")
_NO = ("false", "no", "n", "0", "0.0", "fail", "failed", "✗")
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|overall|average|avg|median|(geo|geometric|arithmetic|g)[ .-]*mean"
    r"|mean)[.:]?( \(.*\))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Cells:
    table: Rows
    columns: Columns
    units: dict[str, str | None]  # by heading; None where each cell states its own

    def joined(self, row: Row, name: str) -> str:
        cells = (row.cells.get(heading) for heading in self.columns.named.get(name, ()))
        return "-".join(one_line(normalize("NFC", cell)) for cell in cells if cell)

    def refuse_a_summary(self) -> None:
        """A last row that sums up the others would count as one more problem."""
        last = self.table.rows[-1]
        for heading, cell in last.cells.items():
            is_its_own = all(row.cells.get(heading) != cell for row in self.table.rows[:-1])
            if self.table.rows[1:] and _SUMMARY.fullmatch(cell.strip()) and is_its_own:
                fix = "Remove that row; or if it is a problem, move it up"
                raise self.table.error(last, heading, f"seems to sum up the other rows. {fix}")

    def size(self, row: Row, heading: str) -> int:
        size = self.table.number(row, heading)
        if not size or size[1] or size[0] < 0 or not size[0].is_integer():
            raise self.table.error(
                row, heading, "is no whole number, which a size must be. Check --column"
            )
        return int(size[0])

    def is_correct(self, row: Row, *, has_figures: bool) -> bool | None:
        """Where a table says which rows are correct, each row with a figure must."""
        heading = self.columns.one("correct") or ""
        said = row.cells.get(heading, "").strip().lower()
        if said not in (*_YES, *_NO) and (said or (heading and has_figures)):
            raise self.table.error(row, heading, "is neither true nor false. Write one of those")
        return said in _YES if said else None

    def _figure(self, row: Row, heading: str | None) -> tuple[float, str] | None:
        """Zero and -1 are how tables say that nothing was timed."""
        figure = self.table.number(row, heading) if heading else None
        if heading and figure and figure[0] < 0 and figure[0] != -1:
            raise self.table.error(row, heading, "is below zero. Correct it, or leave it empty")
        return figure if figure and figure[0] > 0 else None

    def ratio(self, row: Row) -> Json | None:
        if not (
            (heading := self.columns.one("speedup")) and (figure := self._figure(row, heading))
        ):
            return None
        if figure[1].lower() not in ("", "x", "×") or re.search("(?i)%|percent|pct", heading):
            raise self.table.error(row, heading, "is no ratio. Write it like 1.5")
        return claimed.RATIO | {"value": figure[0]}

    def measurement(self, row: Row, heading: str | None) -> Json | None:
        if not (heading and (figure := self._figure(row, heading))):
            return None
        unit = unit_named(figure[1]) if figure[1] else self.units[heading]
        if not unit or not (self.columns.lines or unit in NANOSECONDS_IN):
            raise self.table.error(row, heading, "has no unit of time. Write it like 1.5 ms")
        if not (made := manifests.measurement(figure[0], unit))["value"]:
            raise self.table.error(row, heading, "is under a nanosecond. Check --unit")
        return made
