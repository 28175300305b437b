"""How a query was read, to say so beside its answer."""

from dataclasses import dataclass

from registry.rules.questions.query import Query, shape_text
from registry.tasks.reading import found_replies
from registry.tasks.reading.lists.filters import Filters


@dataclass(frozen=True)
class Reading:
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
            *map(str, query.bounds),
            *(f"{k} {v}" for k, v in [*query.filters.items(), *self.filters.given.items()]),
        ]
        return "; ".join(parts) or "everything"

    def to_json(self) -> found_replies.ReadingJson:
        query = self.query
        return {
            "text": str(self),
            "words": query.words,
            "operation": query.operation,
            "dtypes": query.dtypes,
            "shapes": [list(shape) for shape in query.shapes],
            "axes": query.axes,
            "bounds": list(map(str, query.bounds)),
            "filters": query.filters | self.filters.given,
            "ignored": query.ignored,
        }
