"""Runs workers, one at a time: each a fresh process with a scratch home and a clean environment."""

import json
import os
import select
import shutil
import signal
import site
import socket
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from registry.runner.contract import clues
from registry.runner.contract.failures import (
    STATUSES,
    Crash,
    DeviceFault,
    Failure,
    HostFault,
    OutOfBudget,
    UnclearFault,
)
from registry.runner.contract.status import RunStatus
from registry.runner.isolation import launcher
from registry.runner.isolation.confinement import Confinement

_TOOLKIT = (
    *("PTXAS", "PTXAS_BLACKWELL", "LIBCUDA", "LIBDEVICE"),
    *("CUOBJDUMP", "NVDISASM", "CUDACRT", "CUDART", "CUPTI"),
)
ALLOWED = (
    *("PATH", "LD_LIBRARY_PATH", "SYSTEMROOT", "LANG", "LC_ALL", "OMP_NUM_THREADS"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_PATH", "NVCC_CCBIN"),
    *("CC", "CXX", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("TORCH_CUDA_ARCH_LIST", "MAX_JOBS", "PYTHONNOUSERSITE"),
    *(f"TRITON_{part}_PATH" for part in _TOOLKIT),
)
_PACKAGE_ROOT = Path(__file__).absolute().parents[3]  # the zipapp, when run from one
_START_LIMIT = 900.0  # seconds; a cluster's file system can be that slow
_STOP_LIMIT = 30.0  # seconds; a process that waits on a dead card cannot be killed
_MAX_REPLY = 1 << 20
_FROM_OUTSIDE = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


def allowed_environment(*more: str) -> dict[str, str]:
    return {name: os.environ[name] for name in (*ALLOWED, *more) if name in os.environ}


class Workers:
    """Close it when done. `deadline` is on the monotonic clock."""

    def __init__(
        self, device: str, scratch: Path, log: Path, *, fork: bool, preloaded: str
    ) -> None:
        self.device, self.log, self.scratch = device, log, scratch
        self.confinement: Confinement | None = None
        self.deadline: float | None = None
        self.requires_pins = True  # of all the code that runs, since its result may be signed
        self._mailbox = scratch / "mailbox"
        self._mailbox.mkdir()
        # torch notes some of its folders when it is imported, so every worker's home has one path.
        self._home = scratch / "home"
        self.environment = _environment(self._home, device)
        self._preloaded = preloaded  # one of launcher.LEVELS
        self._launcher: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._is_interrupted = False
        self.set_forking(fork)

    @property
    def forked(self) -> bool:
        return self._levels[0] != launcher.NOTHING

    @property
    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)

    def set_forking(self, fork: bool) -> None:
        self.close()
        most = self._preloaded if fork and sys.platform == "linux" else launcher.NOTHING
        # If the launcher cannot fork safely after preloading one, the next is tried.
        self._levels = list(launcher.LEVELS[launcher.LEVELS.index(most) :])

    def call(
        self,
        home: Path,
        action: str,
        *,
        time_limit: float,
        readable: Iterable[Path] = (),
        with_cards: bool = True,
        **request: object,
    ) -> dict[str, Any]:
        """The worker's reply. Raises Failure if it fails, dies or runs out of time.

        `home` is moved into place for the worker, and back again with whatever it left there.
        """
        self._require_uninterrupted()
        control = self._control or self._start()
        paths = self.confinement and self.confinement.for_worker(
            self._home, readable, with_cards=with_cards
        )
        request |= {"action": action, "device": self.device, "confinement": paths}
        request["requiresPins"] = self.requires_pins or bool(request.get("requiresPins"))
        (self._mailbox / "request.json").write_text(json.dumps(request), encoding="utf-8")
        (self._mailbox / "reply.json").unlink(missing_ok=True)
        home.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(self._home, ignore_errors=True)  # the launcher's, or an interrupted worker's
        home.rename(self._home)
        try:
            control.sendall(launcher.START)
            in_time = self._answers_within(control, time_limit)
            if not in_time:
                control.sendall(launcher.STOP)
                self._await_stop(control)
            exit_code = int(control.recv(64))
        except (ConnectionError, ValueError) as error:
            self.close()
            fix = "Check that the host has memory to spare, and run this again"
            reason = f"the workers' parent process was killed. {fix}"
            raise UnclearFault(RunStatus.RUNTIME_ERROR, reason) from error
        with suppress(FileNotFoundError):
            self._home.chmod(0o700)
            self._home.rename(home)
        if in_time:
            return _reply(self._mailbox / "reply.json", exit_code)
        self._require_budget()
        raise Crash(RunStatus.TIMEOUT, f"it ran past {time_limit:g} s (--time-limit)")

    def interrupt(self) -> None:
        """Another thread may call this. Any call then raises HostFault, now or later."""
        self._is_interrupted = True
        control, parent = self._control, self._launcher
        with suppress(OSError):
            if control:
                control.shutdown(socket.SHUT_RDWR)
            elif parent:
                parent.kill()

    def close(self) -> None:
        """Returns once the launcher, its worker and all that those started are gone."""
        if self._control:
            self._control.close()
        elif self._launcher:  # still importing, so it has no worker
            self._launcher.kill()
        if self._launcher:
            self._launcher.wait()
        self._launcher = self._control = None

    def _await_stop(self, control: socket.socket) -> None:
        if not _is_readable(control, _STOP_LIMIT):
            assert self._launcher
            self._launcher.kill()
            self.close()
            raise DeviceFault("a worker on it cannot be stopped. Use another device", is_lost=True)

    def _require_uninterrupted(self) -> None:
        if self._is_interrupted:
            raise HostFault("the runner is stopping")

    def _start(self) -> socket.socket:
        self._home.mkdir(exist_ok=True)
        while True:
            self._require_uninterrupted()
            ours, theirs = socket.socketpair()
            command = [sys.executable, "-m", launcher.__name__, str(theirs.fileno())]
            with theirs, self.log.open("ab") as log:
                self._launcher = subprocess.Popen(
                    [*command, str(self._mailbox), self._levels[0], self.device],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self._home,
                    env=self.environment,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            if self._answers_within(ours, _START_LIMIT) and ours.recv(64) == launcher.READY:
                self._control = ours
                self._require_uninterrupted()
                return ours
            ours.close()
            self.close()
            self._require_budget()
            if not self.forked:
                said = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise HostFault(f"no worker could be started: {said[:400]}")
            del self._levels[0]

    def _answers_within(self, control: socket.socket, seconds: float) -> bool:
        left = self.seconds_left
        patience = seconds if left is None else min(seconds, left)
        return _is_readable(control, patience)

    def _require_budget(self) -> None:
        if self.seconds_left == 0:
            raise OutOfBudget


def _is_readable(control: socket.socket, seconds: float) -> bool:
    return bool(select.select([control], [], [], seconds)[0])


def _environment(home: Path, device: str) -> dict[str, str]:
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    search = [_PACKAGE_ROOT, *(Path(entry).absolute() for entry in inherited)]
    environment = allowed_environment()
    # A virtual environment's ninja, which inline CUDA needs, sits beside its Python.
    programs = [str(Path(sys.executable).parent), environment.get("PATH", os.defpath)]
    if device == "cpu":
        environment["TRITON_INTERPRET"] = "1"
    return environment | {
        "PATH": os.pathsep.join(programs),
        "HOME": str(home),
        "TMPDIR": str(home),
        "TORCHINDUCTOR_CACHE_DIR": str(home / "inductor"),
        "USER": "worker",  # torch before 2.13 crashes if its user has no name, as in docker --user
        # A pool of compilers would still be starting while the trials run.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(map(str, search)),
        "PYTHONSAFEPATH": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUSERBASE": site.getuserbase(),
    }


def _reply(path: Path, exit_code: int) -> dict[str, Any]:
    reply: dict[str, Any] = {}
    with suppress(OSError, ValueError, TypeError, RecursionError), path.open("rb") as file:
        reply = dict(json.loads(file.read(_MAX_REPLY)))
    if not reply:
        if exit_code in _FROM_OUTSIDE:
            reason = "its worker was stopped from outside. Run this again"
            raise UnclearFault(RunStatus.RUNTIME_ERROR, reason)
        if exit_code == -signal.SIGKILL:
            reason = "it was killed, as for lack of memory"
            raise Crash(RunStatus.RESOURCE_EXCEEDED, reason, [clues.NO_HOST_MEMORY])
        raise Crash(RunStatus.RUNTIME_ERROR, f"it crashed with exit code {exit_code}")
    if "unpinned" in reply:
        raise HostFault(
            f"it loaded {str(reply['unpinned'])[:300]!r}, which is neither among its files nor in "
            "an installed package, so no digest pins it. Copy that beside the file that imports it"
        )
    if "hostFault" in reply:
        raise UnclearFault(RunStatus.RESOURCE_EXCEEDED, str(reply["hostFault"])[:400])
    if "status" not in reply:
        return reply
    status = reply["status"] if reply["status"] in STATUSES else RunStatus.RUNTIME_ERROR
    reason = str(reply.get("reason"))
    if isinstance(given := reply.get("clues"), list):
        crash = Crash(status, reason, list(map(str, given)))
        crash.traceback = reply.get("traceback")
        raise crash
    raise Failure(status, reason)
