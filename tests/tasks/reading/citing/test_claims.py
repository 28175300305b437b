"""Numbers that link to a record, in each kind of file."""

import csv
import io
import re
from types import SimpleNamespace

import pypdfium2
import pytest
from markdown_it import MarkdownIt

from registry.adapters import pdf
from tests.support.builder import MS, new_key
from tests.support.papers import typeset
from tests.support.web import client_of, link

LABELS = ["a_b & 5% #1", "back\\slash/é~", "=1+1", "[x] | `y` <b>"]


def href(text, url):
    return re.sub("[#%]", r"\\\g<0>", f"\\href{{{url}}}{{{text}}}")


FORMS = {
    "latex": href,
    "markdown": lambda text, url: f"[{text}]({url})",
    "reference": lambda text, url: f"[{text}][r]\n\n[r]: {url}",
    "html": lambda text, url: f'<a class="n" href="{url}"><b>{text}</b></a>',
}


@pytest.fixture(scope="module")
def paper(_empty, tmp_path_factory):
    reg = _empty.copy(tmp_path_factory.mktemp("claims") / "registry")
    entries = [
        reg.entry(label, 10_740, 21_480 * n, group=label) for n, label in enumerate(LABELS[:3], 1)
    ]
    entries.append(reg.entry(LABELS[3], status="incorrect_numerical"))
    records = {
        "run": entries[0]["run"],
        "wrong": entries[3]["run"],
        "paired": reg.paired(new_key(), slow=2088 * MS).run,
        "study": reg.study(*entries, title=LABELS[0]),
    }
    reg.commit()
    urls = {name: f"https://r.example{link(record)}" for name, record in records.items()}
    return SimpleNamespace(reg=reg, urls=urls, study=records["study"].digest)


def checked(paper, data):
    return paper.reg.cli("cite", "--check", "-", "--json", stdin=data).json


CLAIMS = [
    ("10.74 µs", "{run}", "fine"),
    ("0.011 ms", "{run}#value", "fine"),
    ("10,740 ns", "{run}", "fine"),
    ("10,7 us", "{run}", "fine"),
    ("1.074e-5", "{run}#value/s", "fine"),
    ("1.074 µs, 2088×", "{run}", "value_altered"),
    ("76%", "{study}", "value_altered"),
    ("10.70 µs", "{run}", "value_altered"),
    ("10.74", "{run}#value/ms", "value_altered"),
    ("10.74 µs ± 0.01", "{run}", "value_altered"),
    ("10.74", "{run}", "unreadable"),
    ("10.74", "{run}#value", "unreadable"),
    ("2×", "{run}", "value_altered"),
    ("1.0 ms, 2088x", "{paired}", "fine"),
    ("2000×", "{paired}#speedup", "value_altered"),
    ("2088× slower", "{paired}", "value_altered"),
    ("50×", "{wrong}", "value_altered"),
    ("1.00 ms", "{wrong}", "value_altered"),
    ("3.63×", "{study}", "fine"),
    ("75%", "{study}", "fine"),
    ("0.5", "{study}#fast_2", "fine"),
    ("2 of 4", "{study}#fast_2", "fine"),
    ("2 of 3", "{study}#fast_2", "value_altered"),
    ("75%", "{study}#fast_2", "value_altered"),
    ("6.00×", "{study}#group/%3D1%2B1/geomean", "fine"),
    ("6.00×", "{study}#entry/=1+1/speedup", "fine"),
    ("3.63×", "{study}#geomaen", "unreadable"),
    ("3.63×", "{study}#group/none/geomean", "unreadable"),
    ("3.63%", "{study}#geomean", "unreadable"),
    ("mean of 14.00×", "{study}#entry/=1+1/speedup", "value_altered"),
    ("geometric mean of 3.63×", "{study}#geomean", "fine"),
    ("10.74 µs, mean of 100", "{run}", "fine"),
    ("10.74 µs (median of 999)", "{run}", "value_altered"),
    ("50-fold", "{wrong}", "value_altered"),
    ("×50", "{paired}", "value_altered"),
    ("1.074 µs/iter", "{run}", "value_altered"),
    ("10.74 millisecond", "{run}#value/us", "value_altered"),
    ("4 of 4 kernels", "{study}", "value_altered"),
    ("3 out of 4", "{study}#correct", "fine"),
    ("2088 million×", "{paired}#speedup", "unreadable"),
    ("2088× faster, never slower", "{paired}", "fine"),
    ("2088× Slowdown", "{paired}", "value_altered"),
    ("Conv 3", "{run}", "fine"),
]


@pytest.mark.parametrize("form", FORMS)
def test_a_claim_is_fine_only_if_the_true_value_rounds_to_it(paper, form):
    for text, url, outcome in CLAIMS:
        found = checked(paper, FORMS[form](text, url.format(**paper.urls)).encode())["citations"]
        assert found[0]["outcome"] == outcome, (text, url, found)


def test_the_same_claims_get_the_same_outcomes_in_a_pdf(paper, tmp_path):
    lines = [href(text, url.format(**paper.urls)) for text, url, _ in CLAIMS[:-1]]
    body = (
        " and\n\n".join(lines)
        .replace("µ", r"$\mu$")
        .replace("×", r"$\times$")
        .replace("±", r"$\pm$")
    )
    found = checked(paper, typeset(tmp_path, body).read_bytes())["citations"]
    assert [one["outcome"] for one in found] == [outcome for _, _, outcome in CLAIMS[:-1]]


@pytest.mark.parametrize(
    ("before", "text", "after", "outcome"),
    [
        ("1", "10.74", "", "unreadable"),
        ("", "10.7", "9", "unreadable"),
        ("", "10.74", "$\\cdot10^3$", "unreadable"),
        ("", "10.74", "\nns", "value_altered"),
        ("", "10.74", " ns", "value_altered"),
    ],
)
def test_what_stands_beside_a_link_cannot_change_its_number(
    paper, tmp_path, before, text, after, outcome
):
    source = f"It takes {before}{href(text, paper.urls['run'] + '#value/us')}{after} here."
    for data in (source.encode(), typeset(tmp_path, source).read_bytes()):
        assert [one["outcome"] for one in checked(paper, data)["citations"]] == [outcome]


def test_labels_stay_text_and_every_number_checks_in_each_format(paper, tmp_path):
    def written(form):
        return paper.reg.cli("report", paper.study, "--format", form, "--entries").ok.out

    for form in ("markdown", "latex", "macros"):
        found = checked(paper, written(form).encode())
        ends_of_intervals = 2 * 10 if form == "macros" else 0
        assert found["status"] == "valid", form
        assert found["numbersChecked"] == 4 * 11 + 6 + ends_of_intervals, form
    rendered = MarkdownIt("gfm-like", {"linkify": False}).render(written("markdown"))
    assert "<code>[x] | `y` &lt;b&gt;</code>" in rendered
    assert [
        row["label"].removeprefix("'") for row in csv.DictReader(io.StringIO(written("csv")))
    ] == LABELS
    assert "\n=" not in written("csv")
    prose = r"\study{geomean} and \study{entry/1-1+3/speedup}."
    file = typeset(tmp_path, f"{written('macros')}{prose}\n\n\\tiny {written('latex')}")
    found = checked(paper, file.read_bytes())
    assert (found["status"], found["numbersChecked"]) == ("valid", 4 * 11 + 6 + 2)
    text = pypdfium2.PdfDocument(file)[0].get_textpage().get_text_range()
    assert "& 5% #1" in text and "back\\slash/" in text
    page = client_of(paper.reg).get(link(paper.study)).text
    assert all(
        f'id="{url}"' in page
        for url in re.findall(r"#([^)]+)\)", written("markdown"))
        if "/" in url and " " not in url
    )


def test_a_digit_that_is_changed_only_in_the_pdf_is_caught_with_its_page(paper, tmp_path):
    file = typeset(tmp_path, "First.\\newpage " + href("10740 ns", paper.urls["run"]))
    assert "Checked 1 linked number" in paper.reg.cli("cite", "--check", file).ok.out
    file.write_bytes(file.read_bytes().replace(b"(10740)", b"(10140)"))
    refused = paper.reg.cli("cite", "--check", file)
    assert (
        refused.code == 1
        and "page 2: value altered" in refused.out
        and "is 10740 ns" in refused.out
    )


def test_a_damaged_encrypted_or_oversized_pdf_is_refused(paper, tmp_path):
    whole = typeset(tmp_path, "Text.").read_bytes()
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%b)/U(%b)>>" % (b"o" * 32, b"u" * 32)
    long, blank = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(pdf.MAX_PAGES + 1):
        long.new_page(10, 10)
    long.save(blank)
    files = {
        "cut short": whole[:-200],
        "damaged": whole[:2000] + whole[2500:],
        "encrypted": whole.replace(b"trailer\n<<", b"trailer\n<<" + lock),
        "1,000 pages": blank.getvalue(),
        "32 MiB": whole + bytes(32 << 20),
    }
    for reason, data in files.items():
        (tmp_path / "bad.pdf").write_bytes(data)
        refused = paper.reg.cli("cite", "--check", tmp_path / "bad.pdf")
        assert refused.code == 1 and reason in refused.err and "bad.pdf" in refused.err


@pytest.mark.parametrize(
    "markup",
    [
        "\\href{{{url}}}%\n{{50x}}",
        "[[50×]]({url})",
        "[50×][r]: wow\n\n[r]: {url}",
        "[50×][r]\n\n> [r]: {url}",
        '<a title="a>b" href="{url}">50×</a>',
        '5<span class="a-very-long-class-name-here"><a href="{url}">2088×</a></span>',
        "[2088 t\u0131mes, 50 T\u0130MES]({url})",
    ],
)
def test_a_wrong_number_in_unusual_markup_is_never_fine(paper, markup):
    text = markup.format(url=paper.urls["paired"] + "#speedup")
    assert checked(paper, text.encode())["status"] == "invalid"
