"""Gathers what the rules need in order to rank a run and weigh its evidence."""

from typing import cast

from registry.adapters.index.rows import Row
from registry.format.errors import Invalid
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, path_of
from registry.rules import attestations, verdict
from registry.rules import standing as rules
from registry.rules.attestations import Attestation
from registry.rules.evidence import Evidence, Level, Reproduction, Signed, SpeedUp, speed_up, weigh
from registry.rules.modes import BASELINES
from registry.rules.ranking import Entrant, Group, dense_ranks
from registry.rules.references import code_pin, dig, samples_pin
from registry.rules.samples import Samples
from registry.rules.standing import RunParts
from registry.rules.values import direction_of
from registry.rules.verdict import Observation
from registry.tasks.reading.view import View


def entrants(view: View, group: Group) -> list[Entrant]:
    direction = direction_of(group.metric)
    return [
        Entrant(row.digest, direction.value * (row.value or 0), _interval(row), bool(row.source))
        for row in view.queries.passed(group)
        if direction and not why_unranked(view, row)
    ]


def why_unranked(view: View, row: Row) -> str | None:
    """None for a run that has a rank, and for one that did not pass."""
    if row.facet != "passed":
        return None
    return rules.why_unranked(
        parts_of(view, row),
        view.records.corrections,
        metric=str(row.metric),
        disqualified=_disqualified(view, row.digest),
    )


def parts_of(view: View, row: Row) -> RunParts:
    def operation(digest: str | None) -> str | None:
        found = view.queries.row(digest) if digest else None
        return found.operation if found else None

    return RunParts(
        run=row.digest,
        implementation=str(row.implementation),
        workload=str(row.workload),
        protocol=str(row.protocol),
        environment=str(row.environment),
        operation=operation(row.workload),
        implementation_operation=operation(row.implementation),
    )


def why_fallen(view: View, digest: str) -> str | None:
    """None if this run stands."""
    row = view.queries.row(digest)
    if row is None:
        return "it was withheld" if view.records.is_withheld(digest) else "it is not here"
    return view.records.corrections.why_fallen(parts_of(view, row))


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
    """None if it is unsound, or if it or what it signs is withheld."""
    records = view.records
    run = records.find(attestation.subject, Kind.RUN)
    samples = samples_of(view, run) if run else None
    if not run or not samples or records.is_withheld(attestation.digest):
        return None
    if attestations.check(attestation, records):
        return None
    signer, policy = attestation.signer, records.policy
    return Signed(
        attestation,
        run,
        samples,
        operator=policy.operator_of(signer),
        revoked=policy.revoked(signer),
        speed_up=_speed_up(view, run, samples, attestation.baseline),
    )


def unsound(view: View, run: str) -> list[str]:
    """Paths of the attestations that do or may concern this run, and cannot be checked."""
    records, queries = view.records, view.queries
    about = [found for role in ("signs", "reruns") for found in queries.attestations(run, role)]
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
    judgement = verdict.judge(observation(view, original), observation(view, rerun.run))
    return Reproduction(rerun, judgement)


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


def _speed_up(view: View, run: Manifest, samples: Samples, digest: str | None) -> SpeedUp | None:
    baseline = view.records.find(digest, Kind.RUN) if digest else None
    theirs = samples_of(view, baseline) if baseline else None
    if not baseline or not theirs or why_fallen(view, baseline.digest):
        return None
    protocol = view.records.spec(run.spec["protocolDigest"], Kind.PROTOCOL)
    return speed_up(run, samples, baseline, theirs, protocol)


def _interval(row: Row) -> tuple[int, int] | None:
    return None if row.low is None or row.high is None else (row.low, row.high)


def _disqualified(view: View, digest: str) -> bool:
    reruns = view.queries.attestations(digest, "reruns")
    controlled = any(view.records.policy.operator_of(rerun.signer) for rerun in reruns)
    run = view.records.find(digest, Kind.RUN) if controlled else None
    return bool(run and evidence(view, run).disqualified)
