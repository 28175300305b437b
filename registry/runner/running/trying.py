"""Quick tries, for `registry try`: the same judge and timer, as few attempts as will do, and an
outcome that is never signed.
"""

import base64
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from registry.runner.contract import cheats
from registry.runner.contract.failures import Failure
from registry.runner.contract.job import Job, RunnerError, Task
from registry.runner.contract.options import MIN_ATTEMPTS, Options
from registry.runner.contract.statistics import median
from registry.runner.conventions import kernelbench
from registry.runner.host import needs
from registry.runner.host.machine import Host
from registry.runner.isolation import replies
from registry.runner.running import results, station
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.attempts import Progress

Json = dict[str, Any]
MOST_ATTEMPTS = 15  # that a kernel gets in order to reach --fail-under


@dataclass
class _Try(Assignment):
    fewest: int  # attempts
    fail_under: float | None

    def has_enough(self, progress: Progress, host: Host) -> bool:
        made, beside = progress.run.attempts, progress.baseline.attempts
        if _is_interpreted(self.task, host) and progress.is_checked:
            return True
        # One busy moment must neither accuse a kernel nor excuse a slow one.
        needs_more = self.fail_under or any(cheats.sign_in([one]) for one in made)
        if len(made) < max(self.fewest, MIN_ATTEMPTS if needs_more else 1):
            return False
        return not self.fail_under or _at_best(beside) / _at_best(made) >= self.fail_under

    def reply(self, outcome: Outcome) -> Json:
        progress = outcome.progress
        if outcome.stopped:
            return {"status": None, "reason": str(outcome.stopped)}
        reply: Json = {"status": progress.run.status, "findings": progress.findings}
        if failure := outcome.failure:
            return reply | {"reason": str(failure), "traceback": failure.traceback}
        if _is_interpreted(self.task, outcome.host):
            return reply
        made, beside = progress.run.attempts, progress.baseline.attempts
        time_of = _at_best if self.fail_under else _typical
        times = {"timeNs": time_of(made), "baselineNs": time_of(beside) if beside else None}
        return reply | times | {"attempts": made}


def run(job: Job, out: Path, options: Options, fail_under: float | None) -> int:
    most = max(options.attempts, MOST_ATTEMPTS if fail_under else MIN_ATTEMPTS)
    tries = [
        _Try(task, most, f"[{place}/{len(job.tasks)}] {task.title}", options.attempts, fail_under)
        for place, task in enumerate(job.tasks, 1)
    ]
    with station.opened(job.tasks, options, Path(f"{out}.log").absolute()) as opened:
        opened.workers.requires_pins = False
        opened.confine_as_asked(job.tasks, [out.parent])
        replies = list(map(_Try.reply, tries, opened.measure_each(tries)))
    results.write(out, {"environment": opened.host.environment, "outcomes": replies})
    return 0


def _is_interpreted(task: Task, host: Host) -> bool:
    return host.on_cpu and needs.may_use_triton(task)


def _typical(attempts: list[Json]) -> int:
    """The median attempt's mean, as in a record."""
    return median([sum(attempt["latencyNs"]) // len(attempt["latencyNs"]) for attempt in attempts])


def _at_best(attempts: list[Json]) -> int:
    """The fastest tenth of the fastest attempt. Noise only adds time, so this moves least."""
    ordered = (sorted(attempt["latencyNs"]) for attempt in attempts)
    return max(min(int(trials[len(trials) // 10]) for trials in ordered), 1)


def describe_inputs(problem: Path, options: Options, hidden: list[Path]) -> Json:
    """Runs a problem's get_inputs(), for the shapes that reading it could not tell."""
    with station.opened([], replace(options, device="cpu"), Path(f"{problem}.log")) as opened:
        opened.workers.requires_pins = False
        opened.confine_as_asked([], hidden)
        try:
            reply = opened.workers.call(
                opened.scratch / "described",
                "describe inputs",
                time_limit=options.time_limit,
                sources={"problem": base64.b64encode(problem.read_bytes()).decode()},
                convention=kernelbench.CONVENTION,
                workload={},
            )
            return replies.inputs(reply)
        except Failure as failure:
            raise RunnerError(f"making the problem's inputs failed: {failure}") from failure
