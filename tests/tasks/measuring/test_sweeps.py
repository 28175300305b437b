"""A definition at many shapes: measured, imported, rerun and refused."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs, traces
from tests.support.builder import Registry, cli
from tests.support.measuring import key_in, status_of
from tests.support.traces import written

EXTENSION = {
    "affine.h": "constexpr int HALF = 4;\n",
    "main.cpp": """\
#include <torch/csrc/utils/pybind.h>
#include <ATen/core/Tensor.h>
#include "affine.h"

void run(at::Tensor x, at::Tensor scale, double shift, at::Tensor y, at::Tensor total) {
  y.copy_(x.mul(scale).add(shift));
  total.copy_(x.narrow(1, 0, HALF).sum(AXIS));
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("run", &run); }
""",
}
CUSTOM = """
def make(known, device):
    return {"X": torch.full((known["Rows"], 2 * known["half"]), known["shift"], device=device)}
"""


def given(tmp_path, changes):
    """The arguments for these files, in the place of the usual ones."""
    usual = {
        "definition.json": traces.definition(),
        "workload.jsonl": [traces.workload()],
        "solution.json": traces.solution(),
    }
    folder = written(tmp_path / "mine", usual | changes)
    return folder / "definition.json", "--candidate", folder / "solution.json"


def running(tmp_path):
    return "--device", "cpu", "--key", key_in(tmp_path), "--work", tmp_path / "work", "--json"


def measured(reg, tmp_path, changes):
    return reg.cli("measure", *given(tmp_path, changes), *running(tmp_path)).ok.json["runs"]


def stored(reg, kind):
    documents = (json.loads(file.read_bytes()) for file in reg.path.glob("records/*/??/*.json"))
    return [document["spec"] for document in documents if document.get("kind") == kind]


def test_the_guides_five_shapes_give_one_operation_five_workloads_and_a_study_that_reruns(reg):
    script = "".join(
        re.findall(r"(?ms)^```sh\n(.*?)^```", (needs.TOP / "docs/sweeps.md").read_text())
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=reg.path,
        env=os.environ | {"PATH": path, "HOME": str(reg.path.parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    kinds = ("OperationSpec", "WorkloadCase", "Study")
    assert [len(stored(reg, kind)) for kind in kinds] == [1, 5, 1] and reg.codes() == []
    study = re.search("Study (sha256:[0-9a-f]+)", done.stdout)[1]
    found = reg.cli("report", study, "--json").ok.json
    assert [(entry["label"], entry["status"]) for entry in found["results"]] == [
        (f"rows={rows}", "passed") for rows in (1, 4, 16, 64, 256)
    ]
    (reviewer,) = found["reruns"]
    assert (reviewer["observed"]["correct"], reviewer["notRerun"]) == (1, [])


def test_an_imported_run_reruns_without_its_files_and_a_sweep_shares_its_manifests(reg, tmp_path):
    trace = traces.trace() | {"workload": traces.workload(scale=traces.stored())}
    knows_the_values = traces.SOURCES["main.py"].replace("X * scale", "X * X.new_tensor(range(8))")
    files = {
        "workload.jsonl": [trace],
        "blob/scale.safetensors": traces.safetensors(range(8)),
        "solution.json": traces.solution(traces.SOURCES | {"main.py": knows_the_values}),
    }
    given(tmp_path, files)
    assert reg.cli("import", "flashinfer", tmp_path / "mine").ok
    shutil.rmtree(tmp_path / "mine")
    (original,) = reg.path.glob("records/benchmark-run/??/*.json")
    (rerun,) = reg.cli("rerun", original.stem, *running(tmp_path)).ok.json["runs"]
    assert status_of(rerun) == "passed" and "not_comparable" in json.dumps(rerun)
    assert rerun["run"]["spec"]["correctness"]["comparator"] == "scaled_tolerance_v3"

    (run,) = measured(reg, tmp_path, files)
    for part in ("implementationDigest", "workloadDigest"):
        assert run["run"]["spec"][part] == json.loads(original.read_bytes())["spec"][part]
    assert reg.codes() == []


def test_a_measured_sweep_is_found_and_wanted_and_its_bundle_has_its_stored_tensor(reg, tmp_path):
    files = {
        "workload.jsonl": [traces.workload(scale=traces.stored())],
        "blob/scale.safetensors": traces.safetensors(range(8)),
    }
    (run,) = measured(reg, tmp_path, files)
    shutil.rmtree(tmp_path / "mine")
    reg.commit()
    assert run["digest"][7:19] in reg.cli("search", "--mode", "candidate").ok.out
    assert reg.cli("job", "--wanted", "--card", "CPU", "--out", tmp_path / "wanted").ok
    assert run["digest"] in (tmp_path / "wanted/job.json").read_text()
    assert reg.cli("export", "bundle", run["digest"], "--out", tmp_path / "bundle.zip").ok
    shutil.unpack_archive(tmp_path / "bundle.zip", tmp_path / "bundle")
    assert Registry(tmp_path / "bundle").cli("job", run["digest"], "--out", tmp_path / "job").ok
    assert len(json.loads((tmp_path / "job/job.json").read_text())["sources"]) == 3


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        (
            {"solution.json": traces.solution(traces.SOURCES | {"halves.py": "left = abs\n"})},
            "incorrect_numerical",
        ),
        ({"solution.json": traces.solution(destination_passing_style=False)}, "compile_error"),
        (
            {"definition.json": traces.definition(reference=f"{traces.REFERENCE[:-1]}.double()")},
            "invalid_reference",
        ),
        (
            {
                "definition.json": traces.definition(reference="def run(X, *_):\n    X[9]\n"),
                "solution.json": traces.solution(
                    traces.SOURCES | {"halves.py": "def left(X):\n    X[9]\n"}
                ),
            },
            "invalid_reference",
        ),
        (
            {
                "definition.json": traces.definition(
                    reference=traces.REFERENCE + CUSTOM, custom_inputs_entrypoint="make"
                ),
                "workload.jsonl": [traces.workload(X={"type": "custom"})],
            },
            "passed",
        ),
        (
            {
                "definition.json": traces.definition(
                    reference=traces.REFERENCE + CUSTOM.replace("2 *", "3 *"),
                    custom_inputs_entrypoint="make",
                ),
                "workload.jsonl": [traces.workload(X={"type": "custom"})],
            },
            "invalid_reference",
        ),
    ],
    ids=[
        "wrong",
        "wrong signature",
        "undeclared dtype",
        "both crash",
        "custom",
        "undeclared custom shape",
    ],
)
def test_a_fault_is_laid_on_the_side_that_has_it(reg, tmp_path, changes, status):
    assert list(map(status_of, measured(reg, tmp_path, changes))) == [status]


def test_a_try_names_the_shape_and_the_line_at_which_a_solution_fails(tmp_path):
    halves = "def left(X):\n    assert len(X) < 3\n    return X[:, :4]\n"
    files = {
        "workload.jsonl": [traces.workload(2), traces.workload(3)],
        "solution.json": traces.solution(traces.SOURCES | {"halves.py": halves}),
    }
    done = cli("try", *given(tmp_path, files), "--device", "cpu")
    assert done.code == 1 and "Rows=2: passed" in done.out and "Rows=3: runtime_error" in done.out
    assert 'File "halves.py", line 2' in done.out


def test_a_solution_pins_the_packages_that_it_imports(reg, tmp_path):
    solution = traces.solution(traces.SOURCES | {"halves.py": "import pytest\n"})
    done = reg.cli("job", *given(tmp_path, {"solution.json": solution}), "--out", tmp_path).ok
    assert f"main.py, halves.py, with pytest {pytest.__version__}" in done.err


def test_a_torch_extension_is_built_with_its_flags(reg, tmp_path):
    needs.program("g++"), needs.program("ninja")
    spec = {"languages": ["cpp"], "compile_options": {"cflags": ["-DAXIS=1"]}}
    solution = traces.solution(EXTENSION, entry_point="main.cpp::run", **spec)
    assert list(map(status_of, measured(reg, tmp_path, {"solution.json": solution}))) == ["passed"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (
            {"workload.jsonl": [traces.workload(), traces.workload(scale=traces.stored())]},
            "line 2 cannot be run. The stored tensor scale is absent",
        ),
        ({"workload.jsonl": [{"axes": {"Rows": 1}}]}, "shift is a number with no value"),
        ({"workload.jsonl": "\n"}, "has 0 workloads"),
        ({"workload.jsonl": [traces.trace() | {"definition": "x"}]}, "is x, and not affine_w8"),
        ({"definition.json": traces.definition(op_type="sampling")}, "a special comparison"),
        ({"solution.json": traces.solution() | {"definition": "x"}}, "is x, and not affine_w8"),
        ({"solution.json": traces.solution(language="tilelang")}, "its language is tilelang"),
        (
            {
                "solution.json": traces.solution(
                    {"k.cu": ""}, language="cuda", entry_point="k.cu::f"
                )
            },
            "its binding is tvm-ffi",
        ),
    ],
)
def test_what_cannot_be_run_is_refused_by_name_before_a_job_is_written(
    reg, tmp_path, changes, said
):
    refused = reg.cli("job", *given(tmp_path, changes), "--out", tmp_path / "job")
    assert refused.code == 1 and said in refused.err and not (tmp_path / "job").exists()


def test_a_job_has_each_kernel_at_each_distinct_workload_and_says_what_it_leaves(reg, tmp_path):
    other = traces.workload(shift={"type": "scalar", "value": 2}) | {"tolerance": {"max_atol": 1}}
    lines = [traces.workload(), traces.workload(), other, traces.workload(3)]
    definition = given(tmp_path, {"workload.jsonl": lines, "plain.py": traces.KERNEL})[0]
    done = reg.cli("job", definition, "--candidates", definition.parent, "--out", tmp_path).ok
    assert "line 2 repeats" in done.err and "1 workload is not applied" in done.err
    entries = json.loads((tmp_path / "job.json").read_text())["study"]["entries"]
    assert [(entry["label"], entry["tasks"]) for entry in entries] == [
        ("Rows=2 (1)", [0, 1]),
        ("Rows=2 (2)", [2, 3]),
        ("Rows=3", [4, 5]),
    ]
