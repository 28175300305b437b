"""The links in LaTeX, Markdown or HTML that lead to a record, with the text that each is on."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from registry.rules.citing.addresses import in_the_sites_form
from registry.rules.citing.plain_text import plain
from registry.rules.citing.quantities import Quantity

_CONTEXT = 300  # characters of markup
_SKIPPED = r"(?:\s|%[^\n]{0,200}+\n){0,200}+"
_BRACED = r"(?:[^{}\\]|\\.|\{(?:[^{}\\]|\\.|\{[^{}]{0,200}+\}){0,200}+\}){0,400}+"
_BRACKETED = r"\[(?P<text>(?:[^\[\]\\]|\\.|\[[^\[\]]{0,40}+\]){1,400}+)\]"
_FORMS = [
    rf"\\href\s*+(?:\[[^\]]{{0,200}}+\]\s*+)?\{{(?P<url>[^{{}}]{{1,4000}}+)\}}"
    rf"{_SKIPPED}\{{(?P<text>{_BRACED})\}}",
    rf"""{_BRACKETED}\(\s*+<?(?P<url>[^\s()<>]{{1,4000}}+)>?(?:\s++["'][^\n)]{{0,400}}+)?\s*+\)""",
    r"""(?i)<a\s[^<>]{0,400}?(?<![\w-])href\s*+=\s*+["']?(?P<url>[^\s"'<>]{1,4000}+)[^<>]{0,400}+>"""
    r"(?P<text>.{0,600}?)</a\s*+>",
]
_BY_REFERENCE = re.compile(
    rf"{_BRACKETED}(?:\[(?P<name>[^\[\]]{{0,200}}+)\])?(?!\(|:[ \t]*+<?http)"
)
_DEFINITION = re.compile(r"(?m)^ {0,3}\[([^\[\]]{1,200}+)\]:[ \t]*+<?([^\s<>]{1,4000}+)")
# Also as an editor may have mangled it, so that such a link is not passed over.
_WITH_A_FRAGMENT = re.compile(
    r"(?<![\w:/.-])[\w:/.-]{0,600}?sha256(?:[/:]|%2[Ff]|%3[Aa])(?P<hex>[0-9a-fA-F]{8,64}+)"
    r"(?:/?\\?(?:#|%23)|/|%2[Ff])(?P<fragment>[\w%/.=+@\\-]*\w)"
)
RAISED = "^"  # what follows is a footnote's mark, or an exponent
_RAISED = re.compile(
    r"\A[\s$}]{0,4}(?:\\(?:footnote|textsuperscript|tnote|thanks)|<sup|\[?\^|[⁰¹²³⁴-⁹])"
)
_TO_A_RECORD = re.compile(
    r"[^#?]*?/(?:sha256/(?P<hex>[0-9a-f]{8,64})(?:\.json|/|/index\.html)?"
    r"|(?:serving-)?runs/(?P<upstream>[0-9a-f-]{36}))(?:\?[^#]*)?(?:#(?P<fragment>.*))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Link:
    """Its texts are as a reader sees them."""

    name: str  # hex, or an upstream id
    fragment: str
    text: str
    before: str = ""  # a little of what stands beside it
    after: str = ""

    @classmethod
    def to(cls, url: str, text: str, *, before: str, after: str) -> "Link | None":
        """None unless the address is a record's."""
        match = _TO_A_RECORD.fullmatch(in_the_sites_form(url.strip()))
        if match is None:
            return None
        name = (match["hex"] or match["upstream"]).lower()
        return cls(name, match["fragment"] or "", text, before, after)


@dataclass(frozen=True)
class PlacedLink:
    link: Link
    start: int
    end: int


def links(source: str) -> list[PlacedLink]:
    linked = []
    for match, url in _with_addresses(source):
        start, end = match.span()
        link = Link.to(
            re.sub(r"\\([#%&_~])", r"\1", html.unescape(url)),
            _as_read(match["text"]),
            before=_as_read(source[max(start - _CONTEXT, 0) : start]),
            after=_as_read(_RAISED.sub(RAISED, source[end : end + _CONTEXT])),
        )
        if link:
            linked.append(PlacedLink(link, start, end))
    return sorted(linked, key=lambda placed: placed.start)


def unread_links(source: str, readable: list[PlacedLink]) -> Iterator[PlacedLink]:
    """Each address that names a quantity and is in none of those, as a link with no text."""
    defined = {match.start(2) for match in _DEFINITION.finditer(source)}
    used = {(placed.link.name, placed.link.fragment) for placed in readable}
    starts = [placed.start for placed in readable]
    for match in _WITH_A_FRAGMENT.finditer(in_the_sites_form(source)):
        link = Link(match["hex"].lower(), match["fragment"].replace("\\", ""), text="")
        last = bisect_right(starts, match.start())
        is_inside = last and match.start() < readable[last - 1].end
        is_used = match.start() in defined and (link.name, link.fragment) in used
        if Quantity.named_by(link.fragment) and not (is_inside or is_used):
            yield PlacedLink(link, match.start(), match.end())


def _with_addresses(source: str) -> Iterator[tuple[re.Match[str], str]]:
    for form in _FORMS:
        yield from ((match, match["url"]) for match in re.finditer(form, source, re.DOTALL))
    defined = {name.lower(): url for name, url in reversed(_DEFINITION.findall(source))}
    for match in _BY_REFERENCE.finditer(source) if defined else ():
        if url := defined.get((match["name"] or match["text"]).lower()):
            yield match, url


def _as_read(markup: str) -> str:
    """Cleans text between two guards, since a % or > at a line's edge would pass for markup."""
    return plain(f"|{markup}|")[1:-1].replace("μ s", "μs")  # TeX drops the space in `\\mu s`
