"""KernelBench results that are incomplete, or are of other work than they seem to be."""

import json

import pytest

from tests.support import needs
from tests.support.builder import H100, PROBLEM
from tests.support.upstream import TIMING, clone_for, commit_on, entry, write_timings

DATE = ["--date", "2026-01-05"]
PASSED = {"compiled": True, "correctness": True, "metadata": {}, "runtime_stats": entry()}
TIMED_OUT = {"compiled": False, "correctness": False, "metadata": {"error": "It timed out"}}
ON_AN_L4 = PASSED | {"runtime_stats": entry(hardware="NVIDIA L4")}
HALF_READ = f"{PROBLEM}\ndef get_inputs():\n    return [torch.ones(4, 4), torch.rand(4)]\n"


@pytest.fixture
def clone(tmp_path):
    folder = clone_for(tmp_path / "kernelbench", {"level1": ["1_Whole.py"]})
    (folder / "KernelBench/level1/2_Half.py").write_text(HALF_READ)
    write_timings(folder / TIMING, {"1_Whole.py": entry(), "2_Half.py": entry()})
    commit_on(folder, "2026-01-05")
    return folder


def evaluate(reg, clone, *samples, problem="1", config=None, options=()):
    (folder := clone.parent / "run").mkdir(exist_ok=True)
    numbered = [sample | {"sample_id": number} for number, sample in enumerate(samples)]
    (folder / "eval_results.json").write_text(json.dumps({problem: numbered}))
    if config:
        (folder / "generation_config.yaml").write_text(config)
    given = ["--level", 1, "--commit", "HEAD", "--source", clone, *DATE, *options, "--json"]
    return reg.cli("import", "kernelbench-eval", folder, *given)


def test_a_problem_whose_inputs_are_partly_read_is_listed_and_not_stored(reg, clone):
    timed = reg.cli("import", "kernelbench", clone, "--json").ok.json
    evaluated = evaluate(reg, clone, PASSED, problem="2").json
    for (skipped,) in (timed["skipped"], evaluated["skipped"]):
        assert "2_Half.py, line" in skipped["reason"] and "torch.ones(4, 4)" in skipped["reason"]
    assert len(list(reg.path.glob("records/workload-case/*/*"))) == 1


def test_every_timing_file_that_is_not_imported_is_listed(reg, clone):
    tuned = "results/timing/lab/baseline_time_torch_compile_inductor_max-autotune.json"
    others = [tuned, "results/timing/baseline_time_torch.json", "results/timing/old/a/times.json"]
    for path in [*others, "results/timing/README.md"]:
        write_timings(clone / path, {"1_Whole.py": entry()})
    commit_on(clone, "2026-01-06")
    done = reg.cli("import", "kernelbench", clone, "--json").ok.json
    reasons = {one["entry"]: one["reason"] for one in done["skipped"] if TIMING not in one["entry"]}
    assert (done["runs"], reasons.keys()) == (1, set(others)) and "max-autotune" in reasons[tuned]
    own = ["--timings", clone / tuned, "--mode", "compile", "--profile", "cold", *DATE]
    refused = reg.cli("import", "kernelbench", clone, *own)
    assert refused.code == 1 and "only eager and the default mode" in refused.err


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("level: 1\nprecision: 'fp16' # half\n", "precision fp16"),
        ("backend: thunderkittens\r\n", "precision bf16"),
        ("level: 2\nprecision: fp32\n", "says level 2"),
    ],
)
def test_an_evaluation_of_other_work_is_refused(reg, clone, config, said):
    before = reg.files()
    refused = evaluate(reg, clone, PASSED, config=config)
    assert refused.code == 1 and "generation_config.yaml" in refused.err and said in refused.err
    assert reg.files() == before


def test_a_config_of_the_same_work_changes_no_digest(reg, clone):
    assert evaluate(reg, clone, PASSED).ok.json["runs"] == 1
    config = "level: 1\nprecision: fp32\nsubset: !!python/tuple\n- null\n- null\n"
    assert evaluate(reg, clone, PASSED, config=config).ok.json["added"] == 0


def test_a_timeout_is_on_the_card_that_the_other_entries_agree_on(reg, clone):
    done = evaluate(reg, clone, PASSED, TIMED_OUT).ok.json
    assert (done["byStatus"], done["byCard"]) == ({"passed": 1, "timeout": 1}, {H100: 2})
    assert H100 in done["remarks"][0]


def test_where_they_do_not_agree_the_card_is_asked_for(reg, clone):
    (skipped,) = evaluate(reg, clone, PASSED, ON_AN_L4, TIMED_OUT).ok.json["skipped"]
    assert "--card" in skipped["reason"]
    done = evaluate(reg, clone, PASSED, ON_AN_L4, TIMED_OUT, options=["--card", "NVIDIA L4"])
    assert done.ok.json["byCard"] == {H100: 1, "NVIDIA L4": 2}


@pytest.mark.parametrize("name", ["a10-and-a10g", "a800", "v100", "mean-only"])
def test_each_entry_of_other_peoples_timing_files_is_imported_or_listed(reg, tmp_path, name):
    file = needs.data(f"kernelbench/others/{name}.json")
    levels = json.loads(file.read_text())
    commit_on(folder := clone_for(tmp_path / "kernelbench", levels), "2026-01-05")
    own = ["--timings", file, "--mode", "eager", "--profile", "unknown", *DATE, "--json"]
    done = reg.cli("import", "kernelbench", folder, *own).json
    entries = [one for level in levels.values() for one in level.values()]
    whole = sum(bool(one and "hardware" in one) for one in entries)
    assert (done["runs"], len(done["skipped"])) == (whole, len(entries) - whole)
    assert reg.codes() == []


def test_a_kernel_that_was_never_generated_is_no_run(reg, tmp_path):
    file = needs.data("kernelbench/others/level4-eval_results.json")
    names = [f"{number}_Model.py" for number in json.loads(file.read_text())]
    commit_on(folder := clone_for(tmp_path / "kernelbench", {"level4": names}), "2026-01-05")
    given = ["--level", 4, "--commit", "HEAD", "--source", folder, *DATE, "--json"]
    done = reg.cli("import", "kernelbench-eval", file, *given).ok.json
    assert done["byStatus"] == {"runtime_error": 4}
    assert ["found no kernel" in one["reason"] for one in done["skipped"]] == [True] * 5
