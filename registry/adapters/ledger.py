"""What the server has accepted, and from whom. In SQLite, so limits hold across processes."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from registry.format.errors import CannotRun

_TABLES = """
CREATE TABLE IF NOT EXISTS requests (client TEXT, at REAL);
CREATE TABLE IF NOT EXISTS submissions (
    branch TEXT PRIMARY KEY, client TEXT, at REAL, witness TEXT, title TEXT, body TEXT, url TEXT
);
"""


@dataclass(frozen=True)
class Accepted:
    branch: str
    client: str
    at: float
    witness: str  # a path that it adds: once main has this, it has been merged
    title: str
    body: str
    url: str | None = None


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path

    def admit(self, client: str, allowed: int, seconds: float) -> bool:
        """Counts a request, unless the client has made as many as are allowed in that time."""
        with self._transaction() as db:
            db.execute("DELETE FROM requests WHERE at < ?", (time.time() - seconds,))
            query = "SELECT count(*) FROM requests WHERE client = ?"
            if db.execute(query, (client,)).fetchone()[0] >= allowed:
                return False
            db.execute("INSERT INTO requests VALUES (?, ?)", (client, time.time()))
            return True

    def put(self, entry: Accepted) -> None:
        with self._transaction() as db:
            values = tuple(vars(entry).values())
            db.execute("INSERT OR REPLACE INTO submissions VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def get(self, branch: str) -> Accepted | None:
        return next(iter(self._select("branch = ?", branch)), None)

    def since(self, moment: float) -> list[Accepted]:
        return self._select("at > ?", moment)

    def undelivered(self) -> list[Accepted]:
        return self._select("url IS NULL")

    def _select(self, condition: str, *values: object) -> list[Accepted]:
        with self._transaction() as db:
            rows = db.execute(f"SELECT * FROM submissions WHERE {condition} ORDER BY at", values)
            return [Accepted(*row) for row in rows]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=60, isolation_level=None)) as db:
                db.executescript(f"BEGIN IMMEDIATE; {_TABLES}")
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise CannotRun(f"Cannot use {self._path}: {error}. Check its disk.") from error
