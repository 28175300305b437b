"""Gathers a run's signatures and reruns, for the rules that weigh its evidence."""

from dataclasses import replace
from fractions import Fraction

from registry.format.errors import Invalid
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, path_of
from registry.rules.evidence import assessment, speed_up_verdict, verdict
from registry.rules.evidence.levels import Evidence, Reproduction, Signed, SpeedUp, speed_up, weigh
from registry.rules.evidence.speed_up_verdict import Observed
from registry.rules.evidence.verdict import Observation
from registry.rules.kinds.table import references
from registry.rules.records import attestations
from registry.rules.records.attestations import Attestation
from registry.rules.records.claimed import baseline_of, ratio_of
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import code_pin, dig, samples_pin
from registry.rules.records.samples import Samples
from registry.rules.records.standing import FallenPart
from registry.rules.records.trust import Signer
from registry.tasks.reading.view import View


def why_fallen(view: View, digest: str) -> str | None:
    """None if this run stands."""
    if (run := view.queries.run(digest)) is None:
        return "it was withheld" if view.records.is_withheld(digest) else "it is not here"
    return view.records.corrections.why_fallen(run.parts)


def fallen_references(view: View, manifest: Manifest) -> list[FallenPart]:
    """All that it refers to, directly or in turn, and that does not stand."""
    fallen = []
    for _, digest, shelves in references(manifest):
        if not (state := view.records.corrections.standing(digest)).current:
            fallen.append(FallenPart(shelves[0].name.lower().replace("_", " "), digest, state))
        elif part := view.manifest(digest):
            fallen += fallen_references(view, part)
    return fallen


def evidence(view: View, run: Manifest) -> Evidence:
    records, queries = view.records, view.queries
    own = (signed(view, attestation) for attestation in queries.attestations("subject", run.digest))
    reruns = (
        reproduction(view, attestation)
        for attestation in queries.attestations("original", run.digest)
    )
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
    digests = [
        attestation.digest for attestation in about if attestations.check(attestation, records)
    ]
    digests += queries.unverified_attestations()
    return [path_of(Blob.ATTESTATION, d) for d in digests if not records.is_withheld(d)]


def reproduction(view: View, attestation: Attestation) -> Reproduction | None:
    """None if the rerun, or how or where it was measured, has been corrected."""
    rerun = signed(view, attestation)
    original = view.records.find(attestation.original, Kind.RUN) if attestation.original else None
    if not rerun or not original or not measurement_stands(view, rerun.run):
        return None
    return judged(
        view, original, rerun, _claimed_speed_up(view, original) if rerun.speed_up else None
    )


def judged(view: View, original: Manifest, rerun: Signed, claimed: SpeedUp | None) -> Reproduction:
    """`claimed` is a speed-up that was signed for `original`, which may else claim a ratio."""
    before, after = observation(view, original), observation(view, rerun.run)
    of_speed_up = None
    ratio = claimed.exact if claimed else ratio_of(original.spec)
    if rerun.speed_up and ratio:
        mode = interface_of(view, claimed.baseline) if claimed else baseline_of(original.spec)
        other_mode = baseline_mismatch(view, mode, rerun.speed_up.baseline)
        mismatch = (
            verdict.card_mismatch(before, after)
            or other_mode
            or verdict.rules_mismatch(before, after)
        )
        observed = observed_speed_up(rerun)
        of_speed_up = speed_up_verdict.judge(ratio, observed, mismatch=mismatch)
    is_independent = assessment.is_independent(
        rerun.attestation.signer, signers_of(view, original.digest), view.records.policy
    )
    return Reproduction(rerun, verdict.judge(before, after), of_speed_up, is_independent)


def measurement_stands(view: View, run: Manifest) -> bool:
    """What it showed of the code holds, whatever has become of the code's own records."""
    own = (run.digest, run.spec["protocolDigest"], run.spec["environmentDigest"])
    return all(map(view.stands, own))


def signers_of(view: View, *runs: str) -> list[Signer]:
    def from_the_index() -> list[Signer]:
        return [attestation.signer for attestation in view.queries.attestations("subject", *runs)]

    return view.remembered(("signers", runs), from_the_index)


def observed_speed_up(rerun: Signed) -> Observed:
    """The speed-up that a rerun observed, if it has one."""
    observed = rerun.speed_up
    assert observed
    lowest, highest = Fraction(repr(observed.lowest)), Fraction(repr(observed.highest))
    return Observed(observed.exact, lowest, highest, verdict.disturbance(rerun.samples))


def baseline_mismatch(view: View, mode: str | None, observed: str) -> str | None:
    """None if the run `observed` times the problem's own code, in that mode."""
    if (after := interface_of(view, observed)) == mode and mode in BASELINES:
        return None
    return f"another baseline: {BASELINES.get(after or '', 'unknown')}"


def interface_of(view: View, run: str) -> str | None:
    code = view.records.spec(run, Kind.RUN).get("implementationDigest")
    interface: str | None = dig(
        view.records.spec(code, Kind.IMPLEMENTATION), "callable", "interface"
    )
    return interface


def _claimed_speed_up(view: View, run: Manifest) -> SpeedUp | None:
    def from_its_signatures() -> SpeedUp | None:
        own = (
            signed(view, attestation)
            for attestation in view.queries.attestations("subject", run.digest)
        )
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
    """None over a baseline in a mode that no rerun could time, since nobody could dispute it."""
    baseline = view.records.find(digest, Kind.RUN) if digest else None
    theirs = samples_of(view, baseline) if baseline else None
    if not baseline or not theirs or interface_of(view, baseline.digest) not in (None, *BASELINES):
        return None
    protocol = view.records.spec(run.spec["protocolDigest"], Kind.PROTOCOL)
    return speed_up(run, samples, baseline, theirs, protocol)
