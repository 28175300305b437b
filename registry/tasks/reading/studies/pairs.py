"""Two studies, entry by entry. Entries are paired by their workload."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from registry.format.replies import reply
from registry.rules.evidence.intervals import Interval
from registry.rules.evidence.metrics import Metrics, Score, times_better
from registry.rules.evidence.verdict import BAND
from registry.rules.records.claimed import RATIO_KEY
from registry.rules.records.values import direction_of
from registry.runner.contract import cards
from registry.tasks.reading.studies.entries import StudyEntry
from registry.tasks.reading.studies.report import StudyReport


@reply("label=first.label workload=first.workload ratio first second")
@dataclass(frozen=True)
class Pair:
    """`ratio` is above 1 where the first study's entry is the better."""

    first: StudyEntry
    second: StudyEntry

    @cached_property
    def ratio(self) -> Fraction | None:
        """Of their speed-ups; or where neither has one, of their values on one card."""
        mine, theirs = self.first.published, self.second.published
        if mine.speed_up and theirs.speed_up:
            return mine.speed_up / theirs.speed_up
        if mine.speed_up or theirs.speed_up or not (mine.passed and theirs.passed):
            return None
        one, other = self.first.value, self.second.value
        here, there = self.first.hardware, self.second.hardware
        if not (one and other and here and there and cards.same_card(here, there)):
            return None
        is_one_measure = one.key == other.key != RATIO_KEY and direction_of(one.key)
        if not is_one_measure or min(one.number, other.number) <= 0:
            return None
        return times_better(one, other)

    @property
    def outcome(self) -> str | None:
        """For the first study. To be the only one that passed is a win."""
        if ratio := self.ratio:
            return "tie" if max(ratio, 1 / ratio) <= 1 + BAND else "win" if ratio > 1 else "loss"
        passed = self.first.published.passed, self.second.published.passed
        return "win" if passed == (True, False) else "loss" if passed == (False, True) else None


@reply(
    "first=first.digest second=second.digest geomean=ratios.geomean interval wins ties losses "
    "not_compared pairs only_in_first only_in_second"
)
@dataclass(frozen=True)
class Paired:
    """`pairs` have the largest difference first. `geomean` is of their ratios."""

    first: StudyReport
    second: StudyReport

    @cached_property
    def pairs(self) -> list[Pair]:
        theirs = {entry.workload: entry for entry in self.second.entries if entry.workload}
        every = (
            Pair(one, theirs[one.workload]) for one in self.first.entries if one.workload in theirs
        )
        return sorted(
            every,
            key=lambda p: (
                -max(p.ratio, 1 / p.ratio) if p.ratio else 0,
                not p.outcome,
                p.first.workload,
            ),
        )

    @cached_property
    def ratios(self) -> Metrics:
        ordered = sorted(self.pairs, key=lambda pair: pair.first.workload or "")
        return Metrics.of({p.first.label: Score(True, p.ratio) for p in ordered if p.ratio})

    @cached_property
    def interval(self) -> Interval | None:
        return self.ratios.interval("geomean")

    @property
    def wins(self) -> int:
        return self._count("win")

    @property
    def ties(self) -> int:
        return self._count("tie")

    @property
    def losses(self) -> int:
        return self._count("loss")

    @property
    def not_compared(self) -> int:
        return self._count(None)

    @property
    def only_in_first(self) -> list[str]:
        paired = {pair.first.label for pair in self.pairs}
        return [entry.label for entry in self.first.entries if entry.label not in paired]

    @property
    def only_in_second(self) -> list[str]:
        paired = {pair.second.label for pair in self.pairs}
        return [entry.label for entry in self.second.entries if entry.label not in paired]

    def _count(self, outcome: str | None) -> int:
        return sum(pair.outcome == outcome for pair in self.pairs)
