"""Maps a function over folders of records on several cores, keeping their order."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from registry.adapters.records import Records
from registry.format.errors import CannotRun

Piece = TypeVar("Piece")
Output = TypeVar("Output")
MAX_JOBS = 16  # past this, the process that joins the results is the limit

_work: tuple[Callable[[Records, Any], Any], Records]


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(usable or 1, MAX_JOBS)


def mapped(
    function: Callable[[Records, Piece], Output],
    records: Records,
    items: Sequence[Piece],
    jobs: int,
) -> Iterator[Output]:
    with _rare_collections():
        yield from _mapped(function, records, items, jobs)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Records hold no cycles, and looking for some among a million objects is costly."""
    before = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _mapped(
    function: Callable[[Records, Piece], Output],
    records: Records,
    items: Sequence[Piece],
    jobs: int,
) -> Iterator[Output]:
    if jobs < 2 or len(items) < 32:
        yield from (function(records, item) for item in items)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    last = function(records, items[-1])  # here and now, so that what it imports is imported once
    # Forking saves each worker its imports, and is safe only while there is one thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _start, (function, records))
    try:
        yield from pool.map(_call, items[:-1], chunksize=4)
        yield last
    except BrokenExecutor as error:
        raise CannotRun("A worker process died, as for lack of memory. Try --jobs 1.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[[Records, Any], Any], records: Records) -> None:
    global _work
    _work = function, records
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """An orphan would keep the parent's locks for good."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(item: object) -> Any:
    function, records = _work
    return function(records, item)
