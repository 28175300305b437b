"""Serving runs: a table for each model and scenario, ranked only within each cohort."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from registry.adapters.index import conditions
from registry.adapters.index.conditions import SERVING_RUNS, Where, measured_with, terms
from registry.format.errors import NotFound
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import hex_of
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.format.text import natural
from registry.rules.questions import card_names
from registry.rules.questions import cohorts as rules
from registry.rules.questions.query import NO, Query
from registry.rules.records.ranking import Entrant, dense_ranks
from registry.rules.records.references import dig
from registry.rules.records.standing import State
from registry.rules.records.values import Value, direction_of, measured
from registry.tasks.reading.lists import listing
from registry.tasks.reading.lists.filters import Filters, named_by_op
from registry.tasks.reading.lists.listing import Page
from registry.tasks.reading.record import signatures
from registry.tasks.reading.view import View

_PASSED_BY_ALL = {"evidence": ("reported",), "trust": ("reported",), "code": NO}


@dataclass(frozen=True)
class ServingTable:
    model: str
    workload: str
    title: str
    runs: int

    @property
    def path(self) -> str:
        return f"/serving/{hex_of(self.model)}/{hex_of(self.workload)}"


@reply(
    "digest title scenario system stack accelerator acceleratorCount=count method value standing "
    "cohortKey=cohort rank ranked unranked"
)
@dataclass(frozen=True)
class ServingResult:
    """A serving run as one row of a table. Its rank is within its cohort."""

    run: Manifest
    table: ServingTable
    workload: Json
    system: str
    stack: str
    value: Value
    cohort: str | None  # None if a part of the key is withheld
    standing: State
    unranked: str | None
    rank: int | None = None
    ranked: int = 0

    @property
    def digest(self) -> str:
        return self.run.digest

    @property
    def title(self) -> str:
        return self.run.title

    @property
    def scenario(self) -> str:
        """MLPerf's accuracy targets share a workload, whose title has only one of them."""
        is_stricter = self.run.spec["qualityPolicy"].endswith("_99_9")
        return re.sub(r"-99(?:\.9)?(?= · )", "-99.9" if is_stricter else "-99", self.table.title)

    @property
    def accelerator(self) -> str:
        return str(self.run.spec["topology"]["acceleratorModel"])

    @property
    def count(self) -> int:
        return rules.accelerator_count(self.run.spec)

    @property
    def accelerators(self) -> str:
        nodes = self.run.spec["topology"]["nodeCount"]
        return f"{self.count} × {self.accelerator}{f' in {nodes} nodes' if nodes > 1 else ''}"

    @property
    def method(self) -> str:
        spec = self.run.spec
        return f"{spec['harness']['name']} {spec['harness']['version']} · {spec['qualityPolicy']}"


def page(results: list[ServingResult], after: str | None, limit: int) -> Page[ServingResult]:
    by_digest = {result.digest: result for result in results}
    cut = listing.cut(list(by_digest), after, limit)
    return cut.of([by_digest[digest] for digest in cut.items])


def tables(view: View, where: Where = SERVING_RUNS) -> list[ServingTable]:
    counts = view.queries.serving_tables(listing.shown(view, where))
    rows = [
        ServingTable(model, workload, _title(view, model, workload), runs)
        for (model, workload), runs in counts.items()
    ]
    return sorted(rows, key=lambda table: (natural(table.title), table.model, table.workload))


def table(view: View, model: str, workload: str) -> list[ServingResult]:
    """A table ordered by accelerator and count, and within a cohort by rank."""
    kept: dict[tuple[str, str], list[ServingResult]] = view.remembered("serving", dict)
    if (model, workload) not in kept:
        kept[model, workload] = _table(view, model, workload)
    return kept[model, workload]


def result_of(view: View, run: Manifest) -> ServingResult | None:
    rows = table(view, run.spec["modelDigest"], run.spec["workloadDigest"])
    return next((row for row in rows if row.digest == run.digest), None)


def cohort_of(view: View, result: ServingResult) -> list[ServingResult]:
    rows = table(view, result.table.model, result.table.workload)
    cohort = result.cohort, result.value.key
    return [row for row in rows if row.cohort and (row.cohort, row.value.key) == cohort]


def matching(view: View, query: Query, filters: Filters) -> list[ServingResult]:
    """The matching serving runs, in the order of their tables.

    A filter that only a kernel's run can pass finds none.
    """
    given = [*query.filters.items(), *filters.given.items()]
    is_for_kernels = query.shapes or query.dtypes or set(query.axes) - {"accelerators"}
    words = " ".join(query.words)
    if is_for_kernels or (words and not terms(words)):
        return []
    where = SERVING_RUNS
    for name, value in given:
        if name == "card":
            covered = card_names.covered_by(value, view.queries.accelerators())
            where = where.also(conditions.on_accelerators(covered))
        elif name == "source":
            where = where.also(conditions.from_source(value))
        elif value.lower() not in _PASSED_BY_ALL.get(name, ()):
            return []
    for term in terms(words):
        where = where.also(conditions.serving_with_word(term))
    chosen = set(view.queries.digests(where))
    return [
        row
        for one in tables(view, _tables_named(view, query.operation) if query.operation else where)
        for row in table(view, one.model, one.workload)
        if row.digest in chosen
        and query.axes.get("accelerators", row.count) == row.count
        and all(rules.how_it_meets(bound, row.run.spec, row.workload) for bound in query.bounds)
    ]


def _tables_named(view: View, name: str) -> Where:
    """`name` is of a workload, which models may share, or of a run, which stands for its table."""
    named = named_by_op(view, name)
    return SERVING_RUNS.also(conditions.among(named) | conditions.measured_with("workload", named))


def _title(view: View, model: str, workload: str) -> str:
    """A workload's own title names its model, as a rule."""
    scenario = listing.brief(view, workload).title
    return scenario if " · " in scenario else f"{listing.brief(view, model).title} · {scenario}"


def _table(view: View, model: str, workload: str) -> list[ServingResult]:
    where = SERVING_RUNS.also(
        measured_with("model", [model]) & measured_with("workload", [workload])
    )
    digests = view.queries.digests(listing.shown(view, where))
    runs = list(filter(None, (view.records.find(digest, Kind.SERVING_RUN) for digest in digests)))
    if not runs:
        raise NotFound("No serving run here has that model and workload.")
    about = ServingTable(model, workload, _title(view, model, workload), len(runs))
    # The key leaves the unit out, and values in two units cannot be ranked together.
    cohorts: dict[tuple[str | None, str], list[ServingResult]] = defaultdict(list)
    for run in runs:
        row = _unranked_result(view, about, run)
        cohorts[row.cohort, row.value.key].append(row)
    rows = [row for cohort in cohorts.values() for row in _with_ranks(cohort)]
    return sorted(rows, key=_order)


def _order(row: ServingResult) -> tuple[object, ...]:
    cohort = (natural(row.accelerator), row.count, row.method, row.cohort or "")
    return *cohort, row.rank is None, row.rank or 0, row.digest


def _unranked_result(view: View, about: ServingTable, run: Manifest) -> ServingResult:
    records, spec = view.records, run.spec
    model = records.spec(about.model, Kind.MODEL)
    workload = records.spec(about.workload, Kind.SERVING_WORKLOAD)
    setup = records.spec(spec["configurationDigest"], Kind.SERVING_CONFIGURATION)
    stack = records.spec(setup.get("stackDigest"), Kind.SERVING_STACK)
    value, state = measured(spec["measurements"][0]), records.corrections.standing(run.digest)
    reasons = [
        not state.current and f"it is {state.state}",
        spec["status"] != "valid" and f"it is {spec['status'].replace('_', ' ')}",
        *map(str, signatures.fallen_references(view, run)),
        not direction_of(value.key) and "nothing says whether more of its metric is better",
    ]
    software = (dig(stack, "project", "name"), dig(stack, "revision", "version"))
    return ServingResult(
        run=run,
        table=about,
        workload=workload,
        system=str(dig(setup, "options", "system") or software[0] or "withheld"),
        stack=" · ".join(filter(None, software)) or "withheld",
        value=value,
        cohort=rules.cohort_key(spec, model, workload) if model and workload else None,
        standing=state.state,
        unranked=next((reason for reason in reasons if reason), None),
    )


def _with_ranks(cohort: list[ServingResult]) -> list[ServingResult]:
    direction = direction_of(cohort[0].value.key)
    ranks = dense_ranks(
        Entrant(row.digest, direction.value * row.value.number, None, source_native=True)
        for row in cohort
        if direction and not row.unranked
    )
    return [replace(row, rank=ranks.get(row.digest), ranked=len(ranks)) for row in cohort]
