"""`import flashinfer`, in both dialects."""

import json
import shutil

from tests.support import needs, traces
from tests.support.traces import written

FLASHINFER = {
    "definitions/affine.json": traces.definition(),
    "solutions/ada/two_files.json": traces.solution(),
}


def imported(reg, tmp_path, files, *options):
    folder = written(tmp_path / "mine", files)
    return reg.cli("import", "flashinfer", folder, "--json", *options).ok.json


def specs(reg, kind):
    stored = (json.loads(file.read_bytes()) for file in reg.path.glob("records/*/??/*.json"))
    return [document["spec"] for document in stored if document.get("kind") == kind]


def everything(reg):
    return b"".join(file.read_bytes() for file in reg.path.glob("records/*/??/*"))


def test_traces_become_runs_with_all_sources_the_given_licence_and_no_log(reg, tmp_path):
    failed = traces.trace(3, status="INCORRECT_NUMERICAL")
    files = FLASHINFER | {"traces/affine.jsonl": [traces.trace(2), failed]}
    options = "--license", "MIT", "--publisher", "Our lab", "--date", "2026-03-06"
    found = imported(reg, tmp_path, files, *options)
    assert found["byStatus"] == {"passed": 1, "incorrect_numerical": 1} and not found["skipped"]
    assert found["byCard"] == {"NVIDIA H100 PCIe": 2} and reg.codes() == []
    (run,) = (spec for spec in specs(reg, "BenchmarkRun") if "timing" in spec)
    assert run["timing"]["latencyNs"] == {"mean": 12_500}
    assert run["observedAt"] == "2026-03-05T08:38:00.123Z"
    (implementation,) = specs(reg, "ImplementationRevision")
    assert implementation["licensing"]["declared"] == specs(reg, "Publication")[0]["license"]
    assert implementation["projectRevision"] == {}
    assert b"def left(X)" in everything(reg) and b"secret" not in everything(reg)
    assert imported(reg, tmp_path, files, *options)["added"] == 0


def test_a_size_with_a_point_is_the_same_size(reg, tmp_path):
    files = FLASHINFER | {"traces/affine.jsonl": [trace := traces.trace(2)]}
    assert imported(reg, tmp_path, files)["added"]
    trace["workload"]["axes"]["Rows"] = 2.0
    again = imported(reg, tmp_path, files)
    assert (again["runs"], again["added"]) == (1, 0)


def test_sol_execbench_has_bare_workloads_medians_and_tolerances(reg, tmp_path):
    loose = traces.trace(2)
    loose["workload"]["tolerance"] = {"max_atol": 0.5}
    files = {
        "affine/definition.json": traces.definition(op_type=None),
        "affine/solution.json": traces.solution(language=None, languages=["pytorch"]),
        "affine/workload.jsonl": [traces.workload(5)],
        "out.jsonl": [traces.trace(2), loose, traces.trace(3, status="REWARD_HACK")],
    }
    found = imported(reg, tmp_path, files)
    assert found["byStatus"] == {"passed": 2, "suspected_reward_hack": 1}
    assert "no licence" in found["remarks"][0]
    assert sorted(spec["axes"]["rows"] for spec in specs(reg, "WorkloadCase")) == [2, 3, 5]
    protocols = specs(reg, "BenchmarkProtocol")
    assert [spec["measurement"]["primaryStatistic"] for spec in protocols] == ["median"] * 2
    assert specs(reg, "ImplementationRevision")[0]["licensing"] == {}


def test_each_entry_that_cannot_be_read_is_listed_with_its_reason(reg, tmp_path):
    lines = [
        traces.trace() | {"solution": "unknown"},
        traces.trace() | {"definition": "other"},
        traces.trace(status="FINE"),
        traces.trace(performance={"latency_ms": 0}),
        traces.trace(timestamp="yesterday"),
        traces.trace() | {"solution": "twin"},
    ]
    files = FLASHINFER | {
        "definitions/other.json": traces.definition(name="other"),
        "config.json": {"warmup": 1},
        "solutions/a/twin.json": traces.solution(name="twin"),
        "solutions/b/twin.json": traces.solution(name="twin", entry_point="main.py::left"),
        "traces/bad.jsonl": lines,
        "traces/cut.jsonl": json.dumps(traces.trace())[:50],
    }
    found = imported(reg, tmp_path, files)
    expected = [
        ("config.json", "neither a definition nor a solution"),
        ("line 1", "its solution unknown is not in the folder"),
        ("line 2", "is one of another definition"),
        ("line 3", "/evaluation/status is 'FINE'"),
        ("line 4", "/evaluation/performance/latency_ms is no time"),
        ("line 5", "/evaluation/timestamp is no time"),
        ("line 6", "its solution twin could be"),
        ("cut.jsonl, line 1", "one whole JSON object on each line"),
    ]
    for skipped, (entry, reason) in zip(found["skipped"], expected, strict=True):
        assert skipped["entry"].endswith(entry) and reason in skipped["reason"]
    assert found["runs"] == 0 and specs(reg, "WorkloadCase") == []


def test_a_stored_tensor_is_pinned_by_its_values_and_an_absent_one_is_remarked_on(reg, tmp_path):
    names = ["ones", "same", "twos", "absent", "short", "../up"]
    files = FLASHINFER | {
        "ones": traces.safetensors([1] * 8),
        "same": traces.safetensors([1] * 8),
        "twos": traces.safetensors([2] * 8),
        "short": traces.safetensors([1] * 7),
        "definitions/workload.jsonl": [traces.workload(scale=traces.stored(n)) for n in names],
    }
    found = imported(reg, tmp_path, files, "--license", "MIT")
    assert len(specs(reg, "WorkloadCase")) == 3 and reg.codes() == []
    assert "1 workload cannot be rerun" in found["remarks"][0]
    short, outside = (skipped["reason"] for skipped in found["skipped"])
    assert "F32 [7], and not F32 [8]" in short and "no `..`" in outside


def test_real_traces_import_beside_a_definition_and_a_solution_of_their_names(reg, tmp_path):
    shutil.copytree(needs.data("flashinfer") / "traces", tmp_path / "mine")
    name, tensor = "fused_add_rmsnorm_h2048", {"shape": ["batch_size"], "dtype": "bfloat16"}
    definition = traces.definition(
        name=name,
        axes={"batch_size": {"type": "var"}},
        inputs=dict.fromkeys(["hidden_states", "residual", "weight"], tensor),
        outputs={"output": tensor},
    )
    solution = traces.solution(name="flashinfer_wrapper_74a870") | {"definition": name}
    found = imported(reg, tmp_path, {"d.json": definition, "s.json": solution})
    assert found["byCard"] == {"NVIDIA B200": 3} and not found["skipped"]
    assert specs(reg, "ExecutionEnvironment")[0]["hardware"]["architecture"] == "sm_100"
    assert 7667 in [spec["timing"]["latencyNs"]["mean"] for spec in specs(reg, "BenchmarkRun")]
