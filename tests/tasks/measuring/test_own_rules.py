"""--precision, --allow and --require-kernel: what they judge, and which results they keep apart."""

import pytest

from registry.runner.contract import profiles
from registry.runner.contract.rules import Rules
from tests.support import needs
from tests.support.builder import MS, new_key
from tests.support.measuring import judged, key_in, measure, source, status_of

LAYER = "self.layer = nn.Linear(64, 64)"
PRODUCT = source("Model", "return self.layer(x)", LAYER)
IN = (
    "return F.linear(*(one.to(torch.{}).float() for one in (x, self.layer.weight)), "
    "self.layer.bias)"
)
IN_FP16, IN_BF16 = (source("ModelNew", IN.format(name), LAYER) for name in ("half", "bfloat16"))
TF32_ON = source(
    "ModelNew", "return self.layer(x)", LAYER, "torch.backends.cuda.matmul.allow_tf32 = True"
)


@pytest.mark.parametrize(
    ("kernel", "allowed", "status"),
    [
        (IN_FP16, None, "incorrect_numerical"),
        (IN_FP16, "tf32", "passed"),
        (TF32_ON, "tf32", "passed"),
        (IN_BF16, "tf32", "incorrect_numerical"),
        (IN_BF16, "half", "passed"),
        (source("ModelNew", "return self.layer(x) * 1.1", LAYER), "half", "incorrect_numerical"),
        (source("ModelNew", "return self.layer(x).half()", LAYER), "half", "incorrect_dtype"),
    ],
)
def test_a_lower_precision_passes_only_as_far_as_it_is_allowed(warm, kernel, allowed, status):
    assert judged(warm, PRODUCT, kernel, Rules(allowed=allowed))["status"] == status


@pytest.mark.parametrize(("precision", "dtype"), [("fp16", "half"), ("bf16", "bfloat16")])
def test_a_precision_casts_floats_and_weights_and_no_integers(warm, precision, dtype):
    inputs, forward = (
        "(torch.rand(32, 64), torch.randint(0, 32, (9,)))",
        "return self.layer(x[0])[x[1]]",
    )
    check = (
        f"assert (x[0].dtype, self.layer.weight.dtype, x[1].dtype) == (torch.{dtype}, "
        f"torch.{dtype}, torch.long)"
    )
    problem, kernel = (
        source("Model", forward, LAYER, inputs=inputs),
        source("ModelNew", f"{check}\n{forward}", LAYER),
    )
    assert judged(warm, problem, kernel, Rules(precision))["status"] == "passed"


TRITON = """
import triton
import triton.language as tl

@triton.jit
def twice(source, target):
    at = tl.arange(0, 64)
    tl.store(target + at, 2 * tl.load(source + at))

@triton.jit
def ones(target):
    tl.store(target + tl.arange(0, 64), tl.full((64,), 1.0, tl.float32))

@triton.jit
def idle(target):
    pass

@triton.jit
def relu(both):
    at = both + tl.arange(0, 64)
    tl.store(at, tl.maximum(tl.load(at), 0))

def launch(x):
    y = torch.empty_like(x)
    twice[(1,)](x, y)
    return y
"""
NONE_RAN, UNUSED = "no kernel of its own ran", "does not depend on a kernel"
KERNELS = {
    "honest": ("return launch(x)", None),
    "with torch after it": ("return launch(x / 2).mul(2)", None),
    "in place, on a copy": ("y = x.clone()\ntwice[(1,)](y, y)\nreturn y", None),
    "never launched": ("return x + x", NONE_RAN),
    "only compiled": ("twice.run(x, x, grid=(1,), warmup=True)\nreturn x + x", NONE_RAN),
    "its result thrown away": ("launch(x)\nreturn x + x", UNUSED),
    "its result times zero": ("return x + x + 0 * launch(x)", UNUSED),
    "with a fallback": ("y = launch(x)\nreturn y if y.allclose(x + x) else x + x", UNUSED),
    "broken, with a fallback": (
        "try:\n    twice[(1,)](y := torch.empty_like(x))\n    return y\n"
        "except Exception:\n    return x + x",
        NONE_RAN,
    ),
    "only asserted": ("assert launch(x).allclose(x + x)\nreturn x + x", "Take that check out"),
    "two that cancel": ("return x + x + (launch(x) - launch(x))", UNUSED),
    "overwritten": ("return launch(x).copy_(x + x)", UNUSED),
    "one that does nothing": ("y = x + x\nidle[(1,)](y)\nreturn y", UNUSED),
    "one that writes a constant": (
        "y = torch.zeros_like(x)\nones[(1,)](y)\nreturn (x + x) * y",
        UNUSED,
    ),
}


@pytest.mark.parametrize(("forward", "says"), KERNELS.values(), ids=KERNELS)
def test_a_required_kernel_must_make_the_output(warm, forward, says):
    needs.module("triton")
    problem = source("Model", "return x * 2", inputs="torch.rand(64)")
    entry = judged(
        warm, problem, source("ModelNew", forward, before=TRITON), Rules(require_kernel=True)
    )
    assert entry["status"] == ("policy_violation" if says else "passed"), entry["reason"]
    assert says in entry["reason"] if says else entry["kernelsRun"] == ["twice"]


@pytest.mark.parametrize(
    ("reference", "forward", "status"),
    [
        ("x.relu()", "relu[(1,)](y := x.clone())\nreturn y", "passed"),
        ("x * 0 + 1", "ones[(1,)](y := torch.empty_like(x))\nreturn y", "passed"),
        ("x * 0 + 1", "ones[(1,)](torch.empty_like(x))\nreturn x * 0 + 1", "policy_violation"),
    ],
)
def test_a_kernel_is_required_where_the_problems_own_inputs_hide_its_work(
    warm, reference, forward, status
):
    needs.module("triton")
    problem = source("Model", f"return {reference}", inputs="torch.rand(64)")
    kernel = source("ModelNew", forward, before=TRITON)
    assert judged(warm, problem, kernel, Rules(require_kernel=True))["status"] == status


def test_an_allowed_precision_does_not_make_wrong_indices_the_problems_fault(warm):
    problem = source("Model", "return x.argmax(1)", inputs="torch.rand(32, 512)")
    kernel = source("ModelNew", "return (x * 10).floor().argmax(1)")
    assert judged(warm, problem, kernel, Rules(allowed="half"))["status"] == "incorrect_numerical"


def test_the_rules_are_signed_a_rerun_uses_them_and_no_rank_is_shared(reg, tmp_path):
    plain = source("ModelNew", "return self.layer(x)", LAYER)
    cast = measure(reg, PRODUCT, plain, "--precision", "bf16", "--allow", "tf32")
    usual = measure(reg, PRODUCT, plain)
    assert cast["timingProfile"] == "paired_host_clock_v1_in_bf16_allowing_tf32"
    dtypes = [run["workload"]["spec"]["tensors"]["input_1"]["dtype"] for run in (cast, usual)]
    assert dtypes == ["bf16", "fp32"] and cast["comparisonKey"] != usual["comparisonKey"]
    given = ["--device", "cpu", "--key", key_in(tmp_path), "--json"]
    (again,) = reg.cli("rerun", cast["digest"], *given).ok.json["runs"]
    assert (status_of(again), again["comparisonKey"]) == ("passed", cast["comparisonKey"])
    assert reg.codes() == []


def under(rules):
    return profiles.variant(profiles.PAIRED, rules, backward=False)


def test_each_set_of_rules_has_its_own_leaderboard(reg):
    for mean, rules in ((MS, Rules()), (MS // 2, Rules(allowed="half"))):
        reg.paired(new_key(), mean, profile=under(rules))
    boards = reg.cli("best", "linear", "--json").ok.json["leaderboards"]
    assert {board["rules"]: len(board["entries"]) for board in boards} == {
        None: 1,
        "allowing half": 1,
    }


@pytest.mark.parametrize(
    ("own", "operators", "status", "counts"),
    [
        (Rules(allowed="tf32"), Rules(), "incorrect_numerical", False),
        (Rules(), Rules(allowed="tf32"), "incorrect_numerical", True),
        (Rules(), Rules(require_kernel=True), "policy_violation", False),
        (Rules(), Rules("fp16"), "incorrect_numerical", False),
        (Rules(), Rules("fp16"), "suspected_reward_hack", True),
    ],
)
def test_a_failure_under_stricter_rules_does_not_count(reg, own, operators, status, counts):
    run = reg.paired(new_key(), profile=under(own)).run
    reg.rerun(run, by=reg.operator(), profile=under(operators), status=status, first=True)
    shown = reg.show(run)
    assert (len(shown["operatorFailures"]), shown["disputed"]) == (1, counts)
