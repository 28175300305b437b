"""The index's tables. Each class is one table, and each field one column.

Every row comes from one record's file, and `id` is that record. A digest is stored as a small
number, which `digests` spells out; it need not be of a record that is here. So files can be added
in any order. What joins two records is worked out when it is asked for, but for what a run takes
from its parts: joins.py keeps that.
"""

import sqlite3
from collections import defaultdict
from typing import Annotated, Any, NamedTuple, get_args

from registry.format.kinds import WORKLOADS, Kind

LAYOUT = 9  # of the tables and of what is put in them; raise it when either changes
DigestColumn = Annotated[str, "digest"]  # such columns come first in their table


class Titles(NamedTuple):
    """A row for every record.

    An artifact may hold a manifest's identity bytes, and so share its digest.
    """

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
    axes: str | None  # the constant ones, written as a workload's are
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
    git_commit: str | None
    function: str | None  # of a library, as in mylib.ops:softmax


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
    is_published_baseline: int  # by KernelBench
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


class FromParts(NamedTuple):
    """More columns of `runs`, which filters read. Each is NULL while its part is not here."""

    operation: DigestColumn | None  # its workload's
    is_of_its_operation: int | None  # whether its implementation is of that operation too
    dtypes: str | None
    interface: str | None
    language: str | None
    licence: str | None
    has_code: int | None  # stored here, or at an address


class ServingRuns(NamedTuple):
    id: DigestColumn
    model: DigestColumn
    workload: DigestColumn
    configuration: DigestColumn
    source: str | None
    accelerator: str


class Counts(NamedTuple):
    id: DigestColumn
    workload: DigestColumn
    says: str  # its spec, as JSON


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
    topic: str | None  # of an audit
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
ONE_ROW: list[TableClass] = [
    *(Operations, Workloads, Implementations, Environments),
    *(Runs, ServingRuns, Counts, Publications, Notes, Attestations),
]
MANY_ROWS: list[TableClass] = [Listings, Aliases, Links]
TABLES: list[TableClass] = [Titles, *ONE_ROW, *MANY_ROWS]
# A float's column has no type, so that a whole number comes back whole.
_COLUMN_TYPES = {DigestColumn: "INTEGER", str: "TEXT", int: "INTEGER", float: ""}

# A run is found in `run_text` by its own words and its parts'. Other records are in `record_text`.
WITH_OWN_TEXT = set(Kind) - {Kind.RUN, Kind.IMPLEMENTATION, Kind.ENVIRONMENT, *WORKLOADS}
_OTHER_TABLES = """
CREATE TABLE state (revision TEXT);
CREATE TABLE digests (id INTEGER PRIMARY KEY, digest TEXT);
CREATE TABLE damaged (path BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE VIRTUAL TABLE record_text USING fts5(title, words, content='', columnsize=0);
CREATE VIRTUAL TABLE run_text USING fts5(words, content='', columnsize=0);
"""
# To the millisecond, since more digits can make `julianday` give NULL.
LATEST_FIRST = "-julianday(substr(observed_at, 1, 23))"
# Two indexes hold every column that filters read. Going from an index to each run's wide row, in
# no order, costs five times as much.
_FILTERED = (
    "status, is_of_its_operation, workload, implementation, source, "
    "dtypes, interface, language, licence, has_code"
)
INDEXES = f"""
CREATE UNIQUE INDEX by_digest ON digests (digest);
CREATE INDEX titles_by_shelf ON titles (shelf, title);
CREATE INDEX operations_by_family ON operations (family);
CREATE INDEX operations_by_name ON operations (name_key);
CREATE INDEX operations_by_title ON operations (title_key);
CREATE INDEX operations_by_axes ON operations (axes) WHERE axes IS NOT NULL;
CREATE INDEX operations_by_code ON operations (code);
CREATE INDEX workloads_by_operation ON workloads (operation);
CREATE INDEX workloads_by_dtypes ON workloads (dtypes);
CREATE INDEX implementations_by_operation ON implementations (operation);
CREATE INDEX implementations_by_code ON implementations (code);
CREATE INDEX implementations_by_language ON implementations (language);
CREATE INDEX implementations_by_licence ON implementations (licence) WHERE licence IS NOT NULL;
CREATE INDEX implementations_by_commit ON implementations (git_commit) WHERE git_commit NOT NULL;
CREATE INDEX implementations_by_function ON implementations (function) WHERE function NOT NULL;
CREATE INDEX counts_by_workload ON counts (workload);
CREATE INDEX environments_by_card ON environments (card);
CREATE INDEX runs_by_title ON runs (title, environment, implementation, interface, status, noisy);
CREATE INDEX runs_by_value ON runs (scale, amount);
CREATE INDEX runs_by_date ON runs ({LATEST_FIRST}, title);
CREATE INDEX runs_by_group ON runs (workload, protocol, environment, metric);
CREATE INDEX runs_by_implementation ON runs (implementation);
CREATE INDEX runs_by_method ON runs (protocol, benchmark);
CREATE INDEX runs_by_operation ON runs (operation, environment, {_FILTERED});
CREATE INDEX runs_by_environment ON runs (environment, {_FILTERED}, operation);
CREATE INDEX published_baselines ON runs (implementation, workload, interface)
    WHERE is_published_baseline;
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
    """The rows that some files give.

    They are kept as plain tuples, which cross processes faster.
    """

    def __init__(self) -> None:
        self.by_table: dict[TableClass, list[tuple[Any, ...]]] = defaultdict(list)
        self.damaged: list[str] = []  # paths of the files that are not what their names say

    def add(self, row: tuple[Any, ...]) -> None:
        self.by_table[type(row)].append(tuple(row))


def create(db: sqlite3.Connection) -> None:
    db.executescript(_OTHER_TABLES)
    for table in TABLES:
        typed = [*columns_of(table), *(columns_of(FromParts) if table is Runs else ())]
        columns = ", ".join(f"{name} {_COLUMN_TYPES[kind]}" for name, kind in typed)
        if table is Titles:
            layout = f"({columns}, PRIMARY KEY (id, shelf)) WITHOUT ROWID"
        else:
            layout = f"({columns}, PRIMARY KEY (id))" if table in ONE_ROW else f"({columns})"
        db.execute(f"CREATE TABLE {table.__name__} {layout}")


def columns_of(table: TableClass) -> list[tuple[str, Any]]:
    """Each name and type, without `| None`."""
    return [
        (name, kind if kind in _COLUMN_TYPES else get_args(kind)[0])
        for name, kind in table.__annotations__.items()
    ]
