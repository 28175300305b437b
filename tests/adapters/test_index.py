"""The index is the same, in whatever order its files come and go."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from registry.adapters.git.repository import Repository
from registry.adapters.index import tables
from registry.adapters.index.database import Index, in_memory
from registry.adapters.index.filling import update
from registry.adapters.records import Records
from registry.adapters.tree import MemoryTree
from registry.format import paths


def contents(db):
    """With each digest spelled out, since their numbers depend on the order of arrival."""
    spelled = dict(db.execute("SELECT id, digest FROM digests")) | {None: None}
    found = {"damaged": sorted(db.execute("SELECT * FROM damaged"))}
    for table in tables.TABLES:
        kinds = [kind for _, kind in tables.columns_of(table)]
        if table is tables.Runs:
            kinds += [kind for _, kind in tables.columns_of(tables.FromParts)]
        found[table] = Counter(
            tuple(
                spelled[cell] if kind is tables.DigestColumn else cell
                for cell, kind in zip(row, kinds, strict=True)
            )
            for row in db.execute(f"SELECT * FROM {table.__name__}")
        )
    for text in ("run_text", "record_text"):
        db.execute(f"CREATE VIRTUAL TABLE temp.words USING fts5vocab(main, {text}, instance)")
        words = db.execute("SELECT doc, term FROM temp.words")
        found[text] = Counter((spelled[number], word) for number, word in words)
        db.execute("DROP TABLE temp.words")
    return found


def test_an_index_moved_by_differences_equals_one_built_afresh(shown, tmp_path, monkeypatch):
    repository = Repository(shown.reg.clone(tmp_path / "clone").path)
    stored, commits = Index(repository), shown.reg.git("rev-list", "--reverse", "HEAD").split()
    stored.move_to(commits[0])
    monkeypatch.delattr(Index, "_build")
    for commit in [*commits, *reversed(commits)]:
        stored.move_to(commit)
        fresh = in_memory(Records(repository.tree(commit)))
        with closing(sqlite3.connect(stored.path)) as moved, closing(fresh):
            assert contents(moved) == contents(fresh)


@pytest.mark.parametrize("seed", range(3))
def test_a_run_keeps_up_with_parts_that_come_and_go_without_it(shown, seed):
    repository, chance = Repository(shown.reg.path), random.Random(seed)
    tree = repository.tree(repository.head())
    stored = {
        entry.path: tree.load(entry, paths.MAX_MANIFEST)
        for entry in tree.walk(paths.RECORDS)
        if entry.is_file
    }
    here, movable = set(stored), sorted(filter(paths.address_of, stored))
    with closing(in_memory(Records(MemoryTree(stored)))) as moved:
        for _ in range(12):
            changed = set(chance.sample(movable, len(movable) // 6))
            here ^= changed
            records = Records(MemoryTree({path: stored[path] for path in here}))
            update(moved, records, changed)
            with closing(in_memory(records)) as fresh:
                assert contents(moved) == contents(fresh)
