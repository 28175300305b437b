"""The pages that find and compare records."""

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue

from registry.adapters.index.conditions import RUNS
from registry.format import paths
from registry.format.instants import today
from registry.format.kinds import Kind
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp
from registry.tasks.reading import groups, listing, overview
from registry.tasks.reading import search as searching
from registry.tasks.reading.recent import recent
from registry.tasks.reading.view import View
from registry.tasks.reading.wanted import wanted
from registry.web import tables
from registry.web.caching import reads
from registry.web.rendering import base_url, cursor, page, permalink, search_terms
from registry.web.site import site

routes = Blueprint("browsing", __name__)


@routes.get("/")
@reads
def home(view: View) -> str:
    news = recent(view, site().place.git("The feed"), 6)
    status = overview.status(view)
    kinds = [(paths.BY_VALUE[name], number) for name, number in status["records"].items()]
    return page(
        "home.html",
        view,
        status=status,
        kinds=kinds,
        news=news,
        cards=len(overview.cards_by_slug(view)),
    )


@routes.get("/search")
@reads
def search(view: View) -> ResponseReturnValue:
    query, filters = search_terms()
    if filters == searching.Filters() and len(named := searching.exact(view, query)) == 1:
        return redirect(permalink(named[0]))
    choices = searching.choices(view)
    found = searching.search(view, query, filters, cursor())
    return page(
        "search.html", view, query=query, filters=vars(filters), choices=choices, found=found
    )


@routes.get("/search.csv")
@reads
def search_csv(view: View) -> Response:
    where = searching.matching_runs(view, *search_terms())
    return tables.as_csv(view, listing.runs(view, where, cursor(), listing.MAX_PAGE))


@routes.get("/kinds/<name>")
@reads
def kind(view: View, name: str) -> str:
    shelf = listing.shelf_named(name)
    if shelf is Kind.RUN:
        return page(
            "runs.html", view, title="Runs", runs=listing.runs(view, RUNS, cursor()), query={}
        )
    title = "Operations" if shelf is Kind.OPERATION else shelf.value[0].upper() + shelf.value[1:]
    return page("records.html", view, title=title, listed=listing.of_kind(view, shelf, cursor()))


@routes.get("/groups/<hex:workload>/<hex:key>")
@reads
def group(view: View, workload: str, key: str) -> str:
    table = groups.table(view, f"sha256:{workload}", f"sha256:{key}", cursor(), 100)
    return page("group.html", view, table=table)


@routes.get("/groups/<hex:workload>/<hex:key>/runs.csv")
@reads
def group_csv(view: View, workload: str, key: str) -> Response:
    table = groups.table(view, f"sha256:{workload}", f"sha256:{key}", cursor(), listing.MAX_PAGE)
    return tables.as_csv(view, table.results)


@routes.get("/compare")
@reads
def compare(view: View) -> str:
    names = [name for name in request.args.getlist("run") if name.strip()]
    found = groups.compare(view, names, today()) if len(names) > 1 else None
    return page("compare.html", view, names=names, found=found)


@routes.get("/cards")
@reads
def cards(view: View) -> str:
    return page(
        "named.html", view, title="Cards", path="/cards", listed=overview.cards(view, cursor())
    )


@routes.get("/cards/<name>")
@reads
def card(view: View, name: str) -> str:
    title, runs = overview.card_names(view, name)[0], overview.on_card(view, name)
    found = listing.runs(view, runs, cursor())
    return page("runs.html", view, title=title, runs=found, card=name, query={"card": title})


@routes.get("/sources")
@reads
def sources(view: View) -> str:
    listed = overview.sources(view, cursor())
    return page("named.html", view, title="Sources", path="/sources", listed=listed)


@routes.get("/sources/<name>")
@reads
def source(view: View, name: str) -> str:
    found = overview.source(view, name, cursor())
    context = {"title": found.title, "terms": found.terms, "query": {"source": name}}
    if found.records:
        return page("records.html", view, listed=found.records, **context)
    return page("runs.html", view, runs=found.runs, **context)


@routes.get("/signers")
@reads
def signers(view: View) -> str:
    return page("signers.html", view, listed=overview.signers(view, cursor()))


@routes.get("/signers/<hex:name>")
@reads
def signer(view: View, name: str) -> str:
    known = overview.signer(view, name)
    return page("signer.html", view, known=known, listed=overview.signatures(view, name, cursor()))


@routes.get("/wanted")
@reads
def wanted_cards(view: View) -> ResponseReturnValue:
    listed = overview.cards(view, cursor())
    return page("named.html", view, title="Reruns wanted", path="/wanted", listed=listed)


@routes.get("/wanted/<name>")
@reads
def wanted_on_card(view: View, name: str) -> str:
    title = overview.card_names(view, name)[0]
    return page("wanted.html", view, card=title, listed=wanted(view, name, cursor()))


@routes.get("/feed.atom")
@reads
def feed(view: View) -> Response:
    repository = site().place.git("The feed")
    updated = repository.date_of(view.commit or "")
    text = page(
        "feed.xml", view, news=recent(view, repository), base=base_url(view), updated=updated
    )
    return Response(text, mimetype="application/atom+xml")


@routes.get(f"/{RUNNER_FILE}")
@reads
def runner(view: View) -> Response:
    return Response(zipapp(), mimetype="application/octet-stream")
