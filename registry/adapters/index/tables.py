"""The index's tables. Each class is one table, and each field one column.

Every row comes from one record's file, and `id` is that record. A digest is stored as a small
number, which `digests` spells out; it need not be of a record that is here. So files can be added
in any order, and whatever joins two records is worked out when it is asked for.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any, NamedTuple, get_args

from registry.format.kinds import Kind
from registry.format.paths import Address, Blob

LAYOUT = 3  # of the tables and of what rows.py puts in them; raise it when either changes
DigestColumn = Annotated[str, "digest"]  # such columns come first in their table


class Titles(NamedTuple):
    """Of all records. An artifact may hold a manifest's identity bytes, and so share its digest."""

    id: DigestColumn
    shelf: str
    title: str
    words: str = ""  # searched, beside the title


class Operations(NamedTuple):
    id: DigestColumn
    code: DigestColumn | None
    family: str
    name_key: str  # of its slug
    title_key: str
    axes: str  # the constant ones, written as a workload's are
    dtypes: str  # of its inputs, which stand for a suite's
    address: str | None  # of its code


class Workloads(NamedTuple):
    id: DigestColumn
    operation: DigestColumn
    dtypes: str  # with a space between them
    sizes: str
    correctness: str  # the digest of its comparator, which is part of a comparison key
    is_suite: int
    axes: str  # such as " m=128 n=64 "
    shapes: str  # such as " 128x64 64 "


class Implementations(NamedTuple):
    id: DigestColumn
    operation: DigestColumn
    code: DigestColumn | None
    interface: str | None
    language: str
    licence: str | None
    address: str | None  # of its code


class Environments(NamedTuple):
    id: DigestColumn
    card: str
    label: str  # the card, with a source's name for its CI runner if there is one


class Runs(NamedTuple):
    id: DigestColumn
    implementation: DigestColumn
    workload: DigestColumn
    protocol: DigestColumn
    environment: DigestColumn
    samples: DigestColumn | None
    status: str
    source: str | None
    noisy: int
    title: str
    benchmark: str | None  # the source's name for it
    observed_at: str
    metric: str  # a Value's key, or "none"
    value: float | None
    trials: float | None
    low: int | None
    high: int | None
    scale: str  # to sort by: times first, then each other metric, then runs that have no result
    amount: float  # within its scale, lower is better


class ServingRuns(NamedTuple):
    id: DigestColumn
    model: DigestColumn
    workload: DigestColumn
    configuration: DigestColumn
    source: str | None
    accelerator: str


class Publications(NamedTuple):
    id: DigestColumn
    source: str  # its slug
    source_name: str
    terms: str  # its spec without the runs, as JSON


class Listings(NamedTuple):
    """A run that a Publication names."""

    id: DigestColumn
    run: DigestColumn
    project: str
    upstream_id: str | None


class Aliases(NamedTuple):
    """A source's own name for a run, as the run or a Publication states it."""

    id: DigestColumn
    run: DigestColumn
    name: str


class Notes(NamedTuple):
    id: DigestColumn
    type: str
    says: str  # its spec without the subjects, as JSON


class Links(NamedTuple):
    """A reference that has no column in another table."""

    id: DigestColumn
    target: DigestColumn


class Attestations(NamedTuple):
    """This row also depends on the keys and roots. With a bad signature it has only an id."""

    id: DigestColumn
    subject: DigestColumn | None = None
    original: DigestColumn | None = None
    baseline: DigestColumn | None = None
    job: str | None = None
    signer_id: str | None = None
    signer: str | None = None  # with its claims, as JSON


TableClass = type[Any]
_ONE_ROW: list[TableClass] = [
    *(Operations, Workloads, Implementations, Environments),
    *(Runs, ServingRuns, Publications, Notes, Attestations),
]
_MANY_ROWS: list[TableClass] = [Listings, Aliases, Links]
TABLES: list[TableClass] = [Titles, *_ONE_ROW, *_MANY_ROWS]
# A float's column has no type, so that a whole number comes back whole.
_COLUMN_TYPES = {DigestColumn: "INTEGER", str: "TEXT", int: "INTEGER", float: ""}

# For full-text search. A run's parts each have their own, so that a word is looked up once in each.
TEXT_TABLES = dict.fromkeys(Kind, "other_text") | {
    Kind.RUN: "run_text",
    Kind.WORKLOAD_CASE: "workload_text",
    Kind.WORKLOAD_SUITE: "workload_text",
    Kind.IMPLEMENTATION: "implementation_text",
    Kind.ENVIRONMENT: "environment_text",
}
_OTHER_TABLES = """
CREATE TABLE state (revision TEXT);
CREATE TABLE digests (id INTEGER PRIMARY KEY, digest TEXT);
CREATE TABLE damaged (path BLOB PRIMARY KEY) WITHOUT ROWID;
"""
_INDEXES = """
CREATE UNIQUE INDEX by_digest ON digests (digest);
CREATE INDEX titles_by_shelf ON titles (shelf, title);
CREATE INDEX operations_by_family ON operations (family);
CREATE INDEX operations_by_code ON operations (code);
CREATE INDEX workloads_by_operation ON workloads (operation);
CREATE INDEX workloads_by_dtypes ON workloads (dtypes);
CREATE INDEX implementations_by_operation ON implementations (operation);
CREATE INDEX implementations_by_code ON implementations (code);
CREATE INDEX implementations_by_language ON implementations (language);
CREATE INDEX implementations_by_licence ON implementations (licence) WHERE licence IS NOT NULL;
CREATE INDEX environments_by_card ON environments (card);
CREATE INDEX runs_by_title ON runs (title, environment, implementation, workload, status, noisy);
CREATE INDEX runs_by_group ON runs (workload, protocol, environment, metric);
CREATE INDEX runs_by_implementation ON runs (implementation);
CREATE INDEX runs_by_method ON runs (protocol, benchmark);
CREATE INDEX runs_by_environment ON runs (environment, status, implementation, workload);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_source ON runs (source) WHERE source IS NOT NULL;
CREATE INDEX runs_by_samples ON runs (samples) WHERE samples IS NOT NULL;
CREATE INDEX servingruns_by_table ON servingruns (model, workload);
CREATE INDEX listings_by_run ON listings (run);
CREATE INDEX listings_by_publication ON listings (id, run);
CREATE INDEX aliases_by_name ON aliases (name);
CREATE INDEX links_by_target ON links (target);
CREATE INDEX links_by_owner ON links (id, target);
CREATE INDEX attestations_by_subject ON attestations (subject);
CREATE INDEX attestations_by_original ON attestations (original);
CREATE INDEX attestations_by_baseline ON attestations (baseline);
CREATE INDEX attestations_by_signer ON attestations (signer_id);
"""


class Rows:
    """Of some files. They are kept as plain tuples, which cross processes faster."""

    def __init__(self) -> None:
        self.by_table: dict[TableClass, list[tuple[Any, ...]]] = defaultdict(list)
        self.damaged: list[str] = []  # paths of the files that are not what their names say

    def add(self, row: tuple[Any, ...]) -> None:
        self.by_table[type(row)].append(tuple(row))


def create(db: sqlite3.Connection) -> None:
    db.executescript(_OTHER_TABLES)
    for name in set(TEXT_TABLES.values()):
        db.execute(
            f"CREATE VIRTUAL TABLE {name} USING fts5(title, words, content='', columnsize=0)"
        )
    for table in TABLES:
        columns = ", ".join(f"{name} {_COLUMN_TYPES[kind]}" for name, kind in _columns(table))
        if table is Titles:
            layout = f"({columns}, PRIMARY KEY (id, shelf)) WITHOUT ROWID"
        else:
            layout = f"({columns}, PRIMARY KEY (id))" if table in _ONE_ROW else f"({columns})"
        db.execute(f"CREATE TABLE {table.__name__} {layout}")


class Writer:
    def __init__(self, db: sqlite3.Connection, *, is_empty: bool = False) -> None:
        """One that begins with empty tables must end with `finish`."""
        self._db, self._is_empty, self._ids = db, is_empty, _Ids(db, is_empty)

    def insert(self, rows: Rows) -> None:
        id_of = self._ids.__getitem__
        for table, given in rows.by_table.items():
            digests = sum(kind is DigestColumn for _, kind in _columns(table))
            numbered = [(*map(id_of, row[:digests]), *row[digests:]) for row in given]
            marks = ", ".join("?" * len(table._fields))
            self._db.executemany(f"INSERT INTO {table.__name__} VALUES ({marks})", numbered)
            if table is Titles and not self._is_empty:
                self._add_text(numbered)
        self._db.executemany("INSERT INTO digests VALUES (?, ?)", self._ids.take_new())
        self._db.executemany("INSERT INTO damaged VALUES (?)", map(_path_row, rows.damaged))

    def finish(self) -> None:
        """Indexes and text are added after the rows are in, which is several times faster."""
        for statement in _INDEXES.split(";"):
            self._db.execute(statement)
        for table in set(TEXT_TABLES.values()):
            shelves = json.dumps([kind for kind in Kind if TEXT_TABLES[kind] == table])
            self._db.execute(
                f"INSERT INTO {table} (rowid, title, words) SELECT id, title, words FROM titles "
                "WHERE +shelf IN (SELECT value FROM json_each(?))",
                (shelves,),
            )

    def _add_text(self, records: list[tuple[Any, ...]]) -> None:
        for shelf, rows in groupby(records, key=itemgetter(1)):
            if table := TEXT_TABLES.get(shelf):
                query = f"INSERT INTO {table} (rowid, title, words) VALUES (?, ?, ?)"
                self._db.executemany(query, map(itemgetter(0, 2, 3), rows))

    def remove(self, paths: Iterable[str], addresses: Iterable[Address]) -> None:
        self._db.executemany("DELETE FROM damaged WHERE path = ?", map(_path_row, paths))
        manifests = []
        for shelf, digest in addresses:
            for id_, title, words in self._db.execute(_FIND, (digest, shelf.value)).fetchall():
                self._db.execute(
                    "DELETE FROM titles WHERE id = ? AND shelf = ?", (id_, shelf.value)
                )
                if isinstance(shelf, Kind):
                    self._db.execute(_REMOVE_TEXT.format(TEXT_TABLES[shelf]), (id_, title, words))
                    manifests.append(id_)
                elif shelf is Blob.ATTESTATION:
                    self._db.execute("DELETE FROM attestations WHERE id = ?", (id_,))
        for table in {*_ONE_ROW, *_MANY_ROWS} - {Attestations} if manifests else ():
            query = f"DELETE FROM {table.__name__} WHERE id IN (SELECT value FROM json_each(?))"
            self._db.execute(query, (str(manifests),))


_REMOVE_TEXT = "INSERT INTO {0} ({0}, rowid, title, words) VALUES ('delete', ?, ?, ?)"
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


def _columns(table: TableClass) -> list[tuple[str, Any]]:
    """Each name and type, without `| None`."""
    return [
        (name, kind if kind in _COLUMN_TYPES else get_args(kind)[0])
        for name, kind in table.__annotations__.items()
    ]


def _path_row(path: str) -> tuple[bytes]:
    """Git allows names that are not UTF-8."""
    return (path.encode(errors="surrogateescape"),)
