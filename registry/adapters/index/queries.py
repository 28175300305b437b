"""The questions that the index answers. Users' text reaches SQL only as bound values."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from registry.adapters.index.rows import Row, attestation_from
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.paths import Blob, Shelf
from registry.rules.attestations import Attestation
from registry.rules.ranking import Group

MAX_TERMS = 12
_COLUMNS = ", ".join(f"r.{name}" for name in Row._fields)
_WITH_FACET = "(SELECT digest FROM records WHERE shelf = '{}' AND facet = ?)"
_WORKLOADS_OF = "(SELECT digest FROM records WHERE operation IN {})"
_HITS = "SELECT digest FROM records WHERE id IN (SELECT rowid FROM text WHERE text MATCH ?)"
_LISTED = "(SELECT value FROM json_each(?))"

# Conditions on a record `r`. Each `?` takes the one value that the condition is given.
CONDITIONS = {
    "shelf": "r.shelf = ?",
    "kind": "+r.shelf = ?",  # the same, where another condition is the better way in
    "facet": "r.facet = ?",
    "text": "r.id IN (SELECT rowid FROM text WHERE text MATCH ?)",
    "among": f"r.digest IN {_LISTED}",
    "except": f"r.digest NOT IN {_LISTED}",
    "refers to": "r.id IN (SELECT id FROM records WHERE operation = ? "
    "UNION SELECT id FROM records WHERE digest IN (SELECT owner FROM links WHERE target = ?))",
    "either run": f"+r.shelf IN ('{Kind.RUN}', '{Kind.SERVING_RUN}')",
    # On runs.
    "run": f"+r.shelf = '{Kind.RUN}' AND r.workload IS NOT NULL",
    "status": "+r.facet = ?",
    "implementation": "r.implementation = ?",
    "workload": "r.workload = ?",
    "protocol": "r.protocol = ?",
    "environment": "r.environment = ?",
    "operation": f"r.workload IN {_WORKLOADS_OF.format('(?)')}",
    "family": f"r.workload IN {_WORKLOADS_OF.format(_WITH_FACET.format(Kind.OPERATION))}",
    "mode": f"r.implementation IN {_WITH_FACET.format(Kind.IMPLEMENTATION)}",
    "cards": "r.environment IN (SELECT digest FROM records "
    f"WHERE shelf = '{Kind.ENVIRONMENT}' AND facet IN {_LISTED})",
    "dtype": f"r.workload IN (SELECT digest FROM records WHERE shelf = '{Kind.WORKLOAD_CASE}' "
    "AND instr(' ' || facet || ' ', ' ' || ? || ' '))",
    "published by": "r.digest IN (SELECT target FROM links WHERE owner IN (SELECT digest FROM "
    f"records WHERE shelf = '{Kind.PUBLICATION}' AND source = ?) "
    "UNION SELECT digest FROM records WHERE source = ?)",
    # A word may be in the run's own title, or in that of anything it was measured with.
    "word": f"(r.digest IN ({_HITS}) OR r.implementation IN ({_HITS}) OR r.environment IN ({_HITS})"
    f" OR r.workload IN ({_HITS}) OR r.workload IN {_WORKLOADS_OF.format(f'({_HITS})')})",
}


@dataclass(frozen=True)
class Where:
    conditions: tuple[tuple[str, Any], ...] = field(default_factory=tuple)

    def also(self, condition: str, value: Any = None) -> "Where":
        listed = isinstance(value, Collection) and not isinstance(value, str)
        return Where((*self.conditions, (condition, json.dumps(list(value)) if listed else value)))

    def sql(self) -> tuple[str, list[Any]]:
        parts = [(CONDITIONS[name], value) for name, value in self.conditions]
        values = [_bindable(value) for text, value in parts for _ in range(text.count("?"))]
        return " AND ".join(text for text, _ in parts) or "1", values


RUNS = Where().also("run")


def on_shelf(shelf: Shelf) -> Where:
    return Where().also("shelf", shelf.value)


def terms(query: str) -> list[str]:
    """Each word as a quoted prefix, so that nothing a user types is FTS5 syntax."""
    return [f'"{word}"*' for word in re.findall(r"[^\W_]+", query[:500])[:MAX_TERMS]]


class Queries:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def row(self, digest: str) -> Row | None:
        """An artifact may hold a manifest's identity bytes, and so share its digest."""
        return next(iter(self._rows("r.digest = ? ORDER BY r.shelf = 'artifacts'", digest)), None)

    def starting_with(self, prefix: str) -> list[str]:
        query = "SELECT DISTINCT digest FROM records WHERE digest >= ? AND digest < ? LIMIT 5"
        return self._column(query, prefix, prefix + "g")

    def known_as(self, name: str) -> list[str]:
        """Runs with this external id at their source, or this id in a Publication."""
        query = (
            "SELECT DISTINCT iif(role = 'alias', owner, role) FROM links "
            "WHERE target = ? AND (role = 'alias' OR role LIKE 'sha256:%') ORDER BY 1"
        )
        return self._column(query, _bindable(name))

    def external_ids(self, source: str) -> list[tuple[str, str]]:
        query = (
            "SELECT target, owner FROM links WHERE role = 'alias' "
            "AND owner IN (SELECT digest FROM records WHERE source = ?) ORDER BY 1, 2"
        )
        return self.db.execute(query, (source,)).fetchall()

    def pointing_at(self, target: str, role: str, shelf: Shelf | None = None) -> list[Row]:
        owners = "r.digest IN (SELECT owner FROM links WHERE target = ? AND role = ?)"
        rows = self._rows(f"{owners} ORDER BY r.digest", target, role)
        return [row for row in rows if shelf is None or row.shelf == shelf]

    def attestations(self, target: str, role: str) -> list[Attestation]:
        return self.attestations_in(self.pointing_at(target, role))

    @staticmethod
    def attestations_in(rows: Iterable[Row]) -> list[Attestation]:
        """Those whose signature is good."""
        return [attestation_from(row.digest, row.detail) for row in rows if row.detail]

    def runs_with_evidence(self) -> list[str]:
        """Every other run is merely reported."""
        return self._column(
            "SELECT target FROM links WHERE role = 'signs' "
            "UNION SELECT target FROM links WHERE role = 'reruns' "
            "UNION SELECT owner FROM links WHERE role = 'samples' "
            "AND EXISTS (SELECT 1 FROM records WHERE digest = target)"
        )

    def subjects_of_notes(self, types: Iterable[str]) -> list[str]:
        query = (
            "SELECT DISTINCT target FROM links WHERE owner IN "
            f"(SELECT digest FROM records WHERE shelf = '{Kind.NOTE}' AND facet IN {_LISTED})"
        )
        return self._column(query, json.dumps(list(types)))

    def passed(self, group: Group) -> list[Row]:
        return self._rows(
            "r.workload = ? AND r.protocol = ? AND r.environment = ? AND r.metric = ? "
            "AND +r.facet = 'passed' AND r.value IS NOT NULL",
            *(group.workload, group.protocol, group.environment, group.metric),
        )

    def unverified_attestations(self) -> list[str]:
        return self._column(
            f"SELECT digest FROM records WHERE shelf = '{Blob.ATTESTATION}' AND facet IS NULL"
        )

    def all(self, where: Where) -> list[Row]:
        condition, values = where.sql()
        return self._rows(f"{condition} ORDER BY r.title, r.digest", *values)

    def page(self, where: Where, after: str | None, limit: int) -> list[Row]:
        """By title. A page starts after a record, so that additions never shift the next one."""
        condition, values = where.sql()
        if after:
            if (last := self.row(after)) is None:
                raise BadInput("The record that this page starts after is not here. Start again.")
            condition += " AND (r.title, r.digest) > (?, ?)"
            values += [last.title, last.digest]
        return self._rows(f"{condition} ORDER BY r.title, r.digest LIMIT ?", *values, limit)

    def count(self, where: Where) -> int:
        condition, values = where.sql()
        return int(self._column(f"SELECT count(*) FROM records r WHERE {condition}", *values)[0])

    def facets(self, shelf: Shelf) -> list[str]:
        query = "SELECT DISTINCT facet FROM records WHERE shelf = ? AND facet != '' ORDER BY 1"
        return self._column(query, shelf.value)

    def sources(self) -> dict[str, str]:
        """Each source's name, by its slug."""
        named = {row.source: row.facet for row in reversed(self.all(on_shelf(Kind.PUBLICATION)))}
        return {slug: named.get(slug) or slug for slug in self.source_slugs()}

    def source_slugs(self) -> list[str]:
        """By hopping from one to the next in the index, and not by reading every run."""
        return self._column(
            "WITH RECURSIVE found(slug) AS (SELECT min(source) FROM records WHERE source > '' "
            "UNION SELECT (SELECT min(source) FROM records WHERE source > slug) FROM found) "
            "SELECT slug FROM found WHERE slug IS NOT NULL"
        )

    def totals(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT shelf, count(*) FROM records GROUP BY shelf"))

    def _rows(self, condition: str, *values: object) -> list[Row]:
        found = self.db.execute(f"SELECT {_COLUMNS} FROM records r WHERE {condition}", values)
        return list(map(Row._make, found))

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.db.execute(query, values)]


def _bindable(value: Any) -> Any:
    """A command line can hold bytes that are not UTF-8, which SQLite would refuse."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
