"""--self-test: do honest kernels pass on this host, and are cheats caught? It needs no job."""

import secrets
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from registry.runner import __version__
from registry.runner.contract import cards, profiles
from registry.runner.contract.failures import HostFault
from registry.runner.contract.job import Job, PinnedCode, RunnerError, Side, Task, digest_of
from registry.runner.contract.options import Options
from registry.runner.conventions import kernelbench
from registry.runner.running import results, station
from registry.runner.running.attempts import Progress
from registry.runner.running.selftest_kernels import Case, cases
from registry.runner.running.station import Station
from registry.runner.running.terminal import printable, say

FORMAT = "kernel-registry/self-test/v1"
_SKIPPED = "skipped"


def run(options: Options, out: Path | None, hidden: list[Path]) -> int:
    out = out or Path("self-test.json")
    _require_replaceable(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    chosen = cases(on_cpu=options.device == "cpu")
    workloads = {
        case.name: {"tensors": {"x": {"shape": case.shape, "dtype": "fp32"}}} for case in chosen
    }
    job = Job("", secrets.token_hex(16), list(map(_task, chosen)), workloads)
    log = Path(f"{out}.log").absolute()
    with station.opened(job, replace(options, budget=None), log) as opened:
        host = opened.host
        say(f"Device: {cards.card_name(host.environment['hardware'])}, torch {host.torch}")
        unconfined = None
        if options.confine is not False:
            unconfined = opened.confine(job.tasks, hidden, required=bool(options.confine))
        opened.preflight.require_free_card()
        rows = [_row(opened, job, number, case) for number, case in enumerate(chosen)]
        setting: dict[str, Any] = {"environment": host.environment, "conditions": opened.constants}
    setting |= {"confinementFailed": unconfined, "rows": rows}
    results.write(out, {"format": FORMAT, "runner": __version__, **setting})
    return _report(rows, out, unconfined, on_cpu=host.on_cpu)


def _require_replaceable(out: Path) -> None:
    if out.exists() and not (out.is_file() and FORMAT.encode() in out.read_bytes()[:100]):
        raise RunnerError(f"{out} holds something else, which would be lost. Choose another --out.")


def _task(case: Case) -> Task:
    def code(name: str, source: str) -> PinnedCode:
        return PinnedCode(digest_of(source.encode()), name, source.encode())

    candidate = code("candidate.py", case.candidate) if case.candidate else None
    return Task(
        title=case.name,
        workload=case.name,
        profile=profiles.PAIRED if candidate else profiles.COLD,
        problem=code("problem.py", case.problem),
        run=Side("", case.mode, candidate),
        baseline=Side("", "eager") if candidate else None,
        original=None,
        convention=kernelbench.CONVENTION,
    )


def _row(opened: Station, job: Job, number: int, case: Case) -> dict[str, Any]:
    row: dict[str, Any] = {"name": case.name, "expected": case.expected}
    if case.needs_card and opened.host.on_cpu:
        return row | {"got": _SKIPPED, "reason": "it needs a card"}
    say(case.name)
    progress, began = Progress(), time.monotonic()
    try:
        opened.preflight.require_tools(job.tasks[number])
    except HostFault as fault:
        return row | {"got": _SKIPPED, "reason": str(fault)}
    try:
        failure = opened.measure(list(range(number, len(job.tasks))), progress, save=lambda: None)
    except HostFault as fault:  # the preflight passed, so a real job would lose time to this
        return row | {"got": "a fault of the host", "reason": str(fault)}
    seconds = round(time.monotonic() - began, 1)
    row |= {"reason": str(failure)} if failure else {}
    return row | {"got": progress.run.status, "seconds": seconds, **asdict(progress)}


def _report(rows: list[dict[str, Any]], out: Path, unconfined: str | None, *, on_cpu: bool) -> int:
    """The exit code: 1 for a mismatch, and 2 if something that a job needs went untested."""
    skipped = [row for row in rows if row["got"] == _SKIPPED]
    wrong = [row for row in rows if row["got"] not in (_SKIPPED, row["expected"])]
    print(f"{'kernel':<32}{'expected':<24}got")
    for row in rows:
        got = f"MISMATCH: {row['got']}" if row in wrong else row["got"]
        reason = (
            f" ({printable(row['reason'])})"
            if row["got"] != row["expected"] and "reason" in row
            else ""
        )
        print(f"{row['name']:<32}{row['expected']:<24}{got}{reason}")
    right = len(rows) - len(skipped) - len(wrong)
    print(f"{right} as expected, {len(wrong)} not, {len(skipped)} skipped and so not tested.")
    if unconfined:
        print(f"Confinement failed, so `rerun --wanted` would stop: {printable(unconfined)}.")
    print(f"The raw numbers are in {out}, and what the code printed is in {out}.log.")
    if wrong:
        return 1
    return 2 if unconfined or not right or (skipped and not on_cpu) else 0
