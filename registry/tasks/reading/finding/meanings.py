"""What a question's words may mean, from the narrowest meaning to the widest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

from registry.adapters.index import conditions
from registry.adapters.index.conditions import Condition, measured_with, terms
from registry.rules.questions.query import MAX_WORDS, Query
from registry.rules.questions.vocabulary import FILLER, name_key, words_in
from registry.tasks.reading.finding.understanding import BACKWARD, FORWARD, without
from registry.tasks.reading.lists import filters as filtering
from registry.tasks.reading.lists.filters import Part
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class Meaning:
    parts: list[Part]
    is_a_name: bool = False  # then the first part is the operations that have it


def meanings(view: View, query: Query) -> Iterator[Meaning]:
    """An operation's name; a name and other words; words of names; and words as search has them."""
    if called := filtering.operations_called(view, query.name_keys):
        yield Meaning([_named(query.phrase, called)], is_a_name=True)
    for name, called in _names_among(view, query.words):
        if others := [word for word in query.words if word not in name]:
            # A name has few runs, and another word may be in half of them all.
            rest = (
                replace(part, condition=part.condition.checked_last())
                for part in _anywhere(view, others)
            )
            yield Meaning([_named(name, called), *rest], is_a_name=True)
    yield Meaning(in_names(view, query.words))
    yield Meaning(_anywhere(view, query.words))


def in_names(view: View, words: list[str]) -> list[Part]:
    """A word that is in some operation's name means that. Any other may be anywhere."""
    parts = []
    for word in _split(words):
        is_plain = not word.isdecimal() and terms(word) and word not in (*FORWARD, *BACKWARD)
        if is_plain and filtering.names_an_operation(view, word):
            parts.append(Part(f"word “{word}”", conditions.of_operation_with_word(terms(word)[0])))
        else:
            parts += _anywhere(view, [word])
    return parts


def with_fewer_words(
    view: View, query: Query, has_runs: Callable[[list[Part]], bool], *, only_names: bool
) -> Query | None:
    """The most words that some run has together, with a name or a word of one among them."""
    starts = [(name, [_named(name, called)]) for name, called in _names_among(view, query.words)]
    if not (starts or only_names):
        named = (word for word in query.words if terms(word) and not word.isdecimal())
        named = (word for word in named if filtering.names_an_operation(view, word))
        starts = [([word], in_names(view, [word])) for word in named]
    most: list[str] = []
    for kept, parts in starts:
        if not has_runs(parts):
            continue
        for word in query.words:
            if word not in kept and has_runs(more := [*parts, *_anywhere(view, [word])]):
                kept, parts = [*kept, word], more
        most = max(most, kept, key=len)
    left = [word for word in query.words if word not in most]
    if not most or not left or any(word.isdecimal() for word in left):
        return None
    return without(query, left, "no run has that together with the rest.")


def rivals(view: View, query: Query) -> tuple[Query, list[Part]]:
    """Splits `A vs B` into the query with the words that both share, and a part for each side."""
    sides = [query.words[: query.versus], query.words[query.versus or 0 :]]
    naming = [
        [w for w in side if terms(w) and filtering.names_an_operation(view, w)] for side in sides
    ]
    shared = [] if all(naming) else [*naming[0], *naming[1]]
    own = [[word for word in side if word not in shared] for side in sides]
    if not (query.versus and all(own)):
        return replace(query, versus=None), []
    rest = without(query, [*own[0], *own[1]], "")
    parts = [Part(f"word “{' '.join(words)}”", _side(view, words)) for words in own]
    return replace(rest, versus=None, ignored=query.ignored), parts


def _side(view: View, words: list[str]) -> Condition:
    """A side never goes by a source's name, since Liger's benchmarks hold its rivals' runs too."""
    if called := filtering.operations_called(view, [name_key(" ".join(words))]):
        return measured_with("operation", called)
    each = (conditions.with_terms(term) for term in terms(" ".join(words)))
    return reduce(and_, each, Condition("TRUE"))


def _names_among(view: View, words: list[str]) -> list[tuple[list[str], list[str]]]:
    """The longest stretches of words that are a name, each with the operations that have it."""
    for length in range(len(words), 0, -1):
        stretches = (words[start : start + length] for start in range(len(words) - length + 1))
        parts = [
            (one, filtering.operations_called(view, [name_key(" ".join(one))])) for one in stretches
        ]
        if names := [(name, called) for name, called in parts if called]:
            return names
    return []


def _named(words: list[str], operations: list[str]) -> Part:
    return Part(f"name “{' '.join(words)}”", measured_with("operation", operations))


def _anywhere(view: View, words: list[str]) -> list[Part]:
    def condition(word: str) -> Condition:
        if word in FORWARD:
            return ~filtering.with_a_backward_pass(view) & ~conditions.with_terms('"backward"')
        if word in BACKWARD:
            return filtering.with_a_backward_pass(view) | conditions.with_terms('"backward"')
        return filtering.with_words(view, word)

    return [Part(f"word “{word}”", condition(word)) for word in _split(words)]


def _split(words: list[str]) -> list[str]:
    kept = [word for word in words_in(" ".join(words)) if word not in FILLER]
    return (kept or words)[:MAX_WORDS]
