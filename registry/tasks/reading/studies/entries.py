"""What is known of each entry of a study, as it was published and as it stands now."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from registry.adapters.index.answers import Abridged
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.rules.evidence import assessment
from registry.rules.evidence.assessment import Assessment, Grounds, SpeedUpAssessment
from registry.rules.evidence.levels import Level, SpeedUp
from registry.rules.evidence.metrics import Score, unpaired_score
from registry.rules.evidence.verdict import Verdict
from registry.rules.evidence.work import Rates
from registry.rules.kinds.studies import samples_of
from registry.rules.records import claimed
from registry.rules.records.audits import topic_of
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import operation_of
from registry.rules.records.values import Value, primary_value
from registry.runner.contract.cards import card_of
from registry.runner.contract.profiles import is_backward
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions import convention_of
from registry.tasks.reading.record import assessing, signatures
from registry.tasks.reading.record.rates import rates_of
from registry.tasks.reading.studies.reruns import EntryRerun, reruns_of
from registry.tasks.reading.view import View

NO_KERNEL, DISPUTED = "no_kernel", "disputed"
_FAILED = Score(passed=False)


@dataclass(frozen=True)
class Setback:
    """Why an entry no longer stands as it was published."""

    state: str  # retracted, superseded, withheld or disputed
    reason: str


@reply(
    "label group workload run baseline status value baseline_value speedUp=published.speed_up "
    "whyNoSpeedUp=published.why_no_speed_up timed_together evidence runEvidence=assessed.level "
    "baselineEvidence=baseline_assessed.level card issues flags standing setback=setback.reason "
    "speedOfLight=rates claimedRatio=is_claimed"
)
@dataclass(frozen=True)
class StudyEntry:
    """`evidence` is its speed-up's, if it has one, which is as strong as its weaker side."""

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
    is_claimed: bool = False  # its speed-up is a ratio that was published with no baseline's time
    method: str | None = None  # if it is from a table; empty where that states none
    observed_at: str | None = None
    hardware: Json | None = None
    timed_together: bool = False
    passed_over: str | None = None  # a baseline that it names, and that its paired one replaces
    assessed: Assessment | None = None  # its run
    baseline_assessed: Assessment | None = None
    speed_up_assessed: SpeedUpAssessment | None = None
    flags: list[str] = field(default_factory=list)  # its own and its baseline's
    audits: list[Abridged] = field(default_factory=list)
    rates: Rates | None = None
    samples: Sequence["StudyEntry"] = ()  # if its study keeps them
    issues: int = 0  # that strangers reported
    setback: Setback | None = None
    reruns: list[EntryRerun] = field(default_factory=list)

    @property
    def card(self) -> str | None:
        return card_of(self.hardware) if self.hardware else None

    @property
    def grounds(self) -> Grounds | None:
        """The grounds of its speed-up if it has one, and else of its run."""
        if self.is_claimed and self.assessed:
            return self.assessed.grounds_of_a_claimed_ratio
        assessed = self.speed_up_assessed or self.assessed
        return assessed.grounds if assessed else None

    @property
    def evidence(self) -> Level | None:
        return self.grounds.level if self.grounds else None

    @property
    def standing(self) -> str:
        return self.setback.state if self.setback else "current"


def entry_of(view: View, given: Json, *, use_named_baseline: bool) -> StudyEntry:
    """Each of its samples is judged as an entry of its own would be."""
    entry, *samples = (
        _of_one_run(view, one | {"label": given["label"]}, use_named_baseline=use_named_baseline)
        for one in (given, *samples_of(given))
    )
    return _with_its_samples(entry, samples, given.get("samplesWithNoRun", 0))


def _of_one_run(view: View, given: Json, *, use_named_baseline: bool) -> StudyEntry:
    label, group = given["label"], given.get("group")
    if "run" not in given:
        setback = _correction(view, given["workload"], "its workload")
        return StudyEntry(
            label, group, given["workload"], NO_KERNEL, _FAILED, _FAILED, setback=setback
        )
    run = view.records.find(given["run"], Kind.RUN)
    if run is None or (assessed := assessing.assess_named(view, run.digest)) is None:
        state = "withheld" if view.records.is_withheld(given["run"]) else "damaged"
        unknown = Score(passed=None, why_no_speed_up=f"its run is {state}", is_lost=True)
        setback = _correction(view, given["run"], "its run")
        return StudyEntry(
            label, group, None, state, unknown, _FAILED, run=given["run"], setback=setback
        )

    paired, baseline_digest = paired_baseline(view, assessed)
    named = given.get("baseline")
    if named not in (None, baseline_digest) and (use_named_baseline or not baseline_digest):
        paired, baseline_digest = None, named
    baseline = view.records.find(baseline_digest, Kind.RUN) if baseline_digest else None
    its_baseline = assessing.assess_named(view, baseline.digest) if baseline else None
    published = _score(view, run, paired, baseline_digest)
    value = primary_value(run.spec)
    is_a_ratio = not paired and value and value.key == claimed.RATIO_KEY
    is_claimed = bool(published.speed_up and (is_a_ratio or not baseline_digest))
    members = [(run, assessed), *([(baseline, its_baseline)] if baseline and its_baseline else [])]
    notes = _notes(view, [member for member, _ in members])
    audits = [note for note in notes if not assessment.is_strangers(note.spec)]
    reruns = reruns_of(view, run, assessed.evidence, baseline, published.speed_up)
    speed_up = None
    if its_baseline and published.speed_up:
        together = [s for s in assessed.signers if s.attestation.baseline == baseline_digest]
        verdicts = [(one.speed_up.verdict, one.operator) for one in reruns if one.speed_up]
        speed_up = assessment.of_speed_up(
            assessed, its_baseline, together if paired else [], verdicts
        )
    entry = StudyEntry(
        label=label,
        group=group,
        workload=run.spec["workloadDigest"],
        status=run.spec["status"],
        published=published,
        now=published,
        run=run.digest,
        baseline=baseline_digest,
        value=value,
        baseline_value=primary_value(baseline.spec) if baseline else None,
        baseline_is=_described(view, baseline) if baseline else _as_claimed(run),
        is_claimed=is_claimed,
        method=_method_of(view, run),
        observed_at=run.spec["observedAt"],
        hardware=view.records.spec(run.spec["environmentDigest"], Kind.ENVIRONMENT).get("hardware"),
        timed_together=paired is not None,
        passed_over=named if named != baseline_digest else None,
        assessed=assessed,
        baseline_assessed=its_baseline,
        speed_up_assessed=speed_up,
        flags=_flags(view, members, audits),
        audits=audits,
        rates=rates_of(view, indexed) if (indexed := view.queries.run(run.digest)) else None,
        issues=sum(note.spec["type"] == "issue" for note in notes),
        reruns=reruns,
    )
    return _as_it_stands(view, entry, run, assessed)


def _with_its_samples(entry: StudyEntry, samples: list[StudyEntry], more: int) -> StudyEntry:
    """A setback for a sample is one for its entry. `more` are the samples with no run."""
    # KernelBench found such a sample right, and did not time it.
    untimed = Score(passed=True)
    published = [
        untimed if one.status == RunStatus.INCOMPLETE_EVIDENCE else one.published for one in samples
    ]
    now = [one.now if one.setback else score for one, score in zip(samples, published, strict=True)]
    setback = next((one.setback for one in samples if one.setback), None)
    return replace(
        entry,
        samples=samples,
        published=replace(entry.published, samples=tuple(published), without_a_run=more),
        now=replace(entry.now, samples=tuple(now), without_a_run=more),
        setback=entry.setback
        or (setback and Setback(setback.state, f"for one of its samples, {setback.reason}")),
    )


def _as_claimed(run: Manifest) -> str | None:
    return (
        BASELINES.get(claimed.baseline_of(run.spec) or "", "a baseline that is not stated")
        if claimed.ratio_of(run.spec)
        else None
    )


def _method_of(view: View, run: Manifest) -> str | None:
    """What is known of how a table's figure was measured; None if it is from no table."""
    about = view.records.spec(run.spec["protocolDigest"], Kind.PROTOCOL).get("comparability", {})
    return about.get("notes", "") if about.get("family") == claimed.FAMILY else None


def paired_baseline(view: View, run: Assessment) -> tuple[SpeedUp | None, str | None]:
    """Its signed speed-up, and the baseline that was timed beside it, even if that is withheld."""
    if paired := signatures.speed_up_as_signed(view, run.evidence):
        return paired, paired.baseline
    signed = filter(None, (signature.attestation.baseline for signature in run.signers))
    return None, next(filter(view.records.is_withheld, signed), None)


def _score(view: View, run: Manifest, paired: SpeedUp | None, baseline: str | None) -> Score:
    if run.spec["status"] != RunStatus.PASSED:
        return _FAILED
    if paired:
        return Score(passed=True, speed_up=paired.exact)
    if not baseline and (ratio := claimed.ratio_of(run.spec)):
        return Score(passed=True, speed_up=ratio)
    if not (theirs := view.records.spec(baseline, Kind.RUN)):
        reason = "its baseline is withheld" if baseline else "it has no baseline"
        return Score(passed=True, why_no_speed_up=reason, is_lost=bool(baseline))
    timed = (
        signatures.observation(view, one).profile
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


def _as_it_stands(view: View, entry: StudyEntry, run: Manifest, assessed: Assessment) -> StudyEntry:
    """A run that fell or was found wrong counts as not correct. A speed-up in doubt gives way to
    the one that an operator observed, or else to none.
    """
    if setback := _correction(view, run.digest, "its run"):
        return replace(entry, now=_FAILED, setback=setback)
    if assessed.found_wrong and assessed.dispute:
        return replace(entry, now=_FAILED, setback=Setback(DISPUTED, assessed.dispute))
    if not entry.published.passed or not (setback := _doubt(view, entry, assessed)):
        return entry
    judged = (rerun.speed_up for rerun in entry.reruns if rerun.operator)
    comparable = [
        one.observed for one in judged if one and one.verdict is not Verdict.NOT_COMPARABLE
    ]
    if comparable and setback.state == DISPUTED:
        return replace(entry, now=Score(passed=True, speed_up=min(comparable)), setback=setback)
    return replace(
        entry, now=Score(passed=True, why_no_speed_up=setback.reason, is_lost=True), setback=setback
    )


def _doubt(view: View, entry: StudyEntry, assessed: Assessment) -> Setback | None:
    if entry.baseline and (setback := _correction(view, entry.baseline, "its baseline")):
        return setback
    dispute = (entry.speed_up_assessed or assessed).dispute
    return Setback(DISPUTED, dispute) if dispute else None


def _correction(view: View, digest: str, role: str) -> Setback | None:
    """The correction on the record, or on anything that it rests on."""
    corrections = view.records.corrections
    if not (own := corrections.standing(digest)).current:
        return Setback(own.state, f"{role} was {own.label}")
    manifest = view.manifest(digest) if corrections.fallen else None
    for part in signatures.fallen_references(view, manifest) if manifest else ():
        return Setback(part.standing.state, f"the {part.role} of {role} was {part.standing.label}")
    return None


def _described(view: View, baseline: Manifest) -> str:
    code = view.manifest(baseline.spec["implementationDigest"])
    operation = view.manifest(operation_of(code) or "") if code else None
    mode = BASELINES.get(signatures.interface_of(view, baseline.digest) or "")
    return (
        mode
        if mode and convention_of(code, operation)
        else "a kernel that is not the problem's own"
    )


def _notes(view: View, runs: list[Manifest]) -> list[Abridged]:
    notes = {note.digest: note for run in runs for note in view.queries.notes_about(run.digest)}
    return [note for note in notes.values() if view.stands(note.digest)]


def _flags(
    view: View, runs: list[tuple[Manifest, Assessment]], audits: list[Abridged]
) -> list[str]:
    codes = {topic.value for note in audits if (topic := topic_of(note.spec))}
    if len({signatures.observation(view, run).profile for run, _ in runs}) > 1:
        codes.add("two_timing_profiles")
    for run, assessed in runs:
        codes.update(flag.code for flag in assessing.flags(view, run, assessed))
    return sorted(codes)
