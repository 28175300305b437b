"""Generated kernels and their results."""

import json
from collections import Counter

import pytest

from registry.format.canonical import digest_of
from tests.support import needs
from tests.support.measuring import candidate
from tests.support.upstream import entry

FLAGS = ["--level", 1, "--commit", "423217d", "--date", "2026-01-02"]


@pytest.fixture
def reg(real_copy):
    return real_copy


@pytest.mark.parametrize("name", ["a100-level1.json", "rtx4090-level1.json"])
def test_every_real_entry_becomes_a_run_or_is_listed_and_no_error_text_is_stored(reg, name):
    file = needs.data(f"kernelbench/eval-results/{name}")
    listed = (v if isinstance(v, list) else [v] for v in json.loads(file.read_text()).values())
    entries = [one for samples in listed for one in samples]
    done = reg.cli("import", "kernelbench-eval", file, *FLAGS, "--json").ok.json
    statuses = Counter(done["byStatus"])
    assert (done["runs"], done["skipped"]) == (len(entries), [])
    assert statuses["passed"] == sum(one["correctness"] for one in entries)
    assert statuses["compile_error"] == sum("compilation_error" in e["metadata"] for e in entries)
    assert statuses["incorrect_numerical"] + statuses["incorrect_shape"] == sum(
        "correctness_issue" in e["metadata"] and "runtime_error" not in e["metadata"]
        for e in entries
    )
    assert reg.codes() == []
    assert not any(b"/home/" in data or b"/root/" in data for data in reg.files().values())
    assert reg.cli("import", "kernelbench-eval", file, *FLAGS, "--json").ok.json["added"] == 0


def test_a_run_folder_brings_its_kernels_as_source(reg, tmp_path):
    folder, kernel = tmp_path / "my-run", candidate("return x").encode()
    folder.mkdir()
    good = {"sample_id": 0.0, "compiled": True, "correctness": True, "metadata": {}}
    results = {"1": [good | {"runtime_stats": entry()}], "2": [{}], "999": [good]}
    (folder / "eval_results.json").write_text(json.dumps(results))
    (folder / "level_1_problem_1_sample_0_kernel.py").write_bytes(kernel)
    done = reg.cli("import", "kernelbench-eval", folder, *FLAGS, "--license=MIT", "--json").ok.json
    assert (done["runs"], len(done["skipped"])) == (1, 2)
    run = reg.show("my-run/level1/problem1/sample0")
    assert run["implementation"]["spec"]["source"]["contentDigest"] == digest_of(kernel)
    assert reg.show(digest_of(kernel))["kind"] == "Artifact" and run["rerunCommand"]


def test_an_excessive_speed_up_is_correct_and_flagged_and_a_secret_is_not_stored(reg, tmp_path):
    good = {"sample_id": 0, "compiled": True, "correctness": True, "runtime_stats": entry()}
    results = {number: [good | {"metadata": {"excessive_speedup": True}}] for number in "12"}
    (tmp_path / "eval_results.json").write_text(json.dumps(results))
    (tmp_path / "level_1_problem_2_sample_0_kernel.py").write_text('api_key = "correct horse"')
    done = reg.cli("import", "kernelbench-eval", tmp_path, *FLAGS, "--name=x", "--json").ok.json
    assert done["byStatus"] == {"passed": 1} and "line 1 seems" in done["skipped"][0]["reason"]
    flags = reg.show("x/level1/problem1/sample0")["flags"]
    assert "excessive_speedup" in [flag["code"] for flag in flags]


def test_a_file_with_no_readable_entry_is_an_error(reg, tmp_path):
    (tmp_path / "eval_results.json").write_text('{"1": {}}')
    refused = reg.cli("import", "kernelbench-eval", tmp_path, *FLAGS)
    assert refused.code == 1 and "nothing was stored" in refused.err and "compiled" in refused.out


def test_the_level_the_commit_and_the_date_are_never_guessed(reg, tmp_path):
    refused = reg.cli("import", "kernelbench-eval", tmp_path)
    assert refused.code == 2 and "--level, --commit, --date" in refused.err


@pytest.mark.parametrize("card", ["NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe"])
def test_a_study_has_the_whole_level_and_reuses_published_baselines(reg, tmp_path, card):
    timed = entry(hardware=card, mean=1.0, std=0.0, min=1.0, max=1.0)
    good = {"compiled": True, "correctness": True, "metadata": {}, "runtime_stats": timed}
    bad = good | {"correctness": False, "metadata": {"hardware": card}}
    results = {
        "1": [bad | {"sample_id": 0}, good | {"sample_id": 1}],
        "2": [bad | {"sample_id": 0}],
    }
    (tmp_path / "eval_results.json").write_text(json.dumps(results))
    baseline = needs.data("kernelbench/timing/H100_Modal/baseline_time_torch.json")
    options = ["--study", "Ours", "--baseline", baseline, "--profile", "cold", "--json"]
    done = reg.cli("import", "kernelbench-eval", tmp_path, *FLAGS, *options).ok.json
    found = reg.cli("report", *done["studies"], "--json").ok.json
    assert (done["runs"], found["entries"], found["correct"]) == (3, 100, 0.01)
    assert found["coverage"] == ["100 of the 100 problems of level 1, 2 with a kernel"]
    published = json.loads(baseline.read_text())["level1"]["1_Square_matrix_multiplication_.py"]
    assert found["geomean"] == (None if "PCIe" in card else published["mean"])
    assert reg.show(found["results"][0]["run"])["timingProfile"] == "kernelbench_cold_l2_v1"
