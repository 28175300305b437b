"""`registry try`, real signatures, and the backward pass, with real torch on the CPU."""

import pytest

from tests.support.builder import PROBLEM, cli
from tests.support.measuring import candidate, key_in, measure, source, status_of

RIGHT = "return torch.relu(self.linear(x))"
# A ReLU whose backward pass multiplies the gradient by SCALE.
RELU = """
class Relu(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.relu()

    @staticmethod
    def backward(context, gradient):
        return gradient * (context.saved_tensors[0] > 0) * SCALE
"""
NESTED = """\
import torch

class Model(torch.nn.Module):
    def forward(self, pair, scale):
        return {"sum": (pair[0] + pair[1]) * scale, "both": [pair[0], None]}

def get_inputs():
    return {"scale": 2.0, "pair": [torch.rand(24).reshape(4, 6) for _ in range(2)]}

def get_init_inputs():
    return []
"""


@pytest.fixture
def tried(tmp_path, monkeypatch):
    """Writes the files, in a folder that is no registry, and tries mine.py."""
    monkeypatch.chdir(tmp_path)

    def run(files, *options):
        for name, text in ({"problem.py": PROBLEM} | files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        before = set(tmp_path.rglob("*"))
        outcome = cli(
            "try", "problem.py", "--device", "cpu", *(options or ("--candidate", "mine.py"))
        )
        assert set(tmp_path.rglob("*")) == before
        return outcome

    return run


def test_a_folder_is_tried_with_each_error_in_the_users_own_files(tried):
    files = {
        "k/good.py": candidate(RIGHT),
        "k/typo.py": candidate("return helper.act(self.linear(x))", "import helper"),
        "k/helper.py": "def act(x):\n    return x.rellu()\n",
        "k/wrong.py": candidate("return x"),
        "k/unfinished.py": candidate("return ("),
    }
    outcome = tried(files, "--candidate", "k", "--json", "--no-confine")
    good, typo, unfinished, wrong = outcome.json["tries"]
    assert (outcome.code, good["attempts"] in (1, 3), good["speedUp"] > 0) == (1, True, True)
    assert typo["traceback"][2:4] == ['File "k/helper.py", line 2, in act', "  return x.rellu()"]
    assert (wrong["status"], unfinished["status"]) == ("incorrect_numerical", "compile_error")
    assert "k/unfinished.py" in unfinished["traceback"][0]


def test_fail_under_holds_a_kernel_to_another(tried):
    files = {"mine.py": candidate(RIGHT), "slow.py": candidate(f"time.sleep(0.0005)\n{RIGHT}")}
    gate = ["--fail-under", "0.95"]
    assert (
        "3 attempts"
        in tried(files, "--candidate", "mine.py", "--baseline", "slow.py", *gate).ok.out
    )
    slower = tried(files, "--candidate", "slow.py", "--baseline", "mine.py", *gate)
    assert slower.code == 1 and "15 attempts). That is under 0.95" in slower.out


def test_an_interpreted_kernel_gets_no_time_and_so_passes_no_gate(tried):
    files = {"mine.py": candidate(RIGHT, "import triton")}
    outcome = tried(files, "--candidate", "mine.py", "--fail-under", "0.9", "--json")
    (one,) = outcome.json["tries"]
    assert (outcome.code, one["status"], one["timeNs"]) == (2, "passed", None)


def test_only_passed_stores_no_failure_and_exits_0(reg, tmp_path):
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "mine.py").write_text(candidate("return x"))
    given = ["--candidate", tmp_path / "mine.py", "--device", "cpu", "--key", key_in(tmp_path)]
    before = reg.files()
    assert "Left out" in reg.cli("measure", tmp_path / "problem.py", *given, "--only-passed").ok.out
    assert reg.files() == before


def test_keywords_and_shapes_that_cannot_be_read_are_measured_and_rerun(reg, tmp_path):
    run = measure(reg, NESTED, NESTED.replace("class Model", "class ModelNew"))
    assert [tensor["shape"] for tensor in run["workload"]["spec"]["tensors"].values()] == [
        [4, 6]
    ] * 2
    given = ["--device", "cpu", "--key", key_in(tmp_path), "--json"]
    (again,) = reg.cli("rerun", run["digest"], *given).ok.json["runs"]
    assert status_of(run) == status_of(again) == "passed" and reg.codes() == []


def test_an_input_that_is_reshaped_is_recorded_as_it_really_is(reg):
    run = measure(reg, source("Model", "return x + 1", inputs="torch.rand(4, 8).reshape(32)"))
    assert [tensor["shape"] for tensor in run["workload"]["spec"]["tensors"].values()] == [[32]]


def test_the_backward_pass_is_a_protocol_of_its_own_and_a_wrong_gradient_fails(reg, tmp_path):
    right, wrong = (
        candidate("return Relu.apply(self.linear(x))", f"SCALE = {n}\n{RELU}") for n in (1, 1.01)
    )
    assert status_of(measure(reg, PROBLEM, wrong, "--backward")) == "incorrect_numerical"
    run = measure(reg, PROBLEM, right, "--backward")
    given = ["--device", "cpu", "--key", key_in(tmp_path), "--json"]
    (again,) = reg.cli("rerun", run["digest"], *given).ok.json["runs"]
    assert status_of(run) == status_of(again) == "passed"
    assert run["timingProfile"] == again["timingProfile"] == "paired_backward_host_clock_v1"
