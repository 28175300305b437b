"""What was added lately. Git says when, since a record's own date is its author's claim."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from registry.adapters.git.repository import Repository
from registry.format import paths
from registry.format.kinds import Kind
from registry.format.paths import Blob, Shelf
from registry.tasks.reading import listing, standing
from registry.tasks.reading.dossier import value_of
from registry.tasks.reading.view import View

_NEWS: tuple[Shelf, ...] = (
    *(Kind.CORRECTION, Blob.ATTESTATION, Kind.NOTE),
    *(Kind.PUBLICATION, Kind.RUN, Kind.SERVING_RUN),
)
_COMMITS, _OF_A_KIND = 100, 20  # so that one large import does not crowd out all else


@dataclass(frozen=True)
class News:
    digest: str
    title: str
    summary: str
    when: datetime


def recent(view: View, repository: Repository, limit: int = 50) -> list[News]:
    return list(islice(_news(view, repository), limit))


def _news(view: View, repository: Repository) -> Iterator[News]:
    commit = view.commit
    for _ in range(_COMMITS):
        if commit is None:
            return
        parent = next(iter(repository.parents(commit)), None)
        tree, before = repository.tree(commit), repository.tree(parent) if parent else None
        for shelf in _NEWS:
            for path in islice(tree.differences(before, paths.folder_of(shelf)), _OF_A_KIND):
                address = paths.address_of(path)
                new = address and not (before and before.entry(path))
                if address and new and (told := _tell(view, address.digest)):
                    yield News(address.digest, *told, repository.date_of(commit))
        commit = parent


def _tell(view: View, digest: str) -> tuple[str, str] | None:
    row = None if view.records.is_withheld(digest) else view.queries.row(digest)
    if row is None:
        return None
    for attestation in view.queries.attestations_in([row]):
        if found := standing.reproduction(view, attestation):
            original = listing.brief(view, attestation.original or "").title
            verdict = found.judgement.verdict.replace("_", " ")
            return f"Rerun, {verdict}: {original}", f"Signed by {attestation.signer}."
    if (manifest := view.manifest(digest)) is None:
        return None
    spec, title = manifest.spec, listing.brief(view, digest).title
    if manifest.kind is Kind.CORRECTION:
        target = listing.brief(view, spec["target"])
        name = target.title if target.kind else paths.short(target.digest)
        return f"Correction, {spec['action']}: {name}", spec["reason"]
    if manifest.kind is Kind.PUBLICATION:
        return title, f"{len(spec['runs']):,} runs."
    return title, spec.get("text") or str(value_of(manifest) or spec["status"])
