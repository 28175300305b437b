"""Policy rerun-v1: did a rerun reproduce its original?

The verdict is derived from the samples each time; no file states it. The first rule that applies
wins. Thresholds are compared exactly, so every machine gives the same verdict. Changing a rule or
a threshold makes a new policy, with a new name.
"""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from registry.format.strict_json import Json
from registry.rules.records.references import dig
from registry.rules.records.samples import Samples
from registry.rules.records.values import is_noisy, primary_field
from registry.rules.sources.kernelbench.names import PUBLISHED_FAMILY, published_profile
from registry.runner.contract import cards, profiles
from registry.runner.contract.rules import Rules
from registry.runner.contract.status import RunStatus
from registry.runner.host import software

POLICY = "rerun-v1"
BAND = Fraction(5, 100)
NOISY_BAND = Fraction(25, 100)
MIN_ATTEMPTS = 3

# The software power cap is absent on purpose: it is how an H100 normally runs under load.
_SLOWDOWNS = {
    "hw_slowdown",
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
}


class Verdict(StrEnum):
    NOT_COMPARABLE = "not_comparable"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"
    REPRODUCED = "reproduced"
    DIFFERS = "differs"


@dataclass(frozen=True)
class Observation:
    """A run's spec with those of its protocol and environment; empty where one is withheld."""

    run: Json
    protocol: Json
    environment: Json
    samples: Samples | None = None
    is_baseline: bool = False  # the problem's own code, eager or compiled

    @property
    def torch(self) -> str | None:
        return software.torch_of(self.run, self.environment)

    @property
    def profile(self) -> str | None:
        return profile_of(self.protocol, dig(self.run, "sourceNative", "benchmark"))

    @property
    def rules(self) -> Rules:
        return profiles.rules_of(self.profile)

    @property
    def tf32(self) -> list[Json]:
        """The flags that were seen; else the profile's."""
        seen = [c["tf32"] for c in self.samples.conditions if c.get("tf32")] if self.samples else []
        return seen or [profiles.TF32]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    ratio: float | None  # the rerun's value over the original's, where they compare
    software: tuple[str, ...]
    # A baseline is torch itself, so under another minor version of it a difference accuses nobody.
    other_software: bool = False
    policy: str = POLICY

    @property
    def disputes(self) -> bool:
        return self.verdict is Verdict.DIFFERS and not self.other_software


def profile_of(protocol: Json, benchmark: str | None) -> str | None:
    family = dig(protocol, "comparability", "family")
    if family == PUBLISHED_FAMILY:
        return published_profile(benchmark)
    return family if family in profiles.PROFILES else None


def within_band(original: Fraction, rerun: Fraction) -> bool:
    return abs(rerun - original) <= BAND * original


def judge(original: Observation, rerun: Observation) -> Judgement:
    verdict, reason, ratio = _decide(original, rerun)
    other_software = verdict is Verdict.DIFFERS and on_another_torch(original, rerun)
    if other_software:
        reason += f", on other software: torch {rerun.torch}, where it had {original.torch}"
    return Judgement(
        verdict=verdict,
        reason=reason,
        ratio=None if ratio is None else round(float(ratio), 6),
        software=_software_differences(original, rerun),
        other_software=other_software,
    )


def on_another_torch(original: Observation, rerun: Observation) -> bool:
    before, after = original.torch, rerun.torch
    return bool(
        original.is_baseline and before and after and not software.same_minor(before, after)
    )


def _decide(original: Observation, rerun: Observation) -> tuple[Verdict, str, Fraction | None]:
    if reason := _why_not_comparable(original, rerun):
        return Verdict.NOT_COMPARABLE, reason, None
    if rerun.run["status"] != RunStatus.PASSED:
        return Verdict.FAILED, f"the rerun ended as {rerun.run['status']}", None
    latency = dig(original.run, "timing", "latencyNs")
    statistic = primary_field(original.run["timing"]) if latency else ""
    if original.run["status"] != RunStatus.PASSED or not latency or not latency[statistic]:
        return Verdict.NOT_COMPARABLE, "the original has no passed time to compare with", None
    assert rerun.samples  # an attestation counts only with its samples
    before = Fraction(latency[statistic])
    after = Fraction(rerun.run["timing"]["latencyNs"].get(statistic, -1))
    if after < 0:
        return Verdict.NOT_COMPARABLE, "the rerun does not state the original's statistic", None
    ratio = after / before
    if reason := _why_unsteady(rerun.run, rerun.samples):
        return Verdict.INCONCLUSIVE, reason, ratio
    if within_band(before, after):
        return Verdict.REPRODUCED, "within 5% of the original", ratio
    if abs(ratio - 1) < NOISY_BAND and is_noisy(original.run):
        return Verdict.INCONCLUSIVE, "it missed by under 25%, and the original is noisy", ratio
    return Verdict.DIFFERS, f"{'slower' if ratio > 1 else 'faster'} than the original", ratio


def card_mismatch(original: Observation, rerun: Observation) -> str | None:
    theirs, ours = original.environment.get("hardware"), rerun.environment.get("hardware")
    if not theirs or not ours:
        return "an environment is withheld"
    if not cards.same_card(theirs, ours):
        return f"another card: {cards.card_of(ours)}, not {cards.card_of(theirs)}"
    return None


def rules_mismatch(original: Observation, rerun: Observation) -> str | None:
    is_same = original.rules == rerun.rules
    return None if is_same else f"other rules: {rerun.rules}, not {original.rules}"


def _why_not_comparable(original: Observation, rerun: Observation) -> str | None:
    if mismatch := card_mismatch(original, rerun):
        return mismatch
    if original.profile is None:
        return "the original's timing profile is unknown"
    if original.profile != rerun.profile:
        return f"another timing profile: {rerun.profile or 'unknown'}, not {original.profile}"
    if any(flags != original.tf32[0] for flags in rerun.tf32):
        return "another precision: the TF32 flags differ"
    return None


def _why_unsteady(run: Json, samples: Samples) -> str | None:
    values = samples.values(run)
    if len(values) < MIN_ATTEMPTS:
        return "fewer than three attempts"
    if not within_band(Fraction(min(values)), Fraction(max(values))):
        return "its attempts are over 5% apart"
    return disturbance(samples)


def disturbance(samples: Samples) -> str | None:
    for conditions in samples.conditions:
        if conditions.get("otherProcesses"):
            return "the card was shared with another process"
        if slowed := _SLOWDOWNS.intersection(conditions.get("throttleReasons") or ()):
            return f"the card was slowed: {', '.join(sorted(slowed))}"
    return None


def _software_differences(original: Observation, rerun: Observation) -> tuple[str, ...]:
    before, after = versions(original.environment), versions(rerun.environment)
    return tuple(
        f"{name} {after.get(name, 'not recorded')} (original: {before.get(name, 'not recorded')})"
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    )


def versions(environment: Json) -> dict[str, str]:
    by_name = dict(environment.get("software", {}))
    libraries, framework = by_name.pop("libraries", {}), by_name.pop("framework", None)
    return dict(
        libraries | by_name | ({framework["name"]: framework["version"]} if framework else {})
    )
