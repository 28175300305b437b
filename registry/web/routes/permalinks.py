"""/sha256/<hex> and all below it. These addresses never change."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue

from registry.adapters.signing.bundles import Envelope
from registry.format import paths
from registry.format.errors import NotFound
from registry.format.kinds import WORKLOADS, Kind
from registry.format.paths import Blob
from registry.format.text import shorten
from registry.rules.citing.formats import FORMATS
from registry.tasks.reading.citing import cite
from registry.tasks.reading.dossier import Dossier, dossier
from registry.tasks.reading.finding import search
from registry.tasks.reading.lists import groups, listing
from registry.tasks.reading.view import View
from registry.web.caching import IMMUTABLE, reads
from registry.web.openapi import described
from registry.web.rendering import PLAIN, base_url, cursor, page, permalink, search_terms
from registry.web.routes import csv_tables
from registry.web.routes.record_pages import PAGES

routes = Blueprint("permalinks", __name__, url_prefix="/sha256")
_BY_FILE = {found.file_name: found for found in FORMATS.values()}
_COLOURS = {"verified": "#17703a", "replicated": "#17703a", "reproducible": "#1d5fb4"}
_GREY, _RED = "#596068", "#b3261e"


def of_a_record(function: Callable[..., ResponseReturnValue]) -> Callable[..., Response]:
    """Gives a route its record's dossier. A prefix redirects to the whole digest."""

    @reads
    @wraps(function)
    def route(view: View, name: str, **more: Any) -> ResponseReturnValue:
        digest = view.resolve(f"sha256:{name}")
        if paths.hex_of(digest) != name:
            whole = permalink(digest, request.path.removeprefix(f"/sha256/{name}"))
            query = urlencode(list(request.args.items(multi=True)))
            return redirect(f"{whole}?{query}" if query else whole)
        return function(view, dossier(view, digest), **more)

    return route


@routes.get("/<hex:name>")
@of_a_record
def record(view: View, shown: Dossier) -> ResponseReturnValue:
    if shown.shelf is None:
        return _gone(view, shown)
    cited = cite.citation(view, shown, base_url(view))
    citations = [(form, form.write(cited)) for form in FORMATS.values()]
    template, context = PAGES[shown.shelf](view, shown)
    return page(template, view, dossier=shown, cited=cited, citations=citations, **context)


@routes.get("/<hex:name>.json")
@of_a_record
@described("All that is known about a record", of_a_record=True)
def record_json(view: View, record: Dossier) -> tuple[Dossier, int]:
    return record, 410 if record.standing.withheld else 200


@routes.get("/<hex:name>/canonical.json")
@of_a_record
def identity(view: View, record: Dossier) -> ResponseReturnValue:
    """The bytes whose SHA-256 is the digest."""
    if record.manifest:
        return Response(
            record.manifest.identity_bytes(), headers=IMMUTABLE, mimetype="application/json"
        )
    if record.shelf is None:
        return _gone(view, record)
    data = view.records.stored(record.shelf, record.digest) or b""
    if record.shelf is Blob.ATTESTATION:
        return Response(Envelope.read(data).payload, headers=IMMUTABLE, mimetype="application/json")
    if record.shelf is Blob.KEY:
        raise NotFound("A key is not JSON. Its PEM is at raw.txt.")
    return Response(data, headers=IMMUTABLE, content_type=PLAIN)


@routes.get("/<hex:name>/raw.txt")
@of_a_record
def raw(view: View, record: Dossier) -> ResponseReturnValue:
    """The stored file. It is someone else's, so it is never served as anything a browser runs."""
    if record.shelf is None:
        return _gone(view, record)
    fixed = IMMUTABLE if record.shelf in (Blob.ARTIFACT, Blob.KEY) else {}
    return Response(
        view.records.stored(record.shelf, record.digest) or b"", headers=fixed, content_type=PLAIN
    )


@routes.get(f"/<hex:name>/<any({', '.join(map(repr, _BY_FILE))}):file_name>")
@of_a_record
def citation(view: View, record: Dossier, file_name: str) -> ResponseReturnValue:
    if record.standing.withheld:
        return _gone(view, record)
    form = _BY_FILE[file_name]
    return Response(
        form.write(cite.citation(view, record, base_url(view))),
        content_type=f"{form.media_type}; charset=utf-8",
    )


@routes.get("/<hex:name>/badge.svg")
@of_a_record
def badge(view: View, record: Dossier) -> Response:
    state = record.grounds.level if record.grounds else "recorded"
    colour = _COLOURS.get(state, _GREY)
    if record.against_it:
        state, colour = record.against_it[0], _RED
    label = shorten(record.value.amount, 40) if record.value else paths.short(record.digest)
    image = page("badge.svg", view, label=label, state=state, colour=colour)
    return Response(image, 410 if record.standing.withheld else 200, mimetype="image/svg+xml")


@routes.get("/<hex:name>/referrers")
@of_a_record
def referrers(view: View, record: Dossier) -> str:
    listed = listing.referrers(view, record.digest, cursor())
    return page("records.html", view, title=f"What refers to {record.title}", listed=listed)


@routes.get("/<hex:name>/runs.csv")
@of_a_record
def runs_csv(view: View, record: Dossier) -> Response:
    if record.shelf in (Kind.OPERATION, *WORKLOADS):
        query, filters = search_terms()
        where = search.narrowed(view, record.digest, query, filters)
        runs = listing.results(view, groups.runs_by_size(view, where))
        return csv_tables.of_runs(view, runs, record.title, query, *filters.given.values())
    runs = listing.runs(
        view, listing.runs_of(view, record.digest), cursor(), listing.MAX_ROWS
    ).items
    return csv_tables.of_runs(view, runs, record.title)


def _gone(view: View, record: Dossier) -> ResponseReturnValue:
    return page("withheld.html", view, dossier=record), 410
