"""The public functions. `at` is a folder or a Git URL. Each dict is what `--json` prints."""

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from registry.format.errors import BadInput as BadInput
from registry.format.errors import CannotRun as CannotRun
from registry.format.errors import RegistryError as RegistryError
from registry.format.replies import to_json
from registry.format.saved.authoring import from_author
from registry.format.saved.documents import manifests_in
from registry.tasks.place import Place
from registry.tasks.reading import questions
from registry.tasks.reading.finding.best import ANSWERS_A_PAGE
from registry.tasks.reading.lists.listing import PAGE
from registry.tasks.verifying.check import check
from registry.tasks.writing import copies
from registry.tasks.writing.store import add_files

if TYPE_CHECKING:
    from flask import Flask

Folder = str | os.PathLike[str]


def digest(manifest: Mapping[str, Any]) -> str:
    """Validates it, and returns `sha256:<hex>`."""
    return from_author(dict(manifest)).digest


def add(manifests: Iterable[Mapping[str, Any]], *, at: Folder = ".") -> dict[str, Any]:
    """Stores manifests or run pages: all of them, or none."""
    parsed = manifests_in([dict(manifest) for manifest in manifests], "The manifests")
    records = [(None, {manifest.path: manifest.stored_bytes()}) for manifest in parsed]
    return add_files(_place(at), records).to_json()


def verify(
    *,
    at: Folder = ".",
    rev: str | None = None,
    base: str | None = None,
    since: str | None = None,
    reference: bool = False,
) -> dict[str, Any]:
    """Bad data is the report's `status` and `findings`, and raises nothing."""
    report, review = check(_place(at), rev, base, since, reference=reference)
    return (review or report).to_json()


def show(name: str, *, at: Folder = ".") -> dict[str, Any]:
    """`name` is a digest, a prefix, a permalink or a source's id."""
    return dict(to_json(questions.show(_place(at), name)))


def cite(name: str, *, at: Folder = ".", format: str = "bibtex") -> str:
    return questions.cite(_place(at), name, format)


def search(
    query: str = "",
    *,
    at: Folder = ".",
    sort: str | None = None,
    after: str | None = None,
    limit: int = PAGE,
    **filters: str | bool | None,
) -> dict[str, Any]:
    """The filters are the command's, such as `card="h100"` or `code=True`."""
    return dict(to_json(questions.search(_place(at), query, filters, after, limit, sort)))


def best(
    query: str,
    *,
    at: Folder = ".",
    after: str | None = None,
    limit: int = ANSWERS_A_PAGE,
    **filters: str | bool | None,
) -> dict[str, Any]:
    """The winner of each comparison group that matches, in `answers`."""
    return dict(to_json(questions.best(_place(at), query, filters, after, limit)))


def report(name: str, *, at: Folder = ".") -> dict[str, Any]:
    """A study's metrics, entries and reruns."""
    return dict(to_json(questions.report(_place(at), name)))


def create_app(*, at: Folder = ".") -> "Flask":
    """The WSGI app, set up by the REGISTRY_* environment variables."""
    from registry.web import app, config

    return app.create_app(_place(at), config.Config.from_environment())


def _place(at: Folder) -> Place:
    return copies.place_at(at, partial(warnings.warn, stacklevel=4))
