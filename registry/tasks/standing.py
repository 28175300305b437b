"""Gathers what the rules need in order to rank a run and weigh its evidence."""

from typing import cast

from registry.format.errors import Invalid
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.rules import attestations, verdict
from registry.rules.attestations import Attestation
from registry.rules.evidence import Evidence, Level, Reproduction, Signed, speed_up, weigh
from registry.rules.naming import INTERFACES
from registry.rules.ranking import Entrant, Group, dense_ranks
from registry.rules.references import code_pin, dig, samples_pin
from registry.rules.samples import Samples
from registry.rules.verdict import Observation
from registry.tasks.view import View


def entrants(view: View, group: Group) -> list[Entrant]:
    standing = view.records.corrections.standing
    return [
        entrant
        for entrant in view.queries.entrants(group)
        if standing(entrant.digest).current and not _disqualified(view, entrant.digest)
    ]


def ranks(view: View, group: Group) -> dict[str, int]:
    return dense_ranks(entrants(view, group))


def evidence(view: View, run: Manifest) -> Evidence:
    records, queries = view.records, view.queries
    own = (signed(view, found) for found in queries.attestations(run.digest, "signs"))
    reruns = (reproduction(view, found) for found in queries.attestations(run.digest, "reruns"))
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
    if "levels" not in view.memo:
        runs = (view.records.find(digest, Kind.RUN) for digest in view.queries.runs_with_evidence())
        found = {run.digest: evidence(view, run).level for run in runs if run}
        view.memo["levels"] = {
            d: level for d, level in found.items() if level is not Level.REPORTED
        }
    return cast(dict[str, Level], view.memo["levels"])


def signed(view: View, attestation: Attestation) -> Signed | None:
    """None if it is unsound, or if a Correction has taken it or its run out of account."""
    records = view.records
    run = records.find(attestation.subject, Kind.RUN)
    samples = samples_of(view, run) if run else None
    if not run or not samples or records.is_withheld(attestation.digest):
        return None
    if attestations.check(attestation, records):
        return None
    baseline = records.find(attestation.baseline, Kind.RUN) if attestation.baseline else None
    theirs = samples_of(view, baseline) if baseline else None
    signer, policy = attestation.signer, records.policy
    factor = speed_up(run, samples, baseline, theirs) if baseline and theirs else None
    return Signed(
        attestation, run, samples, policy.operator_of(signer), policy.revoked(signer), factor
    )


def reproduction(view: View, attestation: Attestation) -> Reproduction | None:
    rerun = signed(view, attestation)
    original = view.records.find(attestation.original, Kind.RUN) if attestation.original else None
    if not rerun or not original or not view.records.corrections.standing(rerun.run.digest).current:
        return None
    judgement = verdict.judge(observation(view, original), observation(view, rerun.run))
    return Reproduction(rerun, judgement)


def observation(view: View, run: Manifest) -> Observation:
    protocol = view.records.spec(run.spec["protocolDigest"], Kind.PROTOCOL)
    environment = view.records.spec(run.spec["environmentDigest"], Kind.ENVIRONMENT)
    code = view.records.spec(run.spec["implementationDigest"], Kind.IMPLEMENTATION)
    is_baseline = dig(code, "callable", "interface") in INTERFACES
    return Observation(run.spec, protocol, environment, samples_of(view, run), is_baseline)


def samples_of(view: View, run: Manifest) -> Samples | None:
    """None unless they are stored, and are in our format."""
    pin = samples_pin(run.spec)
    try:
        return view.records.samples(pin) if pin and not view.records.is_withheld(pin) else None
    except Invalid:
        return None


def _disqualified(view: View, digest: str) -> bool:
    reruns = view.queries.attestations(digest, "reruns")
    controlled = any(view.records.policy.operator_of(rerun.signer) for rerun in reruns)
    run = view.records.find(digest, Kind.RUN) if controlled else None
    return bool(run and evidence(view, run).disqualified)
