"""The rows of a CSV file that Liger's scripts wrote, even after a spreadsheet saved it."""

from dataclasses import dataclass

from registry.format.errors import BadInput
from registry.format.saved.spreadsheet import read_table
from registry.rules.sources.liger.names import DATA_FILE
from registry.rules.sources.liger.rows import Row

MAX_ROWS = 50_000


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: dict[int, Row]  # by line
    ragged: list[int]  # lines whose cells do not fit the columns


def read_sheet(data: bytes, name: str) -> Sheet:
    table = read_table(data, name, MAX_ROWS)
    if wrong := [column for column in Row._fields if table.columns.count(column) != 1]:
        raise BadInput(
            f"{name} lacks these columns, or has them twice: {', '.join(wrong)}. Its first row "
            f"must name the columns of Liger-Kernel's {DATA_FILE}."
        )
    rows, ragged = {}, []
    for line, cells in table.rows.items():
        named = {column: cell.strip() for column, cell in zip(table.columns, cells, strict=False)}
        if "".join(cells[len(table.columns) :]).strip() or not named.keys() >= set(Row._fields):
            ragged.append(line)
            continue
        if table.delimiter == ";":  # as saved where the decimal mark is a comma
            for column in ("y_value_20", "y_value_50", "y_value_80"):
                named[column] = named[column].replace(",", ".")
        named["x_value"] = named["x_value"].removesuffix(".0")  # as pandas may write it
        rows[line] = Row(**{column: named[column] for column in Row._fields})
    return Sheet(name, rows, ragged)
