"""One state of the registry, with its index: what every lookup, page and review reads."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeVar

from registry.adapters.index import conditions
from registry.adapters.index.conditions import RECORDS, Condition, of_kinds
from registry.adapters.index.database import Damaged, Index, in_memory
from registry.adapters.index.filling import update
from registry.adapters.index.queries import Queries
from registry.adapters.records import Records
from registry.adapters.tree import Overlay
from registry.format import instants, paths
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Shelf
from registry.format.text import shorten
from registry.rules.records import completeness
from registry.rules.records.completeness import Caution
from registry.tasks.place import Place

Answer = TypeVar("Answer")
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{8,64})(?:…|\.\.\.)?")
_PERMALINK = re.compile(r"(?:.*/)?sha256/([0-9a-f]{8,64})(?:[./?#].*)?")
_UPSTREAM_LINK = re.compile(r"https?://.*/(?:serving-)?runs/([^/?#]+?)\.?")


class Ambiguous(BadInput):
    def __init__(self, name: str, digests: list[str]) -> None:
        super().__init__(f"{name} names several records: {', '.join(digests)}. Give one of them.")
        self.digests = digests


@dataclass(frozen=True)
class View:
    records: Records
    queries: Queries
    commit: str | None
    uncommitted: Collection[str] = ()  # paths
    cautions: Sequence[Caution] = ()  # how this state falls short of the registry at `commit`
    # Answers that cost much and depend only on this state. A server keeps them between requests.
    memo: dict[object, Any] = field(default_factory=dict)
    today: date = field(default_factory=instants.today)

    @property
    def shortcomings(self) -> list[Caution]:
        """What must be said beside any answer from here."""
        cut_from = self.records.settings.excerpt_of
        return [*([completeness.excerpt(cut_from)] if cut_from else []), *self.cautions]

    @property
    def damage(self) -> list[str]:
        """Paths of the files that are not what their names say. Any could bear on any answer."""
        return self.remembered(
            "damage", lambda: [*{*self.records.damage, *self.queries.damaged_files()}]
        )

    def remembered(self, key: object, work: Callable[[], Answer]) -> Answer:
        if key not in self.memo:
            self.memo[key] = work()
        answer: Answer = self.memo[key]
        return answer

    def stands(self, digest: str) -> bool:
        """Whether no Correction is in force on it."""
        return self.records.corrections.standing(digest).current

    def resolve(self, name: str) -> str:
        """The digest that a digest, its first 8 digits, a permalink or a source's id names."""
        name = name.strip()
        match, digests = _digest_in(name), self.digests_like(name)
        link = _UPSTREAM_LINK.fullmatch(name)
        if not digests and not (match and ("sha256" in match[0] or len(match[1]) == 64)):
            digests = self.queries.known_as(link[1] if link else name)
        if len(digests) > 1:
            raise Ambiguous(name, digests)
        if not digests and match and (path := self._unindexed(match[1])):
            raise BadInput(f"{path} is not a valid record. `registry verify` says why.")
        if not digests:
            raise NotFound(
                f"No record here is named {shorten(name, 100)!r}. Give a digest, 8 or more of its "
                "first digits, or a permalink; or search for it."
            )
        return digests[0]

    def digests_like(self, name: str) -> list[str]:
        """Those that it gives the first digits of, if it is a digest or a permalink."""
        if not (match := _digest_in(name)):
            return []
        prefix = f"sha256:{match[1]}"
        withheld = (d for d in self.records.corrections.withheld if d.startswith(prefix))
        return sorted({*self.queries.starting_with(prefix), *withheld})

    def _unindexed(self, prefix: str) -> str | None:
        shards = (f"{paths.folder_of(kind)}/{prefix[:2]}" for kind in Kind)
        stored = (entry.path for shard in shards for entry in self.records.tree.entries(shard))
        return next((path for path in stored if f"/{prefix}" in path), None)

    def shelf_of(self, digest: str) -> Shelf | None:
        row = self.queries.record(digest)
        return row.shelf if row else None

    def manifest(self, digest: str) -> Manifest | None:
        shelf = self.shelf_of(digest)
        return self.records.find(digest, shelf) if isinstance(shelf, Kind) else None

    def pinning(self, kind: Kind, code: str) -> list[Manifest]:
        """The records that stand, and pin the code with this digest."""
        return self._current(kind, conditions.pinning(code))

    def referring_to(self, kind: Kind, digest: str) -> list[Manifest]:
        return self._current(kind, conditions.referring_to(digest))

    def _current(self, kind: Kind, condition: Condition) -> list[Manifest]:
        rows = self.queries.records(RECORDS.also(condition).also(of_kinds(kind)))
        digests = sorted(filter(self.stands, (record.digest for record in rows)))
        return list(filter(None, (self.records.find(digest, kind) for digest in digests)))

    def run(self, name: str) -> Manifest:
        digest = self.resolve(name)
        run = None if self.records.is_withheld(digest) else self.records.find(digest, Kind.RUN)
        if run is None:
            what = self.shelf_of(digest) if not self.records.is_withheld(digest) else "withheld"
            raise BadInput(f"{digest} is not a BenchmarkRun ({what}). Give a run's digest.")
        return run

    def commit_of(self, digest: str) -> str | None:
        """The commit that a citation of this record can name."""
        shelf = self.shelf_of(digest)
        return None if shelf and paths.path_of(shelf, digest) in self.uncommitted else self.commit


def _digest_in(name: str) -> re.Match[str] | None:
    return _DIGEST.fullmatch(name.lower()) or _PERMALINK.fullmatch(name.lower())


def ask(place: Place, question: Callable[[View], Answer], *, quick: bool = False) -> Answer:
    """Asks the work tree, with what is not committed yet.

    `quick` looks for uncommitted Corrections only, which saves a scan of the whole work tree.
    """

    def attempt() -> Answer:
        with _opened(place, quick) as view:
            return question(view)

    return with_a_sound_index(attempt)


def ask_commit(place: Place, revision: str | None, question: Callable[[View], Answer]) -> Answer:
    """Asks a commit alone: HEAD, unless another is named."""
    repository = place.git("An export")
    commit = place.commit(revision)

    def attempt() -> Answer:
        records = place.records(commit)
        with Index(repository, place.jobs).reading(commit) as db:
            return question(View(records, Queries(db), commit))

    return with_a_sound_index(attempt)


def with_a_sound_index(attempt: Callable[[], Answer]) -> Answer:
    try:
        return attempt()
    except Damaged:
        return attempt()


@contextmanager
def in_memory_view(records: Records, jobs: int = 1) -> Iterator[View]:
    """Of records with no Git history, such as an unpacked bundle's."""
    with closing(in_memory(records, jobs)) as db:
        yield View(records, Queries(db), records.settings.excerpt_of)


@contextmanager
def _opened(place: Place, quick: bool) -> Iterator[View]:
    records, repository = place.records(), place.repository
    head = repository.head() if repository else None
    if repository is None or head is None:
        with in_memory_view(records, place.jobs) as view:
            yield view
        return
    committed = repository.tree(head)
    changed: set[str] = set()
    if quick and not place.is_bare:
        entries = records.tree.walk(paths.folder_of(Kind.CORRECTION))
        changed = {entry.path for entry in entries if not committed.entry(entry.path)}
    elif not place.is_bare:
        changed = set(filter(paths.in_records, repository.uncommitted()))
    deleted: set[str] = set()
    if not place.is_bare:
        gone = {path for path in changed if committed.entry(path) and not records.tree.entry(path)}
        kept = Records(Overlay(committed, records.tree, changed - gone))
        deleted = {path for path in gone if not kept.is_withheld(paths.digest_at(path))}
        changed -= deleted
        # With the settings, so that a new baseUrl is used at once.
        records = Records(Overlay(committed, records.tree, {paths.SETTINGS, *changed}))
    used = list(filter(completeness.bears_on_others, changed))
    cautions = [*place.cautions, *completeness.uncommitted(head, deleted=deleted, used=used)]
    stored = Index(repository, place.jobs)
    with stored.drafting(head) if changed else stored.reading(head) as db:
        update(db, records, changed)
        new = {path for path in changed if not committed.entry(path)}
        yield View(records, Queries(db), head, new, cautions)
