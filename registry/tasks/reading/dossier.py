"""All that the registry knows about one record. `show`, the JSON and the page all come from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from registry.adapters.index.rows import Row
from registry.format import paths
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Shelf
from registry.rules import completeness, titles
from registry.rules import flags as flagging
from registry.rules.attestations import Attestation
from registry.rules.completeness import Caution
from registry.rules.conventions import convention_of
from registry.rules.evidence import Evidence, Reproduction
from registry.rules.flags import Flag
from registry.rules.ranking import Group
from registry.rules.references import code_pin, operation_of
from registry.rules.samples import Samples
from registry.rules.standing import FallenPart, Standing
from registry.rules.values import Value, primary_value
from registry.tasks.reading import standing
from registry.tasks.reading.view import View

MAX_NOTES = 100  # the rest are in the paged list of what refers to a record
_GRAVITY = {"audit": 0, "issue": 1, "could_not_reproduce": 2, "regression_observed": 3}


@dataclass(frozen=True)
class Published:
    publication: Manifest
    project: str
    upstream_id: str | None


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
    notes: tuple[Manifest, ...] = ()
    note_count: int = 0
    publications: tuple[Published, ...] = ()
    run: RunFacts | None = None
    attestation: Attestation | None = None

    @property
    def kind(self) -> str | None:
        return paths.kind_name(self.shelf) if self.shelf else None


def dossier(view: View, digest: str, today: date) -> Dossier:
    records = view.records
    state = records.corrections.standing(digest)
    row = None if state.withheld else view.queries.row(digest)
    found = Dossier(
        digest=digest,
        shelf=paths.BY_VALUE[row.shelf] if row else None,
        title=title_of(view, row) if row else "Withheld record",
        commit=view.commit_of(digest),
        permalink=f"{records.settings.base_url or ''}/sha256/{paths.hex_of(digest)}",
        standing=state,
        corrections=records.corrections.in_force(digest),
        replacement=records.corrections.current_replacement(digest),
        cautions=[*view.shortcomings, *completeness.damaged(records.damage)],
    )
    if row is None:
        return found
    manifest = view.manifest(digest)
    notes = sorted(_referrers(view, digest, Kind.NOTE), key=_note_order)
    run = _run_facts(view, manifest, row, today) if manifest and manifest.kind is Kind.RUN else None
    if run:
        damage = completeness.damaged([*records.damage, *standing.unsound(view, digest)])
        found = replace(found, cautions=[*_run_cautions(view, run), *view.shortcomings, *damage])
    return replace(
        found,
        manifest=manifest,
        value=value_of(manifest),
        notes=tuple(notes[:MAX_NOTES]),
        note_count=len(notes),
        publications=tuple(publications(view, digest)),
        run=run,
        attestation=next(iter(view.queries.attestations_in([row])), None),
    )


def value_of(manifest: Manifest | None) -> Value | None:
    is_run = manifest and manifest.kind in (Kind.RUN, Kind.SERVING_RUN)
    return primary_value(manifest.spec) if manifest and is_run else None


def title_of(view: View, row: Row) -> str:
    """A measured run has no title of its own, since its spec does not name what it measured."""
    if not row.title.startswith("run-") or not row.implementation or not row.workload:
        return row.title
    workload = view.queries.row(row.workload)
    parts = [workload and workload.operation, row.implementation, row.environment]
    found = (view.queries.row(digest) for digest in parts if digest)
    return " · ".join(part.title for part in found if part) or row.title


def sizes_of(workload: Manifest | None) -> str:
    return titles.of_workload(workload.spec) if workload else "withheld"


def publications(view: View, digest: str) -> list[Published]:
    found = [
        Published(publication, entry["project"], entry.get("upstreamId"))
        for publication in _referrers(view, digest, Kind.PUBLICATION)
        for entry in publication.spec["runs"]
        if entry["digest"] == digest
    ]
    return sorted(found, key=lambda published: published.publication.spec["published"])


def _referrers(view: View, digest: str, kind: Kind) -> list[Manifest]:
    return view.current(view.queries.pointing_at(digest, "refers", kind))


def _note_order(note: Manifest) -> tuple[int, str]:
    """The gravest first, so that no number of remarks can push one of those off the list."""
    return _GRAVITY.get(note.spec["type"], len(_GRAVITY)), note.spec["createdAt"]


def _run_cautions(view: View, run: RunFacts) -> Iterator[Caution]:
    for part in run.fallen:
        yield Caution(
            f"{part.role}_{part.standing.state}", _sentence(f"{part}: {part.standing.reason}")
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


def _run_facts(view: View, run: Manifest, row: Row, today: date) -> RunFacts:
    def part(digest: str | None, *kinds: Kind) -> Manifest | None:
        return view.records.find(digest, *kinds) if digest else None

    spec, group = run.spec, Group.of(run.spec)
    workload = part(spec["workloadDigest"], *WORKLOADS)
    ranks, evidence = standing.ranks(view, group), standing.evidence(view, run)
    seen = standing.observation(view, run)
    rerun_of = (standing.reproduction(view, signed.attestation) for signed in evidence.counted)
    return RunFacts(
        implementation=part(spec["implementationDigest"], Kind.IMPLEMENTATION),
        workload=workload,
        protocol=part(spec["protocolDigest"], Kind.PROTOCOL),
        environment=part(spec["environmentDigest"], Kind.ENVIRONMENT),
        operation=part(operation_of(workload) if workload else None, Kind.OPERATION),
        group=group,
        key=group.key(workload.spec) if workload else None,
        rank=ranks.get(run.digest),
        ranked=len(ranks),
        unranked=standing.why_unranked(view, row),
        fallen=view.records.corrections.fallen_parts(standing.parts_of(view, row)),
        evidence=evidence,
        fresh=evidence.fresh_on(today),
        profile=seen.profile,
        samples=seen.samples,
        flags=flagging.flags(
            spec, workload.spec if workload else {}, seen.environment, seen.samples
        ),
        rerun_of=list(filter(None, rerun_of)),
    )
