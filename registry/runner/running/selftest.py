"""--self-test: do honest kernels pass on this host, and are cheats caught? It needs no job."""

import secrets
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from registry.runner import __version__
from registry.runner.contract import profiles
from registry.runner.contract.failures import HostFault
from registry.runner.contract.job import PinnedCode, RunnerError, Side, Task, digest_of
from registry.runner.contract.options import Options
from registry.runner.conventions import kernelbench
from registry.runner.running import pool, results
from registry.runner.running.assignments import Assignment, Outcome
from registry.runner.running.pool import Pool
from registry.runner.running.selftest_kernels import Case, cases
from registry.runner.running.station import Station
from registry.runner.running.terminal import printable

FORMAT = "kernel-registry/self-test/v1"
_SKIPPED = "skipped"


def run(options: Options, out: Path | None, hidden: list[Path]) -> int:
    out = out or Path("self-test.json")
    _require_replaceable(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    chosen = cases(on_cpu="cpu" in options.devices)
    tasks = list(map(_task, chosen))
    log = Path(f"{out}.log").absolute()
    with pool.opened(tasks, replace(options, budget=None), hidden, log) as opened:
        host, unconfined = opened.host, opened.unconfined
        setting: dict[str, Any] = {
            "environment": host.environment,
            "conditions": opened.on_a_device(_constants_once_free),
        }
        rows = _rows(opened, chosen, tasks, options.attempts)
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
        specs={case.name: {"tensors": {"x": {"shape": case.shape, "dtype": "fp32"}}}},
        secret=secrets.token_hex(16),
    )


def _constants_once_free(station: Station) -> dict[str, Any]:
    station.preflight.require_free_card()
    return station.constants


def _require_tools(task: Task, station: Station) -> None:
    station.preflight.require_tools(task)


def _rows(
    opened: Pool, chosen: list[Case], tasks: list[Task], attempts: int
) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {
        case.name: {"name": case.name, "expected": case.expected} for case in chosen
    }
    assignments = []
    for case, task in zip(chosen, tasks, strict=True):
        try:
            if case.needs_card and opened.host.on_cpu:
                raise HostFault("it needs a card")
            opened.on_a_device(partial(_require_tools, task))
            assignments.append(Assignment(task, attempts, heading=case.name))
        except HostFault as fault:
            rows[case.name] |= {"got": _SKIPPED, "reason": str(fault)}
    for assignment, outcome in zip(assignments, opened.measure_each(assignments), strict=True):
        rows[assignment.task.title] |= _row(outcome)
    return list(rows.values())


def _row(outcome: Outcome) -> dict[str, Any]:
    if outcome.stopped:  # the preflight passed, so a real job would lose time to this
        return {"got": "a fault of the host", "reason": str(outcome.stopped)}
    row = {"got": outcome.progress.run.status, "seconds": round(outcome.seconds, 1)}
    reason = {"reason": str(outcome.failure)} if outcome.failure else {}
    return reason | row | asdict(outcome.progress)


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
