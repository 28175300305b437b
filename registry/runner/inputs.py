"""Each problem's seed-42 inputs: made once for a job, kept in scratch space, mapped by workers."""

import base64
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.runner import replies
from registry.runner.failures import Failure, HostFault
from registry.runner.job import Task
from registry.runner.process import Workers

_FILE = "inputs.pt"


@dataclass(frozen=True)
class _Made:
    folder: Path
    saved: bool
    tensors: list[Any]
    numbers: list[float]
    size: int


class Inputs:
    def __init__(self, workers: Workers, folder: Path, time_limit: float) -> None:
        self._workers, self._folder, self._time_limit = workers, folder, time_limit
        self._made: dict[str, _Made] = {}  # by the problem's digest

    def file_for(self, task: Task, workload: dict[str, Any]) -> Path | None:
        """None if they cannot be saved, so that each worker must make its own."""
        digest = task.problem.digest
        if digest not in self._made:
            self._made[digest] = self._make(task)
        made = self._made[digest]
        _require_workload(made, workload)
        return made.folder / _FILE if made.saved else None

    def size_of(self, task: Task) -> int:
        """In bytes; zero until they are made."""
        made = self._made.get(task.problem.digest)
        return made.size if made else 0

    def keep_only_for(self, upcoming: list[Task], room: int) -> None:
        """Drops inputs that no task needs. While the rest crowd the disk, the furthest goes too.

        `room` is the free space that the first of these tasks needs.
        """
        soonest = list(dict.fromkeys(task.problem.digest for task in upcoming))
        for digest in self._made.keys() - set(soonest):
            self._drop(digest)
        for digest in (digest for digest in reversed(soonest[1:]) if digest in self._made):
            kept = sum(made.size for made in self._made.values())
            if shutil.disk_usage(self._folder.parent).free >= room + kept:
                break
            self._drop(digest)

    def _drop(self, digest: str) -> None:
        shutil.rmtree(self._made.pop(digest).folder, ignore_errors=True)

    def _make(self, task: Task) -> _Made:
        folder = self._folder / task.problem.digest.removeprefix("sha256:")
        sources = {"problem": base64.b64encode(task.problem.source).decode()}
        try:
            reply = self._workers.call(
                folder,
                "inputs",
                time_limit=self._time_limit,
                sources=sources,
                convention=task.convention,
                file=_FILE,
            )
            saved = replies.inputs(reply)["saved"] and (folder / _FILE).is_file()
        except (Failure, HostFault):
            shutil.rmtree(folder, ignore_errors=True)
            raise
        size = (folder / _FILE).stat().st_size if saved else 0
        return _Made(folder, saved, reply["tensors"], reply["numbers"], size)


def _require_workload(made: _Made, workload: dict[str, Any]) -> None:
    """A workload lists only the inputs that can be read from source, so there may be more."""

    def described(tensor: dict[str, Any]) -> str:
        return f"{tensor['dtype']} {tensor['shape']}"

    real = Counter(map(described, made.tensors))
    if absent := Counter(map(described, workload.get("tensors", {}).values())) - real:
        raise HostFault(
            f"its workload claims an input of {next(iter(absent))}, and get_inputs() gives "
            f"{', '.join(real) or 'no tensor'}. If the problem is yours, make each input in its "
            "final shape and dtype. If it is a record's, report it with `registry note`"
        )
    for name, scalar in workload.get("scalars", {}).items():
        if scalar["value"] not in made.numbers:
            raise HostFault(
                f"its workload claims {name} = {scalar['value']}, and get_init_inputs() gives "
                f"{made.numbers}. If the problem is yours, set that in one place, outside any "
                "function. If it is a record's, report it with `registry note`"
            )
