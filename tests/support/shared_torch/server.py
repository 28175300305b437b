"""Imports torch, and then runs each module that startup.py hands over in a fork of itself."""

import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from importlib import import_module, invalidate_caches
from pathlib import Path

MOST_DESCRIPTORS = 250


def accept(listener):
    """Returns only in a fork, with the connection that it is to serve."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        gc.disable()
        import_module("torch._dynamo")  # at the first request, since many test runs make none
        gc.freeze()
        gc.enable()
        connection, _ = listener.accept()
        if not os.fork():
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()
    os._exit(0)


def fork_and_watch(connection):
    """Returns only in the child. The parent reports its end, and kills it if the caller ends."""
    if not (child := os.fork()):
        return
    ends = select.poll()
    ends.register(connection, select.POLLRDHUP)
    ends.register(os.pidfd_open(child), select.POLLIN)
    if connection.fileno() in dict(ends.poll()):
        os.kill(child, signal.SIGKILL)
    with suppress(ConnectionError):
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def receive(connection):
    """The request. The caller's open files now have the numbers that they had there."""
    with connection:
        message, received, *_ = socket.recv_fds(connection, 1 << 20, MOST_DESCRIPTORS)
    request = json.loads(message)
    beyond = max(request["descriptors"] + received) + 1
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, beyond) for descriptor in received]
    for descriptor in received:
        os.close(descriptor)
    for descriptor, number in zip(moved, request["descriptors"], strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return request


def run_as_the_caller(request):
    os.setsid()
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["variables"])
    tempfile.tempdir = None
    sys.path[:], sys.argv[:] = request["path"], request["arguments"]
    invalidate_caches()
    import_module("zip_bytecode").keep_in(request["site"])
    if request["sitecustomize"]:
        exec(Path(request["sitecustomize"]).read_text(), {"__file__": request["sitecustomize"]})
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    caller = accept(socket.socket(fileno=int(sys.argv[1])))
    fork_and_watch(caller)
    run_as_the_caller(receive(caller))
