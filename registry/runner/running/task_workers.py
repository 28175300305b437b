"""The workers of one task. The baseline, the candidate and the judge each have their own home."""

import base64
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.runner.contract.failures import Crash, Failure
from registry.runner.contract.job import Side, Task
from registry.runner.isolation.workers import Workers


class ReferenceFailure(Exception):
    """The problem's own code failed while a candidate was being measured."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


@dataclass(frozen=True)
class TaskWorkers:
    """The three roles of one task: the code that is measured, its baseline, and the judge."""

    task: Task
    of_the_job: Workers
    workload: dict[str, Any]
    folder: Path
    inputs: Path | None
    time_limit: float

    @property
    def seconds_left(self) -> float | None:
        """What is left of the job's budget, if it has one."""
        return self.of_the_job.seconds_left

    def run(self, action: str, **request: object) -> dict[str, Any]:
        """Calls a worker that loads the code which the task measures."""
        return self._call("run", self.task.run, action, request)

    def baseline(self, action: str, **request: object) -> dict[str, Any]:
        try:
            return self._call("baseline", self.task.baseline, action, request)
        except Failure as failure:
            raise ReferenceFailure(failure) from failure

    def judge(self, **request: object) -> dict[str, Any]:
        """Judges the outputs that the candidate's last worker left, and deletes them."""
        home = self.folder / "run"
        try:
            return self._call("judge", None, "judge", request | {"candidateHome": str(home)}, home)
        except Crash as crash:
            raise ReferenceFailure(crash) from crash
        finally:
            shutil.rmtree(home / "outputs", ignore_errors=True)

    def _call(
        self,
        role: str,
        side: Side | None,
        action: str,
        request: dict[str, Any],
        *readable: Path,
    ) -> dict[str, Any]:
        codes = {"problem": self.task.problem, "candidate": side.candidate if side else None}
        sources = {name: base64.b64encode(c.source).decode() for name, c in codes.items() if c}
        return self.of_the_job.call(
            self.folder / role,
            action,
            time_limit=self.time_limit,
            # The folder and not the file, which the problem's code could have made a link.
            readable=[*readable, *([self.inputs.parent] if self.inputs else [])],
            sources=sources,
            convention=self.task.convention,
            workload=self.workload,
            backward=self.task.profile.backward,
            mode=side.mode if side else "eager",
            inputs=self.inputs and str(self.inputs),
            **request,
        )
