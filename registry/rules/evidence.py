"""How far a run is borne out. Derived from attestations and the policy, and never submitted.

- Only a controlled operator's signature changes a level, however many others there are.
- One set of samples is one measurement, whoever signs it and however often.
- Operators are counted, not keys.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from fractions import Fraction

from registry.format.instants import day_of
from registry.format.manifest import Manifest
from registry.rules.attestations import Attestation
from registry.rules.samples import Samples
from registry.rules.verdict import Judgement, Verdict

FRESH_FOR = timedelta(days=180)
_DISQUALIFYING = ("incorrect_", "suspected_reward_hack")


class Level(StrEnum):
    REPORTED = "reported"
    REPRODUCIBLE = "reproducible"
    VERIFIED = "verified"
    REPLICATED = "replicated"


@dataclass(frozen=True)
class SpeedUp:
    baseline: str
    factor: float
    lowest: float  # over the attempts, each against the baseline attempt timed beside it
    highest: float

    def __str__(self) -> str:
        return f"{self.factor:.2f}× ({self.lowest:.2f} to {self.highest:.2f} over the attempts)"


@dataclass(frozen=True)
class Signed:
    """A checked attestation, with what the policy makes of it."""

    attestation: Attestation
    run: Manifest
    samples: Samples
    operator: str | None
    revoked: bool = False
    speed_up: SpeedUp | None = None

    @property
    def role(self) -> str:
        if self.operator:
            return f"controlled operator {self.operator}"
        return "revoked, so it does not count" if self.revoked else "community"


@dataclass(frozen=True)
class Reproduction:
    signed: Signed
    judgement: Judgement


@dataclass(frozen=True)
class Evidence:
    level: Level
    signatures: tuple[Signed, ...]  # on the run itself, the one that counts first
    reproductions: tuple[Reproduction, ...]
    disputed: bool
    disqualified: bool
    last_observed: date

    @property
    def paired(self) -> Signed | None:
        """The signature that gives it a baseline. Beside an operator's, no other can."""
        controlled = [signed for signed in self.signatures if signed.operator]
        return next(
            (s for s in controlled or self.signatures if s.speed_up and not s.revoked), None
        )

    @property
    def speed_up(self) -> SpeedUp | None:
        return self.paired.speed_up if self.paired else None

    @property
    def label(self) -> str:
        return f"{self.level}, disputed" if self.disputed else str(self.level)

    def fresh_on(self, today: date) -> bool:
        return today - self.last_observed < FRESH_FOR


def weigh(
    run: Manifest,
    signatures: Iterable[Signed],
    reproductions: Iterable[Reproduction],
    *,
    reproducible: bool,
) -> Evidence:
    own = tuple(sorted(signatures, key=_precedence))
    measured_by = own[0].operator if own else None
    seen = {own[0].samples.digest} if own else set()
    counted = []
    for reproduction in sorted(reproductions, key=lambda r: _precedence(r.signed)):
        if reproduction.signed.samples.digest not in seen:
            seen.add(reproduction.signed.samples.digest)
            counted.append(reproduction)

    controlled = [r for r in counted if r.signed.operator]
    confirming = [r.signed for r in controlled if r.judgement.verdict is Verdict.REPRODUCED]
    operators = {measured_by, *(signed.operator for signed in confirming)} - {None}
    if operators:
        level = Level.REPLICATED if len(operators) > 1 else Level.VERIFIED
    else:
        level = Level.REPRODUCIBLE if reproducible else Level.REPORTED
    disqualified = any(r.signed.run.spec["status"].startswith(_DISQUALIFYING) for r in controlled)
    disputed = disqualified or any(r.judgement.disputes for r in controlled)
    observed = max(day_of(m.spec["observedAt"]) for m in [run, *(s.run for s in confirming)])
    return Evidence(level, own, tuple(counted), disputed, disqualified, observed)


def speed_up(
    run: Manifest, samples: Samples, baseline: Manifest, baseline_samples: Samples
) -> SpeedUp | None:
    mine, theirs = samples.values(run.spec), baseline_samples.values(baseline.spec)
    if len(mine) != len(theirs) or 0 in mine:
        return None
    pairs = [Fraction(slow, fast) for slow, fast in zip(theirs, mine, strict=True)]
    middle = (len(mine) - 1) // 2
    factor = Fraction(sorted(theirs)[middle], sorted(mine)[middle])
    return SpeedUp(baseline.digest, *(round(float(f), 4) for f in (factor, min(pairs), max(pairs))))


def _precedence(signed: Signed) -> tuple[bool, bool, str, str, str]:
    observed, digest = signed.run.spec["observedAt"], signed.attestation.digest
    return (not signed.operator, signed.revoked, signed.operator or "", observed, digest)
