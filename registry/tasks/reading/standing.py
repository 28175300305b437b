"""Gathers what the rules need in order to weigh a run's evidence, and to let it rank."""

from dataclasses import replace
from fractions import Fraction

from registry.adapters.index.answers import IndexedRun
from registry.adapters.index.conditions import RUNS, measured_with, with_status
from registry.format.errors import Invalid
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, path_of
from registry.rules import attestations, speed_up_verdict, verdict
from registry.rules import standing as rules
from registry.rules.attestations import Attestation
from registry.rules.evidence import (
    DISQUALIFYING,
    Evidence,
    Level,
    Reproduction,
    Signed,
    SpeedUp,
    speed_up,
    weigh,
)
from registry.rules.kinds import references
from registry.rules.modes import BASELINES
from registry.rules.references import code_pin, dig, samples_pin
from registry.rules.samples import Samples
from registry.rules.speed_up_verdict import Observed
from registry.rules.standing import FallenPart
from registry.rules.verdict import Observation
from registry.runner.status import RunStatus
from registry.tasks.reading.view import View


def why_unranked(view: View, run: IndexedRun) -> str | None:
    """None for a run that has a rank, and for one that did not pass."""
    if run.status != RunStatus.PASSED:
        return None
    return rules.why_unranked(
        run.parts,
        view.records.corrections,
        metric=run.metric,
        disqualified=run.was_rerun and _disqualified(view, run.digest),
    )


def found_wrong_in(view: View, digest: str) -> str | None:
    """A run in which an operator found this run's code wrong, on its workload and card."""
    if (run := view.queries.run(digest)) is None:
        return None
    same = measured_with("implementation", [run.implementation])
    failed = RUNS.also(same & measured_with("workload", [run.workload]))
    for other in sorted(view.queries.runs(failed.also(~with_status(RunStatus.PASSED)))):
        is_wrong = other.status.startswith(DISQUALIFYING) and other.card == run.card
        if is_wrong and not why_fallen(view, other.digest):
            own = (signed(view, one) for one in view.queries.attestations("subject", other.digest))
            if any(one and one.operator for one in own):
                return other.digest
    return None


def why_fallen(view: View, digest: str) -> str | None:
    """None if this run stands."""
    if (run := view.queries.run(digest)) is None:
        return "it was withheld" if view.records.is_withheld(digest) else "it is not here"
    return view.records.corrections.why_fallen(run.parts)


def fallen_references(view: View, manifest: Manifest) -> list[FallenPart]:
    """Of all that it refers to, directly or in turn, what does not stand."""
    found = []
    for _, digest, shelves in references(manifest):
        if not (state := view.records.corrections.standing(digest)).current:
            found.append(FallenPart(shelves[0].name.lower().replace("_", " "), digest, state))
        elif part := view.manifest(digest):
            found += fallen_references(view, part)
    return found


def evidence(view: View, run: Manifest) -> Evidence:
    records, queries = view.records, view.queries
    own = (signed(view, found) for found in queries.attestations("subject", run.digest))
    reruns = (reproduction(view, found) for found in queries.attestations("original", run.digest))
    code = records.find(run.spec["implementationDigest"], Kind.IMPLEMENTATION)
    reproducible = bool(
        code
        and code_pin(code)
        and (samples := samples_of(view, run))
        and not attestations.timing_problem(run.spec, samples)
        and records.find(run.spec["workloadDigest"], *WORKLOADS)
        and records.find(run.spec["protocolDigest"], Kind.PROTOCOL)
        and records.find(run.spec["environmentDigest"], Kind.ENVIRONMENT)
    )
    return weigh(run, filter(None, own), filter(None, reruns), reproducible=reproducible)


def levels(view: View) -> dict[str, Level]:
    """Of every run that is more than reported."""

    def weigh_all() -> dict[str, Level]:
        runs = (view.records.find(digest, Kind.RUN) for digest in view.queries.runs_with_evidence())
        found = {run.digest: evidence(view, run).level for run in runs if run}
        return {digest: level for digest, level in found.items() if level is not Level.REPORTED}

    return view.remembered("levels", weigh_all)


def signed(view: View, attestation: Attestation) -> Signed | None:
    """None if it is unsound, or if it or what it signs is withheld."""
    records = view.records
    run = records.find(attestation.subject, Kind.RUN)
    samples = samples_of(view, run) if run else None
    if not run or not samples or records.is_withheld(attestation.digest):
        return None
    if attestations.check(attestation, records):
        return None
    signer, policy = attestation.signer, records.policy
    baseline_stands = attestation.baseline and not why_fallen(view, attestation.baseline)
    return Signed(
        attestation,
        run,
        samples,
        operator=policy.operator_of(signer),
        revoked=policy.revoked(signer),
        speed_up=_speed_up(view, run, samples, attestation.baseline) if baseline_stands else None,
    )


def unsound(view: View, *runs: str) -> list[str]:
    """Paths of the attestations that do or may concern these runs, and cannot be checked."""
    records, queries = view.records, view.queries
    about = [*queries.attestations("subject", *runs), *queries.attestations("original", *runs)]
    digests = [found.digest for found in about if attestations.check(found, records)]
    digests += queries.unverified_attestations()
    return [path_of(Blob.ATTESTATION, d) for d in digests if not records.is_withheld(d)]


def reproduction(view: View, attestation: Attestation) -> Reproduction | None:
    """None if the rerun, or how or where it was measured, has been corrected."""
    rerun, standing = signed(view, attestation), view.records.corrections.standing
    original = view.records.find(attestation.original, Kind.RUN) if attestation.original else None
    if not rerun or not original:
        return None
    own = (rerun.run.spec[name] for name in ("protocolDigest", "environmentDigest"))
    if not all(standing(digest).current for digest in (rerun.run.digest, *own)):
        return None
    before, after = observation(view, original), observation(view, rerun.run)
    judged = None
    if rerun.speed_up and (claimed := _claimed_speed_up(view, original)):
        other_mode = baseline_mismatch(view, claimed.baseline, rerun.speed_up.baseline)
        mismatch = verdict.card_mismatch(before, after) or other_mode
        judged = speed_up_verdict.judge(claimed.exact, observed_speed_up(rerun), mismatch=mismatch)
    return Reproduction(rerun, verdict.judge(before, after), judged)


def observed_speed_up(rerun: Signed) -> Observed:
    """Of a rerun that has one."""
    found = rerun.speed_up
    assert found
    lowest, highest = Fraction(repr(found.lowest)), Fraction(repr(found.highest))
    return Observed(found.exact, lowest, highest, verdict.disturbance(rerun.samples))


def baseline_mismatch(view: View, claimed: str, observed: str) -> str | None:
    """None if both runs time the problem's own code, in one mode."""
    before, after = interface_of(view, claimed), interface_of(view, observed)
    if before == after and before in BASELINES:
        return None
    return f"another baseline: {BASELINES.get(after or '', 'unknown')}"


def interface_of(view: View, run: str) -> str | None:
    code = view.records.spec(run, Kind.RUN).get("implementationDigest")
    found: str | None = dig(view.records.spec(code, Kind.IMPLEMENTATION), "callable", "interface")
    return found


def _claimed_speed_up(view: View, run: Manifest) -> SpeedUp | None:
    def from_its_signatures() -> SpeedUp | None:
        own = (signed(view, found) for found in view.queries.attestations("subject", run.digest))
        return weigh(run, filter(None, own), [], reproducible=False).speed_up

    return view.remembered(("speed-up", run.digest), from_its_signatures)


def observation(view: View, run: Manifest) -> Observation:
    protocol = view.records.spec(run.spec["protocolDigest"], Kind.PROTOCOL)
    environment = view.records.spec(run.spec["environmentDigest"], Kind.ENVIRONMENT)
    code = view.records.spec(run.spec["implementationDigest"], Kind.IMPLEMENTATION)
    is_baseline = dig(code, "callable", "interface") in BASELINES
    return Observation(run.spec, protocol, environment, samples_of(view, run), is_baseline)


def samples_of(view: View, run: Manifest) -> Samples | None:
    """None unless they are stored, and are in our format."""
    pin = samples_pin(run.spec)
    try:
        return view.records.samples(pin) if pin else None
    except Invalid:
        return None


def speed_up_as_signed(view: View, evidence: Evidence) -> SpeedUp | None:
    """The run's, even if its baseline has since been retracted or superseded."""
    if evidence.speed_up or not view.records.corrections.fallen:
        return evidence.speed_up
    signatures = tuple(
        replace(one, speed_up=_speed_up(view, one.run, one.samples, one.attestation.baseline))
        for one in evidence.signatures
    )
    return replace(evidence, signatures=signatures).speed_up


def _speed_up(view: View, run: Manifest, samples: Samples, digest: str | None) -> SpeedUp | None:
    baseline = view.records.find(digest, Kind.RUN) if digest else None
    theirs = samples_of(view, baseline) if baseline else None
    if not baseline or not theirs:
        return None
    protocol = view.records.spec(run.spec["protocolDigest"], Kind.PROTOCOL)
    return speed_up(run, samples, baseline, theirs, protocol)


def _disqualified(view: View, digest: str) -> bool:
    reruns = view.queries.attestations("original", digest)
    controlled = any(view.records.policy.operator_of(rerun.signer) for rerun in reruns)
    run = view.records.find(digest, Kind.RUN) if controlled else None
    return bool(run and evidence(view, run).disqualified)
