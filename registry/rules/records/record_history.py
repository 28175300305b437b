"""Which runs of a group were the best so far, when they were observed."""

from collections.abc import Iterable
from typing import NamedTuple


class Contender(NamedTuple):
    observed_at: str
    digest: str
    value: float  # with the sign that makes lower better


def record_setters(contenders: Iterable[Contender]) -> list[Contender]:
    """The first, and each that is strictly better than all before it. Intervals play no part."""
    setters: list[Contender] = []
    for contender in sorted(contenders):
        if not setters or contender.value < setters[-1].value:
            setters.append(contender)
    return setters
