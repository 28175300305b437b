"""This host, set up for one job: its workers, its scratch space, and one task at a time."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from registry.runner import __version__
from registry.runner.contract import profiles
from registry.runner.contract.failures import Crash, DoesNotFit, Failure, HostFault
from registry.runner.contract.job import Job, RunnerError, Task
from registry.runner.contract.options import Options
from registry.runner.contract.status import RunStatus
from registry.runner.host import needs
from registry.runner.isolation.workers import Workers
from registry.runner.running.attempts import Attempts, Progress
from registry.runner.running.inputs import Inputs
from registry.runner.running.preflight import Preflight
from registry.runner.running.task_workers import ReferenceFailure, TaskWorkers
from registry.runner.running.terminal import say, say_indented

_CLOSING = 1.0  # seconds of a budget that are kept for stopping a worker and clearing up


@contextmanager
def opened(job: Job, options: Options, log: Path) -> Iterator["Station"]:
    """When the block ends, however it ends, no worker and no scratch file is left."""
    compiles = any(map(needs.compiles, job.tasks))
    with tempfile.TemporaryDirectory(prefix="rerun-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        workers = Workers(options.device, scratch, log, fork=options.fork, compiles=compiles)
        if options.budget:
            workers.deadline = time.monotonic() + options.budget - _CLOSING
        with closing(workers):
            yield Station(job, options, workers, scratch)


class Station:
    def __init__(self, job: Job, options: Options, workers: Workers, scratch: Path) -> None:
        self._job, self._options, self.scratch = job, options, scratch
        self.workers = workers
        self.preflight = Preflight(job, workers, scratch, shared_card=options.shared_card)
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

    def profile_of(self, task: Task) -> profiles.Profile:
        return profiles.for_device(task.profile, on_cpu=self.host.on_cpu)

    def measure(
        self,
        numbers: list[int],
        progress: Progress,
        save: Callable[[], None],
        enough: Callable[[], bool] | None = None,
    ) -> Failure | None:
        """The first of these tasks; the others are those that follow it.

        Its outcome is left in `progress`. With none, it raises what failures.py has for that.
        `enough` ends it before all the attempts are made.
        """
        task, *later = (self._job.tasks[number] for number in numbers)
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
                attempts = Attempts(
                    workers=self._workers_for(task, Path(folder)),
                    profile=self.profile_of(task),
                    secret=f"{self._job.nonce}/{numbers[0]}",
                    constants=self.constants,
                    progress=progress,
                    save=save,
                    say=say_indented,
                )
                attempts.measure(self._options.attempts, enough)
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
        workload = self._job.workload_for_workers(task)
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
