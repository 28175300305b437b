"""A dossier as JSON."""

from registry.adapters.index.answers import Abridged, Published
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.evidence.assessment import is_strangers
from registry.rules.evidence.levels import Reproduction, Signed
from registry.rules.evidence.verdict import POLICY
from registry.rules.records.attestations import CAVEAT, Attestation
from registry.rules.records.values import primary_value
from registry.rules.sources.liger.by_hand import ByHand
from registry.tasks.reading import replies
from registry.tasks.reading.dossier import Dossier, RunFacts
from registry.tasks.reading.parts_json import cautions_json, speed_up_verdict_json, value_json
from registry.tasks.reading.studies.as_json import study_json


def dossier_json(found: Dossier) -> replies.DossierJson:
    record = _record(found)
    if found.run:
        return _run(record, found.manifest, found.run)
    if found.attestation:
        attestation = _attestation(found.attestation)
        return replies.AttestationDossierJson(**record, attestation=attestation, caveat=CAVEAT)
    if found.study:
        study = study_json(found.study)
        return replies.StudyDossierJson(**record, manifest=_whole(found.manifest), study=study)
    return replies.OtherDossierJson(**record, manifest=_whole(found.manifest))


def reproduction_json(found: Reproduction) -> replies.ReproductionJson:
    judgement = found.judgement
    return {
        "verdict": judgement.verdict,
        "ratio": judgement.ratio,
        "reason": judgement.reason,
        "softwareDifferences": list(judgement.software),
        "otherSoftware": judgement.other_software,
        "independent": found.is_independent,
        "policy": POLICY,
        "speedUpVerdict": speed_up_verdict_json(found.speed_up_judgement),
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
        "notes": [_flat(note) | {"unreviewed": is_strangers(note.spec)} for note in found.notes],
        "noteCount": found.note_count,
        "publications": [_publication(published) for published in found.publications],
        "studies": [
            {
                "digest": study.digest,
                "kind": study.shelf,
                "title": study.title,
                "standing": "current",
            }
            for study in found.studies
        ],
        "code": found.code.to_json() if found.code else None,
        "serving": found.serving.to_json() if found.serving else None,
        "value": value_json(found.value),
    }


def _run(
    record: replies.RecordJson, run: Manifest | None, facts: RunFacts
) -> replies.RunDossierJson:
    assessed, evidence, claim = facts.assessed, facts.assessed.evidence, facts.claim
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
        "unranked": assessed.unranked,
        "timingProfile": facts.profile,
        "evidence": evidence.level,
        "disputed": assessed.disputed,
        "dispute": assessed.dispute,
        "operatorFailures": [
            {
                "run": failure.run,
                "status": failure.status,
                "operator": failure.operator,
                "card": failure.card,
                "whyItDoesNotCount": failure.excuse,
            }
            for failure in assessed.failures
        ],
        "lastObserved": evidence.last_observed.isoformat(),
        "observedRecently": facts.fresh,
        "speedUp": _speed_up(evidence.paired),
        "speedUpDisputed": bool(claim and claim.assessed.disputed),
        "speedUpEvidence": claim.assessed.level if claim else None,
        "signatures": [_signature(signed) for signed in evidence.signatures],
        "reproductions": [reproduction_json(found) for found in evidence.reproductions],
        "rerunOf": [reproduction_json(found) for found in facts.rerun_of],
        "flags": [{"code": flag.code, "explanation": flag.explanation} for flag in facts.flags],
        "rerunCommand": facts.rerun_command,
        "rerunByHand": _by_hand(facts.by_hand),
        "caveat": CAVEAT,
    }


def _by_hand(found: ByHand | None) -> replies.ByHandJson | None:
    if found is None:
        return None
    return {"script": found.script, "commands": found.commands, "advice": found.advice}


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
