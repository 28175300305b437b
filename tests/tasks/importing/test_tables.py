"""`import table`: anyone's published figures."""

import csv
import io
import json
from types import SimpleNamespace

import pytest

from registry.rules.records.source_files import SourceFile
from registry.rules.sources.tables.columns import unit_in
from tests.support.builder import PROBLEM, git
from tests.support.measuring import candidate, key_in
from tests.support.web import client_of, text_of

ABOUT = ["--card", "NVIDIA H100 80GB HBM3", "--date", "2025-11-03"]
SAME = candidate("return torch.relu(self.linear(x))")
ROWS = [
    {"label": "a", "problem": PROBLEM, "candidate": SAME, "speedup": 2.5},
    {"label": "b", "problem": f"{PROBLEM}# b\n", "candidate": None, "speedup": None},
]


def as_csv(rows, **style):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], **style)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def importing(reg, text, *options, name="table.txt", about=ABOUT):
    (path := reg.path.parent / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return reg.cli("import", "table", path, *about, *options, "--json")


def report_of(reg, text, *options, **how):
    return reg.cli(
        "report", importing(reg, text, *options, **how).ok.json["digest"], "--json"
    ).ok.json


def test_every_form_of_one_table_gives_one_study(reg):
    forms = [
        json.dumps(ROWS, indent=1),
        json.dumps({"paper": "ours", "results": ROWS}),
        "\n".join(map(json.dumps, ROWS)),
        as_csv(ROWS),
        as_csv(ROWS, delimiter=";").replace("2.5", "2,5").encode("utf-8-sig"),
        as_csv(ROWS, delimiter="\t").replace("2.5", "2.5×").encode("utf-16"),
    ]
    assert len({importing(reg, form).ok.json["digest"] for form in forms}) == 1


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        *((name, "gb_s") for name in ("ours_gb_s", "Ours (GB / s)", "ours GB per sec")),
        *((name, "s") for name in ("time_s", "Ours (s)", "Ours [sec]", "time/s", "ours in s")),
        *((name, None) for name in ("ours_tokens_s", "tokens per s", "rows/s")),
    ],
)
def test_a_rate_is_never_read_as_seconds(heading, unit):
    assert unit_in(heading) == unit


def test_each_sample_is_over_its_own_baseline_and_a_claim_among_them_shows(reg):
    text = (
        "label,candidate,time_ms,baseline_ms,speedup\np,k1,1,0.5,\np,k2,0.9,10,\np,k3,,,3\np,k3,,,3"
    )
    report = report_of(reg, text)
    assert report["atK"]["fast_1@1"] == 0.75
    printed = " ".join(reg.cli("report", report["digest"]).ok.out.split())
    assert "4 in all, 4 for each" in printed
    assert "3 distinct runs: 2 reported, 1 reported (claimed)" in printed


def test_a_label_is_the_same_however_its_accents_are_encoded(reg):
    tables = [f"label,speedup\n{label},2" for label in ("caf\u00e9", "cafe\u0301")]
    assert len({importing(reg, table).ok.json["digest"] for table in tables}) == 1


def test_a_ratio_is_a_claim_with_no_time_and_no_rank(reg):
    report = report_of(reg, json.dumps(ROWS))
    assert (report["correct"], report["geomean"], report["claimedRatios"]) == (0.5, 2.5, 1)
    assert [entry["status"] for entry in report["results"]] == ["passed", "no_kernel"]
    assert "is unknown" in report["method"]
    run = reg.show(report["results"][0]["run"])
    assert (run["rank"], run["evidence"], "timing" in run["run"]["spec"]) == (
        None,
        "reported",
        False,
    )


@pytest.mark.parametrize(
    ("text", "options", "times"),
    [
        ("label,time_ms,baseline (us)\na,1.5,3000", [], (1_500_000, 3_000_000)),
        ('label,time_us,baseline_ns\na,"1,500.0","3,000,000"', [], (1_500_000, 3_000_000)),
        ("label,time,baseline\na,1.5,3", ["--unit", "ms"], (1_500_000, 3_000_000)),
        ("label,time,baseline\na,1.5 µs,3e-3ms", [], (1500, 3000)),
        (
            "Size,Ours (s),Torch (s)\n8,1,2",
            ["--column=time=ours", "--column=baseline=Torch", "--column=n=size"],
            (10**9, 2 * 10**9),
        ),
    ],
)
def test_times_have_the_unit_that_is_stated(reg, text, options, times):
    (entry,) = report_of(reg, text, *options)["results"]
    assert (entry["value"]["number"], entry["baselineValue"]["number"], entry["speedUp"]) == (
        *times,
        2,
    )


@pytest.mark.parametrize(
    ("text", "options", "says"),
    [
        (
            "name,ref_code,score\na,b,1.5",
            [],
            "--column label=name --column problem=ref_code --column speedup=score",
        ),
        ("label,time\na,1.5", [], "does not state the unit of time. Give --unit"),
        ("label,time_ms\na,1.5", ["--unit=us"], "another unit than --unit"),
        (
            "label,Ours (GB/s)\na,1.5",
            ["--column=time=Ours"],
            "is a throughput, which is not a time",
        ),
        ('label,speedup\na,"1,234"', [], "line 2: '1,234' under speedup is no plain number"),
        ("label,speedup\na,35%", [], "line 2: '35%' under speedup is no ratio"),
        ("label,speedup\na,1\na,2", [], "line 2 and line 3 are of one problem and size"),
        ("label,speedup,correct\na,1,maybe", [], "is neither true nor false"),
        ("label,speedup\na,1", ["--column=time=tiem"], "has no column 'tiem'"),
        (
            "label,speedup,candidate\na,1,../../x.py",
            [],
            "is no file in or below the table's folder",
        ),
        (
            "size,Triton,Torch\n4096.000000,0.857143,8.5",
            [],
            "the unit of Triton, Torch. Give --unit",
        ),
        ("[1, 2]", [], "is no table"),
        ('{"label": {"0": "a"}, "speedup": {"0": 2}}', [], 'orient="records"'),
        ("label,speedup (%)\na,15", ["--column=speedup=speedup (%)"], "is no ratio"),
        ("kernel,speedup\nsoftmax,2", [], "line 2 does not say which problem it is of"),
        ("label,speedup,correct\na,2,N/A", [], "is neither true nor false"),
        ("N,A (MB),B (MB)\n8,1.5,2.5", ["--unit=ms"], "A (MB) is neither a time"),
        ("N,a_tokens_per_sec\n8,1.5", [], "a_tokens_per_sec is neither a time"),
        ('{"label": "a", "candidate": "a\\u0000.py", "speedup": 2}', [], "is no file"),
        ("label,speedup\na,1\nb,4\nGeomean,2", [], "line 4: 'Geomean' under label seems to sum up"),
        ("N,A (ms),B (ms)\n8,1.5,2.5\n16,OOM,3.5", [], "line 3: 'OOM' under A (ms) is no plain"),
        ("N,A (ms),B (ms)\n8,1.5,2.5\nN/A,1,3.5", [], "line 3: a cell with no value under N"),
        ("A (ms),N,B (ms)\n1.5,8,2.5", [], "name only its sizes: --column n=HEADER"),
    ],
)
def test_what_is_unclear_is_refused_with_its_place_and_nothing_is_stored(reg, text, options, says):
    before, refused = reg.files(), importing(reg, text, *options)
    assert refused.code in (1, 2) and says in refused.err and "table.txt" in refused.err
    assert reg.files() == before


def test_a_wide_table_gives_a_study_of_each_line_and_a_throughput_is_no_time(reg):
    text = "M,N,Triton (GB/s),Torch (GB/s),Naive (GB/s)\n"
    text += "8.0,8.0,300.5,150.25,30.05\n16.0,16.0,400.0,200.0,40.0"
    imported = importing(reg, text, "--column=baseline=Torch", name="add-performance.csv").ok.json
    reports = [reg.cli("report", study, "--json").ok.json for study in imported["studies"]]
    assert [(one["title"], one["geomean"]) for one in reports] == [
        ("add-performance: Triton", 2),
        ("add-performance: Naive", 0.2),
    ]
    entry = reports[0]["results"][0]
    assert (entry["label"], entry["value"]["unit"]) == ("m=8 n=8", "gb_s")
    assert reg.cli("plot", *imported["studies"], "--sizes", "--out", reg.path.parent / "a.svg").ok


def test_rows_of_one_problem_are_samples_and_code_may_be_in_files(reg, tmp_path):
    for name, text in {"p.py": PROBLEM, "a.py": SAME, "b.py": f"{SAME}# b\n"}.items():
        (tmp_path / name).write_text(text)
    rows = [
        "problem,candidate,speedup,correct",
        "p.py,a.py,0.5,yes",
        "p.py,b.py,3,yes",
        "p.py,a.py,9,no",
        "p.py,,,",
    ]
    report = report_of(reg, "\n".join(rows))
    assert (report["geomean"], report["selection"]["samples"]) == (3, 4)
    assert (report["atK"]["pass@1"], report["atK"]["fast_1@1"], report["atK"]["pass@4"]) == (
        0.5,
        0.25,
        1,
    )


def test_pinned_code_is_not_stored_and_is_taken_from_its_cell(reg, tmp_path):
    (clone := tmp_path / "paper").mkdir()
    (clone / "h100.json").write_text(text := "\n".join(map(json.dumps, ROWS)))
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Results"]):
        git(clone, *arguments)
    pin = f"https://github.com/a/paper/blob/{git(clone, 'rev-parse', 'HEAD')}/h100.json"
    report = report_of(reg, text, "--pin", pin)
    run = report["results"][0]["run"]
    assert not (reg.path / "records/artifacts").exists()
    assert reg.show(run)["code"]["address"] == f"{pin}#row/1/candidate/candidate.py"
    (tmp_path / "h100.json").write_text(text.replace("relu", "tanh"))
    assert "has no file with the digest" in reg.cli("source", run, "--source", tmp_path).err
    assert reg.cli(
        "job", report["digest"], "--sample", 1, "--source", clone, "--out", tmp_path / "job"
    ).ok
    assert reg.cli("source", run, "--source", clone, "--json").ok.json["files"] == {
        "candidate.py": SAME
    }


def test_a_claim_of_five_times_for_a_kernel_that_is_no_faster_fails_the_check(reg, tmp_path):
    text, about = json.dumps([ROWS[0] | {"speedup": 5}]), ["--card", "cpu", "--date", "2025-11-03"]
    study = importing(reg, text, about=about).ok.json["digest"]
    assert reg.cli("report", study, "--check").code == 2
    assert reg.cli("rerun", study, "--sample", 1, "--device", "cpu", "--key", key_in(tmp_path)).ok
    checked = reg.cli("report", study, "--check")
    assert checked.code == 1 and "its speed-up is lower than the claim" in checked.err


@pytest.mark.parametrize(
    ("claim", "options", "verdict"),
    [(2, [], "reproduced"), (5, [], "differs"), (5, ["--mode=compile"], "not_comparable")],
)
def test_an_operators_rerun_judges_a_claim_over_the_same_baseline(reg, claim, options, verdict):
    reg.parts()
    code = SourceFile("candidate.py", SAME.encode())
    study = report_of(reg, json.dumps([ROWS[0] | {"speedup": claim}]), *options)
    original = SimpleNamespace(digest=study["results"][0]["run"])
    reg.paired(reg.operator(), code=code, original=original)
    shown = reg.show(original)
    assert shown["reproductions"][0]["speedUpVerdict"]["verdict"] == verdict
    assert shown["disputed"] == (verdict == "differs")


def test_a_rerun_of_a_time_does_not_verify_a_ratio_that_is_claimed_beside_it(reg):
    ratio = {"metric": "speedup", "statistic": "claimed", "unit": "x", "value": 100}
    run = reg.run(fields={"measurements": [ratio]})
    reg.rerun(run, by=reg.operator())
    study = reg.study({"label": "a", "run": run})
    (entry,) = reg.cli("report", study.digest, "--json").ok.json["results"]
    assert (entry["runEvidence"], entry["evidence"], entry["speedUp"]) == (
        "verified",
        "reported",
        100,
    )


def test_the_shipped_claims_of_cuda_l1(real):
    report = real.cli("report", "528d65b6", "--json").ok.json
    assert (report["entries"], report["claimedRatios"]) == (250, 227)
    assert [round(report[name], 3) for name in ("geomean", "median", "mean")] == [
        1.735,
        1.36,
        4.144,
    ]
    assert any("3.855" in audit["text"] and "368" in audit["text"] for audit in report["audits"])
    client = client_of(real)
    pages = [
        text_of(client.get(f"/wanted{card}"))
        for card in ("", "/nvidia-h100-80gb-hbm3", "/nvidia-h100-pcie")
    ]
    assert ["CUDA-L1 on an H100" in page for page in pages] == [True, True, False]
