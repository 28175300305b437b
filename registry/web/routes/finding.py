"""The pages that answer a question: search, best, leaderboards and serving results."""

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue

from registry.tasks.reading.finding import search
from registry.tasks.reading.finding.best import best
from registry.tasks.reading.lists import leaderboards, serving
from registry.tasks.reading.lists.filters import choices
from registry.tasks.reading.lists.listing import MAX_ROWS, PAGE
from registry.tasks.reading.view import View
from registry.web.caching import reads
from registry.web.rendering import cursor, page, permalink, search_terms
from registry.web.routes import csv_tables

routes = Blueprint("finding", __name__)
_SERVING_RUNS_A_PAGE = 100


@routes.get("/search")
@reads
def search_page(view: View) -> ResponseReturnValue:
    (query, filters), sort = search_terms(), request.args.get("sort")
    if not filters.given and len(named := search.exact(view, query)) == 1:
        return redirect(permalink(named[0]))
    results = search.search(view, query, filters, cursor(), sort=sort)
    context = {"query": query, "filters": filters.given, "choices": choices(view), "sort": sort}
    return page("search.html", view, matches=results, **context)


@routes.get("/search.csv")
@reads
def search_csv(view: View) -> Response:
    (query, filters), sort = search_terms(), request.args.get("sort")
    results = search.search(view, query, filters, cursor(), MAX_ROWS, sort)
    return csv_tables.of_runs(view, results.runs.items, query, *filters.given.values())


@routes.get("/best")
@reads
def best_page(view: View) -> ResponseReturnValue:
    query, filters = search_terms()
    if not filters.given and len(named := search.exact(view, query)) == 1:
        return redirect(permalink(named[0]))
    answer = best(view, query, filters, cursor()) if query.strip() or filters.given else None
    context = {"query": query, "filters": filters.given, "choices": choices(view)}
    return page("best.html", view, reply=answer, caveat=leaderboards.CAVEAT, **context)


@routes.get("/leaderboards")
@reads
def boards(view: View) -> str:
    return page(
        "leaderboards.html",
        view,
        listed=leaderboards.page_of_names(view, cursor(), PAGE),
        caveat=leaderboards.CAVEAT,
    )


@routes.get("/leaderboards/<hex:workload>/<card>/<mode>")
@reads
def board(view: View, workload: str, card: str, mode: str) -> str:
    name, (_, filters) = leaderboards.named(view, f"sha256:{workload}", card, mode), search_terms()
    filtered = search.board(view, name, filters, cursor())
    context = {"filters": filters.given, "choices": choices(view), "caveat": leaderboards.CAVEAT}
    return page("leaderboard.html", view, board=filtered, **context)


@routes.get("/leaderboards/<hex:workload>/<card>/<mode>/kernels.csv")
@reads
def board_csv(view: View, workload: str, card: str, mode: str) -> Response:
    name, (_, filters) = leaderboards.named(view, f"sha256:{workload}", card, mode), search_terms()
    return csv_tables.of_board(view, search.board(view, name, filters, None, MAX_ROWS))


@routes.get("/serving")
@reads
def serving_page(view: View) -> str:
    query, filters = search_terms()
    is_asked = query.strip() or filters.given
    asked = search.serving_runs(view, query, filters, cursor()) if is_asked else None
    context = {"query": query, "filters": filters.given, "tables": serving.tables(view)}
    return page(
        "serving.html",
        view,
        matches=asked and asked.runs,
        reading=asked and asked.reading,
        **context,
    )


@routes.get("/serving.csv")
@reads
def serving_csv(view: View) -> Response:
    query, filters = search_terms()
    runs = search.serving_runs(view, query, filters, None, MAX_ROWS).runs
    return csv_tables.of_serving_runs(view, runs, query, *filters.given.values())


@routes.get("/serving/<hex:model>/<hex:workload>")
@reads
def serving_table(view: View, model: str, workload: str) -> str:
    rows = serving.table(view, f"sha256:{model}", f"sha256:{workload}")
    cut = serving.page(rows, cursor(), _SERVING_RUNS_A_PAGE)
    return page("serving_table.html", view, table_page=cut, table=rows[0].table)


@routes.get("/serving/<hex:model>/<hex:workload>/runs.csv")
@reads
def serving_table_csv(view: View, model: str, workload: str) -> Response:
    page = serving.page(
        serving.table(view, f"sha256:{model}", f"sha256:{workload}"), None, MAX_ROWS
    )
    return csv_tables.of_serving_runs(view, page, page.items[0].table.title)
