"""The questions that the command line, the Python API and agents share, asked of a work tree.

A `name` is a digest, 8 or more of its first digits, a permalink or a source's own id. One that
names nothing raises NotFound, and any other fault of the caller's raises BadInput. A registry that
cannot be read raises CannotRun. `after` is the `next` of the page before.
"""

from collections.abc import Mapping
from pathlib import Path

from registry.format.errors import BadInput
from registry.rules.citing.formats import FORMATS
from registry.tasks.place import Place
from registry.tasks.reading import comparing
from registry.tasks.reading.charts import history as histories
from registry.tasks.reading.charts import roofline
from registry.tasks.reading.charts.history import History
from registry.tasks.reading.citing.cite import citations
from registry.tasks.reading.dossier import Dossier, dossier
from registry.tasks.reading.finding import best as answering
from registry.tasks.reading.finding import search as searching
from registry.tasks.reading.finding.best_reply import Best
from registry.tasks.reading.lists.filters import Filters
from registry.tasks.reading.lists.listing import MAX_PAGE
from registry.tasks.reading.record.code import CheckedSource, checked_source
from registry.tasks.reading.studies.report import StudyReport, reports
from registry.tasks.reading.view import View, ask

Chosen = Mapping[str, str | bool | None]  # filters, by name


def search(
    place: Place, query: str, chosen: Chosen, after: str | None, limit: int, sort: str | None
) -> searching.Search:
    def question(view: View) -> searching.Search:
        last = view.resolve(after) if after else None
        return searching.search(view, query, _filters(chosen), last, _limit(limit), sort)

    return ask(place, question)


def best(place: Place, query: str, chosen: Chosen, after: str | None, limit: int) -> Best:
    filters = _filters(chosen)
    return ask(place, lambda view: answering.best(view, query, filters, after, _limit(limit)))


def show(place: Place, name: str) -> Dossier:
    return ask(place, lambda view: dossier(view, view.resolve(name)))


def source(place: Place, name: str, folder: Path | None = None) -> CheckedSource:
    """It is downloaded, unless it is stored or in `folder`."""
    return ask(place, lambda view: checked_source(view, name, folder))


def compare(place: Place, names: list[str]) -> comparing.Comparison:
    return ask(place, lambda view: comparing.compare(view, names))


def report(place: Place, name: str) -> StudyReport:
    return ask(place, lambda view: reports(view, [name])[0])


def history(place: Place, name: str) -> History:
    return ask(place, lambda view: histories.history(view, name))


def room(place: Place, card: str) -> roofline.Roofline:
    return ask(place, lambda view: roofline.asked_for(view, card))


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
