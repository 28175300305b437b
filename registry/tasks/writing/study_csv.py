"""A Study from a spreadsheet with the columns label and run, and perhaps baseline and group."""

import re
from dataclasses import dataclass, replace

from registry.format.errors import BadInput, Invalid
from registry.format.findings import Finding
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.saved.spreadsheet import read_table
from registry.format.strict_json import Json
from registry.rules.kinds.naming import named
from registry.rules.kinds.studies import MAX_ENTRIES, repeated_workloads
from registry.rules.kinds.table import own_faults
from registry.tasks.reading.record import assessing
from registry.tasks.reading.studies.entries import paired_baseline
from registry.tasks.reading.view import View

_COLUMNS = ("label", "group", "run", "baseline", "workload")
_OPTIONS = {
    "/spec/title": "--title",
    "/spec/selection/rule": "--rule",
    "/metadata/authors/0/name": "--author",
}
_EXAMPLE = "Its first row must name the columns label and run, and may add baseline and group."


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: dict[int, dict[str, str]]  # by line; a row has no empty cell
    unused: list[str]  # columns


def read_sheet(data: bytes, name: str) -> Sheet:
    table = read_table(data, name, MAX_ENTRIES)
    columns, filled = table.columns, table.rows
    if not {"label", "run"} <= set(columns) or any(columns.count(one) > 1 for one in _COLUMNS):
        raise BadInput(f"{name} lacks a column, or has one twice. {_EXAMPLE}")
    if not filled:
        raise BadInput(f"{name} has 0 entries. A study has from 1 to {MAX_ENTRIES:,}.")
    rows = {}
    for line, cells in filled.items():
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise BadInput(
                f"{name}, line {line} has more cells than columns. Quote a label with a comma."
            )
        pairs = zip(columns, map(_as_typed, cells), strict=False)
        rows[line] = {column: cell for column, cell in pairs if cell and column in _COLUMNS}
    return Sheet(name, rows, [column for column in columns if column and column not in _COLUMNS])


def study_of(
    view: View, sheet: Sheet, title: str, selection: Json | None, author: str | None
) -> Manifest:
    entries = []
    for line, row in sheet.rows.items():
        try:
            entries.append(_entry(view, row))
        except BadInput as error:
            raise BadInput(f"{sheet.name}, line {line}: {error}") from error
    spec: Json = {"title": title, "entries": entries} | (
        {"selection": selection} if selection else {}
    )
    if any(_names_another_baseline(view, entry) for entry in entries):
        spec["useNamedBaselines"] = True
    try:
        study = named(Kind.STUDY, spec, author)
        if findings := own_faults(study) or repeated_workloads(spec, view.records):
            raise Invalid(findings)
    except Invalid as error:
        raise Invalid(_at_its_line(finding, sheet) for finding in error.findings) from error
    return study


def _names_another_baseline(view: View, entry: Json) -> bool:
    """Another than the one that was timed beside its run."""
    run = assessing.assess_named(view, entry["run"]) if {"run", "baseline"} <= set(entry) else None
    return bool(run and paired_baseline(view, run)[1] not in (None, entry["baseline"]))


def _as_typed(cell: str) -> str:
    """The cell without the quote that keeps a spreadsheet from taking it for a formula."""
    return re.sub(r"^'(?=[=+@-])", "", cell.strip())


def _entry(view: View, row: dict[str, str]) -> Json:
    if "label" not in row:
        raise BadInput("it has no label. Give it one.")
    if (name := row.get("run") or row.get("workload")) is None:
        raise BadInput("it has no run. Where no kernel was produced, give the workload's digest.")
    entry = {column: row[column] for column in ("label", "group") if column in row}
    baseline = {"baseline": view.run(row["baseline"]).digest} if "baseline" in row else {}
    if view.shelf_of(digest := view.resolve(name)) in WORKLOADS:
        return entry | {"workload": digest} | baseline
    return entry | {"run": view.run(digest).digest} | baseline


def _at_its_line(finding: Finding, sheet: Sheet) -> Finding:
    if entry := re.match(r"/spec/entries/([0-9]+)/?(.*)", finding.pointer):
        column = f", column {entry[2]}" if entry[2] else ""
        place = f"{sheet.name}, line {list(sheet.rows)[int(entry[1])]}{column}"
    else:
        place = _OPTIONS.get(finding.pointer, sheet.name)
    fix = "Correct it." if finding.fix.startswith("See schemas/") else finding.fix
    return replace(finding, path=place, pointer="", fix=fix)
