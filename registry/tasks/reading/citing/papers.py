"""Finds the citations and the linked numbers in a user's file: a text of any kind, or a PDF."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

from registry.adapters import pdf
from registry.format.errors import BadInput
from registry.format.saved.documents import MAX_INPUT
from registry.format.text import decode
from registry.rules.citing.claims import is_claim
from registry.rules.citing.furniture import GONE, blanked
from registry.rules.citing.links import RAISED, Link, links, unread_links
from registry.rules.citing.mentions import Mention, mentions

_CONTEXT = 24  # characters


@dataclass
class _Linked:
    """One link of a PDF, as stretches of the whole text."""

    url: str
    page: int
    spans: list[tuple[int, int]]
    is_before_a_mark: bool


def mentions_in(data: bytes, name: str) -> list[Mention]:
    if len(data) > MAX_INPUT:
        raise BadInput(f"{name} is over the limit of {MAX_INPUT >> 20} MiB. Split it.")
    if pdf.is_pdf(data):
        return _in_pdf(pdf.read(data, name))
    if data.startswith((b"%PDF", b"PK\x03\x04")) or name.lower().endswith(".pdf"):
        raise BadInput(f"{name} is neither text nor a whole PDF. Check its PDF, or its source.")
    return _in_text(decode(data, name))


def _in_text(source: str) -> list[Mention]:
    """Claims are taken out first, so that their links are not reported twice."""
    claims, rest = [], []
    position, line = 0, 1
    if not (linked := links(source)):  # it may be the text of a PDF
        source = blanked(source).replace(GONE, "")
    for placed in sorted([*linked, *unread_links(source, linked)], key=lambda one: one.start):
        if is_claim(placed.link) and placed.start >= position:
            line += source.count("\n", position, placed.start)
            claims.append(Mention(line, links=(placed.link.name,), claim=placed.link))
            breaks = source.count("\n", placed.start, placed.end)
            rest += [source[position : placed.start], " a claim " + "\n" * breaks]
            position, line = placed.end, line + breaks
    others = mentions("".join([*rest, source[position:]]))
    return sorted([*claims, *others], key=lambda mention: mention.line)


def _in_pdf(pages: list[pdf.PdfPage]) -> list[Mention]:
    """The pages are read as one text, since a citation may run over from one to the next."""
    texts = [f"{page.text.replace(GONE, ' ')}\n\f" for page in pages]
    starts = list(accumulate(map(len, texts), initial=0))
    typeset = "".join(texts).replace("\r\n", f"{GONE}\n")
    text = blanked(typeset)
    linked = [(one, _link(one, text, typeset)) for one in _joined(pages, starts, text)]
    # A claim such as `10.0 ms, mean of 100` would also pass for a citation with no digest.
    letters = list(text)
    for one, link in linked:
        for start, end in one.spans if link and re.search("(mean|median) of", link.text) else ():
            letters[start:end] = re.sub(r"\S", "_", text[start:end])
    prose = re.sub(r"\n[ \n]+", "\n", _tidy("".join(letters)))  # a ruler leaves many empty lines
    lines = accumulate((page.count("\n") for page in prose.split("\f")), initial=1)
    first_lines = list(lines)
    cited = [
        replace(mention, page=min(bisect_right(first_lines, mention.line), len(pages)))
        for mention in mentions(prose)
    ]
    named = {name for mention in cited for name in (*mention.links, *mention.digests)}
    for one, link in linked:
        if link and (is_claim(link) or link.name not in named):
            claim, line = link if is_claim(link) else None, first_lines[one.page - 1]
            cited.append(Mention(line, links=(link.name,), claim=claim, page=one.page))
            named.add(link.name)
    return sorted(cited, key=lambda mention: mention.page or 0)


def _joined(pages: list[pdf.PdfPage], starts: list[int], text: str) -> list[_Linked]:
    """Rectangles with one address are one link, if only a line's end or a page's parts them."""
    linked: list[_Linked] = []
    for number, (page, offset) in enumerate(zip(pages, starts, strict=False), start=1):
        for area in page.links:
            span = offset + area.start, offset + area.end
            last = linked[-1] if linked and linked[-1].url == area.url else None
            if last and _goes_on(text, last.spans[-1][1], span[0]):
                last.spans.append(span)
                last.is_before_a_mark = area.is_before_a_mark
            elif area.end or not last:
                linked.append(_Linked(area.url, number, [span], area.is_before_a_mark))
    return linked


def _goes_on(text: str, end: int, start: int) -> bool:
    if not 0 < start - end < 1000:
        return False
    lines = text[end:start].replace(GONE, "").split("\n")
    is_a_break = len(lines) > 1 and not lines[0].strip() and not lines[-1].strip()
    between = [line for line in lines if line.strip()]
    return is_a_break and len(between) <= (4 if "\f" in text[end:start] else 0)


def _link(linked: _Linked, text: str, typeset: str) -> Link | None:
    """pdfTeX lets a link that a page breaks cover the foot and the head too."""
    spans = linked.spans
    if "\f" in text[spans[0][1] : spans[-1][0]]:
        spans = [
            span for span in spans if span in (spans[0], spans[-1]) or not _is_outer(text, span)
        ]
    start, end = spans[0][0], spans[-1][1]
    own, as_typeset = ("\n".join(whole[a:b] for a, b in spans) for whole in (text, typeset))
    before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
    return Link.to(
        linked.url,
        _as_read(own if own.strip(f"{GONE}\n") else as_typeset),
        before=_as_read(before),
        after=RAISED * linked.is_before_a_mark + _as_read(after),
    )


def _is_outer(text: str, span: tuple[int, int]) -> bool:
    """Whether it is the first or the last thing on its page."""
    sides = text[max(span[0] - _CONTEXT, 0) : span[0]][::-1], text[span[1] : span[1] + _CONTEXT]
    return any(side.lstrip(f"{GONE} \n").startswith("\f") for side in sides)


def _as_read(text: str) -> str:
    return unicodedata.normalize("NFKC", re.sub("[⁰¹²³⁴-⁹]", RAISED, _tidy(text)))


def _tidy(text: str) -> str:
    """PDFium has a control character for a hyphen that ends a line."""
    return text.replace(GONE, "").replace("\x02", "-\n").replace("\ufffe", "-\n")
