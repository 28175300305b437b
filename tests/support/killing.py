"""Runs a command and kills it at its Nth step that writes, so that a test can try every N."""

import multiprocessing
import os
import signal
import sys
from functools import wraps
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile

from registry.adapters import files, ledger
from registry.adapters.git import forges
from registry.adapters.git import remote as git_remote
from registry.adapters.git import write as git_write
from registry.cli import COMMANDS, main

_STEPS = (
    (files, "write_new"),
    (Path, "replace"),
    (git_write, "commit"),
    (git_write, "set_ref"),
    (ledger.Ledger, "put"),
    (git_remote.Remote, "push"),
    (forges.Forge, "_call"),
)
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, *(f"registry.cli.{module}" for module in COMMANDS)])


def command(step, *arguments):
    return [sys.executable, "-m", __name__, *map(str, (step, *arguments))]


def stopped_at(step, *arguments, stop=signal.SIGKILL):
    """What it said; None if it finished before that step."""
    with NamedTemporaryFile("r") as said:
        given = (dict(os.environ), said.name, step, stop, list(map(str, arguments)))
        process = _FORKS.Process(target=_run_in_a_fork, args=given)
        process.start()
        process.join()
        assert process.exitcode in (0, -stop, 128 + stop), said.read()
        return said.read() if process.exitcode else None


def _run_in_a_fork(variables, error_file, step, stop, arguments):
    os.environ.clear()
    os.environ.update(variables)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(error_file, os.O_WRONLY), 2)
    _run(step, stop, arguments)


def _run(last, stop, arguments):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    steps = count(1)
    for owner, name in _STEPS:
        setattr(owner, name, _fatal(getattr(owner, name), steps, last, stop))
    sys.exit(main(arguments))


def _fatal(function, steps, last, stop):
    @wraps(function)
    def step(*arguments, **options):
        result = function(*arguments, **options)
        if next(steps) == last:
            os.kill(os.getpid(), stop)
        return result

    return step


if __name__ == "__main__":
    _run(int(sys.argv[1]), signal.SIGKILL, sys.argv[2:])
