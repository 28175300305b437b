"""The page of each kind of record: its template, and what that needs besides the dossier."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from registry.format.kinds import Kind
from registry.format.paths import Blob, Shelf
from registry.rules.questions.query import parse
from registry.rules.records.functions import LibraryFunction
from registry.runner.contract.source_tree import SourceTree
from registry.tasks.reading.charts.sizes import sweeps
from registry.tasks.reading.dossier import Dossier
from registry.tasks.reading.finding import search
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.lists import groups, leaderboards, listing, serving
from registry.tasks.reading.lists.filters import choices
from registry.tasks.reading.record.lookalikes import sizes_of
from registry.tasks.reading.view import View
from registry.web.rendering import cursor, search_terms

RecordPage = tuple[str, dict[str, Any]]
_PREVIEW_BYTES = 100_000


def _plain(view: View, record: Dossier, **more: Any) -> RecordPage:
    return "record.html", {
        "referrers": listing.referrers(view, record.digest, None, limit=10),
        **more,
    }


def _run(view: View, record: Dossier) -> RecordPage:
    if record.run is None:
        return _plain(view, record)
    peers = (
        groups.table_of(view, record.run.group, record.run.key, None, 8) if record.run.key else None
    )
    boards = leaderboards.with_run(view, record.digest) if record.run.claim else []
    sizes = sizes_of(record.run.workload)
    function = record.run.implementation and LibraryFunction.of(record.run.implementation.spec)
    return "run.html", {
        "peers": peers,
        "boards": boards,
        "sizes": sizes,
        "function": function,
        "form": {},
    }


def _serving_run(view: View, record: Dossier) -> RecordPage:
    if record.serving is None:
        return _plain(view, record)
    _, context = _plain(view, record, cohort=serving.cohort_of(view, record.serving))
    return "serving_run.html", context


def _study(view: View, record: Dossier) -> RecordPage:
    return ("study.html", {"study": record.study}) if record.study else _plain(view, record)


def _with_groups(view: View, record: Dossier) -> RecordPage:
    query, filters = search_terms()
    where = search.narrowed(view, record.digest, query, filters)
    return _plain(
        view,
        record,
        tables=groups.tables_by_size(view, where, cursor()),
        sweeps=sweeps(view, where) if record.shelf is Kind.OPERATION and not cursor() else [],
        boards=leaderboards.names(view, listing.runs_of(view, record.digest)),
        query=query,
        filters=filters.given,
        reading=Reading(parse(query), filters),
        choices=choices(view),
    )


def _with_runs(view: View, record: Dossier) -> RecordPage:
    return _plain(
        view, record, runs=listing.runs(view, listing.runs_of(view, record.digest), cursor())
    )


def _with_subjects(view: View, record: Dossier) -> RecordPage:
    return _plain(
        view, record, subjects=listing.records(view, listing.named_by(record.manifest), cursor())
    )


def _artifact(view: View, record: Dossier) -> RecordPage:
    data = view.records.artifact(record.digest) or b""
    preview = {"": data[:_PREVIEW_BYTES].decode(errors="replace")}
    with suppress(ValueError):
        if len(data) <= _PREVIEW_BYTES and (tree := SourceTree.of(data)):
            preview = {tree.entry: tree.files[tree.entry]} | tree.files
    return _plain(view, record, size=len(data), shown_size=_PREVIEW_BYTES, preview=preview)


PAGES: dict[Shelf, Callable[[View, Dossier], RecordPage]] = {
    Kind.OPERATION: _with_groups,
    Kind.WORKLOAD_CASE: _with_groups,
    Kind.WORKLOAD_SUITE: _with_groups,
    Kind.PROJECT: _plain,
    Kind.IMPLEMENTATION: _with_runs,
    Kind.PROTOCOL: _with_runs,
    Kind.ENVIRONMENT: _with_runs,
    Kind.RUN: _run,
    Kind.MODEL: _plain,
    Kind.SERVING_STACK: _plain,
    Kind.SERVING_CONFIGURATION: _plain,
    Kind.SERVING_WORKLOAD: _plain,
    Kind.SERVING_RUN: _serving_run,
    Kind.COUNT: _plain,
    Kind.STUDY: _study,
    Kind.PUBLICATION: _with_subjects,
    Kind.NOTE: _with_subjects,
    Kind.CORRECTION: _plain,
    Blob.KEY: _plain,
    Blob.ARTIFACT: _artifact,
    Blob.ATTESTATION: _plain,
}
