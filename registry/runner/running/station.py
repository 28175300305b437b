"""This host, set up for one job: its workers, its scratch space, and one task at a time."""

import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from registry.runner import __version__
from registry.runner.contract import profiles
from registry.runner.contract.failures import Crash, DoesNotFit, Failure, HostFault, OutOfBudget
from registry.runner.contract.job import RunnerError, Task
from registry.runner.contract.options import Options
from registry.runner.contract.status import RunStatus
from registry.runner.host import needs
from registry.runner.isolation.workers import Workers
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.attempts import Attempts, Progress
from registry.runner.running.inputs import Inputs
from registry.runner.running.preflight import Preflight
from registry.runner.running.task_workers import ReferenceFailure, TaskWorkers
from registry.runner.running.terminal import say, say_indented

_CLOSING = 1.0  # seconds of a budget that are kept for stopping a worker and clearing up

_WHY_STOPPED: dict[type, str] = {
    HostFault: "skipped: {}.",
    DoesNotFit: "passed over: it does not fit on this device",
    OutOfBudget: "left for later: it would not finish within the budget",
}


@contextmanager
def opened(tasks: list[Task], options: Options, log: Path) -> Iterator["Station"]:
    """When the block ends, however it ends, no worker and no scratch file is left."""
    compiles = any(map(needs.compiles, tasks))
    with tempfile.TemporaryDirectory(prefix="rerun-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        workers = Workers(options.device, scratch, log, fork=options.fork, compiles=compiles)
        if options.budget:
            workers.deadline = time.monotonic() + options.budget - _CLOSING
        with closing(workers):
            yield Station(tasks, options, workers, scratch)


class Station:
    def __init__(
        self, tasks: list[Task], options: Options, workers: Workers, scratch: Path
    ) -> None:
        self._options, self.scratch = options, scratch
        self.workers = workers
        self.preflight = Preflight(tasks, workers, scratch, shared_card=options.shared_card)
        self.host = self.preflight.host
        self._inputs = Inputs(workers, scratch / "inputs", options.time_limit)

    def confine_as_asked(self, tasks: list[Task], hidden: list[Path]) -> None:
        """Where the host cannot, only code that the user named goes on."""
        if (asked := self._options.confine) is not False:
            required = bool(asked) or any(task.wanted or task.unreviewed for task in tasks)
            self.confine(tasks, hidden, required=required)

    def confine(self, tasks: list[Task], hidden: list[Path], *, required: bool) -> str | None:
        """Why that could not be done, if it could not."""
        problem = self.preflight.confine(tasks, hidden)
        if problem is None:
            say("Confined: the code cannot read your files or reach the network.")
        elif required:
            raise RunnerError(
                f"The code cannot be confined here: {problem}. It would run with all your rights. "
                "On a host that holds no credentials, add --no-confine.",
                exit_code=2,
            )
        else:
            say(f"warning: the code runs unconfined, with all your rights: {problem}.")
        return problem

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

    def measure_each(self, assignments: Sequence[Assignment]) -> Iterator[Outcome]:
        """The one loop. It gives an outcome for each, in order."""
        for place, assignment in enumerate(assignments):
            setting = {"environment": self.host.environment, **self.constants}
            progress, began = assignment.resume(setting), time.monotonic()
            failure = None
            if not assignment.is_worth_starting(self.workers.seconds_left):
                stopped: HostFault | DoesNotFit | OutOfBudget | None = OutOfBudget()
            else:
                say(assignment.heading)
                later = [one.task for one in assignments[place + 1 :]]
                try:
                    failure, stopped = self._measure(assignment, later, setting, progress), None
                except (HostFault, DoesNotFit, OutOfBudget) as error:
                    say_indented(_WHY_STOPPED[type(error)].format(error))
                    stopped = error
            yield Outcome(self.host, progress, time.monotonic() - began, failure, stopped)

    def _measure(
        self, assignment: Assignment, later: list[Task], setting: dict[str, Any], progress: Progress
    ) -> Failure | None:
        task = assignment.task
        for line in self.preflight.remarks(task):
            say_indented(line)
        if done := len(progress.run.attempts):
            say_indented(f"resuming after attempt {done}")
        self.preflight.require_tools(task)
        if not self.preflight.fits(task):
            reason = "its inputs do not fit on the device"
            if task.baseline:
                raise HostFault(f"{reason}. Use a larger one")
            return self._record(task, Failure(RunStatus.RESOURCE_EXCEEDED, reason), progress)
        room = self.preflight.scratch_bytes(task) - self._inputs.size_of(task)
        self._inputs.keep_only_for([task, *later], room)
        self.preflight.require_room(room)
        self.preflight.require_free_card()
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            try:
                Attempts(
                    workers=self._workers_for(task, Path(folder)),
                    profile=profiles.for_device(task.profile, on_cpu=self.host.on_cpu),
                    constants=self.constants,
                    progress=progress,
                    most=assignment.attempts,
                    has_enough=partial(assignment.has_enough, progress, self.host),
                    save=partial(assignment.save, setting, progress),
                    say=say_indented,
                ).measure()
            except (Failure, ReferenceFailure) as error:
                return self._record(task, self._blame(task, error), progress)
        return None

    def _record(self, task: Task, failure: Failure, progress: Progress) -> Failure:
        if task.is_first_on_card and failure.status == RunStatus.RESOURCE_EXCEEDED:
            raise DoesNotFit from failure
        say_indented(f"{failure.status}: {failure}")
        progress.run.status = failure.status
        progress.run.attempts.append({"latencyNs": [], "conditions": self.constants})
        return failure

    def _workers_for(self, task: Task, folder: Path) -> TaskWorkers:
        workload = task.workload_for_workers
        try:
            inputs = self._inputs.file_for(task, workload)
        except Failure as failure:
            if task.baseline:
                raise ReferenceFailure(failure) from failure
            raise
        return TaskWorkers(
            task=task,
            of_the_job=self.workers,
            workload=workload,
            folder=folder,
            inputs=inputs,
            time_limit=self._options.time_limit,
        )

    def _blame(self, task: Task, error: Failure | ReferenceFailure) -> Failure:
        """The host first, then the problem's own code, and only then a candidate."""
        failure = error.failure if isinstance(error, ReferenceFailure) else error
        if isinstance(failure, Crash):
            self.preflight.rule_out_host(task, failure)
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
