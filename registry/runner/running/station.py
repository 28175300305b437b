"""A lane on a device that it holds: one task at a time, and who is to blame for a crash."""

import random
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from registry.runner import __version__
from registry.runner.contract import checks, profiles
from registry.runner.contract.clues import LOADED_FILE
from registry.runner.contract.failures import (
    Crash,
    DeviceFault,
    DoesNotFit,
    Failure,
    HostFault,
    OutOfBudget,
    UnclearFault,
)
from registry.runner.contract.job import Task
from registry.runner.contract.status import RunStatus
from registry.runner.host.machine import Host
from registry.runner.isolation import replies
from registry.runner.isolation.workers import Workers
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.attempts import Attempts
from registry.runner.running.inputs import Inputs
from registry.runner.running.preflight import Preflight
from registry.runner.running.task_workers import ReferenceFailure, TaskWorkers, code_for_a_worker

_COUNT_LIMIT = 120.0  # seconds


@dataclass(frozen=True)
class Station:
    workers: Workers
    preflight: Preflight
    inputs: Inputs
    time_limit: float

    @property
    def host(self) -> Host:
        return self.preflight.host

    @property
    def constants(self) -> dict[str, Any]:
        """The conditions that every attempt shares."""
        return {
            "cpu": self.host.cpu,
            "runner": __version__,
            "python": sys.version.split()[0],
            "forked": self.workers.forked,
            "confined": bool(self.workers.confinement),
        }

    def measure(
        self,
        assignment: Assignment,
        folder: Path,
        unbuilt: Failure | None,
        say: Callable[[str], None],
    ) -> Outcome:
        """Raises what failures.py has for a task with no result.

        `folder` holds the candidate's build, or `unbuilt` says why there is none.
        """
        task, began = assignment.task, time.monotonic()
        setting = {"environment": self.host.environment, **self.constants}
        progress = assignment.resume(setting)
        for line in self.preflight.remarks(task):
            say(line)
        if done := len(progress.run.attempts):
            say(f"resuming after attempt {done}")

        def attempt(workers: TaskWorkers) -> None:
            nonlocal unbuilt
            if error := unbuilt:
                unbuilt = None  # a second try builds it again
                raise error
            Attempts(
                workers=workers,
                profile=profiles.for_device(task.profile, on_cpu=self.host.on_cpu),
                constants=self.constants,
                progress=progress,
                most=assignment.attempts,
                has_enough=partial(assignment.has_enough, progress, self.host),
                save=partial(assignment.save, setting, progress),
                say=say,
            ).measure()

        if failure := self._failure_of(task, folder, attempt):
            if task.is_first_on_card and failure.status == RunStatus.RESOURCE_EXCEEDED:
                raise DoesNotFit from failure
            say(f"{failure.status}: {failure}")
            failure.has_loaded = (folder / "run" / LOADED_FILE).exists()
            progress.run.status = failure.status
            progress.run.attempts.append({"latencyNs": [], "conditions": self.constants})
        outcome = Outcome(self.host, progress, time.monotonic() - began, failure)
        has_run = not failure or (task.baseline and failure.status != RunStatus.INVALID_REFERENCE)
        if task.counts and has_run:
            return replace(outcome, count=self._count(task, folder, say))
        return outcome

    def _count(self, task: Task, folder: Path, say: Callable[[str], None]) -> dict[str, Any] | None:
        """The result stands without it."""
        try:
            code = code_for_a_worker(task, None)
            return replies.count(
                self.workers.call(folder / "count", "count", time_limit=_COUNT_LIMIT, **code)
            )
        except (Failure, HostFault, OutOfBudget) as error:
            say(f"its FLOPs and bytes are not counted: {str(error) or 'the budget is spent'}")
            return None

    def _failure_of(
        self, task: Task, folder: Path, attempt: Callable[[TaskWorkers], None]
    ) -> Failure | None:
        self.preflight.require_tools(task)
        if not self.preflight.fits(task):
            reason = "its inputs do not fit on the device"
            if task.baseline:
                raise DeviceFault(f"{reason}. Use a larger one", is_lost=False)
            return Failure(RunStatus.RESOURCE_EXCEEDED, reason)
        self.preflight.require_room(self.inputs.make_room(task, self.preflight.scratch_bytes(task)))
        self.preflight.require_free_card()
        with ExitStack() as borrowing:
            try:
                inputs = borrowing.enter_context(self.inputs.borrowed(task, self.workers))
            except Failure as failure:
                return self._blame(task, ReferenceFailure(failure) if task.baseline else failure)
            home = self._baseline_home(task)
            workers = TaskWorkers(task, self.workers, folder, home, inputs, self.time_limit)
            try:
                return self._blamed(workers, attempt)
            except UnclearFault as fault:
                if not (task.unreviewed and task.baseline and fault.is_in_candidate):
                    raise
                return self._settled(fault, workers, attempt)

    def _baseline_home(self, task: Task) -> Path:
        """The last problem's is kept, so its next sample finds the baseline compiled."""
        whose = f"{task.inputs_key} {task.baseline and task.baseline.implementation}"
        home = self.workers.scratch / "baseline" / sha256(whose.encode()).hexdigest()
        if not home.exists():
            shutil.rmtree(home.parent, ignore_errors=True)
        return home

    def _blamed(
        self, workers: TaskWorkers, attempt: Callable[[TaskWorkers], None]
    ) -> Failure | None:
        try:
            attempt(workers)
        except (Failure, ReferenceFailure) as error:
            return self._blame(workers.task, error)
        return None

    def _settled(
        self, fault: UnclearFault, workers: TaskWorkers, attempt: Callable[[TaskWorkers], None]
    ) -> Failure | None:
        """It is the sample's if the problem's own code does not meet it, and the sample does
        again."""
        shutil.rmtree(workers.folder / "run", ignore_errors=True)
        calls = checks.on_own_inputs(random.Random(workers.task.secret))
        try:
            workers.rehearse(checks=list(map(asdict, calls)))
        except Failure as failure:
            raise fault from failure
        try:
            return self._blamed(workers, attempt)
        except UnclearFault as again:
            if not again.is_in_candidate:
                raise
            seen = str(again).partition(". ")[0]
            return Failure(again.status, f"twice, {seen}; the problem's own Model ran in between")

    def _blame(self, task: Task, error: Failure | ReferenceFailure) -> Failure:
        """The host first, then the problem's own code, and only then a candidate."""
        failure = error.failure if isinstance(error, ReferenceFailure) else error
        if isinstance(failure, Crash):
            try:
                self.preflight.rule_out_host(task, failure)
            except UnclearFault as fault:
                fault.is_in_candidate = failure is error
                raise
        if failure is error:
            return failure
        if failure.status in (RunStatus.RESOURCE_EXCEEDED, RunStatus.TIMEOUT):
            fix = (
                "Use a larger device"
                if failure.status != RunStatus.TIMEOUT
                else "Raise --time-limit"
            )
            raise HostFault(f"the problem's own Model cannot be run here: {failure}. {fix}")
        has_a_rival = task.baseline and task.baseline.candidate
        whose = (
            "the baseline or the problem's own Model" if has_a_rival else "the problem's own Model"
        )
        blamed = Failure(RunStatus.INVALID_REFERENCE, f"{whose} failed: {failure}")
        blamed.traceback = failure.traceback
        return blamed
