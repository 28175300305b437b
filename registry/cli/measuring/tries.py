"""try: checks and times kernels, and stores nothing."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from registry.cli.measuring import arguments
from registry.cli.options import json_option, sigterm_as_interrupt, whole_number
from registry.cli.output import print_json, say, warn
from registry.format.text import markdown_code
from registry.rules.evidence.verdict import MIN_ATTEMPTS
from registry.rules.records.values import decimals, memory, quantity
from registry.runner.contract.options import MAX_ATTEMPTS, add_options
from registry.runner.contract.status import RunStatus
from registry.tasks.measuring.tries import Tried, try_kernels
from registry.tasks.measuring.warm_runner import WarmRunner
from registry.tasks.measuring.workflow import confined_for


def try_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "problem",
        type=Path,
        metavar="PROBLEM",
        help="a file, a folder, a bench file or a definition.json",
    )
    arguments.kernel_options(parser)
    arguments.mode_option(parser, arguments.RUNS_THE_REFERENCE)
    rival = parser.add_mutually_exclusive_group()
    rival.add_argument("--baseline", type=Path, metavar="KERNEL", help="time this in its place")
    rival.add_argument("--against", metavar="REV", help="... or your function at this Git revision")
    parser.add_argument(
        "--fail-under", type=_factor, metavar="X", help="exit 1 below this speed-up, such as 0.95"
    )
    add_options(parser, for_a_try=True)
    parser.add_argument(
        "--attempts",
        dest="fewest_attempts",
        type=whole_number(1, MAX_ATTEMPTS),
        default=1,
        metavar="N",
        help="default: 1",
    )
    arguments.python_option(parser)
    printing = parser.add_mutually_exclusive_group()
    json_option(printing)
    printing.add_argument("--format", choices=["text", "markdown"], help="default: text")
    parser.set_defaults(budget=None, attempts=MIN_ATTEMPTS)


def try_(options: Namespace) -> int:
    match options.candidate:
        case [given] if given.is_dir() and not (given / "__init__.py").exists():
            options.candidate, options.candidates = [], given
    request = replace(
        arguments.kernels(options, options.problem), rival=options.baseline, against=options.against
    )
    running = arguments.running(options)
    with sigterm_as_interrupt(), closing(WarmRunner(confined_for(request, running))) as runner:
        tries = try_kernels(request, runner, options.fewest_attempts, options.fail_under)
    for one in tries if getattr(options, "verbose", False) else ():
        for line in one.printed.splitlines():
            warn(line)
    if options.json:
        print_json(
            {"passed": all(one.is_good for one in tries), "tries": [one.to_json() for one in tries]}
        )
    elif options.format == "markdown":
        for line in _markdown(tries, str(options.against or options.baseline or "the reference")):
            say(line)
    else:
        for one in tries:
            _say(one)
    if any(one.has_failed for one in tries):
        return 1
    return 0 if all(one.is_good for one in tries) else 2


def _say(one: Tried) -> None:
    if one.status is None:
        say(f"{one.title}: not tried: {one.reason}.")
    elif one.status != RunStatus.PASSED:
        say(f"{one.title}: {one.status}: {one.reason}")
        for line in one.traceback:
            say(f"  {line}")
    elif one.time is None or one.baseline is None:
        unchecked = " So --fail-under was not checked." if one.fail_under else ""
        say(f"{one.title}: passed in Triton's interpreter, which gives no time.{unchecked}")
    else:
        times = f"{quantity(one.time)} against {quantity(one.baseline)}"
        basis = f", each at its best over {one.attempts} attempts" if one.fail_under else ""
        under = f" That is under {one.fail_under:g}." if one.has_failed else ""
        speed_up = decimals(one.speed_up or 0, 2)
        say(f"{one.title}: passed, speed-up {speed_up}× ({times}{basis}).{under}")
    if one.peak_bytes is not None:
        say(f"  peak memory {_peaks(one)}")
    if one.rates:
        say(f"  {one.rates}")
    for flag in one.flags:
        say(f"  flag {flag.code}: {flag.explanation}")
    if one.waived_checks:
        waived = ", ".join(one.waived_checks)
        say(f"  not checked, since the problem's own Model is no guide on those inputs: {waived}")


def _peaks(one: Tried) -> str:
    peaks = (one.peak_bytes, one.baseline_peak_bytes)
    return " against ".join(memory(peak) for peak in peaks if peak is not None) or "–"


def _markdown(tries: list[Tried], baseline: str) -> Iterator[str]:
    """A table for a pull request's summary. The user's text stays in code spans."""

    def code(text: str) -> str:
        return markdown_code(text).replace("|", r"\|")

    times = f"Time | Time of {code(baseline)} | Speed-up"
    yield f"| Kernel | Result | {times} | Peak memory | Of its limit |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for one in tries:
        if one.status != RunStatus.PASSED:
            result = f"**{one.status or 'not tried'}**: {code(str(one.reason))}"
        elif one.has_failed:
            result = f"**under {one.fail_under:g}**"
        else:
            result = "passed" if one.time else "passed, with no time"
        cells = [
            code(one.title),
            ", ".join([result, *(code(flag.code) for flag in one.flags)]),
            *(quantity(time) if time else "–" for time in (one.time, one.baseline)),
            f"{decimals(one.speed_up, 2)}×" if one.speed_up else "–",
            _peaks(one),
            one.rates.cells[-1] if one.rates else "–",
        ]
        yield f"| {' | '.join(cells)} |"


def _factor(text: str) -> float:
    if not re.fullmatch(r"[0-9]{0,6}\.?[0-9]{1,6}", text) or not float(text):
        raise ArgumentTypeError("use a speed-up above zero, such as 0.95")
    return float(text)
