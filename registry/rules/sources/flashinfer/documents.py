"""Reads the fields of a user's JSON object, with errors that name the file and the place."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

from registry.format.errors import BadInput
from registry.format.findings import pointer_to
from registry.format.strict_json import MAX_INTEGER, Json
from registry.format.text import printable, shorten

T = TypeVar("T")
_CALLED = {str: "text", bool: "true or false", list: "a list", dict: "an object"}


@dataclass(frozen=True)
class Fields:
    """A field that is null counts as absent, as it does in both dialects."""

    values: Json
    origin: str  # the file, and the line if it has many objects
    path: tuple[object, ...] = ()

    @classmethod
    def of(cls, document: object, origin: str) -> "Fields":
        if not isinstance(document, dict):
            raise BadInput(f"{origin} is not a JSON object. Check that it is the right file.")
        return cls(document, origin)

    def error(self, name: str, problem: str) -> BadInput:
        pointer = printable(shorten(pointer_to((*self.path, name)), 200))
        return BadInput(f"{self.origin}: {pointer} {problem}")

    def has(self, name: str) -> bool:
        return self.values.get(name) is not None

    def get(self, name: str, kind: type[T], default: T | None = None) -> T:
        value = self.values[name] if self.has(name) else default
        if not isinstance(value, kind):
            fault = "is of another type" if self.has(name) else "is missing"
            raise self.error(name, f"{fault}. Give {_CALLED[kind]}.")
        return value

    def text(self, name: str) -> str:
        if not (value := self.get(name, str)).strip():
            raise self.error(name, "is empty. Give some text.")
        if any("\ud800" <= character <= "\udfff" for character in value):
            raise self.error(name, "has half of a surrogate pair. Write the whole character.")
        return value

    def texts(self, name: str) -> list[str]:
        items = self.inside_list(name, default=[])
        return [items.text(place) for place in items.values]

    def size(self, name: str) -> int:
        value = self.values.get(name)
        if type(value) is float and value.is_integer():  # JSON has one kind of number
            value = int(value)
        if type(value) is not int or not 0 <= value <= MAX_INTEGER:
            raise self.error(name, "is not a size. Give a whole number from zero.")
        return value

    def number(self, name: str) -> int | float:
        if not is_number(value := self.values.get(name)):
            raise self.error(name, "is not a number. Give a finite one.")
        assert isinstance(value, int | float)
        return value

    def choice(self, name: str, allowed: tuple[str, ...]) -> str:
        if (value := self.get(name, str)) not in allowed:
            raise self.error(name, f"is {shorten(value, 50)!r}. Use one of {', '.join(allowed)}.")
        return value

    def inside(self, name: str, default: Json | None = None) -> "Fields":
        return Fields(self.get(name, dict, default), self.origin, (*self.path, name))

    def inside_list(self, name: str, default: list[Any] | None = None) -> "Fields":
        """Its items, by their places."""
        items = {str(place): item for place, item in enumerate(self.get(name, list, default))}
        return Fields(items, self.origin, (*self.path, name))


def is_number(value: Any) -> bool:
    if type(value) is int:
        return abs(value) <= MAX_INTEGER
    return type(value) is float and math.isfinite(value)
