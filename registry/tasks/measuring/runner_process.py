"""Runs a job on this machine, in a process that is given no key and no token."""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from registry.adapters import files
from registry.format.canonical import canonical, digest_of
from registry.format.errors import BadInput, CannotRun
from registry.format.paths import short
from registry.format.strict_json import Json
from registry.rules.records.source_files import SourceFile
from registry.runner.contract.cards import card_name
from registry.runner.contract.options import MIN_ATTEMPTS, Options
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
        how = [running.options.device, running.python, running.options.attempts]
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
        code, printed = _run(running, runner, ["--describe", "--device", running.options.device])
    if code:
        raise CannotRun("The card could not be detected, for the reason above.")
    return card_name(json.loads(printed.splitlines()[-1])["hardware"])


def observe_inputs(running: Running, convention: str, problem: SourceFile) -> Json:
    """The tensors and numbers that the problem makes. This executes it."""
    with tempfile.TemporaryDirectory() as folder:
        files.write(runner := Path(folder, RUNNER_FILE), zipapp(), durable=False)
        files.write(source := Path(folder, "problem"), problem.data, durable=False)
        arguments = [
            "--inputs-of",
            str(source),
            *Options(confine=running.options.confine).arguments(),
        ]
        code, printed = _run(running, runner, arguments)
    if code:
        fault = BadInput if code == 1 else CannotRun
        raise fault(f"The inputs of {problem.name} could not be made, for the reason above.")
    return dict(json.loads(printed.splitlines()[-1]))


def try_out(draft: Draft, running: Running, fail_under: float | None) -> tuple[Json, str]:
    """The environment with each task's outcome, and what the code printed. Nothing is kept."""
    options = running.options
    with tempfile.TemporaryDirectory() as name:
        draft.write((work := Work(Path(name))).folder)
        arguments = [str(work.job), "--out", str(work.result), "--try", str(options.attempts)]
        arguments += replace(options, attempts=MIN_ATTEMPTS).arguments()
        arguments += ["--fail-under", repr(fail_under)] if fail_under else []
        if _run(running, work.folder / RUNNER_FILE, arguments)[0]:
            raise CannotRun("Nothing could be tried, for the reason above.")
        printed = Path(f"{work.result}.log").read_text(errors="replace")
        return json.loads(work.result.read_bytes()), printed


def _run(running: Running, runner: Path, arguments: list[str]) -> tuple[int, bytes]:
    """The runner's exit code and stdout."""
    with started(running, runner, arguments) as child:
        assert child.stdout
        printed = child.stdout.read()
        return child.wait(), printed


@contextmanager
def started(
    running: Running, runner: Path, arguments: list[str]
) -> Iterator[subprocess.Popen[bytes]]:
    """The runner, whose progress goes to `running.say`. It is gone when the block ends."""
    if Path(python := running.python).is_dir():
        raise CannotRun(f"{python} is a folder. Give --python the program, as in bin/python.")
    hiding = [f"--hide={path.absolute()}" for path in running.hidden]
    try:
        child = subprocess.Popen(
            [python, str(runner), *arguments, *hiding, "--attached"],
            env=allowed_environment("HOME", "TMPDIR", "PYTHONPATH", "PYTHONUSERBASE"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        raise CannotRun(f"Cannot start {python}: {error.strerror}. Check --python.") from error

    def relay() -> None:
        for line in child.stderr or ():
            running.say(line.decode(errors="replace").rstrip())

    relaying = threading.Thread(target=relay, daemon=True)
    relaying.start()
    with child:
        try:
            yield child
        finally:
            child.terminate()  # if it is interrupted, it stops its worker and says how to resume
            child.wait()
            relaying.join()
