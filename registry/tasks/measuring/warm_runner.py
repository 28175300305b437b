"""A runner that stays up and answers requests from any thread; see runner/running/on_request.py."""

import base64
import json
import shutil
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun
from registry.format.strict_json import Json
from registry.rules.records.source_files import SourceFile
from registry.runner.contract.failures import Failure
from registry.runner.contract.status import RunStatus
from registry.runner.conventions.bench import CONVENTION as BENCH
from registry.runner.isolation import replies
from registry.tasks.measuring.drafts import Draft
from registry.tasks.measuring.runner_process import Child, Running
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp

_MOST_OBSERVED = 1024  # problems whose inputs are remembered


class WarmRunner:
    """Close it when done. It starts at the first request, and again if it has ended since."""

    def __init__(self, running: Running) -> None:
        self.running = running
        self._connection: _Connection | None = None
        self._lock, self._is_closed = threading.Lock(), False
        self._observed: dict[tuple[str, str], Json] = {}

    def try_out(self, draft: Draft, attempts: int, fail_under: float | None) -> list[Json]:
        """Each task's outcome."""
        request = {"job": draft.as_a_job(), "attempts": attempts, "failUnder": fail_under}
        return list(self._ask(request)["outcomes"])

    def observe(self, convention: str, problem: SourceFile) -> Json:
        """The tensors and numbers that the problem makes. This executes it."""
        if (seen := self._observed.get(key := (convention, problem.digest))) is None:
            try:
                seen = replies.inputs(self.inspect("describe inputs", convention, problem))
            except Failure as failure:
                raise BadInput(
                    f"The inputs of {problem.name} could not be made: {failure}."
                ) from failure
            if len(self._observed) >= _MOST_OBSERVED:
                self._observed.clear()
            self._observed[key] = seen
        return seen

    def sizes(self, bench: SourceFile) -> list[Json]:
        try:
            return replies.sizes(self.inspect("describe sizes", BENCH, bench))
        except Failure as failure:
            raise BadInput(f"The inputs of {bench.name} could not be made: {failure}.") from failure

    def inspect(self, action: str, convention: str, problem: SourceFile, **more: object) -> Json:
        """A worker's reply to that action. Raises Failure if the problem's code fails."""
        sources = {"problem": base64.b64encode(problem.data).decode()}
        code = {"sources": sources, "convention": convention, "workload": {}, **more}
        answer = self._ask({"inspect": action, "code": code})
        if "failure" in answer:
            raise Failure(RunStatus.INVALID_REFERENCE, answer["failure"])
        return dict(answer["reply"])

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._connection:
            self._connection.close()

    def _ask(self, request: Json) -> Json:
        with self._lock:
            if self._is_closed:
                raise CannotRun("This judge was closed. Make a new one.")
            if self._connection and self._connection.has_ended:
                self._connection.close()
                self._connection = None
            connection = self._connection = self._connection or _Connection(self.running)
        answer = connection.send(request).result()
        if "error" in answer:
            raise CannotRun(f"{answer['error'].removesuffix('.')}.")
        return answer


class _Connection:
    def __init__(self, running: Running) -> None:
        self._running, self.has_ended = running, False
        self._why_it_ended = "the runner was stopped. Check that the host has memory to spare"
        self._waiting: dict[int, Future[Json]] = {}
        self._numbers, self._lock, self._writing = count(), threading.Lock(), threading.Lock()
        self._folder = Path(tempfile.mkdtemp(prefix="kernel-judge-"))
        try:
            files.write(runner := self._folder / RUNNER_FILE, zipapp(), durable=False)
            arguments = ["--serve", str(self._folder), *running.options.arguments()]
            self._child = Child(replace(running, say=self._hear), runner, arguments)
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        self._reading = threading.Thread(target=self._read, daemon=True)
        self._reading.start()

    def send(self, request: Json) -> Future[Json]:
        answer: Future[Json] = Future()
        with self._lock:
            if self.has_ended:
                answer.set_result({"error": self._why_it_ended})
                return answer
            self._waiting[number := next(self._numbers)] = answer
        with self._writing, suppress(OSError, ValueError):  # `_read` answers if it has ended
            self._child.stdin.write(json.dumps(request | {"id": number}).encode() + b"\n")
            self._child.stdin.flush()
        return answer

    def close(self) -> None:
        self._child.stop()
        self._reading.join()
        self._child.close()

    def _hear(self, line: str) -> None:
        if line.startswith("error: "):
            self._why_it_ended = line.removeprefix("error: ")
        elif line != "Interrupted.":
            self._running.say(line)

    def _read(self) -> None:
        for line in self._child.stdout:
            with suppress(ValueError):  # a site's own start-up code may print
                reply = json.loads(line)
                self._waiting.pop(reply["id"]).set_result(reply)
        self._child.wait()
        shutil.rmtree(self._folder, ignore_errors=True)  # if it was killed, and could not
        with self._lock:
            self.has_ended = True
        for answer in self._waiting.values():
            answer.set_result({"error": self._why_it_ended})
