"""A pool's lanes. Each is one launcher, which has imported torch, with the workers that it forks.

A lane is started only when all the others are in use: one for each device, and one for each build.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from registry.runner.contract.failures import Failure, HostFault, OutOfBudget
from registry.runner.contract.options import Options
from registry.runner.isolation.confinement import Confinement
from registry.runner.isolation.workers import Workers

Answer = TypeVar("Answer")
_CLOSING = 1.0  # seconds of a budget that are kept for stopping a worker and clearing up
_PRINTED_BYTES = 16 << 10


class Lanes:
    """Close it when done.

    With no `log` each lane has its own, which holds only its latest task's.
    """

    def __init__(self, options: Options, scratch: Path, log: Path | None, preloaded: str) -> None:
        self.scratch, self._log, self._preloaded = scratch, log, preloaded
        self.confinement: Confinement | None = None
        self.is_interrupted = False
        self._device, self._fork = "cpu" if "cpu" in options.devices else "cuda", options.fork
        self._deadline = time.monotonic() + options.budget - _CLOSING if options.budget else None
        self._all: list[Workers] = []
        self._idle: list[Workers] = []
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    def require_time(self) -> None:
        if self.is_interrupted:
            raise HostFault("the runner is stopping")
        if self.seconds_left == 0:
            raise OutOfBudget

    @contextmanager
    def borrowed(self) -> Iterator[Workers]:
        with self._lock:
            self.require_time()
            lane = self._idle.pop() if self._idle else self._new()
        lane.confinement = self.confinement
        try:
            yield lane
        finally:
            if not self._log:
                lane.log.write_bytes(b"")
            self._idle.append(lane)

    def printed(self, lane: Workers) -> str:
        """The end of what a borrowed lane's workers have printed, unless that went to a log."""
        if self._log:
            return ""
        with lane.log.open("rb") as log:
            log.seek(max(lane.log.stat().st_size - _PRINTED_BYTES, 0))
            return log.read(_PRINTED_BYTES).decode(errors="replace")

    def forked_if_possible(self, lane: Workers, first_work: Callable[[], Answer]) -> Answer:
        """If a forked worker cannot do it and a new Python can, no lane forks from then on."""
        try:
            return first_work()
        except (Failure, HostFault):
            if not lane.forked:
                raise
        lane.set_forking(False)
        try:
            answer = first_work()
        except (Failure, HostFault):
            lane.set_forking(True)
            raise
        self._fork = False
        return answer

    def interrupt(self) -> None:
        """Stops every worker at once, from any thread."""
        with self._lock:
            self.is_interrupted = True
            for lane in self._all:
                lane.interrupt()

    def close(self) -> None:
        for lane in self._all:
            lane.close()

    def _new(self) -> Workers:
        (folder := self.scratch / f"lane-{len(self._all)}").mkdir()
        log = self._log or folder / "log"
        lane = Workers(self._device, folder, log, fork=self._fork, preloaded=self._preloaded)
        lane.deadline, lane.requires_pins = self._deadline, bool(self._log)
        self._all.append(lane)
        return lane
