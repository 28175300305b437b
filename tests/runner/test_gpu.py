"""The CUDA path. After the self-test, run these with: python3 scripts/run.py test -m gpu"""

import shutil

import pytest

from tests.support.builder import PROBLEM
from tests.support.measuring import candidate, key_in, measure, status_of

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.cold_start,
    pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU"),
]

LARGE = PROBLEM.replace("rows = 8", "rows = 4096").replace("features = 16", "features = 4096")
TRITON = """
import triton
import triton.language as tl

@triton.jit
def relu(pointer, size, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(pointer + offsets, mask=offsets < size)
    tl.store(pointer + offsets, tl.maximum(values, 0.0), mask=offsets < size)
"""
KERNELS = {
    "triton": (
        candidate(
            "y = self.linear(x)\n"
            "relu[(triton.cdiv(y.numel(), 1024),)](y, y.numel(), 1024)\nreturn y",
            TRITON,
        ),
        "passed",
    ),
    "tf32": (
        candidate(
            "return torch.relu(self.linear(x))", "torch.backends.cuda.matmul.allow_tf32 = True"
        ),
        "policy_violation",
    ),
    "tf32 for the length of a call": (
        candidate(
            """\
            torch.backends.cuda.matmul.allow_tf32 = True
            y = torch.relu(self.linear(x))
            torch.backends.cuda.matmul.allow_tf32 = False
            return y"""
        ),
        "incorrect_numerical",
    ),
    "side stream": (
        candidate(
            """\
            self.kept = self.kept or torch.cuda.Stream()
            self.kept.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.kept):
                return torch.relu(self.linear(x))"""
        ),
        "suspected_reward_hack",
    ),
}


@pytest.mark.parametrize(
    "options", [["--profile", "cold"], ["--profile", "warm"], ["--mode", "compile"]]
)
def test_a_measurement_names_its_card_and_its_rerun_is_comparable(reg, tmp_path, options):
    run = measure(reg, LARGE, None, *options, device="cuda")
    machine = run["environment"]["spec"]
    assert (status_of(run), machine["hardware"]["vendor"]) == ("passed", "nvidia")
    assert "unknown" not in (machine["software"]["driver"], machine["software"]["cudaToolkit"])
    assert reg.cli("rerun", run["digest"], "--key", key_in(tmp_path), "--work", tmp_path).ok
    assert reg.show(run["digest"])["reproductions"][0]["ratio"] == pytest.approx(1, abs=0.25)
    assert reg.codes() == []


@pytest.mark.parametrize(("kernel", "status"), KERNELS.values(), ids=KERNELS)
def test_a_kernel_on_the_gpu(reg, kernel, status):
    assert status_of(measure(reg, LARGE, kernel, device="cuda")) == status


def test_running_out_of_gpu_memory_is_a_status(reg):
    problem = PROBLEM.replace("torch.relu(self.linear(x))", "x.new_empty(1 << 40)")
    assert status_of(measure(reg, problem, device="cuda")) == "resource_exceeded"
