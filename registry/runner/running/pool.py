"""The one loop: a pool that measures tasks on every device that it is given.

1. A candidate's C++ or CUDA is built first, with no card, beside other builds.
2. The task then takes the first device that is free, and holds it until it has an outcome.
3. If that device is lost, busy or too small, the task goes to another.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from registry.runner.contract import cards
from registry.runner.contract.failures import (
    DeviceFault,
    DoesNotFit,
    Failure,
    HostFault,
    OutOfBudget,
)
from registry.runner.contract.job import RunnerError, Task
from registry.runner.contract.options import TIME_LIMIT, Options
from registry.runner.contract.status import RunStatus
from registry.runner.host import needs
from registry.runner.host.devices import Device, Devices, devices_named
from registry.runner.host.machine import Host
from registry.runner.isolation import launcher
from registry.runner.isolation.workers import Workers
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.attempts import Progress
from registry.runner.running.inputs import Inputs
from registry.runner.running.lanes import Lanes
from registry.runner.running.preflight import Preflight, Software
from registry.runner.running.station import Station
from registry.runner.running.task_workers import code_for_a_worker
from registry.runner.running.terminal import say

Answer = TypeVar("Answer")
_WHY_STOPPED: dict[type, str] = {
    DoesNotFit: "passed over: it does not fit on this device",
    OutOfBudget: "left for later: it would not finish within the budget",
}


@contextmanager
def opened(
    tasks: list[Task],
    options: Options,
    hidden: list[Path],
    log: Path | None,
    parent: Path | None = None,
    *,
    counts: bool = False,
) -> Iterator["Pool"]:
    """When the block ends, however it ends, no worker and no scratch file is left.

    `tasks` are the first that it will get. With no `log`, it is for tries: more tasks may follow,
    each outcome has what its code printed, and none will be signed. `counts` says that it will be
    asked for counts of work.
    """
    with tempfile.TemporaryDirectory("", "rerun-", parent, ignore_cleanup_errors=True) as folder:
        preloaded = launcher.WORKER
        if any(map(needs.compiles, tasks)):
            preloaded = launcher.COMPILER
        elif counts or sum(task.counts for task in tasks) > 1:
            preloaded = launcher.TRACER
        with closing(Lanes(options, Path(folder).resolve(), log, preloaded)) as lanes:
            pool = Pool(options, lanes, may_build=not log or any(map(needs.builds_ahead, tasks)))
            with closing(pool):
                pool.prepare(tasks, hidden)
                yield pool


class Pool:
    def __init__(self, options: Options, lanes: Lanes, *, may_build: bool) -> None:
        self._options, self._lanes = options, lanes
        self._inputs, self._software = (
            Inputs(lanes.scratch / "inputs", options.time_limit),
            Software(),
        )
        self._cards = [] if "cpu" in options.devices else self._visible_cards()
        self.devices = Devices(devices_named(options.devices, self._cards), lanes.require_time)
        self._threads = max(len(self.devices.all), _cores() if may_build else 1)
        self._executor = ThreadPoolExecutor(self._threads)
        self.unconfined: str | None = None  # why, if confinement was wanted and failed

    @property
    def host(self) -> Host:
        """As one of its devices was described."""
        return next(device.host for device in self.devices.all if device.host)

    def prepare(self, tasks: list[Task], hidden: list[Path]) -> None:
        """Looks at the host, and confines the workers. Where it cannot, only named code goes on."""
        asked = self._options.confine

        def look(station: Station) -> None:
            facts = self._lanes.forked_if_possible(
                station.workers, partial(station.preflight.look, tasks)
            )
            host = station.host
            say(f"Device: {cards.card_name(host.environment['hardware'])}, torch {host.torch}")
            if asked is not False:
                closed = [*hidden, self._lanes.scratch]
                self.unconfined = station.preflight.confine(tasks, closed, facts)
                self._lanes.confinement = station.workers.confinement

        self.on_a_device(look)
        if self._lanes.confinement:
            say("Confined: the code cannot read your files or reach the network.")
        elif self.unconfined and (asked or any(task.wanted or task.unreviewed for task in tasks)):
            raise RunnerError(
                f"The code cannot be confined here: {self.unconfined}. It would run with all your "
                "rights. On a host that holds no credentials, add --no-confine.",
                exit_code=2,
            )
        elif self.unconfined:
            say(f"warning: the code runs unconfined, with all your rights: {self.unconfined}.")

    def measure_each(self, assignments: Sequence[Assignment]) -> list[Outcome]:
        """They start in order. Any thread may call it."""
        measure = partial(self._measure, is_one_of_several=len(assignments) > 1)
        return list(self._executor.map(measure, assignments))

    def on_a_device(self, work: Callable[[Station], Answer], lane: Workers | None = None) -> Answer:
        """Does the work while it holds a device, and again on another after a DeviceFault."""
        passed_over: list[Device] = []
        while True:
            with (
                self.devices.taken(passed_over) as device,
                nullcontext(lane) if lane else self._lanes.borrowed() as workers,
            ):
                workers.device = device.name
                preflight = Preflight(device, workers, self._software, self._options)
                try:
                    return work(Station(workers, preflight, self._inputs, self._options.time_limit))
                except DeviceFault as fault:
                    passed_over.append(device)
                    device.loss = fault if fault.is_lost else None
                    if not self.devices.usable(passed_over):
                        raise
                    if fault.is_lost:
                        say(f"warning: {device.name} is set aside: {fault}.")

    def close(self) -> None:
        self._lanes.interrupt()
        self._executor.shutdown(cancel_futures=True)

    def _measure(self, assignment: Assignment, *, is_one_of_several: bool) -> Outcome:
        # The lines of tasks that run side by side each say whose they are.
        whose = f"{assignment.task.title}: " if is_one_of_several and self._threads > 1 else ""

        def tell(line: str) -> None:
            say(f"  {whose}{line}")

        if not assignment.is_worth_starting(self._lanes.seconds_left):
            outcome = Outcome(None, Progress(), stopped=OutOfBudget())
        else:
            say(assignment.heading)
            try:
                outcome = self._build_and_measure(assignment, tell)
            except (HostFault, DoesNotFit, OutOfBudget) as error:
                if not self._lanes.is_interrupted:
                    tell(_WHY_STOPPED.get(type(error), f"skipped: {error}."))
                outcome = Outcome(None, Progress(), stopped=error)
        assignment.finish(outcome)
        return outcome

    def _build_and_measure(self, assignment: Assignment, tell: Callable[[str], None]) -> Outcome:
        with ExitStack() as stack:
            temporary = tempfile.TemporaryDirectory(
                dir=self._lanes.scratch, ignore_cleanup_errors=True
            )
            folder, lane, unbuilt = Path(stack.enter_context(temporary)), None, None
            if needs.builds_ahead(assignment.task):
                # A build's files name its lane's paths, so the task keeps that lane.
                with self.devices.building():
                    lane = stack.enter_context(self._lanes.borrowed())
                    unbuilt = self._build(assignment.task, lane, folder / "run")

            def measure(station: Station) -> Outcome:
                outcome = station.measure(assignment, folder, unbuilt, tell)
                return replace(outcome, printed=self._lanes.printed(station.workers))

            return self.on_a_device(measure, lane)

    def _build(self, task: Task, lane: Workers, home: Path) -> Failure | None:
        """Its compile error, if it has one.

        Anything else may be for want of a card, or of a core.
        """
        try:
            lane.call(
                home,
                "build",
                time_limit=self._options.time_limit,
                with_cards=False,
                capabilities=[card["capability"] for card in self._cards],
                **code_for_a_worker(task, task.run),
            )
        except (Failure, HostFault) as error:
            if isinstance(error, Failure) and error.status == RunStatus.COMPILE_ERROR:
                return error
            if not (isinstance(error, Failure) and error.traceback):  # it was cut short
                shutil.rmtree(home, ignore_errors=True)
        return None

    def _visible_cards(self) -> list[dict[str, Any]]:
        with self._lanes.borrowed() as lane:
            ask = partial(lane.call, lane.scratch / "cards", "list cards", time_limit=TIME_LIMIT)
            try:
                return list(self._lanes.forked_if_possible(lane, ask)["cards"])
            except Failure as failure:
                raise RunnerError(str(failure), exit_code=2) from failure


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
