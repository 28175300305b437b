"""How a query was read, to say so beside its answer."""

from dataclasses import dataclass

from registry.format.replies import reply
from registry.rules.questions.query import Query, shape_text
from registry.tasks.reading.lists.filters import Filters


@reply(
    "text words=query.words operation=query.operation dtypes=query.dtypes shapes=query.shapes "
    "axes=query.axes bounds filters=all_filters ignored=query.ignored"
)
@dataclass(frozen=True)
class Reading:
    """`ignored` has each part of the query that was not used, with the reason."""

    query: Query
    filters: Filters

    def __str__(self) -> str:
        query = self.query
        parts = [
            *([f"the words “{' '.join(query.typed_words)}”"] if query.words else []),
            *([f"operation {query.operation}"] if query.operation else []),
            *(f"dtype {dtype}" for dtype in query.dtypes),
            *(f"shape {shape_text(shape)}" for shape in query.shapes),
            *(f"{axis} = {size}" for axis, size in query.axes.items()),
            *self.bounds,
            *(f"{k} {v}" for k, v in [*query.filters.items(), *self.filters.given.items()]),
        ]
        return "; ".join(parts) or "everything"

    @property
    def text(self) -> str:
        return str(self)

    @property
    def bounds(self) -> list[str]:
        return list(map(str, self.query.bounds))

    @property
    def all_filters(self) -> dict[str, str]:
        return self.query.filters | self.filters.given
