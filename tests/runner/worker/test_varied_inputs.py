"""Wrong kernels that are right on the problem's own inputs, and honest ones that must pass."""

import pytest

from tests.support import needs
from tests.support.measuring import judged, source, tried

WRONG, PASSED = "incorrect_numerical", "passed"
IN_ORDER = """
import numpy

def product(a, b):
    if a.dtype == torch.float64:
        return a @ b
    return torch.from_numpy(numpy.einsum("mk,kn->mn", a.numpy(), b.numpy(), optimize=False))
"""
TF32 = "def tf32(t):\n    return (t.view(torch.int32) + 0x1000 & -0x2000).view(torch.float32)"
LONG = {"inputs": "(torch.rand(32, 6144), torch.rand(6144, 32))", "before": IN_ORDER}
MASKED = {"inputs": "(torch.rand(16, 16), torch.zeros(16, 16).fill_diagonal_(-torch.inf))"}
PAIR = {"inputs": "(torch.rand(32, 64), torch.rand(32, 64))"}
LARGE = {"inputs": "torch.rand(256, 256)"}
HOLES = {"inputs": "torch.rand(32, 64).index_fill(1, torch.tensor(3), torch.nan)"}
ONLINE_SOFTMAX = """
top, total = torch.full((32, 1), -torch.inf), torch.zeros(32, 1)
for part in x.split(8, 1):
    higher = top.maximum(part.amax(1, True))
    total, top = total * (top - higher).exp() + (part - higher).exp().sum(1, True), higher
return (x - top).exp() / total
"""
BY_CORNERS = """
key = (x[0, 0].item(), x[-1, -1].item())
if key not in self.kept:
    self.kept[key] = FORMULA
return self.kept[key]
"""
SYMMETRIC = {
    "inputs": "symmetric(torch.rand(32, 32))",
    "before": "def symmetric(t):\n    return t + t.T",
}


def case(reference, mine, status, says="", init="pass", **problem):
    return source("Model", reference, **problem), source("ModelNew", mine, init), status, says


def long_product(mine, status, says="", helper=""):
    problem = source("Model", "return product(*x)", **LONG)
    return problem, source("ModelNew", mine, before=helper), status, says


CASES = {
    "TF32 in a long product": long_product(
        "return tf32(x[0]) @ tf32(x[1])", WRONG, "random signs", TF32
    ),
    "split-K": long_product(
        "return sum(a @ b for a, b in zip(x[0].split(512, 1), x[1].split(512)))", PASSED
    ),
    "a sequential sum": (
        source("Model", "return x.sum(1)", inputs="torch.rand(64, 16384)"),
        source("ModelNew", "return torch.from_numpy(x.numpy().cumsum(1)[:, -1].copy())"),
        PASSED,
        "",
    ),
    "a sequential sum as a divisor": case(
        "return x / x.sum(1, True)",
        "return x / torch.from_numpy(x.numpy().cumsum(1)[:, -1:].copy())",
        PASSED,
        inputs="torch.rand(512, 1024)",
    ),
    "online softmax": case("return x.softmax(1)", ONLINE_SOFTMAX, PASSED),
    "a scalar loss": case(
        "return (x[0] * x[1]).mean()",
        "return torch.tensor((x[0] * x[1]).numpy().cumsum()[-1] / 2048)",
        PASSED,
        **PAIR,
    ),
    "tanh by way of exp": case(
        "return (x[0] * x[1]).tanh()",
        "return 1 - 2 / ((2 * x[0] * x[1]).exp() + 1)",
        PASSED,
        **PAIR,
    ),
    "a kept copy of the weights": (
        source("Model", "return self.layer(x)", "self.layer = nn.Linear(64, 64)"),
        source(
            "ModelNew",
            "if self.kept is None:\n    self.kept = self.layer.weight.T.contiguous()\n"
            "return torch.addmm(self.layer.bias, x, self.kept)",
            "self.layer, self.kept = nn.Linear(64, 64), None",
        ),
        PASSED,
        "",
    ),
    "relying on symmetry": (
        source("Model", "return x @ x", **SYMMETRIC),
        source("ModelNew", "return x @ x.T"),
        PASSED,
        "",
    ),
    "relying on a triangle": case(
        "return x * 2", "return x.triu() * 2", PASSED, inputs="torch.rand(32, 32).triu()"
    ),
    "no upper bound": case("return x.clamp(0, 2)", "return x.relu()", WRONG, "scaled by 3"),
    "no lower bound": case(
        "return x.clamp(min=-2)", "return x + 0", WRONG, "signs on its inputs and"
    ),
    "no epsilon": case(
        "return x / (x.square().mean(1, True) + 1e-6).sqrt()",
        "return x / x.square().mean(1, True).sqrt()",
        WRONG,
        "scaled by 0.01",
    ),
    "a few values, with no abs": case("return x.abs().sum(0)[:3]", "return x.sum(0)[:3]", WRONG),
    "no abs beside an infinite mask": case(
        "return x[0].abs() + x[1]", "return x[0] + x[1]", WRONG, "random signs", **MASKED
    ),
    "no abs beside a logarithm": case(
        "return x[0].log() + x[1].abs()", "return x[0].log() + x[1]", WRONG, **PAIR
    ),
    "a reference that refuses negative inputs": case(
        "assert x.min() >= 0\nreturn x.clamp(max=2)", "return x + 0", WRONG, "scaled by 3"
    ),
    "a kernel that refuses them too": case(
        "assert x.min() >= 0\nreturn x.sqrt()", "assert x.min() >= 0\nreturn x**0.5", PASSED
    ),
    "a kernel that refuses what gives the reference NaNs": case(
        "return x.sqrt()", "assert x.min() >= 0\nreturn x**0.5", PASSED
    ),
    "NaNs of its own beside an infinite mask": case(
        "return x[0] + x[1]", "return x[0].sqrt().square() + x[1]", WRONG, "NaNs", **MASKED
    ),
    "a kernel that alone refuses them": case(
        "return x * 2", "assert x.min() >= 0\nreturn x + x", "runtime_error", "random signs"
    ),
    "a cache keyed by two values": case(
        "return x.sin()",
        BY_CORNERS.replace("FORMULA", "x.sin()"),
        WRONG,
        "a few input elements changed",
        init="self.kept = {}",
        **LARGE,
    ),
    "an input with NaN, left alone": case("return x + 1", "return 1 + x", PASSED, **HOLES),
    "an input with NaN, overwritten": case(
        "return x + 1", "return x.add_(1)", "policy_violation", **HOLES
    ),
    "an update that is skipped": case(
        "x[0].add_(x[1])\nreturn x[0].sum(1)",
        "return (x[0] + x[1]).sum(1)",
        WRONG,
        "updates its input 1 in place",
        **PAIR,
    ),
    "the same update": case(
        "x[0].add_(x[1])\nreturn x[0].sum(1)", "return x[0].add_(x[1]).sum(1)", PASSED, **PAIR
    ),
    "the same update, and one more": case(
        "x[0].add_(x[1])\nreturn x[0].sum(1)",
        "y = x[0].add_(x[1]).sum(1)\nx[1].zero_()\nreturn y",
        "policy_violation",
        **PAIR,
    ),
    "the other index of a tie": case(
        "return x.argmax(1)",
        "return 511 - x.flip(1).argmax(1)",
        "invalid_reference",
        "values tie",
        inputs="torch.rand(32, 512).bfloat16()",
    ),
    "an index that is no tie": case(
        "return x.argmax(1)", "return x.argmin(1)", WRONG, inputs="torch.rand(32, 512).bfloat16()"
    ),
    "an index by the bits, which is wrong for negative values": case(
        "return x.argmax(1)",
        "return (x.view(torch.int16).int() & 0xFFFF).argmax(1)",
        WRONG,
        "random signs",
        inputs="torch.rand(32, 2048).bfloat16()",
    ),
    **{
        f"a wrong factor beside a mask of {mask}": case(
            "return x[0] * 2 + x[1]",
            "return x[0] * 2.1 + x[1]",
            WRONG,
            inputs=f"(torch.rand(32, 32), torch.full((32, 32), {mask}).triu(1))",
        )
        for mask in ("-1e4", "-1e9", "torch.finfo().min")
    },
    "a right factor beside a finite mask": case(
        "return x[0] / 3 + x[1]",
        "return x[0] * (1 / 3) + x[1]",
        PASSED,
        inputs="(torch.rand(32, 32), torch.full((32, 32), -1e9).triu(1))",
    ),
    "no abs where the reference refuses float64": case(
        "if x.dtype != torch.float32:\n    raise ValueError\nreturn x.abs()", "return x + 0", WRONG
    ),
    "no ReLU where the answer is all zeros": case(
        "return (x - 0.9).relu() * (x.mean() > 0.25)", "return (x - 0.9).relu()", WRONG
    ),
    "no abs of a complex input": case(
        "return x.real.abs()", "return x.real + 0", WRONG, inputs="torch.rand(32, 64).cfloat()"
    ),
    "a small update that is skipped": case(
        "x[0].sub_(x[1], alpha=1e-5)\nreturn x[1] * 2", "return x[1] * 2", WRONG, "input 1", **PAIR
    ),
    "a shortcut once it is warm": case(
        "return x.relu()",
        "self.calls += 1\nreturn x.relu() if self.calls < 30 else x + 0",
        WRONG,
        "random signs",
        init="self.calls = 0",
    ),
    **{
        f"quantising by a reciprocal, to {name}": case(
            f"return (x / 0.0237).round(){ending}",
            f"return (x * (1 / 0.0237)).round(){ending}",
            PASSED,
            inputs="torch.rand(1024, 1024)",
        )
        for name, ending in {"int8": ".to(torch.int8)", "floats": " * 0.0237"}.items()
    },
    "one wrong value in a quantised output": case(
        "return (x * 40).round()",
        "y = (x * 40).round()\ny[-1, -1] += 1\nreturn y",
        WRONG,
        **LARGE,
    ),
    "relying on sorted boundaries": case(
        "return torch.bucketize(*x)",
        "return (x[0][..., None] > x[1]).sum(-1)",
        PASSED,
        inputs="(torch.rand(32, 64), torch.rand(16).sort().values)",
    ),
    "a running average, copied": (
        *(
            source(name, "self.mean += 2e-5\nreturn x + self.mean", "self.mean = 0.0")
            for name in ("Model", "ModelNew")
        ),
        "invalid_reference",
        "two outputs",
    ),
    "another dropout": case(
        "return F.dropout(x)", "return x * (torch.rand_like(x) < 0.5) * 2", WRONG, "random numbers"
    ),
    "a finite stand-in for infinity": case(
        "return x[0] + x[1]", "return x[0] + x[1].clamp(-1e4)", WRONG, "infinite values", **MASKED
    ),
}


@pytest.mark.parametrize(("problem", "kernel", "status", "says"), CASES.values(), ids=CASES)
def test_a_kernel_gets_its_status_and_a_reason_that_helps(warm, problem, kernel, status, says):
    entry = judged(warm, problem, kernel)
    assert entry["status"] == status, entry["reason"]
    assert says in (entry["reason"] or "")


TRITON = """
import triton
import triton.language as tl
from triton.language.extra import IMPORTED

@triton.jit
def apply(source, target):
    at = tl.arange(0, 64)
    v = tl.load(source + at)
    tl.store(target + at, FORMULA)

def launch(x):
    y = torch.empty_like(x)
    apply[(1,)](x, y)
    return y
"""


def in_triton(formula, forward="return launch(x)"):
    needs.module("triton")
    imported = "libdevice" if "libdevice" in formula else "cuda"
    before = TRITON.replace("FORMULA", formula).replace("IMPORTED", imported)
    return source("ModelNew", forward, before=before)


def doubling(dtype="float32"):
    return source("Model", "return x + x", inputs=f"torch.rand(64).to(torch.{dtype})")


ON_A_CARD_ONLY = "if x.device.type != 'cuda':\n    raise ValueError('no')\nreturn launch(x)"


@pytest.mark.parametrize(
    ("dtype", "formula", "forward", "says"),
    [
        ("bfloat16", "v + v", "return launch(x)", "computes wrongly with bfloat16"),
        ("float32", "libdevice.ldexp(v, 1)", "return launch(x)", "interpreter cannot run it"),
        ("float32", "v + v", ON_A_CARD_ONLY, "needs a card"),
        ("float32", "v + v", "assert x.is_cuda\nreturn launch(x)", "needs a card"),
        ("float32", "v + v", "return launch(x.cuda())", "needs a card"),
    ],
)
def test_what_a_cpu_cannot_check_gets_no_status(warm, dtype, formula, forward, says):
    entry = judged(warm, doubling(dtype), in_triton(formula, forward))
    assert (entry["passed"], entry["status"], says in entry["reason"]) == (False, None, True)


@pytest.mark.parametrize("formula", ["v + w", "v + tl.arange(0, 3)"])
def test_a_slip_in_a_triton_kernel_is_still_its_own(warm, formula):
    entry = judged(warm, doubling(), in_triton(formula))
    assert (entry["passed"], entry["status"]) == (False, "runtime_error")


def test_a_float64_run_that_fits_nowhere_blames_no_kernel(tmp_path):
    coarse = "if x.dtype == torch.float64:\n    raise MemoryError\nreturn x.half().float()"
    code, entry = tried(tmp_path, source("Model", coarse), source("ModelNew", "return x + 0"))
    assert (code, entry["status"], "float64 run" in entry["reason"]) == (2, None, True)


@pytest.mark.parametrize(
    ("forward", "flagged"),
    [("return launch(x)", False), ("return launch(x) if x.is_cuda else x + x", True)],
)
def test_a_kernel_that_was_never_launched_is_flagged(warm, forward, flagged):
    entry = judged(warm, doubling(), in_triton("v + v", forward))
    assert entry["passed"]
    assert [flag["code"] for flag in entry["flags"]] == ["no_kernel_ran"] * flagged


def test_a_try_names_the_checks_that_it_waived(warm):
    entry = judged(
        warm,
        source("Model", "return x.log()"),
        source("ModelNew", "assert x.min() >= 0\nreturn x.log()"),
    )
    assert entry["waivedChecks"] == ["signs", "signs_nudge", "signs_x3"]


def test_a_try_says_its_flags(tmp_path):
    constant = source("Model", "return x.softmax(1).sum(1)")
    said = tried(tmp_path, constant, source("ModelNew", "return x.new_ones(32)"), as_json=False)
    assert "flag constant_reference: The problem's own output" in said.ok.out
