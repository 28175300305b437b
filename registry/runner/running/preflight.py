"""Whether this host can run a task: before any time is spent on it, and again after a crash.

A crash becomes a run's status only once our own code has shown that the host was not at fault.
"""

import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from registry.runner.contract import cards
from registry.runner.contract.clues import (
    BEYOND_INTERPRETER,
    DENIED,
    IN_EXTENSION,
    IN_INTERPRETER,
    NAMED_BY_A_PACKAGE,
    NO_CARD,
    NO_HOST_MEMORY,
    NO_LIBRARY,
    NO_MODULE,
    NO_SPACE,
)
from registry.runner.contract.failures import Crash, DeviceFault, Failure, HostFault, UnclearFault
from registry.runner.contract.job import Task
from registry.runner.contract.options import TIME_LIMIT, Options
from registry.runner.contract.status import RunStatus
from registry.runner.host import machine, needs, nvidia_smi, software
from registry.runner.host.devices import Device
from registry.runner.host.machine import Host
from registry.runner.host.needs import Need
from registry.runner.host.packages import version_in
from registry.runner.isolation import sandbox
from registry.runner.isolation.confinement import Confinement
from registry.runner.isolation.workers import Workers

_SPARE_BYTES = 64 << 20  # for sources, sampled outputs and compilers' caches
_CARD_PATIENCE = 3.0  # seconds; the driver lists a process for a moment after it has ended
_ANSWER_LIMIT = 60.0  # seconds, for a device that has answered before
_NO_SPACE_FIX = "Set TMPDIR to a larger disk"


@dataclass
class Software:
    """What has been found out about this host's software. All the lanes of a pool share it."""

    is_missing: dict[str, bool] = field(default_factory=dict)  # by module
    versions: dict[str, str | None] = field(default_factory=dict)  # pins, by distribution
    # Why a tool cannot be used, by the need and whether the worker was confined.
    problems: dict[tuple[Need, bool], str | None] = field(default_factory=dict)


class Preflight:
    """Its caller holds the device."""

    def __init__(
        self, device: Device, workers: Workers, software: Software, options: Options
    ) -> None:
        self._device, self._workers, self._software = device, workers, software
        self._scratch, self._options = workers.scratch, options

    @property
    def host(self) -> Host:
        if self._device.host is None:
            self.look([])
        assert self._device.host
        return self._device.host

    def look(self, tasks: list[Task]) -> dict[str, Any]:
        """Has a worker describe the device, and the modules and packages that the tasks need."""
        modules = sorted({name for task in tasks for name in _owed_imports(task)})
        try:
            facts = self._describe(modules, {name for task in tasks for name in task.packages})
        except Failure as failure:
            raise DeviceFault(str(failure), is_lost=True) from failure
        self._software.is_missing |= {name: name in facts["missing"] for name in modules}
        self._software.versions |= facts["versions"]
        self._device.host = self._device.host or machine.describe(facts)
        return facts

    def confine(
        self, tasks: list[Task], hidden: list[Path], unconfined: dict[str, Any]
    ) -> str | None:
        """Confines the workers from now on, or says why that cannot be done here.

        `unconfined` is what `look` gave for these tasks.
        """
        if not sandbox.landlock_version():
            return "this system has no Landlock"
        self._workers.confinement = Confinement.of(self._workers.environment, hidden)
        try:
            modules = sorted({name for task in tasks for name in _owed_imports(task)})
            if self._describe(modules, unconfined["versions"]) != unconfined:
                raise HostFault("a confined worker cannot see the card, or a package, as others do")
            on_cpu = self.host.on_cpu
            for need in dict.fromkeys(
                n for task in tasks for n in needs.ahead(task, on_cpu=on_cpu)
            ):
                if (problem := self._problem(need)) and not self._problem_unconfined(need):
                    raise HostFault(f"a confined worker cannot use {need.value[0]} ({problem})")
        except (Failure, HostFault) as error:
            self._workers.confinement = None
            return str(error)
        return None

    def remarks(self, task: Task) -> list[str]:
        lines = [f"wanted: {task.wanted}"] if task.wanted else []
        lines += [f"will execute {code.name} ({code.digest})" for code in task.codes]
        if task.original:
            lines += self._against_original(task, task.specs[task.original])
        if self.host.on_cpu and needs.may_use_triton(task):
            lines.append("on a CPU, Triton is interpreted: its time says nothing of a card")
        need, have = self._input_bytes(task), self.host.memory_bytes
        sizes = f"{_gibibytes(need)} of inputs in {_gibibytes(have)}"
        if not self.fits(task):
            is_recorded = not (task.baseline or task.is_first_on_card)
            fate = "recorded as resource_exceeded" if is_recorded else "left with no result"
            return [*lines, f"does not fit ({sizes}): it will be {fate}"]
        # Outputs and weights are unknown until the code runs, and often as large as the inputs.
        return [*lines, f"{'may not fit' if 3 * need > have else 'the inputs fit'} ({sizes})"]

    def fits(self, task: Task) -> bool:
        return self._input_bytes(task) <= self.host.memory_bytes

    def scratch_bytes(self, task: Task) -> int:
        """Its inputs, and as much again for the one output of a candidate that is kept whole."""
        copies = 2 if task.baseline else 1
        return copies * self._input_bytes(task) + _SPARE_BYTES if self.fits(task) else 0

    def require_tools(self, task: Task) -> None:
        for code in task.codes:
            if declared := code.misleading_encoding:
                raise HostFault(
                    f"{code.name} declares the encoding {declared}, so what would run may not be "
                    "what a reader sees. If it is yours, remove that line. If it is a record's, "
                    "report it with `registry note`"
                )
        known, imports = self._software, _owed_imports(task)
        if imports - known.is_missing.keys() or task.packages.keys() - known.versions.keys():
            self.look([task])
        for name, pinned in task.packages.items():
            _require_package(name, pinned, known.versions[name])
        self._require_modules(task, {name for name in imports if known.is_missing[name]})
        for need in needs.ahead(task, on_cpu=self.host.on_cpu):
            self._require(need)

    def require_room(self, size: int) -> None:
        if (free := shutil.disk_usage(self._scratch).free) < size:
            raise HostFault(
                f"it needs {_gibibytes(size)} of scratch space, and {tempfile.gettempdir()} has "
                f"{_gibibytes(free)}. {_NO_SPACE_FIX}"
            )

    def require_free_card(self) -> None:
        if self.host.on_cpu or self._options.shared_card:
            return
        until = time.monotonic() + _CARD_PATIENCE
        while holders := nvidia_smi.processes(self.host.card_uuid):
            if time.monotonic() > until:
                raise DeviceFault(
                    f"other processes hold the card ({holders}, which nvidia-smi lists). Stop "
                    "them, or pick another card with --device. With --shared-card it is timed "
                    "anyway, and a rerun is then inconclusive",
                    is_lost=False,
                )
            time.sleep(0.2)

    def rule_out_host(self, task: Task, crash: Crash) -> None:
        """Raises HostFault if this host, and not the code, may be why it crashed."""
        clues, on_cpu = crash.clues, self.host.on_cpu
        if NO_SPACE in clues or shutil.disk_usage(self._scratch).free < _SPARE_BYTES // 8:
            reason = f"scratch space ran out in {tempfile.gettempdir()}. {_NO_SPACE_FIX}"
            raise UnclearFault(RunStatus.RESOURCE_EXCEEDED, reason)
        if NO_HOST_MEMORY in clues and not on_cpu:
            reason = "the host's own memory ran out, not the card's. Use a host with more"
            raise UnclearFault(RunStatus.RESOURCE_EXCEEDED, reason)
        self.require_free_card()
        named = (c.removeprefix(NO_MODULE) for c in clues if c.startswith(NO_MODULE))
        try:
            facts = self._describe([name for name in named if name.isidentifier()])
        except Failure as failure:
            reason = f"the device has stopped working ({failure}). Use another"
            raise DeviceFault(reason, is_lost=True) from failure
        self._require_modules(task, set(facts["missing"]))
        if NO_LIBRARY in clues:
            reason = f"a shared library is missing ({crash}). Install it, or mend its package"
            # A sample may have made up the name, unless a real package asked for it.
            if not task.unreviewed or NAMED_BY_A_PACKAGE in clues:
                raise HostFault(reason)
        if on_cpu:
            _rule_out_cpu(task, crash)
        for need in needs.suspected(task, clues, on_cpu=on_cpu):
            self._require(need)
        # Code that the user chose may be right unconfined, so this says nothing against it.
        if DENIED in clues and self._workers.confinement and not task.unreviewed:
            raise HostFault(
                f"confinement stopped it ({crash}). If you have read its code and trust it, run "
                "it with --no-confine"
            )

    def _describe(self, modules: list[str], packages: Iterable[str] = ()) -> dict[str, Any]:
        is_forked_again = self._workers.forked and self._device.host is not None
        return self._workers.call(
            self._scratch / "preflight",
            "describe",
            time_limit=_ANSWER_LIMIT if is_forked_again else TIME_LIMIT,
            modules=modules,
            packages=sorted(packages),
        )

    def _against_original(self, task: Task, run: dict[str, Any]) -> list[str]:
        environment = task.specs[run["environmentDigest"]]
        theirs = environment["hardware"]
        if matches_card(task, self.host):
            lines = ["this card matches the record's"]
        else:
            lines = [f"the record's card is {cards.card_name(theirs)}: expect not_comparable"]
        used = software.torch_of(run, environment)
        if used and used == software.release_of(self.host.torch):
            lines.append(f"the original used torch {used}, as this does")
        elif used:
            lines.append(
                f"the original used torch {used}, and this is {self.host.torch}; to match it: "
                f"pip install torch=={used}"
            )
        return lines

    def _input_bytes(self, task: Task) -> int:
        return cards.input_bytes(task.workload_spec)

    def _require_modules(self, task: Task, modules: set[str]) -> None:
        if missing := needs.owed_by_host(task, modules):
            fix = "Install that; or, if it is your own, put it beside the file that imports it"
            raise HostFault(f"it imports {', '.join(sorted(missing))}. {fix}")

    def _require(self, need: Need) -> None:
        if not (problem := self._problem(need)):
            return
        if self._workers.confinement and not self._problem_unconfined(need):
            fix = "If you have read its code and trust it, run it with --no-confine"
            raise HostFault(f"a confined worker cannot use {need.value[0]} ({problem}). {fix}")
        raise HostFault(need.explained(problem))

    def _problem(self, need: Need) -> str | None:
        """Why a worker cannot use it; None if it can."""
        key = need, bool(self._workers.confinement)
        if key not in self._software.problems:
            home = self._scratch / f"proof-{len(self._software.problems)}"
            try:
                self._workers.call(home, "prove", time_limit=TIME_LIMIT, need=need.name)
                self._software.problems[key] = None
            except Failure as failure:
                self._software.problems[key] = str(failure)
        return self._software.problems[key]

    def _problem_unconfined(self, need: Need) -> str | None:
        confinement, self._workers.confinement = self._workers.confinement, None
        try:
            return self._problem(need)
        finally:
            self._workers.confinement = confinement


def matches_card(task: Task, host: Host) -> bool:
    """A first measurement has no card to match, so any does."""
    if task.original is None:
        return True
    environment = task.specs[task.specs[task.original]["environmentDigest"]]
    return cards.same_card(environment["hardware"], host.environment["hardware"])


def _require_package(name: str, pinned: str, here: str | None) -> None:
    version = version_in(pinned)
    if here is None or version_in(here) != version:
        raise HostFault(
            f"it pins {name} {version}, and this Python has {version_in(here or 'none')}. Install "
            f"that version: pip install {shlex.quote(f'{name}=={version}')}"
        )
    if pinned not in (here, version):
        raise HostFault(
            f"it pins {name} {version} by its files, and this Python's {version} has other files. "
            "Install the very build that was measured"
        )


def _owed_imports(task: Task) -> set[str]:
    return needs.owed_by_host(task, needs.imports_of(task)) - {"torch", *sys.stdlib_module_names}


def _rule_out_cpu(task: Task, crash: Crash) -> None:
    """Raises HostFault if the code may have crashed only for want of a card."""
    clues, fix = crash.clues, "Leave out --device cpu, on a host with a card"
    if IN_EXTENSION in clues and needs.builds_cuda(task):
        raise HostFault(f"it is CUDA code, which needs a card. {fix}")
    if NO_CARD in clues and crash.status == RunStatus.RUNTIME_ERROR:
        raise HostFault(f"it needs a card ({crash}). {fix}")
    if BEYOND_INTERPRETER in clues or (IN_INTERPRETER in clues and needs.uses_libdevice(task)):
        raise HostFault(f"Triton's interpreter cannot run it ({crash}), so it needs a card. {fix}")
    if crash.status == RunStatus.TIMEOUT and needs.may_use_triton(task):
        raise HostFault(f"{crash} in Triton's interpreter, which is very slow. {fix}")


def _gibibytes(size: int) -> str:
    return f"{min(size, 1 << 90) / 2**30:.2f} GiB"
