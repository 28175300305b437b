"""RFC 8785 bytes and their digests. To recompute one by hand:

curl -s "$PERMALINK/canonical.json" | sha256sum
"""

import re
from hashlib import sha256
from typing import Any

import orjson

_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
_OUTSIDE_BMP = re.compile(rb"[\xf0-\xf4]")
# Where orjson and RFC 8785 spell a number differently: 1.0, 1e-6 and 1e+16 against 1, 0.000001 and
# 10000000000000000; and orjson writes infinity as null. Each starts with a rare byte, for speed.
_WHOLE_FLOAT = re.compile(rb"\.0[],}]")
_MILLIONTH = re.compile(rb"-6[],}]")


def canonical(value: dict[str, Any] | list[Any]) -> bytes:
    """The RFC 8785 bytes: from orjson where that gives them, and else from the reference.

    A false alarm costs time only.

    Raises ValueError for what RFC 8785 cannot write.
    """
    try:
        data = orjson.dumps(value, option=_OPTIONS)
    except TypeError:
        return canonical_reference(value)
    if (
        _WHOLE_FLOAT.search(data)
        or _MILLIONTH.search(data)
        or b"null" in data
        or (b"+" in data and b"e+" in data)
        # RFC 8785 sorts keys by UTF-16 code unit, orjson by code point.
        or (not data.isascii() and _OUTSIDE_BMP.search(data))
    ):
        return canonical_reference(value)
    return data


def canonical_reference(value: dict[str, Any] | list[Any]) -> bytes:
    import rfc8785

    return rfc8785.dumps(value)


def digest_of(data: bytes) -> str:
    return "sha256:" + sha256(data).hexdigest()


def utf16_order(text: str) -> bytes:
    return text.encode("utf-16-be", "surrogatepass")
