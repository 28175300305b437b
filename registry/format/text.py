"""Text from users' files, and text on its way to somewhere that would act on it."""

import codecs
import re
import unicodedata

from registry.format.errors import BadInput

# C0 and C1 controls, line separators, bidirectional overrides, and what UTF-8 or XML cannot hold.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_LATEX = str.maketrans(
    {
        **{char: f"\\{char}" for char in "%&_#$"},
        # An escaped brace still counts for BibTeX, which needs them balanced.
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
    }
)
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, name: str) -> str:
    """The text of a file in UTF-8, or in what its byte order mark names, with any line ending."""
    encoding = next((marked for bom, marked in _BOMS if data.startswith(bom)), "utf-8")
    if encoding == "utf-8" and b"\0" in data[:4]:
        raise BadInput(
            f"{name} starts with zero bytes, so it is not text, or is UTF-16 with no byte order "
            "mark. Save the file as UTF-8."
        )
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{name}, line {line}: byte 0x{data[error.start]:02x} is not valid "
            f"{encoding.upper()}. Save the file as UTF-8."
        ) from error
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """One line, with every control character spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def markdown_code(text: str) -> str:
    """A code span: the one place where forges leave @names, #numbers, links and HTML alone."""
    text = one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def markdown_block(text: str) -> str:
    """A fenced block that no line of the text can close. Tabs become spaces."""
    fence = "`" * (max(map(len, re.findall("``+", text)), default=2) + 1)
    lines = printable_lines(text.expandtabs(4).rstrip("\n"))
    return f"{fence}text\n{lines}\n{fence}"


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def slug(text: str, length: int = 200) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub("[^a-z0-9]+", "-", plain.lower()).strip("-")[:length].rstrip("-") or "unnamed"


def natural(text: str) -> list[tuple[int, str]]:
    """A key that puts `m = 64` before `m = 128`."""
    parts = re.split("([0-9]+)", text.lower())
    return [(len(part) if place % 2 else 0, part) for place, part in enumerate(parts)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def inert_cell(cell: object) -> object:
    """Makes a CSV cell safe.

    A spreadsheet runs a cell that starts with one of these, unless a quote is first.
    """
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
