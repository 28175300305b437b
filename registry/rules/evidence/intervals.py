"""bootstrap-v1: a 95% interval over a study's problems.

The problems are drawn again with replacement, 1,000 times, and the interval holds the middle 95% of
the figures that those give. The draws come from `random.Random(0).random()`, whose sequence Python
keeps, and the arithmetic is in integers. So every machine gives the same digits.
"""

import random
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from operator import itemgetter

METHOD = "bootstrap-v1"
RESAMPLES = 1000
_SCALE = 10**12

Interval = tuple[Fraction, Fraction]


def of_mean(values: Sequence[Fraction | None]) -> Interval | None:
    """`values` has one for each problem. A None is drawn like any other, and then left out."""
    scaled = [0 if value is None else round(value * _SCALE) for value in values]
    present = [int(value is not None) for value in values]
    is_whole = all(present)
    sizes = (
        (draw, len(values) if is_whole else sum(draw(present))) for draw in _draws(len(values))
    )
    return _middle([(2 * sum(draw(scaled)) + size) // (2 * size) for draw, size in sizes if size])


def of_median(values: Sequence[Fraction | None]) -> Interval | None:
    """The same, of values above zero."""
    scaled = [0 if value is None else max(round(value * _SCALE), 1) for value in values]
    drawn = (sorted(filter(None, draw(scaled))) for draw in _draws(len(values)))
    return _middle([(one[len(one) // 2] + one[(len(one) - 1) // 2]) // 2 for one in drawn if one])


def _middle(figures: list[int]) -> Interval | None:
    figures.sort()
    cut = len(figures) // 40
    return (
        (Fraction(figures[cut], _SCALE), Fraction(figures[-1 - cut], _SCALE)) if figures else None
    )


@lru_cache(maxsize=4)
def _draws(problems: int) -> list[Callable[[list[int]], tuple[int, ...]]]:
    """Each takes one resample from a list. One problem alone has no interval."""
    chance, places = random.Random(0).random, list(range(problems))
    resamples = range(RESAMPLES if problems > 1 else 0)
    return [itemgetter(*[places[int(chance() * problems)] for _ in places]) for _ in resamples]
