"""Policy speedup-v1: did a rerun reproduce a speed-up?

It stands beside rerun-v1, which judges only the run's own time, and so cannot see an inflated
baseline. The first rule that applies wins. Changing one makes a new policy, with a new name.
"""

from dataclasses import dataclass
from fractions import Fraction

from registry.format.replies import reply
from registry.rules.evidence.verdict import Verdict

POLICY = "speedup-v1"
BAND = Fraction(10, 100)


@dataclass(frozen=True)
class Observed:
    """A rerun's speed-up, with its lowest and highest over the attempts."""

    factor: Fraction
    lowest: Fraction
    highest: Fraction
    disturbance: str | None = None  # as of a card that was shared or slowed


@reply("verdict claimed=claimed_rounded observed=observed_rounded ratio reason policy")
@dataclass(frozen=True)
class SpeedUpJudgement:
    verdict: Verdict
    reason: str
    claimed: Fraction
    observed: Fraction
    policy: str = POLICY

    @property
    def ratio(self) -> float:
        return round(float(self.observed / self.claimed), 6)

    @property
    def claimed_rounded(self) -> float:
        return round(float(self.claimed), 4)

    @property
    def observed_rounded(self) -> float:
        return round(float(self.observed), 4)


def judge(claimed: Fraction, observed: Observed, *, mismatch: str | None) -> SpeedUpJudgement:
    """`mismatch` says how the rerun's card or baseline is not the original's."""
    verdict, reason = _decide(claimed, observed, mismatch)
    return SpeedUpJudgement(verdict, reason, claimed, observed.factor)


def _decide(claimed: Fraction, observed: Observed, mismatch: str | None) -> tuple[Verdict, str]:
    least, most = claimed * (1 - BAND), claimed * (1 + BAND)
    if mismatch:
        return Verdict.NOT_COMPARABLE, mismatch
    if least <= observed.factor <= most:
        return Verdict.REPRODUCED, "within 10% of the claim"
    if observed.disturbance:
        return Verdict.INCONCLUSIVE, observed.disturbance
    if observed.lowest <= most and least <= observed.highest:
        return Verdict.INCONCLUSIVE, "it missed, and the spread of its attempts did not"
    return Verdict.DIFFERS, f"{'lower' if observed.factor < claimed else 'higher'} than the claim"
