"""A study's report as JSON."""

from fractions import Fraction

from typing_extensions import TypedDict

from registry.rules.evidence.agreement import Agreement
from registry.rules.evidence.metrics import POLICY, THRESHOLDS, Metrics
from registry.rules.evidence.verdict import Verdict
from registry.tasks.reading import replies
from registry.tasks.reading.parts_json import cautions_json, speed_up_verdict_json, value_json
from registry.tasks.reading.replies import Digest, Fields
from registry.tasks.reading.studies.entries import StudyEntry
from registry.tasks.reading.studies.report import Part, SignersReruns, StudyReport
from registry.tasks.reading.studies.reruns import EntryRerun


class EntryJson(TypedDict):
    """`evidence` is its speed-up's, if it has one, which is as strong as its weaker side."""

    label: str
    group: str | None
    workload: Digest | None
    run: Digest | None
    baseline: Digest | None
    status: str
    value: replies.ValueJson | None
    baselineValue: replies.ValueJson | None
    speedUp: float | None
    whyNoSpeedUp: str | None
    timedTogether: bool
    evidence: str | None
    runEvidence: str | None
    baselineEvidence: str | None
    card: str | None
    issues: int
    flags: list[str]
    standing: str
    setback: str | None


class EntryRerunJson(TypedDict):
    label: str
    run: Digest
    agreement: Agreement
    reason: str
    claimedStatus: str
    status: str
    claimedValue: replies.ValueJson | None
    value: replies.ValueJson | None
    verdict: Verdict
    speedUpVerdict: replies.SpeedUpVerdictJson | None


class SignersRerunsJson(TypedDict):
    """`claimed` and `observed` are over the same entries."""

    signer: Fields
    operator: str | None
    independent: bool
    claimed: replies.MetricsJson
    observed: replies.MetricsJson
    entries: list[EntryRerunJson]
    notRerun: list[str]


class SignedEntriesJson(TypedDict):
    signer: Fields
    role: str
    entries: int


class AuditJson(TypedDict):
    digest: Digest
    text: str
    labels: list[str]


class ReportJson(replies.StudyJson):
    digest: Digest
    title: str
    standing: str
    author: str | None
    cards: list[str]
    observed: list[str]
    signers: list[SignedEntriesJson]
    unsigned: int
    selection: Fields | None
    coverage: list[str]
    evidence: dict[str, int]
    flags: dict[str, list[str]]
    audits: list[AuditJson]
    operations: int
    baselines: dict[str, int]
    notTimedTogether: int
    cautions: list[replies.CautionJson]
    results: list[EntryJson]
    reruns: list[SignersRerunsJson]


def study_json(report: StudyReport) -> replies.StudyJson:
    groups = {name: _part(part) for name, part in report.groups.items()}
    return {**_part(report.whole), "policy": POLICY, "groups": groups}


def report_json(report: StudyReport) -> ReportJson:
    return {
        "digest": report.digest,
        "title": report.title,
        "standing": report.standing.state,
        "author": report.author or None,
        "cards": report.cards,
        "observed": report.dates,
        "signers": [
            {"signer": signer.to_json(), "role": role, "entries": entries}
            for signer, role, entries in report.signers
        ],
        "unsigned": report.unsigned,
        **study_json(report),
        "selection": report.manifest.spec.get("selection"),
        "coverage": list(map(str, report.coverage)),
        "evidence": report.evidence,
        "flags": report.flagged,
        "audits": [
            {"digest": note.digest, "text": note.spec["text"], "labels": labels}
            for note, labels in report.audits
        ],
        "operations": report.operations,
        "baselines": report.baselines,
        "notTimedTogether": report.not_timed_together,
        "cautions": cautions_json(report.cautions),
        "results": list(map(_entry, report.entries)),
        "reruns": list(map(_signers_reruns, report.reruns)),
    }


def _part(part: Part) -> replies.PartJson:
    return {
        **_metrics(part.published),
        "geomeanWithoutFlagged": _number(part.unflagged.geomean),
        "now": _metrics(part.now) if part.now else None,
    }


def _metrics(metrics: Metrics) -> replies.MetricsJson:
    return {
        "entries": metrics.entries,
        "correct": _number(metrics.correct),
        "geomean": _number(metrics.geomean),
        "fast": {p: _number(metrics.fast(p)) for p in THRESHOLDS},
        "unavailable": metrics.unavailable,
        "partial": metrics.partial,
    }


def _entry(entry: StudyEntry) -> EntryJson:
    return {
        "label": entry.label,
        "group": entry.group,
        "workload": entry.workload,
        "run": entry.run,
        "baseline": entry.baseline,
        "status": entry.status,
        "value": value_json(entry.value),
        "baselineValue": value_json(entry.baseline_value),
        "speedUp": _number(entry.published.speed_up),
        "whyNoSpeedUp": entry.published.why_no_speed_up,
        "timedTogether": entry.timed_together,
        "evidence": entry.evidence,
        "runEvidence": entry.assessed.level if entry.assessed else None,
        "baselineEvidence": entry.baseline_assessed.level if entry.baseline_assessed else None,
        "card": entry.card,
        "issues": entry.issues,
        "flags": entry.flags,
        "standing": entry.setback.state if entry.setback else "current",
        "setback": entry.setback.reason if entry.setback else None,
    }


def _signers_reruns(found: SignersReruns) -> SignersRerunsJson:
    return {
        "signer": found.signer.to_json(),
        "operator": found.operator,
        "independent": found.is_independent,
        "claimed": _metrics(found.claimed),
        "observed": _metrics(found.observed),
        "entries": [_rerun(entry, rerun) for entry, rerun in found.reruns],
        "notRerun": found.not_rerun,
    }


def _rerun(entry: StudyEntry, rerun: EntryRerun) -> EntryRerunJson:
    return {
        "label": entry.label,
        "run": rerun.run,
        "agreement": rerun.agreement,
        "reason": rerun.reason,
        "claimedStatus": entry.status,
        "status": rerun.status,
        "claimedValue": value_json(entry.value),
        "value": value_json(rerun.value),
        "verdict": rerun.time.verdict,
        "speedUpVerdict": speed_up_verdict_json(rerun.speed_up),
    }


def _number(exact: Fraction | None) -> float | None:
    return None if exact is None else float(exact)
