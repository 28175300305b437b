"""job: writes a job for another machine."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from registry.cli.measuring import arguments
from registry.cli.options import check_output, place_of, whole_number
from registry.cli.output import say, warn
from registry.format.errors import CannotRun
from registry.format.text import count
from registry.runner.contract.options import Options, duration
from registry.tasks.measuring import slurm, workflow
from registry.tasks.measuring.drafts import JOB_FILE
from registry.tasks.measuring.runner_process import Running
from registry.tasks.measuring.zipapp import RUNNER_FILE


def job_options(parser: ArgumentParser) -> None:
    parser.epilog = "For your own kernels, give the problem or their folder in place of a digest."
    arguments.selection_options(parser)
    arguments.own_code_options(parser)
    arguments.mode_option(
        parser, arguments.SELECTS, f"with your own kernels, {arguments.RUNS_THE_REFERENCE}"
    )
    parser.add_argument(
        "--budget", type=duration, metavar="TIME", help="the card time that you have, such as 1h"
    )
    parser.add_argument(
        "--shards",
        type=whole_number(1, 1000),
        metavar="N",
        help="also write a Slurm script that runs the whole job as an array of N",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a folder for its files"
    )


def job(options: Namespace) -> None:
    check_output(place := place_of(options), options.out)
    running = Running(Options(budget=options.budget), warn)
    written = workflow.write_job(place, _request(options), running, options.out, options.shards)
    job_file = shlex.quote(str(options.out / JOB_FILE))
    say(f"Wrote {JOB_FILE} ({count(written.runs, 'run')}) and {RUNNER_FILE} in {options.out}.")
    if written.shards:
        shards = count(written.shards, "shard")
        say(f"On the cluster:   sbatch --gpus=1 {slurm.SCRIPT_FILE}   # {shards}")
        say(f"Then, back here:  registry attest result-*.json --job {job_file}")
    else:
        budget = f" --budget {options.budget:g}s" if options.budget else ""
        say(f"On the GPU host:  python {RUNNER_FILE} {JOB_FILE} --out result.json{budget}")
        say(f"Then, back here:  registry attest result.json --job {job_file}")


def _request(options: Namespace) -> workflow.Request:
    names = options.digests
    of_own_code = options.candidate or options.candidates or options.study is not None
    if of_own_code or any(
        name.lower().endswith((".py", ".json")) and Path(name).is_file() for name in names
    ):
        for_reruns = options.wanted or options.level or options.host or options.sample
        if len(names) != 1 or for_reruns or options.shard != (1, 1):
            raise CannotRun(
                "For your own kernels, give one problem or one folder, and select no runs."
            )
        return arguments.own_code(options, Path(names[0]))
    for name in (
        "profile",
        "license",
        "author",
        "include",
        "backward",
        "workloads",
        "precision",
        "allow",
        "require_kernel",
    ):
        if getattr(options, name):
            raise CannotRun(
                f"--{name.replace('_', '-')} is for your own kernels. Leave it out of a rerun."
            )
    return arguments.reruns(options)
