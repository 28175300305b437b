"""What a reader is told of a run. Every view reads it here, and none decides any of it again.

1. A finding follows the code, by the digests of its sources.                  `sources_of`
2. Every failure that an operator saw is shown, and one that is the code's
   fault counts against it.                                                    `judge_failure`
3. A card has one identity, however its fields are spelled or split.           `cards.identity`
4. A speed-up is as strong as its weaker side.                                 `of_speed_up`
5. Weaker evidence never hides stronger, in any default order or cut-off.      `Precedence`
6. Code is offered only if a maintainer reviewed its bytes or its pin, under   `offered_address`,
   the strictest licence stated for them.                                      `strictest`
7. A signer's rerun of their own result is marked so, and is not independent.  `is_independent`
8. A stranger's text is marked as such, and is left out when the reader asks
   for verified results.                                                       `note_flags`

It builds on standing.py, levels.py and the two verdict policies. tasks/reading/record/assessing.py
gathers what it is given.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import PurePosixPath

from registry.format.canonical import canonical, digest_of
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.format.text import count
from registry.rules.evidence import verdict
from registry.rules.evidence.flags import FOUND_WRONG, OPERATOR_FAILURE, Flag
from registry.rules.evidence.levels import Evidence, Level, Reproduction, Signed, SpeedUp
from registry.rules.evidence.verdict import Observation, Verdict
from registry.rules.records import code_terms
from registry.rules.records.claimed import RATIO_KEY
from registry.rules.records.references import code_pin
from registry.rules.records.standing import Corrections, FallenPart, RunParts, Standing, State
from registry.rules.records.trust import Policy, Signer
from registry.rules.records.values import direction_of
from registry.runner.contract import cards
from registry.runner.contract.profiles import is_backward
from registry.runner.contract.rules import Rules
from registry.runner.contract.source_tree import SourceTree
from registry.runner.contract.status import RunStatus

_FAULTS_ON_ANY_CARD = (
    *(RunStatus.INCORRECT_SHAPE, RunStatus.INCORRECT_DTYPE, RunStatus.INCORRECT_NUMERICAL),
    *(RunStatus.POLICY_VIOLATION, RunStatus.SUSPECTED_REWARD_HACK),
)
_FAULTS_ON_THE_SAME_CARD = (RunStatus.COMPILE_ERROR, RunStatus.RUNTIME_ERROR)
STRANGERS_TEXT = "a stranger's text, which nobody reviewed"


class Precedence(IntEnum):
    """What comes first in a list. Anyone can reach `reproducible`, so that moves nothing."""

    VERIFIED = 0
    CLAIMED = 1
    DISPUTED = 2

    @classmethod
    def of(cls, level: Level, *, disputed: bool) -> "Precedence":
        return cls.DISPUTED if disputed else cls.VERIFIED if level.is_verified else cls.CLAIMED


@dataclass(frozen=True)
class Grounds:
    """What a number rests on."""

    level: Level = Level.REPORTED
    is_unsigned: bool = True  # nobody's signature stands behind it, or behind a part of it
    timed_apart: bool = False
    best_of: int | None = None  # samples
    is_partial: bool = False  # some entries that passed have no speed-up
    is_claimed: bool = False  # it rests on a ratio that was published with no times

    @classmethod
    def of_all(cls, parts: Collection["Grounds"]) -> "Grounds":
        """The grounds of a number that is derived from these."""
        return cls(
            level=weakest(part.level for part in parts),
            is_unsigned=any(part.is_unsigned for part in parts),
            timed_apart=any(part.timed_apart for part in parts),
            is_claimed=any(part.is_claimed for part in parts),
        )

    def __str__(self) -> str:
        limits = {
            "unsigned": self.is_unsigned,
            f"the best of up to {self.best_of} samples": self.best_of,
            "sides timed apart": self.timed_apart,
            "claimed with no times": self.is_claimed,
            "partial, as some entries have no speed-up": self.is_partial,
        }
        return ", ".join([self.level, *(limit for limit in limits if limits[limit])])


@reply("run status operator card whyItDoesNotCount=excuse")
@dataclass(frozen=True)
class OperatorFailure:
    """A run of the same code on the same problem that an operator signed, and that did not pass."""

    run: str
    status: str
    operator: str
    card: str
    excuse: str | None  # why it does not count against the run that is assessed

    def __str__(self) -> str:
        ended = f"ended as {self.status} on {self.card}, in {short(self.run)}"
        return f"operator {self.operator} ran this code, and it {ended}"

    @property
    def flag(self) -> Flag:
        seen = f"Controlled {self}"
        if self.excuse:
            return Flag(OPERATOR_FAILURE, f"{seen}. That does not count here: {self.excuse}.")
        return Flag(FOUND_WRONG, f"{seen}.")


@dataclass(frozen=True)
class Assessment:
    status: str
    standing: Standing
    fallen: Sequence[FallenPart]
    evidence: Evidence
    failures: Sequence[OperatorFailure]  # those that count come first
    found_wrong: bool  # it says that it passed, and one of those counts
    dispute: str | None  # why, such as "an operator's rerun did not bear out its time"
    unranked: str | None  # why, if it passed and has no rank

    @property
    def level(self) -> Level:
        return self.evidence.level

    @property
    def disputed(self) -> bool:
        return self.dispute is not None

    @property
    def label(self) -> str:
        return self.level.label(disputed=self.disputed)

    @property
    def precedence(self) -> Precedence:
        is_a_result = self.status == RunStatus.PASSED and not self.unranked
        return Precedence.of(self.level if is_a_result else Level.REPORTED, disputed=self.disputed)

    @property
    def signers(self) -> list[Signed]:
        return self.evidence.counted

    @property
    def grounds(self) -> Grounds:
        return Grounds(self.level, is_unsigned=not self.signers and not self.level.is_verified)

    @property
    def grounds_of_a_claimed_ratio(self) -> Grounds:
        """Whatever bears out its time says nothing of a ratio that it states."""
        return Grounds(is_unsigned=not self.signers, is_claimed=True)

    @property
    def state(self) -> State:
        """Its own, or else that of the first record that it rests on and that does not stand."""
        states = (self.standing, *(part.standing for part in self.fallen))
        return next((one.state for one in states if not one.current), "current")


def assess(
    parts: RunParts,
    corrections: Corrections,
    evidence: Evidence,
    failures: Iterable[OperatorFailure],
    *,
    status: str,
    metric: str,
) -> Assessment:
    """`metric` is the key of the run's primary value."""
    passed = status == RunStatus.PASSED
    seen = sorted(failures, key=lambda failure: (bool(failure.excuse), failure.run))
    against = next((failure for failure in seen if passed and not failure.excuse), None)
    dispute = None
    if against:
        dispute = f"controlled {against}"
    elif any(one.signed.operator and one.judgement.disputes for one in evidence.reproductions):
        dispute = "a controlled operator's rerun did not bear out its time"
    elif not evidence.speed_up and any(one.disputes for one in evidence.reproductions):
        dispute = "a controlled operator's rerun did not bear out its claimed speed-up"
    return Assessment(
        status=status,
        standing=corrections.standing(parts.run),
        fallen=corrections.fallen_parts(parts),
        evidence=evidence,
        failures=seen,
        found_wrong=bool(against),
        dispute=dispute,
        unranked=_why_unranked(parts, corrections, metric, against) if passed else None,
    )


def _why_unranked(
    parts: RunParts, corrections: Corrections, metric: str, against: OperatorFailure | None
) -> str | None:
    if reason := corrections.why_fallen(parts):
        return reason
    if parts.operation is None or parts.implementation_operation is None:
        return "its implementation or its workload is not a valid record here"
    if parts.operation != parts.implementation_operation:
        return "its implementation and its workload are for different operations"
    if against:
        return f"controlled {against}"
    if metric == RATIO_KEY:
        return "it is a claimed ratio, with no time"
    if direction_of(metric) is None:
        return f"it is not known whether more {metric.partition(':')[0]} is better or worse"
    return None


# Rules 1 and 2.


def sources_of(pin: str, data: bytes | None) -> str:
    """One digest for some code, whatever its entry file is called and whichever packages it pins.

    `data` is the pin's, if stored. A module's name counts, since that decides what is imported.
    """
    with suppress(ValueError):
        if data and (tree := SourceTree.of(data)):
            entry = digest_of(tree.files[tree.entry].encode())
            others = sorted(
                [PurePosixPath(path).name if path.endswith(".py") else "", digest_of(text.encode())]
                for path, text in tree.files.items()
                if path != tree.entry and text.strip()
            )
            is_one_file = not (others or tree.settings)
            return entry if is_one_file else digest_of(canonical([entry, others, tree.settings]))
    return pin


def is_codes_fault(status: str, *, same_card: bool) -> bool:
    """Any other failure can come from the host, the card or the reference."""
    return status in _FAULTS_ON_ANY_CARD or (same_card and status in _FAULTS_ON_THE_SAME_CARD)


def judge_failure(
    run: Observation,
    failed: Observation,
    signed: Signed,
    workloads: tuple[Json, Json] | None,
    *,
    is_other_problem: bool,
) -> OperatorFailure:
    """`failed` is of the same code, and an operator has `signed` it.

    `workloads` are the two runs', unless the problem's code fixes its inputs.
    """
    assert signed.operator
    status, excuse = failed.run["status"], None
    if not is_codes_fault(status, same_card=True):
        excuse = "the host or the reference can cause it"
    elif is_other_problem:
        excuse = "it was on another problem"
    elif not is_codes_fault(status, same_card=not verdict.card_mismatch(run, failed)):
        excuse = "it was on another card"
    elif status in _FAULTS_ON_THE_SAME_CARD and verdict.on_another_torch(run, failed):
        excuse = "it was under another torch"
    elif workloads and have_other_sizes(*workloads):
        excuse = "it was at other sizes"
    elif is_backward(failed.profile) and not is_backward(run.profile):
        excuse = "it was with a backward pass"
    elif _may_be_owed_to(failed.rules, run.rules, status):
        excuse = f"it was judged {failed.rules}"
    card = cards.card_of(failed.environment["hardware"]) if failed.environment else "a card"
    return OperatorFailure(signed.run.digest, status, signed.operator, card, excuse)


def _may_be_owed_to(theirs: Rules, own: Rules, status: str) -> bool:
    """Whether code could fail so under `theirs`, and yet be right under its `own` rules."""
    if theirs.precision != own.precision:
        return status != RunStatus.SUSPECTED_REWARD_HACK
    if status == RunStatus.POLICY_VIOLATION:
        forbids_more = own.allowed is not None and theirs.allowed is None
        return forbids_more or (theirs.require_kernel and not own.require_kernel)
    return status == RunStatus.INCORRECT_NUMERICAL and theirs.least_tolerance < own.least_tolerance


def have_other_sizes(one: Json, other: Json) -> bool:
    """Only what both state counts, so that adding a field makes no new workload."""

    def sizes(workload: Json) -> Json:
        tensors = workload.get("tensors", {}).items()
        shapes = {f"tensor {name}": (one["shape"], one["dtype"]) for name, one in tensors}
        return shapes | dict(workload.get("axes", {}))

    mine, theirs = sizes(one), sizes(other)
    return any(mine[name] != theirs[name] for name in mine.keys() & theirs.keys())


# Rule 4.


@dataclass(frozen=True)
class SpeedUpAssessment:
    grounds: Grounds
    dispute: str | None

    @property
    def level(self) -> Level:
        return self.grounds.level

    @property
    def label(self) -> str:
        return self.level.label(disputed=self.disputed)

    @property
    def disputed(self) -> bool:
        return self.dispute is not None

    @property
    def precedence(self) -> Precedence:
        return Precedence.of(self.level, disputed=self.disputed)


@dataclass(frozen=True)
class Claim:
    """One signed speed-up of a run. A signer who says otherwise makes a claim of their own."""

    speed_up: SpeedUp
    signatures: Sequence[Signed]
    verdicts: Sequence[tuple[Verdict, Signed, str]]  # of reruns, each with its signer's role
    assessed: SpeedUpAssessment

    def without_strangers(self) -> "Claim":
        """A signer chooses their own name, so that is a stranger's text too."""
        signatures = [signed for signed in self.signatures if signed.operator]
        verdicts = [one for one in self.verdicts if one[1].operator]
        return replace(self, signatures=signatures, verdicts=verdicts)


def of_speed_up(
    run: Assessment,
    baseline: Assessment,
    paired_by: Sequence[Signed],
    verdicts: Iterable[tuple[Verdict, str | None]],
) -> SpeedUpAssessment:
    """`paired_by` signed the two as timed together. Each verdict on it comes with its operator.

    Such an operator, or one who then reproduced the speed-up, vouches for both sides.
    """
    controlled = [(said, operator) for said, operator in verdicts if operator]
    confirming = [operator for said, operator in controlled if said is Verdict.REPRODUCED]
    vouching = [*(signed.operator for signed in paired_by), *confirming] if paired_by else []
    weaker = weakest([run.level, baseline.level])
    level = max(weaker, Level.by_operators(vouching) or weaker, key=lambda one: one.place)
    dispute = run.dispute
    if not dispute and baseline.dispute:
        dispute = f"its baseline is disputed: {baseline.dispute}"
    if not dispute and any(said is Verdict.DIFFERS for said, _ in controlled):
        dispute = "a controlled operator's rerun did not bear out its speed-up"
    is_unsigned = not paired_by and (run.grounds.is_unsigned or baseline.grounds.is_unsigned)
    return SpeedUpAssessment(Grounds(level, is_unsigned, timed_apart=not paired_by), dispute)


def claim(
    run: Assessment, baseline: Assessment, speed_up: SpeedUp, reruns: Iterable[Reproduction]
) -> Claim:
    """`reruns` have each been judged against this speed-up."""
    signatures = [signed for signed in run.signers if signed.speed_up == speed_up]
    verdicts = [
        (one.speed_up_judgement.verdict, one.signed, one.role)
        for one in reruns
        if one.speed_up_judgement
    ]
    by_operator = [(said, signed.operator) for said, signed, _ in verdicts]
    return Claim(
        speed_up, signatures, verdicts, of_speed_up(run, baseline, signatures, by_operator)
    )


def weakest(levels: Iterable[Level]) -> Level:
    return min(levels, key=lambda level: level.place, default=Level.REPORTED)


# Rule 6. The gate brings each new pin, and each new address of a pin, to a maintainer.


def offered_address(manifest: Manifest) -> str | None:
    """The address of pinned code. With no pin, nobody reviewed it and nothing could check it."""
    return code_terms.address_of(manifest) if code_pin(manifest) else None


def strictest(stated: Iterable[str | None]) -> str | None:
    """The strictest of the licences that records state for one pin.

    Where none yields to another, all apply.
    """
    licences = sorted(set(filter(None, stated)))
    strict = [one for one in licences if not code_terms.licence_fits("permissive", one)] or licences
    if len(strict) < 2:
        return next(iter(strict), None)
    return " AND ".join(f"({one})" if " " in one else one for one in strict)


# Rule 7.


def is_independent(rerunner: Signer, authors: Collection[Signer], policy: Policy) -> bool:
    """`authors` signed the result. All of an operator's signers are one party."""
    operator = policy.operator_of(rerunner)
    is_one_party = operator and operator in map(policy.operator_of, authors)
    return rerunner not in authors and not is_one_party


# Rule 8.


def is_strangers(note: Json) -> bool:
    """Only an audit note needs a maintainer."""
    return bool(note["type"] != "audit")


def asks_for_verified(allowed: Iterable[Level]) -> bool:
    return all(level.is_verified for level in allowed)


def note_flags(notes: Sequence[Json], *, verified_only: bool) -> Iterator[Flag]:
    """The notes that put a result in doubt, for where it is offered."""
    yield from (Flag("audit_note", note["text"]) for note in notes if not is_strangers(note))
    issues = [note["text"] for note in notes if note["type"] == "issue"]
    if issues and verified_only:
        left_out = f"Strangers reported {count(len(issues), 'issue')}, whose text is left out here."
        yield Flag("issue_note", left_out)
    else:
        yield from (Flag("issue_note", f"This is {STRANGERS_TEXT}: “{text}”") for text in issues)
