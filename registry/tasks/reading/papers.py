"""Finds the citations and the linked numbers in a user's file: a text of any kind, or a PDF."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from registry.adapters import pdf
from registry.format.documents import MAX_INPUT
from registry.format.errors import BadInput
from registry.format.text import decode
from registry.rules.citing.claims import is_claim
from registry.rules.citing.links import Link, links, unread_links
from registry.rules.citing.mentions import Mention, mentions


def mentions_in(data: bytes, name: str) -> list[Mention]:
    if len(data) > MAX_INPUT:
        raise BadInput(f"{name} is over the limit of {MAX_INPUT >> 20} MiB. Split it.")
    if pdf.is_pdf(data):
        return _in_pdf(pdf.read(data, name))
    if data.startswith((b"%PDF", b"PK\x03\x04")) or name.lower().endswith(".pdf"):
        raise BadInput(f"{name} is neither text nor a whole PDF. Check its PDF, or its source.")
    try:
        return _in_text(decode(data, name))
    except BadInput:  # many a .bib is Latin-1, in which all that is checked reads the same
        return _in_text(decode(data.decode("latin-1").encode(), name))


def _in_text(source: str) -> list[Mention]:
    """Claims are taken out first, so that their links are not reported twice."""
    claims, rest = [], []
    position, line = 0, 1
    found = links(source)
    for placed in sorted([*found, *unread_links(source, found)], key=lambda one: one.start):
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
    texts = [f"{_without_linked_values(page)}\n\f" for page in pages]
    first_lines = list(accumulate((text.count("\n") for text in texts), initial=1))
    found = [
        replace(mention, page=min(bisect_right(first_lines, mention.line), len(pages)))
        for mention in mentions("".join(texts))
    ]
    named = {name for mention in found for name in (*mention.links, *mention.digests)}
    for number, page in enumerate(pages, start=1):
        for link in filter(None, map(_to_a_record, page.links)):
            claim = link if is_claim(link) else None
            if claim or link.name not in named:
                found.append(
                    Mention(first_lines[number - 1], links=(link.name,), claim=claim, page=number)
                )
                named.add(link.name)
    return sorted(found, key=lambda mention: mention.page or 0)


def _without_linked_values(page: pdf.PdfPage) -> str:
    """A claim such as `10.0 ms, mean of 100` would also pass for a citation with no digest."""
    text = page.text
    for link in page.links:
        if re.search("(mean|median) of", link.text) and _to_a_record(link):
            text = text.replace(link.text, " a claim " + "\n" * link.text.count("\n"), 1)
    return text


def _to_a_record(link: pdf.PdfLink) -> Link | None:
    text, before, after = map(_as_read, (link.text, link.before, link.after))
    return Link.to(link.url, text, before=before, after=after)


def _as_read(text: str) -> str:
    return unicodedata.normalize("NFKC", re.sub("[⁰¹²³⁴-⁹]", "^", text))
