"""The charts of studies, for a paper."""

from collections.abc import Sequence

from registry.format.errors import BadInput
from registry.format.paths import short
from registry.tasks.reading.charts.chart import Axis, Chart, Line, Point
from registry.tasks.reading.studies.report import StudyReport


def fast_curves(studies: Sequence[StudyReport]) -> Chart:
    """The share of all entries that passed with a speed-up above p, against p."""
    every = [_speed_ups(study) for study in studies]
    least, most = min(0.5, *(one[0] for one in every)), max(2, *(one[-1] for one in every))
    lines = []
    for study, ordered in zip(studies, every, strict=True):
        edges = [least / 1.1, *ordered, most * 1.1]
        shares = (left / len(study.entries) for left in range(len(ordered), -1, -1))
        steps = zip(edges, edges[1:], shares, strict=False)
        points = [Point(x, share) for start, end, share in steps for x in (start, end)]
        lines.append(Line(study.name, points, has_dots=False))
    return Chart(
        "fast_p", Axis("speed-up p", "factor"), Axis("entries faster than p", "share", False), lines
    )


def speed_ups(studies: Sequence[StudyReport]) -> Chart:
    lines = [
        Line(
            study.name,
            [Point(place, y) for place, y in enumerate(_speed_ups(study), 1)],
            is_joined=False,
        )
        for study in studies
    ]
    across = Axis("entries that passed, the least speed-up first", "number", is_logarithmic=False)
    return Chart("Speed-ups", across, Axis("speed-up", "factor"), lines)


def _speed_ups(study: StudyReport) -> list[float]:
    metrics = study.whole.published
    if not metrics.speed_ups:
        why = metrics.unavailable or metrics.partial or "no entry passed"
        raise BadInput(f"{short(study.digest)} has no speed-ups to draw: {why}. Try --sizes.")
    return sorted(map(float, metrics.speed_ups))
