"""Honest papers as they are really typeset are fine, and a changed digit in them is not."""

import re
import subprocess
import zlib

import pytest

from tests.support import needs
from tests.support.papers import typeset
from tests.support.web import link

STYLES = {
    "a running head": r"\documentclass{article}\pagestyle{myheadings}\markright{Under review 2026}",
    "line numbers": r"\documentclass{article}\usepackage{lineno}\linenumbers",
    "acmart": r"\documentclass[sigconf, review]{acmart}\title{Our kernels}",
    "IEEEtran": r"\documentclass[journal]{IEEEtran}\markboth{Vol. 7}{Kernels}\pagestyle{headings}",
}
FILLER = "Some words that fill a line of the paper, and go on to the next one. " * 9


def outcomes(reg, file):
    return [one["outcome"] for one in reg.cli("cite", "--check", file, "--json").json["citations"]]


def in_source(reg, text):
    found = reg.cli("cite", "--check", "-", "--json", stdin=text.encode()).json
    return [one["outcome"] for one in found["citations"]]


def href(name, fragment, text):
    return rf"\href{{http://127.0.0.1:8000/sha256/{name}\#{fragment}}}{{{text}}}"


def broken_paper(real, value, gap, link_gap):
    """A citation and a linked number, each with `gap` inside it."""
    digest, commit = real.show("bdcab920")["digest"], real.git("rev-parse", "HEAD")
    address = f"http://127.0.0.1:8000{link(digest)}"
    return (
        rf"{FILLER} Value: {value}{gap} ms $\pm$ 0.02, mean of 100.\\ Digest: {digest[:40]}\\"
        rf"{digest[40:]}.\\ Commit: {commit[:20]}\\{commit[20:]}.\\ {address[:45]}\\"
        rf"{address[45:70]}{gap} {address[70:]}\par {FILLER} It takes "
        rf"{href('bdcab920', 'value', f'{value}{link_gap} ms')}. {FILLER}"
    )


@pytest.mark.parametrize("gap", [r"\newline", r"\pagebreak[4]\linebreak"], ids=["line", "page"])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("value", "expected"), [("10.0", "fine"), ("10.6", "value_altered")])
def test_a_break_inside_a_citation_or_a_link(real, tmp_path, style, gap, value, expected):
    needs.latex_class(re.search(r"documentclass.*?\{(\w+)", STYLES[style])[1])
    link_gap = r"\newline" if style == "acmart" else gap  # there, pdfTeX itself fails on the other
    paper = typeset(tmp_path, broken_paper(real, value, gap, link_gap), STYLES[style])
    assert outcomes(real, paper) == [expected] * 2
    for options in ([], ["-layout"]) if style in ("a running head", "line numbers") else ():
        subprocess.run([needs.program("pdftotext"), *options, paper], check=True)
        assert outcomes(real, paper.with_suffix(".txt")) == [expected]


@pytest.mark.parametrize(("entries", "expected"), [("250", "fine"), ("251", "value_altered")])
def test_a_count_before_a_footnote_or_a_total_and_a_macro_in_a_formula(
    real, tmp_path, entries, expected
):
    macros = real.cli("report", "d7507abd", "--format=macros").ok.out
    (tmp_path / "macros.tex").write_text(macros.replace("{250}", f"{{{entries}}}"))
    body = (
        r"\input{macros} All \study{entries}\footnote{3 are new.} ran, which is \study{entries} of"
    )
    paper = typeset(tmp_path, rf"{body} 250 problems, and $S=\study{{geomean}}$.")
    assert outcomes(real, paper) == [expected, expected, "fine"]
    count = href("d7507abd", "entries", entries)
    source = rf"{count}\footnote{{3 are new.}} and {count}\footnotemark, or {count} of 300 problems"
    assert in_source(real, source) == [expected] * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (href("d7507abd", "geomean", r"\textcolor{red!40!black}{1.26$\times$}"), "fine"),
        (href("d7507abd", "geomean", r"\textcolor[rgb]{0,0.5,0}{1.36$\times$}"), "value_altered"),
        (r"a & \cellcolor{red!10}" + href("d7507abd", "geomean", "1.26"), "fine"),
        (r"\multicolumn{2}{c}{" + href("d7507abd", "geomean", "1.26") + "}", "fine"),
        (href("bdcab920", "value/ms", r"10.0 $\pm$ 0.02"), "fine"),
        (href("bdcab920", "value/ms", r"10.0 $\pm$ 0.01"), "value_altered"),
        (href("bdcab920", "value/ms", "10") + "$^3$", "unreadable"),
        (href("d7507abd", "", "x20"), "value_altered"),
        (href("d7507abd", "", "20 fold"), "value_altered"),
        (href("bdcab920", "", "0.1-ms"), "value_altered"),
        (href("d7507abd", "geomean", "1.26× (up to20×)"), "unreadable"),
    ],
)
def test_markup_around_a_number(real, text, expected):
    assert in_source(real, text) == [expected]


def test_a_value_that_cannot_be_read_is_not_called_altered(real):
    cited = real.cli("cite", "bdcab920", "--format=text").ok.out
    assert in_source(real, cited.replace("10.0 ms", "10.0\n413 ms")) == ["unreadable"]


def test_a_small_pdf_that_unpacks_to_a_huge_page_is_refused(real, tmp_path):
    content = zlib.compress(b"BT /F 1 Tf (abcdefgh) Tj ET\n" * 1_500_000)
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Resources%s/Contents 4 0 R>>" % font,
        b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(content), content),
    ]
    data, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, text in enumerate(objects, start=1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, text)
    ending = b"trailer<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % len(data)
    (tmp_path / "huge.pdf").write_bytes(data + table + ending)
    refused = real.cli("cite", "--check", tmp_path / "huge.pdf")
    assert (refused.code, "within 200 MiB" in refused.err) == (1, True)
