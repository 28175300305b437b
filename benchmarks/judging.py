"""The judge as a library, on the CPU: a warm evaluation, a soak, and KernelBench's beside it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from statistics import median

import psutil

import registry
from benchmarks.measuring import in_turn, megabytes, row
from benchmarks.samples import BAD, PROBLEM, RIGHT, WRONG

_IMPORT = [sys.executable, "-c", "import torch"]
# KernelBench's function insists on a card, so these calls to CUDA are made to do nothing. It then
# checks outputs as it would there. Its timer cannot run, so its time is of the check alone.
_KERNELBENCH = """
import contextlib, io, json, sys, time, types, torch
for name in ("dotenv", "openai", "litellm", "tqdm", "datasets"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__getattr__ = lambda name: (lambda *given, **more: None)
nothing = lambda *given, **more: None
vars(torch.cuda).update(
    is_available=lambda: True, current_device=lambda: 0, get_device_name=lambda device=None: "CPU",
    set_device=nothing, synchronize=nothing, empty_cache=nothing, reset_peak_memory_stats=nothing,
    device=lambda device: contextlib.nullcontext(), manual_seed=nothing, manual_seed_all=nothing,
)
from kernelbench.eval import eval_kernel_against_ref
problem, samples = json.load(sys.stdin)
for sample in samples:
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        result = eval_kernel_against_ref(problem, sample, device=torch.device("cpu"))
    print(json.dumps([bool(result and result.correctness), time.perf_counter() - began]),
    flush=True)
"""


def warm() -> None:
    sample = RIGHT["a clamp"].source
    with registry.Judge(["cpu"]) as judge:
        judge.evaluate(PROBLEM, sample)
        torch, own = in_turn(_IMPORT, lambda: judge.evaluate(PROBLEM, sample), rounds=11)
    row("A warm evaluation of a small sample", own, "`import torch`", torch, "s")


def beside_kernelbench(clone: Path) -> None:
    """On the right and the wrong samples.

    A mistake is a wrong one passed, or a right one failed.
    """
    samples = RIGHT | WRONG
    asked = json.dumps([PROBLEM, [sample.source for sample in samples.values()]])
    variables = os.environ | {"PYTHONPATH": str(clone / "src")}
    printed = subprocess.check_output(
        [sys.executable, "-c", _KERNELBENCH], input=asked, env=variables, text=True
    )
    theirs, own = [json.loads(line) for line in printed.splitlines()], []
    with registry.Judge(["cpu"]) as judge:
        judge.evaluate(PROBLEM, RIGHT["a clamp"].source)
        for sample in samples.values():
            began = time.perf_counter()
            own.append(
                [judge.evaluate(PROBLEM, sample.source)["passed"], time.perf_counter() - began]
            )
    mine, other = (median(1000 * taken for _, taken in side) for side in (own, theirs))
    row("A sample, checked and timed", mine, "KernelBench's check alone", other, "ms")
    for whose, side in (("Our", own), ("KernelBench's", theirs)):
        wrong = [
            name
            for name, (passed, _) in zip(samples, side, strict=True)
            if passed != (name in RIGHT)
        ]
        row(
            f"{whose} mistakes ({'; '.join(wrong) or 'none'})",
            len(wrong),
            "samples",
            len(samples),
            "",
        )


def soak(folder: Path, number: int) -> None:
    """A fifth of the samples are bad, and the others are right or wrong."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder)
    usual, bad = cycle((RIGHT | WRONG).values()), cycle(BAD.values())
    samples = [next(usual if place % 5 else bad) for place in range(number)]
    right, memory = 0, []
    with registry.Judge(["cpu"], time_limit=2) as judge:
        for start in range(0, number, 50):
            batch = samples[start : start + 50]
            futures = [
                judge.submit(PROBLEM, f"{one.source}\n# {start + n}") for n, one in enumerate(batch)
            ]
            right += sum(
                future.result()["status"] == one.status
                for future, one in zip(futures, batch, strict=True)
            )
            memory.append(megabytes(os.getpid()))
    row("Right answers in the soak", right, "samples", number, "")
    row(
        "Memory of all processes at its end",
        memory[-1],
        "after a tenth",
        memory[len(memory) // 10],
        "MB",
    )
    left = len(psutil.Process().children(recursive=True)) + len(list(folder.iterdir()))
    row("Processes and scratch folders left", left, "samples", number, "")
