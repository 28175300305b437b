"""What typesetting puts between a paper's words: line numbers, page numbers and running heads."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, product

Span = tuple[int, int]
_LEAST_RUN = 5  # line numbers in a row
_MOST_SKIPPED = 12  # lines with no number between two that have one, as in a displayed formula
_EDGE = 3  # lines at the top or the foot of a page
_NEAR = 300  # characters; a citation's statement is shorter
_LINE = re.compile(r"\S[^\n\f]*")
_OUTER_NUMBER = re.compile(r"^\s*+([0-9]{1,5})(?!\S)|(?<!\S)([0-9]{1,5})\s*+$")
# What a page break may cut in two, without its spaces.
_WHOLE = re.compile(
    r"Value:[-+0-9.e]+[^\W\d][\w/]*(?:±[0-9.e-]+)?,[a-z]+(?:of[0-9]+)?\.Digest:sha256:[0-9a-f]{8}"
    r"|Digest:sha256:[0-9a-f]{64}\.Commit:[0-9a-f]{40}"
    r"|https?://[\w.:/-]{1,100}?/sha256/[0-9a-f]{64}"
)
GONE = "\0"  # in the place of each character of furniture, so that the rest stay where they were


def blanked(text: str) -> str:
    """Pages end with a form feed. A head and its page number may be two lines."""
    for find in (_line_numbers, *[_running_heads] * 2, _lines_inside_a_citation):
        pieces, position = [], 0
        for start, end in sorted(set(find(text.replace(GONE, " ")))):
            pieces += [text[position:start], GONE * (end - max(start, position))]
            position = max(end, position)
        text = "".join([*pieces, text[position:]])
    return text


def _line_numbers(text: str) -> Iterator[Span]:
    """Numbers that count up, by ones or by fives, at the start or the end of nearby lines."""
    awaited: dict[tuple[int, int], tuple[int, list[Span]]] = {}  # by step and next number
    runs: list[list[Span]] = []
    for place, line in enumerate(_LINE.finditer(text)):
        for printed in _OUTER_NUMBER.finditer(line[0]):
            start, end = printed.span(printed.lastindex or 0)
            number = int(line[0][start:end])
            for step in (1, 5) if number % 5 == 0 else (1,):
                last, run = awaited.pop((step, number), (place, []))
                if not run or place - last > _MOST_SKIPPED:
                    runs.append(run := [])
                run.append((line.start() + start, line.start() + end))
                awaited[step, number + step] = place, run
    return (span for run in runs if len(run) >= _LEAST_RUN for span in run)


def _running_heads(text: str) -> Iterator[Span]:
    """A page's outer lines that are a number, or that another page has too, but for numbers."""
    pages = _pages(text)
    outer = [line for lines in pages for line in {*lines[:1], *lines[-1:]}] if pages[1:] else []
    shapes = {
        (start, end): re.sub(r"\b[0-9]{1,4}\b|\s", "", text[start:end]) for start, end in outer
    }
    times = Counter(shapes.values())
    for span, shape in shapes.items():
        is_a_citation = re.search("sha256|[0-9a-f]{8}|Value:|(mean|median)of", shape)
        if not shape or (times[shape] > 1 and len(shape) > 8 and not is_a_citation):
            yield span


def _lines_inside_a_citation(text: str) -> Iterator[Span]:
    """The fewest lines at a page break without which a citation is whole again."""
    for before, after in pairwise(_pages(text)):
        for foot, head in sorted(product(range(_EDGE + 1), repeat=2), key=sum):
            if foot < len(before) and head < len(after):
                end, start = before[-foot - 1][1], after[head][0]
                if _is_one_citation(text[max(end - _NEAR, 0) : end], text[start : start + _NEAR]):
                    yield from (*before[len(before) - foot :], *after[:head])
                    break


def _is_one_citation(before: str, after: str) -> bool:
    before, after = (re.sub(r"(?<=Com)-|(?<=Di)-|\s", "", side) for side in (before, after))
    starts = (match.start() for match in re.finditer("Value:|Digest:|http", before))
    whole = (_WHOLE.match(before + after, start) for start in starts)
    return any(match and match.end() > len(before) for match in whole)


def _pages(text: str) -> list[list[Span]]:
    """The lines of each."""
    pages = re.finditer(r"[^\f]+", text)
    return [[line.span() for line in _LINE.finditer(text, *page.span())] for page in pages]
