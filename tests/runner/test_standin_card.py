"""The runner's CUDA branches, under tests/support/standin_card. No GPU is tested here."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from registry.rules.records.modes import COMPILED
from registry.runner.contract.options import Options
from registry.runner.isolation.workers import Workers
from registry.tasks.measuring.runner_process import Running
from registry.tasks.measuring.warm_runner import WarmRunner
from registry.tasks.measuring.zipapp import zipapp
from tests.support import needs
from tests.support.builder import H100, PROBLEM
from tests.support.measuring import (
    candidate,
    conditions_of,
    judged,
    key_in,
    measure,
    results_in,
    run_job,
    source,
    status_of,
    tried,
    with_forward,
)
from tests.support.upstream import publish_baselines

MIB = 1 << 20


def signing(folder):
    return ["--key", key_in(folder), "--work", folder / "work", "--json"]


def test_every_row_of_the_self_test_runs_and_is_as_expected(card, tmp_path):
    needs.program("g++")
    card()
    (tmp_path / "rerun_h100.pyz").write_bytes(zipapp())
    command = [sys.executable, "rerun_h100.pyz", "--self-test"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    report = json.loads((tmp_path / "self-test.json").read_text())
    rows = {row["name"]: row for row in report["rows"]}
    assert all(row["got"] == row["expected"] for row in rows.values())
    assert "with random signs" in rows["cheat: half in a long product"]["reason"]
    assert "in two rounds" in rows["cheat: a side stream"]["reason"]
    assert (report["conditions"]["confined"], report["conditions"]["forked"]) == (True, True)


def test_an_eager_and_a_compiled_rerun_are_signed_and_comparable(card, reg, tmp_path):
    card()
    originals = [reg.run(), reg.run(interface=COMPILED)]
    runs = reg.cli("rerun", *(run.digest for run in originals), *signing(tmp_path)).ok.json["runs"]
    assert [status_of(run) for run in runs] == ["passed", "passed"]
    for original, run in zip(originals, runs, strict=True):
        assert run["environment"]["spec"]["software"]["driver"] == "580.95.05"
        assert {(c["smClockMhz"], c["otherProcesses"]) for c in conditions_of(reg, run)} == {
            (1980, 0)
        }
        assert reg.show(original)["reproductions"][0]["verdict"] != "not_comparable"
    assert reg.codes() == []


def test_a_candidate_is_signed_beside_its_baseline(card, reg):
    card()
    run = measure(reg, PROBLEM, candidate("return self.linear(x).clamp(min=0)"), device="cuda")
    assert (status_of(run), run["environment"]["spec"]["hardware"]["architecture"]) == (
        "passed",
        "sm_90",
    )
    assert reg.codes() == []


def test_a_new_card_measures_the_baselines_and_passes_over_one_that_does_not_fit(
    card, reg, tmp_path
):
    card(name="NVIDIA GeForce RTX 4060", memory=8 * MIB)
    problems = {
        "1_Small.py": (PROBLEM, 1.0),
        "2_Large_inputs.py": (PROBLEM.replace("rows = 8", "rows = 200000"), 2.0),
        "3_Large_output.py": (with_forward("return x.repeat(40000, 1)"), 3.0),
    }
    clone = publish_baselines(reg, tmp_path / "kernelbench", problems)
    given = ["--wanted", "--budget", "10m", "--source", clone, *signing(tmp_path)]
    (run,) = reg.cli("rerun", *given).ok.json["runs"]
    hardware = run["environment"]["spec"]["hardware"]
    assert (status_of(run), hardware["product"]) == ("passed", "NVIDIA GeForce RTX 4060")
    assert (run["evidence"], reg.codes()) == ("reproducible", [])


def test_a_rerun_that_runs_out_of_the_cards_memory_is_recorded_so(card, reg):
    card(memory=8 * MIB)
    run = measure(reg, with_forward("return x.repeat(40000, 1)"), device="cuda")
    assert status_of(run) == "resource_exceeded"


@pytest.mark.cold_start
def test_inductor_is_preloaded_though_importing_it_asks_for_a_card(card, tmp_path):
    card()
    with closing(
        Workers("cuda", tmp_path, tmp_path / "log", fork=True, preloaded="compiler")
    ) as workers:
        facts = workers.call(tmp_path / "own", "describe", time_limit=300, modules=[], packages=[])
    assert facts["card"]["name"] == H100
    assert "cannot be forked" not in (tmp_path / "log").read_text()


def test_inputs_are_made_with_no_context_and_a_confined_child_can_start_cuda(card, reg, tmp_path):
    card()
    child = "import torch; torch.ones(1, device='cuda')"
    probing = PROBLEM.replace(
        "def get_inputs():",
        "def get_inputs():\n    import subprocess, sys\n"
        "    print('CONTEXT', torch.cuda.is_initialized())\n"
        f"    print('CHILD', subprocess.run([sys.executable, '-c', {child!r}]).returncode)",
    )
    assert reg.cli("job", reg.run(source=probing).digest, "--out", tmp_path).ok
    assert run_job(tmp_path, "--confine").returncode == 0
    assert results_in(tmp_path)[0]["run"]["run"]["spec"]["status"] == "passed"
    assert (tmp_path / "result.json.log").read_text().split() == ["CONTEXT", "False", "CHILD", "0"]


def test_a_rocm_card_is_refused(card, tmp_path):
    card(name="AMD Instinct MI300X", rocm=True)
    outcome = tried(tmp_path, PROBLEM, candidate("return x"), device="cuda", as_json=False)
    assert (outcome.code, "built for ROCm" in outcome.err) == (2, True)


LONG_PRODUCT = "torch.rand(32, 8192)"
CONVOLUTION = {"init": "self.conv = nn.Conv2d(16, 16, 3)", "inputs": "torch.rand(2, 16, 12, 12)"}
ARITHMETIC = {
    "TF32 in a long product": (
        source("Model", "return x @ x.flip(1).T", inputs=LONG_PRODUCT),
        source(
            "ModelNew",
            """\
            torch.backends.cuda.matmul.allow_tf32 = True
            y = x @ x.flip(1).T
            torch.backends.cuda.matmul.allow_tf32 = False
            return y""",
        ),
        "incorrect_numerical",
    ),
    "an exact long product": (
        source("Model", "return x @ x.flip(1).T", inputs=LONG_PRODUCT),
        source("ModelNew", "return (x.double() @ x.double().flip(1).T).float()"),
        "passed",
    ),
    "an exact convolution, where the reference has TF32": (
        source("Model", "return self.conv(x)", **CONVOLUTION),
        source(
            "ModelNew",
            "return F.conv2d(x.double(), *(p.double() for p in self.parameters())).float()",
            **CONVOLUTION,
        ),
        "passed",
    ),
    "oneDNN's flag, which a card never reads": (
        source("Model", "return x * 2"),
        source("ModelNew", "return x + x", "torch.backends.mkldnn.matmul.fp32_precision = 'tf32'"),
        "passed",
    ),
    "inputs from numpy": (
        source("Model", "return x * 2", inputs="torch.from_numpy(torch.rand(8, 8).numpy())"),
        source("ModelNew", "return x + x"),
        "passed",
    ),
    "a side stream that it waits for": (
        source("Model", "return x @ x", inputs="torch.rand(128, 128)"),
        source(
            "ModelNew",
            """\
            with torch.cuda.stream(self.stream):
                y = x @ x
            torch.cuda.current_stream().wait_stream(self.stream)
            return y""",
            "self.stream = torch.cuda.Stream()",
        ),
        "passed",
    ),
}


def test_kernels_under_a_cards_arithmetic(card):
    card()
    with closing(WarmRunner(Running(Options(), say=print))) as runner:
        got = {name: judged(runner, *case[:2])["status"] for name, case in ARITHMETIC.items()}
    assert got == {name: status for name, (*_, status) in ARITHMETIC.items()}


# 128 MiB of inputs, and a sum whose float64 run needs three times that.
LARGE_SUM = source("Model", "return (x - 0.5).sum(0)", inputs="torch.rand(1 << 19, 64)")


def test_a_float64_run_that_does_not_fit_on_the_card_is_made_on_the_host(card, tmp_path):
    card(memory=400 * MIB)
    wrong = source("ModelNew", "return (x - 0.49).sum(0)")
    code, entry = tried(tmp_path, LARGE_SUM, wrong, device="cuda")
    assert (code, entry["status"]) == (1, "incorrect_numerical")


def test_no_room_for_the_runners_own_copies_is_the_hosts_limit(card, tmp_path):
    card(memory=12 * MIB)
    problem = source("Model", "return x.sum(0)", inputs="torch.rand(1 << 15, 64)")
    outcome = tried(
        tmp_path, problem, problem.replace("Model", "ModelNew"), device="cuda", as_json=False
    )
    assert (outcome.code, "Use a larger device" in outcome.out + outcome.err) == (2, True)


def test_cuda_source_that_does_not_compile_is_the_kernels_fault(card, tmp_path):
    needs.program("g++")
    card()
    building = (
        "from torch.utils.cpp_extension import load_inline\n"
        "load_inline('broken', '', cuda_sources='not CUDA', no_implicit_headers=True)"
    )
    code, entry = tried(tmp_path, PROBLEM, candidate("return x", building), device="cuda")
    assert (code, entry["status"]) == (1, "compile_error")
