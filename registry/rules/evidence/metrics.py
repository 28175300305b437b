"""Policy study-v2: a study's metrics, by KernelBench's definitions.

- Correct is the share of all entries that passed. - fast_p is the share of all entries that passed
with a speed-up strictly above p. - Geomean, mean and median are of the speed-ups of those that
passed. - pass@k is the chance that one of k samples of a problem is correct, as a mean over all
entries: with c correct of n, 1 − C(n − c, k) / C(n, k), where k is at most n. fast_p@k is the same
for samples with a speed-up above p.

An entry that passed and has no speed-up is not faster, and is left out of the geomean, so both are
marked as partial. Under study-v1 they were unavailable; all other figures are the same. They still
are where a speed-up was there and is lost. The arithmetic is exact or decimal, so every machine
gives the same digits. Changing a definition makes a new policy, with a new name.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property, lru_cache, reduce

from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.format.text import count
from registry.rules.evidence import intervals
from registry.rules.evidence.intervals import Interval
from registry.rules.records.values import Direction, Value, direction_of, primary_value
from registry.runner.contract import cards
from registry.runner.contract.status import RunStatus

POLICY = "study-v2"
THRESHOLDS = ("0", "0.5", "0.8", "1", "1.5", "2")
AVERAGES = ("geomean", "mean", "median")
_USUAL_K = (1, 5, 10, 100)
_WORKING, _REPORTED = Context(prec=24), Context(prec=12)


@dataclass(frozen=True)
class Score:
    """What one entry counts for."""

    passed: bool | None  # None if that cannot be known, as when its run is withheld
    speed_up: Fraction | None = None
    why_no_speed_up: str | None = None
    is_lost: bool = False  # what its figures were derived from was corrected, withheld or disputed
    samples: tuple["Score", ...] = ()  # if its study keeps them
    without_a_run: int = 0  # more samples, which count as wrong

    def chance(self, k: int, p: str | None) -> Fraction:
        """That one of k samples is correct; or with `p`, is that many times as fast."""
        samples = self.samples or (self,)
        hits = sum(
            bool(one.passed) if p is None else (one.speed_up or 0) > Fraction(p) for one in samples
        )
        n = len(samples) + self.without_a_run
        # C(n − c, k) / C(n, k) is also C(n − k, c) / C(n, c), which stays small.
        return 1 - Fraction(math.comb(n - min(k, n), hits), math.comb(n, hits))


@reply(
    "entries correct geomean mean median fast=fast_by_threshold at_k intervals unavailable partial"
)
@dataclass(frozen=True)
class Metrics:
    """Shares are from 0 to 1. `unavailable` says why a metric is null.

    `atK` and `intervals` are by the name of a link's fragment, such as `pass@5` or `fast_1`.
    `partial` says why the speed metrics are over only some of the entries that passed.
    """

    entries: int
    passed: int | None
    speed_ups: Sequence[Fraction] | None  # of all that passed
    unavailable: str | None  # why either of those is None
    partial: str | None  # why some that passed have no speed-up here
    scores: Sequence[Score]

    @classmethod
    def of(cls, scores: Mapping[str, Score]) -> "Metrics":
        """`scores` are by label."""
        lacking = {
            label: score.why_no_speed_up
            for label, score in scores.items()
            if score.passed is not False and score.speed_up is None
        }
        lost = {label: why for label, why in lacking.items() if scores[label].is_lost}
        is_known = all(score.passed is not None for score in scores.values())
        speed_ups = [score.speed_up for score in scores.values() if score.speed_up is not None]
        return cls(
            entries=len(scores),
            passed=sum(bool(score.passed) for score in scores.values()) if is_known else None,
            speed_ups=None if lost else speed_ups,
            unavailable=_first_of(lost),
            partial=None if lost else _first_of(lacking),
            scores=list(scores.values()),
        )

    @property
    def correct(self) -> Fraction | None:
        return None if self.passed is None else Fraction(self.passed, self.entries)

    def fast(self, p: str) -> Fraction | None:
        if self.speed_ups is None:
            return None
        threshold = Fraction(p)
        return Fraction(sum(speed_up > threshold for speed_up in self.speed_ups), self.entries)

    @cached_property
    def geomean(self) -> Fraction | None:
        """The geometric mean, to 12 significant digits. None also if no entry passed."""
        if not self.speed_ups:
            return None
        total = Decimal(0)
        for speed_up in self.speed_ups:
            total = _WORKING.add(total, _logarithm(speed_up))
        return Fraction(_REPORTED.exp(_WORKING.divide(total, len(self.speed_ups))))

    @property
    def fast_by_threshold(self) -> dict[str, Fraction | None]:
        return {p: self.fast(p) for p in THRESHOLDS}

    @cached_property
    def mean(self) -> Fraction | None:
        if not self.speed_ups:
            return None
        total = reduce(
            _WORKING.add, (_WORKING.divide(*one.as_integer_ratio()) for one in self.speed_ups)
        )
        return Fraction(_REPORTED.divide(total, len(self.speed_ups)))

    @cached_property
    def median(self) -> Fraction | None:
        return statistics.median(self.speed_ups) if self.speed_ups else None

    @property
    def sample_names(self) -> list[str]:
        """The metrics over samples that a report lists. There are none unless the study keeps
        them."""
        most = max((len(one.samples) + one.without_a_run for one in self.scores), default=0)
        usual = [*(k for k in _USUAL_K if k < most), most] if most else []
        return [
            f"{name}@{k}" for name in ("pass", *(f"fast_{p}" for p in THRESHOLDS)) for k in usual
        ]

    @property
    def at_k(self) -> dict[str, Fraction | None]:
        return {name: self.value(name) for name in self.sample_names}

    @cached_property
    def intervals(self) -> dict[str, Interval | None]:
        names = ["correct", "geomean", "mean", "median", *(f"fast_{p}" for p in THRESHOLDS)]
        return {name: self.interval(name) for name in [*names, *self.sample_names]}

    def value(self, name: str) -> Fraction | None:
        """`name` is as in a link's fragment."""
        if name in AVERAGES:
            average: Fraction | None = getattr(self, name)
            return average
        shares = self._shares(name)
        return sum(shares, Fraction(0)) / self.entries if shares else None

    def interval(self, name: str) -> Interval | None:
        if name not in AVERAGES:
            return intervals.of_mean(self._shares(name))
        if not self.speed_ups:
            return None
        speed_ups = [score.speed_up for score in self.scores]
        if name != "geomean":
            return (intervals.of_mean if name == "mean" else intervals.of_median)(speed_ups)
        ends = intervals.of_mean([one and Fraction(_logarithm(one)) for one in speed_ups])
        return ends and (_exponential(ends[0]), _exponential(ends[1]))

    def _shares(self, name: str) -> list[Fraction]:
        """What each entry adds to a share; nothing, if that cannot be known of all."""
        metric, _, k = name.partition("@")
        p = metric.removeprefix("fast_") if metric.startswith("fast_") else None
        if self.passed is None or (p and self.speed_ups is None):
            return []
        if not k:
            return [
                replace(score, samples=(), without_a_run=0).chance(1, p) for score in self.scores
            ]
        samples = [sample for score in self.scores for sample in score.samples]
        is_known = samples and not any(one.passed is None or (p and one.is_lost) for one in samples)
        return [score.chance(int(k), p) for score in self.scores] if is_known else []


def unpaired_score(run: Json, baseline: Json, machines: tuple[Json, Json]) -> Score:
    """Scores a passed run from its baseline's value. All are specs, `machines` of environments."""
    if not all(machine.get("hardware") for machine in machines):
        withheld = "its environment or its baseline's is withheld"
        return Score(passed=True, why_no_speed_up=withheld, is_lost=True)
    if reason := _why_not_comparable(run, baseline, machines):
        return Score(passed=True, why_no_speed_up=reason)
    mine, theirs = primary_value(run), primary_value(baseline)
    if not mine or not theirs or mine.key != theirs.key or not direction_of(mine.key):
        return Score(passed=True, why_no_speed_up="it and its baseline do not state one measure")
    if min(mine.number, theirs.number) <= 0:
        return Score(passed=True, why_no_speed_up="its value or its baseline's is not above zero")
    return Score(passed=True, speed_up=times_better(mine, theirs))


def times_better(mine: Value, theirs: Value) -> Fraction:
    """Both are above zero, and of one measure that has a better direction."""
    ratio = Fraction(repr(theirs.number)) / Fraction(repr(mine.number))
    return 1 / ratio if direction_of(mine.key) is Direction.HIGHER_IS_BETTER else ratio


def _why_not_comparable(run: Json, baseline: Json, machines: tuple[Json, Json]) -> str | None:
    if baseline["status"] != RunStatus.PASSED:
        return "its baseline did not pass"
    if baseline["workloadDigest"] != run["workloadDigest"]:
        return "its baseline is of another workload"
    mine, theirs = (machine["hardware"] for machine in machines)
    if not cards.same_card(mine, theirs):
        return f"it ran on {cards.card_name(mine)}, and its baseline on {cards.card_name(theirs)}"
    return None


def _first_of(reasons: Mapping[str, str | None]) -> str | None:
    for label, reason in reasons.items():
        more = f" (and {count(len(reasons) - 1, 'other')})" if len(reasons) > 1 else ""
        return f"{label} has no speed-up: {reason}{more}"
    return None


def _exponential(power: Fraction) -> Fraction:
    return Fraction(_REPORTED.exp(_WORKING.divide(*power.as_integer_ratio())))


@lru_cache(maxsize=8192)
def _logarithm(ratio: Fraction) -> Decimal:
    return _WORKING.ln(_WORKING.divide(ratio.numerator, ratio.denominator))
