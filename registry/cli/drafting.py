"""What `job`, `rerun` and `measure` are asked to time, as a job."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from registry.cli.options import DIGEST_HELP, whole_number
from registry.cli.output import warn
from registry.format.errors import CannotRun
from registry.format.strict_json import Json
from registry.format.text import count
from registry.rules.conventions import MODES
from registry.rules.gate.secrets import refuse_secrets
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench.names import BaselineFilter
from registry.runner.contract import profiles
from registry.runner.contract.options import Options, shard
from registry.tasks.measuring import folders, jobs, sweeps
from registry.tasks.measuring.drafts import Draft
from registry.tasks.measuring.folders import Readers
from registry.tasks.measuring.own_code import Method, for_measuring
from registry.tasks.measuring.rerun import observe_inputs
from registry.tasks.measuring.whole_source import Gathering, whole_source
from registry.tasks.place import Place
from registry.tasks.reading.lists import overview
from registry.tasks.reading.view import View, ask, ask_nothing_stored

_PROFILES = {"cold": profiles.COLD.name, "warm": profiles.WARM.name}


def selection_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "digests", nargs="*", metavar="DIGEST", help=f"of a run or a study: {DIGEST_HELP}"
    )
    parser.add_argument(
        "--sample",
        type=whole_number(1, 2000),
        metavar="N",
        help="only N of a study's entries, at random",
    )
    parser.add_argument(
        "--wanted",
        action="store_true",
        help="the runs that most need a rerun, then baselines that the card lacks",
    )
    parser.add_argument("--card", metavar="NAME", help="... on this card, such as 'H100 PCIe'")
    parser.add_argument(
        "--level", type=whole_number(1, 99), help="KernelBench's runs of this level"
    )
    parser.add_argument("--mode", choices=["eager", "compile"], help="... in this mode")
    parser.add_argument("--host", help="... from this host: modal or lambda")
    parser.add_argument(
        "--shard", type=shard, default=(1, 1), metavar="I/N", help="part I of N, from 1"
    )
    parser.add_argument("--source", type=Path, metavar="DIR", help="a clone that has the problems")


def kernel_options(parser: ArgumentParser) -> None:
    kernels = parser.add_mutually_exclusive_group()
    kernels.add_argument(
        "--candidate",
        type=Path,
        metavar="FILE",
        help="your kernel: a ModelNew; for a definition, a solution.json or a function `run`",
    )
    kernels.add_argument(
        "--candidates", type=Path, metavar="DIR", help="kernels, for one problem or a folder"
    )
    parser.add_argument(
        "--workloads", type=Path, metavar="FILE", help="the shapes to sweep a definition.json over"
    )
    parser.add_argument(
        "--include",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a file that it reads, such as k.cu; the modules that it imports are found",
    )
    parser.add_argument(
        "--backward", action="store_true", help="time and check the backward pass too"
    )


def own_code_options(parser: ArgumentParser) -> None:
    kernel_options(parser)
    parser.add_argument("--study", metavar="TITLE", help="... and write a study of their results")
    parser.add_argument("--profile", choices=_PROFILES, help="the L2 cache (default: cold)")
    parser.add_argument("--license", "--licence", metavar="NAME", help="of the code that is stored")
    parser.add_argument("--author", metavar="NAME", help="of that code, and of the study")


def require_selection(options: Namespace) -> None:
    named = options.digests or options.level or options.mode or options.host
    if bool(named) == options.wanted:
        raise CannotRun(
            "Name the runs in one way: digests, --level, --mode or --host; or --wanted."
        )
    if options.card and not options.wanted:
        raise CannotRun("--card picks the wanted runs of a card. Add --wanted, or leave it out.")
    if options.sample and (not options.digests or options.shard != (1, 1)):
        raise CannotRun("--sample goes with a study's digest, and not with --shard.")


def reruns(
    options: Namespace, place: Place, running: Options, *, detected: str | None, nonce: str
) -> Draft:
    """`detected` is this host's card, for --wanted with no --card."""
    chosen = jobs.Selection(
        names=options.digests,
        baselines=BaselineFilter(options.level, MODES.get(options.mode), options.host),
        shard=options.shard,
        sampling=jobs.Sampling(options.sample, nonce) if options.sample else None,
    )

    def drafted(view: View) -> tuple[Draft, list[str]]:
        if not options.wanted:
            return jobs.for_reruns(view, chosen, options.source)
        card = detected or overview.card_called(view, options.card)
        return jobs.for_wanted(view, card, options.source, running, chosen.part)

    draft, warnings = ask(place, drafted)
    for reason in warnings:
        warn(f"warning: {reason}")
    return draft


def own_code(options: Namespace, place: Place | None, problem: Path) -> Draft:
    """With no `place` it is for a try, of which nothing is stored."""
    _require_own_code(options, problem)
    python = getattr(options, "python", None)  # a job has none
    how = Gathering(
        python or sys.executable,
        is_stored=place is not None,
        warn=lambda message: warn(f"warning: {message}"),
    )
    has_kernels, licence = options.candidate or options.candidates, options.license
    of_the_kernel = replace(how, includes=options.include, is_a_sample=bool(options.candidates))
    # With a candidate, the licence and --include are its own: the problem is often someone else's.
    read = Readers(
        problem=partial(whole_source, licence=None, how=how, pins_packages=False)
        if has_kernels
        else partial(whole_source, licence=licence, how=of_the_kernel, pins_packages=False),
        kernel=partial(whole_source, licence=licence, how=of_the_kernel, pins_packages=True),
    )
    sweep = sweeps.read(problem, options.workloads) if sweeps.is_definition(problem) else None
    if sweep:
        read_kernel = partial(sweeps.read_kernel, sweep=sweep, licence=licence, how=of_the_kernel)
        read = replace(read, kernel=read_kernel)
    rival = getattr(options, "baseline", None)
    method = Method(
        interface=MODES[options.mode or "eager"],
        profile=_PROFILES[options.profile or "cold"],
        author=options.author,
        backward=options.backward,
        observe=_observer(options, place, python) if python else None,
        rival=read.kernel(rival) if rival else None,
    )

    def drafted(view: View) -> Draft:
        if sweep:
            return _for_sweep(view, options, sweep, read, method)
        if options.candidates:
            pairing = folders.pair(problem, options.candidates)
            for line in pairing.unpaired:
                warn(f"warning: {line}")
            return folders.for_folder(view, pairing, method, read=read, title=options.study)
        candidate = read.kernel(options.candidate) if options.candidate else None
        return for_measuring(view, read.problem(problem), candidate, method)

    if place is None:
        return ask_nothing_stored(drafted)
    draft = ask(place, drafted)
    if draft.study and options.author:
        draft.study["author"] = options.author
    _say_what_is_stored(draft, licence)
    return draft


def _observer(options: Namespace, place: Place | None, python: str) -> Callable[[SourceFile], Json]:
    hidden = filter(None, [place.root if place else None, getattr(options, "key", None)])
    confine = options.confine if options.confine is not None else bool(options.candidates) or None
    return partial(observe_inputs, python, Options(confine=confine), list(hidden))


def _for_sweep(
    view: View, options: Namespace, sweep: sweeps.Sweep, read: Readers, method: Method
) -> Draft:
    paths, others = [options.candidate] if options.candidate else [], list[str]()
    if options.candidates:
        paths, others = sweeps.kernels_in(options.candidates)
    for line in (*sweep.warnings, *others):
        warn(f"warning: {line}")
    kernels = list(map(read.kernel, paths))
    draft = sweeps.for_sweep(
        view, sweep, kernels, method, licence=options.license, title=options.study
    )
    for task in draft.tasks if options.candidates else ():
        task["unreviewed"] = True
    return draft


def _require_own_code(options: Namespace, problem: Path) -> None:
    if options.profile == "warm" and (options.candidate or options.candidates or options.backward):
        raise CannotRun(
            "A candidate, or a backward pass, is always timed with a cold L2 cache. Leave "
            "--profile out."
        )
    if sweeps.is_definition(problem):
        if options.backward or (options.include and not (options.candidate or options.candidates)):
            raise CannotRun(
                "A definition states all of its code and its outputs. Leave --backward out, and "
                "give --include only with a kernel."
            )
    elif options.workloads or (options.candidate and options.candidate.suffix == ".json"):
        raise CannotRun(f"Workloads and solutions go with a definition.json, not with {problem}.")
    elif not options.candidates and (options.study is not None or problem.is_dir()):
        raise CannotRun(
            "A folder of problems, or --study, needs the kernels. Give --candidates DIR."
        )


def _say_what_is_stored(draft: Draft, licence: str | None) -> None:
    stored = [draft.given[digest] for digest in dict.fromkeys(draft.store) if digest in draft.given]
    for source in stored:
        refuse_secrets(source)
    for source in stored:
        pinned = source.tree.packages if source.tree else {}
        packages = "".join(f", with {name} {version}" for name, version in pinned.items())
        warn(f"To be stored: {', '.join(source.files)}{packages}")
    if tensors := set(draft.store) - draft.given.keys():
        warn(f"To be stored: {count(len(tensors), 'input tensor')}")
    if stored and not licence:
        warn("warning: the source will be stored with no licence. State one with --license.")
