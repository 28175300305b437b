"""The JSON API for reads. A record's own JSON is at its permalink."""

from flask import Blueprint, Response, current_app, request

from registry.format.text import slug
from registry.tasks.reading import found_replies, replies
from registry.tasks.reading.finding.best import ANSWERS_A_PAGE
from registry.tasks.reading.finding.search import SORTS
from registry.tasks.reading.lists import serving
from registry.tasks.reading.lists.filters import MEANINGS
from registry.tasks.reading.lists.listing import MAX_PAGE, records_json, runs_json, shelf_named
from registry.tasks.reading.service import ReadService
from registry.web import openapi
from registry.web.caching import reads
from registry.web.openapi import Parameter, described
from registry.web.rendering import as_json, cursor, limit, page, search_terms
from registry.web.replies import HealthJson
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
def reference(read: ReadService) -> str:
    return page("api.html", read, paths=openapi.description(current_app)["paths"])


@routes.get("/openapi.json")
@reads
def description(read: ReadService) -> Response:
    servers = [{"url": request.script_root or "/"}]
    return as_json(openapi.description(current_app) | {"servers": servers})


@routes.get("/api/status")
@reads
@described("The commit served, and its totals")
def status(read: ReadService) -> replies.StatusJson:
    return read.status()


@routes.get("/api/search")
@reads
@described("Search runs", _WORDS, *_FILTERS, _SORT, _AFTER, _LIMIT)
def search(read: ReadService) -> found_replies.SearchJson:
    query, filters = search_terms()
    return read.search(query, filters, cursor(), limit(), request.args.get("sort")).to_json()


@routes.get("/api/best")
@reads
@described("The winner of each comparison group that matches", _QUESTION, *_FILTERS, _AFTER, _LIMIT)
def best(read: ReadService) -> found_replies.BestJson:
    query, filters = search_terms()
    return read.best(query, filters, cursor(), limit(ANSWERS_A_PAGE)).to_json()


@routes.get("/api/serving")
@reads
@described("Serving runs, each with its rank in its cohort", _QUESTION, *_FILTERS, _AFTER, _LIMIT)
def serving_runs(read: ReadService) -> found_replies.ServingSearchJson:
    found, reading = read.serving_runs(*search_terms(), cursor(), limit())
    return {**serving.runs_json(found), "reading": reading.to_json()}


@routes.get("/api/leaderboards")
@reads
@described("The leaderboards", _AFTER, _LIMIT)
def boards(read: ReadService) -> found_replies.BoardsJson:
    found = read.boards(cursor(), limit())
    return {**found.head(), "leaderboards": [name.to_json() for name in found.items]}


@routes.get("/api/leaderboards/<hex:workload>/<card>/<mode>")
@reads
@described("Kernels by their signed speed-up", *_FILTERS, _AFTER, _LIMIT)
def board(read: ReadService, workload: str, card: str, mode: str) -> found_replies.BoardJson:
    _, filters = search_terms()
    return read.board(f"sha256:{workload}", card, mode, filters, cursor(), limit()).to_json()


@routes.get("/api/kinds/<name>")
@reads
@described("The records of one kind", _AFTER, _LIMIT)
def kind(read: ReadService, name: str) -> replies.RecordsJson:
    return records_json(read.of_kind(shelf_named(name), cursor(), limit()))


@routes.get("/api/records/<hex:name>/referrers")
@reads
@described("What refers to a record", _AFTER, _LIMIT)
def referrers(read: ReadService, name: str) -> replies.RecordsJson:
    return records_json(read.referrers(name, cursor(), limit()))


@routes.get("/api/records/<hex:name>/runs")
@reads
@described("The runs measured with a record", _AFTER, _LIMIT)
def runs(read: ReadService, name: str) -> replies.RunsJson:
    return runs_json(read.runs_of(name, cursor(), limit()))


@routes.get("/api/records/<hex:name>/groups")
@reads
@described("Those runs, by comparison group", _AFTER)
def tables(read: ReadService, name: str) -> replies.GroupsJson:
    found = read.groups_of(name, cursor())
    return {**found.head(), "groups": [table.to_json() for table in found.items]}


@routes.get("/api/groups/<hex:workload>/<hex:key>")
@reads
@described("One comparison group, with its history of records", _AFTER, _LIMIT)
def group(read: ReadService, workload: str, key: str) -> replies.WholeGroupJson:
    table = read.group(f"sha256:{workload}", f"sha256:{key}", cursor(), limit())
    return {**table.to_json(), "history": [record.to_json() for record in read.history(table)]}


@routes.get("/api/compare")
@reads
@described("Runs side by side", _COMPARED)
def compare(read: ReadService) -> replies.ComparisonJson:
    return read.compare(request.args.getlist("run")).to_json()


@routes.get("/api/cards")
@reads
@described("The cards", _AFTER, _LIMIT)
def cards(read: ReadService) -> replies.CardsJson:
    found = read.cards(cursor(), limit())
    return {**found.head(), "cards": [card.to_json() for card in found.items]}


@routes.get("/api/sources")
@reads
@described("The sources", _AFTER, _LIMIT)
def sources(read: ReadService) -> replies.SourcesJson:
    found = read.sources(cursor(), limit())
    return {**found.head(), "sources": [source.to_json() for source in found.items]}


@routes.get("/api/signers")
@reads
@described("The signers", _AFTER, _LIMIT)
def signers(read: ReadService) -> replies.SignersJson:
    found = read.signers(cursor(), limit())
    return {**found.head(), "signers": [signer.to_json() for signer in found.items]}


@routes.get("/api/signers/<hex:name>")
@reads
@described("A signer's attestations", _AFTER, _LIMIT)
def signer(read: ReadService, name: str) -> replies.SignedRecordsJson:
    return {**read.signer(name).to_json(), **records_json(read.signed_by(name, cursor(), limit()))}


@routes.get("/api/wanted/<name>")
@reads
@described("The runs on a card that most need a rerun", _AFTER, _LIMIT)
def wanted(read: ReadService, name: str) -> replies.WantedJson:
    found = read.wanted(slug(name), cursor(), limit())
    return {**found.head(), "runs": [run.to_json() for run in found.items]}


@routes.get("/api/recent")
@reads
@described("What was added lately")
def recent(read: ReadService) -> replies.RecentJson:
    return {"entries": [news.to_json() for news in read.recent(site().place.git("The feed"))]}


@routes.get("/healthz")
@described("Whether main is what is served, and if not, why")
def health() -> tuple[HealthJson, int, dict[str, str]]:
    """200 while anything is served: a load balancer should not drop a server for a bad commit."""
    live = live_site()
    commit, follower = live.commit(), live.follower
    reason = follower.refusal or follower.forge_problem
    found = HealthJson(status="stale" if reason else "ok", commit=commit, reason=reason)
    return found, 200, {"Cache-Control": "no-store"}
