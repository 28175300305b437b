"""The spellings of a dtype, and which stored dtypes one stands for."""

import re
from collections.abc import Mapping

from registry.format.strict_json import Json
from registry.runner.contract.dtypes import CASTS, manifest_name

# `float` is left out: a stored `float` is of any width, and in a query it is a word.
_OTHER_NAMES = {cast: manifest_name(CASTS[cast]) for cast in ("half", "double", "bfloat16")}
_FLOAT = re.compile(r"^(?:float|f)(?=(?:4|8|16|32|64)(?:_|$))")
_KNOWN = re.compile(
    r"bf16|tf32|fp(4|8|16|32|64)(_e\dm\d\w*)?|e\dm\d\w*|(nv|mx)fp[48]|u?int(4|8|16|32|64)"
)


def named(text: str) -> str | None:
    """The usual spelling, if it is a dtype: `torch.bfloat16` is `bf16`."""
    usual = _usual(text)
    return usual if _KNOWN.fullmatch(usual) else None


def covers(asked: str, stored: str) -> bool:
    """`fp8` covers `fp8_e4m3` and `mxfp8`, and `e4m3` covers `fp8_e4m3fnuz`."""
    asked, stored = _usual(asked), _usual(stored)
    width, _, layout = stored.partition("_")
    is_layout = bool(re.match(r"e\dm\d", asked)) and layout.startswith(asked)
    return is_layout or asked in (stored, width, re.sub("^(nv|mx)", "", width))


def typed_scalars(numbers: Mapping[str, float]) -> Json:
    """A workload's `scalars`, where its source has plain Python numbers."""
    return {
        name: {"dtype": "int32" if isinstance(value, int) else "fp32", "value": value}
        for name, value in numbers.items()
    }


def _usual(text: str) -> str:
    plain = text.lower().removeprefix("torch.")
    return _OTHER_NAMES.get(plain) or _FLOAT.sub("fp", plain)
