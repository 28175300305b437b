"""The orders of a list."""

from enum import StrEnum

from registry.adapters.index.conditions import spelled
from registry.adapters.index.tables import LATEST_FIRST


class Sort(StrEnum):
    """Only runs have a value and a date. The best value is first, and so is the latest date."""

    TITLE = "title"
    VALUE = "value"
    DATE = "date"

    @property
    def order(self) -> str:
        """SQL on a row `r`. It starts as the index `runs_by_<sort>` does; the digest ends ties."""
        return f"{_COLUMNS[self]}, {spelled('r.id')}"


_COLUMNS = {
    Sort.TITLE: "r.title",
    Sort.VALUE: "r.scale, r.amount",
    Sort.DATE: f"{LATEST_FIRST}, r.title",
}
