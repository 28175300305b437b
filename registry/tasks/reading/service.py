"""All that the command line, the site and the Python API may ask of a registry.

A `name` is a digest, 8 or more of its first digits, a permalink or a source's own id. One that
names nothing raises NotFound, and any other fault of the caller's raises BadInput. A registry that
cannot be read raises CannotRun. `after` is the `next` of the page before.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TypeVar

from registry.adapters.git.repository import Repository
from registry.adapters.index.conditions import RECORDS, RUNS, Where, among, on_shelf, referring_to
from registry.format import instants
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Address, Shelf
from registry.format.settings import Settings
from registry.rules.citing.formats import Citation
from registry.rules.questions.query import parse
from registry.rules.records.completeness import Caution
from registry.tasks.place import Place
from registry.tasks.reading import comparing, replies
from registry.tasks.reading.citing import cite
from registry.tasks.reading.comparing import Comparison
from registry.tasks.reading.dossier import Dossier, RunFacts, dossier
from registry.tasks.reading.finding import best, search
from registry.tasks.reading.finding.best_reply import Best
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.finding.search import Found
from registry.tasks.reading.finding.understanding import for_serving, understood
from registry.tasks.reading.lists import filters as filtering
from registry.tasks.reading.lists import (
    groups,
    leaderboards,
    listing,
    overview,
    recent,
    serving,
    wanted,
)
from registry.tasks.reading.lists.filters import Filters
from registry.tasks.reading.lists.groups import Table
from registry.tasks.reading.lists.listing import PAGE, Brief, Page, Result
from registry.tasks.reading.lists.overview import KnownSigner, Named, Signature, Source
from registry.tasks.reading.lists.serving import ServingResult, ServingTable
from registry.tasks.reading.record import code
from registry.tasks.reading.studies.report import StudyReport, report, study_named
from registry.tasks.reading.view import View, ask

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class ReadService:
    """Of one state of the registry, on one day."""

    view: View  # for the tasks that build on it
    today: date = field(default_factory=instants.today)

    @property
    def settings(self) -> Settings:
        return self.view.records.settings

    @property
    def commit(self) -> str | None:
        return self.view.commit

    # One record.

    def resolve(self, name: str) -> str:
        return self.view.resolve(name)

    def dossier(self, name: str) -> Dossier:
        return dossier(self.view, self.resolve(name), self.today)

    def brief(self, digest: str) -> Brief:
        return listing.brief(self.view, digest)

    def citation(self, found: Dossier, base_url: str) -> Citation:
        return cite.citation(self.view, found, base_url, self.today)

    def stored(self, shelf: Shelf, digest: str) -> bytes:
        return self.view.records.stored(shelf, digest) or b""

    def artifact(self, digest: str) -> bytes:
        """Checked against its digest."""
        return self.view.records.artifact(digest) or b""

    def source_code(self, name: str, folder: Path | None = None) -> code.CheckedSource:
        """May download it."""
        return code.checked_source(self.view, name, folder)

    def reports(self, names: list[str]) -> list[StudyReport]:
        if not 1 <= len(names) <= comparing.MAX_COMPARED:
            raise BadInput(f"Give from 1 to {comparing.MAX_COMPARED} studies.")
        studies = {
            study.digest: study for study in (study_named(self.view, name) for name in names)
        }
        return [report(self.view, study) for study in studies.values()]

    # Lists of records.

    def addresses(self) -> list[Address]:
        """Of all that are not withheld."""
        found = self.view.queries.records(listing.shown(self.view, RECORDS))
        return [Address(record.shelf, record.digest) for record in found]

    def withheld(self) -> list[str]:
        return sorted(self.view.records.corrections.withheld)

    def of_kind(self, shelf: Shelf, after: str | None, limit: int = PAGE) -> Page[Brief]:
        return listing.records(self.view, on_shelf(shelf), after, limit)

    def referrers(self, name: str, after: str | None, limit: int = PAGE) -> Page[Brief]:
        return listing.records(
            self.view, RECORDS.also(referring_to(self.resolve(name))), after, limit
        )

    def named_by(self, manifest: Manifest | None, after: str | None) -> Page[Brief]:
        return listing.records(self.view, listing.named_by(manifest), after)

    def recent(self, history: Repository, limit: int = PAGE) -> list[recent.News]:
        return recent.recent(self.view, history, limit)

    # Lists of runs.

    def runs(self, after: str | None) -> Page[Result]:
        return listing.runs(self.view, RUNS, after)

    def runs_of(self, name: str, after: str | None, limit: int = PAGE) -> Page[Result]:
        """Those that were measured with a record."""
        return listing.runs(self.view, listing.runs_of(self.view, self.resolve(name)), after, limit)

    def groups_of(self, name: str, after: str | None) -> Page[Table]:
        return groups.tables(self.view, listing.runs_of(self.view, self.resolve(name)), after)

    def is_shown_by_size(self, digest: str) -> bool:
        return self.view.shelf_of(digest) in (Kind.OPERATION, *WORKLOADS)

    def groups_by_size(
        self, name: str, query: str, filters: Filters, after: str | None
    ) -> Page[Table]:
        return groups.tables_by_size(self.view, self._narrowed(name, query, filters), after)

    def runs_by_size(self, name: str, query: str, filters: Filters) -> list[Result]:
        digests = groups.runs_by_size(self.view, self._narrowed(name, query, filters))
        listing.require_few_enough(len(digests))
        return listing.results(self.view, digests)

    def _narrowed(self, name: str, query: str, filters: Filters) -> Where:
        where = listing.runs_of(self.view, self.resolve(name))
        return search.matching_runs(self.view, understood(self.view, query), filters, where)

    def history(self, table: Table) -> list[groups.Record]:
        return groups.history(self.view, table.group)

    def group(self, workload: str, key: str, after: str | None, limit: int) -> Table:
        return groups.table(self.view, workload, key, after, limit)

    def peers(self, run: RunFacts, limit: int) -> Table | None:
        return groups.table_of(self.view, run.group, run.key, None, limit) if run.key else None

    def compare(self, names: list[str]) -> Comparison:
        return comparing.compare(self.view, names, self.today)

    def search(
        self,
        query: str,
        filters: Filters,
        after: str | None = None,
        limit: int = PAGE,
        sort: str | None = None,
    ) -> Found:
        return search.search(self.view, query, filters, after, limit, sort)

    def best(
        self,
        query: str,
        filters: Filters,
        after: str | None = None,
        limit: int = best.ANSWERS_A_PAGE,
    ) -> Best:
        return best.best(self.view, query, filters, after, limit, self.today)

    def has_runs_for(self, query: str) -> bool:
        return self.view.queries.has_any(search.matching_runs(self.view, parse(query), Filters()))

    def named_outright(self, query: str) -> list[str]:
        return search.exact(self.view, query)

    def choices(self) -> dict[str, list[str]]:
        return self.view.remembered("choices", lambda: filtering.choices(self.view))

    # Leaderboards. A card is named by its slug.

    def boards(self, after: str | None, limit: int = PAGE) -> Page[leaderboards.BoardName]:
        return leaderboards.page_of_names(self.view, after, limit)

    def boards_with(self, run: str) -> list[leaderboards.BoardName]:
        return leaderboards.names(self.view, RUNS.also(among([run])))

    def boards_of(self, name: str) -> list[leaderboards.BoardName]:
        return leaderboards.names(self.view, listing.runs_of(self.view, self.resolve(name)))

    def board(
        self,
        workload: str,
        card: str,
        mode: str,
        filters: Filters,
        after: str | None,
        limit: int = PAGE,
    ) -> leaderboards.Board:
        name = leaderboards.named(self.view, workload, card, mode)
        where = search.matching_runs(self.view, parse(""), filters)
        levels = filtering.levels_allowed(parse(""), filters)
        return leaderboards.board(self.view, name, where, levels, after, limit)

    # Serving runs.

    def serving_tables(self) -> list[ServingTable]:
        return serving.tables(self.view)

    def serving_table(
        self, model: str, workload: str, after: str | None, limit: int
    ) -> Page[ServingResult]:
        return serving.page(serving.table(self.view, model, workload), after, limit)

    def serving_runs(
        self, query: str, filters: Filters, after: str | None, limit: int = PAGE
    ) -> tuple[Page[ServingResult], Reading]:
        asked = for_serving(self.view, query)
        found = serving.page(serving.matching(self.view, asked, filters), after, limit)
        return found, Reading(asked, filters)

    def cohort(self, result: ServingResult) -> list[ServingResult]:
        return serving.cohort_of(self.view, result)

    # The registry as a whole. A card or a source is named by its slug.

    def status(self) -> replies.StatusJson:
        return overview.status(self.view)

    def cards(self, after: str | None, limit: int = PAGE) -> Page[Named]:
        return overview.cards(self.view, after, limit)

    def card_count(self) -> int:
        return len(overview.cards_by_slug(self.view))

    def card_title(self, card: str) -> str:
        return overview.card_names(self.view, card)[0]

    def runs_on(self, card: str, after: str | None, limit: int = PAGE) -> Page[Result]:
        return listing.runs(self.view, overview.on_card(self.view, card), after, limit)

    def wanted_cards(self, after: str | None, limit: int = PAGE) -> Page[Named]:
        return wanted.cards(self.view, after, limit)

    def unmeasured_baselines(self, card: str | None) -> int:
        """How many of KernelBench's have no run on a card; with None, on one that is new here."""
        return len(wanted.unmeasured_on(self.view, card))

    def wanted(self, card: str, after: str | None, limit: int = PAGE) -> Page[wanted.Wanted]:
        return wanted.wanted(self.view, card, after, limit)

    def sources(self, after: str | None, limit: int = PAGE) -> Page[Named]:
        return overview.sources(self.view, after, limit)

    def source(self, slug: str, after: str | None) -> Source:
        return overview.source(self.view, slug, after)

    def signers(self, after: str | None, limit: int = PAGE) -> Page[KnownSigner]:
        return overview.signers(self.view, after, limit)

    def signer(self, signer_id: str) -> KnownSigner:
        return overview.signer(self.view, signer_id)

    def signed_by(self, signer_id: str, after: str | None, limit: int = PAGE) -> Page[Brief]:
        return listing.records(self.view, overview.signed_by(signer_id), after, limit)

    def signatures(self, signer_id: str, after: str | None) -> Page[Signature]:
        return overview.signatures_by(self.view, signer_id, after)


def reading(place: Place, question: Callable[[ReadService], Answer]) -> Answer:
    """Of the work tree, with what is not committed yet."""
    return ask(place, lambda view: question(ReadService(view)))


def citations(place: Place, names: list[str]) -> tuple[list[Citation], list[Caution]]:
    """One for each record that is named, and what the user should know before citing them."""

    def question(view: View) -> tuple[list[Citation], list[Caution]]:
        read = ReadService(view)
        found = [read.dossier(digest) for digest in dict.fromkeys(map(read.resolve, names))]
        base_url = read.settings.base_url or cite.LOCAL_URL
        cautions = [caution for one in found for caution in one.cautions]
        return [read.citation(one, base_url) for one in found], cautions

    try:
        return ask(place, question, quick=True)
    except NotFound:
        return ask(place, question)
