"""An operation's implementations against the axis that varies."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from registry.adapters.index.conditions import RUNS, Where, among
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.paths import short
from registry.format.text import natural
from registry.rules.kinds import titles
from registry.rules.records.functions import LibraryFunction
from registry.rules.records.modes import EAGER
from registry.rules.records.values import decimals
from registry.tasks.reading.charts.chart import Axis, Chart, Line, Point
from registry.tasks.reading.charts.results import Timed, ranked_times
from registry.tasks.reading.lists import listing
from registry.tasks.reading.lists.groups import method_of
from registry.tasks.reading.record import assessing
from registry.tasks.reading.studies.report import reports
from registry.tasks.reading.view import View

MAX_LINES = 8
_USUAL_BASELINES = ("huggingface", "torch")  # of Liger's providers

Axes = dict[str, int]


@dataclass(frozen=True)
class AtASize:
    size: int
    timed: Timed
    speed_up: float | None
    timed_together: bool


@dataclass(frozen=True)
class Sweep:
    """Runs with one environment, protocol and dtype, whose other axes are equal.

    They are all verified, or all one signer's or source's, so no stranger alters another's plot.
    """

    title: str
    method: str
    axis: str
    baseline: str  # the name of a line
    lines: dict[str, list[AtASize]]  # by their names, the strongest and fastest first

    @property
    def shown(self) -> dict[str, list[AtASize]]:
        return dict(list(self.lines.items())[:MAX_LINES])

    @property
    def times(self) -> Chart:
        lines = [
            Line(
                name,
                [
                    Point(
                        at.size,
                        at.timed.value.nanoseconds or at.timed.value.number,
                        f"{name}: {at.timed.value.amount}",
                    )
                    for at in points
                ],
            )
            for name, points in self.shown.items()
        ]
        return Chart(self.title, self._across, self._up, lines)

    @property
    def speed_ups(self) -> Chart:
        lines = [
            Line(
                name,
                [
                    Point(at.size, at.speed_up, f"{name}: {decimals(at.speed_up, 2)}×")
                    for at in points
                    if at.speed_up
                ],
            )
            for name, points in self.shown.items()
        ]
        return Chart(
            self.title, self._across, Axis(f"speed-up over {self.baseline}", "factor"), lines
        )

    @property
    def _up(self) -> Axis:
        value = next(iter(self.lines.values()))[0].timed.value
        if value.nanoseconds is None:
            return Axis(
                f"{value.metric}, in {value.amount.split()[1]}", "number", is_logarithmic=False
            )
        return Axis("time", "time")

    @property
    def _across(self) -> Axis:
        sizes = (at.size for points in self.lines.values() for at in points)
        return Axis(self.axis, "size", is_logarithmic=min(sizes) > 0)


def sweeps(view: View, where: Where) -> list[Sweep]:
    """`where` is of one operation. Those with the strongest evidence come first."""
    axes = {digest: case.axes for digest, case in view.queries.sizes(where).items() if case.axes}
    if len(axes) < 2:
        return []
    kinds = {digest: _but_for_its_axes(view, digest) for digest in axes}
    alike: dict[object, dict[str, list[Timed]]] = defaultdict(lambda: defaultdict(list))
    for one in (one for one in ranked_times(view, where) if one.run.workload in axes):
        run = one.run
        vouching = (
            one.assessed.level.is_verified,
            "" if one.assessed.level.is_verified else one.vouchers[0],
        )
        alike[vouching, run.environment, run.protocol, run.metric, kinds[run.workload]][
            run.workload
        ].append(one)
    made = [
        _sweep(view, axis, {w: axes[w] for w in members}, [one for w in members for one in runs[w]])
        for runs in alike.values()
        for axis, members in _along_an_axis({workload: axes[workload] for workload in runs})
    ]

    def place(sweep: Sweep) -> tuple[object, ...]:
        strongest = min(
            at.timed.assessed.precedence for line in sweep.lines.values() for at in line
        )
        return strongest, natural(sweep.title)

    return sorted(made, key=place)


def of_named(view: View, names: list[str]) -> list[Sweep]:
    """Of one operation; or of studies, whose runs are then all that is drawn."""
    digests = list(map(view.resolve, names))
    if len(digests) == 1 and view.shelf_of(digests[0]) is Kind.OPERATION:
        where = listing.runs_of(view, digests[0])
    else:
        entries = [entry for study in reports(view, names) for entry in study.entries]
        where = RUNS.also(
            among(filter(None, (run for e in entries for run in (e.run, e.baseline))))
        )
    if view.queries.runs_by_operation(where, 1).total != 1 or not (made := sweeps(view, where)):
        raise BadInput(
            "--sizes needs one operation that was measured at several sizes. Give its digest, "
            "which "
            "`registry search` finds, or a study of it."
        )
    return made


def _but_for_its_axes(view: View, workload: str) -> tuple[str, ...]:
    spec = view.records.spec(workload, Kind.WORKLOAD_CASE)
    return (*titles.dtypes(spec), repr(sorted(spec.get("scalars", {}).items())))


def _along_an_axis(axes: dict[str, Axes]) -> Iterator[tuple[str, list[str]]]:
    """Sets of workloads that differ in one axis, the largest first; then any that grow together."""
    sets: dict[tuple[str, object], dict[int, str]] = defaultdict(dict)
    for workload, sizes in sorted(axes.items()):
        for axis, size in sizes.items():
            others = frozenset(item for item in sizes.items() if item[0] != axis)
            sets[axis, others].setdefault(size, workload)
    left = set(axes)
    for (axis, _), members in sorted(sets.items(), key=lambda item: -len(item[1])):
        if len(members) > 1 and left & set(members.values()):
            left -= set(members.values())
            yield axis, list(members.values())
    rest = sorted(left)
    for axis in sorted(axes[rest[0]]) if rest[1:] else ():
        if len({axes[workload].get(axis) for workload in rest} - {None}) == len(rest):
            yield axis, rest
            break


def _sweep(view: View, axis: str, axes: dict[str, Axes], runs: list[Timed]) -> Sweep:
    by_code: dict[str, dict[str, Timed]] = defaultdict(dict)  # and then by workload
    for one in sorted(runs, key=lambda one: one.strength):
        by_code[one.run.implementation].setdefault(one.run.workload, one)
    by_code = {code: by_code[code] for code in _latest_of_each_function(view, by_code)}
    first = {code: next(iter(timed.values())).run for code, timed in by_code.items()}
    repeats = Counter(run.implementation_title for run in first.values())
    names = {
        code: f"{run.implementation_title}"
        + f" ({run.observed_at[:10]}, {short(code)[:6]})" * (repeats[run.implementation_title] > 1)
        for code, run in first.items()
    }

    def as_a_baseline(code: str) -> tuple[object, ...]:
        """The problem's own code, or else a source's usual one, or else the slowest."""
        is_usual = (first[code].implementation_title or "").lower() in _USUAL_BASELINES
        return (
            first[code].interface == EAGER,
            is_usual,
            len(by_code[code]),
            next(iter(by_code[code].values())).slowness,
        )

    baseline = max(by_code, key=as_a_baseline)
    lines = {
        names[code]: sorted(
            (_at(view, axes[w][axis], one, by_code[baseline].get(w)) for w, one in timed.items()),
            key=lambda at: at.size,
        )
        for code, timed in by_code.items()
    }
    run, every = first[baseline], list(axes.values())
    fixed = [
        f"{name} = {size}"
        for name, size in sorted(every[0].items())
        if all(one.get(name) == size for one in every)
    ]
    with_it = [
        name
        for name, size in sorted(every[0].items())
        if name != axis and any(one.get(name) != size for one in every)
    ]
    dtypes = titles.dtypes(view.records.spec(run.workload, Kind.WORKLOAD_CASE))
    protocol = view.queries.record(run.protocol)
    title = " · ".join(
        [
            run.environment_title or "withheld",
            protocol.title if protocol else "withheld",
            *fixed,
            *dtypes,
        ]
    )
    label = f"{axis}, with {' and '.join(with_it)}" if with_it else axis
    return Sweep(title, method_of(view, run.group), label, names[baseline], lines)


def _latest_of_each_function(view: View, by_code: dict[str, dict[str, Timed]]) -> list[str]:
    """A library's function has one line for each signer, at the latest commit. History has the
    rest."""
    latest: dict[object, tuple[tuple[bool, str, int], str]] = {}
    for code, timed in by_code.items():
        spec = view.records.spec(code, Kind.IMPLEMENTATION)
        function = LibraryFunction.of(spec) if spec else None
        if not (function and (revision := function.revision)):
            latest[code] = (False, "", 0), code
            continue
        signers = next(iter(timed.values())).assessed.signers
        key = (
            function.name,
            signers[0].operator or signers[0].attestation.signer.id if signers else None,
        )
        own = (not revision.is_dirty, revision.moment, revision.depth or 0), code
        latest[key] = max(latest.get(key, own), own)
    kept = {code for _, code in latest.values()}
    return [code for code in by_code if code in kept]


def _at(view: View, size: int, one: Timed, baseline: Timed | None) -> AtASize:
    """Its signed speed-up, if that is over this baseline's code; or else the ratio of the times."""
    if baseline is None:
        return AtASize(size, one, None, timed_together=False)
    claim = assessing.claim_of(view, one.assessed, one.assessed.evidence.speed_up)
    beside = view.queries.run(claim.speed_up.baseline) if claim else None
    if claim and beside and beside.implementation == baseline.run.implementation:
        return AtASize(size, one, claim.speed_up.factor, timed_together=True)
    return AtASize(size, one, baseline.slowness / one.slowness, timed_together=False)
