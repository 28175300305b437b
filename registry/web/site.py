"""What the app holds between requests: the commit, its open records, and the forge's errands."""

import logging
import os
import threading
from collections.abc import Callable
from typing import TypeVar, cast

from flask import current_app

from registry.adapters.git.forges import Patience
from registry.format.settings import Settings
from registry.tasks.hosting.commits import CommitReader
from registry.tasks.hosting.follow import Follower
from registry.tasks.hosting.intake import Intake
from registry.tasks.place import Place
from registry.tasks.reading.view import View
from registry.tasks.writing import submit
from registry.web.config import Config

Answer = TypeVar("Answer")
log = logging.getLogger("registry")


class Site:
    """One commit, for good. The static export reads through this."""

    static = True

    def __init__(
        self, place: Place, config: Config, commit: str, reader: CommitReader | None = None
    ) -> None:
        self.place, self.config, self._commit = place, config, commit
        self._reader = reader or CommitReader(place, commit)

    def commit(self) -> str:
        return self._commit

    def settings(self) -> Settings:
        return self._reader.settings(self.commit())

    def ask(self, question: Callable[[View], Answer], commit: str | None = None) -> Answer:
        return self._reader.ask(commit or self.commit(), question)


class LiveSite(Site):
    """Follows main, and takes submissions."""

    static = False

    def __init__(self, place: Place, config: Config) -> None:
        brief = Patience(timeout=10, longest_wait=2)  # a visitor is waiting; the errands retry
        forge = submit.configured_forge(
            place.git("Serving"), config.forge, config.forge_kind, brief
        )
        self.follower = Follower(place, forge)
        self.intake = Intake(place, self.follower.index, forge, config.limits)
        commit = self.follower.commit
        super().__init__(place, config, commit, CommitReader(place, commit, self.follower.index))
        self._has_forge, self._stopped = forge is not None, threading.Event()
        self._errands_in: int | None = None
        self.commit()

    def commit(self) -> str:
        if self._has_forge and self._errands_in != os.getpid():  # a fork leaves threads behind
            self._errands_in = os.getpid()
            threading.Thread(target=self._errands, daemon=True).start()
        return self.follower.current()

    def close(self) -> None:
        self._stopped.set()

    def _errands(self) -> None:
        rounds, due, pause = 0, 0, 1
        while not self._stopped.wait(self.config.poll_seconds):
            rounds += 1
            try:
                self.follower.fetch()
                self.follower.current()
                if rounds >= due and not self.follower.forge_problem:
                    # A forge that keeps refusing is asked less and less often.
                    pause = 1 if self.intake.deliver_pending() else min(pause * 2, 64)
                    due = rounds + pause
            except Exception:
                log.exception("An errand failed, and will be tried again.")


def site() -> Site:
    return cast(Site, current_app.extensions["registry"])


def live_site() -> LiveSite:
    """The running site, for the routes that a static export does not have."""
    live = site()
    assert isinstance(live, LiveSite)
    return live
