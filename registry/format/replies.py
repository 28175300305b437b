"""A reply's class lists the fields of its JSON, and both that and its description follow from it.

    @reply("digest note_count observedAt=observed licence=code.licence **page")

- `note_count` is the attribute of that name, and is spelled `noteCount`.
- `observedAt=observed` gives the field another name than its attribute's.
- `code.licence` is an attribute's attribute, and is null where `code` is None.
- `**page` stands for all the fields of that attribute.

Programs rely on the fields: one may be added, and never changed or removed.
"""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from enum import Enum
from fractions import Fraction
from typing import Annotated, Any, NamedTuple, TypeVar

from registry.format.instants import instant

Class = TypeVar("Class", bound=type)
Digest = Annotated[str, "digest"]


class Field(NamedTuple):
    name: str | None  # None if it stands for the fields of its value
    path: list[str]


def reply(fields: str) -> Callable[[Class], Class]:
    def declare(cls: Class) -> Class:
        cls.reply_fields = list(map(_field, fields.split()))  # type: ignore[attr-defined]
        return cls

    return declare


def fields_of(cls: object) -> list[Field]:
    """None at all, unless it is a reply's class."""
    return getattr(cls, "reply_fields", [])


def to_json(value: object) -> Any:
    """The JSON form of a reply, or of plain values and collections that hold replies."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if fields := fields_of(type(value)):
        document: dict[str, Any] = {}
        for name, path in fields:
            part = to_json(_at(value, path))
            document |= {name: part} if name else part
        return document
    match value:
        case Mapping():
            return {to_json(key): to_json(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(to_json, value))
        case Enum():
            return value.value
        case Fraction():
            return float(value)
        case datetime():
            return instant(value)
        case date():
            return value.isoformat()
    raise TypeError(f"{type(value).__name__} is no reply")


def _field(text: str) -> Field:
    if text.startswith("**"):
        return Field(None, text[2:].split("."))
    name, _, path = text.partition("=")
    return Field(re.sub("_(.)", lambda part: part[1].upper(), name), (path or name).split("."))


def _at(value: object, path: list[str]) -> object:
    for attribute in path:
        value = None if value is None else getattr(value, attribute)
    return value
