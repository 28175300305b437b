"""Each problem's seed-42 inputs and weights: made once for a job, and mapped by its workers."""

import base64
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.runner.contract import dtypes
from registry.runner.contract.failures import Failure, HostFault
from registry.runner.contract.job import Task
from registry.runner.conventions.kernelbench import is_observed
from registry.runner.isolation import replies
from registry.runner.isolation.workers import Workers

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
        self._made: dict[str, _Made] = {}  # by their key

    def file_for(self, task: Task, workload: dict[str, Any]) -> Path | None:
        """None if they cannot be saved, so that each worker must make its own."""
        key = task.inputs_key
        if key not in self._made:
            self._made[key] = self._make(task, workload)
        made = self._made[key]
        _require_workload(made, workload)
        return made.folder / _FILE if made.saved else None

    def size_of(self, task: Task) -> int:
        """The bytes that a task's inputs take; zero until they are made."""
        made = self._made.get(task.inputs_key)
        return made.size if made else 0

    def keep_only_for(self, upcoming: list[Task], room: int) -> None:
        """Drops inputs that no task needs. While the rest crowd the disk, the furthest goes too.

        `room` is the free space that the first of these tasks needs.
        """
        soonest = list(dict.fromkeys(task.inputs_key for task in upcoming))
        for key in self._made.keys() - set(soonest):
            self._drop(key)
        for key in (key for key in reversed(soonest[1:]) if key in self._made):
            kept = sum(made.size for made in self._made.values())
            if shutil.disk_usage(self._folder.parent).free >= room + kept:
                break
            self._drop(key)

    def _drop(self, key: str) -> None:
        shutil.rmtree(self._made.pop(key).folder, ignore_errors=True)

    def _make(self, task: Task, workload: dict[str, Any]) -> _Made:
        folder = self._folder / task.inputs_key
        sources = {"problem": base64.b64encode(task.problem.source).decode()}
        try:
            reply = self._workers.call(
                folder,
                "inputs",
                time_limit=self._time_limit,
                sources=sources,
                convention=task.convention,
                workload=workload,
                file=_FILE,
            )
            saved = replies.inputs(reply)["saved"] and (folder / _FILE).is_file()
        except (Failure, HostFault):
            shutil.rmtree(folder, ignore_errors=True)
            raise
        size = sum(path.lstat().st_size for path in folder.rglob("*"))
        return _Made(folder, saved, reply["tensors"], reply["numbers"], size)


def _require_workload(made: _Made, workload: dict[str, Any]) -> None:
    """One that was read from source lists only the inputs that could be, so there may be more."""

    def described(tensor: dict[str, Any]) -> str:
        return f"{dtypes.manifest_name(tensor['dtype'])} {tensor['shape']}"

    real = Counter(map(described, made.tensors))
    claimed = list(workload.get("tensors", {}).values())
    if is_observed(workload) and Counter(
        described(t) for t in made.tensors if t["shape"]
    ) - Counter(map(described, claimed)):
        raise HostFault(
            f"get_inputs() gives {', '.join(real)}, which is more than its workload lists. If the "
            "problem is yours, give it the same inputs each time"
        )
    if absent := Counter(map(described, claimed)) - real:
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
