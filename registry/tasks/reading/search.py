"""Finds runs by words, names and filters."""

from dataclasses import dataclass, fields

from registry.adapters.index.queries import RUNS, Where, terms
from registry.adapters.index.rows import Row
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.format.strict_json import Json
from registry.rules.completeness import Caution, damaged
from registry.rules.conventions import MODES
from registry.rules.evidence import Level
from registry.tasks.reading import listing, standing
from registry.tasks.reading.listing import PAGE, Brief, Page, Result
from registry.tasks.reading.view import Ambiguous, View

_ALSO_SEARCHED = (Kind.OPERATION, Kind.PROJECT, Kind.MODEL, Kind.SERVING_RUN)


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

    def to_json(self) -> Json:
        return self.runs.to_json("runs") | {
            "records": [other.to_json() for other in self.others],
            "cautions": [vars(caution) for caution in self.cautions],
        }


def search(
    view: View, query: str, filters: Filters, after: str | None = None, limit: int = PAGE
) -> Found:
    others = [] if after or filters != Filters() else other_matches(view, query)
    runs = listing.runs(view, matching_runs(view, query, filters), after, limit)
    return Found(runs, others, [*view.shortcomings, *damaged(view.records.damage)])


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
        where = where.also("among", named)
    elif query.strip() and not terms(query):
        where = where.also("among", [])
    else:
        for term in terms(query):
            where = where.also("word", term)
    for name in ("family", "dtype", "status"):
        if value := getattr(filters, name):
            where = where.also(name, value.lower())
    if filters.mode:
        where = where.also("mode", MODES.get(filters.mode, filters.mode))
    if filters.source:
        where = where.also("published by", filters.source)
    if filters.card:
        where = where.also("cards", cards_like(view, filters.card))
    if filters.evidence:
        if filters.evidence not in list(Level):
            raise BadInput(f"The evidence level must be one of {', '.join(Level)}.")
        levels = standing.levels(view)
        chosen = [digest for digest, level in levels.items() if level == filters.evidence]
        reported = filters.evidence == Level.REPORTED
        where = where.also("except", levels) if reported else where.also("among", chosen)
    return where


def cards_like(view: View, text: str) -> list[str]:
    """The card of that name, or else all whose names hold its words: `h100` gives each H100."""
    cards = view.queries.facets(Kind.ENVIRONMENT)
    words = set(text.lower().replace("-", " ").split())
    close = [card for card in cards if words <= set(card.lower().replace("-", " ").split())]
    return [text] if text in cards else close


def other_matches(view: View, query: str, limit: int = 8) -> list[Brief]:
    """What the query finds besides runs. Their parts are left out: the runs stand for them."""
    if named := exact(view, query):
        found = [listing.brief(view, digest) for digest in named]
        return [record for record in found if record.kind != Kind.RUN]
    rows: list[Row] = []
    for kind in _ALSO_SEARCHED if terms(query) else ():
        where = Where().also("text", " ".join(terms(query))).also("kind", kind.value)
        rows += view.queries.page(listing.shown(view, where), None, limit)
    return [listing.brief(view, row.digest) for row in rows[:limit]]
