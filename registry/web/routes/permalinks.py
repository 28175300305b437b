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
from registry.format.paths import Blob
from registry.format.text import shorten
from registry.rules.citing.formats import FORMATS, Citation
from registry.tasks.reading.dossier import Dossier
from registry.tasks.reading.dossier_json import dossier_json
from registry.tasks.reading.lists import listing
from registry.tasks.reading.replies import DossierJson
from registry.tasks.reading.service import ReadService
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
    def route(read: ReadService, name: str, **more: Any) -> ResponseReturnValue:
        digest = read.resolve(f"sha256:{name}")
        if paths.hex_of(digest) != name:
            whole = permalink(digest, request.path.removeprefix(f"/sha256/{name}"))
            query = urlencode(list(request.args.items(multi=True)))
            return redirect(f"{whole}?{query}" if query else whole)
        return function(read, read.dossier(digest), **more)

    return route


@routes.get("/<hex:name>")
@of_a_record
def record(read: ReadService, found: Dossier) -> ResponseReturnValue:
    if found.shelf is None:
        return _gone(read, found)
    cited = _citation(read, found)
    citations = [(form, form.write(cited)) for form in FORMATS.values()]
    template, context = PAGES[found.shelf](read, found)
    return page(template, read, found=found, cited=cited, citations=citations, **context)


@routes.get("/<hex:name>.json")
@of_a_record
@described("All that is known about a record", of_a_record=True)
def record_json(read: ReadService, found: Dossier) -> tuple[DossierJson, int]:
    return dossier_json(found), 410 if found.standing.withheld else 200


@routes.get("/<hex:name>/canonical.json")
@of_a_record
def identity(read: ReadService, found: Dossier) -> ResponseReturnValue:
    """The bytes whose SHA-256 is the digest."""
    if found.manifest:
        return Response(
            found.manifest.identity_bytes(), headers=IMMUTABLE, mimetype="application/json"
        )
    if found.shelf is None:
        return _gone(read, found)
    data = read.stored(found.shelf, found.digest)
    if found.shelf is Blob.ATTESTATION:
        return Response(Envelope.read(data).payload, headers=IMMUTABLE, mimetype="application/json")
    if found.shelf is Blob.KEY:
        raise NotFound("A key is not JSON. Its PEM is at raw.txt.")
    return Response(data, headers=IMMUTABLE, content_type=PLAIN)


@routes.get("/<hex:name>/raw.txt")
@of_a_record
def raw(read: ReadService, found: Dossier) -> ResponseReturnValue:
    """The stored file. It is someone else's, so it is never served as anything a browser runs."""
    if found.shelf is None:
        return _gone(read, found)
    fixed = IMMUTABLE if found.shelf in (Blob.ARTIFACT, Blob.KEY) else {}
    return Response(read.stored(found.shelf, found.digest), headers=fixed, content_type=PLAIN)


@routes.get(f"/<hex:name>/<any({', '.join(map(repr, _BY_FILE))}):file_name>")
@of_a_record
def citation(read: ReadService, found: Dossier, file_name: str) -> ResponseReturnValue:
    if found.standing.withheld:
        return _gone(read, found)
    form = _BY_FILE[file_name]
    return Response(
        form.write(_citation(read, found)), content_type=f"{form.media_type}; charset=utf-8"
    )


@routes.get("/<hex:name>/badge.svg")
@of_a_record
def badge(read: ReadService, found: Dossier) -> Response:
    state = found.grounds.level if found.grounds else "recorded"
    colour = _COLOURS.get(state, _GREY)
    if found.against_it:
        state, colour = found.against_it[0], _RED
    label = shorten(found.value.amount, 40) if found.value else paths.short(found.digest)
    image = page("badge.svg", read, label=label, state=state, colour=colour)
    return Response(image, 410 if found.standing.withheld else 200, mimetype="image/svg+xml")


@routes.get("/<hex:name>/referrers")
@of_a_record
def referrers(read: ReadService, found: Dossier) -> str:
    listed = read.referrers(found.digest, cursor())
    return page("records.html", read, title=f"What refers to {found.title}", listed=listed)


@routes.get("/<hex:name>/runs.csv")
@of_a_record
def runs_csv(read: ReadService, found: Dossier) -> Response:
    if read.is_shown_by_size(found.digest):
        query, filters = search_terms()
        runs = read.runs_by_size(found.digest, query, filters)
        return csv_tables.of_runs(read, runs, found.title, query, *filters.given.values())
    runs = read.runs_of(found.digest, cursor(), listing.MAX_ROWS).items
    return csv_tables.of_runs(read, runs, found.title)


def _citation(read: ReadService, found: Dossier) -> Citation:
    return read.citation(found, base_url(read))


def _gone(read: ReadService, found: Dossier) -> ResponseReturnValue:
    return page("withheld.html", read, found=found), 410
