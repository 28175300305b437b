"""Reads a question as people type it, such as `softmax on h100 bfloat16 64x4096`."""

import re
from dataclasses import dataclass, field
from itertools import permutations

from registry.format.errors import BadInput
from registry.rules.questions.vocabulary import FILLER, name_key, shortened, words_in
from registry.rules.records import dtypes

MAX_LENGTH, MAX_WORDS = 500, 12
_AXES_IN_A_NAME = 4
_VERSUS = ("vs", "vs.", "versus", "against")
# A key, and the filter that it sets.
_FILTERS = {
    **dict.fromkeys(("card", "gpu", "hardware"), "card"),
    **dict.fromkeys(("licence", "license"), "licence"),
    **dict.fromkeys(("language", "lang"), "language"),
    **dict.fromkeys(("code", "source_available"), "code"),
    **{name: name for name in ("family", "mode", "status", "evidence", "trust", "source")},
}
_NOT_RECORDED = ("arch", "cuda", "layout", "framework", "model", "installable")
EITHER = " or "  # between several cards
YES, NO = ("yes", "true", "1"), ("no", "false", "0")

_SPACED_SIGN = re.compile(r"(?<=\w) ?(<=|>=|=|<|>) ?(?=\d)")
_SPACED_TIMES = re.compile(r"(?<=\d) ?[x×] ?(?=\d)")
_COUNTED_CARD = re.compile(r"(?i)(?<!\S)([0-9]{1,5}) ?[x×] ?(?=[a-z]{1,2}[0-9])")
_TOKEN = re.compile(r'(?:\[[^\]]*\]|"[^"]*"|\S)+')
_KEYED = re.compile(r"([a-z_][a-z0-9_]*)(<=|>=|[:=<>])(.+)")
_SIZE = "[0-9]{1,15}"
_SHAPE = re.compile(rf"{_SIZE}(x{_SIZE})+|\[ ?{_SIZE}( ?[,x] ?{_SIZE})* ?\]")
_VARIANT = r"pcie|sxm\d?|nvl|\d+gb|hbm3e?"
_CARD = re.compile(
    rf"(g?[bh][1-8]00|h20|a(10g?|30|40|100|800)|l4|l40s?|t4|v100|mi\d{{3}}x)(-({_VARIANT}))*"
)
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Bound:
    """A limit on a serving metric, such as `ttft_ms<=2000`."""

    metric: str
    sign: str
    limit: float

    def __str__(self) -> str:
        return f"{self.metric}{self.sign}{self.limit:f}".rstrip("0").rstrip(".")

    def admits(self, value: float) -> bool:
        return value <= self.limit if self.sign == "<=" else value < self.limit


@dataclass
class Query:
    words: list[str] = field(default_factory=list)
    operation: str | None = None  # a name or a digest, given with op:
    dtypes: list[str] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    axes: dict[str, int] = field(default_factory=dict)
    bounds: list[Bound] = field(default_factory=list)
    filters: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)  # each part that was not used, with why
    # A bare dtype, shape or card may also be part of a name, as in "FP8 GEMM" or "conv 3x3".
    as_typed: dict[str | Shape, str] = field(default_factory=dict)
    phrase: list[str] = field(default_factory=list)  # the words, with such dtypes and shapes
    versus: int | None = None  # how many of the words stand before a "vs"

    @property
    def typed_words(self) -> list[str]:
        after = ["vs", *self.words[self.versus :]] if self.versus else []
        return [*self.words[: self.versus], *after]

    @property
    def name_keys(self) -> list[str]:
        """An operation with one of these is what the query names exactly."""
        keys = [key for words in (self.phrase, self.words) if (key := name_key(" ".join(words)))]
        # Some names end in their constant axes, as gemm_n4096_k4096 does.
        axes = [name_key(f"{axis}{size}") for axis, size in self.axes.items()][:_AXES_IN_A_NAME]
        endings = ["".join(some) for n in range(len(axes) + 1) for some in permutations(axes, n)]
        return [key + ending for key in keys for ending in endings]

    def __str__(self) -> str:
        """A query that is read in the same way."""
        keyed = {"op": self.operation} | self.filters
        parts = [
            *self.typed_words,
            *(self.as_typed.get(dtype, f"dtype:{dtype}") for dtype in self.dtypes),
            *(f"[{','.join(map(str, shape))}]" for shape in self.shapes),
            *(f"{axis}={size}" for axis, size in self.axes.items()),
            *map(str, self.bounds),
            *(f"{key}:{_quoted(value)}" for key, value in keyed.items() if value),
        ]
        return " ".join(parts)


def shape_text(shape: Shape | list[int]) -> str:
    return "x".join(map(str, shape))


def parse(text: str) -> Query:
    if len(text) > MAX_LENGTH:
        raise BadInput(f"A query has at most {MAX_LENGTH} characters. Shorten it.")
    text = _SPACED_TIMES.sub("x", _SPACED_SIGN.sub(r"\1", " ".join(text.split())))
    text = _COUNTED_CARD.sub(r"accelerators=\1 ", text)
    tokens = [re.sub(r"(?<=.)(?:['’]s)?[,;?!]*$", "", token) for token in _TOKEN.findall(text)]
    meaningful = [token for token in tokens if token.lower() not in FILLER]
    query = Query()
    for token in meaningful or tokens:
        keyed = _KEYED.fullmatch(token.lower())
        if token.lower() in _VERSUS and not query.versus:
            query.versus = len(query.words) or None
        elif not (keyed and _read_keyed(query, keyed[1], keyed[2], keyed[3].strip('"'))):
            _read_bare(query, token.lower())
    sides = [
        shortened(query.words[: query.versus or 0]),
        shortened(query.words[query.versus or 0 :]),
    ]
    query.words, query.phrase = [*sides[0], *sides[1]], shortened(query.phrase)
    query.versus = len(sides[0]) if all(sides) else None
    if unused := words_in(" ".join(query.words))[MAX_WORDS:]:
        query.ignored.append(f"{' '.join(unused)}: only the first {MAX_WORDS} words count.")
    return query


def _read_bare(query: Query, token: str) -> None:
    if _CARD.fullmatch(token):
        earlier = [query.filters["card"]] if "card" in query.as_typed else []
        if earlier:
            del query.filters["card"]
        _set(query, "card", EITHER.join([*earlier, token.replace("-", " ")]))
        query.as_typed["card"] = token
        return
    if "card" in query.as_typed and re.fullmatch(_VARIANT, token):
        query.filters["card"] += f" {token}"
        return
    if token == "or":
        if "card" not in query.as_typed:
            query.ignored.append("or: a run must have every word. Ask for each alone.")
        return
    query.phrase.append(token)
    if dtype := dtypes.named(token):
        query.dtypes.append(dtype)
        query.as_typed[dtype] = token
    elif _SHAPE.fullmatch(token):
        query.shapes.append(_shape(token))
        query.as_typed |= {} if token.startswith("[") else {_shape(token): token}
    else:
        query.words.append(token)


def _read_keyed(query: Query, key: str, sign: str, value: str) -> bool:
    """False if this is no filter, as with a colon in a title."""
    typed = f"{key}{sign}{value}"
    if sign not in (":", "="):
        if "<" in sign and key.endswith("_ms") and re.fullmatch(rf"{_SIZE}(\.[0-9]+)?", value):
            query.bounds.append(Bound(key, sign, float(value)))
        else:
            query.ignored.append(f"{typed}: a size cannot be a range. Give one, such as m=128.")
    elif key in ("op", "operation"):
        _report_if_replaced(query, "operation", query.operation, value)
        query.operation = value
    elif key == "dtype":
        query.dtypes.append(dtypes.named(value) or value)
    elif key == "shape" and (_SHAPE.fullmatch(value) or re.fullmatch(_SIZE, value)):
        query.shapes.append(_shape(value))
    elif key == "shape":
        query.ignored.append(f"{typed}: write a shape as 64x4096 or [64, 4096].")
    elif key in _FILTERS:
        _set(query, "code" if key == "source" and value in YES + NO else _FILTERS[key], value)
    elif key in _NOT_RECORDED:
        query.ignored.append(f"{typed}: there is no filter by {key}.")
    elif re.fullmatch(_SIZE, value):
        _report_if_replaced(query, key, query.axes.get(key), int(value))
        query.axes[key] = int(value)
    else:
        return False
    return True


def _set(query: Query, name: str, value: str) -> None:
    _report_if_replaced(query, name, query.filters.get(name), value)
    query.filters[name] = value


def _report_if_replaced(query: Query, name: str, earlier: object, value: object) -> None:
    if earlier not in (None, value):
        query.ignored.append(f"{earlier}: a query has one {name}, and the last one counts.")


def _shape(text: str) -> Shape:
    return tuple(map(int, re.findall("[0-9]+", text)))


def _quoted(value: str) -> str:
    return f'"{value}"' if " " in value else value
