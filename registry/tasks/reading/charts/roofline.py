"""How far the best run of each counted workload is from a card's limit."""

from dataclasses import dataclass

from registry.adapters.index.conditions import COUNTED, Where
from registry.format.errors import BadInput
from registry.format.replies import Digest, reply
from registry.format.text import slug
from registry.rules.evidence.levels import Level
from registry.rules.evidence.work import NOT_COUNTED, Rates
from registry.rules.records.values import Value
from registry.runner.contract.cards import DataSheet, data_sheets
from registry.tasks.reading.charts.chart import Axis, Chart, Line, Point
from registry.tasks.reading.charts.results import Timed, ranked_times
from registry.tasks.reading.lists import overview
from registry.tasks.reading.record.rates import rates_of
from registry.tasks.reading.view import View

QUICK_RUNS = 2000
_MAX_DOTS = 1000
_UNIT_NAMES = {"half": "fp16 and bf16", "tf32": "TF32"}


@reply("digest title value evidence disputed work=rates.work speedOfLight=rates")
@dataclass(frozen=True)
class Room:
    """The best run of one workload."""

    digest: Digest
    title: str
    value: Value | None
    evidence: Level
    disputed: bool
    rates: Rates

    @property
    def label(self) -> str:
        return self.evidence.label(disputed=self.disputed)


@reply("card problems caveat")
@dataclass(frozen=True)
class Roofline:
    """`problems` have the verified first, and then the most room."""

    card: str
    sheet: DataSheet
    problems: list[Room]
    caveat: str = NOT_COUNTED

    @property
    def chart(self) -> Chart | None:
        """A workload with no counted FLOPs has no place on it."""
        dots: dict[str, list[Point]] = {}
        for one in self.problems[:_MAX_DOTS]:
            rates, work = one.rates, one.rates.work
            if work.flops and work.bytes and rates.tflops and rates.precision:
                point = Point(work.flops / work.bytes, rates.tflops, f"{one.title}: {rates}")
                dots.setdefault(rates.precision, []).append(point)
        if not dots:
            return None
        intensities = [point.x for points in dots.values() for point in points]
        slope, lines = self.sheet.bandwidth_gb_s / 1000, []
        for style, (unit, points) in enumerate(sorted(dots.items()), 1):
            name, ridge = _UNIT_NAMES.get(unit, unit), self.sheet.tflops[unit] / slope
            corners = min(*intensities, ridge / 2), ridge, max(*intensities, 2 * ridge)
            roof = [Point(x, slope * min(x, ridge)) for x in corners]
            lines.append(Line(f"limit in {name}", roof, has_dots=False, style=style))
            lines.append(Line(f"runs in {name}", points, is_joined=False, style=style))
        return Chart(
            "Roofline", Axis("FLOPs for each byte", "number"), Axis("TFLOP/s", "number"), lines
        )


def of_card(view: View, name: str) -> Roofline | None:
    """`name` is a card's slug. None unless its peaks are known."""
    if (sheet := _sheet_of(view, name)) is None:
        return None
    card = overview.card_names(view, name)[0]
    return view.remembered(("roofline", card), lambda: Roofline(card, sheet, _rooms(view, name)))


def is_slow(view: View, name: str) -> bool:
    """Whether the card has a roofline, of too many runs for a list page to wait for it."""
    has_peaks = _sheet_of(view, name) is not None
    return has_peaks and view.queries.count(_counted_runs(view, name)) > QUICK_RUNS


def asked_for(view: View, words: str) -> Roofline:
    card = overview.card_called(view, words)
    if not (roofline := of_card(view, slug(card))):
        raise BadInput(
            f"The peaks of {card} are not known. Name one of: {'; '.join(data_sheets())}."
        )
    return roofline


def _sheet_of(view: View, name: str) -> DataSheet | None:
    return data_sheets().get(overview.card_names(view, name)[0])


def _counted_runs(view: View, name: str) -> Where:
    return overview.on_card(view, name).also(COUNTED)


def _rooms(view: View, name: str) -> list[Room]:
    best: dict[tuple[str, str | None], tuple[Timed, Rates]] = {}
    for one in ranked_times(view, _counted_runs(view, name)):
        if (rates := rates_of(view, one.run)) and rates.share:
            best.setdefault((rates.work.record, rates.precision), (one, rates))
    ordered = sorted(
        best.values(),
        key=lambda pair: (pair[0].assessed.precedence, pair[1].share, pair[0].run.digest),
    )
    return [
        Room(
            one.run.digest,
            one.run.title,
            one.run.value,
            one.assessed.level,
            one.assessed.disputed,
            rates,
        )
        for one, rates in ordered
    ]
