"""What a chart shows. The site draws it as SVG, and `registry plot` with matplotlib."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from registry.rules.records.values import quantity


@dataclass(frozen=True)
class Axis:
    label: str
    kind: Literal["size", "time", "factor", "number", "names", "share"]
    is_logarithmic: bool = True
    names: Sequence[str] = ()  # of the positions 0, 1, 2 and so on

    def stretched(self, value: float) -> float:
        return math.log(value) if self.is_logarithmic else value

    def text_of(self, value: float) -> str:
        if self.kind == "names":
            return self.names[int(value)]
        if self.kind == "share":
            return f"{value:.0%}"
        if self.kind == "time":
            return re.sub(r"\.0+ |(\.[0-9]*?)0+ ", r"\1 ", quantity(value)) if value else "0"
        digits = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
        return digits + "×" * (self.kind == "factor")


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    about: str = ""
    is_marked: bool = False  # with the stretch of line that leads to it


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[Point]
    is_joined: bool = True
    has_dots: bool = True
    style: int | None = None  # from 1; by default, its place among the lines


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]

    @property
    def points(self) -> list[Point]:
        return [point for line in self.lines for point in line.points]


def marks_on(axis: Axis, shown: Sequence[float]) -> list[float]:
    """Ticks, few enough for a phone or a column. Sizes and commits are marked where they are."""
    values = sorted({*shown, *([1] if axis.kind in ("factor", "share") else [])})
    if axis.kind in ("size", "names"):
        marks = values[:1]
        whole = axis.stretched(values[-1]) - axis.stretched(values[0])
        for value in values[1:]:
            if axis.stretched(value) - axis.stretched(marks[-1]) > 0.24 * whole:
                marks.append(value)
        return marks
    if not axis.is_logarithmic:
        power = 10.0 ** math.floor(math.log10(values[-1] / 4))
        step = next(n * power for n in (1, 2, 5, 10) if 4 * n * power >= values[-1])
        return [n * step for n in range(math.ceil(values[-1] / step) + 1)]
    base = 2 if axis.kind == "factor" else 10
    low, high = math.floor(math.log(values[0], base)), math.ceil(math.log(values[-1], base))
    if base == 10 and high - low <= 2:
        steps = [n * 10.0**power for power in range(low, high + 1) for n in (1, 2, 5)]
        return [n for n in steps if values[0] / 2.5 < n < values[-1] * 2.5]
    stride = math.ceil((high - low) / 5) or 1
    return [float(base) ** n for n in range(low, high + 1) if n % stride == 0]
