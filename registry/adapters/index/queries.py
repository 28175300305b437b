"""The questions that the index answers."""

import json
import sqlite3
from collections.abc import Iterable
from enum import Enum
from typing import Any, Literal

from registry.adapters.index import conditions
from registry.adapters.index.answers import (
    Abridged,
    CaseSizes,
    IndexedRecord,
    IndexedRun,
    OperationCounts,
    Pairing,
    Published,
)
from registry.adapters.index.conditions import (
    ID,
    IDS,
    LISTED,
    RUNS,
    Condition,
    Where,
    bindable,
    spelled,
)
from registry.adapters.index.sorting import Sort
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.paths import BY_VALUE
from registry.rules.questions.query import Shape
from registry.rules.records.attestations import Attestation
from registry.rules.records.ranking import Group
from registry.rules.records.trust import Signer

SignedAs = Literal["id", "subject", "original", "baseline"]  # in an attestation


def _title(column: str) -> str:
    return f"(SELECT title FROM titles WHERE id = {column} AND shelf != 'artifacts')"


def _tasks_left(where: Where, done: Where) -> tuple[str, tuple[str, ...]]:
    task = "(r.implementation << 32 | r.workload)"  # SQLite's NOT IN is slow for a pair
    clause = (
        f"FROM runs r WHERE {where.condition.sql} "
        f"AND {task} NOT IN (SELECT {task} FROM runs r WHERE {done.condition.sql}) "
        "GROUP BY r.implementation, r.workload"
    )
    return clause, where.condition.values + done.condition.values


_NO_LIMIT = -1
_DENSE = 16  # sorting a run costs about this many times what passing over one does
_RUNS = f"""
SELECT {spelled("r.id")}, {spelled("r.implementation")}, {spelled("r.workload")},
    {spelled("r.protocol")}, {spelled("r.environment")},
    {spelled("w.operation")}, {spelled("i.operation")},
    r.title, {_title("w.operation")}, {_title("r.implementation")}, {_title("r.environment")},
    e.card, w.sizes, w.correctness,
    r.status, r.source, r.observed_at, r.metric, r.value, r.trials, r.low, r.high,
    i.interface, {spelled("i.code")},
    {spelled("(SELECT code FROM operations WHERE id = w.operation)")},
    r.samples IS NOT NULL OR EXISTS (SELECT 1 FROM attestations WHERE original = r.id)
        OR EXISTS (SELECT 1 FROM attestations WHERE subject = r.id)
FROM runs r
    LEFT JOIN workloads w ON w.id = r.workload
    LEFT JOIN implementations i ON i.id = r.implementation
    LEFT JOIN environments e ON e.id = r.environment
"""
_ATTESTATIONS = f"""
SELECT {spelled("a.id")}, {spelled("a.subject")}, job, signer,
    {spelled("a.original")}, {spelled("a.baseline")}
FROM attestations a
"""


class Choices(Enum):
    """A table and a column with few values."""

    CARDS = "environments", "card"
    CARD_LABELS = "environments", "label"
    LANGUAGES = "implementations", "language"
    LICENCES = "implementations", "licence"
    FUNCTIONS = "implementations", "function"
    FAMILIES = "operations", "family"
    DTYPES = "workloads", "dtypes"
    STATUSES = "runs", "status"
    SIGNER_IDS = "attestations", "signer_id"
    RUN_SOURCES = "runs", "source"


class Queries:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def record(self, digest: str) -> IndexedRecord | None:
        """The manifest, if an artifact shares its digest."""
        query = f"SELECT shelf, title FROM titles WHERE id = {ID} ORDER BY shelf = 'artifacts'"
        stored_row = self.db.execute(query, (digest,)).fetchone()
        return IndexedRecord(digest, BY_VALUE[stored_row[0]], stored_row[1]) if stored_row else None

    def records(self, where: Where) -> list[IndexedRecord]:
        """The matching records, by title."""
        return self._records(
            f"titles r WHERE {where.condition.sql} ORDER BY +{Sort.TITLE.order}", where
        )

    def run(self, digest: str) -> IndexedRun | None:
        stored_row = self.db.execute(f"{_RUNS} WHERE r.id = {ID}", (digest,)).fetchone()
        return IndexedRun._make(stored_row) if stored_row else None

    def runs(self, where: Where) -> list[IndexedRun]:
        """The matching runs, in no order."""
        rows = self.db.execute(f"{_RUNS} WHERE {where.condition.sql}", where.condition.values)
        return list(map(IndexedRun._make, rows))

    def runs_named(self, digests: list[str]) -> list[IndexedRun]:
        """The runs with these digests, in the order given."""
        by_digest = {run.digest: run for run in self.runs(RUNS.also(conditions.among(digests)))}
        return [by_digest[digest] for digest in digests if digest in by_digest]

    def count(self, where: Where) -> int:
        table, values = f"{where.table} r", where.rest.values
        if where.terms:  # a join saves building the set of all their matches
            table = "run_text(?) text CROSS JOIN runs r ON r.id = text.rowid"
            values = (bindable(" ".join(where.terms)), *values)
        return int(self._column(f"SELECT count(*) FROM {table} WHERE {where.rest.sql}", *values)[0])

    def page(
        self,
        where: Where,
        after: str | None = None,
        limit: int = _NO_LIMIT,
        *,
        total: int | None = None,
        sort: Sort = Sort.TITLE,
    ) -> list[IndexedRecord]:
        """A page starts after a record, so that additions never shift the next one.

        Where `total` says that many runs match, reading them in order beats sorting the matches.
        """
        table, order = f"{where.table} r", sort.order
        where = where.also(self._following(after, sort)) if after else where
        if where.table == RUNS.table:
            if total is not None and _DENSE * total > self.count(RUNS):
                table += f" INDEXED BY runs_by_{sort}"
            else:
                order = f"+{order}"
        clause = f"{table} WHERE {where.condition.sql} ORDER BY {order} LIMIT {limit:d}"
        return self._records(clause, where)

    def digests(self, where: Where) -> list[str]:
        """The digests of the matching rows, in no order."""
        query = f"SELECT {spelled('r.id')} FROM {where.table} r WHERE {where.condition.sql}"
        return self._column(query, *where.condition.values)

    def one_run_of_each_task(self, where: Where, done: Where) -> list[str]:
        """A task is an implementation on a workload. Those with a run in `done` are left out."""
        tasks, values = _tasks_left(where, done)
        digest = spelled("r.id")
        return self._column(f"SELECT max({digest}) {tasks} ORDER BY min({digest})", *values)

    def count_tasks(self, where: Where, done: Where) -> int:
        """How many `one_run_of_each_task` would give."""
        tasks, values = _tasks_left(where, done)
        return int(self._column(f"SELECT count(*) FROM (SELECT 1 {tasks})", *values)[0])

    def has_any(self, where: Where) -> bool:
        query = f"SELECT 1 FROM {where.table} r WHERE {where.condition.sql} LIMIT 1"
        return bool(self._column(query, *where.condition.values))

    def runs_by_operation(self, where: Where, limit: int) -> OperationCounts:
        """One pass over an index that has every filter's column, whatever the filters are."""
        counted = (
            "SELECT operation, count(*) runs FROM runs r INDEXED BY runs_by_operation "
            f"WHERE {where.condition.sql} GROUP BY operation HAVING operation NOT NULL"
        )
        query = (
            f"WITH counted AS ({counted}) "
            f"SELECT {spelled('operation')} digest, runs, (SELECT count(*) FROM counted) "
            f"FROM counted ORDER BY runs DESC, digest LIMIT {limit:d}"
        )
        rows = self.db.execute(query, where.condition.values).fetchall()
        total = rows[0][2] if rows else 0
        return OperationCounts(total, {digest: runs for digest, runs, _ in rows})

    def sizes(self, where: Where) -> dict[str, CaseSizes]:
        """The sizes of the matching runs' workloads."""
        query = (
            f"SELECT {spelled('w.id')}, w.sizes, "
            "iif(w.is_suite, '', w.axes || coalesce(o.axes, '')), w.shapes FROM workloads w "
            "JOIN operations o ON o.id = w.operation "
            f"WHERE w.id IN (SELECT workload FROM runs r WHERE {where.condition.sql})"
        )
        rows = self.db.execute(query, where.condition.values)
        return {digest: CaseSizes(*rest) for digest, *rest in rows}

    def shapes_with_an_end_of(self, shape: Shape) -> list[str]:
        """The `shapes` of each workload with a tensor that may be one dimension away from it."""
        first, last = (f" {shape[0]}x", f"x{shape[-1]} ") if len(shape) > 1 else (" ", " ")
        query = "SELECT DISTINCT shapes FROM workloads WHERE instr(shapes, ?) OR instr(shapes, ?)"
        return self._column(query, first, last)

    def dtype_combinations(self) -> list[str]:
        """The dtypes of each workload and each operation, with a space between them."""
        of_operations = self._column("SELECT DISTINCT dtypes FROM operations")
        return [*self.choices(Choices.DTYPES), *of_operations]

    def pairings(self, where: Where) -> list[Pairing]:
        """The runs that were signed with a baseline, whether or not the signature counts."""
        query = (
            f"SELECT DISTINCT {spelled('r.id')}, {spelled('r.workload')}, e.card "
            "FROM attestations a CROSS JOIN runs r ON r.id = a.subject "
            "JOIN environments e ON e.id = r.environment "
            f"WHERE a.baseline IS NOT NULL AND {where.condition.sql}"
        )
        return list(map(Pairing._make, self.db.execute(query, where.condition.values)))

    def serving_tables(self, where: Where) -> dict[tuple[str, str], int]:
        """How many of these serving runs each model and workload has."""
        query = (
            f"SELECT {spelled('r.model')}, {spelled('r.workload')}, count(*) FROM servingruns r "
            f"WHERE {where.condition.sql} GROUP BY r.model, r.workload"
        )
        rows = self.db.execute(query, where.condition.values)
        return {(model, workload): runs for model, workload, runs in rows}

    def implementations_lacking_code(
        self, interfaces: Iterable[str], withheld: Iterable[str]
    ) -> list[str]:
        """Those whose own code or whose problem's is not pinned, or whose own is withheld."""
        query = (
            f"SELECT {spelled('i.id')} FROM implementations i WHERE interface IN {LISTED} AND "
            f"(code IS NULL OR code IN {IDS} "
            "OR operation IN (SELECT id FROM operations WHERE code IS NULL))"
        )
        return self._column(query, bindable(interfaces), bindable(withheld))

    def pins_with_several_licences(self) -> list[str]:
        """The pins whose records state different licences. Stating none counts as one."""
        return self._column(
            f"SELECT {spelled('i.code')} FROM implementations i WHERE code IS NOT NULL "
            "GROUP BY code HAVING count(DISTINCT coalesce(licence, '')) > 1"
        )

    def licences_for(self, pin: str) -> dict[str, str]:
        """The licences stated for this code, by the implementation that states each."""
        query = f"SELECT {spelled('i.id')}, licence FROM implementations i WHERE code = {ID}"
        return dict(self.db.execute(f"{query} AND licence IS NOT NULL", (pin,)))

    def addresses_of(self, pin: str) -> list[str | None]:
        """One for each record that pins it."""
        each = (
            f"SELECT address FROM {t} WHERE code = {ID}" for t in ("operations", "implementations")
        )
        return self._column(" UNION ".join(each), pin, pin)

    def accelerators(self) -> list[str]:
        return self._column("SELECT DISTINCT accelerator FROM servingruns ORDER BY 1")

    def groups(self, where: Where) -> list[Group]:
        """Those of some runs, in no order."""
        parts = ", ".join(spelled(f"g.{name}") for name in ("workload", "protocol", "environment"))
        query = (
            f"SELECT {parts}, metric FROM (SELECT DISTINCT workload, protocol, environment, metric "
            f"FROM runs r WHERE {where.condition.sql}) g"
        )
        return [Group(*row) for row in self.db.execute(query, where.condition.values)]

    def key_parts(self, workloads: Iterable[str]) -> dict[str, tuple[str, str]]:
        """Each workload's operation and correctness digest."""
        columns = f"{spelled('w.id')}, {spelled('w.operation')}, correctness"
        rows = self.db.execute(
            f"SELECT {columns} FROM workloads w WHERE id IN {IDS}", (bindable(workloads),)
        )
        return {digest: (operation, correctness) for digest, operation, correctness in rows}

    def methods(self) -> list[tuple[str, str | None]]:
        """Each protocol that a run names, with each of the sources' names for a benchmark."""
        pairs = "SELECT DISTINCT protocol, benchmark FROM runs"
        return self.db.execute(f"SELECT {spelled('protocol')}, benchmark FROM ({pairs})").fetchall()

    def starting_with(self, prefix: str) -> list[str]:
        query = (
            "SELECT digest FROM digests d WHERE digest >= ? AND digest < ? "
            "AND EXISTS (SELECT 1 FROM titles WHERE id = d.id) LIMIT 5"
        )
        return self._column(query, prefix, prefix + "g")

    def known_as(self, name: str) -> list[str]:
        """Runs with this external id at their source, or this id in a Publication."""
        query = f"SELECT DISTINCT {spelled('run')} FROM aliases WHERE name = ? ORDER BY 1"
        return self._column(query, bindable(name))

    def external_ids(self, source: str) -> list[tuple[str, str]]:
        query = (
            f"SELECT name, {spelled('run')} FROM aliases JOIN runs USING (id) "
            "WHERE source = ? ORDER BY 1, 2"
        )
        return self.db.execute(query, (source,)).fetchall()

    def attestations(self, role: SignedAs, *digests: str) -> list[Attestation]:
        """Those with a good signature that have one of these records in that role."""
        query = f"{_ATTESTATIONS} WHERE a.{role} IN {IDS} AND signer IS NOT NULL ORDER BY 1"
        return [
            Attestation(digest, subject, job, Signer.from_json(json.loads(signer)), *others)
            for digest, subject, job, signer, *others in self.db.execute(
                query, (bindable(digests),)
            )
        ]

    def unverified_attestations(self) -> list[str]:
        return self._column(f"SELECT {spelled('a.id')} FROM attestations a WHERE signer_id IS NULL")

    def damaged_files(self) -> list[str]:
        paths = self._column("SELECT path FROM damaged")
        return [path.decode(errors="surrogateescape") for path in paths]

    def runs_with_evidence(self) -> list[str]:
        """Every other run is merely reported."""
        return self._column(
            "SELECT digest FROM digests WHERE id IN (SELECT subject FROM attestations "
            "UNION ALL SELECT original FROM attestations UNION ALL SELECT id FROM runs r "
            "WHERE samples IS NOT NULL AND EXISTS (SELECT 1 FROM titles WHERE id = r.samples))"
        )

    def notes_about(self, digest: str) -> list[Abridged]:
        about = f"SELECT id FROM links WHERE target = {ID}"
        query = f"SELECT {spelled('n.id')}, says FROM notes n WHERE id IN ({about}) ORDER BY 1"
        return [
            Abridged(note, json.loads(says)) for note, says in self.db.execute(query, (digest,))
        ]

    def counts_of(self, workload: str) -> list[Abridged]:
        query = f"SELECT {spelled('c.id')}, says FROM counts c WHERE workload = {ID} ORDER BY 1"
        return [
            Abridged(one, json.loads(says)) for one, says in self.db.execute(query, (workload,))
        ]

    def studies_including(self, digest: str) -> list[IndexedRecord]:
        owners = Condition(f"r.id IN (SELECT id FROM links WHERE target = {ID})", (digest,))
        return self.records(conditions.RECORDS.also(owners & conditions.of_kinds(Kind.STUDY)))

    def notes_of_type(self, types: Iterable[str]) -> list[str]:
        query = f"SELECT {spelled('n.id')} FROM notes n WHERE type IN {LISTED}"
        return self._column(query, bindable(types))

    def audits_about(self, topic: str) -> list[str]:
        return self._column(f"SELECT {spelled('n.id')} FROM notes n WHERE topic = ?", topic)

    def publications_of(self, run: str) -> list[Published]:
        query = (
            f"SELECT {spelled('p.id')}, terms, project, upstream_id FROM listings l "
            f"JOIN publications p USING (id) WHERE run = {ID} ORDER BY 1, l.rowid"
        )
        return [
            Published(Abridged(digest, json.loads(terms)), project, upstream_id)
            for digest, terms, project, upstream_id in self.db.execute(query, (run,))
        ]

    def terms(self, publications: list[str]) -> list[Abridged]:
        """The terms of these Publications, in the order given."""
        query = f"SELECT {spelled('p.id')}, terms FROM publications p WHERE id IN {IDS}"
        by_digest = dict(self.db.execute(query, (bindable(publications),)))
        return [Abridged(digest, json.loads(by_digest[digest])) for digest in publications]

    def choices(self, of: Choices) -> list[str]:
        """The distinct values. It hops from each to the next in an index, and reads no row."""
        table, column = of.value
        least = f"SELECT min({column}) FROM {table} WHERE {column} >"
        hops = f"{least} '' UNION SELECT ({least} choice) FROM found"
        found = "SELECT choice FROM found WHERE choice IS NOT NULL"
        return self._column(f"WITH RECURSIVE found(choice) AS ({hops}) {found}")

    def sources(self) -> dict[str, str]:
        """Each source's name, by its slug. That is as its first Publication by title gives it."""
        query = (
            "SELECT source, source_name FROM publications CROSS JOIN titles r USING (id) "
            f"ORDER BY r.title DESC, {spelled('r.id')} DESC"
        )
        named = dict(self.db.execute(query))
        serving = self._column("SELECT DISTINCT source FROM servingruns")
        slugs = filter(None, {*named, *serving, *self.choices(Choices.RUN_SOURCES)})
        return {slug: named.get(slug) or slug for slug in sorted(slugs)}

    def source_names(self) -> list[str]:
        """All that Publications call their sources."""
        return self._column("SELECT DISTINCT source_name FROM publications ORDER BY 1")

    def serving_runs_from(self, source: str) -> int:
        listed = (
            "SELECT 1 FROM listings JOIN publications p USING (id) "
            "WHERE run = r.id AND p.source = ?"
        )
        query = f"SELECT count(*) FROM servingruns r WHERE r.source = ? OR EXISTS ({listed})"
        return int(self._column(query, bindable(source), bindable(source))[0])

    def totals(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT shelf, count(*) FROM titles GROUP BY shelf"))

    def _following(self, digest: str, sort: Sort) -> Condition:
        order = sort.order
        if sort is Sort.TITLE and (last := self.record(digest)):
            return Condition(f"({order}) > (?, ?)", (last.title, last.digest))
        if self.run(digest):
            return Condition(f"({order}) > (SELECT {order} FROM runs r WHERE id = {ID})", (digest,))
        raise BadInput("The record that this page starts after is not here. Start again.")

    def _records(self, clause: str, where: Where) -> list[IndexedRecord]:
        shelf = "'BenchmarkRun'" if where.table == RUNS.table else "r.shelf"
        query = f"SELECT {spelled('r.id')}, {shelf}, r.title FROM {clause}"
        rows = self.db.execute(query, where.condition.values)
        return [IndexedRecord(digest, BY_VALUE[shelf], title) for digest, shelf, title in rows]

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.db.execute(query, values)]
