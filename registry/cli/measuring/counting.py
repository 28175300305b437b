"""count: a problem's FLOPs and bytes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from registry.cli.measuring import arguments
from registry.cli.options import how_to_publish, json_option, place_of, sigterm_as_interrupt
from registry.cli.output import print_json, say, warn
from registry.format.errors import CannotRun
from registry.format.paths import short
from registry.format.text import count as counted
from registry.rules.evidence.work import NOT_COUNTED
from registry.runner.contract.options import Options
from registry.runner.contract.rules import PRECISIONS
from registry.tasks.measuring import counting
from registry.tasks.measuring.runner_process import Running
from registry.tasks.place import Place
from registry.tasks.writing.store import adding


def count_options(parser: ArgumentParser) -> None:
    parser.epilog = NOT_COUNTED
    parser.add_argument(
        "problem", metavar="PROBLEM", help="a file or a folder; or a run's digest, to count again"
    )
    parser.add_argument("--workloads", type=Path, metavar="FILE", help="of a definition.json")
    parser.add_argument("--precision", choices=PRECISIONS, help="cast to this first")
    parser.add_argument(
        "--source", type=Path, metavar="DIR", help="a clone that has a run's problem"
    )
    parser.add_argument("--store", action="store_true", help="add the counts to the registry")
    parser.add_argument(
        "--no-confine",
        dest="confine",
        action="store_false",
        help="run the code with all your rights",
    )
    arguments.python_option(parser)
    json_option(parser)


def count(options: Namespace) -> int:
    place = _place(options)
    request = counting.Counting(
        options.problem, options.workloads, options.precision, options.source
    )
    running = Running(Options(("cpu",), confine=options.confine), warn, options.python)
    with sigterm_as_interrupt():
        counts = counting.count(place, request, running)
    if options.json:
        print_json({"counts": counts})
    for one in () if options.json else counts:
        say(f"{one.title}: {one.work or f'not counted: {one.reason}'}")
        if one.differs_from:
            say(
                f"  That is not what the registry has in {', '.join(map(short, one.differs_from))}."
            )
    warn(NOT_COUNTED)
    if place and options.store:
        with adding(place) as batch:
            batch.add(*(one.record for one in counts if one.record and one.is_known))
        warn(f"Stored {counted(len(batch.stored.added), 'new count')}. {how_to_publish(options)}")
        for one in (one for one in counts if one.record and not one.is_known):
            warn(
                f"warning: {one.title} is not in the registry. `measure` stores it, with its count."
            )
    if any(one.differs_from for one in counts):
        return 1
    return 0 if all(one.record for one in counts) else 2


def _place(options: Namespace) -> Place | None:
    """A file can be counted with no registry."""
    try:
        return place_of(options)
    except CannotRun:
        is_a_file = Path(options.problem).exists() or Path(options.problem).suffix
        if options.store or options.at != Path() or not is_a_file:
            raise
        return None
