"""KernelBench's timings: a small clone of our own making, its real files, and a real clone."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from registry.format import manifest
from registry.runner.contract import job as runner
from tests.support import needs
from tests.support.builder import H100, PROBLEM, git
from tests.support.measuring import key_in
from tests.support.upstream import TIMING, clone_for, commit_on, entry, write_timings

OWN = ["--date", "2026-01-02", "--mode", "eager", "--profile", "cold"]
CHANGED = "The code changed after it was timed."


@pytest.fixture
def clone(tmp_path):
    """Three problems are timed. Then one's code changes, and another's comments."""
    names = [f"{n}_Linear_ReLU.py" for n in (1, 2, 3)]
    folder = clone_for(tmp_path / "kernelbench", {"level1": names})
    (folder / "requirements.txt").write_text("torch==2.5.0\n")
    write_timings(folder / TIMING, dict.fromkeys(names, entry()))
    commit_on(folder, "2025-07-21")
    level = folder / "KernelBench/level1"
    (level / names[0]).write_text(PROBLEM.replace("relu", "tanh"))
    (level / names[1]).write_text(f"# A remark.\n{PROBLEM}")
    commit_on(folder, "2026-03-05")
    return folder


def shown(reg, number):
    return reg.show(f"H100_Modal/torch/level1/{number}_Linear_ReLU.py")


def test_an_import_stores_runs_with_their_terms_and_adds_nothing_twice(reg, clone):
    assert reg.cli("import", "kernelbench", clone, "--json").ok.json["byCard"] == {H100: 3}
    run = shown(reg, 3)
    assert run["value"]["text"] == "2.50 ms ± 0.02, mean of 100"
    assert run["run"]["spec"]["observedAt"] == "2026-03-05T12:00:00.000Z"
    assert run["workload"]["spec"]["tensors"] == {"input_1": {"shape": [8, 16], "dtype": "fp32"}}
    assert run["publications"][0]["license"] == "MIT"
    before = reg.files()
    assert reg.cli("import", "kernelbench", clone, "--json").ok.json["added"] == 0
    assert reg.files() == before and reg.codes() == []


def test_audit_notes_come_from_the_history_and_ignore_comments(reg, clone):
    assert reg.cli("import", "kernelbench", clone).ok
    notes = [" ".join(note["text"] for note in shown(reg, n)["notes"]) for n in (1, 2, 3)]
    assert [CHANGED in text for text in notes] == [True, False, False]
    assert all("no later than 2025-07-21" in text and "torch 2.5.0" in text for text in notes)


@pytest.mark.parametrize("way", ["--bare", "--depth=1", "download"])
def test_any_copy_gives_the_same_runs_and_says_if_it_has_no_history(reg, clone, tmp_path, way):
    other, copy = reg.copy(tmp_path / "other"), tmp_path / "copy"
    options = []
    if way == "download":
        shutil.copytree(clone, copy, ignore=shutil.ignore_patterns(".git"))
        options = ["--rev", git(clone, "rev-parse", "HEAD"), "--date", "2026-03-05T12:00Z"]
    else:
        git(clone, "clone", "-q", way, clone.as_uri(), copy)
    said = other.cli("import", "kernelbench", copy, *options).ok.err
    assert reg.cli("import", "kernelbench", clone).ok
    assert shown(other, 1)["digest"] == shown(reg, 1)["digest"]
    assert ("no history" in said) == (way != "--bare") == (not shown(other, 1)["notes"])


def test_importing_executes_no_problem(reg, clone, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n{PROBLEM}"
    (clone / "KernelBench/level1/3_Linear_ReLU.py").write_text(trap)
    commit_on(clone, "2026-03-06")
    assert reg.cli("import", "kernelbench", clone, "--json").ok.json["runs"] == 3
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (None, "null"),
        (entry(mean="2.5"), '"mean"'),
        (entry(std=float("nan")), '"std"'),
        (entry(min=2.6), "not between"),
        (entry(hardware=None), "hardware"),
    ],
)
def test_an_entry_that_cannot_be_read_is_listed_with_its_reason(reg, clone, given, reason):
    file = clone.parent / "mine.json"
    write_timings(file, {"1_Linear_ReLU.py": given, "2_Linear_ReLU.py": entry()})
    done = reg.cli("import", "kernelbench", clone, "--timings", file, *OWN, "--json").ok.json
    (skipped,) = done["skipped"]
    assert done["runs"] == 1 and "1_Linear" in skipped["entry"] and reason in skipped["reason"]


def test_what_a_timing_file_does_not_say_is_asked_for(reg, clone):
    refused = reg.cli("import", "kernelbench", clone, "--timings", clone / TIMING, "--mode=eager")
    assert refused.code == 2 and "--date, --profile" in refused.err


def test_the_card_comes_from_each_entry_of_the_mixed_file(reg, tmp_path):
    real = json.loads(needs.data(f"kernelbench/{TIMING.removeprefix('results/')}").read_text())
    mixed = needs.data("kernelbench/mixed-cards/baseline_time_torch.json")
    folder = clone_for(tmp_path / "kernelbench", real)
    commit_on(folder, "2026-03-05")
    done = reg.cli("import", "kernelbench", folder, "--timings", mixed, *OWN, "--json").ok.json
    reasons = Counter("null" in skipped["reason"] for skipped in done["skipped"])
    assert (done["byCard"], reasons) == ({H100: 67, "NVIDIA H200": 122}, {True: 4, False: 7})
    assert reg.codes() == []


def test_a_job_takes_runs_by_filter_and_shards_split_them(reg, clone, tmp_path):
    assert reg.cli("import", "kernelbench", clone).ok

    def originals(*options):
        assert reg.cli("job", *options, "--source", clone, "--out", tmp_path / "job").ok
        return [t["original"] for t in json.loads((tmp_path / "job/job.json").read_text())["tasks"]]

    every = originals("--level", 1, "--mode", "eager", "--host", "modal")
    shards = [originals("--level", 1, "--shard", shard) for shard in ("1/2", "2/2")]
    assert len(every) == 3 and sorted(shards[0] + shards[1]) == sorted(every)
    assert "selects no run" in reg.cli("job", "--host", "lambda", "--out", tmp_path / "job").err


def test_the_stored_records_have_every_published_digest_and_key(real):
    for expected in json.loads(needs.data("run-pages/expected.json").read_text()).values():
        run = real.show(expected["externalId"])
        assert (run["digest"], run["comparisonKey"]) == (expected["run"], expected["comparisonKey"])
        for part in ("workload", "implementation", "protocol", "environment"):
            assert run["run"]["spec"][f"{part}Digest"] == expected[part]
        for part in ("operation", "workload", "implementation"):
            assert run[part]["spec"] == expected[f"{part}Spec"]


def test_the_stored_records_are_1000_runs_of_250_problems_and_ten_timed_other_code(real):
    found = real.cli("search", "--source", "kernelbench", "--limit", 1000, "--json").ok.json
    notes = [manifest.read(p.read_bytes()).spec for p in real.path.glob("records/note/*/*")]
    changed = {run for note in notes if CHANGED in note["text"] for run in note["subjects"]}
    names = [real.show(run)["run"]["spec"]["sourceNative"]["externalId"] for run in changed]
    assert (found["total"], len({run["comparisonKey"] for run in found["runs"]})) == (1000, 500)
    numbers = Counter(name.rpartition("level")[2].partition("_")[0] for name in names)
    assert numbers == {"1/12": 4, "1/97": 4, "1/92": 2}


def test_show_gives_what_the_published_page_gives(real):
    text = real.cli("show", "bdcab920").ok.out
    facts = ["10.0 ms ± 0.02, mean of 100", "rank 1", "reported", "sha256:a6332d18b8f17725"]
    assert all(fact in text for fact in [*facts, "not re-observed recently"])


@pytest.mark.kernelbench
def test_the_real_clone_gives_exactly_the_stored_records(reg):
    assert reg.cli("import", "kernelbench", needs.kernelbench(), "--rev", "423217d").ok
    made = {path: data for path, data in reg.files().items() if len(path) > 64}
    assert len(made) == 2013
    assert all((needs.TOP / path).read_bytes() == data for path, data in made.items())


LOAD_ALL = """
import json, sys, torch
from registry.runner import loading
made = []
for source in json.load(sys.stdin):
    with torch.device("meta"):
        module = loading.load("problem", source.encode())
        tensors = [t for t in module.get_inputs() if torch.is_tensor(t) and t.dim()]
    assert issubclass(module.Model, torch.nn.Module) and module.get_init_inputs() is not None
    made.append(sorted([list(t.shape), str(t.dtype)] for t in tensors))
print(json.dumps(made))
"""


@pytest.mark.kernelbench
def test_every_real_problem_loads_and_makes_the_inputs_that_its_workload_states(real, tmp_path):
    chosen = ["--host", "modal", "--mode", "eager", "--source", needs.kernelbench()]
    assert real.cli("job", *chosen, "--out", tmp_path).ok
    job = runner.parse(json.loads((tmp_path / "job.json").read_text()), "job.json")
    sources = json.dumps([task.problem.source.decode() for task in job.tasks])
    command = [sys.executable, "-B", "-c", LOAD_ALL]
    done = subprocess.run(command, input=sources, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    names = {"fp32": "float32", "fp16": "float16"}
    stated = [
        sorted([t["shape"], f"torch.{names.get(t['dtype'], t['dtype'])}"] for t in found.values())
        for found in (task.workload_spec["tensors"] for task in job.tasks)
    ]
    assert len(stated) == 250 and json.loads(done.stdout) == stated


@pytest.mark.kernelbench
def test_lenet5_really_reruns_on_the_cpu(real_copy, tmp_path):
    reg, name = real_copy, "H100_Modal/torch/level3/4_LeNet5.py"
    given = ["--source", needs.kernelbench(), "--key", key_in(tmp_path), "--work", tmp_path]
    (run,) = reg.cli("rerun", name, "--device", "cpu", *given, "--json").ok.json["runs"]
    assert (run["value"]["samples"], run["rerunOf"][0]["verdict"]) == (100, "not_comparable")
    assert reg.codes() == []
