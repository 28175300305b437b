"""rerun, measure and attest: the commands that end in a signature."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from registry.cli.measuring import arguments
from registry.cli.measuring.report import report
from registry.cli.options import forge_options, place_of, sigterm_as_interrupt
from registry.cli.output import warn
from registry.runner.contract.options import add_options
from registry.tasks.measuring import attest as attesting
from registry.tasks.measuring import workflow
from registry.tasks.measuring.attest import Attested
from registry.tasks.place import Place


def attest_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "result",
        type=Path,
        nargs="+",
        metavar="RESULT",
        help="what the runner wrote; one for each shard",
    )
    parser.add_argument("--job", type=Path, required=True, help="the job that it was given")
    arguments.signing_options(parser)


def attest(options: Namespace) -> None:
    credentials = arguments.credentials(options, place := place_of(options))
    credentials.check_files()
    sign_in = partial(credentials.sign_in, place, warn)
    report(options, place, attesting.attest(place, options.result, options.job, sign_in))


def rerun_options(parser: ArgumentParser) -> None:
    arguments.selection_options(parser)
    arguments.mode_option(parser, arguments.SELECTS)
    _running_options(parser)
    parser.add_argument("--submit", action="store_true", help="then send it as a pull request")
    forge_options(parser)
    parser.set_defaults(only_passed=False)


def rerun(options: Namespace) -> int:
    request, place = arguments.reruns(options), place_of(options)
    return _measure(options, place, request, _sender(options, place) if options.submit else None)


def measure_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "problem",
        type=Path,
        metavar="PROBLEM",
        help="in KernelBench's convention, or a folder of those; a bench file; a definition.json",
    )
    arguments.mode_option(parser, arguments.RUNS_THE_REFERENCE)
    arguments.own_code_options(parser)
    parser.add_argument(
        "--only-passed", action="store_true", help="neither sign nor store a failure"
    )
    _running_options(parser)


def measure(options: Namespace) -> int:
    return _measure(options, place_of(options), arguments.own_code(options, options.problem))


def _running_options(parser: ArgumentParser) -> None:
    add_options(parser)
    arguments.python_option(parser)
    parser.add_argument("--work", type=Path, metavar="DIR", help="where jobs and results are kept")
    arguments.signing_options(parser)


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


def _measure(
    options: Namespace,
    place: Place,
    request: workflow.Request,
    send: Callable[[Attested], str | None] | None = None,
) -> int:
    with sigterm_as_interrupt():
        measured = workflow.measure(
            place,
            request,
            arguments.running(options),
            arguments.credentials(options, place),
            work=options.work,
            only_passed=options.only_passed,
        )
    if measured.attested:
        sent = None
        try:
            sent = send(measured.attested) if send else None
        finally:
            report(options, place, measured.attested, sent)
    return measured.exit_code
