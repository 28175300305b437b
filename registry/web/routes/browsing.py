"""The pages that list and compare records."""

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from registry.format import paths
from registry.format.kinds import Kind
from registry.format.text import markdown_code
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp
from registry.tasks.reading import comparing
from registry.tasks.reading.charts import roofline
from registry.tasks.reading.finding import search
from registry.tasks.reading.lists import groups, listing, overview, recent, wanted
from registry.tasks.reading.view import View
from registry.web.caching import reads
from registry.web.rendering import PLAIN, base_url, command, cursor, page
from registry.web.routes import csv_tables
from registry.web.site import site

routes = Blueprint("browsing", __name__)
_TITLES: dict[paths.Shelf, str] = {Kind.OPERATION: "Operations", Kind.STUDY: "Studies"}
_QUESTIONS = ("softmax on h100", "square matmul", "gemm m=128 n=4096 k=4096 b200", "trimul h100")


@routes.get("/")
@reads
def home(view: View) -> str:
    news = recent.recent(view, site().place.git("The feed"), 6)
    status = overview.totals(view)
    return page(
        "home.html",
        view,
        status=status,
        news=news,
        studies=listing.of_kind(view, Kind.STUDY, None, 6),
        cards=len(overview.cards_by_slug(view)),
        wanted=wanted.cards(view, None, 6),
        questions=_answerable_questions(view),
    )


def _answerable_questions(view: View) -> list[str]:
    return [question for question in _QUESTIONS if search.has_runs_for(view, question)]


@routes.get("/terms")
@reads
def terms(view: View) -> str:
    return page("terms.html", view)


@routes.get("/llms.txt")
@reads
def for_agents(view: View) -> Response:
    """Markdown, so the registry's name is a code span and nothing is escaped as HTML."""
    context = {"name": markdown_code(view.records.settings.name), "base": base_url(view)}
    context["mcp"] = command("registry mcp")
    text = page("llms.txt", view, **{name: Markup(value) for name, value in context.items()})
    return Response(text, content_type=PLAIN)


@routes.get("/kinds/<name>")
@reads
def kind(view: View, name: str) -> str:
    shelf = listing.shelf_named(name)
    if shelf is Kind.RUN:
        return page(
            "runs.html", view, title="Runs", runs=listing.runs(view, after=cursor()), query={}
        )
    title = _TITLES.get(shelf) or shelf.value[0].upper() + shelf.value[1:]
    return page("records.html", view, title=title, listed=listing.of_kind(view, shelf, cursor()))


@routes.get("/groups/<hex:workload>/<hex:key>")
@reads
def group(view: View, workload: str, key: str) -> str:
    table = groups.table(view, f"sha256:{workload}", f"sha256:{key}", cursor(), 100)
    return page("group.html", view, table=table, history=groups.history(view, table.group))


@routes.get("/groups/<hex:workload>/<hex:key>/runs.csv")
@reads
def group_csv(view: View, workload: str, key: str) -> Response:
    table = groups.table(view, f"sha256:{workload}", f"sha256:{key}", cursor(), listing.MAX_ROWS)
    listing.require_few_enough(table.results.total)
    return csv_tables.of_runs(view, table.results.items, table.title)


@routes.get("/compare")
@reads
def compare(view: View) -> str:
    names = [name for name in request.args.getlist("run") if name.strip()]
    comparison = comparing.compare(view, names) if len(names) > 1 else None
    return page("compare.html", view, names=names, comparison=comparison)


@routes.get("/cards")
@reads
def cards(view: View) -> str:
    return page(
        "named.html", view, title="Cards", path="/cards", listed=overview.cards(view, cursor())
    )


@routes.get("/cards/<name>")
@reads
def card(view: View, name: str) -> str:
    title, cut = (
        overview.card_names(view, name)[0],
        listing.runs(view, overview.on_card(view, name), cursor()),
    )
    is_apart = not cursor() and roofline.is_slow(view, name)
    return page(
        "runs.html",
        view,
        title=title,
        runs=cut,
        card=name,
        roofline=None if cursor() or is_apart else roofline.of_card(view, name),
        roofline_is_apart=is_apart,
        query={"card": title},
    )


@routes.get("/cards/<name>/runs.csv")
@reads
def card_csv(view: View, name: str) -> Response:
    return csv_tables.of_runs(
        view, listing.runs(view, overview.on_card(view, name), None, listing.MAX_ROWS).items, name
    )


@routes.get("/sources")
@reads
def sources(view: View) -> str:
    listed = overview.sources(view, cursor())
    return page("named.html", view, title="Sources", path="/sources", listed=listed)


@routes.get("/sources/<name>")
@reads
def source(view: View, name: str) -> str:
    listed = overview.source(view, name, cursor())
    context = {"title": listed.title, "terms": listed.terms, "query": {"source": name}}
    if listed.records:
        return page("records.html", view, listed=listed.records, **context)
    return page("runs.html", view, runs=listed.runs, **context)


@routes.get("/signers")
@reads
def signers(view: View) -> str:
    return page("signers.html", view, listed=overview.signers(view, cursor()))


@routes.get("/signers/<hex:name>")
@reads
def signer(view: View, name: str) -> str:
    known = overview.signer(view, name)
    return page(
        "signer.html", view, known=known, listed=overview.signatures_by(view, name, cursor())
    )


@routes.get("/wanted")
@reads
def wanted_cards(view: View) -> ResponseReturnValue:
    listed = wanted.cards(view, cursor())
    baselines = wanted.count_unmeasured_on(view, None)
    return page(
        "wanted_cards.html",
        view,
        title="Reruns wanted",
        listed=listed,
        baselines=baselines,
        studies=wanted.published_claims(view, None),
    )


@routes.get("/wanted/<name>")
@reads
def wanted_on_card(view: View, name: str) -> str:
    title = overview.card_names(view, name)[0]
    listed, baselines = wanted.wanted(view, name, cursor()), wanted.count_unmeasured_on(view, name)
    return page(
        "wanted.html",
        view,
        card=title,
        listed=listed,
        baselines=baselines,
        studies=wanted.published_claims(view, name),
    )


@routes.get("/feed.atom")
@reads
def feed(view: View) -> Response:
    repository = site().place.git("The feed")
    updated = repository.date_of(view.commit or "")
    text = page(
        "feed.xml", view, news=recent.recent(view, repository), base=base_url(view), updated=updated
    )
    return Response(text, mimetype="application/atom+xml")


@routes.get(f"/{RUNNER_FILE}")
@reads
def runner(view: View) -> Response:
    return Response(zipapp(), mimetype="application/octet-stream")
