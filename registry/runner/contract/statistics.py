"""Statistics that recompute exactly on any machine: rational arithmetic, then half to even."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import isqrt
from typing import Any

Z95 = Fraction(196, 100)


@dataclass(frozen=True)
class Summary:
    count: int
    std: int
    latency_ns: dict[str, Any]  # a BenchmarkRun's timing.latencyNs


def summarise(samples: Sequence[int]) -> Summary:
    ordered = sorted(map(int, samples))
    count = len(ordered)
    mean = Fraction(sum(ordered), count)
    variance = Fraction(sum(sample * sample for sample in ordered), count) - mean * mean
    low, high = interval(mean, variance, count)
    middle = percentile(ordered, 50)
    latency = {
        "mean": round(mean),
        "median": middle,
        "p05": percentile(ordered, 5),
        "p95": percentile(ordered, 95),
        "minimum": ordered[0],
        "maximum": ordered[-1],
        "mad": median([abs(sample - middle) for sample in ordered]),
        "confidence95": [max(low, 0), high],
    }
    return Summary(count, _round_with_root(Fraction(0), 1, variance), latency)


def interval(mean: Fraction, variance: Fraction, count: int) -> tuple[int, int]:
    square = Z95 * Z95 * variance / count
    return _round_with_root(mean, -1, square), _round_with_root(mean, 1, square)


def percentile(ordered: Sequence[int], percent: int) -> int:
    """Nearest rank."""
    return ordered[max(-(-percent * len(ordered) // 100), 1) - 1]


def median(values: Sequence[int]) -> int:
    return percentile(sorted(values), 50)


def primary_values(attempts: Sequence[Sequence[int]], statistic: str) -> list[int]:
    """`statistic` is "mean" or "median"."""
    if statistic == "mean":
        return [round(Fraction(sum(map(int, attempt)), len(attempt))) for attempt in attempts]
    return [int(median(attempt)) for attempt in attempts]


def median_attempt(attempts: Sequence[Sequence[int]], statistic: str) -> int:
    return median_position(primary_values(attempts, statistic))


def median_position(values: Sequence[int]) -> int:
    """The place of the median; for an even count, of the faster of the middle two.

    Equal ones keep their order.
    """
    return sorted(range(len(values)), key=values.__getitem__)[(len(values) - 1) // 2]


def _round_with_root(base: Fraction, sign: int, square: Fraction) -> int:
    """round(base + sign · √square), with no floating point."""
    root = Fraction(isqrt(square.numerator), isqrt(square.denominator))
    if root * root == square:
        return round(base + sign * root)
    # An irrational sum cannot tie, so rounding it is the floor of the sum plus a half.
    top, bottom = (base + Fraction(1, 2)).as_integer_ratio()
    below = isqrt(int(square * bottom * bottom))
    return (top + (below if sign > 0 else -below - 1)) // bottom
