"""All that the registry knows about one record. `show`, the JSON and the page all come from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from registry.adapters.index.answers import Abridged, IndexedRun, Published
from registry.format import paths
from registry.format.kinds import RUNS, WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, Shelf
from registry.format.replies import Digest, reply
from registry.format.strict_json import Json
from registry.format.text import count
from registry.rules.evidence.assessment import Assessment, Claim, Grounds, is_strangers
from registry.rules.evidence.flags import Flag
from registry.rules.evidence.levels import Reproduction
from registry.rules.evidence.work import Rates, Work
from registry.rules.records import completeness
from registry.rules.records.attestations import CAVEAT, Attestation
from registry.rules.records.completeness import Caution
from registry.rules.records.ranking import Group
from registry.rules.records.references import code_pin, operation_of
from registry.rules.records.samples import Samples
from registry.rules.records.standing import FallenPart, Standing, State
from registry.rules.records.values import Value, primary_value
from registry.rules.sources.liger.by_hand import ByHand, by_hand
from registry.runner.contract.cards import card_of
from registry.runner.contract.profiles import rules_of
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions import convention_of, rerun_command
from registry.tasks.reading.lists.listing import Brief
from registry.tasks.reading.lists.serving import ServingResult, result_of
from registry.tasks.reading.record import assessing, signatures
from registry.tasks.reading.record.code import CodeOffer, code_of
from registry.tasks.reading.record.ranks import ranking
from registry.tasks.reading.record.rates import counts_for, rates_of, work_of
from registry.tasks.reading.studies.report import MIXED_CARDS, Figures, StudyReport, report
from registry.tasks.reading.view import View

MAX_NOTES = 100  # the rest are in the paged list of what refers to a record
_GRAVITY = {"audit": 0, "issue": 1, "could_not_reproduce": 2, "regression_observed": 3}


@reply(
    "run protocol environment workload implementation operation comparisonKey=key rank ranked "
    "unranked=assessed.unranked timingProfile=profile evidence=assessed.level "
    "disputed=assessed.disputed dispute=assessed.dispute operatorFailures=assessed.failures "
    "lastObserved=assessed.evidence.last_observed observedRecently=fresh "
    "speedUp=assessed.evidence.paired.signed_speed_up speed_up_disputed "
    "speedUpEvidence=claim.assessed.level signatures=assessed.evidence.signatures "
    "reproductions=assessed.evidence.reproductions rerun_of flags rerun_command "
    "rerunByHand=by_hand work speedOfLight=rates peakBytes=samples.peak_bytes caveat"
)
@dataclass(frozen=True)
class RunFacts:
    """A manifest is None where it is withheld."""

    run: Manifest
    implementation: Manifest | None
    workload: Manifest | None
    protocol: Manifest | None
    environment: Manifest | None
    operation: Manifest | None
    group: Group
    key: Digest | None
    rank: int | None
    ranked: int
    assessed: Assessment
    claim: Claim | None  # the speed-up that stands as its own
    fallen_baselines: dict[str, State]  # that its signers name
    fresh: bool
    profile: str | None
    samples: Samples | None
    flags: list[Flag]
    rerun_of: list[Reproduction]
    work: Work | None
    rates: Rates | None
    caveat: str = CAVEAT

    @property
    def speed_up_disputed(self) -> bool:
        return bool(self.claim and self.claim.assessed.disputed)

    @property
    def rerun_command(self) -> str | None:
        if self.assessed.fallen or not convention_of(self.implementation, self.operation):
            return None
        return rerun_command(self.run.digest, self.card)

    @property
    def card(self) -> str:
        return card_of(self.environment.spec["hardware"]) if self.environment else "withheld"

    @property
    def by_hand(self) -> ByHand | None:
        """How to time it again with its source's own script."""
        return None if self.assessed.fallen else by_hand(self.implementation)


@reply("attestation caveat")
@dataclass(frozen=True)
class AttestationFacts:
    attestation: Attestation
    caveat: str = CAVEAT


@reply("manifest study")
@dataclass(frozen=True)
class StudyFacts:
    manifest: Manifest
    study: Figures


@reply("manifest")
@dataclass(frozen=True)
class OtherFacts:
    manifest: Manifest | None


@reply(
    "digest kind title permalink commit standing=standing.state supersededBy=standing.replacement "
    "currentReplacement=replacement cautions corrections=correction_specs notes=note_specs "
    "note_count publications studies code serving value **facts"
)
@dataclass(frozen=True)
class Dossier:
    digest: Digest
    shelf: Shelf | None  # None once it is withheld
    title: str
    commit: str | None
    permalink: str  # only the path, if the registry has no baseUrl
    standing: Standing
    corrections: list[Manifest]
    replacement: str | None  # the current one, however often it was superseded
    cautions: list[Caution]
    manifest: Manifest | None = None
    value: Value | None = None
    notes: tuple[Abridged, ...] = ()
    note_count: int = 0
    publications: tuple[Published, ...] = ()
    fallen: Sequence[FallenPart] = ()  # of a run of either kind
    studies: Sequence[Brief] = ()  # those that include it
    run: RunFacts | None = None
    study: StudyReport | None = None
    attestation: Attestation | None = None
    code: CodeOffer | None = None
    serving: ServingResult | None = None

    @property
    def kind(self) -> str | None:
        return paths.kind_name(self.shelf) if self.shelf else None

    @property
    def grounds(self) -> Grounds | None:
        """The grounds of a run of either kind, or of a study's weakest entry."""
        if self.study:
            return self.study.whole.grounds(of_speed=True)
        return self.run.assessed.grounds if self.run else Grounds() if self.serving else None

    @property
    def against_it(self) -> list[str]:
        """What stands against it, in a word or two each and the gravest first."""
        states = [] if self.standing.current else [self.standing.label]
        states += [f"{part.role} {part.standing.label}" for part in self.fallen]
        states += [f"did not pass ({self.failure.replace('_', ' ')})"] if self.failure else []
        states += ["disputed"] if self.run and self.run.assessed.disputed else []
        set_back = self.study.set_back if self.study else ()
        return [*states, *(f"has {state} entries" for state in set_back)]

    @property
    def failure(self) -> str | None:
        """The status of a run that did not pass. A serving run that did is `valid`."""
        status = self.manifest.spec.get("status") if self.manifest else None
        return None if status in (RunStatus.PASSED, "valid") else status

    @property
    def correction_specs(self) -> list[Json]:
        return [{"digest": one.digest} | one.spec for one in self.corrections]

    @property
    def note_specs(self) -> list[Json]:
        return [
            {"digest": note.digest} | note.spec | {"unreviewed": is_strangers(note.spec)}
            for note in self.notes
        ]

    @property
    def facts(self) -> RunFacts | AttestationFacts | StudyFacts | OtherFacts:
        """Those that only a record of its kind has."""
        if self.attestation:
            return AttestationFacts(self.attestation)
        if self.study:
            return StudyFacts(self.study.manifest, self.study.figures)
        return self.run or OtherFacts(self.manifest)


def dossier(view: View, digest: str) -> Dossier:
    records = view.records
    state = records.corrections.standing(digest)
    row = None if state.withheld else view.queries.record(digest)
    indexed = view.queries.run(digest) if row and row.shelf is Kind.RUN else None
    record = Dossier(
        digest=digest,
        shelf=row.shelf if row else None,
        title=(indexed or row).title if row else "Withheld record",
        commit=view.commit_of(digest),
        permalink=f"{records.settings.base_url or ''}/sha256/{paths.hex_of(digest)}",
        standing=state,
        corrections=records.corrections.in_force(digest),
        replacement=_replacement(view, digest),
        cautions=[*view.shortcomings, *completeness.damaged(view.damage)],
    )
    if row is None:
        return record
    manifest = records.find(digest, row.shelf) if isinstance(row.shelf, Kind) else None
    about_it = view.queries.notes_about(digest)
    notes = sorted((note for note in about_it if view.stands(note.digest)), key=_note_order)
    run = _run_facts(view, manifest, indexed) if manifest and indexed else None
    signed = view.queries.attestations("id", digest) if row.shelf is Blob.ATTESTATION else []
    if manifest and manifest.kind is Kind.SERVING_RUN:
        fallen = signatures.fallen_references(view, manifest)
        cautions = [*_part_cautions(fallen), *record.cautions]
        record = replace(
            record, fallen=fallen, cautions=cautions, serving=result_of(view, manifest)
        )
    if manifest and manifest.kind is Kind.STUDY:
        study = report(view, manifest)
        kept = (completeness.DAMAGED, MIXED_CARDS)
        damage = [caution for caution in study.cautions if caution.code in kept]
        record = replace(
            record, study=study, cautions=[*_study_cautions(study), *view.shortcomings, *damage]
        )
    if run:
        record = replace(record, fallen=run.assessed.fallen)
        damage = completeness.damaged([*view.damage, *signatures.unsound(view, digest)])
        record = replace(record, cautions=[*_run_cautions(view, run), *view.shortcomings, *damage])
    return replace(
        record,
        manifest=manifest,
        value=value_of(manifest),
        notes=tuple(notes[:MAX_NOTES]),
        note_count=len(notes),
        publications=tuple(publications(view, digest)),
        studies=[
            Brief(one.digest, one.shelf, one.title, "current")
            for one in view.queries.studies_including(digest)
            if view.stands(one.digest)
        ],
        run=run,
        code=code_of(view, manifest),
        attestation=next(iter(signed), None),
    )


def value_of(manifest: Manifest | None) -> Value | None:
    is_run = manifest and manifest.kind in (Kind.RUN, Kind.SERVING_RUN)
    return primary_value(manifest.spec) if manifest and is_run else None


def publications(view: View, digest: str) -> list[Published]:
    parts = (
        one for one in view.queries.publications_of(digest) if view.stands(one.publication.digest)
    )
    return sorted(parts, key=lambda published: published.publication.spec["published"])


def _note_order(note: Abridged) -> tuple[int, str]:
    """The gravest first, so that no number of remarks can push one of those off the list."""
    return _GRAVITY.get(note.spec["type"], len(_GRAVITY)), note.spec["createdAt"]


def _replacement(view: View, digest: str) -> str | None:
    """The record to use in its place. None if every successor has fallen too."""
    for successor in filter(view.stands, view.records.corrections.successors(digest)):
        manifest = view.manifest(successor)
        if not (
            manifest and manifest.kind in RUNS and signatures.fallen_references(view, manifest)
        ):
            return successor
    return None


def _part_cautions(fallen: Sequence[FallenPart]) -> Iterator[Caution]:
    for part in fallen:
        yield Caution(
            f"{part.role}_{part.standing.state}", _sentence(f"{part}: {part.standing.reason}")
        )


def _study_cautions(study: StudyReport) -> Iterator[Caution]:
    for state, (first, *others) in study.set_back.items():
        assert first.setback
        more = f" So it is with {count(len(others), 'other')}." if others else ""
        message = f"The entry {first.label} does not stand as published: {first.setback.reason}."
        yield Caution(f"entry_{state}", message + more)


def _run_cautions(view: View, run: RunFacts) -> Iterator[Caution]:
    assessed = run.assessed
    yield from _part_cautions(assessed.fallen)
    if assessed.dispute:
        yield Caution("disputed", f"It is disputed: {assessed.dispute}.")
    elif run.claim and run.claim.assessed.dispute:
        baseline = assessing.assess_named(view, run.claim.speed_up.baseline)
        side = "baseline" if baseline and baseline.disputed else "speed_up"
        yield Caution(
            f"{side}_disputed", f"Its speed-up is in doubt: {run.claim.assessed.dispute}."
        )
    precision = rules_of(run.profile).precision
    if (counts := counts_for(view, run.run.spec["workloadDigest"], precision))[1:]:
        names = " and ".join(paths.short(one.record) for one in counts[:5])
        yield Caution(
            "counts_disagree",
            f"The counts {names} of its work disagree, so its rates are not known. "
            "`registry count` on this run tells which is right.",
        )
    code = code_pin(run.implementation) if run.implementation else None
    if code and view.records.is_withheld(code):
        yield Caution("source_withheld", "Its source code was withheld, so it cannot be rerun.")
    for digest in run.fallen_baselines:
        name, reason = paths.short(digest), signatures.why_fallen(view, digest)
        yield Caution("baseline_fallen", f"It has no speed-up over its baseline {name}: {reason}.")


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _fallen_baselines(view: View, run: Assessment) -> dict[str, State]:
    states: dict[str, State] = {}
    for digest in sorted({signed.attestation.baseline or "" for signed in run.signers} - {""}):
        baseline = assessing.assess_named(view, digest)
        states[digest] = (baseline or view.records.corrections.standing(digest)).state
    return {digest: state for digest, state in states.items() if state != "current"}


def _run_facts(view: View, run: Manifest, indexed: IndexedRun) -> RunFacts:
    def part(digest: str | None, *kinds: Kind) -> Manifest | None:
        return view.records.find(digest, *kinds) if digest else None

    spec, group = run.spec, indexed.group
    workload = part(spec["workloadDigest"], *WORKLOADS)
    ranks, assessed = ranking(view, group).ranks, assessing.assess(view, indexed)
    seen = signatures.observation(view, run)
    rerun_of = (signatures.reproduction(view, signed.attestation) for signed in assessed.signers)
    return RunFacts(
        run=run,
        implementation=part(spec["implementationDigest"], Kind.IMPLEMENTATION),
        workload=workload,
        protocol=part(spec["protocolDigest"], Kind.PROTOCOL),
        environment=part(spec["environmentDigest"], Kind.ENVIRONMENT),
        operation=part(operation_of(workload) if workload else None, Kind.OPERATION),
        group=group,
        key=indexed.key if workload else None,
        rank=ranks.get(run.digest),
        ranked=len(ranks),
        assessed=assessed,
        claim=assessing.claim_of(view, assessed, assessed.evidence.speed_up),
        fallen_baselines=_fallen_baselines(view, assessed),
        fresh=assessed.evidence.fresh_on(view.today),
        profile=seen.profile,
        samples=seen.samples,
        flags=assessing.flags(view, run, assessed),
        rerun_of=list(filter(None, rerun_of)),
        work=work_of(view, indexed),
        rates=rates_of(view, indexed),
    )
