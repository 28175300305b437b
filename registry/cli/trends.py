"""history and room."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from registry.cli.options import json_option, place_of, whole_number
from registry.cli.output import print_json, print_table, say, warn
from registry.format.paths import short
from registry.format.text import count
from registry.rules.evidence import work
from registry.rules.records.values import decimals, memory
from registry.tasks.reading import questions
from registry.tasks.reading.charts.history import SizeHistory

_BAR = 20  # characters, for the slowest commit


def history_options(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="such as mylib.ops:softmax, softmax or mylib")
    json_option(parser)


def history(options: Namespace) -> None:
    answer = questions.history(place_of(options), options.name)
    if options.json:
        print_json(answer)
        return
    for series in answer.series:
        say(f"{series.function} · {series.title}")
        for size in series.sizes:
            say(f"  {size.size}")
            _print_commits(size)
    if answer.left_out:
        warn(
            f"Left out: {count(answer.left_out, 'run')} that failed, was corrected, is a rerun, or "
            "is of no clean commit."
        )


def _print_commits(size: SizeHistory) -> None:
    slowest, steps = max(one.value.number for one in size.commits), size.step_at
    print_table(
        [
            f"    {one.revision}",
            "█" * max(round(_BAR * one.value.number / slowest), 1),
            one.value.amount,
            f"{decimals(one.speed_up, 2)}×" if one.speed_up else "–",
            "–" if one.peak_bytes is None else memory(one.peak_bytes),
            one.label,
            short(one.run),
            f"step: {steps[one.run]}" if one.run in steps else "",
        ]
        for one in size.commits
    )


def room_options(parser: ArgumentParser) -> None:
    parser.add_argument("card", nargs="+", metavar="CARD", help="such as H100 PCIe")
    parser.add_argument("--limit", type=whole_number(1, 100_000), default=20, help="default: 20")
    json_option(parser)


def room(options: Namespace) -> None:
    answer = questions.room(place_of(options), " ".join(options.card))
    first = answer.problems[: options.limit]
    if options.json:
        print_json(replace(answer, problems=first))
        return
    rows = (
        [
            short(one.digest),
            one.value.amount if one.value else "–",
            *one.rates.cells,
            one.label,
            one.title,
        ]
        for one in first
    )
    print_table([["Best run", "Time", *work.COLUMNS, "Evidence", ""], *rows] if first else [])
    warn(f"{len(first)} of {count(len(answer.problems), 'counted workload')} on {answer.card}.")
    warn(answer.caveat)
