"""Draws charts with matplotlib: at a column's width, legible in grey, and the same bytes each
time."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

from registry.format.errors import CannotRun
from registry.format.text import one_line, shorten
from registry.tasks.reading.charts.chart import Axis, Chart, marks_on

# Each format, with what would otherwise differ from run to run.
FORMATS: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None, "Producer": None},
    "svg": {"Date": None},
    "png": {},
}
CREATOR = "kernel-registry"
_COLUMN, _PANEL, _LEGEND_LINE = 3.3, 2.0, 0.14  # inches
_SETTINGS = {
    "font.size": 8,
    "legend.fontsize": 7,
    "text.parse_math": False,  # a title is anyone's text
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": CREATOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.dpi": 300,
}
# Dashes, markers and lightness all differ, so colour is never needed.
_COLOURS = ("#000000", "#d55e00", "#0072b2", "#8fb339")
_DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)))
_MARKERS = "os^Dvx+*"


def drawn(charts: Sequence[Chart], form: str) -> bytes:
    """One panel for each, over one legend. They have the same lines."""
    try:
        import matplotlib.style
        from matplotlib.figure import Figure
    except ImportError as error:
        raise CannotRun("Figures need matplotlib: pip install 'kernel-registry[plot]'.") from error
    names = [textwrap.fill(shorten(one_line(line.name), 160), 56) for line in charts[0].lines]
    height = _PANEL * len(charts) + _LEGEND_LINE * sum(name.count("\n") + 1 for name in names)
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the font lacks some scripts
        figure = Figure(figsize=(_COLUMN, height), layout="constrained")
        panels = figure.subplots(len(charts), squeeze=False)[:, 0]
        handles = [_draw(panel, chart) for panel, chart in zip(panels, charts, strict=True)]
        figure.legend(handles[0], names, loc="outside lower left", frameon=False, handlelength=2.6)
        file = io.BytesIO()
        author = {"Software" if form == "png" else "Creator": CREATOR}
        figure.savefig(file, format=form, metadata=FORMATS[form] | author)
    return file.getvalue()


def _draw(panel: Any, chart: Chart) -> list[Any]:
    handles = []
    for place, line in enumerate(chart.lines):
        handles += panel.plot(
            [point.x for point in line.points],
            [point.y for point in line.points],
            color=_COLOURS[place % 4],
            linestyle=_DASHES[place % 4] if line.is_joined else "none",
            linewidth=1.1 if place < 4 else 2,
            marker=_MARKERS[place % 8] if line.has_dots else None,
            markersize=3.5 if len(line.points) < 40 else 2,
            markerfacecolor="none" if place % 2 else None,
            markeredgewidth=0.5,
        )
    for name, axis, values in (
        ("x", chart.x, [point.x for point in chart.points]),
        ("y", chart.y, [point.y for point in chart.points]),
    ):
        _set_axis(panel, name, axis, values)
    panel.minorticks_off()
    panel.grid(color="0.9", linewidth=0.5)
    return handles


def _set_axis(panel: Any, name: str, axis: Axis, values: list[float]) -> None:
    marks = marks_on(axis, values)
    panel.set(**{f"{name}scale": "log" if axis.is_logarithmic else "linear"})
    panel.set(**{f"{name}label": shorten(one_line(axis.label), 50)})
    getattr(panel, f"set_{name}ticks")(marks, list(map(axis.text_of, marks)))
    if axis.kind == "factor":
        (panel.axvline if name == "x" else panel.axhline)(1, color="0.5", linewidth=0.6, zorder=1.8)
