"""`registry count`, with real torch."""

import pytest

from registry.rules.records.source_files import SourceFile
from tests.support.benches import counted
from tests.support.builder import PROBLEM
from tests.support.measuring import source

X = 32 * 64 * 4  # the bytes of the input


@pytest.mark.parametrize(
    ("forward", "init", "flops", "in_cudnn", "size"),
    [
        ("return x.relu()", "pass", 0, 0, 2 * X),
        ("return x @ x[0]", "pass", 2 * 32 * 64, 0, X + 32 * 4),
        (
            "return self.a(self.a(x))",
            "self.a = nn.Linear(64, 64, bias=False)",
            4 * 32 * 64 * 64,
            0,
            4 * X,
        ),
        ("return self.a(x)", "self.a = nn.Conv1d(32, 1, 1, bias=False)", 4096, 4096, X + 96 * 4),
        ("return x * self.a", "self.a = torch.ones(()).item()", 0, 0, 2 * X),
    ],
)
def test_products_are_counted_and_each_tensor_once(warm, forward, init, flops, in_cudnn, size):
    problem = SourceFile("problem.py", source("Model", forward, init).encode())
    reply = warm.inspect("count", "kernelbench", problem)
    assert reply == {"flops": flops, "cudnnFlops": in_cudnn, "bytes": size, "dtype": "fp32"}


def test_a_folder_is_counted_and_stored_and_what_cannot_be_counted_says_why(reg, run, tmp_path):
    (folder := tmp_path / "problems").mkdir()
    (folder / "known.py").write_text(PROBLEM)
    (folder / "reads.py").write_text(source("Model", "return x * x.max().item()"))
    (folder / "utils.py").write_text("SCALE = 2")
    outcome = reg.cli("count", folder, "--store", "--json")
    known, reads, other = outcome.json["counts"]
    assert outcome.code == 2 and "item" in reads["reason"] and "utils.py" in other["reason"]
    assert (reads["flops"], reads["bytes"]) == (None, None)
    assert reg.show(run)["work"] == {"flops": known["flops"], "bytes": known["bytes"]}


def test_counting_again_finds_a_false_count(reg, run):
    false = counted(reg, run.spec["workloadDigest"], 1, 1)
    outcome = reg.cli("count", false.digest)
    assert outcome.code == 1 and f"not what the registry has in {false.digest[7:19]}" in outcome.out
