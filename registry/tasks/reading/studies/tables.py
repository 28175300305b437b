"""A report as tables, whatever they are then written in. Each number knows what it links to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import median_low

from registry.format.text import count
from registry.rules.citing.quantities import (
    CORRECT,
    ENDS,
    ENTRIES,
    FAST,
    SPEED_UP,
    VALUE,
    Quantity,
)
from registry.rules.evidence import work
from registry.rules.evidence.agreement import Agreement
from registry.rules.evidence.metrics import AVERAGES, POLICY, THRESHOLDS, Metrics
from registry.rules.records.values import Value, decimals
from registry.rules.records.values import quantity as spelled
from registry.runner.contract.status import RunStatus
from registry.tasks.reading.studies.entries import StudyEntry
from registry.tasks.reading.studies.pairs import Paired
from registry.tasks.reading.studies.report import Part, SignersReruns, StudyReport, cards_of

NONE = "–"
METRIC_NAMES = (
    "Entries",
    "Correct",
    "Geomean",
    "Mean",
    "Median",
    *(f"{FAST}{p}" for p in THRESHOLDS),
)
ENTRY_COLUMNS = ("Entry", "Group", "Status", "Evidence", "Value", "Speed-up")
_PARTIAL = "An entry with no speed-up is not faster, and is not in the geomean."
_INTERVALS = "Low and high are the ends of a 95% bootstrap interval over the problems."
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
        **{name: factor(metrics.value(name)) for name in AVERAGES},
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
                names = [_group_name(group), *([study.name] if len(studies) > 1 else [])]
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


def _group_name(group: str | None) -> str:
    if group is None:
        return "All"
    return f"group {group}" if group.lower() == "all" else group


def interval_cells(study: StudyReport, part: Part) -> dict[str, list[Cell]]:
    """Each metric's value and the two ends of its interval, by its name."""

    def cell(metric: str, end: str, number: Fraction | None) -> Cell:
        text = (factor if metric in AVERAGES else share)(number)
        return (
            NONE
            if number is None
            else Figure(text, study.digest, Quantity(metric + end, group=part.group))
        )

    metrics = part.published
    return {
        name: [
            cell(name, end, number)
            for end, number in zip(
                ("", *ENDS), (metrics.value(name), *(ends or (None, None))), strict=True
            )
        ]
        for name, ends in metrics.intervals.items()
    }


def intervals_grid(studies: Sequence[StudyReport], *, in_full: bool = False) -> Grid:
    """Unless `in_full`, it is of whole studies, and has fast_p@k only for p = 1."""
    rows: list[list[Cell]] = []
    for study in studies:
        for part in (study.whole, *(study.groups.values() if in_full else ())):
            for name, cells in interval_cells(study, part).items():
                if in_full or "@" not in name or name.startswith(("pass@", "fast_1@")):
                    scope = [study.name] * (len(studies) > 1) + [part.group or "All"] * in_full
                    rows.append([*scope, name, *cells])
    head = ["Study"] * (len(studies) > 1) + ["Group"] * in_full + ["Metric"]
    return Grid([*head, "Value", "Low", "High"], rows, len(head), [_INTERVALS])


def pairs_grid(paired: Paired) -> Grid:
    """The times stand beside the speed-ups, since either side of one may be why they differ."""

    def cells(study: StudyReport, entry: StudyEntry) -> list[Cell]:
        value, speed_up = entry_cells(study, entry)
        baseline = entry.baseline_value
        is_plain = entry.status == RunStatus.PASSED and not entry.setback
        return [
            speed_up
            if is_plain
            else f"{speed_up.text}, {entry.standing}"
            if isinstance(speed_up, Figure)
            else status_of(entry),
            value,
            spelled(baseline.number, baseline.unit) if baseline else NONE,
        ]

    rows: list[list[Cell]] = []
    for pair in paired.pairs:
        sides = zip(cells(paired.first, pair.first), cells(paired.second, pair.second), strict=True)
        rows.append(
            [pair.first.label, factor(pair.ratio), *(cell for side in sides for cell in side)]
        )
    head = (f"{name} {place}" for name in ("Speed-up", "Value", "Baseline") for place in (1, 2))
    return Grid(["Entry", "Ratio", *head], rows, 1, list(_about_pairs(paired)))


def _about_pairs(paired: Paired) -> Iterator[str]:
    if ratio := paired.ratios.geomean:
        ends = (
            f", with a 95% interval of {' to '.join(map(factor, paired.interval))}"
            if paired.interval
            else ""
        )
        ratios = count(paired.ratios.entries, "ratio")
        yield f"Study 1 over study 2: the geomean of {ratios} is {factor(ratio)}{ends}."
    yield (
        f"Study 1 wins {paired.wins}, ties {paired.ties} (within 5%) and loses {paired.losses}"
        + f"; {paired.not_compared} cannot be compared" * bool(paired.not_compared)
        + "."
    )
    if paired.only_in_first or paired.only_in_second:
        first, second = len(paired.only_in_first), len(paired.only_in_second)
        yield f"Entries only in study 1: {first}; only in study 2: {second}."


def unpaired(paired: Paired) -> Iterator[tuple[str, str]]:
    for place, labels in ((1, paired.only_in_first), (2, paired.only_in_second)):
        if labels:
            yield f"only in study {place}", ", ".join(labels)


def entry_cells(study: StudyReport, entry: StudyEntry) -> tuple[Cell, Cell]:
    """Its value and its speed-up."""
    value: Cell = NONE
    speed_up: Cell = NONE
    if entry.value and entry.status == RunStatus.PASSED and entry.value.statistic != "claimed":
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
    if value and status == RunStatus.PASSED and value.statistic != "claimed":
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
        if not study.whole.published.sample_names:
            yield "pass@k", "unavailable: the study does not have every sample's outcome"
    if whole.samples:
        yield "samples", _about_samples(whole)
    if study.claimed_ratios:
        yield "claimed ratios", f"{study.claimed_ratios}, with no baseline's time behind them"
    if study.method:
        yield "method", study.method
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
        yield "audit note", f"{audit.text} ({listed(audit.labels)})" if audit.labels else audit.text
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


def _about_samples(part: Part) -> str:
    """What pass@k rests on. One run may stand for several samples, where their code is the same."""
    sizes = " to ".join(map(str, sorted({min(part.sample_counts), max(part.sample_counts)})))
    runs = {sample.run: sample for sample in part.samples}.values()
    levels = Counter(f"{one.evidence or one.status}{' (claimed)' * one.is_claimed}" for one in runs)
    evidence = ", ".join(f"{number} {level}" for level, number in sorted(levels.items()))
    return (
        f"{sum(part.sample_counts)} in all, {sizes} for each entry with a kernel; "
        f"they rest on {count(len(runs), 'distinct run')}: {evidence}"
    )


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
    if study.whole.samples:
        yield f"Samples: {_about_samples(study.whole)}."
    if study.claimed_ratios:
        yield f"Speed-ups that are claimed with no times: {study.claimed_ratios}."
    if study.method:
        yield "Its source's timing method is not the registry's."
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
