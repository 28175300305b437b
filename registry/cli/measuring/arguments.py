"""The options of the commands that measure, and the requests that they make."""

import getpass
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from registry.cli.options import DIGEST_HELP, check_output, json_option, whole_number
from registry.cli.output import warn
from registry.format.saved import packet
from registry.runner.contract.options import Options, shard
from registry.runner.contract.rules import ALLOWANCES, PRECISIONS
from registry.tasks.conventions.interface import OwnCode
from registry.tasks.measuring.credentials import Credentials
from registry.tasks.measuring.judge import rules_named
from registry.tasks.measuring.reruns import Reruns
from registry.tasks.measuring.runner_process import Running
from registry.tasks.place import Place

SELECTS = "select KernelBench's published runs in this mode"
RUNS_THE_REFERENCE = "run the problem's own Model eagerly (the default), or under torch.compile"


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
        "--level",
        type=whole_number(1, 99),
        help="select KernelBench's published runs of this level",
    )
    parser.add_argument("--host", help="select those from this host: modal or lambda")
    parser.add_argument(
        "--shard",
        type=shard,
        default=(1, 1),
        metavar="I/N",
        help="take only part I of the selected runs, cut into N",
    )
    parser.add_argument("--source", type=Path, metavar="DIR", help="a clone that has the problems")


def kernel_options(parser: ArgumentParser) -> None:
    kernels = parser.add_mutually_exclusive_group()
    kernels.add_argument(
        "--candidate",
        type=Path,
        action="append",
        default=[],
        metavar="KERNEL",
        help="a file with a ModelNew; for a bench file, MODULE:FUNCTION; for a definition, a "
        "solution.json or a file with `run`. Give it again for another",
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
    parser.add_argument(
        "--precision", choices=PRECISIONS, help="cast floating inputs and weights to this"
    )
    parser.add_argument(
        "--allow",
        choices=ALLOWANCES,
        action="append",
        default=[],
        help="let a kernel use this precision inside, with a tolerance to match",
    )
    parser.add_argument(
        "--require-kernel",
        action="store_true",
        help="fail one whose output does not come from a kernel of its own",
    )


def own_code_options(parser: ArgumentParser) -> None:
    kernel_options(parser)
    parser.add_argument("--study", metavar="TITLE", help="... and write a study of their results")
    parser.add_argument("--profile", choices=["cold", "warm"], help="the L2 cache (default: cold)")
    parser.add_argument("--license", "--licence", metavar="NAME", help="of the code that is stored")
    parser.add_argument("--author", metavar="NAME", help="of that code, and of the study")


def mode_option(parser: ArgumentParser, *meanings: str) -> None:
    parser.add_argument("--mode", choices=["eager", "compile"], help="; ".join(meanings))


def signing_options(parser: ArgumentParser) -> None:
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--key", type=Path, metavar="FILE", help="sign with this key, not keylessly")
    way.add_argument(
        "--identity-token",
        metavar="TOKEN",
        help="an OIDC token (default: $SIGSTORE_ID_TOKEN, a CI job's identity, or a browser login)",
    )
    parser.add_argument("--trust-config", type=Path, metavar="FILE", help="of a private Sigstore")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write one file to upload")
    json_option(parser)


def python_option(parser: ArgumentParser) -> None:
    parser.add_argument("--python", default=sys.executable, help="a Python that has torch")


def reruns(options: Namespace) -> Reruns:
    return Reruns(
        names=tuple(options.digests),
        sample=options.sample,
        level=options.level,
        mode=options.mode,
        host=options.host,
        wanted=options.wanted,
        card=options.card,
        shard=options.shard,
        source=options.source,
    )


def kernels(options: Namespace, problem: Path) -> OwnCode:
    """The request that the options of `kernel_options` make."""
    return OwnCode(
        problem=problem,
        kernels=tuple(options.candidate),
        samples=options.candidates,
        workloads=options.workloads,
        includes=tuple(options.include),
        mode=options.mode or "eager",
        backward=options.backward,
        rules=rules_named(options.precision, options.allow, require_kernel=options.require_kernel),
    )


def own_code(options: Namespace, problem: Path) -> OwnCode:
    """The request that the options of `own_code_options` make."""
    return replace(
        kernels(options, problem),
        warm_cache=options.profile == "warm",
        licence=options.license,
        author=options.author,
        study=options.study,
    )


def running(options: Namespace) -> Running:
    return Running(Options.of(options), warn, options.python)


def credentials(options: Namespace, place: Place) -> Credentials:
    if options.out:
        check_output(place, options.out, packet.FORMAT.encode())
    ask = getpass.getpass if sys.stdin.isatty() else None
    return Credentials(options.key, options.identity_token, options.trust_config, ask)
