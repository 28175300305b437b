"""CSV files as spreadsheets save them: any Unicode encoding, with commas, semicolons or tabs."""

import csv
import io
import re
from dataclasses import dataclass

from registry.format.errors import BadInput
from registry.format.text import decode


@dataclass(frozen=True)
class Table:
    columns: list[str]  # in lower case
    rows: dict[int, list[str]]  # by line, without those that are blank
    delimiter: str


def read_table(data: bytes, name: str) -> Table:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput(f"{name} is a workbook. Save it as CSV UTF-8.")
    text = re.sub(r'\A"?sep=.*', "", decode(data, name))  # Excel's hint at the delimiter
    heading = next((line for line in text.split("\n") if line.strip(' ,;\t"')), "")
    delimiter = max(",;\t", key=heading.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    rows = {}
    try:
        for row in reader:
            if "".join(row).strip():
                rows[reader.line_num] = row
    except csv.Error as error:
        raise BadInput(f"{name}, line {reader.line_num}: {error}. Check its quotes.") from error
    columns = [cell.strip().lower() for cell in rows.pop(min(rows, default=0), [])]
    return Table(columns, rows, delimiter)
