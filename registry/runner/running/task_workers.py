"""The workers of one task. The baseline, the candidate and the judge each have their own home."""

import base64
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.runner.contract.failures import Crash, Failure, UnclearFault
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
    of_the_lane: Workers
    folder: Path
    baseline_home: Path  # with its compilers' caches, which the next sample may use again
    inputs: Path | None
    time_limit: float

    @property
    def seconds_left(self) -> float | None:
        """What is left of the job's budget, if it has one."""
        return self.of_the_lane.seconds_left

    def run(self, action: str, **request: object) -> dict[str, Any]:
        """Calls a worker that loads the code which the task measures."""
        try:
            return self._call(self.folder / "run", self.task.run, action, request)
        except UnclearFault as fault:
            fault.is_in_candidate = True
            raise

    def rehearse(self, **request: object) -> None:
        """Has the problem's own code do all that a candidate's check does, with all its copies."""
        self._call(self.folder / "rehearsal", None, "check", request | {"watch": []})
        shutil.rmtree(self.folder / "rehearsal", ignore_errors=True)

    def has_left_outputs(self, calls: int) -> bool:
        return (self.folder / "run" / "outputs" / f"{calls - 1}.pt").exists()

    def baseline(self, action: str, **request: object) -> dict[str, Any]:
        try:
            return self._call(self.baseline_home, self.task.baseline, action, request)
        except Failure as failure:
            raise ReferenceFailure(failure) from failure

    def judge(self, **request: object) -> dict[str, Any]:
        """Judges the outputs that the candidate's last worker left, and deletes them."""
        home = self.folder / "run"
        try:
            return self._call(
                self.folder / "judge", None, "judge", request | {"candidateHome": str(home)}, home
            )
        except Crash as crash:
            raise ReferenceFailure(crash) from crash
        finally:
            self.discard_outputs()

    def discard_outputs(self) -> None:
        shutil.rmtree(self.folder / "run" / "outputs", ignore_errors=True)

    def _call(
        self,
        home: Path,
        side: Side | None,
        action: str,
        request: dict[str, Any],
        *readable: Path,
    ) -> dict[str, Any]:
        return self.of_the_lane.call(
            home,
            action,
            time_limit=self.time_limit,
            # The folder and not the file, which the problem's code could have made a link.
            readable=[*readable, *([self.inputs.parent] if self.inputs else [])],
            inputs=self.inputs and str(self.inputs),
            **code_for_a_worker(self.task, side) | request,
        )


def code_for_a_worker(task: Task, side: Side | None) -> dict[str, Any]:
    """The part of a request that says what to load, and how to call it."""
    codes = {"problem": task.problem, "candidate": side.candidate if side else None}
    return {
        "sources": {name: base64.b64encode(c.source).decode() for name, c in codes.items() if c},
        "convention": task.convention,
        "workload": task.workload_for_workers,
        "profile": task.profile.name,
        "backward": task.profile.backward,
        "requiresPins": task.is_against_a_revision,
        "mode": side.mode if side else "eager",
    }
