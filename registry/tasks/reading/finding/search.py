"""Finds runs by words, names, sizes and filters."""

import re
from dataclasses import dataclass

from registry.adapters.index import conditions
from registry.adapters.index.answers import IndexedRecord
from registry.adapters.index.conditions import RECORDS, RUNS, Where, among, terms
from registry.adapters.index.sorting import Sort
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.format.replies import reply
from registry.rules.evidence.assessment import asks_for_verified
from registry.rules.questions.query import Query, parse
from registry.rules.records.completeness import Caution, damaged
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.finding.meanings import rivals
from registry.tasks.reading.finding.understanding import for_serving, understood
from registry.tasks.reading.lists import filters as filtering
from registry.tasks.reading.lists import leaderboards, listing, serving
from registry.tasks.reading.lists.filters import Filters
from registry.tasks.reading.lists.leaderboards import Board, BoardName
from registry.tasks.reading.lists.listing import PAGE, Brief, Page, Result
from registry.tasks.reading.lists.serving import ServingResult
from registry.tasks.reading.record.kinds import KINDS
from registry.tasks.reading.view import Ambiguous, View

SORTS = [sort.value for sort in Sort]
_SERVING_RUNS_SHOWN = 10


@reply("**runs runs=runs.items")
@dataclass(frozen=True)
class ServingRuns:
    runs: Page[ServingResult]


@reply("**runs runs=runs.items reading")
@dataclass(frozen=True)
class ServingSearch:
    runs: Page[ServingResult]
    reading: Reading


@reply("**runs runs=runs.items records=others cautions reading serving")
@dataclass(frozen=True)
class Search:
    runs: Page[Result]
    others: list[Brief]
    cautions: list[Caution]
    reading: Reading
    serving: ServingRuns  # the first few


def search(
    view: View,
    text: str,
    filters: Filters,
    after: str | None = None,
    limit: int = PAGE,
    sort: str | None = None,
) -> Search:
    if sort and sort not in SORTS:
        raise BadInput(f"The sort must be one of {', '.join(SORTS)}.")
    named = exact(view, text)
    of_a_commit = None if named else _of_a_commit(view, text)
    query = Query() if named or of_a_commit else understood(view, text)
    where = matching_runs(view, query, filters, of_a_commit or RUNS)
    where = where.also(among(named)) if named else where
    runs = listing.runs(view, where, after, limit, Sort(sort) if sort else None)
    is_filtered = filters.given or asks_for_verified(filtering.levels_allowed(query, filters))
    others = [] if after or is_filtered else _other_matches(view, query, named)
    asks_for_serving = text.strip() or filters.given
    served = (
        serving.matching(view, query, filters)
        if asks_for_serving and not (named or of_a_commit)
        else []
    )
    return Search(
        runs,
        others,
        [*view.shortcomings, *damaged(view.damage)],
        Reading(query, filters),
        ServingRuns(serving.page(served, None, _SERVING_RUNS_SHOWN)),
    )


def _of_a_commit(view: View, text: str) -> Where | None:
    """The runs of a library at a Git commit, if the text is the start of one that has some."""
    if not re.fullmatch("[0-9a-f]{7,40}", prefix := text.strip().lower()):
        return None
    where = RUNS.also(conditions.at_commit(prefix))
    return where if view.queries.has_any(where) else None


def serving_runs(
    view: View, text: str, filters: Filters, after: str | None, limit: int = PAGE
) -> ServingSearch:
    query = for_serving(view, text)
    runs = serving.page(serving.matching(view, query, filters), after, limit)
    return ServingSearch(runs, Reading(query, filters))


def has_runs_for(view: View, text: str) -> bool:
    return view.queries.has_any(matching_runs(view, parse(text), Filters()))


def narrowed(view: View, digest: str, text: str, filters: Filters) -> Where:
    """The runs that were measured with this record, and that match."""
    return matching_runs(view, understood(view, text), filters, listing.runs_of(view, digest))


def board(
    view: View, name: BoardName, filters: Filters, after: str | None, limit: int = PAGE
) -> Board:
    """A leaderboard with only the entries that pass the filters."""
    where, levels = (
        matching_runs(view, Query(), filters),
        filtering.levels_allowed(Query(), filters),
    )
    return leaderboards.board(view, name, where, levels, after, limit)


def exact(view: View, query: str) -> list[str]:
    """The records that the query names outright, as a digest, a permalink or a source's id."""
    try:
        return [view.resolve(query)] if query.strip() else []
    except Ambiguous as error:
        return error.digests
    except NotFound:
        return []


def matching_runs(view: View, query: Query, filters: Filters, where: Where = RUNS) -> Where:
    shared, sides = rivals(view, query)
    where = where.also(sides[0].condition | sides[1].condition) if sides else where
    if shared.words:
        where = filtering.having_words(view, where, " ".join(shared.words))
    parts = [*filtering.parts_of(view, query, filters), *filtering.size_parts(view, query)]
    return filtering.all_of(parts, where)


def _other_matches(view: View, query: Query, named: list[str], limit: int = 8) -> list[Brief]:
    """What the query finds besides runs. Their parts are left out: the runs stand for them."""
    if named:
        briefs = [listing.brief(view, digest) for digest in named]
        return [record for record in briefs if record.kind != Kind.RUN]
    words = " ".join(query.phrase)
    searches = [
        RECORDS.also(conditions.operation_called(query.name_keys)),
        *(conditions.matching(words, kind) for kind in Kind if KINDS[kind].searched),
    ]
    rows: dict[IndexedRecord, None] = {}
    for where in searches if terms(words) else ():
        if len(rows) < limit:
            rows |= dict.fromkeys(view.queries.page(listing.shown(view, where), None, limit))
    return listing.briefs(view, list(rows)[:limit])
