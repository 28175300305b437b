"""Results by comparison group."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from registry.adapters.index.conditions import (
    RUNS,
    Where,
    among,
    in_groups,
    measured_with,
)
from registry.format.errors import NotFound
from registry.format.kinds import WORKLOADS, Kind
from registry.format.replies import reply
from registry.format.text import natural
from registry.rules.records.ranking import Group
from registry.rules.records.record_history import Contender, record_setters
from registry.rules.records.references import dig, operation_of
from registry.rules.records.values import Value
from registry.tasks.reading.lists import folding, listing
from registry.tasks.reading.lists.listing import Page, Result
from registry.tasks.reading.record import assessing
from registry.tasks.reading.record.lookalikes import sizes_of, software_of
from registry.tasks.reading.record.ranks import ranking, rankings
from registry.tasks.reading.view import View

GROUPS_A_PAGE, RUNS_A_GROUP = 10, 10


@reply("comparisonKey=key workload title method **results runs=results.items")
@dataclass(frozen=True)
class Table:
    """One comparison group: ranked runs first, the verified first among them, then the best."""

    group: Group
    key: str
    operation: str | None
    machine: str
    sizes: str
    method: str  # what tells it from another group on the same card
    results: Page[Result]

    @property
    def workload(self) -> str:
        return self.group.workload

    @property
    def title(self) -> str:
        return f"{self.machine} · {self.sizes}"


@reply("digest observedAt=observed value gain")
@dataclass(frozen=True)
class Record:
    """A run that was the best of its group when it was observed."""

    digest: str
    implementation: str
    observed: str
    value: Value
    gain: float | None  # as a share of the record that it beat


def tables(view: View, where: Where, after: str | None) -> Page[Table]:
    """Tables of these runs alone, each with its rank in its whole group."""
    return _tables(view, _verified_first(view, where, _groups(view, where).items()), where, after)


def tables_by_size(view: View, where: Where, after: str | None) -> Page[Table]:
    """The tables as a page has them. A rerun that is folded under its original has no row."""
    where = where.also(~among(folding.originals_by_rerun(view, where, RUNS_A_GROUP)))
    return _tables(view, by_size(view, where), where, after)


def runs_by_size(view: View, where: Where) -> list[str]:
    """All of them, in the order of `tables_by_size`, each folded rerun after its original."""
    under = folding.originals_by_rerun(view, where, RUNS_A_GROUP)
    reruns_of = defaultdict(list)
    for rerun, original in sorted(under.items()):
        reruns_of[original].append(rerun)
    chosen = set(view.queries.digests(listing.shown(view, where))) - under.keys()
    listing.require_few_enough(len(chosen) + len(under))
    ranked = rankings(view, by_size(view, where).values()).values()
    originals = (digest for one in ranked for digest in one.order if digest in chosen)
    return [digest for original in originals for digest in (original, *reruns_of[original])]


def by_size(view: View, where: Where) -> dict[str, Group]:
    """The groups by key: those with a verified run, then the rest, each in order of size.

    A workload's failed runs are its last.
    """
    sizes = {digest: natural(case.text) for digest, case in view.queries.sizes(where).items()}

    def place(item: tuple[str, Group]) -> tuple[object, ...]:
        _, group = item
        return sizes.get(group.workload, []), group.workload, group.metric == "none"

    return _verified_first(view, where, sorted(_groups(view, where).items(), key=place))


def _verified_first(
    view: View, where: Where, keyed: Iterable[tuple[str, Group]]
) -> dict[str, Group]:
    verified = set(view.queries.groups(RUNS.also(among(assessing.verified_among(view, where)))))
    return dict(sorted(keyed, key=lambda item: item[1] not in verified))


def _tables(view: View, keyed: dict[str, Group], where: Where, after: str | None) -> Page[Table]:
    page = listing.cut(list(keyed), after, GROUPS_A_PAGE)
    shown = []
    for key in page.items:
        chosen = {row.digest for row in view.queries.page(where.also(in_groups([keyed[key]])))}
        order = [digest for digest in ranking(view, keyed[key]).order if digest in chosen]
        shown.append(_table(view, keyed[key], key, listing.cut(order, None, RUNS_A_GROUP)))
    return page.of(shown)


def table(view: View, workload: str, key: str, after: str | None, limit: int) -> Table:
    keyed = _groups(view, RUNS.also(measured_with("workload", [workload])))
    if key not in keyed:
        raise NotFound("No run here has that comparison key.")
    return table_of(view, keyed[key], key, after, limit)


def _groups(view: View, where: Where) -> dict[str, Group]:
    """The groups, by comparison key."""
    groups = view.queries.groups(listing.shown(view, where))
    workloads = {group.workload for group in groups} - view.records.corrections.withheld
    parts = view.queries.key_parts(workloads)
    groups.sort(key=lambda group: (group.workload, group.environment, group.protocol, group.metric))
    return {group.key(*parts[group.workload]): group for group in groups if group.workload in parts}


def table_of(view: View, group: Group, key: str, after: str | None, limit: int) -> Table:
    return _table(view, group, key, listing.cut(ranking(view, group).order, after, limit))


def _table(view: View, group: Group, key: str, page: Page[str]) -> Table:
    shown = page.of(listing.results(view, page.items))
    workload = view.records.find(group.workload, *WORKLOADS)
    operation, sizes = operation_of(workload) if workload else None, sizes_of(workload)
    machine = listing.brief(view, group.environment).title
    return Table(group, key, operation, machine, sizes, method_of(view, group), shown)


def method_of(view: View, group: Group) -> str:
    protocol = view.records.spec(group.protocol, Kind.PROTOCOL)
    method = (
        dig(protocol, "harness", "name"),
        dig(protocol, "comparability", "family"),
        software_of(view.records.spec(group.environment, Kind.ENVIRONMENT)),
    )
    return " · ".join(filter(None, method))


def history(view: View, group: Group) -> list[Record]:
    """A group's history of records, from its ranked runs, the oldest first."""
    signed = {entrant.digest: entrant.value for entrant in ranking(view, group).entrants}
    runs = {run.digest: run for run in view.queries.runs(RUNS.also(in_groups([group])))}
    setters = record_setters(Contender(runs[d].observed_at, d, signed[d]) for d in signed)
    records = []
    for before, setter in zip([None, *setters], setters, strict=False):
        run = runs[setter.digest]
        gain = (
            (before.value - setter.value) / abs(before.value) if before and before.value else None
        )
        assert run.value
        title = run.implementation_title or "not here"
        records.append(Record(run.digest, title, run.observed_at, run.value, gain))
    return records
