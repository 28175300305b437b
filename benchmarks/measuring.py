"""Clocks, memory, and a row of the table."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil

Command = Sequence[str | Path]
Work = Command | Callable[[], object]


def registry(folder: Path | str, *arguments: str) -> Command:
    return [sys.executable, "-m", "registry", "-C", folder, *arguments]


def seconds(work: Work) -> float:
    began = time.perf_counter()
    if callable(work):
        work()
    else:
        subprocess.run(work, check=True, capture_output=True)
    return time.perf_counter() - began


def cpu_seconds(command: Command, **options: Any) -> float:
    """Of the command and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_turn(*works: Work, rounds: int = 3) -> list[float]:
    """The median of each. They take turns, so that a busy spell slows all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def megabytes(process: int) -> float:
    """Resident, with its children's. A page that they share counts once (Linux's PSS)."""
    total, top = 0, psutil.Process(process)
    for one in (top, *top.children(recursive=True)):
        with suppress(psutil.Error):
            total += one.memory_full_info().pss
    return total / 1e6


def peak_megabytes(command: Command) -> float:
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak = max(peak, megabytes(child.pid))
            time.sleep(0.1)
    return peak


def row(work: str, own: float, baseline: str, theirs: float, unit: str) -> None:
    mine, other = (f"{n:,.0f} {unit}" if n >= 100 else f"{n:.3g} {unit}" for n in (own, theirs))
    print(f"| {work} | {mine} | {baseline} | {other} | {own / theirs:.3g} |", flush=True)
