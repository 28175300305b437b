"""Liger's published timings, or a user's own file in their format."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput
from registry.format.text import count, shorten, slug
from registry.rules.sources.liger import manifests, names
from registry.rules.sources.liger.kernels import script_path
from registry.rules.sources.liger.rows import SPEED, Row, Timing, timing_of
from registry.tasks.importing.items import ImportedRun, Item, Listed, OwnResults, Remark, Skipped
from registry.tasks.importing.liger.clone import Liger
from registry.tasks.importing.liger.sheet import Sheet, read_sheet


@dataclass(frozen=True)
class OwnFile:
    path: Path
    publisher: str | None = None
    licence: str | None = None
    date: str | None = None  # for rows whose timestamp cannot be read


def published(clone: Liger) -> Iterator[Item]:
    """The timings that Liger-Kernel itself holds."""
    sheet, first_commits = clone.sheet(), clone.first_commits()
    terms = {
        "source": {
            "name": "Liger-Kernel benchmarks",
            "slug": names.SOURCE,
            "url": names.REPOSITORY,
        },
        "license": names.LICENCE,
        "attribution": f"Timings from Liger-Kernel, under this notice. {clone.notice()}",
        "revision": clone.commit,
        "published": clone.repository.date_of(clone.commit).date().isoformat(),
    }
    for line, row in _speeds(sheet).items():
        commit = first_commits[row]
        try:
            timing = timing_of(row)
            if not clone.has(commit, script := script_path(timing.kernel)):
                raise BadInput(f"{commit[:7]}, the first commit that held it, has no {script}")
            made = _run(timing, commit, names.SOURCE)
        except BadInput as error:
            yield Skipped.because_of(f"{sheet.name}, line {line}", error)
            continue
        yield made
        yield Listed(made.run.digest, terms, names.project_of(timing.provider), origin="LICENSE")
    yield from _not_speeds(sheet)
    for path in clone.data_files():
        if path != names.DATA_FILE:
            yield Skipped(path, "of a clone, only the main file is imported")
    if clone.has_uncommitted_rows():
        folder = clone.repository.path
        yield Remark(
            f"{names.DATA_FILE} has changes that are not committed, and they were not read. For "
            f"your own rows, give that file as the path, with --source {folder}."
        )


def own_file(own: OwnFile, clone: Liger | None) -> Iterator[Item]:
    """The scripts add to the file that holds Liger's rows, so those of `clone` are left out."""
    sheet = read_sheet(files.read(own.path), str(own.path))
    if not sheet.rows and not sheet.ragged:
        raise BadInput(f"{own.path} has no rows. Run one of Liger's benchmark scripts first.")
    theirs = _published_measurements(clone) if clone else set()
    speeds = _speeds(sheet)
    mine = {line: row for line, row in speeds.items() if _measurement(row) not in theirs}
    source = slug(own.publisher, 100) if own.publisher else "liger-timings"
    runs: dict[str, Timing] = {}
    for line, row in mine.items():
        try:
            timing = timing_of(row, own.date)
            made = _run(timing, None, source)
        except BadInput as error:
            yield Skipped.because_of(f"{sheet.name}, line {line}", error)
            continue
        yield made
        runs[made.run.digest] = timing
    latest = max((timing.observed_at for timing in runs.values()), default="")
    results = OwnResults(latest, own.publisher, own.licence)
    for run, timing in runs.items():
        yield from results.listed(run, names.project_of(timing.provider))
    yield from _not_speeds(sheet)
    if left_out := len(speeds) - len(mine):
        yield Skipped(
            f"{sheet.name}, {count(left_out, 'row')}", "they are Liger's own, in --source"
        )
    if clone is None:
        yield Remark(
            "Every row was taken as your own. If the file also has Liger's published rows, give "
            "--source CLONE to leave those out."
        )


def _run(timing: Timing, commit: str | None, source: str) -> ImportedRun:
    parts = manifests.Parts.of(timing, commit)
    return ImportedRun(manifests.run(timing, parts, source), parts.all)


def _speeds(sheet: Sheet) -> dict[int, Row]:
    return {line: row for line, row in sheet.rows.items() if row.metric_name == SPEED}


def _not_speeds(sheet: Sheet) -> Iterator[Skipped]:
    for line in sheet.ragged:
        yield Skipped(f"{sheet.name}, line {line}", "its cells do not fit the columns")
    metrics = Counter(row.metric_name for row in sheet.rows.values() if row.metric_name != SPEED)
    for metric, rows in metrics.items():
        reason = f"the metric_name is {shorten(metric, 60)!r}, and only {SPEED} is imported"
        yield Skipped(f"{sheet.name}, {count(rows, 'row')}", reason)


def _published_measurements(clone: Liger) -> set[tuple[str, ...]]:
    sheets = map(clone.sheet, clone.data_files())
    return {_measurement(row) for sheet in sheets for row in sheet.rows.values()}


def _measurement(row: Row) -> tuple[str, ...]:
    """What tells a row from another, even after a spreadsheet has cut its digits and its time."""
    figures = (_rounded(cell) for cell in (row.y_value_20, row.y_value_50, row.y_value_80))
    what = (row.kernel_name, row.kernel_provider, row.kernel_operation_mode, row.x_value)
    return (*what, row.gpu_name, *figures)


def _rounded(cell: str) -> str:
    try:
        return f"{float(cell):.6f}"
    except ValueError:
        return cell
