"""Which rows a question is about. Users' text reaches SQL only as bound values."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

from registry.format.kinds import Kind
from registry.format.paths import Shelf
from registry.rules.questions.query import MAX_WORDS, Shape, shape_text
from registry.rules.questions.vocabulary import words_in
from registry.rules.records.ranking import Group
from registry.rules.records.standing import PART_ROLES

ID = "(SELECT id FROM digests WHERE digest = ?)"
LISTED = "(SELECT value FROM json_each(?))"
IDS = f"(SELECT id FROM digests WHERE digest IN {LISTED})"
_HITS = "(SELECT rowid FROM record_text(?))"


@dataclass(frozen=True)
class Condition:
    """An SQL condition on a row `r`."""

    sql: str
    values: tuple[str, ...] = ()

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(f"({self.sql} OR {other.sql})", self.values + other.values)

    def __and__(self, other: "Condition") -> "Condition":
        """Joins two with no brackets, which SQLite can nest only so deep."""
        return Condition(f"{self.sql} AND {other.sql}", self.values + other.values)

    def __invert__(self) -> "Condition":
        return Condition(f"({self.sql}) IS NOT TRUE", self.values)

    def checked_last(self) -> "Condition":
        """The same condition, from which SQLite will not start its search."""
        return Condition(f"({self.sql}) IS TRUE", self.values)


@dataclass(frozen=True)
class Where:
    table: str
    rest: Condition = Condition("TRUE")
    terms: tuple[str, ...] = ()  # of runs, as `with_terms` takes them; kept apart for counting

    @property
    def condition(self) -> Condition:
        return self.rest & with_terms(*self.terms) if self.terms else self.rest

    def also(self, condition: Condition) -> "Where":
        return replace(self, rest=self.rest & condition)


RECORDS, RUNS, SERVING_RUNS = Where("titles"), Where("runs"), Where("servingruns")


def terms(query: str) -> list[str]:
    """Each is quoted, so that nothing typed is FTS5 syntax. A word is a prefix, a number whole."""
    return [f'"{word}"{"" if word.isdecimal() else "*"}' for word in words_in(query)[:MAX_WORDS]]


def spelled(column: str) -> str:
    """The digest that a column holds the number of."""
    return f"(SELECT digest FROM digests WHERE id = {column})"


def bindable(value: str | Iterable[object]) -> str:
    """A list is bound as JSON. A command line can hold bytes that SQLite would refuse."""
    text = value if isinstance(value, str) else json.dumps(list(value))
    return text.encode(errors="replace").decode()


def _given(value: str | Iterable[object], sql: str) -> Condition:
    """Each `?` takes the one value."""
    return Condition(sql, (bindable(value),) * sql.count("?"))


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
    """Filters by kind. The + tells SQLite that another condition is the better way in."""
    return _given(shelves, f"+r.shelf IN {LISTED}")


def titled(title: str) -> Condition:
    return _given(title, "r.title = ?")


def matching(query: str, kind: Kind) -> Where:
    """The + has SQLite read the kind in title order, so that a short page sorts no matches."""
    return on_shelf(kind).also(_given(" ".join(terms(query)), f"+r.id IN {_HITS}"))


def operation_called(name_keys: Iterable[str]) -> Condition:
    named = f"SELECT id FROM operations WHERE name_key IN {LISTED} OR title_key IN {LISTED}"
    return _given(list(name_keys), f"r.id IN ({named})") & of_kinds(Kind.OPERATION)


def referring_to(digest: str) -> Condition:
    """Matches the records that name this digest in a reference, a pin or a signature.

    The runs measured with a record are not among them.
    """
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


def including(runs: "Where") -> Condition:
    """The records that refer to one of these runs."""
    chosen = runs.condition
    inner = f"SELECT id FROM links WHERE target IN (SELECT r.id FROM runs r WHERE {chosen.sql})"
    return Condition(f"r.id IN ({inner})", chosen.values)


def signed_by(signer_id: str) -> Condition:
    return _given(signer_id, "r.id IN (SELECT id FROM attestations WHERE signer_id = ?)")


def publication_of(source: str) -> Condition:
    return _given(source, "r.id IN (SELECT id FROM publications WHERE source = ?)")


def either_run_from(source: str) -> Condition:
    named = (f"SELECT id FROM {table} WHERE source = ?" for table in ("runs", "servingruns"))
    own = _given(source, f"r.id IN ({' UNION ALL '.join(named)})")
    return (own | published_by(source)) & of_kinds(Kind.RUN, Kind.SERVING_RUN)


# On runs.

PUBLISHED_BASELINE = Condition("r.is_published_baseline")
NOISY = Condition("r.noisy")
SIGNED_AS_A_RERUN = Condition(
    "r.id IN (SELECT subject FROM attestations WHERE original IS NOT NULL)"
)
COUNTED = Condition("r.workload IN (SELECT workload FROM counts)")
OF_ITS_OWN_OPERATION = Condition("likely(r.is_of_its_operation)")


def measured_with(part: str, digests: Iterable[str]) -> Condition:
    """`part` is operation, samples, or the name of one of a run's four references."""
    return _given(digests, f"r.{part} IN {IDS}")


def attested_by(signer_ids: Iterable[str], role: str) -> Condition:
    """`role` is subject or original."""
    return _given(
        signer_ids, f"r.id IN (SELECT {role} FROM attestations WHERE signer_id IN {LISTED})"
    )


def with_code(pins: Iterable[str]) -> Condition:
    return _given(pins, f"r.implementation IN (SELECT id FROM implementations WHERE code IN {IDS})")


def at_commit(prefix: str) -> Condition:
    """Its implementation names a Git commit that starts with these hex digits."""
    named = "SELECT id FROM implementations WHERE git_commit >= ? AND git_commit < ? || 'g'"
    return _given(prefix, f"r.implementation IN ({named})")


def of_function(name: str) -> Condition:
    return _given(name, "r.implementation IN (SELECT id FROM implementations WHERE function = ?)")


def resting_on(digests: Iterable[str]) -> Condition:
    """The run is one of these records, or was measured with one."""
    each = (f"SELECT id FROM runs WHERE {column} IN {IDS}" for column in ("id", *PART_ROLES))
    return _given(list(digests), f"r.id IN ({' UNION ALL '.join(each)})")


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
    return _given(family, "r.operation IN (SELECT id FROM operations WHERE family = ?)")


def with_interface(*interfaces: str) -> Condition:
    return _given(interfaces, f"+r.interface IN {LISTED}")


def with_language(language: str) -> Condition:
    return _given(language, "r.language = ?")


def with_licence(licences: Iterable[str]) -> Condition:
    """An empty text stands for a licence that is not stated."""
    return _given(licences, f"coalesce(r.licence, '') IN {LISTED}")


def with_available_code(withheld: Collection[str]) -> Condition:
    has_code = Condition("r.has_code")
    return has_code & ~with_code(withheld) if withheld else has_code


def with_dtypes(combinations: Iterable[str]) -> Condition:
    """Each is all the dtypes of one workload, as `Queries.dtype_combinations` gives them."""
    return _given(combinations, f"+r.dtypes IN {LISTED}")


def of_cases(*conditions: Condition) -> Condition:
    """Each is on the workload `w`. A suite has no one size, even if it holds such a case."""
    each = reduce(and_, conditions, Condition("NOT w.is_suite"))
    return replace(each, sql=f"r.workload IN (SELECT id FROM workloads w WHERE {each.sql})")


def on_cards(cards: Iterable[str]) -> Condition:
    """Each is a card, or a label."""
    named = f"SELECT id FROM environments WHERE card IN {LISTED} OR label IN {LISTED}"
    return _given(list(cards), f"r.environment IN ({named})")


def from_source(source: str) -> Condition:
    """Most runs name their own source, and then no Publication is read."""
    return _given(source, "+r.source = ?") | published_by(source)


def with_terms(*all_terms: str) -> Condition:
    """Each is in the run's own title, or in the text of anything that it was measured with."""
    return _given(" ".join(all_terms), "r.id IN (SELECT rowid FROM run_text(?))")


def of_operation_with_word(term: str) -> Condition:
    return _given(term, f"r.operation IN {_HITS}")


# On a workload `w`, for `of_cases`.


def with_axis(axis: str, size: int | None = None) -> Condition:
    """Its own, or a constant of its operation; of any size, unless one is given."""
    constant = "w.operation IN (SELECT id FROM operations WHERE axes NOT NULL AND instr(axes, ?))"
    text = f" {axis}=" if size is None else f" {axis}={size} "
    return _given(text, f"(instr(w.axes, ?) OR {constant})")


def with_shape(shape: Shape) -> Condition:
    return _given(f" {shape_text(shape)} ", "instr(w.shapes, ?)")


def with_shapes_among(stored: Iterable[str]) -> Condition:
    """Each is all the shapes of one workload, as its row has them."""
    return _given(stored, f"w.shapes IN {LISTED}")


def all_but_one(conditions: Sequence[Condition]) -> Condition:
    """Exactly one of them fails."""
    failing = " + ".join(f"(NOT {one.sql})" for one in conditions)
    return Condition(f"{failing} = 1", tuple(v for one in conditions for v in one.values))


# On serving runs. `measured_with` takes their parts too.


def on_accelerators(accelerators: Iterable[str]) -> Condition:
    return _given(accelerators, f"r.accelerator IN {LISTED}")


def serving_with_word(term: str) -> Condition:
    columns = ("id", "model", "workload", "configuration")
    places = (f"r.{column} IN {_HITS}" for column in columns)
    return _given(term, f"({' OR '.join(places)})")
