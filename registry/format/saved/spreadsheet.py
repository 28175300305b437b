"""CSV files as spreadsheets save them: any Unicode encoding, with commas, semicolons or tabs."""

import csv
import io
import re
from dataclasses import dataclass

from registry.format.errors import BadInput
from registry.format.text import decode

MAX_CELLS = 1_500_000
MAX_CELL = 1 << 20  # characters; one may hold a kernel


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: dict[int, list[str]]  # by line, without those that are blank
    delimiter: str

    @property
    def columns(self) -> list[str]:
        return [heading.lower() for heading in self.headings]


def read_table(data: bytes, name: str, max_rows: int) -> Table:
    """It stops at a limit, since a short row takes a hundred times its bytes in memory."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput(f"{name} is a workbook. Save it as CSV UTF-8.")
    text = re.sub(r'\A"?sep=.*', "", decode(data, name))  # Excel's hint at the delimiter
    first = re.search(r'[^ ,;\t"\n][^\n]*', text)
    heading = text[text.rfind("\n", 0, first.start()) + 1 : first.end()] if first else ""
    delimiter = max(",;\t", key=heading.count)
    if max(map(text.count, ",;\t")) > MAX_CELLS:
        raise BadInput(f"{name} has over {MAX_CELLS:,} cells. Split it.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    rows = {}
    try:
        for row in reader:
            if "".join(row).strip():
                rows[reader.line_num] = row
            if len(rows) > max_rows + 1:
                raise BadInput(f"{name} has over {max_rows:,} rows under its first. Split it.")
    except csv.Error as error:
        raise BadInput(f"{name}, line {reader.line_num}: {error}. Check its quotes.") from error
    headings = [cell.strip() for cell in rows.pop(min(rows, default=0), [])]
    return Table(headings, rows, delimiter)
