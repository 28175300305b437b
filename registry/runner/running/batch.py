"""Runs a job's tasks in order, within a budget, and keeps each result as it comes."""

import time
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

from registry.runner.contract import cards, cost, records
from registry.runner.contract.failures import DoesNotFit, HostFault, OutOfBudget
from registry.runner.contract.job import Job, RunnerError, Side
from registry.runner.contract.options import Options
from registry.runner.contract.status import RunStatus
from registry.runner.host import needs
from registry.runner.running import station
from registry.runner.running.results import Results, owning
from registry.runner.running.station import Station
from registry.runner.running.terminal import say, say_indented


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
        return _run(job, out, options, hidden, only_preflight, shard)


def _run(
    job: Job,
    out: Path,
    options: Options,
    hidden: list[Path],
    only_preflight: bool,
    shard: tuple[int, int],
) -> int:
    results = Results(out, job)
    mine = job.shard(*shard)
    pending = [number for number in mine if number not in results.done]
    if results.done:
        say(f"Resuming: {len(results.done)} of {len(mine)} already done.")
    if not pending:
        return 0
    skipped: list[int] = []
    too_large: list[int] = []
    try:
        with station.opened(job, options, Path(f"{out}.log").absolute()) as opened:
            batch = _Batch(job, options, opened, results, skipped, too_large)
            runnable = batch.prepare(pending, hidden, explain_all=only_preflight)
            if not only_preflight:
                batch.measure_all(runnable)
    except OutOfBudget:
        say("The budget was spent before the preflight ended.")
    if not only_preflight:
        _sum_up(len(mine), results, len(skipped), len(too_large), out)
    return 2 if skipped else 0


class _Batch:
    def __init__(
        self,
        job: Job,
        options: Options,
        opened: Station,
        results: Results,
        skipped: list[int],
        too_large: list[int],
    ) -> None:
        self._job, self._options, self._station = job, options, opened
        self._results, self._skipped, self._too_large = results, skipped, too_large
        self._pace = cost.Pace()

    def prepare(self, pending: list[int], hidden: list[Path], *, explain_all: bool) -> list[int]:
        """The tasks that this host can run."""
        preflight = self._station.preflight
        tasks = [self._job.tasks[number] for number in pending]
        say(f"Device: {cards.card_name(self._station.host.environment['hardware'])}")
        self._station.confine_as_asked(tasks, hidden)
        try:
            preflight.require_free_card()
        except HostFault as fault:
            raise RunnerError(f"Every task is skipped: {fault}.", exit_code=2) from fault
        for number, task in zip(pending, tasks, strict=True):
            lines = preflight.remarks(task)
            try:
                preflight.require_tools(task)
                preflight.require_room(preflight.scratch_bytes(task))
            except HostFault as fault:
                self._skipped.append(number)
                lines.append(f"skipped: {fault}.")
            if explain_all or number in self._skipped:
                _announce(task.title, lines)
        return [number for number in pending if number not in self._skipped]

    def measure_all(self, runnable: list[int]) -> None:
        matches = self._station.preflight.matches_card
        reruns = [task for task in map(self._job.tasks.__getitem__, runnable) if task.original]
        if self._options.budget and reruns and not any(map(matches, reruns)):
            # No rerun here can settle anything, so why each is wanted does not matter.
            runnable = sorted(runnable, key=self._estimate)
        for position, number in enumerate(runnable):
            task = self._job.tasks[number]
            if not self._has_time_for(number):
                continue
            title = f"[{position + 1}/{len(runnable)}] {task.title}"
            _announce(title, self._station.preflight.remarks(task))
            try:
                self._measure(runnable[position:])
            except HostFault as fault:
                self._skipped.append(number)
                say_indented(f"skipped: {fault}.")
            except DoesNotFit:
                self._too_large.append(number)
                say_indented("passed over: it does not fit on this device")
            except OutOfBudget:
                say_indented("left for later: it would not finish within the budget")

    def _has_time_for(self, number: int) -> bool:
        """One that surely cannot finish is passed over, so that a cheaper one gets its time."""
        left = self._station.workers.seconds_left
        if left is None or self._station.host.on_cpu:
            return left != 0  # the estimates are for a card
        compiled = needs.compiles(self._job.tasks[number])
        return self._pace.corrected(self._estimate(number), compiled=compiled) / 2 < left

    def _estimate(self, number: int) -> float:
        task = self._job.tasks[number]
        return cost.seconds(
            task.expected_ns,
            self._job.specs[task.workload],
            attempts=self._options.attempts,
            compiled=needs.compiles(task),
            candidate=bool(task.baseline),
        )

    def _measure(self, numbers: list[int]) -> None:
        number, host = numbers[0], self._station.host
        task = self._job.tasks[number]
        setting = {"environment": host.environment, **self._station.constants}
        progress = self._results.progress_of(number, setting)
        if done := len(progress.run.attempts):
            say_indented(f"resuming after attempt {done}")
        save = partial(self._results.save_progress, number, setting, progress)
        began = time.monotonic()
        if not self._station.measure(numbers, progress, save) and not done:
            taken = time.monotonic() - began
            self._pace.note(self._estimate(number), taken, compiled=needs.compiles(task))

        def assemble(side: Side, measurement: records.Measurement) -> dict[str, Any]:
            return records.assemble(
                measurement,
                job=self._job.digest,
                implementation=side.implementation,
                workload=task.workload,
                profile=self._station.profile_of(task),
                environment=host.environment,
                observed_at=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            )

        entry = {"task": number, "run": assemble(task.run, progress.run)}
        if task.baseline and progress.run.status == RunStatus.PASSED:
            entry["baseline"] = assemble(task.baseline, progress.baseline)
        self._results.finish(entry)


def _announce(title: str, lines: list[str]) -> None:
    say(title)
    for line in lines:
        say_indented(line)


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
