"""What each signer observed on rerunning one entry of a study."""

from dataclasses import dataclass
from fractions import Fraction

from registry.format.manifest import Manifest
from registry.rules.evidence import agreement, speed_up_verdict, verdict
from registry.rules.evidence.agreement import Agreement
from registry.rules.evidence.levels import Evidence, Reproduction, Signed
from registry.rules.evidence.metrics import Score, unpaired_score
from registry.rules.evidence.speed_up_verdict import Observed, SpeedUpJudgement
from registry.rules.evidence.verdict import Judgement
from registry.rules.records.attestations import Attestation
from registry.rules.records.claimed import baseline_of
from registry.rules.records.trust import Signer
from registry.rules.records.values import Value, primary_value
from registry.runner.contract.status import RunStatus
from registry.tasks.reading.record import signatures
from registry.tasks.reading.view import View

_MAX_PAIRED = 20  # the first by date, so that later ones cannot push a disagreement out


@dataclass(frozen=True)
class EntryRerun:
    signer: Signer
    operator: str | None
    role: str
    is_independent: bool
    attestations: tuple[Attestation, ...]  # each that signs its samples
    run: str
    status: str
    value: Value | None
    time: Judgement
    speed_up: SpeedUpJudgement | None
    agreement: Agreement
    reason: str

    @property
    def score(self) -> Score:
        if self.status != RunStatus.PASSED:
            return Score(passed=False)
        observed = self.speed_up.observed if self.speed_up else None
        return Score(passed=True, speed_up=observed, why_no_speed_up="none was observed")


def reruns_of(
    view: View,
    run: Manifest,
    evidence: Evidence,
    baseline: Manifest | None,
    claimed: Fraction | None,
) -> list[EntryRerun]:
    """`claimed` is the entry's speed-up over `baseline`."""
    reruns = [
        reproduction for reproduction in evidence.reproductions if not reproduction.signed.revoked
    ]
    of_baseline: dict[str, list[Signed]] = {}
    for reproduction in (
        signatures.evidence(view, baseline).reproductions if reruns and baseline else ()
    ):
        of_baseline.setdefault(reproduction.signed.attestation.signer.id, []).append(
            reproduction.signed
        )
    listed = []
    for rerun in reruns:
        # The signer's rerun of the baseline in the same job; or else the gravest of theirs.
        theirs = of_baseline.get(rerun.signed.attestation.signer.id, [])
        same_job = [one for one in theirs if one.attestation.job == rerun.signed.attestation.job]
        besides: list[Signed | None] = [*(same_job or theirs[:_MAX_PAIRED])]
        judged = (
            _judged(
                view,
                run,
                rerun,
                claimed,
                _observed(view, rerun.signed, baseline, beside)
                if baseline
                else _of_a_claimed_ratio(view, run, rerun.signed),
            )
            for beside in besides or [None]
        )
        listed.append(min(judged, key=lambda one: one.agreement.place))
    return listed


def _of_a_claimed_ratio(view: View, run: Manifest, rerun: Signed) -> Observed | None:
    paired, mode = rerun.speed_up, baseline_of(run.spec)
    is_over_it = paired and not signatures.baseline_mismatch(view, mode, paired.baseline)
    return signatures.observed_speed_up(rerun) if is_over_it else None


def _observed(
    view: View, rerun: Signed, baseline: Manifest, beside: Signed | None
) -> Observed | None:
    paired = rerun.speed_up
    mode = signatures.interface_of(view, baseline.digest)
    if paired and not signatures.baseline_mismatch(view, mode, paired.baseline):
        return signatures.observed_speed_up(rerun)
    if beside is None or rerun.run.spec["status"] != RunStatus.PASSED:
        return None
    mine, theirs = (signatures.observation(view, one.run) for one in (rerun, beside))
    factor = unpaired_score(mine.run, theirs.run, (mine.environment, theirs.environment)).speed_up
    if factor is None:
        return None
    fast, slow = rerun.samples.values(mine.run), beside.samples.values(theirs.run)
    return Observed(
        factor=factor,
        lowest=Fraction(min(slow), max(fast)),
        highest=Fraction(max(slow), max(min(fast), 1)),
        disturbance=verdict.disturbance(rerun.samples) or verdict.disturbance(beside.samples),
    )


def _judged(
    view: View,
    run: Manifest,
    rerun: Reproduction,
    claimed: Fraction | None,
    observed: Observed | None,
) -> EntryRerun:
    signed, status = rerun.signed, rerun.signed.run.spec["status"]
    mismatch = verdict.card_mismatch(
        *(signatures.observation(view, one) for one in (run, signed.run))
    )
    speed_up = (
        speed_up_verdict.judge(claimed, observed, mismatch=mismatch)
        if claimed and observed
        else None
    )
    if status == run.spec["status"] == RunStatus.PASSED:
        agrees, reason = agreement.of_times(
            rerun.judgement,
            speed_up,
            claims_a_speed_up=bool(claimed),
            time_is_far_off=not mismatch and _far_apart(run, signed.run),
        )
    else:
        agrees, reason = agreement.of_statuses(run.spec["status"], status, same_card=not mismatch)
    return EntryRerun(
        signer=signed.attestation.signer,
        operator=signed.operator,
        role=rerun.role,
        is_independent=rerun.is_independent,
        attestations=(signed.attestation, *rerun.cosigned),
        run=signed.run.digest,
        status=status,
        value=primary_value(signed.run.spec),
        time=rerun.judgement,
        speed_up=speed_up,
        agreement=agrees,
        reason=reason,
    )


def _far_apart(original: Manifest, rerun: Manifest) -> bool:
    before, after = primary_value(original.spec), primary_value(rerun.spec)
    if not before or not after or before.unit != after.unit:
        return False
    return abs(after.number - before.number) > verdict.NOISY_BAND * before.number
