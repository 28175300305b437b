"""import, with a row of IMPORTERS for each source."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

from registry.cli.options import json_option, place_of, whole_number
from registry.cli.output import print_json, progress, say, warn
from registry.format.errors import CannotRun
from registry.format.instants import instant
from registry.format.text import count
from registry.rules.sources.flashinfer.solutions import Dialect
from registry.rules.sources.tables import columns
from registry.runner.contract import profiles
from registry.tasks.conventions import MODES
from registry.tasks.importing import flashinfer, kernelindex
from registry.tasks.importing.driver import run_import
from registry.tasks.importing.items import Item, OwnResults
from registry.tasks.importing.kernelbench import evaluations, timings
from registry.tasks.importing.kernelbench.clone import KernelBench
from registry.tasks.importing.kernelbench.evaluation_study import BaselineFile
from registry.tasks.importing.liger import timings as liger_timings
from registry.tasks.importing.liger.clone import Liger
from registry.tasks.importing.tables import results as tables
from registry.tasks.place import Place

_PROFILES = {"cold": profiles.COLD.name, "warm": profiles.WARM.name, "unknown": "unknown"}


@dataclass(frozen=True)
class Importer:
    """A row of IMPORTERS, which is at the end of this file."""

    summary: str
    add_options: Callable[[ArgumentParser], None]
    items: Callable[[Namespace, Place], Iterable[Item]]


def import_options(parser: ArgumentParser) -> None:
    sources = parser.add_subparsers(required=True, metavar="SOURCE")
    for name, importer in IMPORTERS.items():
        own = sources.add_parser(name, help=importer.summary)
        importer.add_options(own)
        json_option(own)
        own.set_defaults(importer=importer)


def import_(options: Namespace) -> int:
    place = place_of(options)
    with progress("records read") as shown:
        imported = run_import(place, options.importer.items(options, place), shown)
    stored = imported.stored
    if options.json:
        print_json(imported.to_json())
    else:
        for skipped in imported.skipped:
            say(f"skipped {skipped.entry}: {skipped.reason}")
        for tally in (imported.cards, imported.statuses):
            for name, number in tally.most_common():
                say(f"{number:>7,}  {name}")
        say(
            f"{count(imported.statuses.total(), 'run')} read, {len(imported.skipped):,} skipped. "
            f"{count(len(stored.added), 'record')} added, {len(stored.present):,} already present."
        )
        for study in imported.studies:
            say(f"Study {study.digest}  {study.title}")
    for remark in imported.remarks:
        warn(remark)
    if stored.withheld:
        warn(f"Passed over {count(len(stored.withheld), 'withheld record')}.")
    if stored.warnings:
        warn(f"{count(len(stored.warnings), 'warning')}: `registry verify` lists them.")
    if not (stored.added or stored.present or stored.withheld):
        warn(
            "error: no entry could be read, so nothing was stored. Each is listed with its reason."
        )
        return 1
    return 0


def _own_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--profile",
        type=lambda name: _PROFILES.get(name, name),
        choices=list(_PROFILES.values()),
        help="the timing profile of your results; `cold` and `warm` are short for the first two",
    )
    parser.add_argument("--date", type=_moment, help="when it was measured: YYYY-MM-DD, or a time")
    _publisher_options(parser)


def _publisher_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--publisher", metavar="NAME", help="who publishes it; writes a Publication"
    )
    parser.add_argument("--license", "--licence", metavar="NAME", help="its licence, such as MIT")


def _kernelbench_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a checkout or a bare clone of KernelBench")
    parser.add_argument("--rev", help="its commit (default: HEAD)")
    parser.add_argument("--timings", type=Path, metavar="FILE", help="your own timing file")
    parser.add_argument("--mode", choices=["eager", "compile"], help="with --timings")
    _own_options(parser)


def _kernelbench(options: Namespace, place: Place) -> Iterable[Item]:
    clone = KernelBench.open(options.path, options.rev)
    if options.timings is None:
        if options.mode or options.profile or options.publisher or options.license:
            raise CannotRun("--mode, --profile, --publisher and --license go with --timings FILE.")
        return timings.published(clone, options.date)
    _require(options, options.timings, "date", "mode", "profile")
    _require_publisher(options)
    own = OwnResults(options.date, options.publisher, options.license)
    return timings.own_file(
        clone, options.timings, interface=MODES[options.mode], profile=options.profile, own=own
    )


def _evaluation_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="a run folder, or its eval_results.json; one for each level",
    )
    parser.add_argument(
        "--level", type=_numbers, action="extend", help="of each, in order, such as 1 or 1,2,3"
    )
    parser.add_argument(
        "--problems",
        type=_numbers,
        action="append",
        metavar="LIST",
        help="only these, such as 1-10,19; once for all levels, or once for each",
    )
    parser.add_argument("--commit", "--rev", help="the KernelBench commit of the problems")
    parser.add_argument("--source", type=Path, metavar="DIR", help="a clone, if they are not here")
    parser.add_argument("--name", help="of this evaluation (default: its folder's)")
    parser.add_argument("--card", help="for entries that name none, such as 'NVIDIA L4'")
    parser.add_argument(
        "--study", metavar="TITLE", help="also write one study of all their problems"
    )
    parser.add_argument("--baseline", type=Path, metavar="TIMING-FILE", help="for its speed-ups")
    parser.add_argument(
        "--mode", choices=["eager", "compile"], help="of that file, if its name does not say"
    )
    _own_options(parser)


def _evaluation(options: Namespace, place: Place) -> Iterable[Item]:
    paths, subsets = options.paths, options.problems or [None]
    _require(options, paths[0], "level", "commit", "date")
    if not len(paths) == len(options.level) == len(set(options.level)) or len(subsets) not in (
        1,
        len(paths),
    ):
        raise CannotRun(
            "Give each path its own --level; and --problems once, or once for each path."
        )
    own = OwnResults(options.date, options.publisher, options.license)
    levels = [
        evaluations.Evaluation(
            path=path,
            level=level,
            commit=options.commit,
            own=own,
            name=options.name,
            clone=options.source,
            profile=options.profile,
            baseline=_baseline_file(options) if options.baseline else None,
            card=options.card,
            subset=subset,
        )
        for path, level, subset in zip(paths, options.level, cycle(subsets), strict=False)
    ]
    return evaluations.evaluated(place, levels, options.study)


def _numbers(text: str) -> list[int]:
    """Such as 1-10,19."""
    ranges = [re.fullmatch(r" ?([0-9]{1,4})(?:-([0-9]{1,4}))? ?", part) for part in text.split(",")]
    numbers = [range(int(one[1]), int(one[2] or one[1]) + 1) if one else () for one in ranges]
    if not all(numbers):
        raise ArgumentTypeError("use numbers and ranges, such as 1-10,19")
    return [number for part in numbers for number in part]


def _baseline_file(options: Namespace) -> BaselineFile:
    by_name = timings.MODES_BY_FILE.get(options.baseline.name)
    if by_name is None:
        _require(options, options.baseline, "mode")
    interface = MODES.get(options.mode) or by_name or ""
    return BaselineFile(options.baseline, interface, options.profile or _PROFILES["unknown"])


def _liger_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, help="a full clone of Liger-Kernel, or your own CSV file"
    )
    parser.add_argument("--rev", help="the clone's commit (default: HEAD)")
    parser.add_argument(
        "--source", type=Path, metavar="DIR", help="a clone, whose rows are left out of your file"
    )
    parser.add_argument("--date", type=_moment, help="for rows whose timestamp cannot be read")
    _publisher_options(parser)


def _liger(options: Namespace, place: Place) -> Iterable[Item]:
    if options.path.is_dir():
        if options.source or options.date or options.publisher or options.license:
            raise CannotRun("--source, --date, --publisher and --license go with a CSV file.")
        return liger_timings.published(Liger.open(options.path, options.rev))
    if options.rev and not options.source:
        raise CannotRun("--rev names a commit of a clone. Give --source DIR too.")
    _require_publisher(options)
    own = liger_timings.OwnFile(
        path=options.path, publisher=options.publisher, licence=options.license, date=options.date
    )
    clone = Liger.open(options.source, options.rev) if options.source else None
    return liger_timings.own_file(own, clone)


def _catalog_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a .jsonl.zst file")
    parser.add_argument(
        "--max-size",
        type=whole_number(1, 1 << 20),
        default=kernelindex.MAX_UNPACKED >> 20,
        metavar="MIB",
        help="the limit on its unpacked size (default %(default)s)",
    )


def _catalog(options: Namespace, place: Place) -> Iterable[Item]:
    return kernelindex.catalog(options.path, options.max_size << 20)


def _flashinfer_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, metavar="DIR", help="has definitions, solutions, workloads and traces"
    )
    parser.add_argument(
        "--harness",
        type=Dialect,
        choices=list(Dialect),
        help="what wrote the traces (default: the one whose dialect each solution is in)",
    )
    parser.add_argument("--license", "--licence", metavar="NAME", help="its licence, such as MIT")
    parser.add_argument(
        "--publisher", metavar="NAME", help="who publishes it; writes a Publication"
    )
    parser.add_argument("--date", type=_moment, help="... and on which day: YYYY-MM-DD")


def _flashinfer(options: Namespace, place: Place) -> Iterable[Item]:
    if bool(options.publisher) != bool(options.date):
        raise CannotRun(
            "A Publication needs both --publisher NAME and --date. Each trace has its own time."
        )
    own = OwnResults(options.date or "", options.publisher, options.license)
    return flashinfer.folder(options.path, own, options.harness)


def _table_options(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="CSV, JSON or JSON Lines")
    parser.add_argument(
        "--column",
        type=_column,
        action="append",
        default=[],
        metavar="NAME=HEADER[,HEADER]",
        help=f"what a column means: {', '.join(columns.NAMES)}; any other name is an axis",
    )
    parser.add_argument(
        "--unit", type=_unit, help="of its times or throughputs, such as ms or GB/s"
    )
    parser.add_argument("--card", help="as nvidia-smi names it; or cpu, for this machine's")
    parser.add_argument("--date", type=_moment, help="when it was measured: YYYY-MM-DD, or a time")
    parser.add_argument("--study", metavar="TITLE", help="default: the file's name")
    parser.add_argument(
        "--mode",
        choices=["eager", "compile"],
        default="eager",
        help="of its baseline (default: eager)",
    )
    parser.add_argument(
        "--method", metavar="TEXT", help="how it was timed and checked, if that is known"
    )
    parser.add_argument(
        "--pin",
        type=_address,
        metavar="URL",
        help="where the file is published; its code is then not stored",
    )
    _publisher_options(parser)
    parser.add_argument(
        "--attribution", metavar="TEXT", help="with --publisher: credit, or a notice"
    )


def _table(options: Namespace, place: Place) -> Iterable[Item]:
    if options.attribution and not options.publisher:
        raise CannotRun("An attribution is stated by a Publication. Give --publisher NAME too.")
    request = tables.TableImport(
        path=options.path,
        columns=options.column,
        card=options.card,
        observed_at=options.date,
        unit=options.unit,
        mode=MODES[options.mode],
        study=options.study,
        pin=options.pin,
        method=options.method,
        publisher=options.publisher,
        licence=options.license,
        attribution=options.attribution,
    )
    return tables.imported(place, request)


def _column(text: str) -> tuple[str, str]:
    name, _, headings = text.partition("=")
    if not (name.strip() and headings.strip()):
        raise ArgumentTypeError("use NAME=HEADER, such as speedup=score")
    return name.strip().lower(), headings.strip()


def _unit(text: str) -> str:
    if not (unit := columns.unit_named(text)):
        raise ArgumentTypeError("use ns, us, ms, s, GB/s, TB/s, GFLOPS or TFLOPS")
    return unit


def _address(text: str) -> str:
    if not re.fullmatch(r"https://[^\s#/][^\s#]{1,1000}", text) or re.search(
        "/blob/(?![0-9a-f]{40}/)", text
    ):
        raise ArgumentTypeError(
            "use an https address, and in Git all 40 digits of a commit after /blob/"
        )
    return text


def _require(options: Namespace, path: Path, *names: str) -> None:
    if missing := [name for name in names if getattr(options, name) is None]:
        flags = ", ".join(f"--{name}" for name in missing)
        raise CannotRun(f"{path} does not state its {', '.join(missing)}. Give {flags}.")


def _require_publisher(options: Namespace) -> None:
    if options.license and not options.publisher:
        raise CannotRun("A licence is stated by a Publication. Give --publisher NAME too.")


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None and not re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
            raise ValueError
        return instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError) as error:
        raise ArgumentTypeError(
            "use 2026-03-05, or a time with its zone: 2026-03-05T08:38Z"
        ) from error


IMPORTERS = {
    "table": Importer("any published table of results", _table_options, _table),
    "kernelbench": Importer("baseline timings, from a clone", _kernelbench_options, _kernelbench),
    "kernelbench-eval": Importer(
        "generated kernels and their results", _evaluation_options, _evaluation
    ),
    "flashinfer": Importer(
        "your FlashInfer-Bench or SOL-ExecBench files", _flashinfer_options, _flashinfer
    ),
    "liger": Importer("Liger-Kernel's timings, or your own CSV", _liger_options, _liger),
    "kernelindex": Importer("a catalog export", _catalog_options, _catalog),
}
