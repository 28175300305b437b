"""The page of each kind of record: its template, and what that needs besides the dossier."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from registry.format.kinds import Kind
from registry.format.paths import Blob, Shelf
from registry.rules.questions.query import parse
from registry.runner.contract.source_tree import SourceTree
from registry.tasks.reading.dossier import Dossier
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.record.lookalikes import sizes_of
from registry.tasks.reading.service import ReadService
from registry.web.rendering import cursor, search_terms

RecordPage = tuple[str, dict[str, Any]]
_PREVIEW_BYTES = 100_000


def _plain(read: ReadService, found: Dossier, **more: Any) -> RecordPage:
    return "record.html", {"referrers": read.referrers(found.digest, None, limit=10), **more}


def _run(read: ReadService, found: Dossier) -> RecordPage:
    if found.run is None:
        return _plain(read, found)
    peers = read.peers(found.run, limit=8)
    boards = read.boards_with(found.digest) if found.run.claim else []
    sizes = sizes_of(found.run.workload)
    return "run.html", {"peers": peers, "boards": boards, "sizes": sizes, "form": {}}


def _serving_run(read: ReadService, found: Dossier) -> RecordPage:
    if found.serving is None:
        return _plain(read, found)
    _, context = _plain(read, found, cohort=read.cohort(found.serving))
    return "serving_run.html", context


def _study(read: ReadService, found: Dossier) -> RecordPage:
    return ("study.html", {"study": found.study}) if found.study else _plain(read, found)


def _with_groups(read: ReadService, found: Dossier) -> RecordPage:
    query, filters = search_terms()
    return _plain(
        read,
        found,
        tables=read.groups_by_size(found.digest, query, filters, cursor()),
        boards=read.boards_of(found.digest),
        query=query,
        filters=filters.given,
        reading=Reading(parse(query), filters),
        choices=read.choices(),
    )


def _with_runs(read: ReadService, found: Dossier) -> RecordPage:
    return _plain(read, found, runs=read.runs_of(found.digest, cursor()))


def _with_subjects(read: ReadService, found: Dossier) -> RecordPage:
    return _plain(read, found, subjects=read.named_by(found.manifest, cursor()))


def _artifact(read: ReadService, found: Dossier) -> RecordPage:
    data = read.artifact(found.digest)
    preview = {"": data[:_PREVIEW_BYTES].decode(errors="replace")}
    with suppress(ValueError):
        if len(data) <= _PREVIEW_BYTES and (tree := SourceTree.of(data)):
            preview = {tree.entry: tree.files[tree.entry]} | tree.files
    return _plain(read, found, size=len(data), shown_size=_PREVIEW_BYTES, preview=preview)


PAGES: dict[Shelf, Callable[[ReadService, Dossier], RecordPage]] = {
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
    Kind.STUDY: _study,
    Kind.PUBLICATION: _with_subjects,
    Kind.NOTE: _with_subjects,
    Kind.CORRECTION: _plain,
    Blob.KEY: _plain,
    Blob.ARTIFACT: _artifact,
    Blob.ATTESTATION: _plain,
}
