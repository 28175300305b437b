"""JSON with one meaning: UTF-8, no duplicate keys, and only values that RFC 8785 can write."""

import json
import math
import re
from typing import Any

import jiter

from registry.format import effort
from registry.format.errors import Invalid
from registry.format.findings import Code, pointer_to

Json = dict[str, Any]

MAX_DEPTH = 32
MAX_INTEGER = 2**53 - 1
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_fast(data: bytes) -> Any:
    """Syntax only: the caller still owes `check_values`, or something as strict."""
    try:
        return jiter.from_json(
            data, catch_duplicate_keys=True, allow_inf_nan=False, cache_mode="keys"
        )
    except ValueError as error:
        raise too_deep() if "recursion" in str(error) else _not_json(error) from error


def parse_reference(data: bytes) -> Any:
    """`parse_fast` again, through the standard library."""
    try:
        return json.loads(data.decode(), object_pairs_hook=unique_keys)
    except RecursionError as error:
        raise too_deep() from error
    except ValueError as error:
        raise _not_json(error) from error


def loads(data: bytes) -> Any:
    value = parse_fast(data)
    check_values(value)
    return value


def dumps(value: object) -> bytes:
    """The stored form: indented, in the order given, with a final newline."""
    return (json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()


def unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    result: Json = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"duplicate key {json.dumps(key)}")
        result[key] = value
    return result


def check_values(value: object, path: tuple[object, ...] = ()) -> None:
    if isinstance(value, dict | list):
        effort.check()
        if len(path) >= MAX_DEPTH:
            raise too_deep()
        if isinstance(value, dict) and _SURROGATE.search(names := "".join(map(str, value))):
            check_values(names, path)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            # Nearly all values are one of these, and need no call.
            small = type(item) is int and abs(item) <= MAX_INTEGER
            if not (small or (type(item) is str and item.isascii())):
                check_values(item, (*path, key))
        return
    if isinstance(value, float) and not math.isfinite(value):
        problem, fix = "This number is not finite.", "Write a finite number, or leave it out."
    elif isinstance(value, int) and abs(value) > MAX_INTEGER:
        problem, fix = "This integer is beyond ±(2^53 − 1).", "Use a larger unit."
    elif isinstance(value, str) and _SURROGATE.search(value):
        problem, fix = "This text has half of a surrogate pair.", "Write the whole character."
    else:
        return
    raise Invalid.one(Code.INVALID_JSON, problem, fix, pointer_to(path))


def too_deep() -> Invalid:
    return Invalid.one(
        Code.INVALID_JSON,
        f"It nests more than {MAX_DEPTH} levels deep.",
        "No manifest needs that; check that this is the right file.",
    )


def _not_json(error: ValueError) -> Invalid:
    return Invalid.one(
        Code.INVALID_JSON,
        f"It is not strict JSON: {error}.",
        "Use UTF-8 with no BOM, comments or repeated keys.",
    )
