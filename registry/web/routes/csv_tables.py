"""Result tables as CSV, whole, and in the order of their pages."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from flask import Response

from registry.format.paths import hex_of
from registry.format.text import inert_cell, slug
from registry.rules.records.values import Value
from registry.tasks.reading.lists.leaderboards import Board, Entry
from registry.tasks.reading.lists.listing import Page, Result, require_few_enough
from registry.tasks.reading.lists.serving import ServingResult
from registry.tasks.reading.view import View
from registry.web.rendering import base_url

_RUN_COLUMNS = (
    *("digest", "title", "implementation", "workload", "card", "status", "standing"),
    *("value", "unit", "statistic", "samples", "interval_low", "interval_high"),
    *("rank", "evidence", "disputed", "observed_at", "comparison_key", "permalink", "unranked"),
    *("time_ns", "rerun_of"),
)
_SERVING_COLUMNS = (
    *("digest", "title", "scenario", "system", "stack", "accelerator", "count", "method"),
    *("value", "unit", "statistic", "rank", "ranked", "unranked", "cohort", "standing"),
    "permalink",
)
_BOARD_COLUMNS = (
    *("digest", "implementation", "author", "card", "speedup", "lowest", "highest"),
    *("speedup_evidence", "speedup_disputed", "signers", "flags", "value", "unit", "permalink"),
)


def of_board(view: View, board: Board) -> Response:
    base = base_url(view)
    rows = (_cells(base, entry.run) | _board_cells(entry) for entry in board.entries.items)
    return as_csv(_BOARD_COLUMNS, rows, ["leaderboard", board.name.title, board.name.card])


def of_runs(view: View, runs: list[Result], *about: str) -> Response:
    base = base_url(view)
    rows = (
        _cells(base, run) | {"observed_at": run.observed, "comparison_key": run.key} for run in runs
    )
    return as_csv(_RUN_COLUMNS, rows, ["runs", *about])


def of_serving_runs(view: View, runs: Page[ServingResult], *about: str) -> Response:
    require_few_enough(runs.total)
    base = base_url(view)
    rows = (_cells(base, run) | _serving_cells(run) for run in runs.items)
    return as_csv(_SERVING_COLUMNS, rows, ["serving", *about])


def as_csv(
    columns: Sequence[str], rows: Iterable[Mapping[str, object]], about: list[str]
) -> Response:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([inert_cell(row.get(name)) for name in columns] for row in rows)
    name = slug(" ".join(about), 100)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.getvalue(), mimetype="text/csv", headers=headers)


def _cells(base: str, run: Result | ServingResult) -> dict[str, object]:
    permalink = f"{base}/sha256/{hex_of(run.digest)}"
    return vars(run) | _value_cells(run.value) | {"permalink": permalink}


def _board_cells(entry: Entry) -> dict[str, object]:
    claim = entry.claim
    return {
        "author": entry.author,
        "speedup": claim.speed_up.factor,
        "lowest": claim.speed_up.lowest,
        "highest": claim.speed_up.highest,
        "speedup_evidence": claim.assessed.level,
        "speedup_disputed": claim.assessed.disputed,
        "signers": "; ".join(f"{one.attestation.signer}: {one.role}" for one in claim.signatures),
        "flags": " ".join(entry.flags),
    }


def _serving_cells(run: ServingResult) -> dict[str, object]:
    derived = ("digest", "title", "accelerator", "count", "method", "scenario")
    return {name: getattr(run, name) for name in derived}


def _value_cells(value: Value | None) -> dict[str, object]:
    if value is None:
        return {}
    low, high = value.interval or (None, None)
    return {
        "value": value.number,
        "unit": value.unit,
        "statistic": value.statistic,
        "samples": value.samples,
        "interval_low": low,
        "interval_high": high,
        "time_ns": value.nanoseconds,
    }
