"""Puts rows into the index's tables, and takes them out."""

import json
import sqlite3
from collections.abc import Iterable

from registry.adapters.index import joins, tables
from registry.adapters.index.tables import Attestations, DigestColumn, Rows, Titles
from registry.format.kinds import Kind
from registry.format.paths import Address, Blob


class Writer:
    def __init__(self, db: sqlite3.Connection, *, is_empty: bool = False) -> None:
        """One that begins with empty tables must end with `finish`."""
        self._db, self._is_empty, self._ids = db, is_empty, _Ids(db, is_empty)

    def insert(self, rows: Rows) -> None:
        id_of = self._ids.__getitem__
        for table, given in rows.by_table.items():
            digests = sum(kind is DigestColumn for _, kind in tables.columns_of(table))
            numbered = [(*map(id_of, row[:digests]), *row[digests:]) for row in given]
            names, marks = ", ".join(table._fields), ", ".join("?" * len(table._fields))
            query = f"INSERT INTO {table.__name__} ({names}) VALUES ({marks})"
            self._db.executemany(query, numbered)
            if table is Titles and not self._is_empty:
                self._add_text(map(Titles._make, numbered))
        self._db.executemany("INSERT INTO digests VALUES (?, ?)", self._ids.take_new())
        self._db.executemany("INSERT INTO damaged VALUES (?)", map(_path_row, rows.damaged))

    def finish(self) -> None:
        """Indexes and text are added after the rows are in, which is several times faster."""
        joins.work_out(self._db, joins.ALL_RUNS)
        for statement in tables.INDEXES.split(";"):
            self._db.execute(statement)
        self._db.execute(
            "INSERT INTO record_text (rowid, title, words) SELECT id, title, words FROM titles "
            "WHERE +shelf IN (SELECT value FROM json_each(?))",
            (json.dumps(list(tables.WITH_OWN_TEXT)),),
        )

    def _add_text(self, records: Iterable[Titles]) -> None:
        self._db.executemany(
            "INSERT INTO record_text (rowid, title, words) VALUES (?, ?, ?)",
            ((r.id, r.title, r.words) for r in records if r.shelf in tables.WITH_OWN_TEXT),
        )

    def remove(self, paths: Iterable[str], addresses: Iterable[Address]) -> None:
        self._db.executemany("DELETE FROM damaged WHERE path = ?", map(_path_row, paths))
        manifests = []
        for shelf, digest in addresses:
            for id_, title, words in self._db.execute(_FIND, (digest, shelf.value)).fetchall():
                self._db.execute(
                    "DELETE FROM titles WHERE id = ? AND shelf = ?", (id_, shelf.value)
                )
                if shelf in tables.WITH_OWN_TEXT:
                    self._db.execute(_REMOVE_TEXT, (id_, title, words))
                if isinstance(shelf, Kind):
                    manifests.append(id_)
                elif shelf is Blob.ATTESTATION:
                    self._db.execute("DELETE FROM attestations WHERE id = ?", (id_,))
        for table in {*tables.ONE_ROW, *tables.MANY_ROWS} - {Attestations} if manifests else ():
            query = f"DELETE FROM {table.__name__} WHERE id IN (SELECT value FROM json_each(?))"
            self._db.execute(query, (str(manifests),))


_REMOVE_TEXT = (
    "INSERT INTO record_text (record_text, rowid, title, words) VALUES ('delete', ?, ?, ?)"
)
_FIND = "SELECT id, title, words FROM titles JOIN digests USING (id) WHERE digest = ? AND shelf = ?"


class _Ids(dict[str | None, int | None]):
    """The number of each digest. One that the index has not met gets the next."""

    def __init__(self, db: sqlite3.Connection, is_empty: bool) -> None:
        super().__init__({None: None})
        self._db, self._is_empty = db, is_empty
        self._last: int = db.execute("SELECT coalesce(max(id), 0) FROM digests").fetchone()[0]
        self._new: list[tuple[int, str]] = []

    def __missing__(self, digest: str) -> int:
        query = "SELECT id FROM digests WHERE digest = ?"
        if not self._is_empty and (known := self._db.execute(query, (digest,)).fetchone()):
            number: int = known[0]
        else:
            number = self._last = self._last + 1
            self._new.append((number, digest))
        self[digest] = number
        return number

    def take_new(self) -> list[tuple[int, str]]:
        new, self._new = self._new, []
        return new


def _path_row(path: str) -> tuple[bytes]:
    """Git allows names that are not UTF-8."""
    return (path.encode(errors="surrogateescape"),)
