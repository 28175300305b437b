"""A run's primary value, whether its statistics are possible, and how a value is written."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, Context, Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache

from registry.format.findings import Code, Finding
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.runner.contract.status import RunStatus

_TIME_UNITS = {"s": 9, "ms": 6, "µs": 3, "ns": 0}
NANOSECONDS_IN = {**_TIME_UNITS, "us": 3}
_ORDERED = ("minimum", "p05", "median", "p95", "maximum")


class Direction(Enum):
    LOWER_IS_BETTER = 1
    HIGHER_IS_BETTER = -1


# A metric has a direction by a word of its name, or by its unit.
_BY_WORD = {
    **dict.fromkeys(("latency", "time", "runtime", "duration"), Direction.LOWER_IS_BETTER),
    **dict.fromkeys(("throughput", "bandwidth", "speedup"), Direction.HIGHER_IS_BETTER),
}
_RATE = re.compile(r".+_(s|sec|second)|[kmgtp]?(fl)?ops|[kmgt]i?bps")


@lru_cache(maxsize=256)
def direction_of(key: str) -> Direction | None:
    """`key` is a Value's. None if nothing says which way is better, or two things disagree."""
    metric, unit = key.partition(":")[0], key.rpartition(":")[2]
    directions = {_BY_WORD[word] for word in metric.split("_") if word in _BY_WORD}
    if unit in NANOSECONDS_IN:
        directions.add(Direction.LOWER_IS_BETTER)
    elif _RATE.fullmatch(unit):
        directions.add(Direction.HIGHER_IS_BETTER)
    return directions.pop() if len(directions) == 1 else None


@reply("text number unit metric statistic samples interval")
@dataclass(frozen=True, slots=True)
class Value:
    number: float
    unit: str
    metric: str
    statistic: str
    samples: int | None = None
    interval: tuple[int, int] | None = None

    @property
    def key(self) -> str:
        return f"{self.metric}:{self.statistic}:{self.unit}"

    @property
    def nanoseconds(self) -> float | None:
        """None unless it is a time."""
        power = NANOSECONDS_IN.get(self.unit)
        if not power:
            return None if power is None else self.number
        return float(Decimal(repr(self.number)).scaleb(power))

    @property
    def amount(self) -> str:
        """Such as `10.0 ms ± 0.02`."""
        number, unit, power = _scaled(self.number, self.unit)
        if self.interval is None:
            return f"{_digits(number)} {unit}"
        half = Decimal(self.interval[1] - self.interval[0]).scaleb(-power) / 2
        return f"{_digits(number)} {unit} ± {Context(prec=1 if half < 10 else 2).plus(half):f}"

    @property
    def basis(self) -> str:
        """Such as `mean of 100`."""
        name = self.statistic if self.metric == "latency" else f"{self.metric} {self.statistic}"
        return name.replace("_", " ") + (f" of {int(self.samples)}" if self.samples else "")

    def __str__(self) -> str:
        """Citations hold this text and are checked against it, so it must never change."""
        return f"{self.amount}, {self.basis}"

    @property
    def text(self) -> str:
        return str(self)


def primary_value(run: Json) -> Value | None:
    if timing := run.get("timing"):
        latency, statistic = timing["latencyNs"], timing["primaryStatistic"]
        number = latency[primary_field(timing)]
        ends = latency.get("confidence95")
        interval = (int(ends[0]), int(ends[1])) if ends else None
        return Value(number, "ns", "latency", statistic, timing.get("samples"), interval)
    return measured(run["measurements"][0]) if run.get("measurements") else None


def primary_field(timing: Json) -> str:
    """Either falls back to the other."""
    order = ("mean", "median") if timing["primaryStatistic"] == "mean" else ("median", "mean")
    return order[0] if order[0] in timing["latencyNs"] else order[1]


def measured(entry: Json) -> Value:
    return Value(
        entry["value"], entry["unit"], entry["metric"], entry["statistic"], entry.get("sampleCount")
    )


def standard_deviation(run: Json) -> float | None:
    """The standard deviation, in nanoseconds."""
    for entry in run.get("measurements", ()):
        if (entry["metric"], entry["statistic"], entry["unit"]) == ("latency", "std", "ns"):
            return float(entry["value"])
    return None


def is_noisy(run: Json) -> bool:
    std = standard_deviation(run)
    mean = run.get("timing", {}).get("latencyNs", {}).get("mean")
    return std is not None and mean is not None and 10 * std > mean


def impossible_statistics(run: Json) -> list[Finding]:
    """An interval may reach past the minimum or maximum: published figures are rounded."""
    problems = []
    if timing := run.get("timing"):
        latency = timing["latencyNs"]
        for order in (_ORDERED, ("minimum", "mean", "maximum")):
            below = None
            for name in order:
                if name in latency:
                    if below and latency[below] > latency[name]:
                        message = f"The {below} is above the {name}."
                        problems.append((message, f"/spec/timing/latencyNs/{below}"))
                    below = name
        if (ends := latency.get("confidence95")) and ends[0] > ends[1]:
            message = "The interval's low end is above its high end."
            problems.append((message, "/spec/timing/latencyNs/confidence95"))
    elif run["status"] == RunStatus.PASSED and not run.get("measurements"):
        problems.append(("A passed run has no timing and no measurement.", "/spec"))
    for position, entry in enumerate(run.get("measurements", ())):
        if entry["value"] < 0 and entry["unit"] in NANOSECONDS_IN:
            problems.append(("A time is below zero.", f"/spec/measurements/{position}/value"))
    fix = "Check the figures against their source."
    return [Finding(Code.IMPOSSIBLE_STATISTICS, text, fix, pointer) for text, pointer in problems]


def quantity(number: float, unit: str = "ns") -> str:
    scaled, name, _ = _scaled(number, unit)
    return f"{_digits(scaled)} {name}"


def decimals(number: Fraction | float, places: int) -> str:
    """Prints that many places, or as many as give two significant digits, which is within 5%."""
    exact = Fraction(number)
    places = next((n for n in range(places, 30) if not 0 < exact * 10**n < 10), 30)
    return f"{Decimal(round(exact * 10**places)).scaleb(-places):f}"


def significant(number: float) -> str:
    return _digits(Decimal(repr(number)))


def _scaled(number: float, unit: str) -> tuple[Decimal, str, int]:
    exact = Decimal(repr(number))
    if unit not in NANOSECONDS_IN:
        return exact, unit.replace("_s", "/s") if unit.endswith("_s") else unit, 0
    exact = exact.scaleb(NANOSECONDS_IN[unit])
    name = next((name for name, power in _TIME_UNITS.items() if exact >= 10**power), "ns")
    return exact.scaleb(-_TIME_UNITS[name]), name, _TIME_UNITS[name]


def _digits(number: Decimal) -> str:
    """Four significant digits, or three when the fourth is a zero. A whole part is never cut."""
    if not number:
        return "0"
    rounded = Context(prec=4, rounding=ROUND_HALF_EVEN).plus(number)
    if abs(rounded.adjusted()) > 12:
        return f"{rounded.normalize():e}"
    if rounded.adjusted() > 3:
        return str(round(number))
    text = f"{rounded:.{max(3 - rounded.adjusted(), 0)}f}"
    return text.removesuffix("0").removesuffix(".") if "." in text else text


def memory(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return (
        f"{significant(size / 1024**power) if power else size} {('B', 'KiB', 'MiB', 'GiB')[power]}"
    )
