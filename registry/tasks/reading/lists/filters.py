"""Turns a query and filters into conditions, each under the name that a user would give it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import reduce
from operator import or_

from registry.adapters.index import conditions
from registry.adapters.index.conditions import RECORDS, RUNS, Condition, Where, among, terms
from registry.adapters.index.queries import Choices
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.rules.evidence.levels import Level
from registry.rules.questions import card_names
from registry.rules.questions.query import NO, YES, Query, shape_text
from registry.rules.questions.vocabulary import name_key, words_in
from registry.rules.records import code_terms, dtypes
from registry.rules.records.references import dig
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions import CANDIDATES, MODES
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View

NOTHING = among([])


@dataclass(frozen=True)
class Filters:
    card: str | None = None
    family: str | None = None
    dtype: str | None = None
    mode: str | None = None
    evidence: str | None = None
    status: str | None = None
    source: str | None = None
    trust: str | None = None
    licence: str | None = None
    language: str | None = None
    code: str | None = None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}


MEANINGS = {
    "card": "a card and its variants, such as H100 or 'H100 PCIe'",
    "family": "such as gemm or conv",
    "dtype": "such as fp32",
    "mode": "eager, compile or candidate",
    "evidence": f"exactly this level: {', '.join(Level)}",
    "status": "such as passed",
    "source": "such as kernelbench",
    "trust": "this evidence level or a higher one",
    "licence": "the code's: permissive, unknown or an SPDX id",
    "language": "such as triton or cuda",
    "code": "yes, for runs whose exact code is stored here or has an address; no, for the others",
}


@dataclass(frozen=True)
class Part:
    name: str  # such as `card h100`
    condition: Condition


def all_of(parts: Iterable[Part], where: Where = RUNS) -> Where:
    return reduce(Where.also, (part.condition for part in parts), where)


def parts_of(view: View, query: Query, filters: Filters) -> list[Part]:
    """All but the words and the sizes."""
    parts = []
    if query.operation:
        named = conditions.measured_with("operation", named_by_op(view, query.operation))
        parts.append(Part(f"operation {query.operation}", named))
    for name, value in [*query.filters.items(), *filters.given.items()]:
        condition = _FILTERS[name](view, value)
        is_bare_card = (
            name == "card" and query.filters.get(name) == value and name in query.as_typed
        )
        if is_bare_card and not cards_like(view, value):
            condition = with_words(view, value)
        parts.append(Part(f"{name} {value}", condition))
    for dtype in query.dtypes:
        condition = _or_in_a_name(view, _with_dtype(view, dtype), query.as_typed.get(dtype))
        parts.append(Part(f"dtype {dtype}", condition))
    return parts


def size_parts(view: View, query: Query) -> Iterator[Part]:
    for shape in query.shapes:
        shaped = conditions.of_cases(conditions.with_shape(shape))
        condition = _or_in_a_name(view, shaped, query.as_typed.get(shape))
        yield Part(f"shape {shape_text(shape)}", condition)
    for axis, size in query.axes.items():
        yield Part(f"axis {axis}={size}", conditions.of_cases(conditions.with_axis(axis, size)))
    for bound in query.bounds:
        yield Part(f"serving bound {bound}", NOTHING)


def levels_allowed(query: Query, filters: Filters) -> set[Level]:
    allowed = set(Level)
    for name, level in [*query.filters.items(), *filters.given.items()]:
        if name in ("evidence", "trust"):
            allowed &= set(_levels(level, or_higher=name == "trust"))
    return allowed


def having_words(view: View, where: Where, text: str) -> Where:
    """Each is in a title, a size, or an author's or a source's name. No words find nothing."""
    sources = view.remembered("sources", view.queries.sources)
    for word, term in zip(words_in(text), terms(text), strict=False):
        if named := [slug for slug, name in sources.items() if word in words_in(f"{slug} {name}")]:
            from_one = map(conditions.from_source, named)
            where = where.also(reduce(or_, from_one, conditions.with_terms(term)))
        else:
            where = replace(where, terms=(*where.terms, term))
    return where if terms(text) else where.also(NOTHING)


def with_words(view: View, text: str) -> Condition:
    return having_words(view, RUNS, text).condition


def with_a_backward_pass(view: View) -> Condition:
    """Matches backward runs by their protocol, or their source's name for the benchmark."""

    def from_the_methods() -> Condition:
        return conditions.timed_by(
            (protocol, benchmark)
            for protocol, benchmark in view.queries.methods()
            for family in [
                dig(view.records.spec(protocol, Kind.PROTOCOL), "comparability", "family")
            ]
            if {"backward", "full"} & set(words_in(family or ""))
            or (benchmark or "").endswith(("/backward", "/full"))
        )

    return view.remembered("backward", from_the_methods)


def eligible(view: View) -> Condition:
    """Runs that passed and stand. An operator may still have found one wrong."""
    return conditions.with_status(RunStatus.PASSED) & conditions.OF_ITS_OWN_OPERATION & stands(view)


def stands(view: View) -> Condition:
    fallen = view.records.corrections.fallen
    return ~conditions.resting_on(fallen) if fallen else Condition("TRUE")


def named_by_op(view: View, name: str) -> list[str]:
    """What `op:` means: a digest, or else a slug or a title, which anyone can choose."""
    if not view.digests_like(name) and (operations := operations_called(view, [name_key(name)])):
        return operations
    try:
        return [view.resolve(name)]
    except NotFound:
        return []


def operations_called(view: View, name_keys: list[str]) -> list[str]:
    called = RECORDS.also(conditions.operation_called(filter(None, name_keys)))
    return [record.digest for record in view.queries.records(called)]


def operation_is_called(view: View, name: str) -> bool:
    return bool(operations_called(view, [name_key(name)]))


def names_an_operation(view: View, word: str) -> bool:
    return view.queries.has_any(conditions.matching(word, Kind.OPERATION))


def cards_like(view: View, text: str) -> list[str]:
    """A runner's label is looked for only when no card has the words."""
    every = view.queries.choices(Choices.CARDS)
    cards = card_names.all_spellings(card_names.covered_by(text, every), every)
    return cards or card_names.covered_by(text, view.queries.choices(Choices.CARD_LABELS))


def choices(view: View) -> dict[str, list[str]]:
    return view.remembered("choices", lambda: _choices(view))


def _choices(view: View) -> dict[str, list[str]]:
    """What each filter can be set to."""
    offered = view.queries.choices
    cards = sorted(set(card_names.usual_spellings(offered(Choices.CARDS)).values()))
    return {
        "card": [*(f"any {model}" for model in card_names.models_with_variants(cards)), *cards],
        "family": offered(Choices.FAMILIES),
        "dtype": sorted(
            {dtype for combination in _dtype_combinations(view) for dtype in combination.split()}
        ),
        "mode": list(MODES),
        "evidence": list(Level),
        "status": offered(Choices.STATUSES),
        "source": list(view.queries.sources()),
        "trust": list(Level),
        "licence": ["permissive", "unknown", *offered(Choices.LICENCES)],
        "language": offered(Choices.LANGUAGES),
        "code": ["yes", "no"],
    }


def _or_in_a_name(view: View, condition: Condition, as_typed: str | None) -> Condition:
    return condition | with_words(view, as_typed) if as_typed else condition


def _dtype_combinations(view: View) -> list[str]:
    return view.remembered("dtypes", view.queries.dtype_combinations)


def _with_dtype(view: View, asked: str) -> Condition:
    return conditions.with_dtypes(
        combination
        for combination in _dtype_combinations(view)
        if any(dtypes.covers(asked, stored) for stored in combination.split())
    )


def _with_mode(view: View, mode: str) -> Condition:
    interfaces = CANDIDATES if mode == "candidate" else [MODES.get(mode, mode)]
    return conditions.with_interface(*interfaces)


def _with_licence(view: View, asked: str) -> Condition:
    def fits(licence: str | None) -> bool:
        return code_terms.licence_fits(asked, licence) if licence else asked.lower() == "unknown"

    as_stated = conditions.with_licence(filter(fits, ["", *view.queries.choices(Choices.LICENCES)]))
    if not (strictest := assessing.licences_in_dispute(view)):
        return as_stated
    fitting = conditions.with_code(pin for pin, licence in strictest.items() if fits(licence))
    return fitting | (as_stated & ~conditions.with_code(strictest))


def _with_code(view: View, answer: str) -> Condition:
    if answer.lower() not in YES + NO:
        raise BadInput("The code filter must be yes or no.")
    available = conditions.with_available_code(view.records.corrections.withheld)
    return available if answer.lower() in YES else ~available


def _levels(level: str, *, or_higher: bool) -> list[Level]:
    ordered = list(Level)
    if level not in ordered:
        raise BadInput(f"The evidence level must be one of {', '.join(Level)}.")
    return ordered[ordered.index(Level(level)) :] if or_higher else [Level(level)]


def _with_evidence(view: View, level: str, *, or_higher: bool = False) -> Condition:
    wanted = _levels(level, or_higher=or_higher)
    levels = assessing.levels(view)
    if Level.REPORTED in wanted:
        return ~among(digest for digest, reached in levels.items() if reached not in wanted)
    return among(digest for digest, reached in levels.items() if reached in wanted)


_FILTERS: dict[str, Callable[[View, str], Condition]] = {
    "card": lambda view, card: conditions.on_cards(cards_like(view, card)),
    "family": lambda view, family: conditions.in_family(family.lower()),
    "dtype": _with_dtype,
    "mode": _with_mode,
    "evidence": _with_evidence,
    "status": lambda view, status: conditions.with_status(status.lower()),
    "source": lambda view, source: conditions.from_source(source),
    "trust": lambda view, level: _with_evidence(view, level, or_higher=True),
    "licence": _with_licence,
    "language": lambda view, language: conditions.with_language(language.lower()),
    "code": _with_code,
}
