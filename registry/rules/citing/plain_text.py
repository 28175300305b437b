"""Text as a reader sees it: without its LaTeX, HTML or Markdown, and with each line where it was.

A file's type is not trusted, and a citation may be a fragment, so all three are undone in any text.
Nothing is dropped for being in a comment or an argument: only markup itself goes.
"""

import html
import re
import unicodedata
from functools import cache

from pylatexenc.latex2text import get_default_latex_context_db

UNKNOWN = "\ufffd"  # stands for what could print as anything
_SYMBOLS = get_default_latex_context_db()
_NO_INK = ("allowbreak", "linebreak", "newline", "newblock", "protect", "relax", "tt", "ttfamily")
_SPELLED = dict.fromkeys((*_NO_INK, "-", "!", "(", ")"), "") | {"\\": " ", "/": "/", "%": "%"}
_SPELLED |= dict.fromkeys((",", ";", ":", " ", "thinspace"), " ")
_MACRO = re.compile(r"\\(?:hspace\{0pt\}|(?P<name>[A-Za-z]+|[^\n])(?P<argument>\{(?!\}))?)")
_ATTRIBUTE = r"""\s++[\w:-]++(?:=(?:"([^"<]*+)"|'([^'<]*+)'|([^\s"'<>]++)))?+"""
_TAG = re.compile(rf"</?([A-Za-z][A-Za-z0-9]*+)(?:{_ATTRIBUTE})*+\s*+/?>")
_INLINE = ("a", "b", "i", "u", "em", "tt", "wbr", "code", "span", "strong", "small", "mark")
_LINE_PREFIX = re.compile(r"(?m)^[ \t]*+[>%#][ \t>%#]*+|[%\\][ \t]*+$")
# Macros whose first arguments are colours, lengths or counts, and so print nothing.
_ARGUMENT = r"(?:\[[^\]\n]{0,60}+\])?+\{[^{}\n]{0,80}+\}"
_SETTINGS = re.compile(
    r"\\(?:(?:text|cell|row|column)?color|colorbox|[hv]space\*?|raisebox|scalebox|rotatebox)"
    rf"{_ARGUMENT}|\\(?:fcolorbox|multicolumn|multirow|resizebox|fontsize)(?:{_ARGUMENT}){{2}}"
)
# Dropping or flattening these would join digits that a reader sees apart.
_INSIDE_A_NUMBER = re.compile("(?<=[0-9.])(?:[*`]++(?=[0-9])|[⁰¹²³⁴-⁹₀-₉]++(?=[0-9]|[.][0-9]))")
_HIDING = re.compile(r"\shidden\b|display\s*:\s*none", re.IGNORECASE)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff{}$*`]")


def plain(text: str) -> str:
    text = _TAG.sub(_without_tag, _SETTINGS.sub("", text))
    text = "\n".join(html.unescape(line).replace("\n", " ") for line in text.split("\n"))
    # A reference manager that does not know a macro escapes its backslash on the way out.
    text = re.sub(r"\{\\textbackslash\}|\\textbackslash(?:\{\}| ?)", r"\\", text)
    text = _MACRO.sub(_without_macro, _LINE_PREFIX.sub("", text).replace("}{", "} ({"))
    text = _INSIDE_A_NUMBER.sub(UNKNOWN, text)
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("~", " ")


def _without_tag(tag: re.Match[str]) -> str:
    """A link's address comes before its text, and is joined to it as in `address (text`."""
    values = ("".join(groups) for groups in re.findall(_ATTRIBUTE, tag[0]))
    kept = "".join(f" {value} (" for value in values if re.search("sha256|[0-9a-f]{8}", value))
    kept = kept or (UNKNOWN if _HIDING.search(tag[0]) else "")
    kept = kept or ("" if tag[1].lower() in _INLINE else " ")
    return kept + "\n" * (tag[0].count("\n") - kept.count("\n"))


def _without_macro(macro: re.Match[str]) -> str:
    symbol = _symbol(macro["name"]) if macro["name"] else ""
    if symbol is not None:
        return symbol
    only_styles = macro["argument"] and "phantom" not in macro["name"]
    return "" if only_styles else UNKNOWN


@cache
def _symbol(name: str) -> str | None:
    if name in _SPELLED:
        return _SPELLED[name]
    known = _SYMBOLS.get_macro_spec(name)
    printed = known.simplify_repl if known else None
    is_symbol = isinstance(printed, str) and printed and "%" not in printed
    return str(printed).replace("\n", " ") if is_symbol else None
