"""Adds records to a work tree: all of them, verified, or none."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from registry.adapters import files
from registry.adapters.records import Records
from registry.adapters.staging import Staging, staging
from registry.adapters.tree import Overlay
from registry.format import paths
from registry.format.errors import Invalid
from registry.format.findings import Finding
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import digest_at
from registry.format.replies import to_json
from registry.format.strict_json import Json
from registry.rules.gate.changes import returned
from registry.rules.records.standing import closed_loops
from registry.tasks.place import Place
from registry.tasks.verifying.verify import verify_paths


@dataclass
class Stored:
    """Paths, in the order given."""

    added: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    kept_metadata: list[str] = field(default_factory=list)  # present, and not as it was given
    withheld: list[str] = field(default_factory=list)  # passed over by an import
    warnings: list[Finding] = field(default_factory=list)

    def include(self, later: "Stored") -> None:
        """What this has listed already, such as a record that it added, is not listed again."""
        listed = {*self.added, *self.present, *self.withheld}
        for name in ("added", "present", "kept_metadata", "withheld"):
            getattr(self, name).extend(path for path in getattr(later, name) if path not in listed)
        self.warnings += [warning for warning in later.warnings if warning not in self.warnings]

    def to_json(self) -> Json:
        lists = {"added": self.added, "present": self.present, "withheld": self.withheld}
        digests = {name: [digest_at(path) for path in listed] for name, listed in lists.items()}
        return digests | {"warnings": to_json(self.warnings)}


class Batch:
    def __init__(self, records: Records, staged: Staging, skip_withheld: bool) -> None:
        self.records, self._staged, self._skip_withheld = records, staged, skip_withheld
        self._origins: dict[str, str | None] = {}
        self.stored = Stored()

    def add(self, *manifests: Manifest) -> None:
        for manifest in manifests:
            if manifest.path not in self._origins:
                self.put(manifest.path, manifest.stored_bytes())

    def put(self, path: str, data: bytes, origin: str | None = None) -> None:
        """`origin` is the user's file, to be named in a finding."""
        if path in self._origins:
            return
        self._origins[path] = origin
        if self._skip_withheld and self.records.is_withheld(digest_at(path)):
            self.stored.withheld.append(path)
        elif self.records.tree.entry(path) is None:
            self._staged.put(path, data)
            self.stored.added.append(path)
        else:
            self.stored.present.append(path)
            address = paths.address_of(path)
            if address and isinstance(address.shelf, Kind) and self.records.tree.read(path) != data:
                self.stored.kept_metadata.append(path)

    def finish(self) -> None:
        after = Records(Overlay(self.records.tree, self._staged.tree, self._staged.paths))
        # What is present is checked too: a damaged copy must not pass for the record.
        report = verify_paths(after, [*self.stored.added, *self.stored.present])
        gone = self.records.corrections.withheld & after.corrections.withheld
        report = report.plus(returned(p) for p in self.stored.added if digest_at(p) in gone)
        added = (after.find(digest_at(path), Kind.CORRECTION) for path in self._corrections())
        report = report.plus(closed_loops(filter(None, added), after.corrections))
        if report.errors:
            raise Invalid(map(self._at_origin, report.errors))
        self._staged.publish()
        self.stored.warnings = report.findings

    def _corrections(self) -> list[str]:
        folder = paths.folder_of(Kind.CORRECTION)
        return [path for path in self.stored.added if path.startswith(folder)]

    def _at_origin(self, finding: Finding) -> Finding:
        is_new = finding.path in self._staged.paths
        return at_origin(finding, self._origins.get(finding.path) if is_new else None)


def at_origin(finding: Finding, origin: str | None) -> Finding:
    """Placed in the user's own file, and not at the path that the record would have had."""
    if origin and (address := paths.address_of(finding.path)):
        return replace(finding, path=f"{origin} ({address.shelf} {paths.short(address.digest)})")
    return finding


@contextmanager
def adding(place: Place, *, skip_withheld: bool = False) -> Iterator[Batch]:
    """One writer at a time. Nothing reaches records/ until the block ends without an error."""
    place.work_tree()
    with staging(place.root, place.lock("write")) as staged:
        batch = Batch(place.records(), staged, skip_withheld)
        yield batch
        batch.finish()


def add_files(place: Place, inputs: Iterable[tuple[str | None, Mapping[str, bytes]]]) -> Stored:
    with adding(place) as batch:
        for origin, records in inputs:
            for path, data in records.items():
                batch.put(path, data, origin)
    return batch.stored


def replace_file(place: Place, path: str, data: bytes) -> None:
    """Replaces the settings or a trust file, which alone may change.

    The caller holds the write lock.
    """
    files.write(place.root / path, data, via=place.root)
