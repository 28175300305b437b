"""Rule 5: `cite --check` fails closed."""
# ruff: noqa: E501 (a layout is clearest on one line)

import json
import re
import subprocess
import textwrap
from types import SimpleNamespace

import pytest

from registry.format.paths import hex_of
from tests.support import needs


def outcomes(reg, text):
    checked = reg.cli("cite", "--check", "-", "--json", stdin=text.encode())
    return [citation["outcome"] for citation in checked.json["citations"]]


@pytest.fixture(scope="module")
def cited(tmp_path_factory, _empty):
    """A registry with a public address. No test may change it."""
    reg = _empty.copy(tmp_path_factory.mktemp("cited") / "registry")
    reg.edit("records/registry.json", '"baseUrl": null', '"baseUrl": "https://timings.example.org"')

    def run(mean):
        latency = {"mean": mean, "confidence95": [mean - 20, mean + 20]}
        timing = {"primaryStatistic": "mean", "samples": 100, "latencyNs": latency}
        return reg.run(title=f"Gemm × {mean} · eager", fields={"timing": timing})

    runs = [run(10_740 + 100 * number) for number in range(30)]
    commit = reg.commit()

    def text(form, *numbers):
        digests = (runs[number].digest for number in numbers or [0])
        return reg.cli("cite", *digests, "--format", form).ok.out

    names = [hex_of(one.digest) for one in runs]
    return SimpleNamespace(reg=reg, commit=commit, text=text, names=names, name=names[0])


VALUE = "10.74 µs ± 0.02, mean of 100"
# Each has {value}, {digest}, {commit} and {link}, as an author or a tool might leave them.
LAYOUTS = {
    "our text": "Value: {value}. Digest: sha256:{digest}. Commit: {commit}. {link} (accessed 2026-12-25).",
    "texttt": r"\url{{{link}}}. Value: {value}. Digest: \texttt{{sha256:{digest}}}. Commit: \texttt{{{commit}}}.",
    "bold labels": "**Value:** {value}. **Digest:** `sha256:{digest}`. **Commit:** `{commit}`. <{link}>",
    "a list": "- Digest: sha256:{digest}\n- Value: {value}\n- Commit: {commit}\n- [link]({link})",
    "the value last": "{link}, 2026. Commit: {commit}. Digest: sha256:{digest}. Value: {value}.",
    "HTML": '<p><b>Value:</b> {value}. Digest: <code>sha256:{digest}</code>. Commit: <code>{commit}</code>. <a href="{link}">link</a></p>',
    "one-line BibTeX": "@misc{{k, url = {{{link}}}, title = {{T}}, year = 2026, note = {{Value: {value}. Digest: sha256:{digest}. Commit: {commit}.}}}}",
    "indented CSL-JSON": '[\n  {{\n    "URL": "{link}",\n    "author": [\n      {{\n        "literal": "A"\n      }}\n    ],\n    "id": "k",\n    "note": "Value: {value}. Digest: sha256:{digest}. Commit: {commit}."\n  }}\n]',
    "RIS": "TY  - DATA\nUR  - {link}\nTI  - T\nN1  - Value: {value}.\nN1  - Digest: sha256:{digest}. Commit: {commit}.\nER  - ",
}  # fmt: skip


def parts_of(cited):
    link = f"https://timings.example.org/sha256/{cited.name}"
    return {"value": VALUE, "digest": cited.name, "commit": cited.commit, "link": link}


def alterations(cited):
    """Each is (part, what it becomes, the outcome)."""
    name, commit, link = cited.name, cited.commit, parts_of(cited)["link"]
    return [
        ("value", VALUE.replace("10.74", "1.074"), "value_altered"),
        ("value", VALUE.replace("µs", "ns"), "value_altered"),
        ("value", VALUE.replace("0.02", "0.01"), "value_altered"),
        ("value", VALUE.replace("mean", "median"), "value_altered"),
        ("value", VALUE + "0", "value_altered"),
        ("value", "1.074 µs", "value_altered"),
        ("value", VALUE.replace("10.74", "l0.74"), "unreadable"),
        ("commit", "0" * 40, "commit_not_in_history"),
        ("commit", f"{commit[:20]}O{commit[21:]}", "unreadable"),
        ("digest", cited.names[1], "link_and_digest_disagree"),
        ("digest", f"{name[:30]}O{name[31:]}", "unreadable"),
        ("digest", f"{name[:30]}\u0430{name[31:]}", "unreadable"),
        ("link", link.replace(name, cited.names[1]), "link_and_digest_disagree"),
        ("link", link.replace(name, f"{name[:30]}O{name[31:]}"), "unreadable"),
        ("link", link.replace(name, f"{name[:30]}-{name[31:]}"), "unreadable"),
        ("link", link.replace("sha256", "sha265"), "unreadable"),
        ("link", link.replace("example.org", "example.net"), "link_not_to_this_registry"),
    ]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_an_honest_citation_is_fine_and_each_alteration_is_named(cited, layout):
    parts = parts_of(cited)
    assert outcomes(cited.reg, layout.format(**parts)) == ["fine"]
    for part, altered, outcome in alterations(cited):
        found = outcomes(cited.reg, layout.format(**parts | {part: altered}))
        assert outcome in found and "fine" not in found[:1], (altered, found)


@pytest.mark.parametrize(
    "spelled",
    [r"$\mu$s \(\pm\)", r"{\textmu}s {\textbackslash}pm", "&micro;s &plusmn;", "us +/-", "μs\n±"],
)
def test_a_value_is_the_same_however_a_tool_respelled_it(cited, spelled):
    text = LAYOUTS["one-line BibTeX"].format(**parts_of(cited)).replace("µs ±", spelled)
    assert outcomes(cited.reg, text) == ["fine"]
    assert outcomes(cited.reg, text.replace("10.74", "10.75")) == ["value_altered"]


def test_a_ligature_in_a_digest_hides_no_altered_value(cited):
    number = next(n for n, name in enumerate(cited.names) if "ff" in name)
    text = re.sub(
        r"sha256:\w+", lambda name: name[0].replace("ff", "\ufb00"), cited.text("text", number)
    )
    assert outcomes(cited.reg, text) == ["fine"]
    assert outcomes(cited.reg, text.replace("Value: 1", "Value: ")) == ["value_altered"]


@pytest.mark.parametrize(("between", "outcome"), [("\n7\n\n\f", "fine"), ("\n7\n\n", "unreadable")])
def test_a_page_number_inside_a_value_is_no_accusation(cited, between, outcome):
    assert outcomes(cited.reg, cited.text("text").replace("of 100", f"of{between}100")) == [outcome]


@pytest.mark.parametrize(
    ("pattern", "replacement", "outcome"),
    [
        (r"Digest: \S+ Commit: \S+ ", "", "fine"),
        (r"(sha256:\w{12})\w+", r"\1…", "fine"),
        ("Value: ", "", "fine"),
        (r" Digest: .*", "", "unreadable"),
    ],
)
def test_a_value_is_still_read_when_the_rest_is_cut(cited, pattern, replacement, outcome):
    text = re.sub(pattern, replacement, cited.text("text"))
    assert outcomes(cited.reg, text) == [outcome]
    assert outcomes(cited.reg, text.replace("10.74", "1.074")) != ["fine"]


def test_a_second_value_is_checked_too(cited):
    twice = cited.text("text").replace(" https", " Value: 1 µs. https")
    assert "value_altered" in outcomes(cited.reg, twice)


def test_an_entry_that_cannot_be_parsed_is_not_passed_over(cited):
    assert outcomes(cited.reg, cited.text("bibtex").replace("},\n", "}\n", 1)) == ["unreadable"]


def test_words_that_only_resemble_our_labels_are_no_citation(cited):
    text = "Value: 3 points. The digest: a summary. Commit: abcdef1. See /sha256/<hex>."
    assert outcomes(cited.reg, text) == []


@pytest.mark.parametrize("width", range(28, 100, 9))
def test_no_wrapping_changes_an_outcome(cited, width):
    text = textwrap.fill(cited.text("text", 0, 1, 2), width)
    assert outcomes(cited.reg, text) == ["fine"] * 3


@pytest.mark.parametrize("form", ["bibtex", "csl-json", "ris", "text"])
def test_several_records_are_cited_at_once(cited, form):
    text = cited.text(form, 0, 1, 0)
    assert outcomes(cited.reg, text) == ["fine", "fine"]
    assert form != "csl-json" or len(json.loads(text)) == 2
    assert "±" in text  # Zotero does not know $\pm$, and escapes it on the way out


def test_the_line_for_a_run_that_did_not_pass_says_so(reg, run):
    failed = reg.rerun(run, status="incorrect_numerical").run
    reg.commit()
    text = reg.cli("cite", failed.digest).ok.out
    assert "Status: did not pass" in text
    assert "did not pass" in reg.cli("cite", "--check", "-", stdin=text.encode()).ok.out


def test_strict_fails_on_a_file_with_no_citation(cited, tmp_path):
    (tmp_path / "a.bib").write_text(cited.text("bibtex"))
    (tmp_path / "b.bib").write_text("Nothing.")
    files = [tmp_path / "a.bib", tmp_path / "b.bib"]
    assert cited.reg.cli("cite", "--check", *files).code == 0
    strict = cited.reg.cli("cite", "--check", "--strict", *files)
    assert (strict.code, "b.bib: no citation" in strict.out) == (1, True)


STYLES = {
    "plain": r"\usepackage{url}",
    "plainnat": r"\usepackage[numbers]{natbib}\usepackage{hyperref}",
}


def typeset(folder, bibtex, style, *options):
    """The text of a two-column bibliography, and LaTeX's log."""
    (folder / "refs.bib").write_text(bibtex)
    (folder / "paper.tex").write_text(
        rf"\documentclass[twocolumn]{{article}}{STYLES[style]}"
        r"\begin{document}\nocite{*}"
        rf"\bibliographystyle{{{style}}}\bibliography{{refs}}\end{{document}}"
    )
    latex = [needs.program("pdflatex"), "-halt-on-error", "-interaction=batchmode", "paper"]
    extract = [needs.program("pdftotext"), *options, "paper.pdf"]
    for command in (latex, [needs.program("bibtex"), "paper"], latex, latex, extract):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / "paper.txt").read_text(), (folder / "paper.log").read_text("latin-1")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("count", "options"), [(3, []), (26, ["-raw"])])
def test_citations_fit_their_column_and_come_back_from_the_pdf_as_fine(
    cited, tmp_path, style, count, options
):
    """Without -raw, pdftotext guesses the order of two columns' lines, and often wrongly."""
    text, log = typeset(tmp_path, cited.text("bibtex", *range(count)), style, *options)
    assert "Overfull" not in log
    assert outcomes(cited.reg, text) == ["fine"] * count


@pytest.mark.parametrize("style", STYLES)
def test_each_single_alteration_is_caught_in_the_pdfs_text(cited, tmp_path, style):
    """One character of each part, in turn, is changed in what pdftotext gives."""
    text, _ = typeset(tmp_path, cited.text("bibtex"), style)
    parts = parts_of(cited)
    patterns = (r"\s*".join(map(re.escape, part.replace(" ", ""))) for part in parts.values())
    spans = [found.span() for pattern in patterns for found in re.finditer(pattern, text)]
    assert len(spans) >= 5
    for place in {place for span in spans for place in range(*span) if text[place].isalnum()}:
        for other in "7O" if text[place] != "7" else "3":
            altered = text[:place] + other + text[place + 1 :]
            same = altered.lower() == text.lower()
            assert same or set(outcomes(cited.reg, altered)) - {"fine"}, altered


def test_a_page_break_in_a_digest_is_mended_though_the_link_broke_at_the_same_digit(cited):
    text = cited.text("text", 0)
    start = re.search("sha256:([0-9a-f]{34})", text)[1]
    text = text.replace(f"/{start}", f"/{start}\n").replace(f":{start}", f":{start}\n2\n\f")
    assert outcomes(cited.reg, text.replace("Commit", "Com-\nmit")) == ["fine"]
