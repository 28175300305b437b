"""Quick tries, for `registry try`: the same judge and timer, as few attempts as will do, and an
outcome that is never signed.
"""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

from registry.runner.contract import cheats
from registry.runner.contract.failures import Failure, HostFault
from registry.runner.contract.job import Job, RunnerError, Task
from registry.runner.contract.options import MIN_ATTEMPTS, Options
from registry.runner.contract.statistics import median
from registry.runner.conventions import kernelbench
from registry.runner.host import needs
from registry.runner.isolation import replies
from registry.runner.running import results, station
from registry.runner.running.attempts import Progress
from registry.runner.running.station import Station
from registry.runner.running.terminal import say

Json = dict[str, Any]
MOST_ATTEMPTS = 15  # that a kernel gets in order to reach --fail-under


def run(job: Job, out: Path, options: Options, fail_under: float | None) -> int:
    most = max(options.attempts, MOST_ATTEMPTS if fail_under else MIN_ATTEMPTS)
    with station.opened(
        job, replace(options, attempts=most), Path(f"{out}.log").absolute()
    ) as opened:
        opened.workers.requires_pins = False
        opened.confine_as_asked(job.tasks, [out.parent])
        outcomes = []
        for number, task in enumerate(job.tasks):
            say(f"[{number + 1}/{len(job.tasks)}] {task.title}")
            try:
                opened.preflight.require_tools(task)
                upcoming = list(range(number, len(job.tasks)))
                outcomes.append(_try(opened, task, upcoming, options.attempts, fail_under))
            except HostFault as fault:
                outcomes.append({"status": None, "reason": str(fault)})
    results.write(out, {"environment": opened.host.environment, "outcomes": outcomes})
    return 0


def _try(
    opened: Station, task: Task, upcoming: list[int], attempts: int, fail_under: float | None
) -> Json:
    progress = Progress()
    made, beside = progress.run.attempts, progress.baseline.attempts
    is_interpreted = opened.host.on_cpu and needs.may_use_triton(task)

    def enough() -> bool:
        if is_interpreted and progress.is_checked:
            return True
        # One busy moment must neither accuse a kernel nor excuse a slow one.
        needs_more = fail_under or any(cheats.sign_in([one]) for one in made)
        if len(made) < max(attempts, MIN_ATTEMPTS if needs_more else 1):
            return False
        return not fail_under or _at_best(beside) / _at_best(made) >= fail_under

    outcome: Json = {"findings": progress.findings}
    if failure := opened.measure(upcoming, progress, lambda: None, enough):
        outcome |= {"reason": str(failure), "traceback": failure.traceback}
        return outcome | {"status": failure.status}
    outcome |= {"status": progress.run.status, "attempts": [] if is_interpreted else made}
    if not is_interpreted:
        time_of = _at_best if fail_under else _typical
        outcome |= {"timeNs": time_of(made), "baselineNs": time_of(beside) if beside else None}
    return outcome


def _typical(attempts: list[Json]) -> int:
    """The median attempt's mean, as in a record."""
    return median([sum(attempt["latencyNs"]) // len(attempt["latencyNs"]) for attempt in attempts])


def _at_best(attempts: list[Json]) -> int:
    """The fastest tenth of the fastest attempt. Noise only adds time, so this moves least."""
    ordered = (sorted(attempt["latencyNs"]) for attempt in attempts)
    return max(min(int(trials[len(trials) // 10]) for trials in ordered), 1)


def describe_inputs(problem: Path, options: Options, hidden: list[Path]) -> Json:
    """Runs a problem's get_inputs(), for the shapes that reading it could not tell."""
    nothing = Job(digest="", nonce="", tasks=[], specs={})
    with station.opened(nothing, replace(options, device="cpu"), Path(f"{problem}.log")) as opened:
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
