"""The devices that a runner may use, and the lock that keeps to one timing at a time on each.

The lock is a file named for the card's UUID, so it holds across threads, processes and users,
however each numbers its cards. The system releases it when its holder ends.
"""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.runner.contract.failures import DeviceFault, HostFault
from registry.runner.contract.job import RunnerError
from registry.runner.contract.options import EVERY_CARD
from registry.runner.host.machine import Host

LOCKS_VARIABLE = "REGISTRY_LOCKS"
_LOCKS = "/tmp"  # and not TMPDIR, which a scheduler sets apart for each job
_PAUSE = 0.01  # seconds between two looks for a free device


@dataclass(eq=False)
class Device:
    name: str  # as torch takes it
    identity: str  # the same in every process
    model: str = ""
    host: Host | None = None  # known once a worker has looked at it
    loss: DeviceFault | None = None  # why it was set aside


def devices_named(names: Collection[str], cards: list[dict[str, Any]]) -> list[Device]:
    """`cards` are those that are visible, as a worker lists them."""
    if "cpu" in names:
        if set(names) != {"cpu"}:
            raise RunnerError("A CPU's times compare with no card's. Give one kind of device.", 2)
        return [Device("cpu", "cpu")]
    indices = {int(name.partition(":")[2] or 0) for name in names if name != EVERY_CARD}
    indices |= {0, *range(len(cards))} if EVERY_CARD in names else set()
    if (last := max(indices)) >= len(cards):
        raise RunnerError(
            f"torch finds no GPU at --device cuda:{last}. Run this on a host with one, or pass "
            "--device cpu to time the CPU, which is recorded as a CPU.",
            exit_code=2,
        )
    return [Device(f"cuda:{n}", cards[n]["identity"], cards[n]["model"]) for n in sorted(indices)]


class Devices:
    """`check` is called while a thread waits, and raises if it should wait no longer."""

    def __init__(self, devices: list[Device], check: Callable[[], None]) -> None:
        self.all, self._check = devices, check
        self._turn = threading.Lock()  # only the first thread in line looks at the files

    def usable(self, passed_over: Collection[Device] = ()) -> list[Device]:
        return [one for one in self.all if not one.loss and one not in passed_over]

    @contextmanager
    def taken(self, passed_over: Collection[Device] = ()) -> Iterator[Device]:
        """Holds the first device that is free."""
        with self._turn:
            device, lock = self._first_free(passed_over, shared=False)
        try:
            self.all = [*(one for one in self.all if one is not device), device]
            yield device
        finally:
            os.close(lock)

    @contextmanager
    def building(self) -> Iterator[None]:
        """Builds overlap one another and a card's timing, but never the timing of the CPU."""
        if self.all[0].name != "cpu":
            yield
            return
        with self._turn:
            _, lock = self._first_free((), shared=True)
        try:
            yield
        finally:
            os.close(lock)

    def _first_free(self, passed_over: Collection[Device], *, shared: bool) -> tuple[Device, int]:
        while usable := self.usable(passed_over):
            self._check()
            for device in usable:
                if (lock := _locked(device.identity, shared=shared)) is not None:
                    return device, lock
            time.sleep(_PAUSE)
        losses = (str(one.loss) for one in self.all if one.loss)
        raise HostFault(next(losses, "no device is free of other processes"))


def _locked(identity: str, *, shared: bool) -> int | None:
    """The descriptor that holds the lock; None if another has it."""
    import fcntl  # which Windows lacks; it can still write jobs and sign results

    path = Path(os.environ.get(LOCKS_VARIABLE, _LOCKS), f"kernel-registry-{identity}.lock")
    try:
        # Linux refuses O_CREAT on another user's file in /tmp, even if that may be read.
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            path.chmod(0o444)
        lock = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        fix = f"Name a folder that all users of the card share in {LOCKS_VARIABLE}"
        raise HostFault(f"{path} cannot be opened: {error.strerror}. {fix}") from error
    try:
        fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock
