"""Runs a job on this machine, in a process that is given no key and no token."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

from registry.adapters import files
from registry.format.canonical import canonical, digest_of
from registry.format.errors import CannotRun
from registry.format.paths import short
from registry.runner.contract.cards import card_name
from registry.runner.contract.options import Options
from registry.runner.host.devices import LOCKS_VARIABLE
from registry.runner.isolation.workers import allowed_environment
from registry.runner.running.results import unfinished_file
from registry.tasks.measuring.drafts import JOB_FILE, Draft
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp


@dataclass(frozen=True)
class Running:
    """How and where a job is run on this machine."""

    options: Options
    say: Callable[[str], None]  # hears each line of progress, and each warning
    python: str = sys.executable  # one that has torch
    hidden: tuple[Path, ...] = ()  # from confined code, even inside a system folder

    def warn(self, message: str) -> None:
        self.say(f"warning: {message}")


@dataclass(frozen=True)
class Drawn:
    """How a job's tasks were drawn at random. The same request resumes it, and draws no others."""

    nonce: str
    request: list[str]


@dataclass(frozen=True)
class Work:
    """A folder with a job and its result. Until it is signed, the same command comes back to it."""

    folder: Path

    @property
    def job(self) -> Path:
        return self.folder / JOB_FILE

    @property
    def result(self) -> Path:
        return self.folder / "result.json"

    @classmethod
    @contextmanager
    def for_job(
        cls,
        draft: Draft,
        running: Running,
        parent: Path | None,
        drawn: Drawn | None = None,
    ) -> Iterator["Work"]:
        """It has one owner, until the block ends."""
        parent = parent or files.user_folder("state")
        if parent is None:
            raise CannotRun("Your home folder cannot be written. Name a folder with --work DIR.")
        asked = drawn.request if drawn else draft.to_json()
        how = [" ".join(running.options.devices), running.python, running.options.attempts]
        name = short(digest_of(canonical([asked, *how])))
        folders = (parent.absolute() / f"{name}-{number}" for number in count(1))
        busy = f"The same command is already running, in {parent}. Wait for it, or stop it."
        with files.locked(parent / f".{name}.lock", patience=0, busy=busy):
            work = cls(next(folder for folder in folders if not (folder / "signed").exists()))
            if work.result.exists() or unfinished_file(work.result).exists():
                files.write(work.folder / RUNNER_FILE, zipapp())  # it may be an earlier release's
            else:
                draft.write(work.folder, drawn.nonce if drawn else None)
            yield work

    def measure(self, running: Running) -> int:
        """The runner's exit code. It has said what went wrong, if anything did."""
        arguments = [str(self.job), "--out", str(self.result), *running.options.arguments()]
        return _run(running, self.folder / RUNNER_FILE, arguments)[0]

    def mark_signed(self) -> None:
        (self.folder / "signed").touch()


def detect_card(running: Running) -> str:
    """Its name, as a run measured here would give it."""
    with tempfile.TemporaryDirectory() as folder:
        files.write(runner := Path(folder, RUNNER_FILE), zipapp(), durable=False)
        code, printed = _run(running, runner, ["--describe", *running.options.arguments()])
    if code:
        raise CannotRun("The card could not be detected, for the reason above.")
    return card_name(json.loads(printed.splitlines()[-1])["hardware"])


def _run(running: Running, runner: Path, arguments: list[str]) -> tuple[int, bytes]:
    """The runner's exit code and stdout."""
    with closing(Child(running, runner, arguments)) as child:
        printed = child.stdout.read()
        return child.wait(), printed


class Child:
    """The runner's process, whose progress goes to `running.say`. It ends when this one does."""

    def __init__(self, running: Running, runner: Path, arguments: list[str]) -> None:
        if Path(python := running.python).is_dir():
            raise CannotRun(f"{python} is a folder. Give --python the program, as in bin/python.")
        hiding = [f"--hide={path.absolute()}" for path in running.hidden]
        try:
            process = subprocess.Popen(
                [python, str(runner), *arguments, *hiding, f"--parent={os.getpid()}"],
                env=allowed_environment(
                    "HOME", "TMPDIR", "PYTHONPATH", "PYTHONUSERBASE", LOCKS_VARIABLE
                ),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # so that it outlives a kill of our group, and clears up
            )
        except OSError as error:
            raise CannotRun(f"Cannot start {python}: {error.strerror}. Check --python.") from error
        assert process.stdin and process.stdout and process.stderr
        self._process, self.stdin, self.stdout = process, process.stdin, process.stdout
        self._relaying = threading.Thread(
            target=_relay, args=[process.stderr, running.say], daemon=True
        )
        self._relaying.start()

    def wait(self) -> int:
        """Its exit code, once all that it said has been passed on."""
        self._relaying.join()
        return self._process.wait()

    def stop(self) -> None:
        """It stops its workers, clears up, and says how to resume."""
        self._process.terminate()
        self.wait()

    def close(self) -> None:
        self.stop()
        with suppress(OSError), self._process:
            pass


def _relay(stream: IO[bytes], say: Callable[[str], None]) -> None:
    for line in stream:
        say(line.decode(errors="replace").rstrip())
