"""Fits a query's words to the words that the records have, and says which it set aside."""

from collections.abc import Callable
from dataclasses import replace

from registry.adapters.index import conditions
from registry.adapters.index.conditions import RUNS, SERVING_RUNS, terms
from registry.rules.questions.query import MAX_WORDS, Query, parse, shape_text
from registry.rules.questions.vocabulary import words_in
from registry.tasks.reading.lists import filters as filtering
from registry.tasks.reading.view import View

# They say which pass is meant, whether or not a title has them.
FORWARD, BACKWARD = ("forward", "fwd"), ("backward", "bwd", "backwards")


def understood(view: View, text: str) -> Query:
    """A word that no record has is set aside, unless nothing else names an operation."""

    def is_known(word: str) -> bool:
        return (
            word in (*FORWARD, *BACKWARD) or _in_a_run(view, word) or _names_something(view, word)
        )

    query = _joined(parse(text), is_known)
    if filtering.operations_called(view, query.name_keys):
        return query
    unknown = [word for word in query.words if not (is_known(word) or word.isdecimal())]
    rest = [word for word in query.words if word not in unknown]
    if query.operation or any(_names_something(view, word) for word in rest):
        return without(query, unknown, "no record has that word.")
    return query


def for_serving(view: View, text: str) -> Query:
    """Every part that a serving run cannot have is set aside."""
    query = _joined(parse(text), lambda word: _in_serving(view, word))
    unknown = [word for word in query.words if not _in_serving(view, word)]
    counted = {axis: size for axis, size in query.axes.items() if axis == "accelerators"}
    sizes = [*query.dtypes, *map(shape_text, query.shapes), *sorted(query.axes.keys() - counted)]
    unused = [f"{size}: a serving run has no dtype, shape or axis." for size in sizes]
    query = replace(query, dtypes=[], shapes=[], axes=counted, ignored=[*query.ignored, *unused])
    if len(unknown) < len(query.words) or query.filters or counted:
        return without(query, unknown, "no serving run has that word.")
    return query


def without(query: Query, words: list[str], why: str) -> Query:
    said = [word for word in words if terms(word)]
    return replace(
        query,
        words=[word for word in query.words if word not in words],
        phrase=[word for word in query.phrase if word not in words],
        versus=sum(word not in words for word in query.words[: query.versus or 0]) or None,
        ignored=[*query.ignored, *([f"{', '.join(said)}: {why}"] if said else [])],
    )


def _joined(query: Query, is_known: Callable[[str], bool]) -> Query:
    """`hugging face` is `huggingface`, where the records have that and lack one of the two."""
    words, phrase, versus = query.words[:MAX_WORDS], list(query.phrase), query.versus
    for place in reversed(range(len(words) - 1)):
        first, second = words[place : place + 2]
        whole = "".join(words_in(first + second))
        if place + 1 != versus and not is_known(second) and terms(second) and is_known(whole):
            words[place : place + 2] = [whole]
            phrase = [whole if word == first else word for word in phrase if word != second]
            versus = versus and versus - (place < versus)
    return replace(query, words=words, phrase=phrase, versus=versus)


def _names_something(view: View, word: str) -> bool:
    if word.isdecimal() or not terms(word):
        return False
    is_named = filtering.names_an_operation(view, word) or filtering.operation_is_called(view, word)
    return is_named or _in_serving(view, word)


def _in_a_run(view: View, word: str) -> bool:
    return view.queries.has_any(filtering.having_words(view, RUNS, word))


def _in_serving(view: View, word: str) -> bool:
    where = SERVING_RUNS
    for term in terms(word):
        where = where.also(conditions.serving_with_word(term))
    return bool(terms(word)) and view.queries.has_any(where)
