"""What an importer yields. It reads and converts; driver.py does all the rest.

An entry that cannot be read is a `Skipped`, and is never guessed. To refuse a whole input, an
importer raises BadInput, and nothing is stored.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from registry.format.errors import BadInput, Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import slug
from registry.rules.kinds.naming import named

MAX_LISTED = 1000  # runs in one Publication, subjects in one Note


@dataclass(frozen=True)
class ImportedRun:
    run: Manifest
    parts: Sequence[Manifest]  # what it refers to, unless that is yielded by itself
    artifacts: Sequence[bytes] = ()


@dataclass(frozen=True)
class Artifact:
    """Bytes that a manifest pins, where that may have no run."""

    data: bytes


@dataclass(frozen=True)
class Listed:
    """A run that a Publication should name. Those with the same terms share one."""

    run: str
    terms: Json  # the Publication's spec, without its runs
    project: str
    upstream_id: str | None = None
    origin: str = ""  # the file to name if the terms are not valid


@dataclass(frozen=True)
class Skipped:
    entry: str
    reason: str

    @classmethod
    def because_of(cls, entry: str, error: BadInput) -> "Skipped":
        first = error.findings[0] if isinstance(error, Invalid) else None
        return cls(entry, f"{first.pointer}: {first.message}" if first else str(error))


@dataclass(frozen=True)
class Remark:
    text: str


Item = ImportedRun | Artifact | Listed | Skipped | Remark | Manifest


@dataclass(frozen=True)
class OwnResults:
    """What a user's own file does not say about itself."""

    observed_at: str
    publisher: str | None = None
    licence: str | None = None

    def source(self, otherwise: str) -> str:
        return slug(self.publisher, 100) if self.publisher else otherwise

    def listed(self, run: str, project: str | None = None) -> Iterator[Listed]:
        """Nothing, if there is no publisher."""
        if self.publisher:
            terms = {"source": {"name": self.publisher}, "published": self.observed_at[:10]}
            licence = {"license": self.licence} if self.licence else {}
            yield Listed(run, terms | licence, project or self.publisher)


def in_parts(
    kind: Kind, spec: Json, name: str, items: list[Json] | list[str]
) -> Iterator[Manifest]:
    """Makes as many manifests as it takes to list `items` under `name`."""
    remaining = iter(items)
    while part := list(islice(remaining, MAX_LISTED)):
        yield named(kind, spec | {name: part})
