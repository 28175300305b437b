"""The pages that list and compare records."""

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from registry.format import paths
from registry.format.kinds import Kind
from registry.format.text import markdown_code
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp
from registry.tasks.reading.lists import listing
from registry.tasks.reading.service import ReadService
from registry.web.caching import reads
from registry.web.rendering import PLAIN, base_url, command, cursor, page
from registry.web.routes import csv_tables
from registry.web.site import site

routes = Blueprint("browsing", __name__)
_TITLES: dict[paths.Shelf, str] = {Kind.OPERATION: "Operations", Kind.STUDY: "Studies"}
_QUESTIONS = ("softmax on h100", "square matmul", "gemm m=128 n=4096 k=4096 b200", "trimul h100")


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
        wanted=read.wanted_cards(None, 6),
        questions=_answerable_questions(read),
    )


def _answerable_questions(read: ReadService) -> list[str]:
    return [question for question in _QUESTIONS if read.has_runs_for(question)]


@routes.get("/terms")
@reads
def terms(read: ReadService) -> str:
    return page("terms.html", read)


@routes.get("/llms.txt")
@reads
def for_agents(read: ReadService) -> Response:
    """Markdown, so the registry's name is a code span and nothing is escaped as HTML."""
    context = {"name": markdown_code(read.settings.name), "base": base_url(read)}
    context["mcp"] = command("registry mcp")
    text = page("llms.txt", read, **{name: Markup(value) for name, value in context.items()})
    return Response(text, content_type=PLAIN)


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
    return page("group.html", read, table=table, history=read.history(table))


@routes.get("/groups/<hex:workload>/<hex:key>/runs.csv")
@reads
def group_csv(read: ReadService, workload: str, key: str) -> Response:
    table = read.group(f"sha256:{workload}", f"sha256:{key}", cursor(), listing.MAX_ROWS)
    listing.require_few_enough(table.results.total)
    return csv_tables.of_runs(read, table.results.items, table.title)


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


@routes.get("/cards/<name>/runs.csv")
@reads
def card_csv(read: ReadService, name: str) -> Response:
    return csv_tables.of_runs(read, read.runs_on(name, None, listing.MAX_ROWS).items, name)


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
    listed = read.wanted_cards(cursor())
    baselines = read.unmeasured_baselines(None)
    return page(
        "wanted_cards.html", read, title="Reruns wanted", listed=listed, baselines=baselines
    )


@routes.get("/wanted/<name>")
@reads
def wanted_on_card(read: ReadService, name: str) -> str:
    title = read.card_title(name)
    listed, baselines = read.wanted(name, cursor()), read.unmeasured_baselines(name)
    return page("wanted.html", read, card=title, listed=listed, baselines=baselines)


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
