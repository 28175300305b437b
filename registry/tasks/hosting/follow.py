"""Which commit a server serves.

- It follows main: the forge's if one is configured, else the repository's own.
- It moves only to a commit that verifies and descends from the one it serves.
- The commit it serves is kept in a ref, so a restart does not launder a rewrite.
"""

import logging
import threading
from contextlib import suppress

from registry.adapters import files
from registry.adapters.git import write as git_write
from registry.adapters.git.forges import Forge
from registry.adapters.git.remote import UPSTREAM
from registry.adapters.git.repository import MAIN
from registry.adapters.index.database import Index
from registry.format.errors import CannotRun, RegistryError
from registry.tasks.place import Place
from registry.tasks.verifying.following import errors_after
from registry.tasks.verifying.verify import require_valid
from registry.tasks.writing import submit

SERVED = "refs/registry/served"
_PATIENCE = 2.0  # seconds
log = logging.getLogger("registry")


class Follower:
    def __init__(self, place: Place, forge: Forge | None = None) -> None:
        self._place, self._forge = place, forge
        self._repository = place.git("Serving")
        self._busy = threading.Lock()
        self._seen: tuple[str | None, str | None] | None = None
        self.index = Index(self._repository, place.jobs, served=True)
        self.refusal: str | None = None  # why main is not what is served
        self.forge_problem: str | None = None
        self.fetch()
        self.commit = self._repository.ref(SERVED) or self._first_commit()
        place.records(self.commit)
        self.index.move_to(self.commit)
        self._catch_up(*self._refs())

    def current(self) -> str:
        """Cheap unless a ref has moved. Then a thread catches up, while the old commit is served.

        The caller that starts it waits a moment, so that a small commit shows at once.
        """
        refs = self._refs()
        if refs != self._seen and self._busy.acquire(blocking=False):
            catching_up = threading.Thread(target=self._catch_up_alone, args=refs, daemon=True)
            catching_up.start()
            catching_up.join(_PATIENCE)
        return self.commit

    def fetch(self) -> None:
        try:
            if self._forge:
                submit.target_of(self._place, self._forge)
            self.forge_problem = None
        except (CannotRun, OSError) as error:
            if self.forge_problem != str(error):
                log.warning("%s", error)
            self.forge_problem = str(error)

    def _refs(self) -> tuple[str | None, str | None]:
        return self._tip(), self._repository.ref(SERVED)

    def _catch_up_alone(self, tip: str | None, pinned: str | None) -> None:
        try:
            self._catch_up(tip, pinned)
        finally:
            self._busy.release()

    def _tip(self) -> str | None:
        ref = self._repository.ref
        return (self._forge and ref(UPSTREAM)) or ref(MAIN) or ref("HEAD")

    def _first_commit(self) -> str:
        commit = self._tip() or self._place.commit()
        require_valid(self._place.records(commit), self._place.jobs)
        _pin(self._place, commit)
        return commit

    def _catch_up(self, tip: str | None, pinned: str | None) -> None:
        self.refusal = None
        try:
            if pinned and self._seen and pinned != self._seen[1]:
                self._serve(pinned)  # another worker has moved on, or a rewrite was accepted
            if tip and tip != self.commit:
                self.refusal = self._objection(tip)
                if not self.refusal:
                    self._serve(tip)
                    pinned = tip if _pin(self._place, tip) else pinned
        except (RegistryError, OSError) as error:
            self.refusal = f"{tip} cannot be served: {error}"
        if self.refusal:
            log.error("Still serving %s. %s", self.commit, self.refusal)
        self._seen = tip, pinned

    def _serve(self, commit: str) -> None:
        if commit != self.commit:
            self.index.move_to(commit)
            self.commit = commit
            log.info("Serving %s", commit)

    def _objection(self, tip: str) -> str | None:
        if not self._repository.descends(tip, self.commit):
            return (
                f"Main is at {tip}, which does not descend from the commit served. If that "
                f"rewrite was announced, run `registry accept-rewrite {tip}`."
            )
        errors = errors_after(self._place, self.commit, tip)
        return f"Main is at {tip}, which does not verify: {errors[0]}" if errors else None


def accept_rewrite(place: Place, revision: str) -> str:
    """Makes a valid commit the one that is served, whatever it descends from."""
    commit = place.git("accept-rewrite").resolve(revision)
    require_valid(place.records(commit), place.jobs)
    if not _pin(place, commit):
        raise CannotRun(f"Cannot write {SERVED} in {place.root}. Check its permissions.")
    return commit


def _pin(place: Place, commit: str) -> bool:
    """A read-only repository is served all the same, and forgets the commit when it stops."""
    with suppress(CannotRun, OSError), files.locked(place.lock("served")):
        git_write.set_ref(place.git("Serving"), SERVED, commit)
        return True
    log.warning("Cannot write %s, so a restart will not notice a rewrite.", SERVED)
    return False
