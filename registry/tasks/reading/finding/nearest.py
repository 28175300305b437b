"""The measured sizes that are closest to one that was not measured. Nothing is interpolated."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Literal

from registry.adapters.index import conditions
from registry.adapters.index.answers import CaseSizes, shapes_in
from registry.adapters.index.conditions import Condition
from registry.rules.questions.query import Query, Shape
from registry.tasks.reading.view import View

Side = Literal["below", "above"]


@dataclass(frozen=True)
class Neighbour:
    """A case that has all the sizes that were asked for, but one."""

    workload: str
    axis: str
    side: Side
    size: int
    query: Query  # that asks for it


def one_size_away(view: View, query: Query) -> Condition:
    """The runs of every neighbour. The index picks them, as any workload may be one."""
    exact = [conditions.with_axis(axis, size) for axis, size in query.axes.items()]
    comparable = [conditions.with_axis(axis) for axis in query.axes]
    for asked in dict.fromkeys(query.shapes):
        near = (
            stored
            for stored in view.queries.shapes_with_an_end_of(asked)
            if any(shape == asked or _only_difference(asked, shape) for shape in shapes_in(stored))
        )
        exact.append(conditions.with_shape(asked))
        comparable.append(conditions.with_shapes_among(near))
    return conditions.of_cases(*comparable, conditions.all_but_one(exact))


def along_one_axis(query: Query, cases: dict[str, CaseSizes]) -> list[Neighbour]:
    """The nearest sizes along the axis in which most of them differ."""
    by_axis = defaultdict(list)
    for workload, case in sorted(cases.items()):
        for neighbour in _as_neighbours(query, workload, case):
            by_axis[neighbour.axis].append(neighbour)
    return max((by_axis[axis] for axis in sorted(by_axis)), key=len, default=[])


def outwards(neighbours: list[Neighbour], side: Side) -> Iterator[list[Neighbour]]:
    """Size by size, the closest first. Cases of one size differ in what was not asked."""
    on_side = (one for one in neighbours if one.side == side)
    by_distance = sorted(on_side, key=attrgetter("size"), reverse=side == "below")
    return (list(cases) for _, cases in groupby(by_distance, attrgetter("size")))


def _as_neighbours(query: Query, workload: str, case: CaseSizes) -> Iterator[Neighbour]:
    def neighbour(axis: str, asked: int, size: int, asking: Query) -> Neighbour:
        side: Side = "below" if size < asked else "above"
        return Neighbour(workload, axis, side, size, asking)

    axes, shapes = case.axes, case.shapes
    other_axes = [axis for axis, size in query.axes.items() if axes.get(axis) != size]
    other_shapes = {shape for shape in query.shapes if shape not in shapes}
    if len(other_axes) + len(other_shapes) != 1:
        return
    for axis in (axis for axis in other_axes if axis in axes):
        asking = replace(query, axes=query.axes | {axis: axes[axis]})
        yield neighbour(axis, query.axes[axis], axes[axis], asking)
    for asked in other_shapes:
        for shape in shapes:
            if dimension := _only_difference(asked, shape):
                asking = replace(query, shapes=[shape if s == asked else s for s in query.shapes])
                sizes = asked[dimension - 1], shape[dimension - 1]
                yield neighbour(f"dimension {dimension}", *sizes, asking)


def _only_difference(asked: Shape, shape: Shape) -> int | None:
    """The dimension, counted from 1, if they differ in exactly one."""
    if len(shape) != len(asked):
        return None
    differing = [place + 1 for place, size in enumerate(shape) if size != asked[place]]
    return differing[0] if len(differing) == 1 else None
