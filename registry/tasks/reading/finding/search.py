"""Finds runs by words, names, sizes and filters."""

from dataclasses import dataclass

from registry.adapters.index import conditions
from registry.adapters.index.answers import IndexedRecord
from registry.adapters.index.conditions import RECORDS, RUNS, Where, among, terms
from registry.adapters.index.sorting import Sort
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.rules.evidence.assessment import asks_for_verified
from registry.rules.questions.query import Query
from registry.rules.records.completeness import Caution, damaged
from registry.tasks.reading import found_replies
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.finding.meanings import rivals
from registry.tasks.reading.finding.understanding import understood
from registry.tasks.reading.lists import filters as filtering
from registry.tasks.reading.lists import listing, serving
from registry.tasks.reading.lists.filters import Filters
from registry.tasks.reading.lists.listing import PAGE, Brief, Page, Result
from registry.tasks.reading.lists.serving import ServingResult
from registry.tasks.reading.parts_json import cautions_json
from registry.tasks.reading.record.kinds import KINDS
from registry.tasks.reading.view import Ambiguous, View

SORTS = [sort.value for sort in Sort]
_SERVING_RUNS_SHOWN = 10


@dataclass(frozen=True)
class Found:
    runs: Page[Result]
    others: list[Brief]
    cautions: list[Caution]
    reading: Reading
    serving: Page[ServingResult]  # the first few

    def to_json(self) -> found_replies.SearchJson:
        return {
            **listing.runs_json(self.runs),
            "records": [other.to_json() for other in self.others],
            "cautions": cautions_json(self.cautions),
            "reading": self.reading.to_json(),
            "serving": serving.runs_json(self.serving),
        }


def search(
    view: View,
    text: str,
    filters: Filters,
    after: str | None = None,
    limit: int = PAGE,
    sort: str | None = None,
) -> Found:
    if sort and sort not in SORTS:
        raise BadInput(f"The sort must be one of {', '.join(SORTS)}.")
    named = exact(view, text)
    query = Query() if named else understood(view, text)
    where = matching_runs(view, query, filters)
    where = where.also(among(named)) if named else where
    runs = listing.runs(view, where, after, limit, Sort(sort) if sort else None)
    is_filtered = filters.given or asks_for_verified(filtering.levels_allowed(query, filters))
    others = [] if after or is_filtered else _other_matches(view, query, named)
    asks_for_serving = text.strip() or filters.given
    served = serving.matching(view, query, filters) if asks_for_serving and not named else []
    return Found(
        runs,
        others,
        [*view.shortcomings, *damaged(view.damage)],
        Reading(query, filters),
        serving.page(served, None, _SERVING_RUNS_SHOWN),
    )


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
        found = [listing.brief(view, digest) for digest in named]
        return [record for record in found if record.kind != Kind.RUN]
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
