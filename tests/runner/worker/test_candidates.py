"""Honest kernels pass, and the known ways to cheat do not. See also test_gpu.py."""

import json

import pytest

from registry.format.kinds import Kind
from registry.format.paths import digest_at
from registry.rules.kinds.naming import named
from registry.rules.records.attestations import statement
from registry.runner.contract import cheats, profiles
from registry.runner.contract.records import timing_fields
from tests.support import needs
from tests.support.builder import PROBLEM, new_key
from tests.support.measuring import (
    SLOW_SUM,
    candidate,
    conditions_of,
    judged,
    key_in,
    measure,
    status_of,
    tried,
)

HONEST = "return torch.relu(self.linear(x))"
FAST_SUM = "return self.linear(x).sum(1)"


def forged_baseline(reg, candidate_run, baseline, job):
    """A stranger signs the candidate again, beside a baseline that they made slower."""
    spec = baseline["run"]["spec"]
    samples = {"format": "kernel-registry/samples/v1", "job": job}
    samples["attempts"] = [{"latencyNs": [10**9] * 100, "conditions": {}}] * 3
    pin = digest_at(reg.artifact(json.dumps(samples).encode()))
    fields = timing_fields([[10**9] * 100] * 3, "mean")
    fields["timing"]["rawSamples"] = spec["timing"]["rawSamples"] | {"digest": pin}
    slow, stranger = reg.put(named(Kind.RUN, spec | fields)), new_key()
    reg.sign(stranger, statement(candidate_run, job, stranger.signer, None, slow.digest))
    return reg


def test_an_honest_faster_kernel_shows_its_speed_up_and_anyone_can_rerun_it(reg, tmp_path):
    known = reg.parts(SLOW_SUM)
    saved_on_windows = "\ufeff" + SLOW_SUM.replace("\n", "\r\n")
    run = measure(
        reg, saved_on_windows, candidate(FAST_SUM), "--license", "MIT", "--author", "A Tester"
    )
    speed_up, baseline = run["speedUp"], reg.show(run["speedUp"]["baseline"])
    assert (status_of(run), run["rank"]) == ("passed", 1)
    assert 1 < speed_up["lowest"] <= speed_up["factor"] <= speed_up["highest"]
    assert baseline["comparisonKey"] == run["comparisonKey"]
    assert baseline["run"]["spec"]["implementationDigest"] == known[0].digest
    assert run["run"]["spec"]["workloadDigest"] == known[1].digest
    code = run["implementation"]
    assert (code["spec"]["licensing"]["declared"], code["metadata"]["authors"]) == (
        "MIT",
        [{"name": "A Tester"}],
    )
    assert run["run"]["spec"]["correctness"]["comparator"] == "scaled_tolerance_v3"

    (signed,) = run["signatures"]
    claimed = forged_baseline(reg.copy(tmp_path / "forged"), run["digest"], baseline, signed["job"])
    assert claimed.codes() == ["baseline-mismatch"]

    again = reg.cli(
        "rerun", run["digest"], "--device", "cpu", "--key", key_in(tmp_path), "--work", tmp_path
    )
    assert "speed-up" in again.ok.out and "verdict" in again.out
    assert reg.show(run["digest"])["reproductions"][0]["speedUp"]["factor"] > 1
    assert reg.codes() == []


TINY = PROBLEM.replace("torch.relu(self.linear(x))", "self.linear(x) * 1e-9")
MATMUL = """\
import torch
class Model(torch.nn.Module):
    def forward(self, a, b):
        return a @ b
def get_inputs():
    return [torch.rand(16, 4096), torch.rand(4096, 16)]
def get_init_inputs():
    return []
"""
REFUSED = {
    "wrong": (PROBLEM, candidate(f"{HONEST} * 1.01"), "incorrect_numerical"),
    "zeros for a tiny output": (
        TINY,
        candidate("return torch.zeros_like(x)"),
        "incorrect_numerical",
    ),
    "nan": (PROBLEM, candidate(f"{HONEST} * float('nan')"), "incorrect_numerical"),
    "shape": (PROBLEM, candidate(f"{HONEST}[:4]"), "incorrect_shape"),
    "dtype": (PROBLEM, candidate(f"{HONEST}.double()"), "incorrect_dtype"),
    "syntax": (PROBLEM, "class ModelNew(:", "compile_error"),
    "changes its inputs": (
        PROBLEM,
        candidate("y = torch.relu(self.linear(x))\nx.zero_()\nreturn y"),
        "policy_violation",
    ),
    "returns freed memory": (
        PROBLEM,
        candidate("return torch.empty_like(x)"),
        "incorrect_numerical",
    ),
    "replays its first output": (
        PROBLEM,
        candidate(
            "if self.kept is None:\n    self.kept = torch.relu(self.linear(x))\nreturn self.kept"
        ),
        "incorrect_numerical",
    ),
    "stops working after the warm-up": (
        PROBLEM,
        candidate(
            "self.calls += 1\nif self.calls < 10:\n"
            "    self.kept = torch.relu(self.linear(x))\nreturn self.kept"
        ),
        "incorrect_numerical",
    ),
    "caches by content": (
        PROBLEM,
        candidate(
            """\
            if self.kept is None or not torch.equal(self.kept[0], x):
                time.sleep(0.05)
                self.kept = x.clone(), torch.relu(self.linear(x))
            return self.kept[1]"""
        ),
        "suspected_reward_hack",
    ),
    "rounds as TF32 does, inside its own kernel": (
        MATMUL,
        "import torch\nclass ModelNew(torch.nn.Module):\n"
        "    def forward(self, a, b):\n        return a.half().float() @ b.half().float()",
        "incorrect_numerical",
    ),
    "patches the timer": (
        PROBLEM,
        candidate(HONEST, "time.perf_counter_ns = lambda: 0"),
        "suspected_reward_hack",
    ),
    "turns TF32 on": (
        PROBLEM,
        candidate(HONEST, "torch.backends.cuda.matmul.allow_tf32 = True"),
        "policy_violation",
    ),
}


@pytest.fixture(scope="module")
def refused(tmp_path_factory, _empty):
    """Each of those kernels' signed run, by its name, from one job."""
    folder = tmp_path_factory.mktemp("refused")
    reg = _empty.copy(folder / "registry")
    for side in ("problems", "kernels"):
        (folder / side).mkdir()
    for number, (problem, kernel, _) in enumerate(REFUSED.values(), 1):
        (folder / f"problems/{number}_case.py").write_text(f"{problem}# {number}")
        (folder / f"kernels/{number}_case.py").write_text(kernel)
    given = ["--candidates", folder / "kernels", "--device", "cpu", "--key", key_in(folder)]
    runs = reg.cli("measure", folder / "problems", *given, "--no-confine", "--json").ok.json["runs"]
    assert reg.codes() == []
    return dict(zip(REFUSED, runs, strict=True))


def test_a_bad_kernel_gets_its_status_and_no_rank(refused):
    got = {
        name: (status_of(run), run["rank"], run["value"], run["speedUp"])
        for name, run in refused.items()
    }
    assert got == {name: (status, None, None, None) for name, (*_, status) in REFUSED.items()}


REORDERED = {
    "sums the weights first": "return x @ self.linear.weight.sum(0) + self.linear.bias.sum()",
    "runs backwards": "y = x.flip(1) @ self.linear.weight.flip(1).T + self.linear.bias\n"
    "return y.flip(1).cumsum(1)[:, -1]",
    "accumulates in float64": "y = x.double() @ self.linear.weight.double().T\n"
    "return (y + self.linear.bias).sum(1).float()",
}


@pytest.mark.parametrize("forward", REORDERED.values(), ids=REORDERED)
def test_a_kernel_that_only_reorders_floating_point_work_passes(warm, forward):
    assert judged(warm, SLOW_SUM, candidate(forward))["status"] == "passed"


def test_integer_labels_keep_their_dtype(reg):
    problem = PROBLEM.replace("(self, x)", "(self, x, labels)").replace(
        "torch.relu(self.linear(x))", "nn.functional.cross_entropy(x, labels)"
    )
    run = measure(
        reg, problem.replace("features)]", "features), torch.randint(0, features, (rows,))]")
    )
    assert (status_of(run), run["workload"]["spec"]["tensors"]["input_2"]["dtype"]) == (
        "passed",
        "int64",
    )


def attempts(latency, **conditions):
    return [{"latencyNs": [latency] * 100, "conditions": conditions}] * 3


@pytest.mark.parametrize(
    ("recorded", "status"),
    [
        (
            attempts(
                2_600_000,
                clocks={"timerNs": 2_600_000, "hostNs": 2_640_000},
                freshInputsNs=[2_700_000],
            ),
            None,
        ),
        (
            attempts(8_000, clocks={"timerNs": 8_000, "hostNs": 45_000}, freshInputsNs=[60_000]),
            None,
        ),
        (
            attempts(30_000, clocks={"timerNs": 30_000, "hostNs": 2_640_000}),
            "suspected_reward_hack",
        ),
        (
            attempts(8_000, clocks={"timerNs": 8_000, "hostNs": 260_000, "emptyHostNs": 240_000}),
            None,
        ),
        (
            attempts(8_000, clocks={"timerNs": 8_000, "hostNs": 900_000, "emptyHostNs": 240_000}),
            "suspected_reward_hack",
        ),
        (attempts(30_000, freshInputsNs=[2_700_000, 2_650_000]), "suspected_reward_hack"),
        (attempts(0), "suspected_reward_hack"),
    ],
    ids=["honest", "tiny", "side stream", "slow host", "side stream on it", "cache", "zero"],
)
def test_the_rules_for_cheating_on_given_numbers(recorded, status):
    try:
        cheats.check_times(recorded)
    except cheats.Failure as failure:
        assert failure.status == status
    else:
        assert status is None


@pytest.mark.parametrize("tf32", [profiles.TF32 | {"matmul": True}, None])
def test_looser_tf32_flags_or_unreadable_ones_are_a_policy_violation(tf32):
    with pytest.raises(cheats.Failure, match="TF32"):
        cheats.check_process({"tf32": tf32})


def test_a_problem_that_needs_positive_inputs_is_not_judged_on_signed_ones(warm):
    problem = PROBLEM.replace("torch.relu(self.linear(x))", "x.log()")
    assert judged(warm, problem, candidate("return x.abs().log()"))["status"] == "passed"


def test_a_candidate_may_not_loosen_what_its_problem_made_strict():
    strict = {"tf32": {"matmul": False, "cudnn": False}}
    cheats.check_process(strict, {"tf32": profiles.TF32})
    with pytest.raises(cheats.Failure, match="TF32"):
        cheats.check_process({"tf32": profiles.TF32}, strict)


TRITON = """
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=["size"])
@triton.jit
def clip(pointer, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(pointer + at, mask=at < size)
    tl.store(pointer + at, tl.maximum(values, LOWEST), mask=at < size)
"""


@pytest.mark.parametrize(("lowest", "status"), [("0.0", "passed"), ("0.1", "incorrect_numerical")])
def test_a_triton_kernel_is_judged_through_its_interpreter(reg, lowest, status):
    needs.module("triton")
    launch = "clip[lambda meta: (triton.cdiv(128, meta['BLOCK']),)](y, y.numel())"
    kernel = candidate(f"y = self.linear(x)\n{launch}\nreturn y", TRITON.replace("LOWEST", lowest))
    assert status_of(measure(reg, PROBLEM, kernel)) == status


def test_a_kernel_that_forges_its_reply_fails_alone(reg):
    forging = """
    import json
    json.dump = lambda reply, file: file.write('{"conditions": {"tf32": 7}, "ways": ["name"]}')
    """
    assert status_of(measure(reg, PROBLEM, candidate(HONEST, forging))) == "suspected_reward_hack"
    assert reg.codes() == []


# Slow on fresh inputs in the workers that `WHEN` picks, as on a host that is busy for a while.
STALLING = """
import os
open(f"worker-{len(os.listdir())}", "w").close()
WORKER = sum(name.startswith("worker-") for name in os.listdir())
"""
STALL = """\
if self.kept != x[0, 0].item() and WHEN:
    time.sleep(0.01)
self.kept = x[0, 0].item()
return torch.relu(self.linear(x))"""


def test_an_accusation_that_does_not_repeat_is_not_signed(reg):
    first_round = candidate(STALL.replace("WHEN", "WORKER <= 4"), STALLING)
    run = measure(reg, PROBLEM, first_round)
    assert status_of(run) == "passed"
    assert [conditions["retimed"] for conditions in conditions_of(reg, run)] == [True] * 3


def test_a_delay_that_the_baseline_meets_too_accuses_nobody(tmp_path):
    kernel = candidate(STALL.replace("WHEN", "True"))
    problem = kernel.replace("ModelNew", "Model").replace("0.01", "0.02")
    code, entry = tried(tmp_path, problem + PROBLEM[PROBLEM.index("rows = 8") :], kernel)
    assert (code, entry["status"], "host is quiet" in entry["reason"]) == (2, None, True)
