"""The SQLite index of a commit: a disposable cache, kept outside the repository.

It moves from one commit to another by their difference. One that is missing or damaged is built
again. Readers each see one whole commit, whatever is written meanwhile.
"""

import atexit
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from registry.adapters import files, parallel
from registry.adapters.git.repository import Repository
from registry.adapters.index.rows import Row, Rows, rows_in_folder, rows_of
from registry.adapters.records import Records
from registry.adapters.tree import Mode
from registry.format import paths
from registry.format.errors import CannotRun
from registry.format.paths import Blob

LAYOUT = 2  # of the tables and of what index_rows.py puts in them; raise it when either changes
_REBUILD_OVER = 20_000  # changed files, past which a fresh build on all cores is quicker

_TABLES = f"""
CREATE TABLE state (revision TEXT);
CREATE TABLE records (id INTEGER PRIMARY KEY, {", ".join(Row._fields)});
CREATE TABLE links (target, owner, role);
CREATE VIRTUAL TABLE text USING fts5(title, words, content=records, content_rowid=id, columnsize=0);
"""
# Made after the rows are in, which is several times faster.
_INDEXES = """
CREATE INDEX by_digest ON records (digest);
CREATE INDEX by_shelf ON records (shelf, facet);
CREATE INDEX by_operation ON records (operation) WHERE operation IS NOT NULL;
CREATE INDEX by_implementation ON records (implementation) WHERE implementation IS NOT NULL;
CREATE INDEX by_workload ON records (workload) WHERE workload IS NOT NULL;
CREATE INDEX by_source ON records (source) WHERE source IS NOT NULL;
CREATE INDEX by_target ON links (target);
CREATE INDEX by_role ON links (role) WHERE role = 'signs' OR role = 'reruns' OR role = 'samples';
"""
_INSERT = f"INSERT INTO records VALUES (NULL{', ?' * len(Row._fields)})"


class Damaged(CannotRun):
    """The index was damaged, and has been thrown away. Asking again builds it anew."""


class Index:
    def __init__(self, repository: Repository, jobs: int = 1, *, served: bool = False) -> None:
        """A server has its own, which only its follower moves."""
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
        """At `commit`; or, for a server, at whichever commit its workers last moved it to."""
        while True:
            with suppress(Damaged), self._guard():
                db = self._connect()
                db.execute("BEGIN")
                if (revision := revision_of(db)) == commit or (
                    self._served and self._repository.find(revision)
                ):
                    break
                db.close()
            self.move_to(commit)
        with self._guard(), closing(db):
            yield db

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
                fill(db, Records(self._repository.tree(commit)), commit, self._jobs)
                db.executescript("PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL")
            self._discard()
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def _connect(self) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        db = sqlite3.connect(address, timeout=files.LOCK_PATIENCE, isolation_level=None, uri=True)
        db.execute("PRAGMA synchronous = NORMAL")
        return db

    def _discard(self) -> None:
        for ending in ("", "-wal", "-shm"):
            Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def _is_intact(self) -> bool:
        """A cut or overwritten file can fail with the same error as a mistake in our SQL."""
        with suppress(sqlite3.DatabaseError), closing(self._connect()) as db:
            for table in ("state", "records", "links"):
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
                ) from None
            if name != "SQLITE_CANTOPEN":  # then it may be that another process is building it
                if not name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) and self._is_intact():
                    raise CannotRun(
                        f"The index refused a query ({error}). That is a fault in kernel-registry: "
                        "please report it."
                    ) from error
                self._discard()
            raise Damaged(f"The index {self.path} was damaged ({error}). Try again.") from error


def in_memory(records: Records, jobs: int = 1) -> sqlite3.Connection:
    """For a tree that is no commit."""
    db = sqlite3.connect(":memory:", isolation_level=None)
    fill(db, records, "", jobs)
    return db


def revision_of(db: sqlite3.Connection) -> str:
    row = db.execute("SELECT revision FROM state").fetchone()
    return str(row[0]) if row else ""


def fill(db: sqlite3.Connection, records: Records, revision: str, jobs: int) -> None:
    entries = (e for shelf in paths.SHELVES for e in records.tree.entries(paths.folder_of(shelf)))
    shards = [entry.path for entry in entries if entry.mode is Mode.FOLDER]
    db.executescript(_TABLES)
    db.execute("BEGIN")
    db.execute("INSERT INTO state VALUES (?)", (revision,))
    for rows in parallel.mapped(rows_in_folder, records, [paths.KEYS, *shards], jobs):
        _insert(db, rows)
    db.execute("COMMIT")
    db.executescript(_INDEXES)


def update(db: sqlite3.Connection, records: Records, changed: Collection[str]) -> None:
    """Makes the rows of these paths what `records` has."""
    changed = set(changed)
    if any(path.startswith((paths.ROOTS, paths.KEYS)) for path in changed):
        # A new key can only mend a failed signature check; anything else can break a good one.
        known = "SELECT 1 FROM records WHERE digest = ? AND +shelf = ?"
        keys = (paths.address_of(path) for path in changed if path.startswith(paths.KEYS))
        only_new_keys = not any(path.startswith(paths.ROOTS) for path in changed) and not any(
            key and db.execute(known, (key.digest, Blob.KEY.value)).fetchone() for key in keys
        )
        query = "SELECT digest FROM records WHERE shelf = ? AND (detail IS NULL OR NOT ?)"
        stale = db.execute(query, (Blob.ATTESTATION.value, only_new_keys))
        changed |= {paths.path_of(Blob.ATTESTATION, digest) for (digest,) in stale}
    addresses = filter(None, map(paths.address_of, changed))
    removed = [(a.digest,) for a in addresses if _remove(db, a.digest, a.shelf.value)]
    if removed:  # rare, so links have no index by owner
        db.execute("CREATE TEMP TABLE removed (digest PRIMARY KEY) WITHOUT ROWID")
        db.executemany("INSERT OR IGNORE INTO removed VALUES (?)", removed)
        db.execute("DELETE FROM links WHERE owner IN removed")
        db.execute("DROP TABLE removed")
    _insert(db, rows_of(records, filter(None, map(records.tree.entry, sorted(changed)))))


def _remove(db: sqlite3.Connection, digest: str, shelf: str) -> bool:
    """Whether a record that may own links was there."""
    query = "SELECT id, title, words FROM records WHERE digest = ? AND +shelf = ?"
    if found := db.execute(query, (digest, shelf)).fetchone():
        db.execute("INSERT INTO text (text, rowid, title, words) VALUES ('delete', ?, ?, ?)", found)
        db.execute("DELETE FROM records WHERE id = ?", found[:1])
    return bool(found) and shelf not in (Blob.ARTIFACT, Blob.KEY)


def _insert(db: sqlite3.Connection, rows: Rows) -> None:
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM records").fetchone()
    db.executemany(_INSERT, rows[0])
    db.executemany("INSERT INTO links VALUES (?, ?, ?)", rows[1])
    db.execute(
        "INSERT INTO text (rowid, title, words) SELECT id, title, words FROM records WHERE id > ?",
        (last,),
    )


@cache
def _private_folder() -> Path:
    """For a read-only home. A fixed name in the shared temporary folder could be planted."""
    folder = tempfile.mkdtemp(prefix="kernel-registry-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
