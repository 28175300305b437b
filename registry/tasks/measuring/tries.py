"""What came of trying kernels, with each traceback placed in the user's own files."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from registry.format.errors import CannotRun
from registry.format.strict_json import Json
from registry.rules.evidence import flags
from registry.rules.evidence.flags import Flag
from registry.rules.records.samples import Samples
from registry.rules.records.source_files import SourceFile
from registry.runner.contract.records import timing_fields
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions.interface import OwnCode
from registry.tasks.measuring import workflow
from registry.tasks.measuring.drafts import Draft
from registry.tasks.measuring.runner_process import Running, try_out

_MAX_LINES = 60  # of an error's own text


@dataclass(frozen=True)
class Tried:
    title: str
    status: str | None  # None if this host could not run it
    reason: str | None
    traceback: list[str]
    time: int | None  # nanoseconds; None if it failed, or was only interpreted
    baseline: int | None
    attempts: int
    fail_under: float | None
    flags: list[Flag]
    waived_checks: list[str]  # varied inputs that the reference takes too badly to judge by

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

    def to_json(self) -> Json:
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
        }


def try_kernels(
    request: OwnCode, running: Running, fail_under: float | None
) -> tuple[list[Tried], str]:
    """One for each task, and all that the code printed."""
    if not request.has_kernels:
        raise CannotRun(
            "Give your kernel with --candidate FILE, or a folder with --candidates DIR."
        )
    if request.rival and (request.mode != "eager" or request.problem.is_dir()):
        raise CannotRun("--baseline is one kernel for one problem, and takes the place of --mode.")
    draft = workflow.plan_own_code(None, request, running)
    result, printed = try_out(draft, running, fail_under)
    tries = [
        Tried(
            title=task["title"],
            status=outcome["status"],
            reason=outcome.get("reason"),
            traceback=_traceback(outcome, _sources(draft, task, outcome["status"])),
            time=outcome.get("timeNs"),
            baseline=outcome.get("baselineNs"),
            attempts=len(outcome.get("attempts", [])),
            fail_under=fail_under,
            flags=_flags(draft, task, outcome, result["environment"]),
            waived_checks=outcome.get("findings", {}).get("waivedChecks", []),
        )
        for task, outcome in zip(draft.tasks, result["outcomes"], strict=True)
    ]
    return tries, printed


def _flags(draft: Draft, task: Json, outcome: Json, environment: Json) -> list[Flag]:
    """Those that its record would have."""
    if not (attempts := outcome.get("attempts")):
        return list(flags.of_checking([outcome.get("findings", {})]))
    trials, conditions = ([one[part] for one in attempts] for part in ("latencyNs", "conditions"))
    workload = json.loads(draft.manifests[task["workload"]])["spec"]
    samples = Samples(digest="", job="", attempts=trials, conditions=conditions)
    return flags.flags(timing_fields(trials, "mean"), workload, environment, samples)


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
