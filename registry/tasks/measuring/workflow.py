"""The one path of all measuring: plan a job, run it, judge its result, and sign that.

`job` stops after the plan, `attest` starts from a result, and a try signs nothing.
"""

import shlex
import time
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun, RegistryError
from registry.format.text import count
from registry.rules.gate.secrets import refuse_secrets
from registry.runner.contract.options import Options
from registry.runner.host.packages import version_in
from registry.tasks.conventions.interface import OwnCode, Reader
from registry.tasks.conventions.whole_source import Gathering
from registry.tasks.measuring import own_code, reruns, slurm
from registry.tasks.measuring.attest import Attested, attest
from registry.tasks.measuring.credentials import Credentials
from registry.tasks.measuring.drafts import Draft, new_nonce
from registry.tasks.measuring.reruns import Reruns
from registry.tasks.measuring.runner_process import (
    Drawn,
    Running,
    Work,
    detect_card,
)
from registry.tasks.measuring.warm_runner import WarmRunner
from registry.tasks.place import Place
from registry.tasks.reading.lists import overview
from registry.tasks.reading.view import View, ask

Request = OwnCode | Reruns
_FOR_SIGNING = 0.05  # the share of a budget that is kept for signing and submitting


@dataclass(frozen=True)
class Measured:
    exit_code: int  # the runner's: 2 if this host could not run every task
    attested: Attested | None = None  # None if nothing was finished


@dataclass(frozen=True)
class WrittenJob:
    runs: int
    shards: int | None  # of its Slurm script


def write_job(
    place: Place, request: Request, running: Running, out: Path, shards: int | None
) -> WrittenJob:
    """Writes a job for another machine. Only a bench file is run here, to learn its shapes."""
    if any(any(out.glob(name)) for name in ("result.json", "result-*.json", "*.attempts")):
        raise BadInput(
            f"{out} holds a result, which can be signed only with its own job. Choose "
            "another --out."
        )
    nonce = new_nonce()
    if isinstance(request, OwnCode):
        here = replace(running, options=Options(("cpu",)))
        draft = _plan_own_code(place, request, here, runs_what_can_be_read=False)
    elif request.wanted and not request.card:
        raise CannotRun("Name the card that the job is for, as in --wanted --card 'H100 PCIe'.")
    else:
        draft = _plan_reruns(place, request, running, nonce)
    draft.write(out, nonce)
    if shards:
        shards = min(shards, len({task["workload"] for task in draft.tasks}))
        script = slurm.array_script(draft, shards, running.options.budget)
        files.write(out / slurm.SCRIPT_FILE, script)
    return WrittenJob(len(draft.tasks), shards)


def measure(
    place: Place,
    request: Request,
    running: Running,
    credentials: Credentials,
    *,
    work: Path | None = None,
    only_passed: bool = False,
) -> Measured:
    """Until it is signed, the job is kept under `work`, and the same request resumes it."""
    began, options, drawn = time.monotonic(), running.options, None
    place.work_tree()
    credentials.check_ahead(place, options.budget or 0, running.say)
    running = replace(running, hidden=(place.root, *filter(None, [credentials.key])))
    if isinstance(request, OwnCode):
        if only_passed and request.study is not None:
            raise CannotRun("A study counts its failures. Leave out --only-passed, or --study.")
        draft = _plan_own_code(place, request, running, runs_what_can_be_read=True)
    else:
        draft = _plan_reruns(place, request, running, nonce := new_nonce())
        if request.sample:
            drawn = Drawn(nonce, [str(place.root), str(request.sample), *request.names])
    with Work.for_job(draft, running, work, drawn) as kept:
        if options.budget:
            left = options.budget * (1 - _FOR_SIGNING) - (time.monotonic() - began)
            running = replace(running, options=replace(options, budget=max(left, 0.001)))
        exit_code = kept.measure(running)
        if exit_code not in (0, 1, 2):
            return Measured(exit_code if exit_code > 0 else 2)
        if not kept.result.exists():
            running.say("No run was finished, so there is nothing to sign.")
            return Measured(exit_code or 1)
        sign_in = partial(credentials.sign_in, place, running.say)
        try:
            attested = attest(place, [kept.result], kept.job, sign_in, only_passed=only_passed)
        except (RegistryError, OSError, KeyboardInterrupt):
            words = ["registry", "-C", place.root, "attest", kept.result, "--job", kept.job]
            again = shlex.join(map(str, words))
            running.say(
                f"The measurement is kept. Run this command again, or sign it with: {again}"
            )
            raise
        if not attested.pending:  # otherwise the same request comes back for the rest
            kept.mark_signed()
    return Measured(exit_code, attested)


def confined_for(request: OwnCode, running: Running) -> Running:
    """Samples never run unconfined unless the user says so."""
    if request.has_samples and running.options.confine is None:
        return replace(running, options=replace(running.options, confine=True))
    return running


def _plan_own_code(
    place: Place, request: OwnCode, running: Running, *, runs_what_can_be_read: bool
) -> Draft:
    how = Gathering(running.python, warn=running.warn)
    with closing(WarmRunner(confined_for(request, running))) as runner:

        def plan(view: View) -> Draft:
            return own_code.plan(view, Reader(request, how, view, runner, runs_what_can_be_read))

        draft = ask(place, plan)
    _announce_what_is_stored(draft, request.licence, running)
    return draft


def _plan_reruns(place: Place, request: Reruns, running: Running, nonce: str) -> Draft:
    detected = detect_card(running) if request.wanted and not request.card else None

    def plan(view: View) -> tuple[Draft, list[str]]:
        if not request.wanted:
            return reruns.for_reruns(view, request, nonce)
        card = detected or overview.card_called(view, request.card or "")
        return reruns.for_wanted(view, request, card, running.options)

    draft, warnings = ask(place, plan)
    for warning in warnings:
        running.warn(warning)
    return draft


def _announce_what_is_stored(draft: Draft, licence: str | None, running: Running) -> None:
    stored = [draft.given[digest] for digest in dict.fromkeys(draft.store) if digest in draft.given]
    for source in stored:
        refuse_secrets(source)
    for source in stored:
        pinned = source.tree.packages if source.tree else {}
        packages = "".join(f", with {name} {version_in(pin)}" for name, pin in pinned.items())
        running.say(f"To be stored: {', '.join(source.files)}{packages}")
    if tensors := set(draft.store) - draft.given.keys():
        running.say(f"To be stored: {count(len(tensors), 'input tensor')}")
    if stored and not licence:
        running.warn("the source will be stored with no licence. State one with --license.")
