"""The JSON API for reads. A record's own JSON is at its permalink."""

from typing import Literal, NamedTuple

from flask import Blueprint, Response, current_app, request

from registry.format.replies import reply
from registry.format.text import slug
from registry.tasks.reading import comparing
from registry.tasks.reading.charts import history, roofline
from registry.tasks.reading.finding import search
from registry.tasks.reading.finding.best import ANSWERS_A_PAGE, best
from registry.tasks.reading.finding.best_reply import Best
from registry.tasks.reading.finding.search import SORTS
from registry.tasks.reading.lists import groups, leaderboards, listing, overview, recent, wanted
from registry.tasks.reading.lists.filters import MEANINGS
from registry.tasks.reading.lists.listing import MAX_PAGE, Brief, Page, Result
from registry.tasks.reading.view import View
from registry.web import openapi
from registry.web.caching import reads
from registry.web.openapi import Parameter, described
from registry.web.rendering import as_json, cursor, limit, page, search_terms
from registry.web.site import live_site, site

routes = Blueprint("api", __name__)
_AFTER = Parameter("after", "The `next` of the page before")
_LIMIT = Parameter(
    "limit", "The size of a page", {"type": "integer", "minimum": 1, "maximum": MAX_PAGE}
)
_QUESTION = Parameter("q", "Words, a card, a dtype, a shape (64x4096) and axes (m=128)")
_WORDS = Parameter("q", f"{_QUESTION.meaning}; or a digest, a permalink or an external id")
_FILTERS = [Parameter(name, f"A filter: {meaning}") for name, meaning in MEANINGS.items()]
_SORT = Parameter("sort", "The order; by title if not given", {"type": "string", "enum": SORTS})
_COMPARED = Parameter(
    "run", "From two to eight digests", {"type": "array", "items": {"type": "string"}}
)


@routes.get("/api")
@reads
def reference(view: View) -> str:
    return page("api.html", view, paths=openapi.description(current_app)["paths"])


@routes.get("/openapi.json")
@reads
def description(view: View) -> Response:
    servers = [{"url": request.script_root or "/"}]
    return as_json(openapi.description(current_app) | {"servers": servers})


@reply("**table history")
class WholeGroup(NamedTuple):
    table: groups.Table
    history: list[groups.Record]


@reply("**signer **signed records=signed.items")
class SignedRecords(NamedTuple):
    signer: overview.KnownSigner
    signed: Page[Brief]


@reply("entries")
class Recent(NamedTuple):
    entries: list[recent.News]


@reply("status commit reason")
class Health(NamedTuple):
    status: Literal["ok", "stale"]
    commit: str
    reason: str | None


@routes.get("/api/status")
@reads
@described("The commit served, and its totals")
def status(view: View) -> overview.Totals:
    return overview.totals(view)


@routes.get("/api/search")
@reads
@described("Search runs", _WORDS, *_FILTERS, _SORT, _AFTER, _LIMIT)
def search_runs(view: View) -> search.Search:
    return search.search(view, *search_terms(), cursor(), limit(), request.args.get("sort"))


@routes.get("/api/best")
@reads
@described("The winner of each comparison group that matches", _QUESTION, *_FILTERS, _AFTER, _LIMIT)
def winners(view: View) -> Best:
    return best(view, *search_terms(), cursor(), limit(ANSWERS_A_PAGE))


@routes.get("/api/serving")
@reads
@described("Serving runs, each with its rank in its cohort", _QUESTION, *_FILTERS, _AFTER, _LIMIT)
def serving_runs(view: View) -> search.ServingSearch:
    return search.serving_runs(view, *search_terms(), cursor(), limit())


@routes.get("/api/leaderboards")
@reads
@described("The leaderboards", _AFTER, _LIMIT, items="leaderboards")
def boards(view: View) -> Page[leaderboards.BoardName]:
    return leaderboards.page_of_names(view, cursor(), limit())


@routes.get("/api/leaderboards/<hex:workload>/<card>/<mode>")
@reads
@described("Kernels by their signed speed-up", *_FILTERS, _AFTER, _LIMIT)
def board(view: View, workload: str, card: str, mode: str) -> leaderboards.Board:
    name, (_, filters) = leaderboards.named(view, f"sha256:{workload}", card, mode), search_terms()
    return search.board(view, name, filters, cursor(), limit())


@routes.get("/api/history/<name>")
@reads
@described("A library's function over its commits")
def function_history(view: View, name: str) -> history.History:
    return history.history(view, name)


@routes.get("/api/cards/<name>/room")
@reads
@described("The problems that are furthest from a card's limit")
def room(view: View, name: str) -> roofline.Roofline:
    return roofline.asked_for(view, name)


@routes.get("/api/kinds/<name>")
@reads
@described("The records of one kind", _AFTER, _LIMIT, items="records")
def kind(view: View, name: str) -> Page[Brief]:
    return listing.of_kind(view, listing.shelf_named(name), cursor(), limit())


@routes.get("/api/records/<hex:name>/referrers")
@reads
@described("What refers to a record", _AFTER, _LIMIT, items="records")
def referrers(view: View, name: str) -> Page[Brief]:
    return listing.referrers(view, view.resolve(name), cursor(), limit())


@routes.get("/api/records/<hex:name>/runs")
@reads
@described("The runs measured with a record", _AFTER, _LIMIT, items="runs")
def runs(view: View, name: str) -> Page[Result]:
    return listing.runs(view, listing.runs_of(view, view.resolve(name)), cursor(), limit())


@routes.get("/api/records/<hex:name>/groups")
@reads
@described("Those runs, by comparison group", _AFTER, items="groups")
def tables(view: View, name: str) -> Page[groups.Table]:
    return groups.tables(view, listing.runs_of(view, view.resolve(name)), cursor())


@routes.get("/api/groups/<hex:workload>/<hex:key>")
@reads
@described("One comparison group, with its history of records", _AFTER, _LIMIT)
def group(view: View, workload: str, key: str) -> WholeGroup:
    table = groups.table(view, f"sha256:{workload}", f"sha256:{key}", cursor(), limit())
    return WholeGroup(table, groups.history(view, table.group))


@routes.get("/api/compare")
@reads
@described("Runs side by side", _COMPARED)
def compare(view: View) -> comparing.Comparison:
    return comparing.compare(view, request.args.getlist("run"))


@routes.get("/api/cards")
@reads
@described("The cards", _AFTER, _LIMIT, items="cards")
def cards(view: View) -> Page[overview.Named]:
    return overview.cards(view, cursor(), limit())


@routes.get("/api/sources")
@reads
@described("The sources", _AFTER, _LIMIT, items="sources")
def sources(view: View) -> Page[overview.Named]:
    return overview.sources(view, cursor(), limit())


@routes.get("/api/signers")
@reads
@described("The signers", _AFTER, _LIMIT, items="signers")
def signers(view: View) -> Page[overview.KnownSigner]:
    return overview.signers(view, cursor(), limit())


@routes.get("/api/signers/<hex:name>")
@reads
@described("A signer's attestations", _AFTER, _LIMIT)
def signer(view: View, name: str) -> SignedRecords:
    known = overview.signer(view, name)
    return SignedRecords(known, listing.records(view, overview.signed_by(name), cursor(), limit()))


@routes.get("/api/wanted/<name>")
@reads
@described("The runs on a card that most need a rerun", _AFTER, _LIMIT, items="runs")
def wanted_on_card(view: View, name: str) -> Page[wanted.Wanted]:
    return wanted.wanted(view, slug(name), cursor(), limit())


@routes.get("/api/recent")
@reads
@described("What was added lately")
def news(view: View) -> Recent:
    return Recent(recent.recent(view, site().place.git("The feed")))


@routes.get("/healthz")
@described("Whether main is what is served, and if not, why")
def health() -> tuple[Health, int, dict[str, str]]:
    """200 while anything is served: a load balancer should not drop a server for a bad commit."""
    live = live_site()
    commit, follower = live.commit(), live.follower
    reason = follower.refusal or follower.forge_problem
    state = Health(status="stale" if reason else "ok", commit=commit, reason=reason)
    return state, 200, {"Cache-Control": "no-store"}
