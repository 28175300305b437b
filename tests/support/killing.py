"""Runs a command and kills it at its Nth step that writes, so that a test can try every N."""

import os
import signal
import subprocess
import sys
from functools import wraps
from itertools import count
from pathlib import Path

from registry.adapters import files, ledger
from registry.adapters.git import forges
from registry.adapters.git import remote as git_remote
from registry.adapters.git import write as git_write
from registry.cli import main
from tests.support.needs import TOP

_STEPS = (
    (files, "write_new"),
    (Path, "replace"),
    (git_write, "commit"),
    (git_write, "set_ref"),
    (ledger.Ledger, "put"),
    (git_remote.Remote, "push"),
    (forges.Forge, "_call"),
)


def command(step, *arguments, stop=signal.SIGKILL):
    return [sys.executable, "-m", __name__, *map(str, (step, int(stop), *arguments))]


def stopped_at(step, *arguments, stop=signal.SIGKILL):
    """What it said; None if it finished before that step."""
    done = subprocess.run(command(step, *arguments, stop=stop), cwd=TOP, capture_output=True)
    assert done.returncode in (0, -stop, 128 + stop), done.stderr
    return done.stderr.decode() if done.returncode else None


def _fatal(function, steps, last, stop):
    @wraps(function)
    def step(*arguments, **options):
        result = function(*arguments, **options)
        if next(steps) == last:
            os.kill(os.getpid(), stop)
        return result

    return step


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    shared = count(1), int(sys.argv[1]), int(sys.argv[2])
    for owner, name in _STEPS:
        setattr(owner, name, _fatal(getattr(owner, name), *shared))
    sys.exit(main(sys.argv[3:]))
