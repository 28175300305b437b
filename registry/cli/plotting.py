"""plot."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from registry.adapters import files
from registry.cli.options import DIGEST_HELP, check_output, place_of, whole_number
from registry.cli.output import say, warn, warn_of_answer
from registry.format.errors import BadInput, CannotRun
from registry.format.paths import short
from registry.tasks.place import Place
from registry.tasks.reading.charts import drawing, sizes, studies
from registry.tasks.reading.charts.chart import Chart
from registry.tasks.reading.studies import tables
from registry.tasks.reading.studies.report import cautions_of, reports
from registry.tasks.reading.view import ask


def plot_options(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="STUDY", help=DIGEST_HELP)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a .pdf, .svg or .png"
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--entries", action="store_true", help="each entry's speed-up, and not fast_p"
    )
    what.add_argument(
        "--sizes", action="store_true", help="one operation across sizes; its digest will do"
    )
    parser.add_argument(
        "--sweep", type=whole_number(1, 9999), metavar="N", help="... which of several"
    )


def plot(options: Namespace) -> None:
    if (form := options.out.suffix.lower().lstrip(".")) not in drawing.FORMATS:
        raise CannotRun(f"{options.out} is no figure's name. End it in .pdf, .svg or .png.")
    if options.sweep and not options.sizes:
        raise CannotRun("--sweep chooses among an operation's plots. Add --sizes, or leave it out.")
    check_output(place := place_of(options), options.out)
    if options.out.exists() and drawing.CREATOR.encode() not in files.read(options.out):
        raise BadInput(
            f"{options.out} holds something else, which would be lost. Choose another --out."
        )
    charts = _across_sizes(place, options) if options.sizes else _of_studies(place, options)
    files.write(options.out, drawing.drawn(charts, form))
    say(f"Wrote {options.out}")


def _of_studies(place: Place, options: Namespace) -> list[Chart]:
    named = ask(place, lambda view: reports(view, options.names))
    warn_of_answer(cautions_of(named))
    for study in named:
        warn(f"For the caption, of {short(study.digest)}: {' '.join(tables.note(study))}")
    return [(studies.speed_ups if options.entries else studies.fast_curves)(named)]


def _across_sizes(place: Place, options: Namespace) -> list[Chart]:
    every, number = ask(place, lambda view: sizes.of_named(view, options.names)), options.sweep or 1
    if number > len(every):
        raise BadInput(f"There is no sweep {number}. Give --sweep from 1 to {len(every)}.")
    for place_in_list, sweep in enumerate(every, 1):
        warn(f"{'Drawn' if place_in_list == number else f'--sweep {place_in_list}'}: {sweep.title}")
    chosen = every[number - 1]
    return [chosen.times, chosen.speed_ups] if len(chosen.lines) > 1 else [chosen.times]
