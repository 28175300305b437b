"""Gathers what rules/evidence/assessment.py needs. Every view gets a run's assessment from here."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from registry.adapters.index.answers import IndexedRun
from registry.adapters.index.conditions import RUNS, Condition, Where, attested_by, with_status
from registry.format.instants import day_of
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.rules.evidence import assessment
from registry.rules.evidence import flags as flagging
from registry.rules.evidence.assessment import Assessment, Claim, OperatorFailure, Precedence
from registry.rules.evidence.flags import Flag
from registry.rules.evidence.levels import Evidence, Level, Reproduction, Signed, SpeedUp
from registry.runner.contract.status import RunStatus
from registry.tasks import conventions
from registry.tasks.reading.record import rates, signatures
from registry.tasks.reading.view import View


def assess(view: View, run: IndexedRun) -> Assessment:
    return _assess(view, run, weighs_evidence=run.has_evidence)


def assess_named(view: View, digest: str) -> Assessment | None:
    """None unless it is a run here, and is not withheld."""
    run = None if view.records.is_withheld(digest) else view.queries.run(digest)
    return assess(view, run) if run else None


def for_ordering(view: View, run: IndexedRun) -> Assessment:
    """Right in its precedence and its rank. No stranger's signature moves those, so none is read
    unless an operator's is there too.
    """
    attested = view.remembered("attested", lambda: _attested_by_operators(view))
    return _assess(view, run, weighs_evidence=run.digest in attested)


def verified_among(view: View, where: Where) -> list[str]:
    """The runs that come before all others in a list."""
    if not view.records.policy.entries:
        return []
    known: dict[str, Precedence] = view.remembered("precedences", dict)
    runs = view.queries.runs(where.also(_by_operators(view, "subject", "original")))
    runs = [run for run in runs if not view.records.is_withheld(run.digest)]
    known |= {r.digest: for_ordering(view, r).precedence for r in runs if r.digest not in known}
    return [run.digest for run in runs if known[run.digest] is Precedence.VERIFIED]


def with_evidence(view: View) -> Iterator[tuple[str, Assessment]]:
    """Every other run is merely reported."""
    for run in view.queries.runs_named(view.queries.runs_with_evidence()):
        if not view.records.is_withheld(run.digest):
            yield run.digest, assess(view, run)


def levels(view: View) -> dict[str, Level]:
    """The evidence level of every run that is more than reported."""
    return view.remembered(
        "levels",
        lambda: {d: one.level for d, one in with_evidence(view) if one.level is not Level.REPORTED},
    )


def claim_of(view: View, run: Assessment, speed_up: SpeedUp | None) -> Claim | None:
    baseline = assess_named(view, speed_up.baseline) if speed_up else None
    if not (baseline and speed_up):
        return None
    reruns = run.evidence.reproductions
    if speed_up != run.evidence.speed_up:
        own = run.evidence.signatures[0].run
        reruns = tuple(signatures.judged(view, own, one.signed, speed_up) for one in reruns)
    return assessment.claim(run, baseline, speed_up, reruns)


def flags(view: View, run: Manifest, assessed: Assessment) -> list[Flag]:
    """Operators' failures, the run's own flags, and those that an operator's check of it raised."""
    seen = signatures.observation(view, run)
    workload = view.records.spec(run.spec["workloadDigest"], *WORKLOADS)
    row = view.queries.run(run.digest)
    reached = rates.rates_of(view, row) if row else None
    own = flagging.flags(run.spec, workload, seen.environment, seen.samples, reached)
    by_code = {flag.code: flag for flag in (*flagging.of_rules(seen.rules), *own)}
    for signed in _operators_runs_of(view, row, passed=True) if row else ():
        where = f"Controlled operator {signed.operator} saw that, in {short(signed.run.digest)}."
        for flag in flagging.of_checking(signed.samples.conditions):
            by_code.setdefault(flag.code, Flag(flag.code, f"{flag.explanation} {where}"))
    return [*(failure.flag for failure in assessed.failures), *by_code.values()]


def licence_of(view: View, pin: str | None, own: str | None) -> str | None:
    """`own` is the one that a record with this pin states."""
    stated = view.queries.licences_for(pin) if pin else {}
    return assessment.strictest([own, *(stated[one] for one in filter(view.stands, stated))])


def bearing_on(view: View, digest: str) -> Iterator[str]:
    """Records that change this one's assessment, though nothing refers from one to the other."""
    if run := view.queries.run(digest):
        yield from (count.digest for count in view.queries.counts_of(run.workload))
        yield from (signed.run.digest for signed in _operators_runs_of(view, run, passed=False))
        reruns = assess(view, run).evidence.reproductions
        yield from (rerun.signed.run.digest for rerun in reruns if rerun.is_of_a_copy)
        for signed in _operators_runs_of(view, run, passed=True):
            if any(flagging.of_checking(signed.samples.conditions)):
                yield signed.run.digest
    if digest in _pins_in_dispute(view):
        yield from view.queries.licences_for(digest)


def _pins_in_dispute(view: View) -> set[str]:
    return view.remembered("licences", lambda: set(view.queries.pins_with_several_licences()))


def licences_in_dispute(view: View) -> dict[str, str | None]:
    """The licences by pin, where the records that pin it do not all state one."""
    return {pin: licence_of(view, pin, None) for pin in _pins_in_dispute(view)}


def _assess(view: View, run: IndexedRun, *, weighs_evidence: bool) -> Assessment:
    manifest = view.records.find(run.digest, Kind.RUN) if weighs_evidence else None
    unsigned = Evidence(Level.REPORTED, (), (), day_of(run.observed_at))
    evidence = signatures.evidence(view, manifest) if manifest else unsigned
    if disputes := tuple(_disputes_of_copies(view, run, evidence)):
        evidence = replace(evidence, reproductions=(*evidence.reproductions, *disputes))
    return assessment.assess(
        run.parts,
        view.records.corrections,
        evidence,
        _failures(view, run),
        status=run.status,
        metric=run.metric,
    )


def _disputes_of_copies(view: View, run: IndexedRun, evidence: Evidence) -> Iterator[Reproduction]:
    """A claim that an operator's rerun disputed is not cleared by filing it again."""
    for signed in _operators_runs_of(view, run, passed=True):
        is_of_a_copy = signed.attestation.original not in (None, run.digest)
        if not is_of_a_copy or evidence.level.is_verified or run.status != RunStatus.PASSED:
            continue
        first = signatures.reproduction(view, signed.attestation)
        manifest = view.records.find(run.digest, Kind.RUN)
        if first and first.disputes and manifest and _is_same_work(view, manifest, signed.run):
            again = signatures.judged(view, manifest, signed, evidence.speed_up)
            claims_more = (again.judgement.ratio or 0) > 1 or not again.judgement.disputes
            if again.disputes and claims_more:
                yield replace(again, is_of_a_copy=True)


def _is_same_work(view: View, *runs: Manifest) -> bool:
    workloads = (view.records.spec(run.spec["workloadDigest"], *WORKLOADS) for run in runs)
    return not assessment.have_other_sizes(*workloads)


def _failures(view: View, run: IndexedRun) -> Iterator[OperatorFailure]:
    find = view.records.find
    for signed in _operators_runs_of(view, run, passed=False):
        failed = view.queries.run(signed.run.digest)
        if not failed or not (manifest := find(run.digest, Kind.RUN)):
            continue
        convention = conventions.convention_of(
            find(failed.implementation, Kind.IMPLEMENTATION),
            find(failed.operation or "", Kind.OPERATION),
        )
        mine, theirs = (view.records.spec(one.workload, *WORKLOADS) for one in (run, failed))
        yield assessment.judge_failure(
            signatures.observation(view, manifest),
            signatures.observation(view, signed.run),
            signed,
            workloads=(mine, theirs) if not convention or convention.has_many_workloads else None,
            is_other_problem=bool(run.problem) and _problem(view, run) != _problem(view, failed),
        )


def _operators_runs_of(view: View, run: IndexedRun, *, passed: bool) -> Iterator[Signed]:
    """The others of this run's code, each with an operator's signature.

    They are on its problem; but a failure of the very same bytes is found on any.
    """
    by_problem = view.remembered(("operators' runs", passed), lambda: _operators_runs(view, passed))
    keys = [_problem(view, run), *([] if passed else [("code", run.code)])] if by_problem else []
    for other in dict.fromkeys(other for key in keys for other in by_problem.get(key, ())):
        if other.digest != run.digest and _kernel(view, other) == _kernel(view, run):
            attestations = view.queries.attestations("subject", other.digest)
            controlled = (a for a in attestations if view.records.policy.operator_of(a.signer))
            signed = next(filter(None, (signatures.signed(view, one) for one in controlled)), None)
            if signed and signatures.measurement_stands(view, signed.run):
                yield signed


def _operators_runs(view: View, passed: bool) -> dict[object, list[IndexedRun]]:
    status = with_status(RunStatus.PASSED)
    where = RUNS.also(_by_operators(view, "subject")).also(status if passed else ~status)
    by_problem: dict[object, list[IndexedRun]] = defaultdict(list)
    for run in sorted(view.queries.runs(where), key=lambda run: run.digest):
        by_problem[_problem(view, run)].append(run)
        if run.code and not passed:
            by_problem["code", run.code].append(run)
    return dict(by_problem)


def _problem(view: View, run: IndexedRun) -> str | None:
    return _sources(view, run.problem) if run.problem else run.operation


def _kernel(view: View, run: IndexedRun) -> tuple[str, str | None]:
    """The problem's own code is another program in each mode."""
    if run.code is None:
        return run.implementation, None
    return _sources(view, run.code), run.interface if run.code == run.problem else None


def _sources(view: View, pin: str) -> str:
    return view.remembered(
        ("sources", pin), lambda: assessment.sources_of(pin, view.records.artifact(pin))
    )


def _attested_by_operators(view: View) -> set[str]:
    return set(view.queries.digests(RUNS.also(_by_operators(view, "subject", "original"))))


def _by_operators(view: View, role: str, other_role: str | None = None) -> Condition:
    """Runs that a listed signer attested in that role, whether or not the signature counts."""
    listed = [entry.signer.id for entry in view.records.policy.entries]
    condition = attested_by(listed, role)
    return condition | attested_by(listed, other_role) if other_role else condition
