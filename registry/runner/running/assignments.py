"""What a job, a try and the self-test each ask of the one loop, and what they get back."""

from dataclasses import dataclass
from typing import Any

from registry.runner.contract.failures import DoesNotFit, Failure, HostFault, OutOfBudget
from registry.runner.contract.job import Task
from registry.runner.host.machine import Host
from registry.runner.running.attempts import Progress

Json = dict[str, Any]


@dataclass
class Assignment:
    """A task to measure. As it is, it makes all its attempts and keeps none for a later run."""

    task: Task
    attempts: int
    heading: str  # announces it

    def is_worth_starting(self, seconds_left: float | None) -> bool:
        return seconds_left != 0

    def resume(self, setting: Json) -> Progress:
        """Attempts go together only if they were made in the same `setting`."""
        return Progress()

    def save(self, setting: Json, progress: Progress) -> None:
        """It is called after each step."""

    def has_enough(self, progress: Progress, host: Host) -> bool:
        """Whether to stop before all its attempts are made."""
        return False

    def finish(self, outcome: "Outcome") -> None:
        """It is called as soon as there is an outcome, in the thread that made it."""


@dataclass(frozen=True)
class Outcome:
    """Unless it was `stopped`, `progress` holds a result, with the status of any `failure`."""

    host: Host | None  # None if it got no device
    progress: Progress
    seconds: float = 0
    failure: Failure | None = None
    stopped: HostFault | DoesNotFit | OutOfBudget | None = None
    count: Json | None = None  # of its workload's work, if that was asked for and could be made
    printed: str = ""  # the end of it, if the pool keeps no log
