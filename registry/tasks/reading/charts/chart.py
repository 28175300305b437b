"""What a chart shows. The site draws it as SVG, and `registry plot` with matplotlib."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from registry.rules.records.values import quantity


@dataclass(frozen=True)
class Axis:
    label: str
    kind: Literal["size", "time", "factor", "number", "names"]
    is_logarithmic: bool = True
    names: Sequence[str] = ()  # of the positions 0, 1, 2 and so on

    def text_of(self, value: float) -> str:
        if self.kind == "names":
            return self.names[int(value)]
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
