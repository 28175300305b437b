"""What came of trying kernels, with each traceback placed in the user's own files."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypedDict

from registry.format.errors import CannotRun
from registry.format.manifest import Manifest
from registry.format.replies import to_json
from registry.format.strict_json import Json
from registry.rules.evidence import flags, work
from registry.rules.evidence.flags import Flag
from registry.rules.evidence.work import Rates, Work
from registry.rules.records.references import dig
from registry.rules.records.samples import Samples, peak_bytes
from registry.rules.records.source_files import SourceFile
from registry.runner.contract.cards import card_of
from registry.runner.contract.profiles import rules_of
from registry.runner.contract.records import timing_fields
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions.interface import OwnCode, Reader
from registry.tasks.conventions.whole_source import Gathering
from registry.tasks.measuring import own_code
from registry.tasks.measuring.drafts import Draft
from registry.tasks.measuring.warm_runner import WarmRunner

_MAX_LINES = 60  # of an error's own text


class Evaluation(TypedDict):
    """What `registry.evaluate` gives, and `try --json` for each entry. docs/training.md has it."""

    title: str
    passed: bool
    status: str | None
    reason: str | None
    traceback: list[str]
    speedUp: float | None
    timeNs: int | None
    baselineNs: int | None
    attempts: int
    flags: list[dict[str, str]]
    waivedChecks: list[str]
    compiled: bool | None
    compilerMessage: str | None
    largestError: float | None
    kernelsRun: list[str]
    card: str | None
    peakBytes: int | None
    baselinePeakBytes: int | None
    work: dict[str, int | None] | None
    speedOfLight: dict[str, float | str | None] | None


@dataclass(frozen=True)
class Tried:
    title: str
    status: str | None  # None if this host could not run it
    reason: str | None
    traceback: list[str] = field(default_factory=list)
    time: int | None = None  # nanoseconds; None if it failed, or was only interpreted
    baseline: int | None = None
    attempts: int = 0
    fail_under: float | None = None
    flags: list[Flag] = field(default_factory=list)
    findings: Json = field(default_factory=dict)  # of checking it
    has_loaded: bool = False
    largest_error: float | None = None  # on the problem's own inputs
    card: str | None = None
    peak_bytes: int | None = None
    baseline_peak_bytes: int | None = None
    work: Work | None = None
    rates: Rates | None = None
    printed: str = ""  # the end of what the code printed

    @property
    def waived_checks(self) -> list[str]:
        """The varied inputs that the reference takes too badly to judge by."""
        return list(self.findings.get("waivedChecks", []))

    @property
    def compiled(self) -> bool | None:
        """Whether its file ran to its end, and no compiler refused it afterwards."""
        if self.status in (None, RunStatus.INVALID_REFERENCE):
            return None
        return self.has_loaded and self.status != RunStatus.COMPILE_ERROR

    @property
    def compiler_message(self) -> str | None:
        """With what it printed, since a verbose build puts its errors there and not in its
        exception.
        """
        if self.compiled is not False:
            return None
        printed = self.printed.partition("Traceback (most recent call last):")[0]
        return "\n".join(
            [*printed.splitlines()[-_MAX_LINES:], *(self.traceback or [str(self.reason)])]
        )

    @property
    def speed_up(self) -> float | None:
        return self.baseline / self.time if self.time and self.baseline else None

    @property
    def has_failed(self) -> bool:
        is_slow = self.fail_under and self.speed_up and self.speed_up < self.fail_under
        return bool(is_slow) or self.status not in (None, RunStatus.PASSED)

    @property
    def is_good(self) -> bool:
        """Neither this nor `has_failed` holds for what could not be checked."""
        was_checked = self.status is not None and (self.speed_up or not self.fail_under)
        return bool(was_checked) and not self.has_failed

    def to_json(self) -> Evaluation:
        return {
            "title": self.title,
            "passed": self.is_good,
            "status": self.status,
            "reason": self.reason,
            "traceback": self.traceback,
            "speedUp": self.speed_up,
            "timeNs": self.time,
            "baselineNs": self.baseline,
            "attempts": self.attempts,
            "flags": list(map(asdict, self.flags)),
            "waivedChecks": self.waived_checks,
            "compiled": self.compiled,
            "compilerMessage": self.compiler_message,
            "largestError": self.largest_error,
            "kernelsRun": self.findings.get("kernelsRun", []),
            "card": self.card,
            "peakBytes": self.peak_bytes,
            "baselinePeakBytes": self.baseline_peak_bytes,
            "work": to_json(self.work),
            "speedOfLight": to_json(self.rates) | {"count": None} if self.rates else None,
        }


def try_kernels(
    request: OwnCode, runner: WarmRunner, attempts: int = 1, fail_under: float | None = None
) -> list[Tried]:
    """One for each kernel and workload. Nothing is stored."""
    if not request.has_kernels:
        raise CannotRun(
            "Give your kernel with --candidate FILE, or a folder with --candidates DIR."
        )
    if (request.rival or request.against) and (request.mode != "eager" or request.problem.is_dir()):
        raise CannotRun("--baseline and --against are for one problem, in the place of --mode.")
    how = Gathering(runner.running.python, is_stored=False, warn=runner.running.warn)
    draft = own_code.plan(None, Reader(request, how, None, runner))
    outcomes = runner.try_out(draft, attempts, fail_under)
    results = list(zip(draft.tasks, outcomes, strict=True))
    counted = {
        task["workload"]: work.record(task["workload"], outcome["count"], request.rules)
        for task, outcome in results
        if outcome.get("count") and not request.backward
    }
    return [
        _tried(draft, task, outcome, fail_under, counted.get(task["workload"]))
        for task, outcome in results
    ]


def _tried(
    draft: Draft, task: Json, outcome: Json, fail_under: float | None, count: Manifest | None
) -> Tried:
    if outcome["status"] is None:
        return Tried(task["title"], None, outcome["reason"], fail_under=fail_under)
    counted = Work.of(count.digest, count.spec) if count else None
    time, card = outcome.get("timeNs"), card_of(outcome["environment"]["hardware"])
    rules = rules_of(task["profile"])
    rates = Rates.of(counted, time, card, rules) if counted and time else None
    own, beside = (
        peak_bytes([one["conditions"] for one in outcome.get(side, [])])
        for side in ("attempts", "baselineAttempts")
    )
    return Tried(
        title=task["title"],
        status=outcome["status"],
        reason=outcome.get("reason"),
        traceback=_traceback(outcome, _sources(draft, task, outcome["status"])),
        time=time,
        baseline=outcome.get("baselineNs"),
        attempts=len(outcome.get("attempts", [])),
        fail_under=fail_under,
        flags=_flags(draft, task, outcome, rates),
        findings=outcome["findings"],
        has_loaded=outcome.get("hasLoaded", True),
        largest_error=dig(outcome, "correctness", "maximumAbsoluteError"),
        card=card,
        peak_bytes=own,
        baseline_peak_bytes=beside,
        work=counted,
        rates=rates,
        printed=outcome["printed"],
    )


def _flags(draft: Draft, task: Json, outcome: Json, rates: Rates | None) -> list[Flag]:
    """Those that its record would have."""
    if not (attempts := outcome.get("attempts")):
        return list(flags.of_checking([outcome.get("findings", {})]))
    trials, conditions = ([one[part] for one in attempts] for part in ("latencyNs", "conditions"))
    workload = json.loads(draft.manifests[task["workload"]])["spec"]
    samples = Samples(digest="", job="", attempts=trials, conditions=conditions)
    return flags.flags(
        timing_fields(trials, "mean"), workload, outcome["environment"], samples, rates
    )


def _sources(draft: Draft, task: Json, status: str | None) -> dict[str, SourceFile]:
    """The task's code, by its role in the worker that failed."""
    candidate = (
        task.get("rival") if status == RunStatus.INVALID_REFERENCE else task.get("candidate")
    )
    named = {"problem": task["problem"], "candidate": candidate}
    return {role: draft.given[code["digest"]] for role, code in named.items() if code}


def _traceback(outcome: Json, sources: dict[str, SourceFile]) -> list[str]:
    with suppress(
        LookupError, TypeError, ValueError, AttributeError
    ):  # the kernel's process wrote it
        told = outcome["traceback"]
        frames = [line for frame in told["frames"] for line in _frame(sources, *frame)]
        return [*frames, *told["text"].splitlines()[-_MAX_LINES:]]
    return []


def _frame(sources: dict[str, SourceFile], path: str, number: int, function: str) -> Iterator[str]:
    """`path` is the worker's: candidate.py, or candidate.files/ and a path in its tree."""
    source = sources[path.partition(".")[0]]
    name = path.partition("/")[2] or source.name
    yield f'File "{(source.folder or Path()) / name}", line {number}, in {function}'
    lines = source.files.get(name, b"").decode(errors="replace").splitlines()
    yield from (f"  {line.strip()}" for line in lines[number - 1 : number])
