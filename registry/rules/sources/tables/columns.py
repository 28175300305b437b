"""What each column of a table means, and in which unit. Neither is ever guessed."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from registry.format.errors import BadInput
from registry.format.saved.rows import Rows, is_a_number
from registry.format.text import shorten
from registry.rules.records.values import NANOSECONDS_IN
from registry.runner.conventions.definitions import token

# Each name, with words of a heading that suggest it. Any other name is an axis.
NAMES = {
    "label": "^(name|id|task_id|problem_id|problem_name|task|op)$",
    "group": "level|category",
    "problem": "ref.*(code|src)|^reference$",
    "candidate": "(custom|kernel|generated|solution).*(code|src)|^(kernel|code)$",
    "speedup": "speed.?up|score|ratio",
    "baseline": "base|^ref.*(time|ms|us)|torch|eager",
    "time": "time|latency|_(ms|us|ns)$",
    "correct": "correct|pass",
}
_VALUES = ("speedup", "time", "correct")
_RATES = {
    **{f"{prefix}b/s": f"{prefix}b_s" for prefix in ("m", "g", "t", "gi")},
    **{f"{prefix}bps": f"{prefix}b_s" for prefix in "gt"},
    **{f"{prefix}flop{end}": f"{prefix}flop_s" for prefix in "gt" for end in ("s", "/s", "s/s")},
}
_TIMES = {"ns": "ns", "us": "us", "μs": "us", "ms": "ms", "s": "s", "sec": "s", "seconds": "s"}
_TIMES |= {"nanoseconds": "ns", "microseconds": "us", "milliseconds": "ms"}
_ANOTHER_MEASURE = re.compile(r".+/.+|%|x|speedup|[kmg]i?b|bytes|cycles|minutes|hours")
_LINE = re.compile(r"(.+?) \((.*)\)")  # as perf_report heads one


def unit_named(text: str) -> str | None:
    """As a manifest spells it."""
    return (_TIMES | _RATES).get(text.strip().casefold())


def unit_in(heading: str) -> str | None:
    """As in `time_ms`, `Time (s)` or `triton_gb_s`. In `rows/s` and `rows_s` there is none."""
    return next(filter(None, map(unit_named, reversed(_words(heading)[1:]))), None)


def _words(heading: str) -> list[str]:
    """A rate is one word, however it is written. A last `s` is one too, unless it ends a time."""
    text = re.sub(r"(time|latency) ?/", r"\1 ", heading.casefold().replace("_", " "))
    text = re.sub(r" ?/ ?| per ", "/", text.replace("speed-up", "speedup"))
    text = re.sub(r"(?<=\w)(?<!time)(?<!latency)(?<!baseline)(?<! in) (s|sec)\b", "/s", text)
    return re.findall(r"(?:[^\W_]|/)+|%", re.sub(r"/sec(ond)?\b", "/s", text))


@dataclass(frozen=True)
class Columns:
    """Each holds headings."""

    named: Mapping[str, Sequence[str]]
    axes: Mapping[str, str]
    lines: Mapping[str, str]  # of a wide table: each implementation's column, by its name
    unused: list[str]

    def one(self, name: str) -> str | None:
        return next(iter(self.named.get(name, ())), None)


def columns_of(table: Rows, asked: Sequence[tuple[str, str]]) -> Columns:
    """`asked` is each name with what stood after its =."""
    named: dict[str, Sequence[str]] = {}
    for name, given in asked:
        headings = _headings(table, given)
        if name in named or (headings[1:] and name not in ("label", "group")):
            raise BadInput(
                f"--column {name} names several columns. Only label and group take that."
            )
        named[name] = headings
    taken = {heading for headings in named.values() for heading in headings}
    for heading in (one for one in table.headings if one not in taken):
        if (own := _own_name(heading)) and own not in named:
            named[own] = [heading]
    axes = {token(name): named.pop(name)[0] for name in list(named) if name not in NAMES}
    lines: dict[str, str] = {}
    if not named.keys() & set(_VALUES):
        axes, lines = _as_a_wide_table(table, axes, named)
    elif "baseline" in named and "time" not in named:
        raise BadInput(
            f"{table.name} has a baseline's time and no other. Give --column time=HEADER."
        )
    used = {*axes.values(), *lines.values(), *(one for many in named.values() for one in many)}
    return Columns(named, axes, lines, [one for one in table.headings if one not in used])


def unit_of(table: Rows, heading: str, flag: str | None, *, is_a_time: bool) -> str | None:
    """From the heading or the flag. None leaves it to each cell."""
    stated = unit_in(heading)
    is_in_minutes = heading.casefold().endswith("(min)")
    if not stated and (is_in_minutes or any(map(_ANOTHER_MEASURE.fullmatch, _words(heading)))):
        raise BadInput(
            f"{table.name}: {heading} is neither a time from ns to s nor a throughput such as GB/s "
            "or TFLOPS. Convert that column, or leave it out."
        )
    if stated and flag and stated != flag:
        raise BadInput(f"{table.name}: {heading} states another unit than --unit. Leave that out.")
    if is_a_time and (unit := stated or flag) and unit not in NANOSECONDS_IN:
        raise BadInput(
            f"{table.name}: {heading} is a throughput, which is not a time. Map a column of times "
            "or of speed-ups; or for a table of sizes and throughputs, map only the sizes."
        )
    return stated or flag


def _headings(table: Rows, given: str) -> list[str]:
    by_case = {one.casefold(): one for one in table.headings}
    by_case |= {
        match[1].casefold(): one for one in table.headings if (match := _LINE.fullmatch(one))
    } | by_case
    parts = [given] if given.casefold() in by_case else [part.strip() for part in given.split(",")]
    for part in parts:
        if part.casefold() not in by_case:
            raise BadInput(f"{table.name} has no column {shorten(part, 60)!r}. {_listed(table)}")
    return [part if part in table.headings else by_case[part.casefold()] for part in parts]


def _own_name(heading: str) -> str | None:
    first, *rest = _words(heading.casefold().replace("correctness", "correct")) or [""]
    has_only_a_unit = first in ("time", "baseline") and len(rest) == 1 and unit_named(rest[0])
    return first if first in NAMES and (has_only_a_unit or rest in ([], ["x"])) else None


def _as_a_wide_table(
    table: Rows, axes: dict[str, str], named: Mapping[str, Sequence[str]]
) -> tuple[dict[str, str], dict[str, str]]:
    """Sizes first, and then a column of numbers for each implementation, as perf_report saves."""

    def holds_numbers(heading: str) -> bool:
        return any(is_a_number(row.cells.get(heading, "")) for row in table.rows)

    def is_a_size(heading: str) -> bool:
        numbers = filter(None, (table.number(row, heading) for row in table.rows))
        is_whole = all(number.is_integer() for number, _ in numbers)
        has_a_unit = _LINE.fullmatch(heading) or unit_in(heading)
        return is_whole and not (has_a_unit or heading in named.get("baseline", ()))

    is_long = named.keys() - {"baseline"} or not (axes or all(map(holds_numbers, table.headings)))
    if not is_long:
        axes = axes or {token(one): one for one in takewhile(is_a_size, table.headings)}
    headings = [one for one in table.headings if one not in axes.values()]
    if is_long or not (axes and set(headings) - set(named.get("baseline", ()))):
        command = f"registry import table {shlex.quote(table.name)} {_suggestion(table)}"
        raise BadInput(
            f"{table.name} has no column called speedup, time or correct. {_listed(table)} Say "
            f"what they mean, as in: {command} --card CARD --date YYYY-MM-DD --study TITLE\n"
            "If it has a column for each implementation, name only its sizes: --column n=HEADER"
        )
    names = [match[1] if (match := _LINE.fullmatch(one)) else one for one in headings]
    return axes, dict(
        zip(names if len(set(names)) == len(names) else headings, headings, strict=True)
    )


def _listed(table: Rows) -> str:
    return f"Its columns are: {', '.join(shorten(one, 60) for one in table.headings[:60])}."


def _suggestion(table: Rows) -> str:
    left, flags = [one for one in table.headings if not _own_name(one)], {}
    for name in NAMES:
        fitting = [one for one in left if re.search(NAMES[name], one.casefold())]
        if fitting and name not in map(_own_name, table.headings):
            flags[name] = fitting[0]
            left = [one for one in left if one not in fitting]
    if "label" in flags and "group" in flags:
        flags["label"] = f"{flags['group']},{flags['label']}"
    flags = flags if flags.keys() & set(_VALUES) else flags | {"speedup": "HEADER"}
    return " ".join(
        f"--column {shlex.quote(f'{name}={heading}')}" for name, heading in flags.items()
    )
