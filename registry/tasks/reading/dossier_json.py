"""A dossier as JSON."""

from collections.abc import Iterable

from registry.adapters.index.answers import Abridged, Published
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.attestations import CAVEAT, Attestation
from registry.rules.completeness import Caution
from registry.rules.conventions import rerun_command
from registry.rules.evidence import Reproduction, Signed
from registry.rules.values import Value, primary_value
from registry.rules.verdict import POLICY
from registry.tasks.reading import replies
from registry.tasks.reading.dossier import Dossier, RunFacts


def dossier_json(found: Dossier) -> replies.DossierJson:
    record = _record(found)
    if found.run:
        return _run(record, found.manifest, found.run)
    if found.attestation:
        attestation = _attestation(found.attestation)
        return replies.AttestationDossierJson(**record, attestation=attestation, caveat=CAVEAT)
    return replies.OtherDossierJson(**record, manifest=_whole(found.manifest))


def cautions_json(cautions: Iterable[Caution]) -> list[replies.CautionJson]:
    return [{"code": caution.code, "message": caution.message} for caution in cautions]


def value_json(value: Value | None) -> replies.ValueJson | None:
    if value is None:
        return None
    return {
        "text": str(value),
        "number": value.number,
        "unit": value.unit,
        "metric": value.metric,
        "statistic": value.statistic,
        "samples": value.samples,
        "interval": list(value.interval) if value.interval else None,
    }


def reproduction_json(found: Reproduction) -> replies.ReproductionJson:
    judgement = found.judgement
    return {
        "verdict": judgement.verdict,
        "ratio": judgement.ratio,
        "reason": judgement.reason,
        "softwareDifferences": list(judgement.software),
        "otherSoftware": judgement.other_software,
        "policy": POLICY,
        **_signature(found.signed),
    }


def _record(found: Dossier) -> replies.RecordJson:
    return {
        "digest": found.digest,
        "kind": found.kind,
        "title": found.title,
        "permalink": found.permalink,
        "commit": found.commit,
        "standing": found.standing.state,
        "supersededBy": found.standing.replacement,
        "currentReplacement": found.replacement,
        "cautions": cautions_json(found.cautions),
        "corrections": [_flat(correction) for correction in found.corrections],
        "notes": [_flat(note) for note in found.notes],
        "noteCount": found.note_count,
        "publications": [_publication(published) for published in found.publications],
        "value": value_json(found.value),
    }


def _run(
    record: replies.RecordJson, run: Manifest | None, facts: RunFacts
) -> replies.RunDossierJson:
    evidence = facts.evidence
    return {
        **record,
        "run": _whole(run),
        "protocol": _whole(facts.protocol),
        "environment": _whole(facts.environment),
        "workload": _whole(facts.workload),
        "implementation": _whole(facts.implementation),
        "operation": _whole(facts.operation),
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
        "signatures": [_signature(signed) for signed in evidence.signatures],
        "reproductions": [reproduction_json(found) for found in evidence.reproductions],
        "rerunOf": [reproduction_json(found) for found in facts.rerun_of],
        "flags": [{"code": flag.code, "explanation": flag.explanation} for flag in facts.flags],
        "rerunCommand": rerun_command(record["digest"]) if facts.rerunnable else None,
        "caveat": CAVEAT,
    }


def _signature(signed: Signed) -> replies.SignatureJson:
    return {
        **_attestation(signed.attestation),
        "controlled": signed.operator is not None,
        "operator": signed.operator,
        "revoked": signed.revoked,
        "status": signed.run.spec["status"],
        "observedAt": signed.run.spec["observedAt"],
        "value": value_json(primary_value(signed.run.spec)),
        "speedUp": _speed_up(signed),
    }


def _attestation(found: Attestation) -> replies.AttestationJson:
    return {
        "attestation": found.digest,
        "run": found.subject,
        "original": found.original,
        "baseline": found.baseline,
        "job": found.job,
        "signer": found.signer.to_json(),
        "transparencyLog": found.signer.key is None,
    }


def _speed_up(signed: Signed | None) -> replies.SpeedUpJson | None:
    if signed is None or signed.speed_up is None:
        return None
    return {
        "baseline": signed.speed_up.baseline,
        "factor": signed.speed_up.factor,
        "lowest": signed.speed_up.lowest,
        "highest": signed.speed_up.highest,
        "signer": signed.attestation.signer.to_json(),
        "controlled": bool(signed.operator),
    }


def _whole(manifest: Manifest | None) -> replies.ManifestJson | None:
    if manifest is None:
        return None
    return {
        "apiVersion": manifest.kind.api_version,
        "kind": manifest.kind.value,
        "metadata": manifest.metadata,
        "spec": manifest.spec,
    }


def _flat(record: Manifest | Abridged) -> Json:
    return {"digest": record.digest} | record.spec


def _publication(found: Published) -> replies.PublishedJson:
    spec = found.publication.spec
    return {
        "digest": found.publication.digest,
        "source": spec["source"],
        "published": spec["published"],
        "license": spec.get("license"),
        "attribution": spec.get("attribution"),
        "project": found.project,
        "upstreamId": found.upstream_id,
    }
