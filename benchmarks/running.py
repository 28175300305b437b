"""What the runner costs beside its trials, on the CPU."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import psutil

from benchmarks.measuring import Command, in_turn, megabytes, registry, row, seconds

_IMPORT = [sys.executable, "-c", "import torch"]
_PROBLEM = """\
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return {formula}

def get_inputs():
    return [torch.rand({rows}, {columns})]

def get_init_inputs():
    return []
"""
_CANDIDATE = """\
import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x.clamp(min=0)
"""


class _Desk:
    """A scratch registry, a key, and problems to measure into it."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self.folder, self._registry = folder, folder / "registry"
        seconds(registry(folder, "init", str(self._registry)))
        seconds(registry(folder, "keygen", str(folder / "key")))
        (folder / "mine.py").write_text(_CANDIDATE)

    def measuring(
        self, rows: int, columns: int, formula: str = "x.relu()", *, candidate: bool = False
    ) -> Command:
        problem = self.folder / f"problem_{rows}_{columns}.py"
        problem.write_text(_PROBLEM.format(formula=formula, rows=rows, columns=columns))
        given = ["--device", "cpu", "--key", str(self.folder / "key"), "--json"]
        given += ["--work", str(self.folder / "work")]
        if candidate:
            given += ["--candidate", str(self.folder / "mine.py")]
        return registry(self._registry, "measure", str(problem), *given)

    def job(self, *measurings: Command) -> Path:
        """A folder with a job that reruns what these measure."""
        printed = (subprocess.run(one, capture_output=True, check=True) for one in measurings)
        digests = [json.loads(done.stdout)["runs"][0]["digest"] for done in printed]
        out = self.folder / f"job-{digests[0][7:15]}"
        seconds(registry(self._registry, "job", *digests, "--out", str(out)))
        return out


def _run(job: Path, *options: str) -> list[Any]:
    """The attempts of its first task."""
    result = job / "result.json"
    result.unlink(missing_ok=True)
    runner: Command = [sys.executable, job / "rerun_h100.pyz", job / "job.json", "--out", result]
    seconds([*runner, "--device", "cpu", *options])
    return list(json.loads(result.read_bytes())["results"][0]["run"]["samples"]["attempts"])


def overhead(folder: Path) -> None:
    desk = _Desk(folder)
    job = desk.job(*(desk.measuring(8, 8 + number) for number in range(20)))
    torch, candidate, baselines = in_turn(
        _IMPORT, desk.measuring(64, 64, candidate=True), lambda: _run(job), rounds=7
    )
    row("A one-line candidate, measured and signed", candidate, "`import torch`", torch, "s")
    row(
        "A job of 20 small eager baselines, confined",
        baselines,
        "`import torch`",
        torch,
        "s",
    )


def tries(folder: Path, number: int) -> None:
    desk = _Desk(folder)
    desk.measuring(64, 64)  # writes the problem

    def trying(problem: str, kernel: str, *options: str) -> Command:
        given = [str(folder / problem), "--candidate", str(folder / kernel), *options]
        return registry(folder, "try", *given, "--device", "cpu")

    torch, own = in_turn(_IMPORT, trying("problem_64_64.py", "mine.py"), rounds=7)
    row("`try` on a one-line kernel", own, "`import torch`", torch, "s")
    desk.measuring(128, 128, "x @ x")
    for name, products in (("old.py", 2), ("slower.py", 3)):
        (folder / name).write_text(
            _CANDIDATE.replace("x.clamp(min=0)", f"[x @ x for _ in range({products})][0]")
        )
    for name, kernel in (("itself", "old.py"), ("one with 1.5 times the work", "slower.py")):
        gate = trying(
            "problem_128_128.py",
            kernel,
            "--baseline",
            str(folder / "old.py"),
            "--fail-under",
            "0.95",
        )
        failed = sum(
            bool(subprocess.run(gate, capture_output=True).returncode) for _ in range(number)
        )
        row(f"`--fail-under 0.95` fails {name}", failed, "tries", number, "times")


def forking(folder: Path) -> None:
    """Each attempt's median trial. Forked and fresh workers take turns."""
    desk = _Desk(folder)
    os.environ["OMP_NUM_THREADS"] = "1"  # two threads on two shared cores are mostly noise
    for name, size in (("small", 32), ("large", 512)):
        job = desk.job(desk.measuring(size, size, "(x @ x).relu()"))
        forked: list[float] = []
        fresh: list[float] = []
        for _ in range(7):
            for medians, options in ((forked, ()), (fresh, ("--no-fork",))):
                medians += (median(a["latencyNs"]) / 1e3 for a in _run(job, *options))
        work = f"A {name} problem's median trial, forked ({_spread(forked)})"
        row(work, median(forked), f"started anew ({_spread(fresh)})", median(fresh), "µs")
    del os.environ["OMP_NUM_THREADS"]


def _spread(values: list[float]) -> str:
    low, _, high = quantiles(values)
    return f"quartiles {low:,.1f} to {high:,.1f}"


def footprint(folder: Path) -> None:
    """The peaks while a candidate with 1 GiB of inputs, and as much output, is measured."""
    desk = _Desk(folder)
    command = desk.measuring(16384, 16384, candidate=True)
    (scratch := folder / "scratch").mkdir()
    memory = disk = 0.0
    quiet = subprocess.DEVNULL
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=variables, stdout=quiet, stderr=quiet) as child:
        while child.poll() is None:
            with suppress(OSError, psutil.Error):
                memory = max(memory, megabytes(child.pid))
                disk = max(disk, sum(path.stat().st_size for path in scratch.rglob("*")) / 1e6)
            time.sleep(0.2)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    row("Memory for a candidate", memory, "its inputs", 2**30 / 1e6, "MB")
    row("Scratch space for it", disk, "its inputs", 2**30 / 1e6, "MB")
