"""Small things in the shape of KernelBench's and KernelIndex's, with problems of our own."""

import json
import os
from unittest import mock

from tests.support.builder import H100, PROBLEM, git

TIMING = "results/timing/H100_Modal/baseline_time_torch.json"


def clone_for(folder, levels):
    for level, names in levels.items():
        (folder / "KernelBench" / level).mkdir(parents=True)
        for name in names:
            (folder / "KernelBench" / level / name).write_text(PROBLEM)
    git(folder, "init", "-q")
    return folder


def commit_on(folder, day):
    git(folder, "add", "-A")
    with mock.patch.dict(os.environ, GIT_COMMITTER_DATE=f"{day}T12:00:00Z"):
        git(folder, "commit", "-qm", day)


def entry(**fields):
    figures = {"mean": 2.5, "std": 0.1, "min": 2.4, "max": 2.9, "num_trials": 100}
    return figures | {"hardware": H100} | fields


def write_timings(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"level1": entries}))


def catalog_rows(reg, *runs):
    """An export of these runs of `reg`, whose upstream ids are their places in the list."""
    rows = [
        ("sources", {"id": "s", "name": "A lab", "slug": "a-lab", "policy": {"license": "MIT"}})
    ]
    for number, run in enumerate(runs):
        found = reg.show(run)
        workload = found["workload"]["spec"]["operationSpecDigest"]
        for table, part, column, digest in (
            ("operations", "operation", "semanticDigest", workload),
            ("workloads", "workload", "workloadDigest", None),
            ("implementations", "implementation", "implementationDigest", None),
        ):
            row = {"id": part, "manifest": found[part], column: digest or run.spec[column]}
            rows.append((table, row))
        page = {part: found[part] for part in ("run", "protocol", "environment")}
        row = {"id": f"run-{number}", "manifest": page, "runDigest": run.digest, "sourceId": "s"}
        rows.append(("benchmark_runs", row | {"publishedAt": "2026-08-16T00:00:00.000Z"}))
    return [{"table": table, "row": row} for table, row in rows]


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def publish_baselines(reg, folder, problems):
    """Imports eager H100 baselines, from {file name: (source, milliseconds)}. Gives the clone."""
    clone = clone_for(folder, {"level1": problems})
    for name, (source, _) in problems.items():
        (clone / "KernelBench" / "level1" / name).write_text(source)
    timings = {
        name: entry(mean=mean, min=mean, max=mean, std=0) for name, (_, mean) in problems.items()
    }
    write_timings(clone / TIMING, timings)
    commit_on(clone, "2026-03-05")
    assert reg.cli("import", "kernelbench", clone).ok
    return clone
