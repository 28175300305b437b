"""A dossier as JSON. Programs rely on these names: fields may be added, and never changed."""

from registry.adapters.index.answers import Abridged, Published
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.attestations import CAVEAT, Attestation
from registry.rules.conventions import rerun_command
from registry.rules.evidence import Reproduction, Signed
from registry.rules.values import Value, primary_value
from registry.rules.verdict import POLICY
from registry.tasks.reading.dossier import Dossier, RunFacts


def dossier_json(found: Dossier) -> Json:
    standing = found.standing
    document = {
        "digest": found.digest,
        "kind": found.kind,
        "title": found.title,
        "permalink": found.permalink,
        "commit": found.commit,
        "standing": standing.state,
        "supersededBy": standing.replacement,
        "currentReplacement": found.replacement,
        "cautions": [vars(caution) for caution in found.cautions],
        "corrections": [_flat(correction) for correction in found.corrections],
        "notes": [_flat(note) for note in found.notes],
        "noteCount": found.note_count,
        "publications": [_publication(published) for published in found.publications],
        "value": value_json(found.value),
    }
    if found.run:
        return document | {"run": _whole(found.manifest)} | _run(found.digest, found.run)
    if found.attestation:
        return document | {"attestation": _attestation(found.attestation), "caveat": CAVEAT}
    return document | {"manifest": _whole(found.manifest)}


def value_json(value: Value | None) -> Json | None:
    if value is None:
        return None
    interval = list(value.interval) if value.interval else None
    names = ("number", "unit", "metric", "statistic", "samples")
    return {
        "text": str(value),
        **{name: getattr(value, name) for name in names},
        "interval": interval,
    }


def reproduction_json(found: Reproduction) -> Json:
    judgement = found.judgement
    return {
        "verdict": judgement.verdict,
        "ratio": judgement.ratio,
        "reason": judgement.reason,
        "softwareDifferences": list(judgement.software),
        "otherSoftware": judgement.other_software,
        "policy": POLICY,
    } | signed_json(found.signed)


def signed_json(signed: Signed) -> Json:
    return _attestation(signed.attestation) | {
        "controlled": signed.operator is not None,
        "operator": signed.operator,
        "revoked": signed.revoked,
        "status": signed.run.spec["status"],
        "observedAt": signed.run.spec["observedAt"],
        "value": value_json(primary_value(signed.run.spec)),
        "speedUp": _speed_up(signed),
    }


def _run(digest: str, facts: RunFacts) -> Json:
    evidence = facts.evidence
    parts = ("protocol", "environment", "workload", "implementation", "operation")
    return {name: _whole(getattr(facts, name)) for name in parts} | {
        "comparisonKey": facts.key,
        "rank": facts.rank,
        "ranked": facts.ranked,
        "unranked": facts.unranked,
        "timingProfile": facts.profile,
        "evidence": evidence.level,
        "disputed": evidence.disputed,
        "lastObserved": evidence.last_observed.isoformat(),
        "observedRecently": facts.fresh,
        "speedUp": _speed_up(evidence.paired),
        "signatures": [signed_json(signed) for signed in evidence.signatures],
        "reproductions": [reproduction_json(found) for found in evidence.reproductions],
        "rerunOf": [reproduction_json(found) for found in facts.rerun_of],
        "flags": [vars(flag) for flag in facts.flags],
        "rerunCommand": rerun_command(digest) if facts.rerunnable else None,
        "caveat": CAVEAT,
    }


def _attestation(found: Attestation) -> Json:
    return {
        "attestation": found.digest,
        "run": found.subject,
        "original": found.original,
        "baseline": found.baseline,
        "job": found.job,
        "signer": found.signer.to_json(),
        "transparencyLog": found.signer.key is None,
    }


def _speed_up(signed: Signed | None) -> Json | None:
    if signed is None or signed.speed_up is None:
        return None
    who = {"signer": signed.attestation.signer.to_json(), "controlled": bool(signed.operator)}
    return vars(signed.speed_up) | who


def _whole(manifest: Manifest | None) -> Json | None:
    return manifest.to_json() if manifest else None


def _flat(record: Manifest | Abridged) -> Json:
    return {"digest": record.digest} | record.spec


def _publication(found: Published) -> Json:
    spec = found.publication.spec
    terms = {name: spec.get(name) for name in ("source", "published", "license", "attribution")}
    own = {"project": found.project, "upstreamId": found.upstream_id}
    return {"digest": found.publication.digest, **terms, **own}
