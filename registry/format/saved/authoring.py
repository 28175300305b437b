"""What an author may write and a stored file may not: durations with units, and unsorted sets."""

import re
from fractions import Fraction
from typing import Any

from registry.format import manifest, schemas, strict_json
from registry.format.canonical import utf16_order
from registry.format.errors import Invalid
from registry.format.findings import Code, pointer_to
from registry.format.kinds import BY_NAME
from registry.format.manifest import Manifest
from registry.format.strict_json import Json

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_DURATION = re.compile(r"\s*([0-9]{1,20}(?:\.[0-9]{1,30})?)\s*(ns|us|µs|μs|ms|s)\s*")


def from_author(document: Any) -> Manifest:
    strict_json.check_values(document)
    name = document.get("kind") if isinstance(document, dict) else None
    if isinstance(name, str) and name in BY_NAME:
        document = _normalise(document, schemas.load(BY_NAME[name].folder), ())
    return manifest.from_document(document)


def _normalise(value: Any, schema: Json, path: tuple[object, ...]) -> Any:
    """The schema says where the durations and sets are. It judges everything else afterwards."""
    if schema.get("$ref") == "#/$defs/duration" and isinstance(value, str):
        return nanoseconds(value, pointer_to(path))
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        return {k: _normalise(v, fields.get(k, {}), (*path, k)) for k, v in value.items()}
    if not isinstance(value, list):
        return value
    if schema.get("uniqueItems") and all(isinstance(item, str) for item in value):
        return sorted(set(value), key=utf16_order)
    return [_normalise(v, schema.get("items", {}), (*path, i)) for i, v in enumerate(value)]


def nanoseconds(text: str, pointer: str) -> int:
    match = _DURATION.fullmatch(text)
    if not match:
        fix = 'Write a number with its unit, which is ns, us, ms or s, as in "0.769 ms".'
        raise Invalid.one(Code.SCHEMA, f"{text[:60]!r} is not a duration.", fix, pointer)
    exact = Fraction(match[1]) * _NANOSECONDS[match[2]]
    if exact.denominator != 1:
        message = f"{text!r} has a fraction of a nanosecond."
        raise Invalid.one(Code.SCHEMA, message, "Round it to whole nanoseconds.", pointer)
    return int(exact)
