"""What each read command prints with --json, for the Python API and for agents."""

from collections.abc import Mapping

from registry.format.errors import BadInput
from registry.rules.citing.formats import FORMATS
from registry.tasks.place import Place
from registry.tasks.reading import found_replies, replies
from registry.tasks.reading.dossier_json import dossier_json
from registry.tasks.reading.lists.filters import Filters
from registry.tasks.reading.lists.listing import MAX_PAGE
from registry.tasks.reading.service import ReadService, citations, reading
from registry.tasks.reading.studies.as_json import ReportJson, report_json

Chosen = Mapping[str, str | bool | None]  # filters, by name


def search(
    place: Place, query: str, chosen: Chosen, after: str | None, limit: int, sort: str | None
) -> found_replies.SearchJson:
    def question(read: ReadService) -> found_replies.SearchJson:
        last = read.resolve(after) if after else None
        return read.search(query, _filters(chosen), last, _limit(limit), sort).to_json()

    return reading(place, question)


def best(
    place: Place, query: str, chosen: Chosen, after: str | None, limit: int
) -> found_replies.BestJson:
    filters = _filters(chosen)
    return reading(place, lambda read: read.best(query, filters, after, _limit(limit))).to_json()


def show(place: Place, name: str) -> replies.DossierJson:
    return dossier_json(reading(place, lambda read: read.dossier(name)))


def source(place: Place, name: str) -> found_replies.SourceJson:
    return reading(place, lambda read: read.source_code(name)).to_json()


def compare(place: Place, names: list[str]) -> replies.ComparisonJson:
    return reading(place, lambda read: read.compare(names)).to_json()


def report(place: Place, name: str) -> ReportJson:
    return report_json(reading(place, lambda read: read.reports([name]))[0])


def cite(place: Place, name: str, form: str) -> str:
    if form not in FORMATS:
        raise BadInput(f"The format must be one of {', '.join(FORMATS)}.")
    return FORMATS[form].write(*citations(place, [name])[0])


def _filters(chosen: Chosen) -> Filters:
    given = {name: "yes" if value is True else value or None for name, value in chosen.items()}
    if unknown := sorted(set(given) - set(Filters.names())):
        raise BadInput(f"There is no filter {unknown[0]!r}. Use {', '.join(Filters.names())}.")
    return Filters(**given)


def _limit(limit: int) -> int:
    if not 0 < limit <= MAX_PAGE:
        raise BadInput(f"The limit must be from 1 to {MAX_PAGE}.")
    return limit
