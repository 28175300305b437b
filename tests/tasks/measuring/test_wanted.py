"""Donating card time: which runs are picked, in what order, and stopping in time."""

import argparse
import json
from types import SimpleNamespace

import pytest

from registry.rules.records.audits import OPENINGS, Topic
from registry.rules.records.modes import COMPILED, EAGER
from registry.rules.sources.kernelbench.names import CANDIDATE
from registry.runner.contract import profiles
from registry.runner.contract.options import duration
from tests.support import needs
from tests.support.builder import H100, MS, PROBLEM, edited
from tests.support.measuring import key_in, measure, results_in, run_job, with_forward
from tests.support.upstream import publish_baselines


def tasks_in(folder):
    return json.loads((folder / "job.json").read_text())["tasks"]


def test_runs_come_by_reason_then_cheapest_first_and_changed_code_last(reg, tmp_path):
    changed, noisy = reg.run(MS // 10, std=MS), reg.run(90 * MS, std=20 * MS)
    slow, quick, compiled = reg.run(9 * MS), reg.run(MS), reg.run(MS, interface=COMPILED)
    reg.run(card="NVIDIA H100 PCIe")
    reg.note(changed, f"{OPENINGS[Topic.CODE_CHANGED]} It was another program.", "audit")
    assert reg.cli("job", "--wanted", "--card", "h100 hbm3", "--out", tmp_path).ok
    tasks = tasks_in(tmp_path)
    expected = [noisy, quick, slow, compiled, changed]
    assert [task["original"] for task in tasks] == [run.digest for run in expected]
    assert "code changed after it was timed" in tasks[-1]["wanted"]


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        (["--wanted"], 2, "Name the card"),
        (["--wanted", "--card", "H100"], 1, "NVIDIA H100 80GB HBM3; NVIDIA H100 PCIe"),
        (["--wanted", "--card", "MI300X"], 1, "is no card"),
        (["--wanted", "--card", H100, "--level", "1"], 2, "in one way"),
        (["--level", "1", "--card", H100], 2, "Add --wanted"),
    ],
)
def test_an_unclear_choice_is_refused(reg, tmp_path, options, code, said):
    reg.run(), reg.run(card="NVIDIA H100 PCIe")
    outcome = reg.cli("job", *options, "--out", tmp_path / "job")
    assert (outcome.code, said in outcome.err) == (code, True)


@pytest.fixture
def baselines(reg, tmp_path):
    """KernelBench's clone. The second problem is the cheapest, and the third has 32 GiB."""
    problems = {
        "1_Slow.py": (f"{PROBLEM}# slow", 90.0),
        "2_Quick.py": (f"{PROBLEM}# quick", 1.0),
        "3_Large.py": (PROBLEM.replace("rows = 8", f"rows = {1 << 29}"), 1.0),
    }
    return publish_baselines(reg, tmp_path / "kernelbench", problems)


@pytest.mark.parametrize(
    ("card", "titles"),
    [
        ("H200", ["Quick", "Slow", "Large"]),
        ("RTX 4090", ["Quick", "Slow"]),
        ("NVIDIA B200", ["Quick", "Slow", "Large"]),
    ],
)
def test_a_card_with_no_runs_gets_the_baselines_that_fit_cheapest_first(
    reg, tmp_path, baselines, card, titles
):
    assert reg.cli("job", "--wanted", "--card", card, "--source", baselines, "--out", tmp_path).ok
    tasks = tasks_in(tmp_path)
    assert [task["title"].split()[0] for task in tasks] == titles
    assert not any("original" in task for task in tasks)


def test_reruns_come_before_first_measurements_and_none_is_measured_twice(reg, tmp_path, baselines):
    given = ["--wanted", "--card", "H200", "--source", baselines, "--out"]
    assert reg.cli("job", *given, tmp_path / "before").ok
    quick = tasks_in(tmp_path / "before")[0]
    parts = {"implementationDigest": quick["run"]["implementation"]}
    parts["workloadDigest"] = quick["workload"]
    first = reg.rerun(SimpleNamespace(spec=parts), card="NVIDIA H200", first=True)
    assert reg.cli("job", *given, tmp_path / "after").ok
    originals = [task.get("original") for task in tasks_in(tmp_path / "after")]
    assert originals == [first.run.digest, None, None]


def test_a_slurm_script_asks_for_memory_cpus_and_time(reg, tmp_path, baselines):
    given = ["--wanted", "--card", "H200", "--source", baselines, "--budget", "1h", "--shards", 2]
    assert reg.cli("job", *given, "--out", tmp_path).ok
    script = (tmp_path / "job.sbatch").read_text()
    for asked in ("--cpus-per-task=2", "--mem=104G", "--time=40"):
        assert f"#SBATCH {asked}\n" in script


def test_a_run_that_cannot_be_rerun_is_left_out_by_name(reg, tmp_path):
    honest, workload = reg.run(), reg.parts()[1]
    false = reg.put(edited(workload, axes={"rows": 9}))
    claimed = reg.put(edited(honest, workloadDigest=false.digest))
    said = reg.cli("job", "--wanted", "--card", H100, "--out", tmp_path).ok.err
    assert f"{claimed.digest[7:19]} is left out" in said
    assert [task["original"] for task in tasks_in(tmp_path)] == [honest.digest]


def test_the_budget_passes_over_a_slow_task_and_stops_a_stuck_one_with_no_verdict(reg, tmp_path):
    reg.run(MS // 2, source=with_forward("import time; time.sleep(0.2)"))
    reg.run(), reg.run(9 * MS, source=with_forward("import time; time.sleep(600)"))
    assert reg.cli("job", "--wanted", "--card", H100, "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu", "--budget", "12s", timeout=300)
    assert (ran.returncode, "1 of 3 done, 2 left for lack of time" in ran.stderr) == (0, True)
    assert [entry["task"] for entry in results_in(tmp_path)] == [1]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1h", 3600), ("1h30m", 5400), ("1.5 H", 5400), ("20min", 1200), ("9s", 9)],
)
def test_a_budget_is_read_as_people_write_it(text, seconds):
    assert duration(text) == seconds


@pytest.mark.parametrize("text", ["60", "0s", "-1h", "1d", "h", "", "1h soon"])
def test_a_budget_without_a_clear_unit_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError):
        duration(text)


def test_one_command_detects_the_device_reruns_what_is_wanted_and_submits_it(reg, tmp_path):
    needs.landlock()
    first = measure(reg, PROBLEM)
    reg.run()  # on an H100
    reg.commit()
    given = ["--device", "cpu", "--key", key_in(tmp_path), "--work", tmp_path / "work"]
    said = reg.cli("rerun", "--wanted", "--budget", "5m", "--submit", *given).ok.out.splitlines()
    (found,) = reg.show(first["digest"])["reproductions"]
    assert said[-1] == f"Verdicts: 1 {found['verdict']}."
    assert "invalid" not in reg.cli("verify", "--base", "main", "--rev", said[-2].split()[1]).out


def test_a_missing_forge_token_is_found_before_measuring(reg, tmp_path):
    given = ["--key", key_in(tmp_path), "--work", tmp_path / "work", "--submit"]
    outcome = reg.cli(
        "rerun", reg.run().digest, *given, "--forge", "http://127.0.0.1:9/lab/registry"
    )
    assert (outcome.code, "REGISTRY_TOKEN" in outcome.err) == (2, True)
    assert not (tmp_path / "work").exists()


MODAL = {"sourceNative": {"source": "kernelbench", "benchmark": "H100_Modal/level1"}}


@pytest.mark.parametrize(
    ("interface", "fields", "torch", "disputed"),
    [
        (EAGER, MODAL, "2.11.0+cu130", False),
        (COMPILED, MODAL, "2.8.0", False),
        (EAGER, MODAL, "2.9.1+cu128", True),
        (EAGER, {}, "2.11.0", True),
        (CANDIDATE, MODAL, "2.11.0", True),
    ],
    ids=["newer", "older", "same minor", "unknown original", "a candidate"],
)
def test_a_baseline_that_differs_under_another_torch_is_not_disputed(
    reg, interface, fields, torch, disputed
):
    original = reg.run(interface=interface, fields=fields)
    reg.rerun(original, [2 * MS] * 3, by=reg.operator(), profile=profiles.COLD, torch=torch)
    shown = reg.show(original)
    (found,) = shown["reproductions"]
    assert (found["verdict"], shown["disputed"]) == ("differs", disputed)
    assert found["otherSoftware"] == ("on other software" in found["reason"]) == (not disputed)
