"""A table's rows as runs, and as a study. What the table does not state is not made up."""

import platform
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun, Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.saved.rows import Row, Rows, read_rows
from registry.format.strict_json import Json
from registry.format.text import count, shorten, slug
from registry.rules.kinds.naming import named
from registry.rules.kinds.studies import MAX_ENTRIES, Sample, Tried, spec_of
from registry.rules.records.modes import BASELINES, EAGER
from registry.rules.sources.kernelbench import manifests as kernelbench
from registry.rules.sources.tables import manifests
from registry.rules.sources.tables.cells import Cells
from registry.rules.sources.tables.columns import Columns, columns_of, unit_of
from registry.runner.contract import cards
from registry.runner.contract.status import RunStatus
from registry.runner.host.machine import cpu_model
from registry.tasks.importing.items import Artifact, ImportedRun, Item, Listed, Remark
from registry.tasks.importing.tables.code import Codes, Problem, named_kernel
from registry.tasks.place import Place
from registry.tasks.reading.view import View, ask

_SAID_TO_BE_CORRECT = {"metric": "correct", "statistic": "claimed", "unit": "yes", "value": 1}


@dataclass(frozen=True)
class TableImport:
    path: Path
    columns: Sequence[tuple[str, str]]  # each name, with its headings as they were typed
    card: str | None
    observed_at: str | None
    unit: str | None = None
    mode: str = EAGER  # the interface of the baseline
    study: str | None = None
    pin: str | None = None
    method: str | None = None
    publisher: str | None = None
    licence: str | None = None
    attribution: str | None = None

    @property
    def title(self) -> str:
        by_default = ": ".join(filter(None, [self.publisher, self.path.stem]))
        return by_default if self.study is None else self.study


def imported(place: Place, request: TableImport) -> list[Item]:
    table = read_rows(files.read(request.path), str(request.path))
    columns = columns_of(table, request.columns)
    units = _units(table, columns, request)
    return ask(place, lambda view: list(_Importer(request, table, columns, units, view).items()))


def _units(table: Rows, columns: Columns, request: TableImport) -> dict[str, str | None]:
    """By heading. It asks at once for all that the table does not state."""
    times = filter(None, map(columns.one, ("time", "baseline")))
    units = {
        heading: unit_of(table, heading, request.unit, is_a_time=not columns.lines)
        for heading in columns.lines.values() or times
    }
    bare = [
        heading
        for heading, unit in units.items()
        if not unit
        and any(one and not one[1] for one in (table.number(r, heading) for r in table.rows))
    ]
    lacking = {
        f"the unit of {', '.join(bare)}": bare and "--unit, such as ms or GB/s",
        "its card": not request.card and "--card",
        "its date": not request.observed_at and "--date",
    }
    if flags := {what: flag for what, flag in lacking.items() if flag}:
        raise CannotRun(
            f"{table.name} does not state {'; '.join(flags)}. Give "
            f"{'; '.join(map(str, flags.values()))}."
        )
    return units


@dataclass
class _Entry:
    label: str
    group: str | None
    problem: Problem
    first_row: Row
    samples: list[Sample] = field(default_factory=list)
    without_a_kernel: int = 0


class _Importer:
    def __init__(
        self,
        request: TableImport,
        table: Rows,
        columns: Columns,
        units: dict[str, str | None],
        view: View,
    ) -> None:
        self._request, self._table, self._columns = request, table, columns
        self._cells = Cells(table, columns, units)
        self._codes = Codes(table, request.path.parent, request.pin, request.licence, view)
        try:
            self._protocol = manifests.protocol(request.title, request.method)
            self._environment = _environment(request.card or "")
        except Invalid as error:
            raise error.at("--method or --card") from error
        self._runs: list[ImportedRun] = []
        self._remarks = Counter[str]()

    def items(self) -> Iterator[Item]:
        request, columns = self._request, self._columns
        self._cells.refuse_a_summary()
        studies = self._of_lines() if columns.lines else {request.title: self._of_rows()}
        for made in self._runs:
            yield made
            yield from self._listed(made.run)
        yield from map(Artifact, self._codes.to_store.values())
        for title, entries in studies.items():
            yield from (
                part for one in entries for part in (one.problem.operation, one.problem.workload)
            )
            tried = [
                Tried(e.label, e.group, e.problem.workload.digest, e.samples, e.without_a_kernel)
                for e in entries
            ]
            try:
                yield named(Kind.STUDY, spec_of(title, tried), request.publisher)
            except Invalid as error:
                raise error.at("--study") from error
        yield from (Remark(f"{what}: {count(n, 'row')}.") for what, n in self._remarks.items())
        if self._codes.to_store:
            terms = f"under {request.licence}" if request.licence else "with no licence stated"
            yield Remark(
                f"Stored {count(len(self._codes.to_store), 'file')} of code, the kernels {terms}."
            )
        if columns.lines:
            sizes, lines = ", ".join(columns.axes.values()), ", ".join(columns.lines)
            yield Remark(f"Read as sizes: {sizes}. Read as implementations: {lines}.")
        if beside := self._table.beside_the_rows:
            yield Remark(
                f"These fields, beside its list of rows, were not read: {', '.join(beside)}."
            )
        if columns.unused:
            yield Remark(f"These columns were not read: {', '.join(columns.unused)}.")

    def _of_rows(self) -> list[_Entry]:
        """Rows of one problem and size are its samples."""
        entries: dict[str, _Entry] = {}
        for row in self._table.rows:
            entry = self._entry_for(row, entries)
            if entry.first_row is not row and not self._columns.one("candidate"):
                raise self._repeated(
                    row, entry, "Give what tells them apart, as --column label=A,B"
                )
            if sample := self._sample(row, entry):
                entry.samples.append(sample)
            else:
                entry.without_a_kernel += 1
        return self._labelled_apart(list(entries.values()))

    def _of_lines(self) -> dict[str, list[_Entry]]:
        """A study for each implementation but the baseline."""
        lines, over = self._columns.lines, self._columns.one("baseline")
        studies: dict[str, dict[str, _Entry]] = {name: {} for name in lines if lines[name] != over}
        for row in self._table.rows:
            runs: dict[str, Manifest | None] = {}
            for name, entries in studies.items():
                if (entry := self._entry_for(row, entries)).first_row is not row:
                    raise self._repeated(row, entry, "Remove one")
                for line, heading in lines.items() if not runs else ():
                    kernel = named_kernel(entry.problem.operation.digest, line)
                    figure = self._cells.measurement(row, heading)
                    runs[heading] = self._run(row, entry, kernel, [figure]) if figure else None
                if run := runs[lines[name]]:
                    baseline = runs.get(over or "")
                    entry.samples.append(Sample(run, baseline.digest if baseline else None))
        title = self._request.title
        return {
            f"{title}: {name}" if len(studies) > 1 else title: list(one.values())
            for name, one in studies.items()
        }

    def _entry_for(self, row: Row, entries: dict[str, _Entry]) -> _Entry:
        label, group = (self._cells.joined(row, name) for name in ("label", "group"))
        axes = {
            axis: self._cells.size(row, heading) for axis, heading in self._columns.axes.items()
        }
        sizes = " ".join(f"{axis}={size}" for axis, size in axes.items())
        heading = self._columns.one("problem")
        if not (label or axes or heading in row.cells):
            raise BadInput(
                f"{self._table.name}, {row.place} does not say which problem it is of. Fill that "
                "in, or give --column label=HEADER."
            )
        stem = self._request.path.stem.removesuffix("-performance")
        name = label or (stem if axes else f"row {row.number}")
        if not any(map(str.isalpha, name)):
            name = f"{self._request.publisher or stem} problem {name}"
        problem = self._codes.problem(row, heading, name.replace("/", " "), axes)
        if problem.why_not_runnable:
            self._remarks[
                f"Kept by name only, and so not rerunnable. {problem.why_not_runnable}"
            ] += 1
        label = (
            " ".join(filter(None, [label or (problem.operation.title if heading else ""), sizes]))
            or name
        )
        new = _Entry(shorten(label, 200), shorten(group, 100) or None, problem, row)
        entry = entries.setdefault(problem.workload.digest, new)
        if len(entries) > MAX_ENTRIES:
            raise BadInput(
                f"{self._table.name} has over {MAX_ENTRIES:,} problems or sizes. Split it."
            )
        if "label" in self._columns.named and (entry.label, entry.group) != (new.label, new.group):
            raise self._repeated(
                row, entry, "If their groups tell them apart, give --column label=GROUP,LABEL"
            )
        return entry

    def _labelled_apart(self, entries: list[_Entry]) -> list[_Entry]:
        first: dict[str, _Entry] = {}
        for entry in entries:
            if (other := first.setdefault(entry.label, entry)) is not entry:
                raise BadInput(
                    f"{self._table.name}: {other.first_row.place} and {entry.first_row.place} "
                    f"are two problems with the label {entry.label!r}. "
                    "Give --column label=HEADER,HEADER."
                )
        return entries

    def _repeated(self, row: Row, entry: _Entry, fix: str) -> BadInput:
        places = f"{entry.first_row.place} and {row.place}"
        return BadInput(f"{self._table.name}: {places} are of one problem and size. {fix}.")

    def _sample(self, row: Row, entry: _Entry) -> Sample | None:
        """None if the row has no kernel, or says nothing of it."""
        one = self._columns.one
        time, baseline = (self._cells.measurement(row, one(name)) for name in ("time", "baseline"))
        ratio = self._cells.ratio(row)
        figures = list(filter(None, [time, ratio]))
        if (heading := one("candidate")) in row.placeholders and figures:
            self._remarks["With a result, and a word such as None in place of its code"] += 1
        elif heading and heading not in row.cells:
            self._remarks[
                "With no kernel, and so not correct" + ", whatever their figures" * bool(figures)
            ] += 1
            return None
        is_correct = self._cells.is_correct(row, has_figures=bool(figures))
        if not figures and is_correct is None:
            self._remarks["With no result, and so not correct"] += 1
            return None
        problem, mode = entry.problem, self._request.mode
        kernel = self._codes.kernel(row, heading, problem, self._request.title)
        if is_correct is False:
            return Sample(self._run(row, entry, kernel, []), None)
        run = self._run(row, entry, kernel, figures or [_SAID_TO_BE_CORRECT])
        if not (time and baseline):
            if ratio:
                self._remarks[
                    f"With a claimed ratio, taken to be over {BASELINES[mode]} (--mode)"
                ] += 1
            return Sample(run, None)
        if ratio and abs(baseline["value"] / time["value"] / ratio["value"] - 1) > 0.05:
            self._remarks["With times that do not give the stated speed-up; the times count"] += 1
        operation = problem.operation.digest
        own = (
            kernelbench.implementation(operation, mode, problem.source)
            if problem.source
            else named_kernel(operation, f"The baseline of {self._request.title}")
        )
        return Sample(run, self._run(row, entry, own, [baseline]).digest)

    def _run(
        self, row: Row, entry: _Entry, implementation: Manifest, figures: list[Json]
    ) -> Manifest:
        """With no figures, it is one that the table calls wrong."""
        request, problem = self._request, entry.problem
        source = slug(request.publisher, 100) if request.publisher else "table"
        run = kernelbench.run(
            implementation=implementation,
            workload=problem.workload,
            protocol=self._protocol,
            environment=self._environment,
            fields={
                "status": RunStatus.PASSED if figures else RunStatus.INCORRECT_NUMERICAL,
                "observedAt": request.observed_at,
                "sourceNative": {"source": source, "benchmark": request.mode},
            }
            | ({"measurements": figures} if figures else {}),
        )
        parts = [
            problem.operation,
            implementation,
            problem.workload,
            self._protocol,
            self._environment,
        ]
        self._runs.append(ImportedRun(run, parts))
        return run

    def _listed(self, run: Manifest) -> Iterator[Listed]:
        request = self._request
        if request.publisher and request.observed_at:
            source = {"name": request.publisher} | ({"url": request.pin} if request.pin else {})
            stated = {"license": request.licence, "attribution": request.attribution}
            terms = {"source": source, "published": request.observed_at[:10]}
            yield Listed(
                run.digest,
                terms | {k: v for k, v in stated.items() if v},
                request.publisher,
                origin="The options",
            )


def _environment(card: str) -> Manifest:
    """`cpu` is this machine's, as a rerun here would name it."""
    if card.strip().lower() != "cpu":
        return kernelbench.environment(card)
    hardware = cards.cpu_hardware(cpu_model(), platform.machine())
    return named(Kind.ENVIRONMENT, {"hardware": hardware, "software": {}})
