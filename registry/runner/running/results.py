"""A job's result file, and beside it the attempts of tasks that are not finished."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from registry.runner.contract.job import RESULT_FORMAT, Job, RunnerError, load
from registry.runner.contract.records import Measurement
from registry.runner.running.attempts import Progress

Json = dict[str, Any]
_PATIENCE = 5.0  # seconds, for a runner that is clearing up


def unfinished_file(result: Path) -> Path:
    return Path(f"{result}.attempts")


@contextmanager
def owning(result: Path) -> Iterator[None]:
    """Two runners on one result would lose each other's work, and disturb each other's times."""
    import fcntl  # which Windows lacks; it can still write jobs and sign results

    with Path(f"{result}.log").open("ab") as log:
        until = time.monotonic() + _PATIENCE
        while True:
            try:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                if time.monotonic() > until:
                    message = f"Another runner is writing {result}. Wait for it, or stop it."
                    raise RunnerError(message, exit_code=2) from error
                time.sleep(0.1)
                continue
            except OSError:
                pass  # some clusters' file systems have no locks
            break
        yield


class Results:
    def __init__(self, path: Path, job: Job) -> None:
        self._path, self._job = path, job.digest
        self._lock = threading.Lock()  # tasks on several devices end side by side
        self._document = self._read_finished()
        self._unfinished = self._read_unfinished()

    @property
    def done(self) -> set[int]:
        return {entry["task"] for entry in self._document["results"]}

    def progress_of(self, number: int, setting: Json) -> Progress:
        """Attempts go together only if they were made in the same `setting`."""
        try:
            saved = self._unfinished[str(number)]
            if saved["setting"] == setting:
                run, baseline = Measurement(**saved["run"]), Measurement(**saved["baseline"])
                return Progress(run, baseline, saved["findings"], saved["is_checked"])
        except (KeyError, TypeError):
            pass
        return Progress()

    def save_progress(self, number: int, setting: Json, progress: Progress) -> None:
        with self._lock:
            self._unfinished[str(number)] = {"setting": setting, **asdict(progress)}
            self._write_unfinished()

    def finish(self, entry: Json) -> None:
        with self._lock:
            self._document["results"].append(entry)
            write(self._path, self._document)
            self._unfinished.pop(str(entry["task"]), None)
            self._write_unfinished()

    def _read_finished(self) -> Json:
        if not self._path.exists():
            return {"format": RESULT_FORMAT, "job": self._job, "results": []}
        document = load(self._path)
        try:
            if document["job"] == self._job and all(
                type(e["task"]) is int for e in document["results"]
            ):
                return dict(document)
        except (KeyError, TypeError):
            pass
        raise RunnerError(f"{self._path} is not a result of this job. Choose another --out.")

    def _read_unfinished(self) -> Json:
        """If the file is absent, damaged or another job's, those attempts are made again."""
        try:
            return dict(json.loads(unfinished_file(self._path).read_bytes())[self._job])
        except (OSError, KeyError, TypeError, ValueError):
            return {}

    def _write_unfinished(self) -> None:
        if self._unfinished:
            write(unfinished_file(self._path), {self._job: self._unfinished})
        else:
            unfinished_file(self._path).unlink(missing_ok=True)


def write(path: Path, document: Json) -> None:
    """A reader sees the old file or the new one."""
    partial = Path(f"{path}.partial")
    with partial.open("w", encoding="utf-8") as file:
        file.write(json.dumps(document))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
