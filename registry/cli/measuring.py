"""job, attest, rerun and measure."""

import shlex
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from registry.adapters import files
from registry.cli import drafting, signed, signing
from registry.cli.options import (
    check_output,
    command_line,
    forge_options,
    place_of,
    sigterm_as_interrupt,
    whole_number,
)
from registry.cli.output import say, warn
from registry.format.errors import BadInput, CannotRun, RegistryError
from registry.format.text import count
from registry.runner.contract.options import Options, add_options, duration
from registry.tasks.measuring import slurm
from registry.tasks.measuring.attest import Attested
from registry.tasks.measuring.drafts import JOB_FILE, Draft, new_nonce
from registry.tasks.measuring.rerun import Drawn, Work, detect_card
from registry.tasks.measuring.zipapp import RUNNER_FILE
from registry.tasks.place import Place

_FOR_SIGNING = 0.05  # the share of a budget that is kept for signing and submitting


def job_options(parser: ArgumentParser) -> None:
    parser.epilog = "For your own kernels, give the problem or their folder in place of a digest."
    drafting.selection_options(parser)
    drafting.own_code_options(parser)
    parser.add_argument(
        "--budget", type=duration, metavar="TIME", help="the card time that you have, such as 1h"
    )
    parser.add_argument(
        "--shards", type=whole_number(1, 1000), metavar="N", help="also write a Slurm array script"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a folder for its files"
    )


def job(options: Namespace) -> None:
    if any(any(options.out.glob(name)) for name in ("result.json", "result-*.json", "*.attempts")):
        raise BadInput(
            f"{options.out} holds a result, which can be signed only with its own job. Choose "
            "another --out."
        )
    check_output(place := place_of(options), options.out)
    draft = _draft_for_a_job(options, place, nonce := new_nonce())
    draft.write(options.out, nonce)
    runs, written = count(len(draft.tasks), "run"), shlex.quote(str(options.out / JOB_FILE))
    say(f"Wrote {JOB_FILE} ({runs}) and {RUNNER_FILE} in {options.out}.")
    if options.shards:
        shards = min(options.shards, len({task["workload"] for task in draft.tasks}))
        script = slurm.array_script(draft, shards, options.budget)
        files.write(options.out / slurm.SCRIPT_FILE, script)
        say(f"On the cluster:   sbatch --gpus=1 {slurm.SCRIPT_FILE}   # {count(shards, 'shard')}")
        say(f"Then, back here:  registry attest result-*.json --job {written}")
    else:
        budget = f" --budget {options.budget:g}s" if options.budget else ""
        say(f"On the GPU host:  python {RUNNER_FILE} {JOB_FILE} --out result.json{budget}")
        say(f"Then, back here:  registry attest result.json --job {written}")


def _draft_for_a_job(options: Namespace, place: Place, nonce: str) -> Draft:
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
        return drafting.own_code(options, place, Path(names[0]))
    for name in ("profile", "license", "author", "include", "backward", "workloads"):
        if getattr(options, name):
            raise CannotRun(f"--{name} is for your own kernels. Leave it out of a rerun.")
    if options.wanted and not options.card:
        raise CannotRun("Name the card that the job is for, as in --wanted --card 'H100 PCIe'.")
    drafting.require_selection(options)
    return drafting.reruns(
        options, place, Options(budget=options.budget), detected=None, nonce=nonce
    )


def attest_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "result",
        type=Path,
        nargs="+",
        metavar="RESULT",
        help="what the runner wrote; one for each shard",
    )
    parser.add_argument("--job", type=Path, required=True, help="the job that it was given")
    signing.signing_options(parser)


def attest(options: Namespace) -> None:
    signing.check_paths(options, place := place_of(options))
    signed.report(options, place, signing.sign(options, place, options.result, options.job))


def rerun_options(parser: ArgumentParser) -> None:
    drafting.selection_options(parser)
    _running_options(parser)
    parser.add_argument("--submit", action="store_true", help="then send it as a pull request")
    forge_options(parser)


def rerun(options: Namespace) -> int:
    drafting.require_selection(options)
    place, nonce = place_of(options), new_nonce()

    def draft() -> Draft:
        detects = options.wanted and not options.card
        card = detect_card(options.python, options.device) if detects else None
        return drafting.reruns(options, place, Options.of(options), detected=card, nonce=nonce)

    request = [str(place.root), str(options.sample), *options.digests]
    drawn = Drawn(nonce, request) if options.sample else None
    return _run_and_sign(
        options, place, draft, _sender(options, place) if options.submit else None, drawn
    )


def measure_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "problem",
        type=Path,
        metavar="PROBLEM",
        help="in KernelBench's convention, or a folder of those; or a definition.json",
    )
    parser.add_argument(
        "--mode", choices=["eager", "compile"], default="eager", help="of the problem's own Model"
    )
    drafting.own_code_options(parser)
    parser.add_argument(
        "--only-passed", action="store_true", help="neither sign nor store a failure"
    )
    _running_options(parser)


def measure(options: Namespace) -> int:
    if options.only_passed and options.study is not None:
        raise CannotRun("A study counts its failures. Leave out --only-passed, or --study.")
    draft = drafting.own_code(options, place := place_of(options), options.problem)
    return _run_and_sign(options, place, lambda: draft)


def _running_options(parser: ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument("--python", default=sys.executable, help="a Python that has torch")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where jobs and results are kept")
    signing.signing_options(parser)


def _sender(options: Namespace, place: Place) -> Callable[[Attested], str | None]:
    """The forge is settled now, while someone is there to confirm it."""
    from registry.cli.contributing import chosen_forge
    from registry.tasks.writing import submit

    forge = chosen_forge(options, place)
    if forge:
        forge.require_token()
    submit.target_of(place, forge)

    def send(attested: Attested) -> str | None:
        new = {path: data for files in attested.files for path, data in files.items()}
        return submit.send_files(place, forge, new)

    return send


def _run_and_sign(
    options: Namespace,
    place: Place,
    draft: Callable[[], Draft],
    send: Callable[[Attested], str | None] | None = None,
    drawn: Drawn | None = None,
) -> int:
    began, running = time.monotonic(), Options.of(options)
    place.work_tree()
    signing.check_ahead(options, place, running.budget or 0)
    if Path(options.python).is_dir():
        raise CannotRun(
            f"{options.python} is a folder. Give --python the program, as in bin/python."
        )
    with (
        sigterm_as_interrupt(),
        Work.for_job(draft(), options.python, running, options.work, drawn) as work,
    ):
        if running.budget:
            left = running.budget * (1 - _FOR_SIGNING) - (time.monotonic() - began)
            running = replace(running, budget=max(left, 0.001))
        code = work.measure(options.python, running, [place.root, *filter(None, [options.key])])
        if code not in (0, 1, 2):
            return code if code > 0 else 2
        if not work.result.exists():
            warn("No run was finished, so there is nothing to sign.")
            return code or 1
        try:
            attested = signing.sign(options, place, [work.result], work.job)
        except (RegistryError, OSError, KeyboardInterrupt):
            again = command_line(options, "attest", str(work.result), "--job", str(work.job))
            warn(f"The measurement is kept. Run this command again, or sign it with: {again}")
            raise
        if not attested.pending:  # otherwise the same command comes back for the rest
            work.mark_signed()
    sent = None
    try:
        sent = send(attested) if send else None
    finally:
        signed.report(options, place, attested, sent)
    return code
