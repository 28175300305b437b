"""All that the registry knows about one record. `show`, the JSON and the page all come from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from registry.adapters.index.answers import Abridged, IndexedRecord, IndexedRun, Published
from registry.format import paths
from registry.format.kinds import RUNS, WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, Shelf
from registry.format.text import count
from registry.rules import completeness, titles
from registry.rules import flags as flagging
from registry.rules.attestations import Attestation
from registry.rules.completeness import Caution
from registry.rules.conventions import convention_of
from registry.rules.evidence import Evidence, Reproduction
from registry.rules.flags import Flag
from registry.rules.liger.by_hand import ByHand, by_hand
from registry.rules.ranking import Group
from registry.rules.references import code_pin, operation_of
from registry.rules.samples import Samples
from registry.rules.standing import FallenPart, Standing
from registry.rules.values import Value, primary_value
from registry.runner.status import RunStatus
from registry.tasks.reading import standing
from registry.tasks.reading.code import Code, code_of
from registry.tasks.reading.ranks import ranking
from registry.tasks.reading.serving import ServingResult, result_of
from registry.tasks.reading.studies.report import StudyReport, report
from registry.tasks.reading.view import View

MAX_NOTES = 100  # the rest are in the paged list of what refers to a record
_GRAVITY = {"audit": 0, "issue": 1, "could_not_reproduce": 2, "regression_observed": 3}


@dataclass(frozen=True)
class RunFacts:
    """A manifest is None where it is withheld."""

    implementation: Manifest | None
    workload: Manifest | None
    protocol: Manifest | None
    environment: Manifest | None
    operation: Manifest | None
    group: Group
    key: str | None
    rank: int | None
    ranked: int
    unranked: str | None  # why, if it passed and has no rank
    fallen: list[FallenPart]
    evidence: Evidence
    fresh: bool
    profile: str | None
    samples: Samples | None
    flags: list[Flag]
    rerun_of: list[Reproduction]

    @property
    def rerunnable(self) -> bool:
        return bool(convention_of(self.implementation, self.operation)) and not self.fallen

    @property
    def by_hand(self) -> ByHand | None:
        """How to time it again with its source's own script."""
        return None if self.fallen else by_hand(self.implementation)


@dataclass(frozen=True)
class Dossier:
    digest: str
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
    studies: Sequence[IndexedRecord] = ()  # those that include it
    run: RunFacts | None = None
    study: StudyReport | None = None
    attestation: Attestation | None = None
    code: Code | None = None
    serving: ServingResult | None = None

    @property
    def kind(self) -> str | None:
        return paths.kind_name(self.shelf) if self.shelf else None

    @property
    def failure(self) -> str | None:
        """The status of a run that did not pass. A serving run that did is `valid`."""
        status = self.manifest.spec.get("status") if self.manifest else None
        return None if status in (RunStatus.PASSED, "valid") else status


def dossier(view: View, digest: str, today: date) -> Dossier:
    records = view.records
    state = records.corrections.standing(digest)
    row = None if state.withheld else view.queries.record(digest)
    indexed = view.queries.run(digest) if row and row.shelf is Kind.RUN else None
    found = Dossier(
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
        return found
    manifest = records.find(digest, row.shelf) if isinstance(row.shelf, Kind) else None
    about_it = view.queries.notes_about(digest)
    notes = sorted((note for note in about_it if view.stands(note.digest)), key=_note_order)
    run = _run_facts(view, manifest, indexed, today) if manifest and indexed else None
    signed = view.queries.attestations("id", digest) if row.shelf is Blob.ATTESTATION else []
    if manifest and manifest.kind is Kind.SERVING_RUN:
        fallen = standing.fallen_references(view, manifest)
        cautions = [*_part_cautions(fallen), *found.cautions]
        found = replace(found, fallen=fallen, cautions=cautions, serving=result_of(view, manifest))
    if manifest and manifest.kind is Kind.STUDY:
        study = report(view, manifest)
        damage = [caution for caution in study.cautions if caution.code == completeness.DAMAGED]
        found = replace(
            found, study=study, cautions=[*_study_cautions(study), *view.shortcomings, *damage]
        )
    if run:
        found = replace(found, fallen=run.fallen)
        damage = completeness.damaged([*view.damage, *standing.unsound(view, digest)])
        found = replace(found, cautions=[*_run_cautions(view, run), *view.shortcomings, *damage])
    return replace(
        found,
        manifest=manifest,
        value=value_of(manifest),
        notes=tuple(notes[:MAX_NOTES]),
        note_count=len(notes),
        publications=tuple(publications(view, digest)),
        studies=[one for one in view.queries.studies_including(digest) if view.stands(one.digest)],
        run=run,
        code=code_of(view, manifest),
        attestation=next(iter(signed), None),
    )


def value_of(manifest: Manifest | None) -> Value | None:
    is_run = manifest and manifest.kind in (Kind.RUN, Kind.SERVING_RUN)
    return primary_value(manifest.spec) if manifest and is_run else None


def sizes_of(workload: Manifest | None) -> str:
    return titles.of_workload(workload.spec) if workload else "withheld"


def publications(view: View, digest: str) -> list[Published]:
    found = (
        one for one in view.queries.publications_of(digest) if view.stands(one.publication.digest)
    )
    return sorted(found, key=lambda published: published.publication.spec["published"])


def _note_order(note: Abridged) -> tuple[int, str]:
    """The gravest first, so that no number of remarks can push one of those off the list."""
    return _GRAVITY.get(note.spec["type"], len(_GRAVITY)), note.spec["createdAt"]


def _replacement(view: View, digest: str) -> str | None:
    """The record to use in its place. None if every successor has fallen too."""
    for successor in filter(view.stands, view.records.corrections.successors(digest)):
        manifest = view.manifest(successor)
        if not (manifest and manifest.kind in RUNS and standing.fallen_references(view, manifest)):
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
    yield from _part_cautions(run.fallen)
    if run.evidence.speed_up_disputed:
        yield Caution(
            "speed_up_disputed", "A controlled operator's rerun did not bear out its speed-up."
        )
    code = code_pin(run.implementation) if run.implementation else None
    if code and view.records.is_withheld(code):
        yield Caution("source_withheld", "Its source code was withheld, so it cannot be rerun.")
    for baseline in sorted({s.attestation.baseline or "" for s in run.evidence.counted} - {""}):
        found, name = view.records.find(baseline, Kind.RUN), paths.short(baseline)
        if reason := standing.why_fallen(view, baseline):
            yield Caution(
                "baseline_fallen", f"It has no speed-up over its baseline {name}: {reason}."
            )
        elif found and standing.evidence(view, found).disputed:
            yield Caution(
                "baseline_disputed", f"The baseline of its speed-up, {name}, is disputed."
            )


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _run_facts(view: View, run: Manifest, indexed: IndexedRun, today: date) -> RunFacts:
    def part(digest: str | None, *kinds: Kind) -> Manifest | None:
        return view.records.find(digest, *kinds) if digest else None

    spec, group = run.spec, indexed.group
    workload = part(spec["workloadDigest"], *WORKLOADS)
    ranks, evidence = ranking(view, group).ranks, standing.evidence(view, run)
    seen = standing.observation(view, run)
    rerun_of = (standing.reproduction(view, signed.attestation) for signed in evidence.counted)
    return RunFacts(
        implementation=part(spec["implementationDigest"], Kind.IMPLEMENTATION),
        workload=workload,
        protocol=part(spec["protocolDigest"], Kind.PROTOCOL),
        environment=part(spec["environmentDigest"], Kind.ENVIRONMENT),
        operation=part(operation_of(workload) if workload else None, Kind.OPERATION),
        group=group,
        key=indexed.key if workload else None,
        rank=ranks.get(run.digest),
        ranked=len(ranks),
        unranked=standing.why_unranked(view, indexed),
        fallen=view.records.corrections.fallen_parts(indexed.parts),
        evidence=evidence,
        fresh=evidence.fresh_on(today),
        profile=seen.profile,
        samples=seen.samples,
        flags=flagging.flags(
            spec, workload.spec if workload else {}, seen.environment, seen.samples
        ),
        rerun_of=list(filter(None, rerun_of)),
    )
