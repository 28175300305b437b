"""Which rows a question is about. Users' text reaches SQL only as bound values."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from registry.adapters.index.tables import TEXT_TABLES
from registry.format.kinds import Kind
from registry.format.paths import Shelf
from registry.rules.query import MAX_WORDS, Shape, shape_text, words_in
from registry.rules.ranking import Group

ID = "(SELECT id FROM digests WHERE digest = ?)"
LISTED = "(SELECT value FROM json_each(?))"
IDS = f"(SELECT id FROM digests WHERE digest IN {LISTED})"
_WORKLOADS_OF = "(SELECT id FROM workloads WHERE operation IN {})"


@dataclass(frozen=True)
class Condition:
    """On a row `r`."""

    sql: str
    values: tuple[str, ...] = ()

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(f"({self.sql} OR {other.sql})", self.values + other.values)

    def __and__(self, other: "Condition") -> "Condition":
        """With no brackets, which SQLite can nest only so deep."""
        return Condition(f"{self.sql} AND {other.sql}", self.values + other.values)

    def __invert__(self) -> "Condition":
        return Condition(f"({self.sql}) IS NOT TRUE", self.values)


@dataclass(frozen=True)
class Where:
    table: str
    condition: Condition = Condition("TRUE")

    def also(self, condition: Condition) -> "Where":
        return replace(self, condition=self.condition & condition)


RECORDS, RUNS, SERVING_RUNS = Where("titles"), Where("runs"), Where("servingruns")


def terms(query: str) -> list[str]:
    """Each is quoted, so that nothing typed is FTS5 syntax. A word is a prefix, a number whole."""
    return [f'"{word}"{"" if word.isdecimal() else "*"}' for word in words_in(query)[:MAX_WORDS]]


def bindable(value: str | Iterable[object]) -> str:
    """A list is bound as JSON. A command line can hold bytes that SQLite would refuse."""
    text = value if isinstance(value, str) else json.dumps(list(value))
    return text.encode(errors="replace").decode()


def _given(value: str | Iterable[object], sql: str) -> Condition:
    """Each `?` takes the one value."""
    return Condition(sql, (bindable(value),) * sql.count("?"))


def _hits(kind: Kind) -> str:
    return f"(SELECT rowid FROM {TEXT_TABLES[kind]}(?))"


# On records or runs.


def among(digests: Iterable[str]) -> Condition:
    return _given(digests, f"r.id IN {IDS}")


def published_by(source: str) -> Condition:
    listed = "SELECT run FROM publications JOIN listings USING (id) WHERE source = ?"
    return _given(source, f"r.id IN ({listed})")


def subject_of(notes: Iterable[str]) -> Condition:
    return _given(notes, f"r.id IN (SELECT target FROM links WHERE id IN {IDS})")


# On records.


def on_shelf(shelf: Shelf) -> Where:
    return RECORDS.also(_given(shelf.value, "r.shelf = ?"))


def of_kinds(*shelves: Shelf) -> Condition:
    """Beside another condition that is the better way in, which the + tells SQLite."""
    return _given(shelves, f"+r.shelf IN {LISTED}")


def matching(query: str, kind: Kind) -> Condition:
    return _given(" ".join(terms(query)), f"r.id IN {_hits(kind)}") & of_kinds(kind)


def operation_called(name_keys: Iterable[str]) -> Condition:
    named = f"SELECT id FROM operations WHERE name_key IN {LISTED} OR title_key IN {LISTED}"
    return _given(list(name_keys), f"r.id IN ({named})") & of_kinds(Kind.OPERATION)


def referring_to(digest: str) -> Condition:
    """By a reference, a pin or a signature. The runs measured with a record are not among them."""
    columns = {
        "workloads": ["operation"],
        "implementations": ["operation", "code"],
        "operations": ["code"],
        "runs": ["samples"],
        "listings": ["run"],
        "links": ["target"],
        "attestations": ["subject", "original", "baseline"],
    }
    owners = (f"SELECT id FROM {t} WHERE {name} = {ID}" for t in columns for name in columns[t])
    return _given(digest, f"r.id IN ({' UNION ALL '.join(owners)})")


def pinning(digest: str) -> Condition:
    """The operations and implementations whose code it is."""
    owners = (f"SELECT id FROM {t} WHERE code = {ID}" for t in ("operations", "implementations"))
    return _given(digest, f"r.id IN ({' UNION ALL '.join(owners)})")


def signed_by(signer_id: str) -> Condition:
    return _given(signer_id, "r.id IN (SELECT id FROM attestations WHERE signer_id = ?)")


def publication_of(source: str) -> Condition:
    return _given(source, "r.id IN (SELECT id FROM publications WHERE source = ?)")


def either_run_from(source: str) -> Condition:
    named = (f"SELECT id FROM {table} WHERE source = ?" for table in ("runs", "servingruns"))
    own = _given(source, f"r.id IN ({' UNION ALL '.join(named)})")
    return (own | published_by(source)) & of_kinds(Kind.RUN, Kind.SERVING_RUN)


# On runs.

NOISY = Condition("r.noisy")
SIGNED_AS_A_RERUN = Condition(
    "r.id IN (SELECT subject FROM attestations WHERE original IS NOT NULL)"
)
_OF_ITS_CODE = "(SELECT {} FROM implementations i WHERE i.id = r.implementation)"
OF_ITS_OWN_OPERATION = Condition(
    f"{_OF_ITS_CODE.format('operation')} = (SELECT operation FROM workloads WHERE id = r.workload)"
)


def measured_with(part: str, digests: Iterable[str]) -> Condition:
    """`part` is operation, samples, or the name of one of a run's four references."""
    if part == "operation":
        return _given(digests, f"r.workload IN {_WORKLOADS_OF.format(IDS)}")
    return _given(digests, f"r.{part} IN {IDS}")


def in_groups(groups: Iterable[Group]) -> Condition:
    listed = [(g.workload, g.protocol, g.environment, g.metric) for g in groups]
    members = (
        f"SELECT runs.id FROM json_each(?) given CROSS JOIN runs WHERE workload = {_id_at(0)} "
        f"AND protocol = {_id_at(1)} AND environment = {_id_at(2)} AND metric = {_item(3)}"
    )
    return _given(listed, f"r.id IN ({members})")


def timed_by(methods: Iterable[tuple[str, str | None]]) -> Condition:
    """Each is a protocol, with a source's name for its benchmark."""
    listed = [(protocol, benchmark or "") for protocol, benchmark in methods]
    pairs = f"SELECT {_id_at(0)}, {_item(1)} FROM json_each(?) given"
    return _given(listed, f"(r.protocol, coalesce(r.benchmark, '')) IN ({pairs})")


def _item(place: int) -> str:
    return f"json_extract(given.value, '$[{place}]')"


def _id_at(place: int) -> str:
    return f"(SELECT id FROM digests WHERE digest = {_item(place)})"


def with_status(status: str) -> Condition:
    return _given(status, "likely(r.status = ?)")


def in_family(family: str) -> Condition:
    operations = "(SELECT id FROM operations WHERE family = ?)"
    return _given(family, f"r.workload IN {_WORKLOADS_OF.format(operations)}")


def with_interface(*interfaces: str) -> Condition:
    interface = "(SELECT interface FROM implementations WHERE id = r.implementation)"
    return _given(interfaces, f"{interface} IN {LISTED}")


def with_language(language: str) -> Condition:
    return _given(language, f"{_OF_ITS_CODE.format('language')} = ?")


def with_licence(licences: Iterable[str]) -> Condition:
    """An empty text stands for a licence that is not stated."""
    return _given(licences, f"coalesce({_OF_ITS_CODE.format('licence')}, '') IN {LISTED}")


def with_available_code(withheld: Iterable[str]) -> Condition:
    stored = "EXISTS (SELECT 1 FROM titles WHERE id = i.code AND shelf = 'artifacts')"
    published = "i.address IS NOT NULL OR (i.code = o.code AND o.address IS NOT NULL)"
    return _given(
        withheld,
        "EXISTS (SELECT 1 FROM implementations i JOIN operations o ON o.id = i.operation WHERE "
        f"i.id = r.implementation AND ({published} OR {stored}) "
        f"AND coalesce(i.code, 0) NOT IN {IDS})",
    )


def _workload_where(value: str | Iterable[str], sql: str) -> Condition:
    workloads = "SELECT w.id FROM workloads w JOIN operations o ON o.id = w.operation"
    return _given(value, f"r.workload IN ({workloads} WHERE {sql})")


def with_dtypes(combinations: Iterable[str]) -> Condition:
    """Each is all the dtypes of one workload, as `Queries.dtype_combinations` gives them."""
    return _workload_where(combinations, f"iif(w.is_suite, o.dtypes, w.dtypes) IN {LISTED}")


def with_axis(axis: str, size: int) -> Condition:
    """A suite has no one size, even if it holds such a case."""
    return _workload_where(f" {axis}={size} ", "NOT w.is_suite AND instr(w.axes || o.axes, ?)")


def with_shape(shape: Shape) -> Condition:
    return _workload_where(f" {shape_text(shape)} ", "instr(w.shapes, ?)")


def on_cards(cards: Iterable[str]) -> Condition:
    """Each is a card, or a label."""
    named = f"SELECT id FROM environments WHERE card IN {LISTED} OR label IN {LISTED}"
    return _given(list(cards), f"r.environment IN ({named})")


def from_source(source: str) -> Condition:
    """Most runs name their own source, and then no Publication is read."""
    return _given(source, "+r.source = ?") | published_by(source)


def with_word(term: str) -> Condition:
    """In the run's own title, or in that of anything it was measured with."""
    places = [
        f"r.id IN {_hits(Kind.RUN)}",
        f"r.implementation IN {_hits(Kind.IMPLEMENTATION)}",
        f"r.environment IN {_hits(Kind.ENVIRONMENT)}",
        f"r.workload IN {_hits(Kind.WORKLOAD_CASE)}",
        f"r.workload IN {_WORKLOADS_OF.format(_hits(Kind.OPERATION))}",
    ]
    return _given(term, f"({' OR '.join(places)})")


def of_operation_with_word(term: str) -> Condition:
    return _given(term, f"r.workload IN {_WORKLOADS_OF.format(_hits(Kind.OPERATION))}")


# On serving runs. `measured_with` takes their parts too.


def on_accelerators(accelerators: Iterable[str]) -> Condition:
    return _given(accelerators, f"r.accelerator IN {LISTED}")


def serving_with_word(term: str) -> Condition:
    columns = ("id", "model", "workload", "configuration")
    places = (f"r.{column} IN {_hits(Kind.SERVING_RUN)}" for column in columns)
    return _given(term, f"({' OR '.join(places)})")
