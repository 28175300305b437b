"""Fills the index from a tree, and brings it up to date with some files."""

import sqlite3
from collections.abc import Collection

from registry.adapters import parallel
from registry.adapters.index import joins, tables
from registry.adapters.index.conditions import on_shelf
from registry.adapters.index.queries import Queries
from registry.adapters.index.rows import rows_in_folder, rows_of
from registry.adapters.index.writer import Writer
from registry.adapters.records import Records
from registry.adapters.tree import Entry, Mode
from registry.format import paths
from registry.format.paths import Blob


def fill(db: sqlite3.Connection, records: Records, revision: str, jobs: int) -> None:
    tables.create(db)
    db.execute("BEGIN")
    db.execute("INSERT INTO state VALUES (?)", (revision,))
    writer = Writer(db, is_empty=True)
    loose, shards = _layout(records)
    writer.insert(rows_of(records, loose))
    for rows in parallel.mapped(rows_in_folder, records, shards, jobs):
        writer.insert(rows)
    writer.finish()
    db.execute("COMMIT")


def update(db: sqlite3.Connection, records: Records, changed: Collection[str]) -> None:
    """Makes the rows of these paths what `records` has."""
    if not changed:
        return
    stale = set(filter(paths.in_records, changed)) | _resting_on_keys(Queries(db), changed)
    addresses = list(filter(None, map(paths.address_of, stale)))
    affected = joins.affected_by([address.digest for address in addresses])
    joins.forget(db, affected)
    writer = Writer(db)
    writer.remove(stale, addresses)
    writer.insert(rows_of(records, filter(None, map(records.tree.entry, sorted(stale)))))
    joins.work_out(db, affected)


def _layout(records: Records) -> tuple[list[Entry], list[str]]:
    """The files near the top, and the folders that hold all others."""
    inside = []
    for entry in records.tree.entries(paths.RECORDS):
        inside += records.tree.entries(entry.path) if entry.mode is Mode.FOLDER else [entry]
    shards = {e.path for e in inside if e.mode is Mode.FOLDER and not paths.address_of(e.path)}
    return [entry for entry in inside if entry.path not in shards], sorted(shards)


def _resting_on_keys(queries: Queries, changed: Collection[str]) -> set[str]:
    """The attestations whose signature must be checked again.

    A new key can only mend a failed check. A changed key or root can also break a good one.
    """
    addresses = filter(None, map(paths.address_of, changed))
    keys = [address.digest for address in addresses if address.shelf is Blob.KEY]
    if any(path.startswith(paths.ROOTS) for path in changed) or any(map(queries.record, keys)):
        stale = [attestation.digest for attestation in queries.records(on_shelf(Blob.ATTESTATION))]
    else:
        stale = queries.unverified_attestations() if keys else []
    return {paths.path_of(Blob.ATTESTATION, digest) for digest in stale}
