"""What was added lately. Git says when, since a record's own date is its author's claim."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from registry.adapters.git.repository import Repository
from registry.format import paths
from registry.format.kinds import Kind
from registry.format.paths import Address, Blob, Shelf
from registry.format.replies import reply
from registry.tasks.reading.lists import listing
from registry.tasks.reading.record import signatures
from registry.tasks.reading.record.kinds import KINDS
from registry.tasks.reading.view import View

_FIRST: list[Shelf] = [Kind.CORRECTION, Blob.ATTESTATION, Kind.NOTE, Kind.PUBLICATION]
_NEWS = [*_FIRST, *(kind for kind in Kind if KINDS[kind].news and kind not in _FIRST)]
_COMMITS, _OF_A_KIND = 100, 20  # so that one large import does not crowd out all else


@reply("digest title summary when")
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
                if (
                    address
                    and new
                    and (news := _news_of(view, address, repository.date_of(commit)))
                ):
                    yield news
        commit = parent


def _news_of(view: View, address: Address, when: datetime) -> News | None:
    shelf, digest = address
    if view.records.is_withheld(digest):
        return None
    if not isinstance(shelf, Kind):
        return _rerun(view, digest, when)
    manifest, summary = view.records.find(digest, shelf), KINDS[shelf].news
    if manifest is None or summary is None:
        return None
    brief = listing.brief(view, digest)
    title = brief.title if view.stands(digest) else f"{brief.title} ({brief.standing})"
    if shelf is Kind.CORRECTION:
        target = listing.brief(view, manifest.spec["target"])
        name = target.title if target.kind else paths.short(target.digest)
        title = f"Correction, {manifest.spec['action']}: {name}"
    return News(digest, title, summary(manifest.spec), when)


def _rerun(view: View, digest: str, when: datetime) -> News | None:
    for attestation in view.queries.attestations("id", digest):
        if reproduction := signatures.reproduction(view, attestation):
            original = listing.brief(view, attestation.original or "").title
            title = f"Rerun, {reproduction.judgement.verdict.replace('_', ' ')}: {original}"
            return News(
                digest, title, f"Signed by {attestation.signer}: {reproduction.role}.", when
            )
    return None
