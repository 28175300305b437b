"""Other projects' data as records. An entry that cannot be read is listed, and never guessed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from registry.format.errors import BadInput, Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import slug
from registry.rules.naming import named
from registry.tasks.writing.store import Stored

MAX_LISTED = 1000  # runs in one Publication, subjects in one Note


@dataclass
class Imported:
    stored: Stored = field(default_factory=Stored)
    cards: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # the entry, and why
    remarks: list[str] = field(default_factory=list)

    def skip(self, entry: str, error: BadInput) -> None:
        found = error.findings[0] if isinstance(error, Invalid) else None
        self.skipped.append((entry, f"{found.pointer}: {found.message}" if found else str(error)))

    def to_json(self) -> Json:
        return {
            "added": len(self.stored.added),
            "present": len(self.stored.present),
            "withheld": len(self.stored.withheld),
            "runs": self.statuses.total(),
            "byCard": dict(self.cards),
            "byStatus": dict(self.statuses),
            "skipped": [{"entry": entry, "reason": reason} for entry, reason in self.skipped],
            "remarks": self.remarks,
            "warnings": [finding.to_json() for finding in self.stored.warnings],
        }


@dataclass(frozen=True)
class OwnResults:
    """What a user's own file does not say about itself."""

    observed_at: str
    publisher: str | None = None
    licence: str | None = None

    def source(self, otherwise: str) -> str:
        return slug(self.publisher, 100) if self.publisher else otherwise

    def publications(self, runs: list[str], project: str | None = None) -> Iterator[Manifest]:
        if self.publisher:
            spec = {"source": {"name": self.publisher}, "published": self.observed_at[:10]}
            terms = {"license": self.licence} if self.licence else {}
            yield from publications(spec | terms, runs, project or self.publisher)


def publications(spec: Json, runs: list[str], project: str) -> Iterator[Manifest]:
    listed = [{"digest": digest, "project": project} for digest in sorted(set(runs))]
    return in_parts(Kind.PUBLICATION, spec, "runs", listed)


def in_parts(
    kind: Kind, spec: Json, name: str, items: list[Json] | list[str]
) -> Iterator[Manifest]:
    """As many manifests as it takes to list `items` under `name`."""
    remaining = iter(items)
    while part := list(islice(remaining, MAX_LISTED)):
        yield named(kind, spec | {name: part})
