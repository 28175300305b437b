"""A Slurm array script that runs a job in shards. It holds none of the user's text."""

import json
import math

from registry.runner.contract import cards, cost
from registry.runner.contract.options import MIN_ATTEMPTS
from registry.tasks.measuring.drafts import JOB_FILE, Draft
from registry.tasks.measuring.zipapp import RUNNER_FILE

SCRIPT_FILE = "job.sbatch"
_TORCH_GIBIBYTES = 8  # for torch, CUDA and a compiler
# Of a task's inputs and weights that the host may hold; see docs/performance.md.
_COPIES_TO_TIME, _COPIES_TO_JUDGE = 3, 6
_SAFETY, _SPARE_SECONDS = 3, 600  # the estimates are rough, and a cluster is slow to start
_SCRIPT = """\
#!/bin/bash
#SBATCH --job-name=kernel-registry
#SBATCH --array=1-{shards}
#SBATCH --cpus-per-task=2
#SBATCH --mem={gibibytes}G
#SBATCH --time={minutes}
#SBATCH --output=shard-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
#
# From this folder:   sbatch --gpus=1 {script} [the runner's options]
# The CPUs, memory and minutes above are estimates, which sbatch's own options override.
# PYTHON names a Python that has torch. A shard that was stopped goes on from its last attempt:
#                     sbatch --gpus=1 --array=2 {script}
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"
exec "${{PYTHON:-python3}}" {runner} {job} \\
  --shard "$SLURM_ARRAY_TASK_ID/{shards}" --out "result-$SLURM_ARRAY_TASK_ID.json"{budget} "$@"
"""


def array_script(draft: Draft, shards: int, budget: float | None) -> bytes:
    """`budget` is for all the shards together."""
    specs = {digest: json.loads(text)["spec"] for digest, text in draft.manifests.items()}
    workloads = [specs[task["workload"]] for task in draft.tasks]
    largest = max(cards.input_bytes(spec) + cost.weight_bytes(spec) for spec in workloads)
    copies = _COPIES_TO_JUDGE if any("baseline" in t for t in draft.tasks) else _COPIES_TO_TIME
    estimates = [
        cost.seconds(
            task.get("expectedNs") or cost.call_ns(specs.get(task.get("original", ""), {})),
            specs[task["workload"]],
            attempts=MIN_ATTEMPTS,
            compiled=task["run"]["mode"] == "compile",
            candidate="baseline" in task,
        )
        for task in draft.tasks
    ]
    seconds = budget / shards if budget else _SAFETY * (sum(estimates) / shards + max(estimates))
    return _SCRIPT.format(
        shards=shards,
        gibibytes=_TORCH_GIBIBYTES + math.ceil(min(copies * largest, 1 << 40) / 2**30),
        minutes=math.ceil((seconds + _SPARE_SECONDS) / 60),
        budget=f" --budget {seconds:g}s" if budget else "",
        script=SCRIPT_FILE,
        runner=RUNNER_FILE,
        job=JOB_FILE,
    ).encode()
