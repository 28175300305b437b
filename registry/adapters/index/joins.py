"""What a run takes from its parts: the columns of `FromParts`, and its text for search.

Joining them for each question costs more than all the rest of it. So they are stored, and are
worked out again for the runs that rest on a record whenever that record comes or goes.
"""

import sqlite3
from collections.abc import Collection

from registry.adapters.index.conditions import IDS, Condition, bindable, resting_on

ALL_RUNS = Condition("TRUE")
_COLUMNS = """
UPDATE runs AS r SET
    (operation, dtypes, is_of_its_operation) = (
        SELECT w.operation,
            iif(w.is_suite, (SELECT dtypes FROM operations WHERE id = w.operation), w.dtypes),
            w.operation = (SELECT operation FROM implementations WHERE id = r.implementation)
        FROM workloads w WHERE w.id = r.workload
    ),
    (interface, language, licence, has_code) = (
        SELECT i.interface, i.language, i.licence,
            i.address IS NOT NULL
            OR EXISTS (
                SELECT 1 FROM operations
                WHERE id = i.operation AND code = i.code AND address IS NOT NULL
            )
            OR EXISTS (SELECT 1 FROM titles WHERE id = i.code AND shelf = 'artifacts')
        FROM implementations i WHERE i.id = r.implementation
    )
"""
_WORDS_OF = (
    "coalesce((SELECT ' ' || title || ' ' || words FROM titles "
    "WHERE id = r.{} AND shelf != 'artifacts'), '')"
)
_PARTS = ("implementation", "environment", "workload", "operation")
_TEXT = " || ".join(["r.title", *map(_WORDS_OF.format, _PARTS)])


def affected_by(digests: Collection[str]) -> Condition:
    """The runs that are one of these records, or take something from one."""
    implementations = f"SELECT id FROM implementations WHERE code IN {IDS} OR operation IN {IDS}"
    listed = bindable(digests)
    return resting_on(digests) | Condition(
        f"r.implementation IN ({implementations})", (listed, listed)
    )


def forget(db: sqlite3.Connection, runs: Condition) -> None:
    """Call it before their parts change: FTS5 must be told the very text that it was given."""
    db.execute(
        "INSERT INTO run_text (run_text, rowid, words) "
        f"SELECT 'delete', r.id, {_TEXT} FROM runs r WHERE {runs.sql}",
        runs.values,
    )


def work_out(db: sqlite3.Connection, runs: Condition) -> None:
    db.execute(f"{_COLUMNS} WHERE {runs.sql}", runs.values)
    db.execute(
        f"INSERT INTO run_text (rowid, words) SELECT r.id, {_TEXT} FROM runs r WHERE {runs.sql}",
        runs.values,
    )
