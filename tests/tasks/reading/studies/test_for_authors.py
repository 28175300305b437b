"""Intervals, pass@k, two studies in pairs, figures, and an archive with a DOI."""

import json
import math
import random
import re
import subprocess
import zipfile
from fractions import Fraction

import numpy as np
import pytest
from ruamel.yaml import YAML

from registry.rules.evidence.metrics import Metrics, Score
from tests.support import needs
from tests.support.builder import MS, Registry, edited
from tests.support.web import client_of, links_in, text_of

DOI = "10.5281/zenodo.1234567"


def evaluation(folder, outcomes):
    """`outcomes` has, by problem, whether each sample is correct; None for one with no kernel."""
    timing = {"mean": 1.0, "std": 0.1, "min": 0.9, "max": 1.1, "num_trials": 10}

    def entry(sample, is_correct):
        about = {"hardware": "NVIDIA L4"} | (
            {"error": "Kernel not found"} if is_correct is None else {}
        )
        timed = timing if is_correct and sample % 2 else {}
        return {
            "sample_id": sample,
            "compiled": is_correct is not None,
            "correctness": bool(is_correct),
            "metadata": about,
            "runtime_stats": timed,
        }

    folder.mkdir()
    results = {
        number: [entry(*one) for one in enumerate(samples)] for number, samples in outcomes.items()
    }
    (folder / "eval_results.json").write_text(json.dumps(results))
    return folder


def by_products(samples, k):
    """The estimator in the form that KernelBench evaluates, as a product in floating point."""
    n, wrong = len(samples), sum(not one for one in samples)
    return 1 - math.prod(1 - min(k, n) / i for i in range(wrong + 1, n + 1))


def test_pass_at_k_over_several_levels_and_a_subset_is_kernelbenchs(real_copy, tmp_path):
    reg, chance = real_copy, random.Random(1)
    levels = [
        {
            n: chance.choices([True, False, False, None], k=chance.randint(3, 10))
            for n in range(1, 8)
        }
        for _ in "12"
    ]
    folders = [evaluation(tmp_path / str(n), outcomes) for n, outcomes in enumerate(levels)]
    given = ["--level", "1,2", "--problems", "1-5,7", "--commit", "423217d", "--date", "2026-03-05"]
    study = reg.cli(
        "import", "kernelbench-eval", *folders, *given, "--study", "T", "--json"
    ).ok.json["digest"]
    report = reg.cli("report", study, "--json").ok.json
    kept = [samples for outcomes in levels for n, samples in outcomes.items() if n != 6]
    assert (report["entries"], list(report["groups"])) == (12, ["level1", "level2"])
    for k in (1, 5, max(map(len, kept))):
        assert report["atK"][f"pass@{k}"] == pytest.approx(
            np.mean([by_products(one, k) for one in kept])
        )


def test_an_interval_is_numpys_percentile_bootstrap_with_fixed_digits():
    values = [Fraction(n * n + 50, 200) for n in range(60)]
    metrics = Metrics.of(
        {str(n): Score(True, one) for n, one in enumerate(values)} | {"no": Score(False)}
    )
    drawn = np.random.default_rng(0).choice([*map(float, values), np.nan], (20_000, 61))
    figures = {
        "mean": np.nanmean(drawn, 1),
        "median": np.nanmedian(drawn, 1),
        "geomean": np.exp(np.nanmean(np.log(drawn), 1)),
        "fast_2": (drawn > 2).mean(1),
    }
    for name, expected in figures.items():
        assert list(map(float, metrics.intervals[name])) == pytest.approx(
            np.percentile(expected, [2.5, 97.5]), rel=0.06
        )
    assert [f"{float(end):.9f}" for end in metrics.intervals["geomean"]] == [
        "2.414573814",
        "4.609551043",
    ]
    assert Metrics.of({"one": Score(True, Fraction(2))}).intervals["geomean"] is None


@pytest.fixture
def sampled(reg):
    """Each of two entries has a sample that is twice as fast, and a wrong one."""
    entries = []
    for label in "ab":
        entry = reg.entry(label)
        wrong = reg.put(edited(entry["run"], status="incorrect_numerical"))
        entries.append(
            {name: getattr(one, "digest", one) for name, one in entry.items()}
            | {"samples": [entry["run"].digest, wrong.digest]}
        )
    study = reg.study(*entries)
    reg.remove(study.path)
    study = reg.put(edited(study, selection={"samples": 2, "rule": "the fastest"}))
    reg.commit()
    return study


@pytest.mark.parametrize(
    ("text", "fragment", "outcome"),
    [
        ("50%", "pass@1", "fine"),
        ("100%", "pass%402", "fine"),
        ("pass@2 of 100%", "pass@2", "fine"),
        ("50%", "fast_1.5@1_high", "fine"),
        ("2.0×", "median", "fine"),
        ("2.0×", "mean_low", "fine"),
        ("75%", "pass@1", "value_altered"),
        ("2.2×", "geomean_high", "value_altered"),
        ("2.0×", "mean@1", "unreadable"),
    ],
)
def test_each_new_metric_is_a_claim_on_the_site_or_through_a_doi(
    reg, sampled, tmp_path, text, fragment, outcome
):
    name = sampled.digest[7:]
    addresses = (
        f"https://r.example/sha256/{name}#{fragment}",
        f"https://doi.org/{DOI}#sha256/{name}/{fragment}",
    )
    (paper := tmp_path / "paper.md").write_text(
        "\n\n".join(f"It is [{text}]({one})." for one in addresses)
    )
    checked = reg.cli("cite", "--check", paper, "--json").json["citations"]
    assert [one["outcome"] for one in checked] == [outcome] * 2


def test_a_sample_must_be_of_its_entry_and_one_that_falls_is_a_setback(reg, sampled):
    first, second = sampled.spec["entries"]
    reg.correct("retract", first["samples"][1])
    assert (
        reg.cli("report", sampled.digest, "--json").ok.json["results"][0]["standing"] == "retracted"
    )
    for samples in ([first["run"], second["run"]], first["samples"][1:], first["samples"] * 2):
        other = reg.put(edited(sampled, entries=[first | {"samples": samples}]))
        assert set(reg.codes()) == {"invalid-study"}
        reg.remove(other.path)


def test_a_study_keeps_the_samples_of_all_its_entries_and_says_how_many(reg, sampled):
    first, second = sampled.spec["entries"]
    without = {name: second[name] for name in second if name != "samples"}
    for changes in ({"entries": [first, without]}, {"selection": {"samples": 9, "rule": "best"}}):
        other = reg.put(edited(sampled, **changes))
        assert reg.codes() == ["invalid-study"]
        reg.remove(other.path)


@pytest.mark.parametrize(
    "address",
    [
        f"https://doi.org/{DOI}%23sha256/HEX/geomean",
        f"https://doi.org/{DOI}#sha256:HEX/geomean",
        f"https://doi.org/{DOI}#sha256%2FHEX%2Fmedian",
        "#sha256/HEX/geomean",
        "https://r.example/sha256/HEX%23geomean",
    ],
)
def test_a_mangled_link_is_not_passed_over(reg, sampled, tmp_path, address):
    (paper := tmp_path / "paper.md").write_text(
        f"[9.9×]({address})".replace("HEX", sampled.digest[7:])
    )
    checked = reg.cli("cite", "--check", paper, "--json")
    assert checked.code and "unreadable" in [one["outcome"] for one in checked.json["citations"]]


def test_modal_and_lambda_differ_most_where_their_baselines_do(real):
    studies = "d7507abd", "ad066fbc"
    printed = real.cli("report", *studies, "--entries").ok.out
    page = text_of(client_of(real).get("/report", query_string={"study": studies}))
    for text in (" ".join(printed.split()), page):
        first = text.partition("Baseline 2")[2][:200]
        assert "41_Max_Pooling_1D 3.75× 3.75× 1.00×" in first
        assert "95_CrossEntropyLoss 0.32× 1.63× 5.08× 292 µs 329 µs 477 µs 1.67 ms" in first


def test_pairs_count_wins_ties_and_losses_and_name_what_only_one_has(reg):
    mine = [reg.entry(label) for label in "abcde"]
    faster = {"timing": {"primaryStatistic": "mean", "latencyNs": {"mean": MS // 4}}}
    changes = {0: faster, 1: {}, 2: {"status": "timeout"}}
    theirs = [
        mine[n] | {"run": reg.put(edited(mine[n]["run"], **change))}
        for n, change in changes.items()
    ]
    studies = reg.study(*mine).digest, reg.study(*theirs, reg.entry("f")).digest
    paired = reg.cli("report", *studies, "--entries", "--json").ok.json["comparison"]
    assert [(pair["label"], pair["ratio"]) for pair in paired["pairs"]] == [
        ("a", 0.25),
        ("b", 1),
        ("c", None),
    ]
    assert [paired[name] for name in ("wins", "ties", "losses", "geomean")] == [1, 1, 1, 0.5]
    assert (paired["onlyInFirst"], paired["onlyInSecond"]) == (["d", "e"], ["f"])


@pytest.mark.parametrize("name", ["a.pdf", "a.svg", "a.png"])
def test_a_figure_has_the_same_bytes_in_another_process_and_replaces_only_a_figure(
    reg, tmp_path, name
):
    study = reg.study(reg.entry("a"), reg.entry("b", 3 * MS), title=r"$\undefined$ <b> & 核")
    out = tmp_path / name
    assert reg.cli("plot", study.digest, "--out", out).ok
    first = out.read_bytes()
    subprocess.run(reg.command("plot", study.digest, "--out", out), check=True)
    assert out.read_bytes() == first
    out.write_text("my notes")
    assert "would be lost" in reg.cli("plot", study.digest, "--out", out).err


PAPER = r"""\documentclass{article}
\usepackage{booktabs, graphicx, hyperref}
\input{macros}
\begin{document}
The geomean is \study{geomean} (\study{geomean_low} to \study{geomean_high}),
and pass@1 is \study{pass@1} \cite{KEY}.

\includegraphics{fast}

\tiny\input{table}
\bibliographystyle{plain}\bibliography{paper}
\end{document}
"""


def test_a_paper_with_doi_links_and_a_figure_checks_clean_in_its_unpacked_bundle(
    reg, sampled, tmp_path
):
    reg.edit("records/registry.json", '"baseUrl": null', '"baseUrl": "https://r.example"')
    reg.commit()
    study, doi = sampled.digest, ["--doi", f"https://doi.org/{DOI}"]
    written = {
        "macros.tex": reg.cli("report", study, "--format=macros", *doi).ok.out,
        "table.tex": reg.cli("report", study, "--format=latex", "--intervals", *doi).ok.out,
        "paper.bib": reg.cli("cite", study, *doi).ok.out,
        "paper.tex": PAPER.replace("KEY", f"kernel-registry-{study[7:19]}"),
    }
    for name, text in written.items():
        (tmp_path / name).write_text(text)
    assert reg.cli("plot", study, "--out", tmp_path / "fast.pdf").ok
    latex = [needs.program("pdflatex"), "-halt-on-error", "-interaction=batchmode"]
    for command in (latex, [needs.program("bibtex")], latex, latex):
        subprocess.run([*command, "paper"], cwd=tmp_path, check=True)
    assert reg.cli("export", "bundle", study, "--out", tmp_path / "study.zip").ok
    zipfile.ZipFile(tmp_path / "study.zip").extractall(tmp_path / "archive")
    for where in (Registry(tmp_path / "archive"), reg):
        checked = where.cli(
            "cite", "--check", tmp_path / "paper.pdf", tmp_path / "paper.bib", "--strict", "--json"
        )
        assert checked.ok.json["numbersChecked"] > 50
    (tmp_path / "table.tex").write_text(written["table.tex"].replace("{50.0", "{60.0", 1))
    assert "value altered" in reg.cli("cite", "--check", tmp_path / "table.tex").out


def test_a_bundles_pages_open_from_disk_and_it_says_how_to_cite_it(reg, tmp_path):
    entry = reg.entry("a")
    plain = reg.publication(entry["run"])
    reg.put(edited(plain, license="CC-BY-4.0", attribution="Copyright our lab"))
    study = reg.study(entry, title='Ours: "fast" #1')
    reg.commit()
    assert reg.cli("export", "bundle", study.digest, "--out", tmp_path / "study.zip").ok
    zipfile.ZipFile(tmp_path / "study.zip").extractall(top := tmp_path / "archive")
    pages = list(top.rglob("*.html"))
    for page in pages:
        for address in links_in(page.read_text()):
            assert re.match("https?://", address) or (page.parent / address).is_file(), address
    assert (
        len(pages) == 5
        and "2.00×" in (top / f"pages/sha256/{study.digest[7:]}/index.html").read_text()
    )
    assert "Copyright our lab" in (top / "LICENSES.md").read_text()
    for folder, title in ((top, study.title), (reg.path, "kernel-registry")):
        cited = YAML(typ="safe").load(folder / "CITATION.cff")
        assert (
            cited["title"] == title
            and cited["authors"]
            and cited["message"]
            and cited["cff-version"] == "1.2.0"
        )
