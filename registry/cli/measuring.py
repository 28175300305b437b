"""job, attest, rerun and measure."""

import re
import shlex
import signal
import sys
import threading
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from registry.cli import signed, signing
from registry.cli.options import DIGEST_HELP, check_output, forge_options, place_of, whole_number
from registry.cli.output import say, warn
from registry.format.errors import BadInput, CannotRun, RegistryError
from registry.format.paths import short
from registry.format.text import count
from registry.rules.conventions import MODES
from registry.rules.kernelbench.names import BaselineFilter
from registry.runner import profiles
from registry.runner.options import Options, add_options, duration
from registry.tasks.measuring import jobs
from registry.tasks.measuring.attest import Attested
from registry.tasks.measuring.rerun import Work, detect_card
from registry.tasks.measuring.zipapp import RUNNER_FILE
from registry.tasks.place import Place
from registry.tasks.reading import overview
from registry.tasks.reading.view import View, ask
from registry.tasks.users_code import read_source

_PROFILES = {"cold": profiles.COLD.name, "warm": profiles.WARM.name}
_FOR_SIGNING = 0.05  # the share of a budget that is kept for signing and submitting


def job_options(parser: ArgumentParser) -> None:
    _selection_options(parser)
    parser.add_argument(
        "--budget", type=duration, metavar="TIME", help="the card time that you have, such as 1h"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a folder for both files"
    )


def job(options: Namespace) -> None:
    if any(options.out.glob("result.json")) or any(options.out.glob("*.attempts")):
        raise BadInput(
            f"{options.out} holds a result, which can be signed only with its own job. Choose "
            "another --out."
        )
    if options.wanted and not options.card:
        raise CannotRun("Name the card that the job is for, as in --wanted --card 'H100 PCIe'.")
    _require_selection(options)
    check_output(place := place_of(options), options.out)
    draft = _reruns(options, place, Options(budget=options.budget), options.card)
    draft.write(options.out)
    runs, written = count(len(draft.tasks), "run"), shlex.quote(str(options.out / jobs.JOB_FILE))
    budget = f" --budget {options.budget:g}s" if options.budget else ""
    say(f"Wrote {jobs.JOB_FILE} ({runs}) and {RUNNER_FILE} in {options.out}.")
    say(f"On the GPU host:  python {RUNNER_FILE} {jobs.JOB_FILE} --out result.json{budget}")
    say(f"Then, back here:  registry attest result.json --job {written}")


def attest_options(parser: ArgumentParser) -> None:
    parser.add_argument("result", type=Path, metavar="RESULT", help="what the runner wrote")
    parser.add_argument("--job", type=Path, required=True, help="the job that it was given")
    signing.signing_options(parser)


def attest(options: Namespace) -> None:
    signing.check_paths(options, place := place_of(options))
    signed.report(options, place, signing.sign(options, place, options.result, options.job))


def rerun_options(parser: ArgumentParser) -> None:
    _selection_options(parser)
    _running_options(parser)
    parser.add_argument("--submit", action="store_true", help="then send it as a pull request")
    forge_options(parser)


def rerun(options: Namespace) -> int:
    _require_selection(options)
    place = place_of(options)

    def draft() -> jobs.Draft:
        card = options.card
        if options.wanted and not card:
            card = detect_card(options.python, options.device)
        return _reruns(options, place, Options.of(options), card)

    return _run_and_sign(options, place, draft, _sender(options, place) if options.submit else None)


def measure_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "problem", type=Path, metavar="PROBLEM.py", help="in KernelBench's convention"
    )
    parser.add_argument("--candidate", type=Path, metavar="FILE", help="your kernel: a ModelNew")
    parser.add_argument(
        "--mode", choices=["eager", "compile"], default="eager", help="of the problem's own Model"
    )
    parser.add_argument("--profile", choices=_PROFILES, help="the L2 cache (default: cold)")
    parser.add_argument("--license", "--licence", metavar="NAME", help="of the code that is stored")
    parser.add_argument("--author", metavar="NAME", help="of that code")
    _running_options(parser)


def measure(options: Namespace) -> int:
    if options.candidate and options.profile == "warm":
        raise CannotRun("A candidate is always timed with a cold L2 cache. Leave --profile out.")
    place, licence = place_of(options), options.license
    # With a candidate, the licence is the candidate's: the problem is often someone else's.
    problem = read_source(options.problem, None if options.candidate else licence)
    candidate = read_source(options.candidate, licence) if options.candidate else None
    mode, profile = MODES[options.mode], _PROFILES[options.profile or "cold"]
    draft = ask(
        place,
        lambda view: jobs.for_measuring(view, problem, mode, profile, candidate, options.author),
    )
    if draft.store and not licence:
        warn("warning: the source will be stored with no licence. State one with --license.")
    return _run_and_sign(options, place, lambda: draft)


def _selection_options(parser: ArgumentParser) -> None:
    parser.add_argument("digests", nargs="*", metavar="DIGEST", help=DIGEST_HELP)
    parser.add_argument("--wanted", action="store_true", help="the runs that most need a rerun")
    parser.add_argument("--card", metavar="NAME", help="... on this card, such as 'H100 PCIe'")
    parser.add_argument(
        "--level", type=whole_number(1, 99), help="KernelBench's runs of this level"
    )
    parser.add_argument("--mode", choices=["eager", "compile"], help="... in this mode")
    parser.add_argument("--host", help="... from this host: modal or lambda")
    parser.add_argument(
        "--shard", type=_shard, default=(1, 1), metavar="I/N", help="part I of N, from 1"
    )
    parser.add_argument("--source", type=Path, metavar="DIR", help="a clone that has the problems")


def _running_options(parser: ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument("--python", default=sys.executable, help="a Python that has torch")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where jobs and results are kept")
    signing.signing_options(parser)


def _require_selection(options: Namespace) -> None:
    named = options.digests or options.level or options.mode or options.host
    if bool(named) == options.wanted:
        raise CannotRun(
            "Name the runs in one way: digests, --level, --mode or --host; or --wanted."
        )
    if options.card and not options.wanted:
        raise CannotRun("--card picks the wanted runs of a card. Add --wanted, or leave it out.")


def _reruns(options: Namespace, place: Place, running: Options, card: str | None) -> jobs.Draft:
    """Those wanted on `card`, if one is given."""
    baselines = BaselineFilter(
        level=options.level, interface=MODES.get(options.mode), host=options.host
    )
    chosen = jobs.Selection(options.digests, baselines, options.shard)

    def drafted(view: View) -> tuple[jobs.Draft, list[str]]:
        if card is None:
            runs = chosen.runs(view)
            fallen = ((run.digest, view.records.corrections.standing(run.digest)) for run in runs)
            warnings = [f"{short(d)} was {state}." for d, state in fallen if not state.current]
            return jobs.for_reruns(view, runs, options.source), warnings
        name = overview.card_called(view, card)
        return jobs.for_wanted(view, name, options.source, running, chosen.part)

    draft, warnings = ask(place, drafted)
    for reason in warnings:
        warn(f"warning: {reason}")
    return draft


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
    draft: Callable[[], jobs.Draft],
    send: Callable[[Attested], str | None] | None = None,
) -> int:
    began, running = time.monotonic(), Options.of(options)
    place.work_tree()
    signing.check_ahead(options, place, running.budget or 0)
    if Path(options.python).is_dir():
        raise CannotRun(
            f"{options.python} is a folder. Give --python the program, as in bin/python."
        )
    with _sigterm_as_interrupt():
        work = Work.for_job(draft(), options.python, running, options.work)
        if running.budget:
            left = running.budget * (1 - _FOR_SIGNING) - (time.monotonic() - began)
            running = replace(running, budget=max(left, 0.001))
        code = work.measure(options.python, running, [place.root, *filter(None, [options.key])])
        if code not in (0, 1):
            return code if code > 0 else 2
        if not work.result.exists():
            warn("No run was finished, so there is nothing to sign.")
            return code or 1
        try:
            attested = signing.sign(options, place, work.result, work.job)
        except (RegistryError, OSError, KeyboardInterrupt):
            again = shlex.join(["registry", "attest", str(work.result), "--job", str(work.job)])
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


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """A cluster ends a job with SIGTERM, and the runner must be stopped with us."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError("use I/N, where I is from 1 to N")
    return int(match[1]), int(match[2])
