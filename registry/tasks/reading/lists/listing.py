"""Pages of records and of runs."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from registry.adapters.index.answers import IndexedRecord, IndexedRun
from registry.adapters.index.conditions import (
    RECORDS,
    RUNS,
    Where,
    among,
    measured_with,
    on_shelf,
    referring_to,
)
from registry.adapters.index.sorting import Sort
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import BY_VALUE, Shelf, hex_of, kind_name
from registry.format.replies import Digest, reply
from registry.rules.evidence.levels import Level, Reproduction
from registry.rules.kinds.table import references
from registry.rules.records.standing import State
from registry.rules.records.values import Value
from registry.tasks.reading.record import assessing
from registry.tasks.reading.record.kinds import KINDS
from registry.tasks.reading.record.lookalikes import distinctions, study_name
from registry.tasks.reading.record.ranks import rankings
from registry.tasks.reading.view import View

PAGE, MAX_PAGE = 50, 1000
MAX_ROWS = 100_000  # of a table that is asked for whole
Row = TypeVar("Row")
Other = TypeVar("Other")


@reply("total next")
@dataclass(frozen=True)
class Page(Generic[Row]):
    """Give `next` as `after` for the page that follows."""

    items: list[Row]
    total: int
    next: str | None

    def of(self, items: list[Other]) -> "Page[Other]":
        return Page(items, self.total, self.next)


@reply("digest kind title standing")
@dataclass(frozen=True)
class Brief:
    digest: Digest
    kind: str
    title: str
    standing: State


@reply(
    "digest title implementation workload card status standing value rank unranked evidence "
    "disputed observedAt=observed comparisonKey=key rerun_of"
)
@dataclass(frozen=True)
class Result:
    """A run as one row of a table."""

    digest: Digest
    title: str
    implementation: str
    workload: str
    card: str
    status: str
    standing: State
    value: Value | None
    rank: int | None
    unranked: str | None  # why, if it passed and has no rank
    evidence: Level
    disputed: bool
    observed: str
    key: Digest | None
    rerun_of: Digest | None
    reruns: tuple[Reproduction, ...]
    distinction: str | None  # if another row of its table looks the same

    @property
    def label(self) -> str:
        return self.evidence.label(disputed=self.disputed)


def brief(view: View, digest: str) -> Brief:
    row = None if view.records.is_withheld(digest) else view.queries.record(digest)
    if row is None:
        state = view.records.corrections.standing(digest).state
        return Brief(digest, "", "withheld" if state == "withheld" else "not here", state)
    return briefs(view, [row])[0]


def briefs(view: View, records: list[IndexedRecord]) -> list[Brief]:
    digests = [record.digest for record in records if record.shelf is Kind.RUN]
    titles = {run.digest: run.title for run in view.queries.runs_named(digests)} if digests else {}

    def title_of(record: IndexedRecord) -> str:
        if record.shelf is Kind.STUDY:
            return study_name(view, record.digest, record.title)
        return titles.get(record.digest, record.title) if record.shelf is Kind.RUN else record.title

    standing = view.records.corrections.standing
    return [
        Brief(one.digest, kind_name(one.shelf), title_of(one), standing(one.digest).state)
        for one in records
    ]


def records(view: View, where: Where, after: str | None = None, limit: int = PAGE) -> Page[Brief]:
    page = rows(view, where, after, limit)
    return page.of(briefs(view, page.items))


def runs(
    view: View,
    where: Where = RUNS,
    after: str | None = None,
    limit: int = PAGE,
    sort: Sort | None = None,
) -> Page[Result]:
    """A page of runs. With no `sort`, the verified come first, and each part is by title."""
    verified = [] if sort else assessing.verified_among(view, where)
    if verified:
        page = _in_two_parts(view, where, verified, after, limit)
    else:
        page = rows(view, where, after, limit, sort or Sort.TITLE)
    return page.of(results(view, [row.digest for row in page.items]))


def _in_two_parts(
    view: View, where: Where, first: list[str], after: str | None, limit: int
) -> Page[IndexedRecord]:
    is_past_first = after is not None and f"sha256:{hex_of(after)}" not in first
    head = rows(view, where.also(among(first)), None if is_past_first else after, limit)
    tail = rows(view, where.also(~among(first)), after if is_past_first else None, limit)
    listed = tail.items if is_past_first else [*head.items, *tail.items]
    goes_on = listed[limit:] or tail.next or (head.next and not is_past_first)
    following = hex_of(listed[limit - 1].digest) if goes_on else None
    return Page(listed[:limit], head.total + tail.total, following)


def rows(
    view: View, where: Where, after: str | None = None, limit: int = PAGE, sort: Sort = Sort.TITLE
) -> Page[IndexedRecord]:
    where = shown(view, where)
    total, last = view.queries.count(where), after and f"sha256:{hex_of(after)}"
    if limit >= MAX_ROWS:
        require_few_enough(total)
    page = (
        view.queries.page(where, last, limit + 1, total=total, sort=sort) if total or after else []
    )
    following = hex_of(page[limit - 1].digest) if len(page) > limit else None
    return Page(page[:limit], total, following)


def cut(names: list[str], after: str | None, limit: int) -> Page[str]:
    """A page of a list that is already in order. A digest's cursor is its bare hex."""
    start = 0
    if after:
        cursors = list(map(hex_of, names))
        if after not in cursors:
            raise no_longer_listed()
        start = cursors.index(after) + 1
    end = start + limit
    return Page(names[start:end], len(names), hex_of(names[end - 1]) if end < len(names) else None)


def require_few_enough(total: int) -> None:
    if total > MAX_ROWS:
        raise BadInput(
            f"That is {total:,} rows, and a file has at most {MAX_ROWS:,}. Add a filter."
        )


def no_longer_listed() -> BadInput:
    return BadInput("The entry that this page starts after is no longer listed. Start again.")


def results(view: View, digests: list[str]) -> list[Result]:
    briefs = [
        run for run in view.queries.runs_named(digests) if not view.records.is_withheld(run.digest)
    ]
    groups = rankings(view, (run.group for run in briefs))
    told_apart = distinctions(view, briefs)
    return [
        _result(view, run, groups[run.group].ranks.get(run.digest), told_apart.get(run.digest))
        for run in briefs
    ]


def _result(view: View, run: IndexedRun, rank: int | None, distinction: str | None) -> Result:
    is_withheld = view.records.is_withheld
    assessed = assessing.assess(view, run)
    implementation = "withheld" if is_withheld(run.implementation) else run.implementation_title
    return Result(
        digest=run.digest,
        title=run.title,
        implementation=implementation or "not here",
        workload=(None if is_withheld(run.workload) else run.sizes) or "withheld",
        card=run.card or "withheld",
        status=run.status,
        standing=assessed.standing.state,
        value=run.value,
        rank=rank,
        unranked=assessed.unranked,
        evidence=assessed.level,
        disputed=assessed.disputed,
        observed=run.observed_at,
        key=None if is_withheld(run.workload) else run.key,
        rerun_of=assessed.evidence.rerun_of,
        reruns=assessed.evidence.reproductions,
        distinction=distinction,
    )


def everything(view: View) -> list[IndexedRecord]:
    """All the records that are not withheld."""
    return view.queries.records(shown(view, RECORDS))


def of_kind(view: View, shelf: Shelf, after: str | None, limit: int = PAGE) -> Page[Brief]:
    return records(view, on_shelf(shelf), after, limit)


def referrers(view: View, digest: str, after: str | None, limit: int = PAGE) -> Page[Brief]:
    return records(view, RECORDS.also(referring_to(digest)), after, limit)


def runs_of(view: View, digest: str) -> Where:
    """The runs that were measured with this record."""
    shelf = view.shelf_of(digest)
    part = KINDS[shelf].part_of_a_run if isinstance(shelf, Kind) else None
    return RUNS.also(measured_with(part, [digest]) if part else among([]))


def named_by(manifest: Manifest | None) -> Where:
    """A Publication's runs, or a Note's subjects."""
    return RECORDS.also(
        among(target for _, target, _ in (references(manifest) if manifest else ()))
    )


def shelf_named(name: str) -> Shelf:
    shelves = {shelf.folder: shelf for shelf in BY_VALUE.values()} | BY_VALUE
    if name not in shelves:
        raise NotFound(f"There is no kind of record called {name[:100]!r}.")
    return shelves[name]


def shown(view: View, where: Where) -> Where:
    withheld = view.records.corrections.withheld
    return where.also(~among(withheld)) if withheld else where
