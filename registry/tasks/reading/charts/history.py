"""A library's function at each size, over the library's commits."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from registry.adapters.index.answers import IndexedRun
from registry.adapters.index.conditions import RUNS, of_function
from registry.adapters.index.queries import Choices
from registry.format.canonical import canonical, digest_of
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.format.replies import Digest, reply
from registry.format.text import natural, shorten
from registry.rules.evidence.levels import Level
from registry.rules.evidence.steps import AtACommit, is_a_step
from registry.rules.records.functions import LibraryFunction, Revision
from registry.rules.records.source_files import SourceFile
from registry.rules.records.values import Value, decimals
from registry.tasks.reading.charts.chart import Axis, Chart, Line, Point
from registry.tasks.reading.charts.results import Timed, ranked_times
from registry.tasks.reading.lists import listing
from registry.tasks.reading.record import assessing, signatures
from registry.tasks.reading.view import View


@reply("commit=revision.commit run value speed_up peak_bytes evidence disputed")
@dataclass(frozen=True)
class Commit:
    revision: Revision
    run: Digest
    value: Value
    speed_up: float | None
    peak_bytes: int | None
    evidence: Level
    disputed: bool
    environment: str
    measured: AtACommit

    @property
    def label(self) -> str:
        return self.evidence.label(disputed=self.disputed)


@reply("before=before.revision.commit after=after.revision.commit ratio other_software")
@dataclass(frozen=True)
class Step:
    """A change that is beyond the noise. `ratio` is the later time over the earlier."""

    before: Commit
    after: Commit

    @property
    def ratio(self) -> float:
        return self.after.value.number / self.before.value.number

    @property
    def other_software(self) -> bool:
        return self.before.environment != self.after.environment

    def __str__(self) -> str:
        way = "slower" if self.ratio > 1 else "faster"
        also = "; the machine's software changed too" if self.other_software else ""
        factor = decimals(max(self.ratio, 1 / self.ratio), 2)
        return f"{factor}× {way} from {self.before.revision} to {self.after.revision}{also}"


@reply("workload size commits steps")
@dataclass(frozen=True)
class SizeHistory:
    workload: Digest
    size: str
    commits: list[Commit]  # the oldest first

    @property
    def steps(self) -> list[Step]:
        pairs = pairwise(self.commits)
        return [Step(old, new) for old, new in pairs if is_a_step(old.measured, new.measured)]

    @property
    def step_at(self) -> dict[str, Step]:
        """By the run after it."""
        return {step.after.run: step for step in self.steps}

    @property
    def chart(self) -> Chart:
        names, steps = [str(one.revision) for one in self.commits], self.step_at
        points = [
            Point(place, one.value.number, f"{one.revision}: {one.value.amount}", one.run in steps)
            for place, one in enumerate(self.commits)
        ]
        across = Axis("commit", "names", is_logarithmic=False, names=names)
        return Chart(
            self.size, across, Axis("time", "time", is_logarithmic=False), [Line("", points)]
        )


@reply("function operation problem card timingProfile=profile signer sizes")
@dataclass(frozen=True)
class Series:
    """What one signer measured with one bench file, card and timing profile."""

    function: str
    operation: Digest
    problem: str
    card: str
    profile: str
    signer: str
    sizes: list[SizeHistory]

    @property
    def title(self) -> str:
        return f"{self.problem} · {self.card} · {self.profile} · {self.signer}"


@reply("series left_out")
@dataclass(frozen=True)
class History:
    """`leftOut` counts runs that failed, do not stand, are reruns, or are of no clean commit."""

    series: list[Series]
    left_out: int


def functions(view: View) -> list[str]:
    named = view.queries.choices(Choices.FUNCTIONS)
    shown = (listing.shown(view, RUNS.also(of_function(name))) for name in named)
    return [name for name, runs in zip(named, shown, strict=True) if view.queries.has_any(runs)]


def path_of(function: str) -> str:
    return f"/history/{function.replace(':', '/')}"


def history(view: View, name: str) -> History:
    """`name` is a function with its module, or either alone."""

    def is_meant(function: str) -> bool:
        module, _, symbol = function.partition(":")
        return name in (function, symbol) or f"{module}.".startswith(f"{name}.")

    every = functions(view)
    if not (meant := list(filter(is_meant, every))):
        known = (
            f"Give one of: {', '.join(every[:20])}" if every else "`registry measure` records one"
        )
        raise NotFound(f"No run here is of a function called {shorten(name, 100)!r}. {known}.")
    parts = [_history_of(view, function) for function in meant]
    return History([one for part in parts for one in part.series], sum(p.left_out for p in parts))


def _history_of(view: View, function: str) -> History:
    where, shown = RUNS.also(of_function(function)), 0
    # The strongest evidence comes first, and so does its series.
    lines: dict[tuple[str, ...], dict[str, list[tuple[Revision, Timed]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    operations: dict[tuple[str, ...], str] = {}
    for one in ranked_times(view, where):
        run = one.run
        named = LibraryFunction.of(view.records.spec(run.implementation, Kind.IMPLEMENTATION))
        if one.value.unit == "ns" and named and named.revision and not named.revision.is_dirty:
            for signer in one.vouchers:
                key = (_bench_file(view, run), run.card or "withheld", run.protocol, *signer)
                lines[key][_inputs(view, run)].append((named.revision, one))
                operations[key] = run.operation or ""
            shown += 1
    series = [
        Series(
            function,
            operations[key],
            listing.brief(view, operations[key]).title,
            card,
            listing.brief(view, protocol).title,
            signer,
            sorted(
                (_of_a_size(view, runs) for runs in sizes.values()), key=lambda s: natural(s.size)
            ),
        )
        for key, sizes in lines.items()
        for _, card, protocol, signer, _ in [key]
    ]
    return History(series, view.queries.count(where) - shown)


def _bench_file(view: View, run: IndexedRun) -> str:
    """The digest of that file alone. What it imports of the library changes with each commit."""

    def of_its_entry() -> str:
        data = view.records.artifact(run.problem) if run.problem else None
        with suppress(BadInput):
            return digest_of(SourceFile("", data).entry) if data else run.operation or ""
        return run.operation or ""

    return view.remembered(("bench file", run.operation), of_its_entry)


def _inputs(view: View, run: IndexedRun) -> str:
    workload = view.records.spec(run.workload, Kind.WORKLOAD_CASE)
    return repr(canonical([workload.get("axes", run.workload), workload.get("tensors")]))


def _of_a_size(view: View, runs: list[tuple[Revision, Timed]]) -> SizeHistory:
    """Of several runs at one commit, the latest of those with the strongest evidence."""
    runs = sorted(runs, key=lambda pair: (-pair[1].assessed.precedence, pair[1].run.observed_at))
    latest = {revision.commit: (revision, one) for revision, one in runs}.values()
    has_depths = all(revision.depth for revision, _ in latest)

    def place(pair: tuple[Revision, Timed]) -> tuple[int | None, str, str]:
        revision, one = pair
        return revision.depth if has_depths else 0, revision.moment, one.run.observed_at

    commits = [_commit(view, *pair) for pair in sorted(latest, key=place)]
    first = runs[0][1].run
    return SizeHistory(first.workload, first.sizes or "", commits)


def _commit(view: View, revision: Revision, one: Timed) -> Commit:
    run, manifest = one.run, view.run(one.run.digest)
    samples = signatures.samples_of(view, manifest)
    claim = assessing.claim_of(view, one.assessed, one.assessed.evidence.speed_up)
    speed_up = claim.speed_up if claim else None
    attempts = samples.values(manifest.spec) if samples and samples.complete else []
    assert run.value
    return Commit(
        revision=revision,
        run=run.digest,
        value=run.value,
        speed_up=speed_up.factor if speed_up else None,
        peak_bytes=samples.peak_bytes if samples else None,
        evidence=one.assessed.level,
        disputed=one.assessed.disputed,
        environment=run.environment,
        measured=AtACommit(run.code, attempts, speed_up),
    )
