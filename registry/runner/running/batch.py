"""Runs a job's tasks in order, within a budget, and keeps each result as it comes."""

from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from registry.runner.contract import cost, profiles, records
from registry.runner.contract.failures import DoesNotFit, HostFault, OutOfBudget
from registry.runner.contract.job import Job, RunnerError, Side, Task
from registry.runner.contract.options import Options
from registry.runner.host import needs
from registry.runner.host.devices import Device
from registry.runner.running import pool
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.attempts import Progress
from registry.runner.running.pool import Pool
from registry.runner.running.preflight import matches_card
from registry.runner.running.results import Results, owning
from registry.runner.running.station import Station
from registry.runner.running.terminal import say

Json = dict[str, Any]


@dataclass
class _OfAJob(Assignment):
    """Its attempts are kept with the result, and it starts only if the budget may hold it."""

    job: str
    number: int
    results: Results
    pace: cost.Pace | None  # None on a CPU, since the estimates are for a card
    was_resumed: bool = False

    def is_worth_starting(self, seconds_left: float | None) -> bool:
        """One that surely cannot finish is passed over, so that a cheaper one gets its time."""
        if seconds_left is None or self.pace is None:
            return seconds_left != 0
        guess = _estimate(self.task, self.attempts)
        return self.pace.corrected(guess, compiled=needs.compiles(self.task)) / 2 < seconds_left

    def resume(self, setting: Json) -> Progress:
        progress = self.results.progress_of(self.number, setting)
        self.was_resumed = bool(progress.run.attempts)
        return progress

    def save(self, setting: Json, progress: Progress) -> None:
        self.results.save_progress(self.number, setting, progress)

    def finish(self, outcome: Outcome) -> None:
        task, progress, host = self.task, outcome.progress, outcome.host
        if outcome.stopped or host is None:
            return
        if self.pace and not (outcome.failure or self.was_resumed):
            guess = _estimate(task, self.attempts)
            self.pace.note(guess, outcome.seconds, compiled=needs.compiles(task))

        def assemble(side: Side, measurement: records.Measurement) -> Json:
            return records.assemble(
                measurement,
                job=self.job,
                implementation=side.implementation,
                workload=task.workload,
                profile=profiles.for_device(task.profile, on_cpu=host.on_cpu),
                environment=host.environment,
                observed_at=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            )

        entry = {"task": self.number, "run": assemble(task.run, progress.run)}
        if task.baseline and not outcome.failure:
            entry["baseline"] = assemble(task.baseline, progress.baseline)
        self.results.finish(entry | ({"count": outcome.count} if outcome.count else {}))


def run(
    job: Job,
    out: Path,
    options: Options,
    hidden: list[Path],
    *,
    only_preflight: bool,
    shard: tuple[int, int] = (1, 1),
) -> int:
    """The exit code: 2 if this host could not run a task. Running out of budget is no fault."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with owning(out):
        results, mine = Results(out, job), job.shard(*shard)
        if done := results.done:
            say(f"Resuming: {len(done)} of {len(mine)} already done.")
        if not (pending := {number: job.tasks[number] for number in mine if number not in done}):
            return 0
        stops: list[Exception | None] = []
        try:
            log = Path(f"{out}.log").absolute()
            with pool.opened([*pending.values()], options, hidden, log) as opened:
                _require_one_model(opened.devices.all)
                skipped = _skipped(opened, pending, explain_all=only_preflight)
                stops += skipped.values()
                runnable = {n: task for n, task in pending.items() if n not in skipped}
                if not only_preflight:
                    assignments = _assignments(opened, job, runnable, options, results)
                    stops += (outcome.stopped for outcome in opened.measure_each(assignments))
        except OutOfBudget:
            say("The budget was spent before the preflight ended.")
        faults, too_large = (
            sum(isinstance(one, kind) for one in stops) for kind in (HostFault, DoesNotFit)
        )
        if not only_preflight:
            _sum_up(len(mine), results, faults, too_large, out)
    return 2 if faults else 0


def _require_one_model(devices: list[Device]) -> None:
    if len(models := sorted({device.model for device in devices})) > 1:
        raise RunnerError(
            f"These cards differ ({'; '.join(models)}), so the job's results would not compare. "
            "Give --device only cards of one model.",
            exit_code=2,
        )


def _skipped(opened: Pool, pending: dict[int, Task], *, explain_all: bool) -> dict[int, HostFault]:
    """The tasks that this host cannot run, by number."""

    def check(station: Station) -> dict[int, HostFault]:
        preflight, skipped = station.preflight, {}
        preflight.require_free_card()
        for number, task in pending.items():
            lines = preflight.remarks(task)
            try:
                preflight.require_tools(task)
                preflight.require_room(preflight.scratch_bytes(task))
            except HostFault as fault:
                skipped[number] = fault
                lines.append(f"skipped: {fault}.")
            if explain_all or number in skipped:
                say(task.title)
                for line in lines:
                    say(f"  {line}")
        return skipped

    try:
        return opened.on_a_device(check)
    except HostFault as fault:
        raise RunnerError(f"Every task is skipped: {fault}.", exit_code=2) from fault


def _assignments(
    opened: Pool, job: Job, tasks: dict[int, Task], options: Options, results: Results
) -> list[_OfAJob]:
    numbers, host = list(tasks), opened.host
    reruns = [task for task in tasks.values() if task.original]
    if options.budget and reruns and not any(matches_card(task, host) for task in reruns):
        # No rerun here can settle anything, so why each is wanted does not matter.
        numbers.sort(key=lambda number: _estimate(tasks[number], options.attempts))
    pace, assignments = None if host.on_cpu else cost.Pace(), []
    for place, number in enumerate(numbers, 1):
        task = tasks[number]
        heading = f"[{place}/{len(numbers)}] {task.title}"
        assignments.append(
            _OfAJob(task, options.attempts, heading, job.digest, number, results, pace)
        )
    return assignments


def _estimate(task: Task, attempts: int) -> float:
    return cost.seconds(
        task.expected_ns,
        task.workload_spec,
        attempts=attempts,
        compiled=needs.compiles(task),
        candidate=bool(task.baseline),
    )


def _sum_up(total: int, results: Results, skipped: int, too_large: int, out: Path) -> None:
    done = len(results.done)
    counts = [f"{done} of {total} done"]
    if skipped:
        counts.append(f"{skipped} skipped")
    if too_large:
        counts.append(f"{too_large} too large for this device")
    if left := total - done - skipped - too_large:
        counts.append(f"{left} left for lack of time (the same command goes on)")
    wrote = f" Wrote {out}." if done else ""
    say(f"{', '.join(counts)}.{wrote} What the code printed is in {out}.log.")
