"""The SQLite index of a commit: a disposable cache, kept outside the repository.

It moves from one commit to another by their difference. One that is missing or damaged is built
again. Readers each see one whole commit, whatever is written meanwhile.
"""

import atexit
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from registry.adapters import files
from registry.adapters.git.repository import Repository
from registry.adapters.index.filling import fill, update
from registry.adapters.index.tables import LAYOUT, TABLES
from registry.adapters.records import Records
from registry.format import paths
from registry.format.errors import CannotRun

_REBUILD_OVER = 20_000  # changed files, past which a fresh build on all cores is quicker


class Damaged(CannotRun):
    """The index was damaged, and has been thrown away. Asking again builds it anew."""


class _Pool:
    """Idle connections, which keep their parsed statements and their cache of pages."""

    def __init__(self) -> None:
        self._idle: dict[tuple[int, int] | None, list[sqlite3.Connection]] = {}

    def take(self, owner: tuple[int, int] | None) -> sqlite3.Connection | None:
        for other in list(self._idle):
            # Those of a file that was replaced. A parent's are not a forked child's to close.
            if other != owner and (other is None or other[0] == os.getpid()):
                for db in self._idle.pop(other, ()):
                    db.close()
        with suppress(KeyError, IndexError):
            return self._idle[owner].pop() if owner else None
        return None

    def keep(self, owner: tuple[int, int] | None, db: sqlite3.Connection) -> None:
        self._idle.setdefault(owner, []).append(db)


class Index:
    def __init__(
        self, repository: Repository, jobs: int = 1, *, served: bool = False, pooled: bool = False
    ) -> None:
        """A server has its own, which only its follower moves. `pooled` is for many questions."""
        self._pool = _Pool() if served or pooled else None
        self._repository, self._jobs, self._served = repository, jobs, served
        place = sha256(bytes(repository.path.resolve())).hexdigest()[:16]
        folder = files.user_folder("cache") or _private_folder()
        self.path = folder / f"index-{LAYOUT}-{place}{'-served' * served}.sqlite"

    def move_to(self, commit: str) -> None:
        with files.locked(self.path.with_suffix(".lock")):
            with suppress(Damaged), self._guard(), closing(self._connect()) as db:
                db.execute("BEGIN IMMEDIATE")
                if self._advance(db, commit):
                    db.execute("COMMIT")
                    return
            self._build(commit)

    @contextmanager
    def reading(self, commit: str) -> Iterator[sqlite3.Connection]:
        """Opens the index at `commit`; for a server, wherever its workers last moved it."""
        while True:
            with suppress(Damaged), self._guard():
                owner = self._owner()
                db = (self._pool and self._pool.take(owner)) or self._connect()
                db.execute("BEGIN")
                if (revision := revision_of(db)) == commit or (
                    self._served and self._repository.find(revision)
                ):
                    break
                db.close()
            self.move_to(commit)
        with self._guard(), ExitStack() as closer:
            closer.callback(db.close)
            yield db
            if self._pool:
                db.rollback()
                self._pool.keep(owner, db)
                closer.pop_all()

    @contextmanager
    def drafting(self, commit: str) -> Iterator[sqlite3.Connection]:
        """The index at `commit`, to be changed with `update`. All changes are then undone."""
        with self.reading(commit) as db:
            db.execute("ROLLBACK")
            db.execute("BEGIN IMMEDIATE")
            if not self._advance(db, commit, at_any_cost=True):
                raise Damaged("The index changed while it was being read. Try again.")
            yield db

    def _advance(self, db: sqlite3.Connection, commit: str, *, at_any_cost: bool = False) -> bool:
        before = revision_of(db)
        if before == commit:
            return True
        tree = self._repository.tree(commit)
        try:
            changed = list(tree.differences(self._repository.tree(before), paths.RECORDS))
        except CannotRun:  # the commit that it was built from is pruned, or damaged
            return False
        if len(changed) > _REBUILD_OVER and not at_any_cost:
            return False
        update(db, Records(tree), changed)
        db.execute("UPDATE state SET revision = ?", (commit,))
        return True

    def _build(self, commit: str) -> None:
        partial = self.path.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        try:
            with self._guard(), closing(sqlite3.connect(partial, isolation_level=None)) as db:
                db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                db.execute("PRAGMA cache_size = -65536")  # in KiB
                fill(db, Records(self._repository.tree(commit)), commit, self._jobs)
                db.executescript("PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL")
            self._discard()
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def _owner(self) -> tuple[int, int] | None:
        """A connection serves one process, and one file: a rebuild makes another."""
        with suppress(OSError):
            return os.getpid(), self.path.stat().st_ino
        return None

    def _connect(self) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        db = sqlite3.connect(
            address,
            timeout=files.LOCK_PATIENCE,
            isolation_level=None,
            uri=True,
            check_same_thread=False,
        )
        db.execute("PRAGMA synchronous = NORMAL")
        return db

    def _discard(self) -> None:
        for ending in ("", "-wal", "-shm"):
            Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def _is_intact(self) -> bool:
        """A cut or overwritten file can fail with the same error as a mistake in our SQL."""
        with suppress(sqlite3.DatabaseError), closing(self._connect()) as db:
            for table in ("state", "digests", "damaged", *(table.__name__ for table in TABLES)):
                for _ in db.execute(f"SELECT * FROM {table}"):
                    pass
            return bool(db.execute("PRAGMA quick_check").fetchone() == ("ok",))
        return False

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_BUSY", "SQLITE_IOERR_WRITE")):
                raise CannotRun(
                    f"Cannot write the index {self.path}: {error}. Free some space, or set "
                    "XDG_CACHE_HOME to another disk."
                ) from error
            if name != "SQLITE_CANTOPEN":  # then it may be that another process is building it
                if not name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) and self._is_intact():
                    raise CannotRun(
                        f"The index refused a query ({error}). That is a fault in kernel-registry: "
                        "please report it."
                    ) from error
                self._discard()
            raise Damaged(f"The index {self.path} was damaged ({error}). Try again.") from error


def in_memory(records: Records, jobs: int = 1) -> sqlite3.Connection:
    """Builds an index in memory, for a tree that is no commit."""
    db = sqlite3.connect(":memory:", isolation_level=None)
    fill(db, records, "", jobs)
    return db


def revision_of(db: sqlite3.Connection) -> str:
    row = db.execute("SELECT revision FROM state").fetchone()
    return str(row[0]) if row else ""


@cache
def _private_folder() -> Path:
    """A temporary folder of this user's own, for a home that is read-only.

    A fixed name in the shared temporary folder could be planted.
    """
    folder = tempfile.mkdtemp(prefix="kernel-registry-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
