"""Files as other programs and models write them, and files that are too large."""

import json
import zipfile

import pytest

from registry.adapters import unpacking
from registry.format.errors import BadInput
from registry.tasks.importing.kernelbench.generation import require_same_work
from tests.support.builder import PROBLEM, cli
from tests.support.measuring import candidate, key_in
from tests.support.upstream import entry

HONEST = "return torch.relu(self.linear(x))"


def test_a_sample_that_is_no_kernel_fails_and_counts(reg, tmp_path):
    (tmp_path / "problem.py").write_text(PROBLEM)
    samples = {
        "empty": "",
        "good": candidate(HONEST, "import helper"),
        "helper": "SIZE = 1",
        "invented": candidate(HONEST, "import fused_magic"),
        "prose": "Sure! Here is a faster kernel:",
    }
    (folder := tmp_path / "kernels").mkdir()
    for name, text in samples.items():
        (folder / f"{name}.py").write_text(text)
    given = [tmp_path / "problem.py", "--candidates", folder, "--device=cpu", "--json"]
    tries = cli("try", *given).json["tries"]
    statuses = [one["status"] for one in tries]
    assert statuses == ["compile_error", "passed", "runtime_error", "compile_error"]
    assert "ModelNew" in tries[0]["reason"] and "fused_magic" in tries[2]["reason"]
    study = reg.cli("measure", *given, "--study=Ours", "--key", key_in(tmp_path)).ok.json["study"]
    assert reg.cli("report", study, "--json").ok.json["selection"]["samples"] == 4
    assert reg.codes() == []


def test_a_known_package_is_the_hosts_to_have_and_a_job_needs_none(reg, tmp_path):
    (tmp_path / "problem.py").write_text(PROBLEM)
    (folder := tmp_path / "kernels").mkdir()
    (folder / "mine.py").write_text(candidate(HONEST, "import cupy"))
    given = [tmp_path / "problem.py", "--candidates", folder]
    tried = cli("try", *given, "--device=cpu", "--json")
    assert (tried.code, tried.json["tries"][0]["status"]) == (2, None)
    assert "no version is pinned" in reg.cli("job", *given, "--out", tmp_path / "job").ok.err


def test_results_with_a_key_for_each_sample(real_copy, tmp_path):
    good = {"compiled": True, "correctness": True, "metadata": {}, "runtime_stats": entry()}
    results = {f"7_{sample}": good | {"sample_id": sample} for sample in (0, 1)}
    (tmp_path / "eval_results.json").write_text(json.dumps(results))
    reg, flags = (
        real_copy,
        ["--level=1", "--commit=423217d", "--date=2026-01-02"],
    )
    assert reg.cli("import", "kernelbench-eval", tmp_path, *flags, "--json").ok.json["runs"] == 2


@pytest.mark.parametrize(
    "text",
    [
        "{precision: fp16}",
        "precision:\u00a0fp16",
        "{level: 1,\n precision: 'fp16'}",
        "tag: !!python/object/apply:os.getcwd []\nprecision: >-\n  fp16",
        "usual: &half fp16\nprecision: *half",
    ],
)
def test_a_configs_precision_is_read_in_any_yaml(tmp_path, text):
    (tmp_path / "generation_config.yaml").write_text(text)
    with pytest.raises(BadInput, match="makes the precision fp16,"):
        require_same_work(tmp_path / "eval_results.json", 1)


def test_a_trace_with_an_empty_solution_is_a_workload(reg, tmp_path):
    tensor = {"shape": ["n"], "dtype": "float32"}
    definition = {"name": "neg", "axes": {"n": {"type": "var"}}, "inputs": {"x": tensor}}
    definition |= {"outputs": {"y": tensor}, "reference": "def run(x):\n    return -x\n"}
    workload = {"uuid": "a", "axes": {"n": 8}, "inputs": {"x": {"type": "random"}}}
    line = {"definition": "neg", "solution": "", "workload": workload, "evaluation": {}}
    (folder := tmp_path / "traces").mkdir()
    (folder / "neg.json").write_text(json.dumps(definition))
    (folder / "neg.jsonl").write_text(json.dumps(line))
    assert reg.cli("import", "flashinfer", folder, "--json").ok.json["skipped"] == []
    assert reg.cli("verify", "--json").ok.json["records"]["WorkloadCase"] == 1


def test_a_long_csv_is_refused_before_its_end_is_read(reg, tmp_path):
    (tmp_path / "t.csv").write_text("label,run\n" + "a,b\n" * 2001 + '"unclosed')
    assert "over 2,000 rows" in reg.cli("study", tmp_path / "t.csv", "--title=T").err


def test_a_zip_of_too_many_files_is_refused_before_its_directory_is_read(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as zipped:
        for name in "abc":
            zipped.writestr(name, "")
    monkeypatch.setattr(unpacking, "MAX_MEMBERS", 2)
    monkeypatch.setattr(unpacking, "ZipFile", None)
    with pytest.raises(BadInput, match="has over 2 files"):
        unpacking.unpack(tmp_path / "b.zip", tmp_path)
