"""The text and the links of a PDF, through PDFium.

The file is anyone's and the library is native code, so it is read in a process of its own, with
limits on its time and its memory.
"""

import ctypes
import json
import subprocess
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from typing import Any

from registry.format.errors import BadInput

MAX_PAGES, MAX_SECONDS = 1000, 30
MAX_MEMORY, MAX_LETTERS = 200 << 20, 5_000_000
_REFUSED = 3  # the reader's exit code when it has printed why


@dataclass(frozen=True)
class PdfLink:
    """One rectangle. A link that a line or a page breaks has several."""

    url: str
    start: int  # in its page's text
    end: int
    is_before_a_mark: bool  # a raised one, as of a footnote


@dataclass(frozen=True)
class PdfPage:
    text: str
    links: list[PdfLink]


class _Refusal(Exception):
    pass


def is_pdf(data: bytes) -> bool:
    return data.lstrip()[:5] == b"%PDF-"


def read(data: bytes, name: str) -> list[PdfPage]:
    command = [sys.executable, "-P", "-m", __name__]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise BadInput(f"{name} takes over {MAX_SECONDS} s to read. Split it.") from error
    if done.returncode == _REFUSED:
        raise BadInput(f"{name} {done.stdout.decode().strip()}")
    if done.returncode:
        cause = RuntimeError(done.stderr.decode(errors="replace"))
        unread = f"{name} could not be read as a PDF within {MAX_MEMORY >> 20} MiB."
        raise BadInput(f"{unread} Build it again, or split it.") from cause
    return [
        PdfPage(page["text"], [PdfLink(**link) for link in page["links"]])
        for page in json.loads(done.stdout)
    ]


def _pages(data: bytes) -> list[PdfPage]:
    import pypdfium2 as pdfium

    with suppress(ImportError, ValueError):  # Windows has no such limit, and a lower one stays
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    damaged = _Refusal("is damaged or cut short. Build or download it again.")
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise _Refusal("is encrypted. Give a copy with no password.") from error
        raise damaged from error
    # PDFium repairs what it can, and a repaired file may lack pages or links.
    if b"%%EOF" not in data[-1024:] or not pdfium.raw.FPDF_DocumentHasValidCrossReferenceTable(
        document
    ):
        raise damaged
    if len(document) > MAX_PAGES:
        raise _Refusal(f"is over the limit of {MAX_PAGES:,} pages. Split it.")
    pages, letters = [], 0
    for page in document:
        with closing(page):
            pages.append(_page(pdfium.raw, document, page))
        if (letters := letters + len(pages[-1].text)) > MAX_LETTERS:
            raise _Refusal(f"is over the limit of {MAX_LETTERS:,} characters. Split it.")
    if not any(page.text.strip() for page in pages):
        raise _Refusal("has no text, as if it were scanned. Give the PDF that was typeset.")
    return pages


def _page(raw: Any, document: Any, page: Any) -> PdfPage:
    letters = page.get_textpage()
    codes = (raw.FPDFText_GetUnicode(letters, place) for place in range(letters.count_chars()))
    text = "".join(chr(min(code, sys.maxunicode)) for code in codes)
    areas = list(_areas(raw, document, page))
    # Each letter's centre, from the bottom of the page up.
    boxes = (
        (letters.get_charbox(n), n)
        for n, letter in enumerate(text)
        if areas and not letter.isspace()
    )
    centres = sorted(
        ((low + high) / 2, (left + right) / 2, n) for (left, low, right, high), n in boxes
    )
    links = []
    for url, area in areas:
        row = centres[bisect_left(centres, (area.bottom,)) : bisect_right(centres, (area.top,))]
        inside = [place for _, across, place in row if area.left <= across <= area.right]
        start, end = (min(inside), max(inside) + 1) if inside else (0, 0)
        is_marked = bool(inside) and _is_raised_after(letters, text, end)
        links.append(PdfLink(url, start, end, is_marked))
    return PdfPage(text, links)


def _is_raised_after(letters: Any, text: str, end: int) -> bool:
    """Whether the next letter stands close, and its foot is well above that of the last."""
    following = end + len(text[end : end + 3]) - len(text[end : end + 3].lstrip())
    if following >= len(text):
        return False
    _, low, right, high = letters.get_charbox(end - 1)
    next_left, next_low, _, _ = letters.get_charbox(following)
    height = high - low
    is_close = -height < next_left - right < height
    return bool(is_close and text[following].isalnum() and 0.3 * height < next_low - low < height)


def _areas(raw: Any, document: Any, page: Any) -> Iterator[tuple[str, Any]]:
    """The address and the rectangle of each link that leaves the file."""
    position, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, ctypes.byref(position), ctypes.byref(link)):
        action, area = raw.FPDFLink_GetAction(link), raw.FS_RECTF()
        size = raw.FPDFAction_GetURIPath(document, action, None, 0) if action else 0
        if size and raw.FPDFLink_GetAnnotRect(link, area):
            address = ctypes.create_string_buffer(size)
            raw.FPDFAction_GetURIPath(document, action, address, size)
            area.left, area.right = sorted((area.left, area.right))
            area.bottom, area.top = sorted((area.bottom, area.top))
            yield address.value.decode(errors="replace"), area


if __name__ == "__main__":
    try:
        print(json.dumps([asdict(page) for page in _pages(sys.stdin.buffer.read())]))
    except _Refusal as refusal:
        print(refusal)
        sys.exit(_REFUSED)
