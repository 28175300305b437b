"""Runs a job's tasks in order, within a budget, and keeps each result as it comes."""

from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from registry.runner.contract import cards, cost, profiles, records
from registry.runner.contract.failures import DoesNotFit, HostFault, OutOfBudget
from registry.runner.contract.job import Job, RunnerError, Side, Task
from registry.runner.contract.options import Options
from registry.runner.host import needs
from registry.runner.running import station
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.attempts import Progress
from registry.runner.running.results import Results, owning
from registry.runner.running.station import Station
from registry.runner.running.terminal import say, say_indented

Json = dict[str, Any]


@dataclass
class _OfAJob(Assignment):
    """Its attempts are kept with the result, and it starts only if the budget may hold it."""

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
        batch, mine = _Batch(job, options, Results(out, job)), job.shard(*shard)
        done = batch.results.done
        if done:
            say(f"Resuming: {len(done)} of {len(mine)} already done.")
        if not (pending := {number: job.tasks[number] for number in mine if number not in done}):
            return 0
        try:
            with station.opened(
                [*pending.values()], options, Path(f"{out}.log").absolute()
            ) as opened:
                runnable = batch.prepare(opened, pending, hidden, explain_all=only_preflight)
                if not only_preflight:
                    batch.measure(opened, runnable)
        except OutOfBudget:
            say("The budget was spent before the preflight ended.")
        if not only_preflight:
            _sum_up(len(mine), batch.results, batch.skipped, batch.too_large, out)
    return 2 if batch.skipped else 0


@dataclass
class _Batch:
    job: Job
    options: Options
    results: Results
    skipped: int = 0
    too_large: int = 0

    def prepare(
        self, opened: Station, pending: dict[int, Task], hidden: list[Path], *, explain_all: bool
    ) -> list[int]:
        """The numbers of the tasks that this host can run, in the order to run them."""
        preflight, runnable = opened.preflight, []
        say(f"Device: {cards.card_name(opened.host.environment['hardware'])}")
        opened.confine_as_asked([*pending.values()], hidden)
        try:
            preflight.require_free_card()
        except HostFault as fault:
            raise RunnerError(f"Every task is skipped: {fault}.", exit_code=2) from fault
        for number, task in pending.items():
            lines = preflight.remarks(task)
            try:
                preflight.require_tools(task)
                preflight.require_room(preflight.scratch_bytes(task))
                runnable.append(number)
            except HostFault as fault:
                self.skipped += 1
                lines.append(f"skipped: {fault}.")
            if explain_all or number not in runnable[-1:]:
                say(task.title)
                for line in lines:
                    say_indented(line)
        reruns = [pending[number] for number in runnable if pending[number].original]
        if self.options.budget and reruns and not any(map(preflight.matches_card, reruns)):
            # No rerun here can settle anything, so why each is wanted does not matter.
            runnable.sort(key=lambda number: _estimate(pending[number], self.options.attempts))
        return runnable

    def measure(self, opened: Station, numbers: list[int]) -> None:
        pace, assignments = None if opened.host.on_cpu else cost.Pace(), []
        for place, number in enumerate(numbers, 1):
            task = self.job.tasks[number]
            heading = f"[{place}/{len(numbers)}] {task.title}"
            assignments.append(
                _OfAJob(task, self.options.attempts, heading, number, self.results, pace)
            )
        for assignment, outcome in zip(assignments, opened.measure_each(assignments), strict=True):
            if isinstance(outcome.stopped, HostFault):
                self.skipped += 1
            elif isinstance(outcome.stopped, DoesNotFit):
                self.too_large += 1
            elif not outcome.stopped:
                self._keep(assignment, outcome)

    def _keep(self, assignment: _OfAJob, outcome: Outcome) -> None:
        task, progress = assignment.task, outcome.progress
        if assignment.pace and not (outcome.failure or assignment.was_resumed):
            guess = _estimate(task, assignment.attempts)
            assignment.pace.note(guess, outcome.seconds, compiled=needs.compiles(task))

        def assemble(side: Side, measurement: records.Measurement) -> Json:
            return records.assemble(
                measurement,
                job=self.job.digest,
                implementation=side.implementation,
                workload=task.workload,
                profile=profiles.for_device(task.profile, on_cpu=outcome.host.on_cpu),
                environment=outcome.host.environment,
                observed_at=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            )

        entry = {"task": assignment.number, "run": assemble(task.run, progress.run)}
        if task.baseline and not outcome.failure:
            entry["baseline"] = assemble(task.baseline, progress.baseline)
        self.results.finish(entry)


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
