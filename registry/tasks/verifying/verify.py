"""Checks every record in a tree, or only some, and collects every finding."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from registry.adapters import parallel
from registry.adapters.records import Records
from registry.adapters.tree import Entry, Mode
from registry.format import paths
from registry.format.errors import Invalid, Unreadable
from registry.format.findings import Code, Finding, Severity, Status, in_order
from registry.format.kinds import COMMENTS, Kind
from registry.format.paths import Shelf
from registry.format.replies import to_json
from registry.format.strict_json import Json
from registry.rules.records.completeness import Caution, excerpt
from registry.rules.records.references import Reference, operation_of
from registry.tasks.verifying.file_checks import CheckedFiles, check_entries, check_folder

ShowProgress = Callable[[int], None]
_SHELF_ORDER = {paths.folder_of(shelf): place for place, shelf in enumerate(paths.SHELVES)}


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    files: int = 0
    records: dict[str, int] = field(default_factory=dict)  # the sound ones, by kind
    excerpt_of: str | None = None
    of_the_copy: tuple[Caution, ...] = ()  # how it may fall short of its remote

    @property
    def status(self) -> Status:
        return Status.of(self.findings)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.ERROR]

    def plus(self, findings: Iterable[Finding]) -> "Report":
        return replace(self, findings=in_order([*self.findings, *findings]))

    def to_json(self) -> Json:
        findings = to_json(self.findings)
        counts = {"files": self.files, "records": self.records}
        cautions = [excerpt(self.excerpt_of)] if self.excerpt_of else []
        said = list(map(vars, [*cautions, *self.of_the_copy]))
        return {"status": self.status, "findings": findings, **counts, "cautions": said}


def verify_all(records: Records, jobs: int = 1, progress: ShowProgress | None = None) -> Report:
    joined = _Join(records)
    loose, folders = _layout(records, joined)
    joined.add(check_entries(records, loose))
    for checked in parallel.mapped(check_folder, records, folders, jobs):
        joined.add(checked)
        if progress:
            progress(joined.files)
    return joined.report().plus(_still_present(records))


def require_valid(records: Records, jobs: int) -> None:
    if errors := verify_all(records, jobs).errors:
        raise Invalid(errors)


def verify_paths(records: Records, changed: Collection[str]) -> Report:
    """Costs what these files cost. The rest of the tree is taken to be valid."""
    wanted = sorted(filter(paths.in_records, changed), key=paths.write_order)
    entries = (records.tree.entry(path) for path in wanted)
    joined = _Join(records)
    present = (e for e in entries if e and (e.mode is not Mode.FOLDER or paths.address_of(e.path)))
    joined.add(check_entries(records, present))
    return joined.report()


def _layout(records: Records, joined: "_Join") -> tuple[list[Entry], list[str]]:
    """Files near the top, and the folders below them in an order where targets come first."""
    top = records.tree.entry(paths.RECORDS)
    if top and top.mode is not Mode.FOLDER:
        return [top], []
    loose, folders = [], []
    shelves = records.tree.entries(paths.RECORDS)
    for shelf in sorted(shelves, key=lambda entry: _SHELF_ORDER.get(entry.path, -1)):
        try:
            inside = records.tree.entries(shelf.path) if shelf.mode is Mode.FOLDER else [shelf]
        except Unreadable as error:
            joined.findings.append(error.finding_at(shelf.path))
            continue
        shards = {e.path for e in inside if e.mode is Mode.FOLDER and not paths.address_of(e.path)}
        loose += [entry for entry in inside if entry.path not in shards]
        folders += sorted(shards)
    return loose, folders


def _still_present(records: Records) -> Iterator[Finding]:
    message, fix = "This record is withheld, and its file is still here.", "Delete it."
    with suppress(Unreadable):
        for digest in records.corrections.withheld:
            if shelf := records.shelf_of(digest):
                yield Finding(
                    Code.WITHHELD_PRESENT, message, fix, path=paths.path_of(shelf, digest)
                )


class _Join:
    """Resolves references. What it has seen is only a cache: on a miss it asks the tree, so the
    findings do not depend on the order of the files or on how many were checked.
    """

    def __init__(self, records: Records) -> None:
        self._records = records
        self._seen: dict[str, tuple[Shelf, str | None]] = {}
        self._shared: dict[tuple[Shelf, str | None], tuple[Shelf, str | None]] = {}
        self._counts: Counter[Shelf] = Counter()
        self.findings: list[Finding] = []
        self.files = 0

    def add(self, checked: CheckedFiles) -> None:
        self.files += checked.files
        self.findings += checked.findings
        self._counts.update(record[0] for record in checked.records)
        seen, share = self._seen, self._shared.setdefault
        for shelf, digest, operation, references in checked.records:
            seen[digest] = share((shelf, operation), (shelf, operation))
            operations = []
            for reference in references:
                target = seen.get(reference[1])
                if target is None or target[0] not in reference[2]:
                    try:
                        target = self._look_up(shelf, digest, reference)
                    except Unreadable:  # the target has its own finding
                        target = None
                operations.append(target and target[1])
            if shelf is Kind.RUN and operations[0] != operations[1] and all(operations[:2]):
                self._mismatch(digest)

    def report(self) -> Report:
        counts = {
            shelf.value: self._counts[shelf] for shelf in paths.SHELVES if shelf in self._counts
        }
        return Report(in_order(self.findings), self.files, counts)

    def _look_up(
        self, owner: Shelf, digest: str, reference: Reference
    ) -> tuple[Shelf, str | None] | None:
        pointer, target, shelves = reference
        records = self._records
        # A target that is there but damaged has its own finding, and causes no more.
        if shelf := records.shelf_of(target, shelves):
            manifest = records.find(target, shelf) if isinstance(shelf, Kind) else None
            self._seen[target] = shelf, operation_of(manifest) if manifest else None
            return self._seen[target]
        other, in_excerpt = records.shelf_of(target), records.settings.excerpt_of
        if not other and (records.is_withheld(target) or (owner in COMMENTS and in_excerpt)):
            return None
        wanted = " or ".join(shelves) if len(shelves) < 3 else "record"
        if other:
            code, fix = Code.WRONG_REFERENCE_KIND, "Name the right record."
            message = f"{target} is of kind {other}, which is not the {wanted} that belongs here."
        else:
            code, fix = Code.MISSING_REFERENCE, "Add it, in the same `registry add` or before."
            message = f"The {wanted} {target} is not in this registry."
        self.findings.append(Finding(code, message, fix, pointer, paths.path_of(owner, digest)))
        return None

    def _mismatch(self, run: str) -> None:
        self.findings.append(
            Finding(
                Code.OPERATION_MISMATCH,
                "Its implementation and its workload are for different operations.",
                "It is kept, and gets no rank.",
                "/spec/implementationDigest",
                paths.path_of(Kind.RUN, run),
            )
        )
