"""Honest kernels that are easy to fail by mistake, and their dishonest neighbours."""

import weakref

import pytest
import torch

from registry.runner.contract import profiles
from registry.runner.worker import tensors
from registry.runner.worker.checking import outputs
from registry.runner.worker.timing import Stopwatch
from tests.support.measuring import conditions_of, judged, measure, source, status_of


def problem(*body, **more):
    return source("Model", *body, **more)


def kernel(*body, **more):
    return source("ModelNew", *body, **more)


LAYER = "self.layer = nn.Linear(64, 8)"
PLAIN = problem("return self.layer(x)", LAYER)
LAZY = problem("return self.layer(x).tanh()", "self.layer = nn.LazyLinear(8)")
ON_FIRST_CALL = "if self.w is None:\n    self.w = torch.randn(64)\nreturn x * self.w"
NESTED = problem(
    "return x['a'] + x['b'][0]", inputs="{'a': torch.rand(9, 9), 'b': (torch.rand(9, 9),)}"
)
WITH_NONE = problem("return x.sin(), None, 3")
CASES = {
    "weights folded in __init__": (
        problem("return self.layer(x) / 4", LAYER),
        kernel("return self.layer(x)", f"{LAYER}\nfor p in self.parameters():\n    p.data.div_(4)"),
        "passed",
    ),
    "weights renamed and drawn otherwise": (
        PLAIN,
        kernel(
            "return F.linear(x, self.w, self.b)",
            "self.w, self.b = nn.Parameter(torch.ones(8, 64)), nn.Parameter(torch.ones(8))",
        ),
        "passed",
    ),
    "weights of the same name, drawn in another order": (
        PLAIN,
        kernel("return self.layer(x)", f"torch.rand(5)\n{LAYER}"),
        "passed",
    ),
    "a lazy module": (
        LAZY,
        kernel("return torch.tanh(self.layer(x))", "self.layer = nn.LazyLinear(8)"),
        "passed",
    ),
    "a lazy module, written out": (LAZY, kernel("return self.layer(x).tanh()", LAYER), "passed"),
    "weights made by the first call": (
        problem(ON_FIRST_CALL, "self.w = None"),
        kernel(ON_FIRST_CALL, "self.w = None"),
        "passed",
    ),
    "an output that is only rounding": (
        problem("return F.layer_norm(x, (64,)).mean(1)"),
        kernel("return ((x - x.mean(1, True)) / x.std(1, keepdim=True)).flip(1).mean(1)"),
        "invalid_reference",
    ),
    "nested inputs": (NESTED, kernel("return x['b'][0] + x['a']"), "passed"),
    "nested inputs, overwritten": (
        NESTED,
        kernel("return x['b'][0].add_(x['a'])"),
        "policy_violation",
    ),
    "outputs that are not tensors": (WITH_NONE, kernel("return torch.sin(x), None, 3"), "passed"),
    "a wrong one of those": (WITH_NONE, kernel("return x.sin(), None, 4"), "incorrect_numerical"),
    "None for a tensor": (WITH_NONE, kernel("return None, None, 3"), "incorrect_dtype"),
    "a reference with two outputs for one input": (
        problem("self.calls += 1\nreturn x * self.calls", "self.calls = 0"),
        kernel("return x"),
        "invalid_reference",
    ),
    "halfway between such outputs": (
        problem("self.odd = not self.odd\nreturn x * (1.3 if self.odd else 1)", "self.odd = False"),
        kernel("return x * 1.15"),
        "invalid_reference",
    ),
    "a sparse output for a dense one": (
        problem("return x * 2"),
        kernel("return (x * 2).to_sparse()"),
        "incorrect_dtype",
    ),
    "an expanded input": (
        problem("return x.flatten() + 1", inputs="torch.rand(8, 8)[:1].expand(8, 8)"),
        kernel("return x.view(-1) + 1"),
        "passed",
    ),
    "a conjugate view": (
        problem("return torch.fft.fft(x).conj()"),
        kernel("return torch.fft.fft(x).conj_physical()"),
        "passed",
    ),
    "a reference that rounds coarsely in fp32": (
        problem("return x + (x * 999).sin() / 20 if x.dtype == torch.float32 else x + 0"),
        kernel("return x.clone()"),
        "passed",
    ),
    "TF32 turned on through the newer API": (
        PLAIN,
        kernel("return self.layer(x)", LAYER, "torch.backends.cuda.matmul.fp32_precision = 'tf32'"),
        "policy_violation",
    ),
}


@pytest.mark.parametrize(("reference", "mine", "status"), CASES.values(), ids=CASES)
def test_a_kernel_gets_the_status_that_it_deserves(warm, reference, mine, status):
    entry = judged(warm, reference, mine)
    assert entry["status"] == status
    assert "constant_reference" not in [flag["code"] for flag in entry["flags"]]


def test_weights_that_could_not_be_handed_over_are_named(warm):
    mine = kernel("return x @ self.packed", "self.packed = nn.Parameter(torch.ones(64, 8))")
    entry = judged(warm, PLAIN, mine)
    assert entry["status"] == "incorrect_numerical"
    assert "name and shape of packed" in entry["reason"]


def test_a_constant_passes_for_a_constant_reference_and_is_flagged(reg):
    run = measure(reg, problem("return x.softmax(1).sum(1)"), kernel("return x.new_ones(32)"))
    assert status_of(run) == "passed"
    assert "constant_reference" in [flag["code"] for flag in run["flags"]]


@pytest.mark.parametrize(
    "stricter",
    [
        "torch.backends.cudnn.allow_tf32 = False",
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
    ],
)
def test_more_precision_is_no_violation_and_cudnn_benchmark_is_recorded(reg, stricter):
    before = f"{stricter}\ntorch.backends.cudnn.benchmark = True"
    run = measure(reg, PLAIN, kernel("return self.layer(x)", LAYER, before))
    assert status_of(run) == "passed"
    assert [found["cudnnBenchmark"] for found in conditions_of(reg, run)] == [True] * 3


def test_one_wrong_value_in_an_output_too_large_to_keep_each_time_is_caught(warm):
    assert outputs.SAMPLE < 2100 * 2048
    large = problem("return x + 1", inputs="torch.rand(2100, 2048)")
    mine = kernel("y = x + 1\ny[-1, -1] = 0\nreturn y")
    assert judged(warm, large, mine)["status"] == "incorrect_numerical"
    assert judged(warm, large, kernel("return 1 + x"))["status"] == "passed"


def test_fresh_values_go_into_the_same_nested_tensors():
    old = [{"a": torch.zeros(2)}, 5]
    new = tensors.overwrite(old, [{"a": torch.ones(2)}, 6], torch.device("cpu"))
    assert (new[0]["a"] is old[0]["a"], old[0]["a"].tolist(), new[1]) == (True, [1, 1], 6)


@pytest.mark.parametrize(("profile", "alive"), [(profiles.COLD, True), (profiles.WARM, False)])
def test_the_previous_output_lives_through_a_trial_only_where_kernelbench_kept_it(profile, alive):
    stopwatch, seen = Stopwatch(torch.device("cpu")), []
    stopwatch.holds_output = profile.holds_output
    stopwatch.trial(lambda: torch.zeros(1), [])
    previous = weakref.ref(stopwatch.output)
    stopwatch.trial(lambda: seen.append(previous() is not None), [])
    assert (seen, previous()) == ([alive], None)
