"""A report as tables, whatever they are then written in. Each number knows what it links to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import median_low

from registry.format.text import count
from registry.rules.citing.quantities import (
    CORRECT,
    ENTRIES,
    FAST,
    GEOMEAN,
    SPEED_UP,
    VALUE,
    Quantity,
)
from registry.rules.evidence import work
from registry.rules.evidence.agreement import Agreement
from registry.rules.evidence.metrics import POLICY, THRESHOLDS, Metrics
from registry.rules.records.values import Value, decimals
from registry.rules.records.values import quantity as spelled
from registry.runner.contract.status import RunStatus
from registry.tasks.reading.studies.entries import StudyEntry
from registry.tasks.reading.studies.report import Part, SignersReruns, StudyReport, cards_of

NONE = "–"
METRIC_NAMES = ("Entries", "Correct", "Geomean", *(f"{FAST}{p}" for p in THRESHOLDS))
ENTRY_COLUMNS = ("Entry", "Group", "Status", "Evidence", "Value", "Speed-up")
_PARTIAL = "An entry with no speed-up is not faster, and is not in the geomean."
_FEW = 12  # labels that a remark lists


@dataclass(frozen=True)
class Figure:
    text: str
    study: str  # its digest
    quantity: Quantity


Cell = Figure | str


@dataclass(frozen=True)
class Grid:
    head: Sequence[str]
    rows: list[list[Cell]]
    text_columns: int  # these come first, and the numbers after them
    notes: Sequence[str] = ()


def factor(number: Fraction | None) -> str:
    return NONE if number is None else f"{decimals(number, 2)}×"


def share(number: Fraction | None) -> str:
    return NONE if number is None else f"{decimals(number * 100, 1)}%"


def metric_texts(metrics: Metrics) -> dict[str, str]:
    """Each metric's text by its quantity's name, in the order of METRIC_NAMES."""
    return {
        ENTRIES: str(metrics.entries),
        CORRECT: share(metrics.correct),
        GEOMEAN: factor(metrics.geomean),
        **{f"{FAST}{p}": share(metrics.fast(p)) for p in THRESHOLDS},
    }


def metric_cells(study: StudyReport, part: Part) -> list[Cell]:
    return [
        text if text == NONE else Figure(text, study.digest, Quantity(name, group=part.group))
        for name, text in metric_texts(part.published).items()
    ]


def metrics_grid(studies: Sequence[StudyReport]) -> Grid:
    """A row for each group, and one for all. Several studies stand together within each group."""
    rows: list[list[Cell]] = []
    groups = dict.fromkeys(name for study in studies for name in study.groups)
    for group in (*groups, None):
        for study in studies:
            if part := study.whole if group is None else study.groups.get(group):
                names: list[Cell] = [
                    "All"
                    if group is None
                    else f"group {group}"
                    if group.lower() == "all"
                    else group,
                    *([study.name] if len(studies) > 1 else []),
                ]
                rows.append([*names, *metric_cells(study, part)])
                if part.now:  # no link: a claim is judged by the figures as published
                    rows.append(
                        [
                            f"{names[0]}, as it stands now",
                            *names[1:],
                            *metric_texts(part.now).values(),
                        ]
                    )
    head = ["Group", *(["Study"] if len(studies) > 1 else [])]
    return Grid([*head, *METRIC_NAMES], rows, len(head), notes(studies))


def entry_cells(study: StudyReport, entry: StudyEntry) -> tuple[Cell, Cell]:
    """Its value and its speed-up."""
    value: Cell = NONE
    speed_up: Cell = NONE
    if entry.value and entry.status == RunStatus.PASSED:
        text = spelled(entry.value.number, entry.value.unit)
        value = Figure(text, study.digest, Quantity(VALUE, entry=entry.label))
    if claimed := entry.published.speed_up:
        speed_up = Figure(factor(claimed), study.digest, Quantity(SPEED_UP, entry=entry.label))
    return value, speed_up


def entries_grid(study: StudyReport) -> Grid:
    rows: list[list[Cell]] = []
    more = work.COLUMNS if any(entry.rates for entry in study.entries) else ()
    for entry in study.entries:
        texts = (entry.label, entry.group or "", status_of(entry), entry.evidence or NONE)
        rates = entry.rates.cells if entry.rates else [NONE] * len(more)
        rows.append([*texts, *entry_cells(study, entry), *rates])
    return Grid([*ENTRY_COLUMNS, *more], rows, 4)


def rerun_grids(reruns: SignersReruns) -> tuple[Grid, Grid]:
    """Claimed against observed: the metrics of the entries that were rerun, and each of those."""
    sides = {"claimed": reruns.claimed, "observed": reruns.observed}
    metrics: list[list[Cell]] = [
        [name, *metric_texts(side).values()] for name, side in sides.items()
    ]
    entries: list[list[Cell]] = [
        [
            entry.label,
            rerun.agreement,
            rerun.reason,
            _outcome(entry.status, entry.value),
            _outcome(rerun.status, rerun.value),
            factor(entry.published.speed_up),
            factor(rerun.score.speed_up),
        ]
        for entry, rerun in reruns.reruns
    ]
    head = ("Entry", "Rerun", "Why", "Claimed", "Observed", "Claimed speed-up", "Observed speed-up")
    return Grid(["Figures", *METRIC_NAMES], metrics, 1), Grid(head, entries, 3)


def tally(reruns: SignersReruns) -> str:
    agreeing, unsure, against = (reruns.count(agreement) for agreement in reversed(Agreement))
    left = len(reruns.not_rerun)
    return f"{agreeing} agree, {against} disagree, {unsure} inconclusive, {left} not rerun"


def _outcome(status: str, value: Value | None) -> str:
    if value and status == RunStatus.PASSED:
        return spelled(value.number, value.unit)
    return status.replace("_", " ")


def status_of(entry: StudyEntry) -> str:
    status = entry.status.replace("_", " ")
    return (
        f"{status}, {entry.setback.state}"
        if entry.setback and entry.setback.state != status
        else status
    )


def remarks(study: StudyReport) -> Iterator[tuple[str, str]]:
    """What must stand beside the metrics, each with its heading."""
    whole = study.whole
    if not study.standing.current:
        yield "standing", f"{study.standing}: {study.standing.reason}"
    yield from _provenance(study)
    if whole.published.unavailable:
        yield "unavailable", whole.published.unavailable
    if whole.published.partial:
        yield "partial", f"{whole.published.partial}. {_PARTIAL}"
    for state, entries in study.set_back.items():
        yield state, listed([entry.label for entry in entries])
    if whole.now and whole.now.unavailable:
        yield "unavailable now", whole.now.unavailable
    yield (
        "coverage",
        "; ".join(study.coverage) or f"{count(len(study.entries), 'workload')}, of no known suite",
    )
    if study.operations < len(study.entries):
        yield (
            "operations",
            f"its entries are shapes of {count(study.operations, 'operation')}",
        )
    if study.baselines:
        yield (
            "baselines",
            "; ".join(f"{number} over {name}" for name, number in study.baselines.items()),
        )
    if limited := [entry.rates for entry in study.entries if entry.rates and entry.rates.bound]:
        middle = median_low(rates.share or 0 for rates in limited)
        computing = sum(rates.bound == "compute" for rates in limited)
        yield (
            "speed of light",
            f"the median of {count(len(limited), 'run')} is at {decimals(100 * middle, 0)}% of its "
            f"limit; {computing} are bound by compute, and {len(limited) - computing} by memory",
        )
    if selection := study.manifest.spec.get("selection"):
        yield "selection", f"from up to {selection['samples']} samples: {selection['rule']}"
    if study.evidence:
        yield "evidence", _levels(study)
    if labels := [entry.label for entry in study.entries if entry.passed_over]:
        used = "each speed-up is over the baseline that was timed beside its run"
        yield "named baseline not used", f"{listed(labels)}: {used}"
    if number := study.not_timed_together:
        yield (
            "timed apart",
            f"for {count(number, 'speed-up')}, run and baseline were not timed together",
        )
    for code, labels in study.flagged.items():
        yield f"flag: {code.replace('_', ' ')}", listed(labels)
    if (left := whole.unflagged).entries < len(study.entries):
        yield (
            "without flagged",
            f"geomean {factor(left.geomean)}, over {left.entries} of {len(study.entries)}",
        )
    for audit in study.audits:
        yield "audit note", f"{audit.text} ({listed(audit.labels)})"
    yield "policy", POLICY


def _provenance(study: StudyReport) -> Iterator[tuple[str, str]]:
    if study.cards:
        yield "cards" if study.cards[1:] else "card", "; ".join(study.cards)
    if study.dates:
        yield "observed", " to ".join(study.dates)
    yield "author", f"{study.author} (name not verified)" if study.author else "not stated"
    signers = [f"{signer}, {role}: {count(n, 'run')}" for signer, role, n in study.signers]
    more = [f"and {len(signers) - _FEW:,} more"] if signers[_FEW:] else []
    yield "signers", "; ".join([*signers[:_FEW], *more]) or "none"


def _levels(study: StudyReport) -> str:
    return ", ".join(f"{number} {level}" for level, number in study.evidence.items())


def note(study: StudyReport) -> Iterator[str]:
    """The sentences that go under a table in a paper. They hold nobody's own text."""
    if not study.standing.current:
        yield f"This study was {study.standing.label}."
    for state, entries in study.set_back.items():
        yield f"Entries that are {state}: {len(entries)}."
    yield f"Evidence of the entries: {_levels(study) or 'none has a run'}."
    if study.whole.published.partial:
        yield f"Speed metrics are partial. {_PARTIAL}"
    if study.unsigned:
        yield f"Entries that rest on unsigned runs: {study.unsigned}."
    if study.whole.best_of:
        yield f"Each entry is the best of up to {study.whole.best_of} samples."
    if study.not_timed_together:
        yield f"Speed-ups whose sides were timed apart: {study.not_timed_together}."
    if study.cards[1:]:
        yield f"Its runs are on {len(study.cards)} different cards."


def notes(studies: Sequence[StudyReport]) -> list[str]:
    """The notes under a table of studies, which name each by its place there."""
    if len(studies) == 1:
        return list(note(studies[0]))
    numbered = enumerate(studies, start=1)
    lines = [f"Study {place}: {line}" for place, study in numbered for line in note(study)]
    if len(cards_of(entry for study in studies for entry in study.entries)) > 1:
        lines.append("These results are not all from one card.")
    return lines


def listed(labels: list[str]) -> str:
    return ", ".join(labels) if len(labels) <= _FEW else f"{len(labels):,} entries"
