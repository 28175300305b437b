"""The pages that find and compare records."""

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue

from registry.format import paths
from registry.format.kinds import Kind
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp
from registry.tasks.reading import listing
from registry.tasks.reading import search as searching
from registry.tasks.reading.service import ReadService
from registry.web import tables
from registry.web.caching import reads
from registry.web.rendering import base_url, cursor, page, permalink, search_terms
from registry.web.site import site

routes = Blueprint("browsing", __name__)
_TITLES: dict[paths.Shelf, str] = {Kind.OPERATION: "Operations", Kind.STUDY: "Studies"}


@routes.get("/")
@reads
def home(read: ReadService) -> str:
    news = read.recent(site().place.git("The feed"), 6)
    status = read.status()
    kinds = [(paths.BY_VALUE[name], number) for name, number in status["records"].items()]
    return page(
        "home.html",
        read,
        status=status,
        kinds=kinds,
        news=news,
        studies=read.of_kind(Kind.STUDY, None, 6),
        cards=read.card_count(),
    )


@routes.get("/search")
@reads
def search(read: ReadService) -> ResponseReturnValue:
    query, filters = search_terms()
    if filters == searching.Filters() and len(named := read.named_outright(query)) == 1:
        return redirect(permalink(named[0]))
    choices = read.choices()
    found = read.search(query, filters, cursor())
    return page(
        "search.html", read, query=query, filters=vars(filters), choices=choices, found=found
    )


@routes.get("/search.csv")
@reads
def search_csv(read: ReadService) -> Response:
    query, filters = search_terms()
    return tables.as_csv(read, read.search(query, filters, cursor(), listing.MAX_PAGE).runs)


@routes.get("/kinds/<name>")
@reads
def kind(read: ReadService, name: str) -> str:
    shelf = listing.shelf_named(name)
    if shelf is Kind.RUN:
        return page("runs.html", read, title="Runs", runs=read.runs(cursor()), query={})
    title = _TITLES.get(shelf) or shelf.value[0].upper() + shelf.value[1:]
    return page("records.html", read, title=title, listed=read.of_kind(shelf, cursor()))


@routes.get("/groups/<hex:workload>/<hex:key>")
@reads
def group(read: ReadService, workload: str, key: str) -> str:
    table = read.group(f"sha256:{workload}", f"sha256:{key}", cursor(), 100)
    return page("group.html", read, table=table)


@routes.get("/groups/<hex:workload>/<hex:key>/runs.csv")
@reads
def group_csv(read: ReadService, workload: str, key: str) -> Response:
    table = read.group(f"sha256:{workload}", f"sha256:{key}", cursor(), listing.MAX_PAGE)
    return tables.as_csv(read, table.results)


@routes.get("/compare")
@reads
def compare(read: ReadService) -> str:
    names = [name for name in request.args.getlist("run") if name.strip()]
    found = read.compare(names) if len(names) > 1 else None
    return page("compare.html", read, names=names, found=found)


@routes.get("/cards")
@reads
def cards(read: ReadService) -> str:
    return page("named.html", read, title="Cards", path="/cards", listed=read.cards(cursor()))


@routes.get("/cards/<name>")
@reads
def card(read: ReadService, name: str) -> str:
    title, found = read.card_title(name), read.runs_on(name, cursor())
    return page("runs.html", read, title=title, runs=found, card=name, query={"card": title})


@routes.get("/sources")
@reads
def sources(read: ReadService) -> str:
    listed = read.sources(cursor())
    return page("named.html", read, title="Sources", path="/sources", listed=listed)


@routes.get("/sources/<name>")
@reads
def source(read: ReadService, name: str) -> str:
    found = read.source(name, cursor())
    context = {"title": found.title, "terms": found.terms, "query": {"source": name}}
    if found.records:
        return page("records.html", read, listed=found.records, **context)
    return page("runs.html", read, runs=found.runs, **context)


@routes.get("/signers")
@reads
def signers(read: ReadService) -> str:
    return page("signers.html", read, listed=read.signers(cursor()))


@routes.get("/signers/<hex:name>")
@reads
def signer(read: ReadService, name: str) -> str:
    known = read.signer(name)
    return page("signer.html", read, known=known, listed=read.signatures(name, cursor()))


@routes.get("/wanted")
@reads
def wanted_cards(read: ReadService) -> ResponseReturnValue:
    listed = read.cards(cursor())
    return page("named.html", read, title="Reruns wanted", path="/wanted", listed=listed)


@routes.get("/wanted/<name>")
@reads
def wanted_on_card(read: ReadService, name: str) -> str:
    title = read.card_title(name)
    return page("wanted.html", read, card=title, listed=read.wanted(name, cursor()))


@routes.get("/feed.atom")
@reads
def feed(read: ReadService) -> Response:
    repository = site().place.git("The feed")
    updated = repository.date_of(read.commit or "")
    text = page(
        "feed.xml", read, news=read.recent(repository), base=base_url(read), updated=updated
    )
    return Response(text, mimetype="application/atom+xml")


@routes.get(f"/{RUNNER_FILE}")
@reads
def runner(read: ReadService) -> Response:
    return Response(zipapp(), mimetype="application/octet-stream")
