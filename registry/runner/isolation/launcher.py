"""The parent of every worker. It imports torch once, so that each worker starts in milliseconds.

- It is started with a clean environment, and never reads a request, a reply or a record's code. So
  a worker inherits no secret, no seed and nothing of the worker before it.
- It runs no torch operation. A fork after CUDA or OpenMP has started can hang, so it looks for
  their traces after its imports, and gives up if it finds any.
- Nothing that a worker started outlives that worker, or the runner, however the runner ends.

It speaks to workers.py over one socket: READY once, and then an exit code for each START.
"""

import gc
import os
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from registry.runner.isolation import sandbox

READY, START, STOP = b"ready\n", b"s", b"k"
# How much of torch to preload, from most to least. With nothing, each worker is a new Python.
COMPILER, TRACER, WORKER, NOTHING = LEVELS = ("compiler", "tracer", "worker", "nothing")
_SET_DEATH_SIGNAL, _SET_SUBREAPER = 1, 36  # for prctl
_WAKING = (signal.SIGCHLD, signal.SIGTERM)  # a cluster sends the second to every process


def main(descriptor: str, mailbox: str, level: str, device: str) -> None:
    control = socket.socket(fileno=int(descriptor))
    if forks := level != NOTHING:
        import_module("registry.runner.worker.preloading").preload(level, device)
        if reason := _why_not_fork():
            sys.exit(f"Workers cannot be forked after preloading the {level}: {reason}.")
    gc.freeze()  # or a worker's first collection would copy every page
    if sys.platform == "linux":
        sandbox.prctl(_SET_SUBREAPER, 1)
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    for number in _WAKING:
        signal.signal(number, lambda *_: None)

    with suppress(ConnectionError):
        control.sendall(READY)
        while command := control.recv(1):
            if command != START:  # a STOP that crossed the worker's own end
                continue
            worker = os.fork()
            if not worker:
                _become_worker(mailbox, [control, woken, waker], forked=forks)
            status = _wait(worker, control, woken)
            _kill_all_that_is_left(worker)
            control.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def _why_not_fork() -> str | None:
    # numpy's OpenBLAS starts threads when it is imported, and stops them itself before a fork.
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        return "that started a thread"
    opened = (str(path.resolve()) for path in Path("/proc/self/fd").iterdir())
    if any(name.startswith(("/dev/nvidia", "/dev/kfd", "/dev/dxg")) for name in opened):
        return "that opened the card"
    return None


def _become_worker(mailbox: str, inherited: list[socket.socket], *, forked: bool) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        for number in _WAKING:
            signal.signal(number, signal.SIG_DFL)
        for channel in inherited:
            channel.close()
        os.setsid()
        os.chdir(os.environ["HOME"])
        if sys.platform == "linux":
            sandbox.prctl(_SET_DEATH_SIGNAL, signal.SIGKILL)
            with suppress(OSError):  # if memory runs out, Linux kills the worker and not a trainer
                Path("/proc/self/oom_score_adj").write_text("1000")
        if not forked:
            os.execv(sys.executable, [sys.executable, "-m", "registry.runner.worker", mailbox])
        import_module("registry.runner.worker.__main__").main(Path(mailbox))
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _wait(worker: int, control: socket.socket, woken: socket.socket) -> int:
    """Asleep, so as not to disturb the trials. A STOP, or the runner's end, kills the worker."""
    while True:
        ended, status = os.waitpid(worker, os.WNOHANG)
        if ended:
            return status
        if control in select.select([control, woken], [], [])[0]:
            os.kill(worker, signal.SIGKILL)
            return os.waitpid(worker, 0)[1]
        woken.recv(4096)


def _kill_all_that_is_left(worker: int) -> None:
    """On Linux, a process that left the worker's group becomes our child once it is an orphan."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for entry in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, IndexError):
                    parent = (entry / "stat").read_bytes().rpartition(b")")[2].split()[1]
                    if int(parent) == os.getpid():
                        os.kill(int(entry.name), signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
