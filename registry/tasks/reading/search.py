"""Finds runs by words, names and filters."""

from dataclasses import dataclass, fields

from registry.adapters.index import conditions
from registry.adapters.index.answers import IndexedRecord
from registry.adapters.index.conditions import RECORDS, RUNS, Where, among, terms
from registry.adapters.index.queries import Choices
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.rules.completeness import Caution, damaged
from registry.rules.conventions import CANDIDATES, MODES
from registry.rules.evidence import Level
from registry.tasks.reading import listing, replies, standing
from registry.tasks.reading.kinds import KINDS
from registry.tasks.reading.listing import PAGE, Brief, Page, Result
from registry.tasks.reading.parts_json import cautions_json
from registry.tasks.reading.view import Ambiguous, View


@dataclass(frozen=True)
class Filters:
    card: str | None = None
    family: str | None = None
    dtype: str | None = None
    mode: str | None = None
    evidence: str | None = None
    status: str | None = None
    source: str | None = None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]


@dataclass(frozen=True)
class Found:
    runs: Page[Result]
    others: list[Brief]
    cautions: list[Caution]

    def to_json(self) -> replies.SearchJson:
        return {
            **listing.runs_json(self.runs),
            "records": [other.to_json() for other in self.others],
            "cautions": cautions_json(self.cautions),
        }


def search(
    view: View, query: str, filters: Filters, after: str | None = None, limit: int = PAGE
) -> Found:
    others = [] if after or filters != Filters() else other_matches(view, query)
    runs = listing.runs(view, matching_runs(view, query, filters), after, limit)
    return Found(runs, others, [*view.shortcomings, *damaged(view.damage)])


def exact(view: View, query: str) -> list[str]:
    """The records that the query names outright, as a digest, a permalink or a source's id."""
    try:
        return [view.resolve(query)] if query.strip() else []
    except Ambiguous as error:
        return error.digests
    except NotFound:
        return []


def matching_runs(view: View, query: str, filters: Filters) -> Where:
    where = RUNS
    if named := exact(view, query):
        where = where.also(among(named))
    elif query.strip() and not terms(query):
        where = where.also(among([]))
    else:
        for term in terms(query):
            where = where.also(conditions.with_word(term))
    if filters.family:
        where = where.also(conditions.in_family(filters.family.lower()))
    if filters.dtype:
        where = where.also(conditions.with_dtype(filters.dtype.lower()))
    if filters.status:
        where = where.also(conditions.with_status(filters.status.lower()))
    if filters.mode:
        interface = MODES.get(filters.mode, filters.mode)
        interfaces = CANDIDATES if filters.mode == "candidate" else (interface,)
        where = where.also(conditions.with_interface(*interfaces))
    if filters.source:
        where = where.also(conditions.from_source(filters.source))
    if filters.card:
        where = where.also(conditions.on_cards(cards_like(view, filters.card)))
    if filters.evidence:
        if filters.evidence not in list(Level):
            raise BadInput(f"The evidence level must be one of {', '.join(Level)}.")
        levels = standing.levels(view)
        chosen = [digest for digest, level in levels.items() if level == filters.evidence]
        reported = filters.evidence == Level.REPORTED
        where = where.also(~among(levels) if reported else among(chosen))
    return where


def cards_like(view: View, text: str) -> list[str]:
    """The card of that name, or else all whose names hold its words: `h100` gives each H100."""
    cards = view.queries.choices(Choices.CARDS)
    words = set(text.lower().replace("-", " ").split())
    close = [card for card in cards if words <= set(card.lower().replace("-", " ").split())]
    return [text] if text in cards else close


def other_matches(view: View, query: str, limit: int = 8) -> list[Brief]:
    """What the query finds besides runs. Their parts are left out: the runs stand for them."""
    if named := exact(view, query):
        found = [listing.brief(view, digest) for digest in named]
        return [record for record in found if record.kind != Kind.RUN]
    kinds = [kind for kind in Kind if KINDS[kind].searched]
    rows: list[IndexedRecord] = []
    for kind in kinds if terms(query) else ():
        if len(rows) < limit:
            where = RECORDS.also(conditions.matching(query, kind))
            rows += view.queries.page(listing.shown(view, where), None, limit)
    return listing.briefs(view, rows[:limit])


def choices(view: View) -> dict[str, list[str]]:
    """What each filter can be set to."""
    offered = view.queries.choices
    return {
        "card": offered(Choices.CARDS),
        "family": offered(Choices.FAMILIES),
        "dtype": sorted({dtype for found in offered(Choices.DTYPES) for dtype in found.split()}),
        "mode": list(MODES),
        "evidence": list(Level),
        "status": offered(Choices.STATUSES),
    }
