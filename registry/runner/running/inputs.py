"""Each problem's seed-42 inputs and weights: made once, kept within a bound, and mapped."""

import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from registry.runner.contract import dtypes
from registry.runner.contract.failures import Failure, HostFault
from registry.runner.contract.job import Task
from registry.runner.conventions.kernelbench import is_observed
from registry.runner.isolation import replies
from registry.runner.isolation.workers import Workers
from registry.runner.running.task_workers import code_for_a_worker

KEPT_BYTES = 8 << 30  # of scratch space, beside the problems that are in use
_LEAST_CHARGE = KEPT_BYTES // 256  # so that at most that many problems are kept
_FILE = "inputs.pt"


@dataclass(frozen=True)
class _Made:
    saved: bool
    tensors: list[Any]
    numbers: list[float]
    size: int


@dataclass
class _Kept:
    made: _Made | None = None
    users: int = 0
    making: threading.Lock = field(default_factory=threading.Lock)


class Inputs:
    """All the lanes of a pool share one."""

    def __init__(self, folder: Path, time_limit: float) -> None:
        self._folder, self._time_limit = folder, time_limit
        self._kept: dict[str, _Kept] = {}  # by their key, the longest unused first
        self._lock = threading.Lock()

    def make_room(self, task: Task, needed: int) -> int:
        """Drops the longest unused, while too much is kept or the disk lacks room for the task.

        It gives what the task still needs, of the `needed` bytes that include its inputs.
        """
        with self._lock:
            sizes = {key: kept.made.size if kept.made else 0 for key, kept in self._kept.items()}
            needed -= sizes.pop(task.inputs_key, 0)
            charged = sum(max(size, _LEAST_CHARGE) for size in sizes.values())
            for key in (key for key in sizes if not self._kept[key].users):
                if (
                    charged <= KEPT_BYTES
                    and shutil.disk_usage(self._folder.parent).free >= 2 * needed
                ):
                    break
                del self._kept[key]
                shutil.rmtree(self._folder / key, ignore_errors=True)
                charged -= max(sizes[key], _LEAST_CHARGE)
        return needed

    @contextmanager
    def borrowed(self, task: Task, workers: Workers) -> Iterator[Path | None]:
        """Their file; None if they cannot be saved, so that each worker must make its own."""
        key = task.inputs_key
        with self._lock:
            kept = self._kept[key] = self._kept.pop(key, _Kept())
            kept.users += 1
        try:
            with kept.making:
                made = kept.made = kept.made or self._make(task, workers)
            _require_workload(made, task.workload_spec)
            yield self._folder / key / _FILE if made.saved else None
        finally:
            with self._lock:
                kept.users -= 1

    def _make(self, task: Task, workers: Workers) -> _Made:
        folder, code = self._folder / task.inputs_key, code_for_a_worker(task, None)
        try:
            reply = workers.call(folder, "inputs", time_limit=self._time_limit, file=_FILE, **code)
            saved = replies.inputs(reply)["saved"] and (folder / _FILE).is_file()
        except (Failure, HostFault):
            shutil.rmtree(folder, ignore_errors=True)
            raise
        size = sum(path.lstat().st_size for path in folder.rglob("*"))
        return _Made(saved, reply["tensors"], reply["numbers"], size)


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
