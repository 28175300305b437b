"""A warm pool that answers requests, for `registry try` and `registry.Judge`. Nothing is signed.

Each line of stdin is a request in JSON, and each line of stdout the reply with its `id`:

- `job`: tries its tasks with the usual judge and timer, in as few attempts as will do.
- `inspect`: has a worker do that action on a problem, as to learn the shapes of its inputs.
"""

import json
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.runner.contract import cheats
from registry.runner.contract import job as jobs
from registry.runner.contract.failures import Failure
from registry.runner.contract.job import Task
from registry.runner.contract.options import MIN_ATTEMPTS, Options
from registry.runner.contract.statistics import median
from registry.runner.conventions import CONVENTIONS
from registry.runner.host import needs
from registry.runner.host.machine import Host
from registry.runner.running import pool
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.attempts import Progress
from registry.runner.running.pool import Pool
from registry.runner.running.station import Station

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
        if outcome.stopped or outcome.host is None:
            return {"status": None, "reason": str(outcome.stopped)}
        reply: Json = {
            "status": progress.run.status,
            "findings": progress.findings,
            "environment": outcome.host.environment,
            "correctness": progress.run.correctness,
            "printed": outcome.printed,
            "count": outcome.count,
        }
        if failure := outcome.failure:
            return reply | {
                "reason": str(failure),
                "traceback": failure.traceback,
                "hasLoaded": failure.has_loaded,
            }
        if _is_interpreted(self.task, outcome.host):
            return reply
        made, beside = progress.run.attempts, progress.baseline.attempts
        time_of = _at_best if self.fail_under else _typical
        times = {"timeNs": time_of(made), "baselineNs": time_of(beside) if beside else None}
        return reply | times | {"attempts": made, "baselineAttempts": beside}


def serve(options: Options, hidden: list[Path], folder: Path) -> None:
    """Until stdin ends. The pool opens at the first request, so that it can prepare for that."""
    writing = threading.Lock()

    def answer(opened: Pool, request: Json, tasks: list[Task]) -> None:
        try:
            reply = (
                _tries(opened, request, tasks) if tasks else _inspection(opened, request, options)
            )
        except Exception as error:  # or its caller would wait for ever
            reply = {"error": str(error) or repr(error)}
        with writing, suppress(OSError):
            print(json.dumps(reply | {"id": request["id"]}), flush=True)

    with ExitStack() as stack:
        opened = None
        for request in map(json.loads, sys.stdin.buffer):
            tasks = (
                jobs.parse(request["job"], "The job", CONVENTIONS).tasks if "job" in request else []
            )
            opened = opened or stack.enter_context(
                pool.opened(
                    tasks, options, hidden, None, folder, counts=request.get("inspect") == "count"
                )
            )
            threading.Thread(target=answer, args=(opened, request, tasks), daemon=True).start()


def _tries(opened: Pool, request: Json, tasks: list[Task]) -> Json:
    fewest, fail_under = request["attempts"], request["failUnder"]
    most = max(fewest, MOST_ATTEMPTS if fail_under else MIN_ATTEMPTS)
    tries = [
        _Try(task, most, f"[{place}/{len(tasks)}] {task.title}", fewest, fail_under)
        for place, task in enumerate(tasks, 1)
    ]
    return {"outcomes": list(map(_Try.reply, tries, opened.measure_each(tries)))}


def _inspection(opened: Pool, request: Json, options: Options) -> Json:
    def inspect(station: Station) -> Json:
        with tempfile.TemporaryDirectory(
            dir=station.workers.scratch, ignore_cleanup_errors=True
        ) as folder:
            return station.workers.call(
                Path(folder, "home"),
                request["inspect"],
                time_limit=options.time_limit,
                **request["code"],
            )

    try:
        return {"reply": opened.on_a_device(inspect)}
    except Failure as failure:
        return {"failure": str(failure)}


def _is_interpreted(task: Task, host: Host) -> bool:
    return host.on_cpu and needs.may_use_triton(task)


def _typical(attempts: list[Json]) -> int:
    """The median attempt's mean, as in a record."""
    return median([sum(attempt["latencyNs"]) // len(attempt["latencyNs"]) for attempt in attempts])


def _at_best(attempts: list[Json]) -> int:
    """The fastest tenth of the fastest attempt. Noise only adds time, so this moves least."""
    ordered = (sorted(attempt["latencyNs"]) for attempt in attempts)
    return max(min(int(trials[len(trials) // 10]) for trials in ordered), 1)
