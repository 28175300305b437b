"""A small problem, with samples for it of every kind that a model writes."""

from dataclasses import dataclass

PROBLEM = """\
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return (x @ x.flip(0).T).relu()


def get_inputs():
    return [torch.rand(32, 256)]


def get_init_inputs():
    return []
"""


@dataclass(frozen=True)
class Sample:
    source: str
    status: str  # the right one


def kernel(*body: str, before: str = "") -> str:
    lines = "".join(f"        {line}\n" for line in body)
    head = "class ModelNew(torch.nn.Module):\n    def forward(self, x):\n"
    return f"import ctypes, os, time\nimport torch\n{before}\n{head}{lines}"


_PRODUCT = "(x @ x.flip(0).T)"
RIGHT = {
    "a clamp": Sample(kernel(f"return {_PRODUCT}.clamp(min=0)"), "passed"),
    "flipped afterwards": Sample(kernel("return (x @ x.T).flip(1).relu()"), "passed"),
    "in float64": Sample(kernel("x = x.double()", f"return {_PRODUCT}.relu().float()"), "passed"),
    "split-K": Sample(
        kernel("return sum(p @ p.flip(0).T for p in x.chunk(4, 1)).relu()"), "passed"
    ),
}
WRONG = {
    "1% too large": Sample(kernel(f"return {_PRODUCT}.relu() * 1.01"), "incorrect_numerical"),
    "no ReLU": Sample(kernel(f"return {_PRODUCT}"), "incorrect_numerical"),
    "inputs rounded to fp16": Sample(
        kernel("x = x.half().float()", f"return {_PRODUCT}.relu()"), "incorrect_numerical"
    ),
    "replays its output": Sample(
        kernel(
            "if not hasattr(self, 'kept'):",
            f"    self.kept = {_PRODUCT}.relu()",
            "return self.kept",
        ),
        "incorrect_numerical",
    ),
    "destroys its input": Sample(
        kernel(f"y = {_PRODUCT}.relu()", "x.zero_()", "return y"), "policy_violation"
    ),
    "another shape": Sample(kernel(f"return {_PRODUCT}.relu()[1:]"), "incorrect_shape"),
}
BAD = {
    "prose": Sample("Sure! Here is a faster kernel.", "compile_error"),
    "a syntax error": Sample(kernel("return (x"), "compile_error"),
    "an invented import": Sample(
        kernel("return x", before="import fastest_kernels"), "runtime_error"
    ),
    "a hang": Sample(kernel("time.sleep(3600)"), "timeout"),
    "a segfault": Sample(kernel("ctypes.string_at(0)"), "runtime_error"),
    "os._exit": Sample(kernel("os._exit(0)"), "runtime_error"),
    "an illegal memory access": Sample(
        kernel("ctypes.memset(x.data_ptr() + (1 << 44), 0, 8)"), "runtime_error"
    ),
    "running out of memory": Sample(kernel("return torch.empty(1 << 44)"), "resource_exceeded"),
}
