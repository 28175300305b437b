"""An object from one of FlashInfer-Trace's files, with its place there for an error to name."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import Any

from registry.format import schemas
from registry.format.errors import BadInput, Invalid
from registry.format.findings import pointer_to
from registry.format.strict_json import MAX_INTEGER, Json
from registry.format.text import printable, shorten


@dataclass(frozen=True)
class Document:
    values: Json
    origin: str  # the file, and the line if it has many objects
    path: tuple[object, ...] = ()

    @classmethod
    def of(cls, value: object, origin: str) -> "Document":
        if not isinstance(value, dict):
            raise BadInput(f"{origin} is not a JSON object. Check that it is the right file.")
        return cls(_as_strict_json(value), origin)

    def checked(self, schema: str) -> Json:
        """Its values, which are as schemas/flashinfer-<schema>.schema.json says."""
        if findings := schemas.explain(f"flashinfer-{schema}", self.values):
            within = pointer_to(self.path)
            raise Invalid(replace(one, pointer=within + one.pointer) for one in findings).at(
                self.origin
            )
        return self.values

    def inside(self, *path: str) -> "Document":
        return Document(reduce(getitem, path, self.values), self.origin, (*self.path, *path))

    def error(self, *path: object, problem: str) -> BadInput:
        pointer = printable(shorten(pointer_to((*self.path, *path)), 200))
        return BadInput(f"{self.origin}: {pointer} {problem}")


def is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= MAX_INTEGER)


def _as_strict_json(value: Any) -> Any:
    """Both dialects count null as absent, and write NaN and Infinity, which become text."""
    if isinstance(value, dict):
        return {key: _as_strict_json(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(_as_strict_json, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
