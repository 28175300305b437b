"""What a change does to the records that are there already. See rules/gate/consequences.py.

The index moves through three states, in one transaction that is rolled back: the base; the base
with the files that an operator signed or a maintainer will read; and the whole change. What differs
between the last two was done by a stranger, unseen.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from registry.adapters.index.conditions import RECORDS, measured_with, pinning, with_code
from registry.adapters.index.conditions import RUNS as ALL_RUNS
from registry.adapters.index.filling import update
from registry.adapters.index.queries import Choices, SignedAs
from registry.adapters.records import Records
from registry.adapters.signing.bundles import Envelope
from registry.adapters.tree import Overlay
from registry.format import effort, paths
from registry.format.errors import Invalid
from registry.format.findings import Code, Finding, Severity
from registry.format.instants import today
from registry.format.kinds import RUNS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.format.replies import to_json
from registry.format.strict_json import Json
from registry.rules.gate import changes as allowed
from registry.rules.gate import consequences
from registry.rules.gate.changes import Change
from registry.rules.gate.consequences import Shift
from registry.rules.kinds.table import references
from registry.rules.records.attestations import Attestation
from registry.rules.records.ranking import Group
from registry.rules.records.references import code_pin, samples_pin
from registry.rules.records.standing import closed_loops
from registry.runner.contract.cards import data_sheets
from registry.tasks.reading.dossier import dossier
from registry.tasks.reading.lists import listing
from registry.tasks.reading.record import signatures
from registry.tasks.reading.record.ranks import rankings
from registry.tasks.reading.view import View

_DIGEST = re.compile(rb"sha256:[0-9a-f]{64}")
_ROLES: tuple[SignedAs, ...] = ("subject", "original", "baseline")
# A maintainer who is asked about a rank or a date is not being asked about the whole file.
_NARROW = (Code.REVIEW_RANK, Code.REVIEW_DATE)


class Consequences:
    """Both views share one index, which is at the base when this begins."""

    def __init__(
        self, old: View, new: View, changes: list[Change], findings: list[Finding]
    ) -> None:
        self._old, self._new, self._changes = old, new, changes
        self._base = _Base(old)
        addresses = (paths.address_of(change.path) for change in changes if not change.before)
        self._addresses = list(filter(None, addresses))
        manifests = (
            new.records.find(digest, shelf)
            for shelf, digest in self._addresses
            if isinstance(shelf, Kind)
        )
        self.added = list(filter(None, manifests))
        self._attestations = list(self._opened())
        self.findings = list(self._judge_files())
        self.shifts: list[Shift] = []
        self._compare([*findings, *self.findings])
        reruns = (signatures.reproduction(new, attestation) for attestation in self._attestations)
        self.reproductions = list(filter(None, reruns))

    def _judge_files(self) -> Iterator[Finding]:
        records = self._new.records
        for manifest in self.added:
            yield from allowed.judge_manifest(manifest, self._base, today())
        corrections = (manifest for manifest in self.added if manifest.kind is Kind.CORRECTION)
        yield from closed_loops(corrections, records.corrections)
        for attestation in self._attestations:
            yield from allowed.judge_signer(attestation, self._old.records.policy)
            yield from allowed.judge_subjects(attestation, self._withheld_under(attestation))
        pins = {samples_pin(run.spec) for run in self.added if run.kind is Kind.RUN}
        for shelf, digest in self._addresses:
            if shelf is Blob.ARTIFACT:
                pinned = digest in pins or _runs_with_samples(self._old, digest)
                is_samples = bool(pinned) and self._are_samples(digest)
                yield from allowed.judge_artifact(
                    paths.path_of(shelf, digest), is_samples=is_samples
                )

    def _compare(self, findings: list[Finding]) -> None:
        old, new = self._old, self._new
        touched = self._touched()
        runs = [*filter(None, (old.records.find(digest, Kind.RUN) for digest in touched))]
        new_runs = [manifest for manifest in self.added if manifest.kind is Kind.RUN]
        groups = dict.fromkeys(Group.of(run.spec) for run in [*runs, *new_runs])
        ranks = {group: ranked.ranks for group, ranked in rankings(old, groups).items()}
        before = _known(old, touched)

        every = {change.path for change in self._changes}
        asked = {
            f.path for f in findings if f.severity is Severity.REVIEW and f.code not in _NARROW
        }
        seen = every & (asked | self._vouched_files())
        middle = before
        if seen and seen != every:
            tree = Overlay(old.records.tree, new.records.tree, seen)
            records = Records(tree, new.records.reader, trust=old.records.tree)
            update(old.queries.db, records, seen)
            middle = _known(View(records, old.queries, old.commit), touched)
        update(new.queries.db, new.records, every - seen if middle is not before else every)
        after = _known(new, touched)

        vouched = {run.digest: self._vouched_for(run) for run in new_runs}
        for group, ranking in rankings(new, groups).items():
            self.findings += allowed.judge_ranks(ranking.entrants, vouched)
            was, now = ranks[group], ranking.ranks
            moved = [d for d in was | now if d not in vouched and was.get(d) != now.get(d)]
            self.shifts += [
                Shift(digest, "rank", was.get(digest), now.get(digest)) for digest in moved
            ]
        rank_is_asked = any(finding.code is Code.REVIEW_RANK for finding in self.findings)
        for digest, path in touched.items():
            unseen = (
                consequences.shifts(digest, middle[digest], after[digest]) if seen != every else ()
            )
            stranger = [s for s in unseen if not (s.what == "rank" and rank_is_asked)]
            if stranger:
                self.findings.append(consequences.needs_review(stranger, path))
            if (was_level := _level(before[digest])) != (level := _level(after[digest])):
                self.shifts.append(Shift(digest, "evidence", was_level, level))
            self.shifts += [
                s for s in stranger if s.what not in ("rank", "evidence", "disputed", "dispute")
            ]

    def _touched(self) -> dict[str, str]:
        """The path of each existing record that the change could bear on, by its digest.

        That is whatever a new file names or is pinned by, and all that is signed together with it.
        """
        old, queries = self._old, self._old.queries
        named: set[str] = set()
        for manifest in self.added:
            named.update(digest.decode() for digest in _DIGEST.findall(manifest.identity_bytes()))
            if manifest.kind is Kind.COUNT:  # which gives rates, and perhaps a flag, to each run
                named.update(queries.digests(listing.runs_of(old, manifest.spec["workloadDigest"])))
            if pin := code_pin(manifest):  # whose licence all that pin it share
                named.update(row.digest for row in queries.records(RECORDS.also(pinning(pin))))
        for attestation in self._attestations:
            named.update(_runs_in([attestation]))
            if self._new.records.policy.operator_of(attestation.signer):
                named.update(self._runs_of_its_code(attestation))
        for _, digest in self._addresses:
            named.update(_runs_with_samples(old, digest))
            named.update(row.digest for row in queries.records(RECORDS.also(pinning(digest))))
        named.update(self._corrected())
        signed = [queries.attestations(role, *named) for role in _ROLES]
        named.update(run for attestations in signed for run in _runs_in(attestations))
        shelves = ((digest, old.shelf_of(digest)) for digest in sorted(named))
        return {digest: paths.path_of(shelf, digest) for digest, shelf in shelves if shelf}

    def _runs_of_its_code(self, attestation: Attestation) -> list[str]:
        """What an operator finds follows the code."""
        records = self._new.records
        implementation = records.spec(attestation.subject, Kind.RUN).get("implementationDigest", "")
        code = records.find(implementation, Kind.IMPLEMENTATION)
        pin = code_pin(code) if code else None
        return self._old.queries.digests(ALL_RUNS.also(with_code([pin]))) if pin else []

    def _corrected(self) -> Iterator[str]:
        """What new Corrections bear on: their targets, and the runs that rest on those."""
        old = self._old
        for correction in (m for m in self.added if m.kind is Kind.CORRECTION):
            undone = self._new.records.spec(correction.spec["target"], Kind.CORRECTION)
            target: str = (undone or correction.spec)["target"]
            yield target
            yield from (row.digest for row in old.queries.runs(listing.runs_of(old, target)))
            if counted := old.records.spec(target, Kind.COUNT):
                yield from old.queries.digests(listing.runs_of(old, counted["workloadDigest"]))
            yield from _runs_with_samples(old, target)
            yield from _runs_in(old.queries.attestations("id", target))

    def _vouched_files(self) -> set[str]:
        """Controlled operators' attestations, and all that those cannot be checked without."""
        records, affected = self._new.records, set()
        for attestation in self._attestations:
            if not records.policy.operator_of(attestation.signer):
                continue
            affected.add(paths.path_of(Blob.ATTESTATION, attestation.digest))
            if attestation.signer.key:
                affected.add(paths.path_of(Blob.KEY, attestation.signer.key))
            pending = [records.find(digest, Kind.RUN) for digest in _runs_in([attestation])]
            for run in filter(None, pending):
                if run.digest != attestation.original and (pin := samples_pin(run.spec)):
                    affected.add(paths.path_of(Blob.ARTIFACT, pin))
            while pending:
                if manifest := pending.pop():
                    affected.add(manifest.path)
                    for _, digest, shelves in references(manifest):
                        pending += [records.find(digest, s) for s in shelves if isinstance(s, Kind)]
        return affected

    def _opened(self) -> Iterator[Attestation]:
        for shelf, digest in self._addresses:
            try:
                if shelf is Blob.ATTESTATION:
                    data = self._new.records.stored(shelf, digest) or b""
                    yield self._new.records.open_attestation(Envelope.read(data))
            except Invalid:
                continue  # it has its finding already

    def _withheld_under(self, attestation: Attestation) -> set[str]:
        records = self._new.records
        signed = (attestation.subject, attestation.baseline)
        pins = (samples_pin(records.spec(digest, Kind.RUN)) for digest in signed)
        return {d for d in (*_runs_in([attestation]), *pins) if d and records.is_withheld(d)}

    def _are_samples(self, digest: str) -> bool:
        try:
            return self._new.records.samples(digest) is not None
        except Invalid:
            return False

    def _vouched_for(self, run: Manifest) -> bool:
        return any(signed.operator for signed in signatures.evidence(self._new, run).signatures)


class _Base:
    """The registry that a change is proposed to, as rules/gate/changes.py asks about it."""

    def __init__(self, view: View) -> None:
        self._records, self._queries = view.records, view.queries

    def has_record(self, digest: str) -> bool:
        return self._records.is_withheld(digest) or bool(self._records.shelf_of(digest))

    def has_run(self, digest: str) -> bool:
        effort.check()
        return self._records.is_withheld(digest) or bool(self._records.shelf_of(digest, RUNS))

    def addresses_of(self, pin: str) -> list[str | None]:
        return self._queries.addresses_of(pin)

    def cards(self) -> list[str]:
        return [*data_sheets(), *self._queries.choices(Choices.CARDS)]

    def source_names(self) -> list[str]:
        return self._sources

    def has_upstream_id(self, name: str) -> bool:
        return bool(self._queries.known_as(name))

    @cached_property
    def _sources(self) -> list[str]:
        return [*self._queries.sources(), *self._queries.source_names()]


def _runs_with_samples(view: View, digest: str) -> list[str]:
    return [
        run.digest for run in view.queries.runs(ALL_RUNS.also(measured_with("samples", [digest])))
    ]


def _known(view: View, digests: Iterable[str]) -> dict[str, Json]:
    return {digest: to_json(dossier(view, digest)) for digest in digests}


def _level(known: Json) -> str | None:
    return f"{known['evidence']}, disputed" if known.get("disputed") else known.get("evidence")


def _runs_in(attestations: Iterable[Attestation]) -> Iterator[str]:
    for attestation in attestations:
        yield from filter(None, (attestation.subject, attestation.original, attestation.baseline))
