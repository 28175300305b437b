"""Pages of records and of runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from registry.adapters.index.queries import RUNS, Where, on_shelf
from registry.adapters.index.rows import Row
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import BY_VALUE, Shelf, hex_of, kind_name
from registry.format.strict_json import Json
from registry.rules.evidence import Level
from registry.rules.kinds import references
from registry.rules.ranking import Group
from registry.rules.values import Value, primary_value
from registry.tasks.reading import standing
from registry.tasks.reading.dossier import sizes_of, title_of
from registry.tasks.reading.dossier_json import value_json
from registry.tasks.reading.view import View

PAGE, MAX_PAGE = 50, 1000
_PARTS: dict[Shelf | None, str] = {
    Kind.OPERATION: "operation",
    Kind.IMPLEMENTATION: "implementation",
    Kind.PROTOCOL: "protocol",
    Kind.ENVIRONMENT: "environment",
    **dict.fromkeys(WORKLOADS, "workload"),
}
Item = TypeVar("Item")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    total: int
    next: str | None  # give it as `after` to get the page that follows

    def of(self, items: list[Other]) -> "Page[Other]":
        return Page(items, self.total, self.next)

    def to_json(self: "Page[Any]", name: str) -> Json:
        return {"total": self.total, "next": self.next, name: [i.to_json() for i in self.items]}


@dataclass(frozen=True)
class Brief:
    digest: str
    kind: str
    title: str

    def to_json(self) -> Json:
        return dict(vars(self))


@dataclass(frozen=True)
class Result:
    """A run as one row of a table."""

    digest: str
    title: str
    implementation: str
    workload: str
    card: str
    status: str
    standing: str
    value: Value | None
    rank: int | None
    unranked: str | None  # why, if it passed and has no rank
    evidence: Level
    disputed: bool
    observed: str
    key: str | None

    def to_json(self) -> Json:
        plain = {k: v for k, v in vars(self).items() if k not in ("key", "observed")}
        named = {"observedAt": self.observed, "comparisonKey": self.key}
        return plain | named | {"value": value_json(self.value)}


def brief(view: View, digest: str) -> Brief:
    row = None if view.records.is_withheld(digest) else view.queries.row(digest)
    if row is None:
        return Brief(digest, "", "withheld" if view.records.is_withheld(digest) else "not here")
    return _brief(view, row)


def records(view: View, where: Where, after: str | None = None, limit: int = PAGE) -> Page[Brief]:
    found = rows(view, where, after, limit)
    return found.of([_brief(view, row) for row in found.items])


def runs(view: View, where: Where, after: str | None = None, limit: int = PAGE) -> Page[Result]:
    found = rows(view, where, after, limit)
    return found.of(results(view, found.items))


def rows(view: View, where: Where, after: str | None = None, limit: int = PAGE) -> Page[Row]:
    where = shown(view, where)
    found = view.queries.page(where, after and f"sha256:{hex_of(after)}", limit + 1)
    following = hex_of(found[limit - 1].digest) if len(found) > limit else None
    return Page(found[:limit], view.queries.count(where), following)


def cut(names: list[str], after: str | None, limit: int) -> Page[str]:
    """A page of a list that is already in order. A digest's cursor is its bare hex."""
    cursors = list(map(hex_of, names))
    if after and after not in cursors:
        raise BadInput("The entry that this page starts after is no longer listed. Start again.")
    end = (start := cursors.index(after) + 1 if after else 0) + limit
    return Page(names[start:end], len(names), cursors[end - 1] if end < len(names) else None)


def results(view: View, found: Iterable[Row]) -> list[Result]:
    ranks: dict[Group, dict[str, int]] = {}
    table = []
    for row in found:
        if (run := view.records.find(row.digest, Kind.RUN)) is None:
            continue
        if (group := Group.of(run.spec)) not in ranks:
            ranks[group] = standing.ranks(view, group)
        workload = view.records.find(group.workload, *WORKLOADS)
        environment, evidence = view.queries.row(group.environment), standing.evidence(view, run)
        table.append(
            Result(
                digest=run.digest,
                title=title_of(view, row),
                implementation=brief(view, run.spec["implementationDigest"]).title,
                workload=sizes_of(workload),
                card=(environment and environment.facet) or "withheld",
                status=run.spec["status"],
                standing=view.records.corrections.standing(run.digest).state,
                value=primary_value(run.spec),
                rank=ranks[group].get(run.digest),
                unranked=None if run.digest in ranks[group] else standing.why_unranked(view, row),
                evidence=evidence.level,
                disputed=evidence.disputed,
                observed=run.spec["observedAt"],
                key=group.key(workload.spec) if workload else None,
            )
        )
    return table


def runs_of(view: View, digest: str) -> Where:
    """The runs that were measured with this record."""
    shelf = view.shelf_of(digest)
    return RUNS.also(_PARTS[shelf], digest) if shelf in _PARTS else RUNS.also("among", [])


def named_by(manifest: Manifest | None) -> Where:
    """A Publication's runs, or a Note's subjects."""
    return Where().also(
        "among", [target for _, target, _ in references(manifest)] if manifest else []
    )


def shelf_named(name: str) -> Shelf:
    shelves = {shelf.folder: shelf for shelf in BY_VALUE.values()} | BY_VALUE
    if name not in shelves:
        raise NotFound(f"There is no kind of record called {name[:100]!r}.")
    return shelves[name]


def of_kind(view: View, shelf: Shelf, after: str | None, limit: int = PAGE) -> Page[Brief]:
    return records(view, on_shelf(shelf), after, limit)


def shown(view: View, where: Where) -> Where:
    withheld = view.records.corrections.withheld
    return where.also("except", withheld) if withheld else where


def _brief(view: View, row: Row) -> Brief:
    return Brief(row.digest, kind_name(BY_VALUE[row.shelf]), title_of(view, row))
