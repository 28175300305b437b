"""Liger's timings: a small clone of our own making, users' files, and the stored records."""

import json
from collections import defaultdict

import pytest

from registry.format import manifest
from registry.rules.evidence.flags import flags
from registry.rules.sources.liger.names import DATA_FILE, REPOSITORY, SOURCE
from tests.support import needs
from tests.support.builder import H100, git
from tests.support.liger import CONFIG, commit_rows, csv_text, new_clone, row
from tests.support.web import client_of, link, links_in, text_of

SCRIPT = "benchmark/scripts/benchmark_layer_norm.py"
BASELINE = row(kernel_provider="huggingface", y_value_50="0.375")
MEMORY = row(metric_name="memory", metric_unit="MB")


@pytest.fixture
def clone(tmp_path):
    folder = new_clone(tmp_path / "liger")
    commit_rows(folder, "2025-01-03", row())
    commit_rows(folder, "2025-02-03", BASELINE, MEMORY, row())
    return folder


def shown(reg, provider="liger", sizes="hidden=128,rows=64,fp32", moment="20250102T030405"):
    return reg.show(f"layer_norm/forward/{provider}/NVIDIA_H100_80GB_HBM3/{sizes}/{moment}")


def import_rows(reg, *rows, options=()):
    file = reg.path.parent / "mine.csv"
    file.write_text(csv_text(*rows))
    return reg.cli("import", "liger", file, *options, "--json")


def test_an_import_ranks_the_providers_carries_the_notice_and_adds_nothing_twice(reg, clone):
    done = reg.cli("import", "liger", clone, "--json").ok.json
    (memory,) = done["skipped"]
    assert done["byCard"] == {H100: 2} and "1 row" in memory["entry"]
    ours, theirs = shown(reg), shown(reg, "huggingface")
    assert (ours["rank"], theirs["rank"], ours["ranked"]) == (1, 2, 2)
    assert ours["value"]["text"] == "250 µs, median" and ours["flags"] == []
    (terms,) = ours["publications"]
    assert terms["license"] == "BSD-2-Clause" and "2024 An Example" in terms["attribution"]
    assert theirs["implementation"]["spec"]["licensing"] == {}
    before = reg.files()
    assert reg.cli("import", "liger", clone, "--json").ok.json["added"] == 0
    assert reg.files() == before and reg.codes() == []


def test_a_row_pins_the_first_commit_that_held_it_even_on_a_merged_branch(reg, clone):
    first, second = git(clone, "rev-list", "--reverse", "HEAD").split()
    git(clone, "checkout", "-qb", "side")
    third = commit_rows(clone, "2025-03-03", row(), BASELINE, row(kernel_provider="torch"))
    git(clone, "checkout", "-q", "-")
    git(clone, "merge", "-q", "--no-ff", "-m", "Merge", "side")
    assert reg.cli("import", "liger", clone).ok
    for provider, commit in (("liger", first), ("huggingface", second), ("torch", third)):
        code = shown(reg, provider)["implementation"]
        assert code["spec"]["projectRevision"] == {"repository": REPOSITORY, "commit": commit}
        assert code["metadata"]["sourceRefs"] == [{"url": f"{REPOSITORY}/blob/{commit}/{SCRIPT}"}]


def test_show_and_the_page_say_how_to_rerun_it_by_hand(reg, clone):
    assert reg.cli("import", "liger", clone).ok
    reg.commit()
    run, first = shown(reg), git(clone, "rev-parse", "HEAD~")
    page = client_of(reg).get(link(run["digest"]))
    assert run["rerunCommand"] is None and run["rerunByHand"]["script"] in links_in(page.text)
    for text in (text_of(page), reg.cli("show", run["digest"]).ok.out):
        assert "by hand" in text and f"git checkout {first}" in text and f"python {SCRIPT}" in text


def test_what_a_clone_has_besides_is_listed(reg, clone):
    (clone / "benchmark/data/more.csv").write_text(csv_text(row()))
    commit_rows(clone, "2025-03-03", row(), row(kernel_name="rms_norm"))
    (clone / DATA_FILE).write_text(csv_text(row(), BASELINE))
    done = reg.cli("import", "liger", clone).ok
    assert "skipped benchmark/data/more.csv" in done.out and "not committed" in done.err
    assert "line 3" in done.out and "has no benchmark/scripts/benchmark_rms_norm.py" in done.out


def test_a_copy_that_cannot_tell_the_commits_or_the_terms_is_refused(reg, clone, tmp_path):
    git(clone, "clone", "-q", "--depth=1", clone.as_uri(), tmp_path / "shallow")
    (clone / "LICENSE").write_text("All rights reserved.")
    commit_rows(clone, "2025-03-03", row())
    before = reg.files()
    for path, fix in (
        (tmp_path / "shallow", "--unshallow"),
        (clone / "benchmark", "top folder"),
        (reg.path, f"has no {DATA_FILE}"),
        (clone, "--license"),
        (clone / "LICENSE", "lacks these columns"),
        (clone / "absent.csv", "Check the path"),
    ):
        refused = reg.cli("import", "liger", path)
        assert refused.code and fix in refused.err
    assert reg.files() == before


def test_ones_own_file_claims_no_address_or_licence_and_leaves_out_ligers_rows(reg, clone):
    mine = row(y_value_50="0.2", timestamp="2026-01-02 03:04:05")
    resaved = row(timestamp="1/2/2025 3:04", y_value_50="0.250000000")
    options = ["--source", clone, "--publisher", "Our lab", "--license", "MIT"]
    done = import_rows(reg, resaved, BASELINE, mine, options=options).ok.json
    assert done["runs"] == 1 and "2 rows" in done["skipped"][0]["entry"]
    run = shown(reg, moment="20260102T030405")
    code, (terms,) = run["implementation"]["spec"], run["publications"]
    assert (list(code["projectRevision"]), code["licensing"]) == (["version"], {})
    assert (terms["source"], terms["license"]) == ({"name": "Our lab"}, "MIT")
    assert run["rerunByHand"]["script"] is None and reg.codes() == []


def test_a_size_with_a_point_is_the_same_size(reg):
    assert import_rows(reg, row(x_value="128")).ok.json["added"]
    again = import_rows(reg, row(x_value="128.0")).ok.json
    assert (again["runs"], again["added"]) == (1, 0)


def test_the_older_and_the_newer_scripts_give_one_workload(reg):
    config = {"hidden_size": 128, "dtype": "torch.float32", "eps": 1e-6, "bsz": 1, "seq_len": 8192}
    newer = row(config, x_name="T", x_value="64", kernel_provider="torch")
    assert import_rows(reg, row(), newer).ok.json["runs"] == 2
    assert shown(reg)["comparisonKey"] == shown(reg, "torch")["comparisonKey"]


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "utf-8"), ("\t", "utf-16")]
)
def test_a_file_is_read_as_a_spreadsheet_saves_it(reg, tmp_path, delimiter, encoding):
    saved = row(y_value_50="0,25" if delimiter == ";" else "2.5E-01", timestamp="1/2/2025 3:04")
    text = f"sep={delimiter}\r\n{csv_text(saved, delimiter=delimiter)}{delimiter * 14}\r\n"
    (file := tmp_path / "saved.csv").write_bytes(text.encode(encoding))
    refused = reg.cli("import", "liger", file)
    assert refused.code == 1 and "line 3" in refused.out and "--date" in refused.out
    assert reg.cli("import", "liger", file, "--date", "2025-01-02T03:04:05Z").ok
    assert shown(reg)["value"]["text"] == "250 µs, median"


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (row(kernel_name="new_norm"), "'new_norm' are not known"),
        (row(kernel_operation_mode="sideways"), "kernel_operation_mode"),
        (row(kernel_provider="a b"), "kernel_provider"),
        (row(metric_unit="s"), "metric_unit"),
        (row(x_name="Z"), "x_name"),
        (row(x_value="llama_3_8b"), "x_value"),
        (row(x_value="1.000"), "x_value"),
        (row(y_value_50="nan"), "y_value_50"),
        (row(y_value_20=""), "y_value_20"),
        (row(y_value_80="0.2"), "not between"),
        (row(gpu_name=""), "gpu_name"),
        (row(extra_benchmark_config_str="{"), "extra_benchmark_config_str"),
        (row([]), "not a JSON object"),
        (row(CONFIG | {"affine": False}), "affine, whose effect is not known"),
        (row(CONFIG | {"M": None}), "lacks M"),
        (row(CONFIG | {"M": 1.5}), "its M is 1.5"),
        (row(CONFIG | {"eps": float("nan")}), "its eps is NaN"),
        (row(CONFIG | {"dtype": []}), "its dtype"),
        (row({"S": 8, "B": 1, "TP": 2}, kernel_name="megatron_cross_entropy", x_name="V"), "TP"),
    ],
)
def test_a_row_that_cannot_be_mapped_is_listed_with_its_line(reg, given, reason):
    done = import_rows(reg, row(), given).ok.json
    (skipped,) = done["skipped"]
    assert done["runs"] == 1 and "mine.csv, line 3" in skipped["entry"]
    assert reason in skipped["reason"]


def test_a_row_with_too_few_or_too_many_cells_is_listed(reg, tmp_path):
    (file := tmp_path / "mine.csv").write_text(f"{csv_text(row())}layer_norm,liger\n{'x,' * 20}\n")
    done = reg.cli("import", "liger", file, "--json").ok.json
    assert [one["entry"] for one in done["skipped"]] == [f"{file}, line {n}" for n in (3, 4)]


def test_equal_quantiles_are_flagged(reg):
    assert import_rows(reg, row(y_value_20="0.25", y_value_80="0.25")).ok
    assert [flag["code"] for flag in shown(reg)["flags"]] == ["equal_quantiles"]


@pytest.fixture(scope="module")
def stored():
    files = needs.TOP.glob("records/benchmark-run/*/*.json")
    runs = (manifest.read(file.read_bytes()).spec for file in files)
    return [run for run in runs if run["sourceNative"]["source"] == SOURCE]


def test_no_two_stored_kernels_or_providers_share_a_digest(stored):
    pairs, kernels = defaultdict(set), defaultdict(set)
    for run in stored:
        kernel, _, provider, *_ = run["sourceNative"]["externalId"].split("/")
        pairs[run["implementationDigest"]].add((kernel, provider))
        kernels[run["workloadDigest"]].add(kernel)
    assert {len(names) for names in [*pairs.values(), *kernels.values()]} == {1}
    assert (len(set.union(*pairs.values())), len(set.union(*kernels.values()))) == (80, 35)
    assert len({run["sourceNative"]["externalId"] for run in stored}) == len(stored) == 1649
    assert sum(len(flags(run, {}, {}, None)) for run in stored) == 367


def test_ligers_layer_norm_ranks_above_the_baseline_on_the_h100(real):
    found = real.cli("search", "layer_norm forward", "--card", "HBM3", "--json").ok.json["runs"]
    runs = [real.show(run["digest"]) for run in found if "hidden=4096 " in run["title"]]
    ranked = {run["implementation"]["metadata"]["title"]: run for run in runs}
    assert {
        name: (run["rank"], run["run"]["spec"]["timing"]["latencyNs"]["median"])
        for name, run in ranked.items()
    } == {"liger": (1, 51_040), "huggingface": (2, 66_176)}
    assert len({run["comparisonKey"] for run in runs}) == 1
    assert ranked["liger"]["rerunByHand"]["commands"][1].startswith("git checkout 6a2c4913")


def test_the_real_file_gives_the_stored_workloads_protocols_and_times(reg, stored):
    done = reg.cli("import", "liger", needs.data("liger/all_benchmark_data.csv"), "--json").ok.json
    assert (done["runs"], len(done["skipped"])) == (1649, 1)
    made = (json.loads(file.read_text())["spec"] for file in reg.path.glob("records/*-run/*/*"))

    def measurements(runs):
        same = ("workloadDigest", "protocolDigest", "environmentDigest", "timing", "observedAt")
        return {run["sourceNative"]["externalId"]: [run[name] for name in same] for run in runs}

    assert measurements(made) == measurements(stored)


@pytest.mark.liger
def test_the_real_clone_gives_exactly_the_stored_records(reg):
    assert reg.cli("import", "liger", needs.liger(), "--rev", "2120862").ok.out
    made = {path: data for path, data in reg.files().items() if len(path) > 64}
    assert sum("benchmark-run" in path for path in made) == 1649
    assert all((needs.TOP / path).read_bytes() == data for path, data in made.items())
