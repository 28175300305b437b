"""The server's side of a submission: limits, a durable branch, and delivery to the forge.

A submission is accepted once its branch exists. Delivery can then fail or be killed any number of
times, because each of its steps can be repeated. Nothing submitted is executed, and main is never
moved.
"""

import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

from registry.adapters import files
from registry.adapters.git.forges import Forge
from registry.adapters.index.database import Index
from registry.adapters.ledger import Accepted, Ledger
from registry.format import effort
from registry.format.errors import BadInput, CannotRun, RegistryError
from registry.format.paths import digest_at
from registry.tasks.place import Place
from registry.tasks.verifying.review import Review
from registry.tasks.writing import submit
from registry.tasks.writing.submit import Files, Submission

log = logging.getLogger("registry")
_FAILURES_A_ROUND = 3


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 4 << 20
    records: int = 500
    cpu_seconds: float = 2  # to read and check it
    requests_an_hour: int = 120  # for one client
    open_for_a_client: int = 60
    open_in_all: int = 600
    open_days: int = 14  # after this, one that was never merged stops counting


class OverLimit(RegistryError):
    pass


class Fate(StrEnum):
    NEW = "new"
    SENT_BEFORE = "sent_before"
    UPDATED = "updated"
    SENT_ANEW = "sent_anew"  # its earlier pull request was closed


@dataclass(frozen=True)
class Present:
    """The registry has all of these already, though some may have been corrected since."""

    digests: list[str]


@dataclass(frozen=True)
class Receipt:
    review: Review
    branch: str
    url: str | None
    pending: bool  # the forge has not taken it yet
    fate: Fate
    closed_url: str | None


class Intake:
    def __init__(self, place: Place, index: Index, forge: Forge | None, limits: Limits) -> None:
        self._place, self._index, self._forge, self.limits = place, index, forge, limits
        self._repository = place.git("A submission")
        self._ledger = Ledger(place.lock("submissions").with_suffix(".sqlite"))

    def admit(self, client: str) -> None:
        """Call it before anything is parsed, since parsing and verifying are the cost."""
        if not self._ledger.admit(client, self.limits.requests_an_hour, 3600):
            limit = self.limits.requests_an_hour
            raise OverLimit(f"This address has made {limit} submissions in an hour. Try later.")

    def accept(
        self, client: str, commit: str, read: Callable[[], Files], identity: bytes | None = None
    ) -> Receipt | Present:
        """`read` gives the files, within the CPU limit."""
        with effort.limited(self.limits.cpu_seconds):
            given = (identity and submit.sent_before(self._repository, identity)) or read()
            main = self._repository.tree(commit)
            if sum(not main.entry(path) for path in given) > self.limits.records:
                raise BadInput(
                    f"That is over {self.limits.records} new records. Use `registry submit`."
                )
            submission = submit.prepare(self._place, commit, given, identity, self._index)
        if submission is None:
            return Present(list(map(digest_at, given)))
        own = (e.branch for e in self._recent() if e.client == client and e.witness in given)
        submission = submit.as_an_update(self._repository, submission, own)
        closed_url = self._closed_url(submission.branch)
        with files.locked(self._place.lock("submissions")):
            entry, fate = self._record(client, commit, submission, closed_url)
        if self._forge and not entry.url:
            try:
                entry = self._deliver(self._forge, entry.branch, patience=20)
            except CannotRun as error:
                log.warning("%s is kept, and will be sent again: %s", entry.branch, error)
        is_pending = bool(self._forge and not entry.url)
        return Receipt(submission.review, entry.branch, entry.url, is_pending, fate, closed_url)

    def deliver_pending(self) -> bool:
        """Whether none is left. One that the forge refuses does not hold up the rest."""
        if self._forge is None:
            return True
        failures = 0
        waiting = list(filter(self._exists, self._ledger.undelivered()))
        for entry in random.sample(waiting, len(waiting)):
            try:
                self._deliver(self._forge, entry.branch, patience=0)
            except CannotRun as error:
                log.warning("%s is still waiting for the forge: %s", entry.branch, error)
                if (failures := failures + 1) == _FAILURES_A_ROUND:
                    break
        return not failures

    def _record(
        self, client: str, commit: str, submission: Submission, closed_url: str | None
    ) -> tuple[Accepted, Fate]:
        """The ledger is written first: an entry with no branch counts for nothing."""
        entry = self._ledger.get(submission.branch)
        if entry is None or not self._exists(entry):
            self._require_room(client, commit)
            fate = Fate.NEW
        elif closed_url and entry.url == closed_url:
            fate = Fate.SENT_ANEW
        elif entry.client == client and submit.differs_from_its_branch(
            self._repository, submission
        ):
            fate = Fate.UPDATED
        else:
            return entry, Fate.SENT_BEFORE
        witness = max(path for path, data in submission.files.items() if data is not None)
        entry = Accepted(
            submission.branch, client, time.time(), witness, submission.title, submission.body
        )
        self._ledger.put(entry)
        submit.make_branch(self._place, submission, as_user=False)
        return entry, fate

    def _closed_url(self, branch: str) -> str | None:
        """Its pull request, if the forge says that it was closed unmerged."""
        entry = self._ledger.get(branch)
        try:
            if self._forge and entry and entry.url and self._forge.was_turned_down(entry.url):
                return entry.url
        except CannotRun as error:
            log.warning("What became of %s is not known: %s", branch, error)
        return None

    def _recent(self) -> list[Accepted]:
        return self._ledger.since(time.time() - self.limits.open_days * 86400)

    def _require_room(self, client: str, commit: str) -> None:
        main, limits = self._repository.tree(commit), self.limits
        waiting = [
            e.client for e in self._recent() if self._exists(e) and not main.entry(e.witness)
        ]
        fix = "Wait for a maintainer, or use `registry submit`."
        if waiting.count(client) >= limits.open_for_a_client:
            raise OverLimit(f"This address has {limits.open_for_a_client} submissions open. {fix}")
        if len(waiting) >= limits.open_in_all:
            raise OverLimit(f"This registry has {limits.open_in_all} submissions open. {fix}")

    def _exists(self, entry: Accepted) -> bool:
        return self._repository.ref(f"refs/heads/{entry.branch}") is not None

    def _deliver(self, forge: Forge, branch: str, patience: float) -> Accepted:
        """One at a time, as forges ask."""
        with files.locked(self._place.lock("delivery"), patience):
            entry = self._ledger.get(branch)
            assert entry
            if not entry.url:
                url = submit.deliver(self._repository, forge, branch, entry.title, entry.body)
                self._ledger.put(entry := replace(entry, url=url))
            return entry
