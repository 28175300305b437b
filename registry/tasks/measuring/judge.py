"""The judge as a library: `registry.Judge` and `registry.evaluate`. See docs/training.md."""

import argparse
import logging
import os
import re
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from registry.format.errors import BadInput, CannotRun
from registry.rules.records.source_files import SourceFile
from registry.runner.contract import options as runner_options
from registry.runner.contract.options import EVERY_CARD, MAX_ATTEMPTS, Options
from registry.runner.contract.rules import ALLOWANCES, PRECISIONS, Rules
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions.interface import OwnCode, Pair
from registry.tasks.conventions.whole_source import Gathering, from_text, whole_source
from registry.tasks.measuring import workflow
from registry.tasks.measuring.credentials import Credentials
from registry.tasks.measuring.runner_process import Running
from registry.tasks.measuring.tries import Evaluation, Tried, try_kernels
from registry.tasks.measuring.warm_runner import WarmRunner
from registry.tasks.writing import copies

Code = str | os.PathLike[str]  # source, or a file
_LOG = logging.getLogger("registry")
_TIME_LIMIT = 300.0


class Judge:
    """Checks and times kernels as `registry try` does, on a pool that stays warm until it is
    closed.

    Any thread may call it, and a forked process gets a pool of its own.
    """

    def __init__(
        self,
        devices: Iterable[str] | None = None,
        *,
        precision: str | None = None,
        allow: Iterable[str] = (),
        require_kernel: bool = False,
        baseline: str = "eager",
        backward: bool = False,
        attempts: int = 1,
        time_limit: float = _TIME_LIMIT,
        shared_card: bool = False,
        confine: bool = True,
        python: str | os.PathLike[str] = sys.executable,
    ) -> None:
        if baseline not in ("eager", "compile"):
            raise BadInput(f"baseline is {baseline!r}. Use 'eager' or 'compile'.")
        if not (1 <= attempts <= MAX_ATTEMPTS and 0 < time_limit < 1e6):
            raise BadInput(f"Give from 1 to {MAX_ATTEMPTS} attempts, and a time_limit in seconds.")
        options = Options(
            _devices(devices), time_limit=time_limit, confine=confine, shared_card=shared_card
        )
        self._running = Running(options, _log, os.fspath(python))
        rules = rules_named(precision, allow, require_kernel=require_kernel)
        self._request = OwnCode(Path(), mode=baseline, backward=backward, rules=rules, counts=False)
        self._attempts = attempts
        self._pools: dict[int, _Pool] = {}  # by process
        weakref.finalize(self, _close, self._pools, wait=False)

    def evaluate(self, problem: Code, candidate: Code) -> Evaluation:
        """A bad sample is a result.

        A bad problem raises BadInput, and a fault of the host CannotRun.
        """
        return self._work(problem, candidate)()

    def submit(self, problem: Code, candidate: Code) -> Future[Evaluation]:
        """Any files are read before it returns, so a loop may write the next sample over them."""
        return self._pool.threads.submit(self._work(problem, candidate))

    def record(
        self,
        chosen: Mapping[str, tuple[Code, Code | Sequence[Code] | None]],
        *,
        study: str,
        at: str | os.PathLike[str] = ".",
        key: str | os.PathLike[str] | None = None,
        license: str | None = None,
        author: str | None = None,
    ) -> str:
        """Measures the chosen samples afresh, signs them, and gives the digest of their study.

        `chosen` has, by label, a problem with its sample, its samples, or None if it got none.
        """
        place = copies.place_at(at, self._running.warn)
        reading = _Reading(Gathering(self._running.python, warn=self._running.warn), license)
        pairs = tuple(reading.pair(label, *given) for label, given in chosen.items())
        if not any(pair.kernels for pair in pairs):
            raise BadInput(
                "No sample was chosen. Give at least one, as {label: (problem, sample)}."
            )
        request = replace(
            reading.request(self._request, pairs),
            counts=True,
            licence=license,
            author=author,
            study=study,
        )
        said: deque[str] = deque(maxlen=1000)

        def hear(line: str) -> None:
            said.append(line.strip())
            _log(line)

        credentials = Credentials(Path(key).expanduser() if key else None)
        measured = workflow.measure(place, request, replace(self._running, say=hear), credentials)
        if not (measured.attested and measured.attested.study):
            why = next(
                (line for line in said if "skipped: " in line or line.startswith("error: ")),
                said[-1],
            )
            raise CannotRun(
                f"Not every sample was measured: {why} The same call goes on from there."
            )
        return measured.attested.study

    def close(self) -> None:
        """Waits for what was submitted, and then ends every process and removes every file."""
        _close(self._pools, wait=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        _close(self._pools, wait=error is None)

    @property
    def _pool(self) -> "_Pool":
        process = os.getpid()
        return self._pools.get(process) or self._pools.setdefault(process, _Pool(self._running))

    def _work(self, problem: Code, candidate: Code) -> Callable[[], Evaluation]:
        """Reads the code now, and gives the rest of the work."""
        if self._pool.is_closed:
            raise CannotRun("This judge was closed. Make a new one.")
        reading = _Reading(Gathering(self._running.python, is_stored=False), None)
        pair = Pair(reading.problem(problem, "problem"))
        try:
            pair.kernels.append(reading.sample(candidate, "candidate"))
        except BadInput as error:
            if not isinstance(candidate, str) and not Path(candidate).exists():
                raise
            return Tried("candidate.py", RunStatus.COMPILE_ERROR.value, str(error)).to_json
        return partial(self._evaluated, reading.request(self._request, (pair,)))

    def _evaluated(self, request: OwnCode) -> Evaluation:
        (tried,) = try_kernels(request, self._pool.runner, self._attempts)
        if tried.status is None:
            raise CannotRun(f"This host could not judge the sample: {tried.reason}.")
        if tried.status == RunStatus.INVALID_REFERENCE:
            raise BadInput(
                "\n".join([f"The problem is at fault: {tried.reason}.", *tried.traceback])
            )
        return tried.to_json()


_JUDGES: dict[str, Judge] = {}  # by their arguments


def evaluate(
    problem: Code, candidate: Code, *, device: str | None = None, **rules: Any
) -> Evaluation:
    """Judges one kernel, on a `Judge` with these arguments that is kept warm for the next call."""
    key = repr((str(device), sorted(rules.items())))
    if key not in _JUDGES:
        _JUDGES.setdefault(key, Judge(None if device is None else [device], **rules))
    return _JUDGES[key].evaluate(problem, candidate)


class _Pool:
    """Neither part starts anything before it is used."""

    def __init__(self, running: Running) -> None:
        self.runner, self.is_closed = WarmRunner(running), False
        # Each thread only waits for the runner, which must always have more work than it can start.
        self.threads = ThreadPoolExecutor(2 * (os.cpu_count() or 1) + 16)


def _close(pools: dict[int, _Pool], *, wait: bool) -> None:
    if pool := pools.get(os.getpid()):
        pool.is_closed = True
        try:
            pool.threads.shutdown(wait=wait, cancel_futures=not wait)
        finally:
            pool.threads.shutdown(wait=False, cancel_futures=True)
            pool.runner.close()


@dataclass(frozen=True)
class _Reading:
    """Reads a caller's code, and gives each piece a path to stand for it in a request."""

    how: Gathering
    licence: str | None
    read: dict[Path, SourceFile] = field(default_factory=dict)

    def pair(self, label: str, problem: Code, samples: Code | Sequence[Code] | None) -> Pair:
        listed = [samples] if isinstance(samples, str | os.PathLike) else samples or []
        name = re.sub(r"[^\w.-]+", "_", label)[:100]
        kernels = [self.sample(one, f"{name}_sample_{n}") for n, one in enumerate(listed)]
        return Pair(self.problem(problem, name), kernels, label=label)

    def problem(self, code: Code, name: str) -> Path:
        if not isinstance(code, str) and Path(code).suffix == ".json":
            raise BadInput(f"{code} has many workloads. Judge a kernel on it with `registry try`.")
        return self._keep(code, name, None, self.how, pins_packages=False)

    def sample(self, code: Code, name: str) -> Path:
        how = replace(self.how, is_a_sample=True)
        return self._keep(code, name, self.licence, how, pins_packages=True)

    def request(self, rules: OwnCode, pairs: tuple[Pair, ...]) -> OwnCode:
        return replace(rules, problem=pairs[0].problem, pairs=pairs, in_memory=self.read)

    def _keep(
        self, code: Code, name: str, licence: str | None, how: Gathering, *, pins_packages: bool
    ) -> Path:
        if isinstance(code, str):
            source = from_text(f"{name}.py", code, licence, how, pins_packages=pins_packages)
        else:
            source = whole_source(Path(code), licence, how, pins_packages=pins_packages)
        self.read[path := Path(f"<{len(self.read)}>", f"{name}.py")] = source
        return path


def rules_named(precision: str | None, allow: Iterable[str], *, require_kernel: bool) -> Rules:
    """`fp32` is the problem as it is written."""
    allowed = {allow} if isinstance(allow, str) else set(allow)
    if precision not in (None, "fp32", *PRECISIONS):
        raise BadInput(f"precision is {precision!r}. Use 'fp16' or 'bf16', or leave it out.")
    if allowed - ALLOWANCES.keys():
        raise BadInput(f"allow has {allowed - ALLOWANCES.keys()}. Use 'tf32' or 'half'.")
    widest = max(allowed, key=ALLOWANCES.__getitem__, default=None)
    return Rules(precision if precision in PRECISIONS else None, widest, bool(require_kernel))


def _devices(given: Iterable[str] | None) -> tuple[str, ...]:
    """A torch.device will do for a name."""
    names = [given] if isinstance(given, str) else [EVERY_CARD] if given is None else list(given)
    try:
        return tuple(runner_options.device(str(name)) for name in names or [""])
    except argparse.ArgumentTypeError as error:
        raise BadInput(f"The devices are {names!r}; {error}.") from error


def _log(line: str) -> None:
    _LOG.log(logging.WARNING if line.startswith("warning: ") else logging.INFO, line)
