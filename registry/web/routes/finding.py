"""The pages that answer a question: search, best, leaderboards and serving results."""

from flask import Blueprint, Response, redirect, request
from flask.typing import ResponseReturnValue

from registry.tasks.reading.lists import leaderboards
from registry.tasks.reading.lists.listing import MAX_ROWS
from registry.tasks.reading.service import ReadService
from registry.web.caching import reads
from registry.web.rendering import cursor, page, permalink, search_terms
from registry.web.routes import csv_tables

routes = Blueprint("finding", __name__)
_SERVING_RUNS_A_PAGE = 100


@routes.get("/search")
@reads
def search(read: ReadService) -> ResponseReturnValue:
    (query, filters), sort = search_terms(), request.args.get("sort")
    if not filters.given and len(named := read.named_outright(query)) == 1:
        return redirect(permalink(named[0]))
    found = read.search(query, filters, cursor(), sort=sort)
    context = {"query": query, "filters": filters.given, "choices": read.choices(), "sort": sort}
    return page("search.html", read, found=found, **context)


@routes.get("/search.csv")
@reads
def search_csv(read: ReadService) -> Response:
    (query, filters), sort = search_terms(), request.args.get("sort")
    found = read.search(query, filters, cursor(), MAX_ROWS, sort)
    return csv_tables.of_runs(read, found.runs.items, query, *filters.given.values())


@routes.get("/best")
@reads
def best(read: ReadService) -> ResponseReturnValue:
    query, filters = search_terms()
    if not filters.given and len(named := read.named_outright(query)) == 1:
        return redirect(permalink(named[0]))
    found = read.best(query, filters, cursor()) if query.strip() or filters.given else None
    context = {"query": query, "filters": filters.given, "choices": read.choices()}
    return page("best.html", read, found=found, caveat=leaderboards.CAVEAT, **context)


@routes.get("/leaderboards")
@reads
def boards(read: ReadService) -> str:
    return page("leaderboards.html", read, listed=read.boards(cursor()), caveat=leaderboards.CAVEAT)


@routes.get("/leaderboards/<hex:workload>/<card>/<mode>")
@reads
def board(read: ReadService, workload: str, card: str, mode: str) -> str:
    _, filters = search_terms()
    found = read.board(f"sha256:{workload}", card, mode, filters, cursor())
    context = {"filters": filters.given, "choices": read.choices(), "caveat": leaderboards.CAVEAT}
    return page("leaderboard.html", read, board=found, **context)


@routes.get("/leaderboards/<hex:workload>/<card>/<mode>/kernels.csv")
@reads
def board_csv(read: ReadService, workload: str, card: str, mode: str) -> Response:
    _, filters = search_terms()
    return csv_tables.of_board(
        read, read.board(f"sha256:{workload}", card, mode, filters, None, MAX_ROWS)
    )


@routes.get("/serving")
@reads
def serving(read: ReadService) -> str:
    query, filters = search_terms()
    is_asked = query.strip() or filters.given
    found, reading = read.serving_runs(query, filters, cursor()) if is_asked else (None, None)
    context = {"query": query, "filters": filters.given, "tables": read.serving_tables()}
    return page("serving.html", read, found=found, reading=reading, **context)


@routes.get("/serving.csv")
@reads
def serving_csv(read: ReadService) -> Response:
    query, filters = search_terms()
    found, _ = read.serving_runs(query, filters, None, MAX_ROWS)
    return csv_tables.of_serving_runs(read, found, query, *filters.given.values())


@routes.get("/serving/<hex:model>/<hex:workload>")
@reads
def serving_table(read: ReadService, model: str, workload: str) -> str:
    digests = f"sha256:{model}", f"sha256:{workload}"
    found = read.serving_table(*digests, cursor(), _SERVING_RUNS_A_PAGE)
    whole = found if found.items else read.serving_table(*digests, None, 1)
    return page("serving_table.html", read, found=found, table=whole.items[0].table)


@routes.get("/serving/<hex:model>/<hex:workload>/runs.csv")
@reads
def serving_table_csv(read: ReadService, model: str, workload: str) -> Response:
    found = read.serving_table(f"sha256:{model}", f"sha256:{workload}", None, MAX_ROWS)
    return csv_tables.of_serving_runs(read, found, found.items[0].table.title)
