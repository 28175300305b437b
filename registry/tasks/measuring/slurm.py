"""A Slurm array script that runs a job in shards. It holds none of the user's text."""

from registry.tasks.measuring.drafts import JOB_FILE
from registry.tasks.measuring.zipapp import RUNNER_FILE

SCRIPT_FILE = "job.sbatch"
_SCRIPT = """\
#!/bin/bash
#SBATCH --job-name=kernel-registry
#SBATCH --array=1-{shards}
#SBATCH --output=shard-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
#
# From this folder:   sbatch --gpus=1 {script} [the runner's options]
# PYTHON names a Python that has torch. A shard that was stopped goes on from its last attempt:
#                     sbatch --gpus=1 --array=2 {script}
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"
exec "${{PYTHON:-python3}}" {runner} {job} \\
  --shard "$SLURM_ARRAY_TASK_ID/{shards}" --out "result-$SLURM_ARRAY_TASK_ID.json"{budget} "$@"
"""


def array_script(shards: int, budget: float | None) -> bytes:
    """`budget` is for each shard."""
    flag = f" --budget {budget:g}s" if budget else ""
    names = {"script": SCRIPT_FILE, "runner": RUNNER_FILE, "job": JOB_FILE}
    return _SCRIPT.format(shards=shards, budget=flag, **names).encode()
