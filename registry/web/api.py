"""The JSON API for reads. A record's own JSON is at its permalink."""

from flask import Blueprint, Response, request

from registry.adapters.index.conditions import RECORDS, referring_to
from registry.format.instants import instant, today
from registry.format.text import slug
from registry.tasks.reading import groups, listing, overview
from registry.tasks.reading import search as searching
from registry.tasks.reading.recent import recent
from registry.tasks.reading.view import View
from registry.tasks.reading.wanted import wanted
from registry.web import openapi
from registry.web.caching import reads
from registry.web.rendering import as_json, cursor, limit, page, search_terms
from registry.web.site import live_site, site

routes = Blueprint("api", __name__)


@routes.get("/healthz")
def health() -> Response:
    """200 while anything is served: a load balancer should not drop a server for a bad commit."""
    live = live_site()
    commit, follower = live.commit(), live.follower
    reason = follower.refusal or follower.forge_problem
    response = as_json({"status": "stale" if reason else "ok", "commit": commit, "reason": reason})
    response.headers["Cache-Control"] = "no-store"
    return response


@routes.get("/api")
@reads
def reference(view: View) -> str:
    return page("api.html", view, paths=openapi.description()["paths"])


@routes.get("/openapi.json")
@reads
def description(view: View) -> Response:
    return as_json(openapi.description() | {"servers": [{"url": request.script_root or "/"}]})


@routes.get("/api/status")
@reads
def status(view: View) -> Response:
    return as_json(overview.status(view))


@routes.get("/api/search")
@reads
def search(view: View) -> Response:
    return as_json(searching.search(view, *search_terms(), cursor(), limit()).to_json())


@routes.get("/api/kinds/<name>")
@reads
def kind(view: View, name: str) -> Response:
    found = listing.of_kind(view, listing.shelf_named(name), cursor(), limit())
    return as_json(found.to_json("records"))


@routes.get("/api/records/<hex:name>/referrers")
@reads
def referrers(view: View, name: str) -> Response:
    where = RECORDS.also(referring_to(view.resolve(name)))
    return as_json(listing.records(view, where, cursor(), limit()).to_json("records"))


@routes.get("/api/records/<hex:name>/runs")
@reads
def runs(view: View, name: str) -> Response:
    where = listing.runs_of(view, view.resolve(name))
    return as_json(listing.runs(view, where, cursor(), limit()).to_json("runs"))


@routes.get("/api/records/<hex:name>/groups")
@reads
def tables(view: View, name: str) -> Response:
    where = listing.runs_of(view, view.resolve(name))
    return as_json(groups.tables(view, where, cursor()).to_json("groups"))


@routes.get("/api/groups/<hex:workload>/<hex:key>")
@reads
def group(view: View, workload: str, key: str) -> Response:
    return as_json(
        groups.table(view, f"sha256:{workload}", f"sha256:{key}", cursor(), limit()).to_json()
    )


@routes.get("/api/compare")
@reads
def compare(view: View) -> Response:
    return as_json(groups.compare(view, request.args.getlist("run"), today()).to_json())


@routes.get("/api/cards")
@reads
def cards(view: View) -> Response:
    return as_json(overview.cards(view, cursor(), limit()).to_json("cards"))


@routes.get("/api/sources")
@reads
def sources(view: View) -> Response:
    return as_json(overview.sources(view, cursor(), limit()).to_json("sources"))


@routes.get("/api/signers")
@reads
def signers(view: View) -> Response:
    return as_json(overview.signers(view, cursor(), limit()).to_json("signers"))


@routes.get("/api/signers/<hex:name>")
@reads
def signer(view: View, name: str) -> Response:
    known = overview.signer(view, name).to_json()
    signed = listing.records(view, overview.signed_by(name), cursor(), limit())
    return as_json(known | signed.to_json("records"))


@routes.get("/api/wanted/<name>")
@reads
def wanted_on_card(view: View, name: str) -> Response:
    return as_json(wanted(view, slug(name), cursor(), limit()).to_json("runs"))


@routes.get("/api/recent")
@reads
def news(view: View) -> Response:
    found = recent(view, site().place.git("The feed"))
    return as_json({"entries": [vars(entry) | {"when": instant(entry.when)} for entry in found]})
