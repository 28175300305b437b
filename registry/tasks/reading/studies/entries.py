"""What is known of each entry of a study, as it was published and as it stands now."""

from dataclasses import dataclass, field, replace

from registry.adapters.index.answers import Abridged
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.conventions import convention_of
from registry.rules.evidence import Evidence, Level, SpeedUp
from registry.rules.flags import flags
from registry.rules.kernelbench.names import CODE_CHANGED
from registry.rules.modes import BASELINES
from registry.rules.references import operation_of
from registry.rules.studies.metrics import Score, unpaired_score
from registry.rules.values import Value, primary_value
from registry.rules.verdict import Verdict
from registry.runner.profiles import is_backward
from registry.runner.status import RunStatus
from registry.tasks.reading import standing
from registry.tasks.reading.studies.reruns import EntryRerun, reruns_of
from registry.tasks.reading.view import View

NO_KERNEL, DISPUTED = "no_kernel", "disputed"
_FAILED = Score(passed=False)


@dataclass(frozen=True)
class Setback:
    """Why an entry no longer stands as it was published."""

    state: str  # retracted, superseded, withheld or disputed
    reason: str


@dataclass(frozen=True)
class StudyEntry:
    label: str
    group: str | None
    workload: str | None  # unknown once its run is withheld
    status: str
    published: Score
    now: Score
    run: str | None = None
    baseline: str | None = None  # the one that its speed-up is over
    value: Value | None = None
    baseline_value: Value | None = None
    baseline_is: str | None = None  # such as "PyTorch eager"
    observed_at: str | None = None
    timed_together: bool = False
    evidence: Level | None = None
    flags: list[str] = field(default_factory=list)  # its own and its baseline's
    audits: list[Abridged] = field(default_factory=list)
    setback: Setback | None = None
    reruns: list[EntryRerun] = field(default_factory=list)


def entry_of(view: View, given: Json) -> StudyEntry:
    label, group = given["label"], given.get("group")
    if "run" not in given:
        setback = _correction(view, given["workload"], "its workload")
        return StudyEntry(
            label, group, given["workload"], NO_KERNEL, _FAILED, _FAILED, setback=setback
        )
    if (run := view.records.find(given["run"], Kind.RUN)) is None:
        state = "withheld" if view.records.is_withheld(given["run"]) else "damaged"
        unknown = Score(passed=None, why_no_speed_up=f"its run is {state}")
        setback = _correction(view, given["run"], "its run")
        return StudyEntry(
            label, group, None, state, unknown, _FAILED, run=given["run"], setback=setback
        )

    evidence = standing.evidence(view, run)
    paired = standing.speed_up_as_signed(view, evidence)
    signed = (signature.attestation.baseline for signature in evidence.counted)
    withheld = next(
        (digest for digest in signed if digest and view.records.is_withheld(digest)), None
    )
    baseline_digest = paired.baseline if paired else withheld or given.get("baseline")
    baseline = view.records.find(baseline_digest, Kind.RUN) if baseline_digest else None
    published = _score(view, run, paired, baseline_digest)
    members = [run, *filter(None, [baseline])]
    audits = _audits(view, members)
    entry = StudyEntry(
        label=label,
        group=group,
        workload=run.spec["workloadDigest"],
        status=run.spec["status"],
        published=published,
        now=published,
        run=run.digest,
        baseline=baseline_digest,
        value=primary_value(run.spec),
        baseline_value=primary_value(baseline.spec) if baseline else None,
        baseline_is=_described(view, baseline) if baseline else None,
        observed_at=run.spec["observedAt"],
        timed_together=paired is not None,
        evidence=evidence.level,
        flags=_flags(view, members, audits),
        audits=audits,
        reruns=reruns_of(view, run, evidence, baseline, published.speed_up),
    )
    return _as_it_stands(view, entry, run, evidence)


def _score(view: View, run: Manifest, paired: SpeedUp | None, baseline: str | None) -> Score:
    if run.spec["status"] != RunStatus.PASSED:
        return _FAILED
    if paired:
        return Score(passed=True, speed_up=paired.exact)
    if not (theirs := view.records.spec(baseline, Kind.RUN)):
        reason = "its baseline is withheld" if baseline else "it has no baseline"
        return Score(passed=True, why_no_speed_up=reason)
    timed = (
        standing.observation(view, one).profile
        for one in filter(None, (run, view.manifest(baseline or "")))
    )
    if len(set(map(is_backward, timed))) > 1:
        return Score(
            passed=True, why_no_speed_up="only one of it and its baseline has a backward pass"
        )
    mine, other = (
        view.records.spec(s["environmentDigest"], Kind.ENVIRONMENT) for s in (run.spec, theirs)
    )
    return unpaired_score(run.spec, theirs, (mine, other))


def _as_it_stands(view: View, entry: StudyEntry, run: Manifest, evidence: Evidence) -> StudyEntry:
    """A run that fell or was found wrong counts as not correct. A speed-up in doubt gives way to
    the one that an operator observed, or else to none.
    """
    if setback := _correction(view, run.digest, "its run"):
        return replace(entry, now=_FAILED, setback=setback)
    if evidence.disqualified:
        return replace(
            entry, now=_FAILED, setback=Setback(DISPUTED, "an operator's rerun found it wrong")
        )
    if not entry.published.passed or not (setback := _doubt(view, entry, evidence)):
        return entry
    judged = (rerun.speed_up for rerun in entry.reruns if rerun.operator)
    comparable = [
        one.observed for one in judged if one and one.verdict is not Verdict.NOT_COMPARABLE
    ]
    if comparable and setback.state == DISPUTED:
        return replace(entry, now=Score(passed=True, speed_up=min(comparable)), setback=setback)
    return replace(entry, now=Score(passed=True, why_no_speed_up=setback.reason), setback=setback)


def _doubt(view: View, entry: StudyEntry, evidence: Evidence) -> Setback | None:
    if digest := entry.baseline:
        if setback := _correction(view, digest, "its baseline"):
            return setback
        baseline = view.records.find(digest, Kind.RUN)
        if baseline and standing.evidence(view, baseline).disputed:
            return Setback(DISPUTED, "an operator's rerun did not bear out its baseline's time")
    if evidence.disputed:
        return Setback(DISPUTED, "an operator's rerun did not bear out its time")
    judged = (rerun.speed_up for rerun in entry.reruns if rerun.operator)
    if any(one and one.verdict is Verdict.DIFFERS for one in judged):
        return Setback(DISPUTED, "an operator's rerun did not bear out its speed-up")
    return None


def _correction(view: View, digest: str, role: str) -> Setback | None:
    """On the record, or on anything that it rests on."""
    corrections = view.records.corrections
    if not (own := corrections.standing(digest)).current:
        return Setback(own.state, f"{role} was {own.state}")
    manifest = view.manifest(digest) if corrections.fallen else None
    for part in standing.fallen_references(view, manifest) if manifest else ():
        return Setback(part.standing.state, f"the {part.role} of {role} was {part.standing.state}")
    return None


def _described(view: View, baseline: Manifest) -> str:
    code = view.manifest(baseline.spec["implementationDigest"])
    operation = view.manifest(operation_of(code) or "") if code else None
    mode = BASELINES.get(standing.interface_of(view, baseline.digest) or "")
    return (
        mode
        if mode and convention_of(code, operation)
        else "a kernel that is not the problem's own"
    )


def _audits(view: View, runs: list[Manifest]) -> list[Abridged]:
    notes = {note.digest: note for run in runs for note in view.queries.notes_about(run.digest)}
    return [
        note for note in notes.values() if note.spec["type"] == "audit" and view.stands(note.digest)
    ]


def _flags(view: View, runs: list[Manifest], audits: list[Abridged]) -> list[str]:
    codes = {"code_changed" for note in audits if note.spec["text"].startswith(CODE_CHANGED)}
    if len({standing.observation(view, run).profile for run in runs}) > 1:
        codes.add("two_timing_profiles")
    for run in runs:
        workload = view.records.spec(run.spec["workloadDigest"], *WORKLOADS)
        environment = view.records.spec(run.spec["environmentDigest"], Kind.ENVIRONMENT)
        found = flags(run.spec, workload, environment, standing.samples_of(view, run))
        codes.update(flag.code for flag in found)
    return sorted(codes)
