"""/sha256/<hex> and all below it. These addresses never change."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue

from registry.adapters.index.conditions import RECORDS, referring_to
from registry.adapters.signing.bundles import Envelope
from registry.format import paths
from registry.format.errors import NotFound
from registry.format.instants import today
from registry.format.kinds import WORKLOADS, Kind
from registry.format.paths import Blob
from registry.format.text import shorten
from registry.rules.citing.formats import FORMATS, Citation
from registry.tasks.reading import cite, groups, listing
from registry.tasks.reading.dossier import Dossier, dossier, sizes_of
from registry.tasks.reading.dossier_json import dossier_json
from registry.tasks.reading.view import View
from registry.web import tables
from registry.web.caching import IMMUTABLE, reads
from registry.web.rendering import PLAIN, as_json, base_url, cursor, page, permalink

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
            return redirect(permalink(digest, request.path.removeprefix(f"/sha256/{name}")))
        return function(view, dossier(view, digest, today()), **more)

    return route


@routes.get("/<hex:name>")
@of_a_record
def record(view: View, found: Dossier) -> ResponseReturnValue:
    if found.standing.withheld:
        return _gone(view, found)
    cited = _citation(view, found)
    context: dict[str, Any] = {
        "found": found,
        "cited": cited,
        "citations": [(form, form.write(cited)) for form in FORMATS.values()],
    }
    if found.run:
        facts = found.run
        peers = facts.key and groups.table_of(view, facts.group, facts.key, None, 8)
        return page(
            "run.html", view, peers=peers, sizes=sizes_of(facts.workload), form={}, **context
        )
    if found.shelf in (Kind.OPERATION, *WORKLOADS):
        context["tables"] = groups.tables(view, listing.runs_of(view, found.digest), cursor())
    elif found.shelf in (Kind.IMPLEMENTATION, Kind.PROTOCOL, Kind.ENVIRONMENT):
        context["runs"] = listing.runs(view, listing.runs_of(view, found.digest), cursor())
    elif found.shelf in (Kind.PUBLICATION, Kind.NOTE):
        context["subjects"] = listing.records(view, listing.named_by(found.manifest), cursor())
    elif found.shelf is Blob.ARTIFACT:
        data = view.records.artifact(found.digest) or b""
        context |= {
            "size": len(data),
            "preview": shorten(data[:20_000].decode(errors="replace"), 8000),
        }
    referrers = listing.records(view, RECORDS.also(referring_to(found.digest)), limit=10)
    return page("record.html", view, referrers=referrers, **context)


@routes.get("/<hex:name>.json")
@of_a_record
def record_json(view: View, found: Dossier) -> Response:
    return as_json(dossier_json(found), 410 if found.standing.withheld else 200)


@routes.get("/<hex:name>/canonical.json")
@of_a_record
def identity(view: View, found: Dossier) -> ResponseReturnValue:
    """The bytes whose SHA-256 is the digest."""
    if found.manifest:
        return Response(
            found.manifest.identity_bytes(), headers=IMMUTABLE, mimetype="application/json"
        )
    if found.shelf is None:
        return _gone(view, found)
    data = view.records.stored(found.shelf, found.digest) or b""
    if found.shelf is Blob.ATTESTATION:
        return Response(Envelope.read(data).payload, headers=IMMUTABLE, mimetype="application/json")
    if found.shelf is Blob.KEY:
        raise NotFound("A key is not JSON. Its PEM is at raw.txt.")
    return Response(data, headers=IMMUTABLE, content_type=PLAIN)


@routes.get("/<hex:name>/raw.txt")
@of_a_record
def raw(view: View, found: Dossier) -> ResponseReturnValue:
    """The stored file. It is someone else's, so it is never served as anything a browser runs."""
    if found.shelf is None:
        return _gone(view, found)
    fixed = IMMUTABLE if found.shelf in (Blob.ARTIFACT, Blob.KEY) else {}
    return Response(
        view.records.stored(found.shelf, found.digest), headers=fixed, content_type=PLAIN
    )


@routes.get(f"/<hex:name>/<any({', '.join(map(repr, _BY_FILE))}):file_name>")
@of_a_record
def citation(view: View, found: Dossier, file_name: str) -> ResponseReturnValue:
    if found.standing.withheld:
        return _gone(view, found)
    form = _BY_FILE[file_name]
    return Response(
        form.write(_citation(view, found)), content_type=f"{form.media_type}; charset=utf-8"
    )


@routes.get("/<hex:name>/badge.svg")
@of_a_record
def badge(view: View, found: Dossier) -> Response:
    status = found.manifest.spec.get("status", "passed") if found.manifest else "passed"
    if not found.standing.current:
        state, colour = found.standing.state, _RED
    elif found.run and found.run.fallen:
        state, colour = f"{found.run.fallen[0].role} {found.run.fallen[0].standing.state}", _RED
    elif found.run and (found.run.evidence.disputed or status != "passed"):
        state, colour = "disputed" if status == "passed" else status.replace("_", " "), _RED
    else:
        state = found.run.evidence.level if found.run else "recorded"
        colour = _COLOURS.get(state, _GREY)
    label = shorten(found.value.amount, 40) if found.value else paths.short(found.digest)
    image = page("badge.svg", view, label=label, state=state, colour=colour)
    return Response(image, 410 if found.standing.withheld else 200, mimetype="image/svg+xml")


@routes.get("/<hex:name>/referrers")
@of_a_record
def referrers(view: View, found: Dossier) -> str:
    listed = listing.records(view, RECORDS.also(referring_to(found.digest)), cursor())
    return page("records.html", view, title=f"What refers to {found.title}", listed=listed)


@routes.get("/<hex:name>/runs.csv")
@of_a_record
def runs_csv(view: View, found: Dossier) -> Response:
    where = listing.runs_of(view, found.digest)
    return tables.as_csv(view, listing.runs(view, where, cursor(), listing.MAX_PAGE))


def _citation(view: View, found: Dossier) -> Citation:
    return cite.citation(view, found, base_url(view), today())


def _gone(view: View, found: Dossier) -> ResponseReturnValue:
    return page("withheld.html", view, found=found), 410
