"""How far a run is borne out. Derived from attestations and the policy, and never submitted.

- Only a controlled operator's signature changes a level, however many others there are.
- One set of samples is one measurement, whoever signs it and however often.
- Operators are counted, not keys.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum
from fractions import Fraction

from registry.format.instants import day_of
from registry.format.manifest import Manifest
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.rules.evidence.speed_up_verdict import SpeedUpJudgement
from registry.rules.evidence.verdict import Judgement, Verdict
from registry.rules.records.attestations import Attestation
from registry.rules.records.samples import Samples
from registry.rules.records.trust import Signer
from registry.rules.records.values import Value, decimals, primary_value

FRESH_FOR = timedelta(days=180)


class Level(StrEnum):
    REPORTED = "reported"
    REPRODUCIBLE = "reproducible"
    VERIFIED = "verified"
    REPLICATED = "replicated"

    @property
    def place(self) -> int:
        """The weakest has the lowest."""
        return list(Level).index(self)

    @property
    def is_verified(self) -> bool:
        return self in (Level.VERIFIED, Level.REPLICATED)

    def label(self, *, disputed: bool) -> str:
        return f"{self}, disputed" if disputed else str(self)

    @classmethod
    def by_operators(cls, operators: Iterable[str | None]) -> "Level | None":
        """None unless one of these signers is an operator."""
        number = len(set(operators) - {None})
        return cls.REPLICATED if number > 1 else cls.VERIFIED if number else None


@reply("baseline factor lowest highest")
@dataclass(frozen=True)
class SpeedUp:
    baseline: str
    factor: float
    lowest: float  # over the attempts, each against the baseline attempt timed beside it
    highest: float
    exact: Fraction  # the factor, before it is rounded

    def __str__(self) -> str:
        return f"{decimals(self.exact, 2)}× ({self.spread} over the attempts)"

    @property
    def spread(self) -> str:
        return f"{decimals(self.lowest, 2)} to {decimals(self.highest, 2)}"


@reply("**speed_up signer=signer.as_named controlled")
@dataclass(frozen=True)
class SignedSpeedUp:
    speed_up: SpeedUp
    signer: Signer
    controlled: bool


@reply("**attestation controlled operator revoked status observed_at value speedUp=signed_speed_up")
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

    @property
    def controlled(self) -> bool:
        return self.operator is not None

    @property
    def status(self) -> str:
        return str(self.run.spec["status"])

    @property
    def observed_at(self) -> str:
        return str(self.run.spec["observedAt"])

    @property
    def value(self) -> Value | None:
        return primary_value(self.run.spec)

    @property
    def signed_speed_up(self) -> SignedSpeedUp | None:
        return (
            SignedSpeedUp(self.speed_up, self.attestation.signer, self.controlled)
            if self.speed_up
            else None
        )


@reply(
    "verdict=judgement.verdict ratio=judgement.ratio reason=judgement.reason "
    "softwareDifferences=judgement.software otherSoftware=judgement.other_software "
    "independent=is_independent policy=judgement.policy speedUpVerdict=speed_up_judgement "
    "**signed"
)
@dataclass(frozen=True)
class Reproduction:
    signed: Signed
    judgement: Judgement
    speed_up_judgement: SpeedUpJudgement | None  # where both have a speed-up
    is_independent: bool
    is_of_a_copy: bool = False  # it reran another run of the same code, and disputes this one too
    cosigned: tuple[Attestation, ...] = ()  # other signatures on the same samples

    @property
    def disputes(self) -> bool:
        """Whether it is an operator's, and differs in its time or its speed-up."""
        differs = self.speed_up_judgement and self.speed_up_judgement.verdict is Verdict.DIFFERS
        return bool(self.signed.operator and (self.judgement.disputes or differs))

    @property
    def role(self) -> str:
        if self.is_of_a_copy:
            return f"{self.signed.role}, rerunning another run of this code"
        return self.signed.role + ("" if self.is_independent else ", rerunning their own result")


@dataclass(frozen=True)
class Evidence:
    level: Level
    signatures: tuple[Signed, ...]  # on the run itself, the one that counts first
    reproductions: tuple[Reproduction, ...]
    last_observed: date

    @property
    def counted(self) -> list[Signed]:
        """The signatures that speak for the run. Beside an operator's, no other does."""
        controlled = [signed for signed in self.signatures if signed.operator]
        return controlled or [signed for signed in self.signatures if not signed.revoked]

    @property
    def paired(self) -> Signed | None:
        """The signature whose speed-up stands as the run's. Any other is its signer's own claim.

        That takes an operator, or samples that name their baseline, or every signer's agreement.
        """
        counted = self.counted
        agreed = len({signed.speed_up for signed in counted}) == 1
        for signed in counted:
            if signed.speed_up and (signed.operator or signed.samples.baseline_totals or agreed):
                return signed
        return None

    @property
    def rerun_of(self) -> str | None:
        """The original, if every signature that counts says that this run is a rerun of it."""
        originals = {signed.attestation.original for signed in self.counted}
        return originals.pop() if len(originals) == 1 else None

    @property
    def speed_up(self) -> SpeedUp | None:
        return self.paired.speed_up if self.paired else None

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
    by_samples: dict[str, list[Reproduction]] = {}
    for reproduction in sorted(reproductions, key=lambda r: _precedence(r.signed)):
        if not own or reproduction.signed.samples.digest != own[0].samples.digest:
            by_samples.setdefault(reproduction.signed.samples.digest, []).append(reproduction)
    counted = [
        replace(first, cosigned=tuple(other.signed.attestation for other in others))
        for first, *others in by_samples.values()
    ]

    controlled = [r for r in counted if r.signed.operator]
    confirming = [r.signed for r in controlled if r.judgement.verdict is Verdict.REPRODUCED]
    unverified = Level.REPRODUCIBLE if reproducible else Level.REPORTED
    level = Level.by_operators([measured_by, *(signed.operator for signed in confirming)])
    observed = max(day_of(m.spec["observedAt"]) for m in [run, *(s.run for s in confirming)])
    return Evidence(level or unverified, own, tuple(counted), observed)


def speed_up(
    run: Manifest, samples: Samples, baseline: Manifest, baseline_samples: Samples, protocol: Json
) -> SpeedUp | None:
    """None unless both sides have the protocol's number of trials, or else the same number.

    The run's samples hold only its baseline's totals, so fewer trials would be a larger mean.
    """
    counts = set(map(len, [*samples.attempts, *baseline_samples.attempts]))
    method = protocol.get("measurement", {})
    required = method.get("measuredIterations") or method.get("samples") or len(samples.attempts[0])
    if counts != {required}:
        return None
    mine, theirs = samples.values(run.spec), baseline_samples.values(baseline.spec)
    if len(mine) != len(theirs) or 0 in mine or 0 in theirs:
        return None
    pairs = [Fraction(slow, fast) for slow, fast in zip(theirs, mine, strict=True)]
    middle = (len(mine) - 1) // 2
    factor = Fraction(sorted(theirs)[middle], sorted(mine)[middle])
    rounded, lowest, highest = (float(decimals(f, 4)) for f in (factor, min(pairs), max(pairs)))
    return SpeedUp(baseline.digest, rounded, lowest, highest, exact=factor)


def _precedence(signed: Signed) -> tuple[bool, bool, str, str, str]:
    observed, digest = signed.run.spec["observedAt"], signed.attestation.digest
    return (not signed.operator, signed.revoked, signed.operator or "", observed, digest)
