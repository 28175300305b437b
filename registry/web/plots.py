"""Where a plot's marks go, in percent. Text is then never scaled, at any width of screen."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction

from registry.rules.evidence.metrics import Metrics
from registry.rules.evidence.verdict import BAND
from registry.rules.records.values import Value
from registry.tasks.reading.charts.chart import Axis, Chart, marks_on
from registry.tasks.reading.lists.groups import Record
from registry.tasks.reading.studies.entries import StudyEntry

BINS, MAX_DOTS = 30, 400


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def __call__(self, value: float) -> float:
        span = self.high - self.low
        return round(min(max(100 * (value - self.low) / span, 0), 100), 2) if span else 50.0


def from_zero(values: Sequence[Value | None]) -> Scale:
    """A bar's length must mean its value, so its axis starts at zero."""
    ends = [max(v.number, v.interval[1] if v.interval else 0) for v in values if v]
    return Scale(0, max([*ends, 0]) or 1)


def histogram(samples: Sequence[int]) -> list[tuple[float, float]]:
    """Each occupied bin's left edge and height."""
    scale = Scale(min(samples), max(samples))
    counts = Counter(min(int(scale(sample) * BINS / 100), BINS - 1) for sample in samples)
    tallest = max(counts.values())
    return [
        (round(100 * b / BINS, 2), round(100 * n / tallest, 2)) for b, n in sorted(counts.items())
    ]


def in_order(samples: Sequence[int]) -> list[tuple[float, float]]:
    """Each trial across and down. Of very many, the slowest of each stretch stands for it."""
    step = -(-len(samples) // MAX_DOTS)
    across, down = Scale(0, len(samples) - 1), Scale(max(samples), min(samples))
    return [(across(i), down(max(samples[i : i + step]))) for i in range(0, len(samples), step)]


def record_steps(records: Sequence[Record]) -> str:
    """The points of a line that steps at each record, in a square of 100."""
    times = [datetime.fromisoformat(record.observed).timestamp() for record in records]
    across, up = Scale(times[0], times[-1]), from_zero([record.value for record in records])
    edges = [*(0.97 * across(time) for time in times), 100]  # so that the last record has a width
    heights = (100 - up(record.value.number) for record in records)
    steps = zip(edges, edges[1:], heights, strict=False)
    return " ".join(f"{start:.2f},{y:.2f} {end:.2f},{y:.2f}" for start, end, y in steps)


def around_one(ratios: Sequence[float]) -> Scale:
    """Wide enough for the band and for every ratio up to twice the original."""
    reach = min(max([2.5 * float(BAND), *(1.1 * abs(ratio - 1) for ratio in ratios)]), 1)
    return Scale(1 - reach, 1 + reach)


@dataclass(frozen=True)
class LogScale:
    """A scale for speed-ups, between the powers of two that hold the least and the most."""

    low: int
    high: int

    @classmethod
    def around(cls, speed_ups: Sequence[Fraction]) -> "LogScale":
        powers = [math.log2(speed_up) for speed_up in speed_ups]
        return cls(math.floor(min([*powers, -1])), math.ceil(max([*powers, 1])))

    def __call__(self, speed_up: Fraction | float) -> float:
        return Scale(self.low, self.high)(math.log2(speed_up))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = math.ceil((self.high - self.low) / 6)
        powers = (power for power in range(self.low, self.high + 1) if power % step == 0)
        return [(self(2.0**power), f"{2.0**power:.3g}×") for power in powers]


def speed_up_scale(every: Sequence[Metrics]) -> LogScale:
    return LogScale.around([speed_up for metrics in every for speed_up in metrics.speed_ups or ()])


def fast_curve(metrics: Metrics, scale: LogScale) -> str:
    """The points of a line that steps down at each speed-up, in a square of 100."""
    ordered = sorted(metrics.speed_ups or ())
    heights = [round(100 - 100 * left / metrics.entries, 2) for left in range(len(ordered), -1, -1)]
    edges = [0, *map(scale, ordered), 100]
    steps = zip(edges, edges[1:], heights, strict=False)
    return " ".join(f"{start},{height} {end},{height}" for start, end, height in steps)


def speed_up_bars(
    entries: Sequence[StudyEntry], scale: LogScale
) -> list[tuple[StudyEntry, float, float]]:
    """Each entry that has a speed-up, the least first, with its bar's top and height from 1×."""
    ends = [(speed_up, entry) for entry in entries if (speed_up := entry.published.speed_up)]
    ends.sort(key=lambda pair: pair[0])
    return [
        (
            entry,
            round(100 - max(scale(speed_up), scale(1)), 2),
            round(max(abs(scale(speed_up) - scale(1)), 0.5), 2),
        )
        for speed_up, entry in ends
    ]


@dataclass(frozen=True)
class Ruler:
    """An axis of a chart, with its ticks."""

    axis: Axis
    scale: Scale
    ticks: list[tuple[float, str]]

    @classmethod
    def of(cls, axis: Axis, values: Sequence[float]) -> "Ruler":
        marks = marks_on(axis, values)
        ends = [axis.stretched(value) for value in (*values, *marks)]
        ruler = cls(axis, Scale(min(ends), max(ends)), [])
        return replace(ruler, ticks=[(ruler(mark), axis.text_of(mark)) for mark in marks])

    def __call__(self, value: float) -> float:
        return self.scale(self.axis.stretched(value))


def rulers(chart: Chart) -> tuple[Ruler, Ruler]:
    points = chart.points
    return Ruler.of(chart.x, [p.x for p in points]), Ruler.of(chart.y, [p.y for p in points])
