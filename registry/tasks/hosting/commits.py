"""Reads commits for a long-running process, keeping what it has worked out about the latest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from registry.adapters.index.database import Index, revision_of
from registry.adapters.index.queries import Queries
from registry.adapters.records import Records
from registry.format.settings import Settings
from registry.tasks.place import Place
from registry.tasks.reading.view import View, with_a_sound_index

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class _Opened:
    commit: str
    records: Records
    memo: dict[object, Any] = field(default_factory=dict)


class CommitReader:
    def __init__(self, place: Place, commit: str, index: Index | None = None) -> None:
        """A follower gives its own index."""
        self._place = place
        self._index = index or Index(place.git("An export"), place.jobs, pooled=True)
        self._opened = _Opened(commit, place.records(commit))

    def settings(self, commit: str) -> Settings:
        return self._open(commit).records.settings

    def ask(self, commit: str, question: Callable[[View], Answer]) -> Answer:
        """The index says which commit it holds, and the records are read from that same commit."""

        def attempt() -> Answer:
            with self._index.reading(commit) as db:
                opened = self._open(revision_of(db))
                view = View(opened.records, Queries(db), opened.commit, memo=opened.memo)
                return question(view)

        return with_a_sound_index(attempt)

    def _open(self, commit: str) -> _Opened:
        opened = self._opened
        if opened.commit != commit:
            opened = self._opened = _Opened(commit, self._place.records(commit))
        return opened
