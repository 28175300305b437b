"""The page of each kind of record: its template, and what that needs besides the dossier."""

from collections.abc import Callable
from typing import Any

from registry.format.kinds import Kind
from registry.format.paths import Blob, Shelf
from registry.format.text import shorten
from registry.tasks.reading.dossier import Dossier, sizes_of
from registry.tasks.reading.service import ReadService
from registry.web.rendering import cursor

RecordPage = tuple[str, dict[str, Any]]


def _plain(read: ReadService, found: Dossier, **more: Any) -> RecordPage:
    return "record.html", {"referrers": read.referrers(found.digest, None, limit=10), **more}


def _run(read: ReadService, found: Dossier) -> RecordPage:
    if found.run is None:
        return _plain(read, found)
    peers = read.peers(found.run, limit=8)
    return "run.html", {"peers": peers, "sizes": sizes_of(found.run.workload), "form": {}}


def _study(read: ReadService, found: Dossier) -> RecordPage:
    return ("study.html", {"study": found.study}) if found.study else _plain(read, found)


def _with_groups(read: ReadService, found: Dossier) -> RecordPage:
    return _plain(read, found, tables=read.groups_of(found.digest, cursor()))


def _with_runs(read: ReadService, found: Dossier) -> RecordPage:
    return _plain(read, found, runs=read.runs_of(found.digest, cursor()))


def _with_subjects(read: ReadService, found: Dossier) -> RecordPage:
    return _plain(read, found, subjects=read.named_by(found.manifest, cursor()))


def _artifact(read: ReadService, found: Dossier) -> RecordPage:
    data = read.artifact(found.digest)
    preview = shorten(data[:20_000].decode(errors="replace"), 8000)
    return _plain(read, found, size=len(data), preview=preview)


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
    Kind.SERVING_RUN: _plain,
    Kind.STUDY: _study,
    Kind.PUBLICATION: _with_subjects,
    Kind.NOTE: _with_subjects,
    Kind.CORRECTION: _plain,
    Blob.KEY: _plain,
    Blob.ARTIFACT: _artifact,
    Blob.ATTESTATION: _plain,
}
