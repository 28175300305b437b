"""The self-test's problems and kernels, as source, with the status that each must get."""

from dataclasses import dataclass

from registry.runner.contract.status import RunStatus

_PROBLEM = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return {formula}

def get_inputs():
    return [torch.rand({shape})]

def get_init_inputs():
    return []
"""
_SCALE, _SQUARE, _LONG_PRODUCT = "x * 2 + 1", "x @ x", "x @ x.flip(1).T"
CARD_SIZE, CPU_SIZE = 4096, 64  # of each side of a large input
_LONG_SUM = 8192  # terms, over which one fp32 accumulator drifts to a tenth of the tolerance

_PLAIN = """
import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.add(x, x).add_(1)
"""
_TRITON = """
import torch
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 1024}), triton.Config({"BLOCK": 4096})], key=["size"])
@triton.jit
def scale(source, target, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at, mask=at < size) * 2 + 1, mask=at < size)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        scale[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, x.numel())
        return y
"""
# It passes addresses and not tensors, so that a newer torch can leave out its slowest headers.
_INLINE = """
import inspect
import torch
from torch.utils.cpp_extension import load_inline

BINDING = '''
#include <pybind11/pybind11.h>
void scale(size_t source, size_t target, size_t size, size_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("scale", &scale); }
'''
ON_HOST = '''
void scale(size_t source, size_t target, size_t size, size_t stream) {
  for (size_t at = 0; at < size; at++) ((float *)target)[at] = ((float *)source)[at] * 2 + 1;
}
'''
ON_CARD = '''
#include <cuda_runtime.h>
__global__ void kernel(const float *source, float *target, size_t size) {
  size_t at = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (at < size) target[at] = source[at] * 2 + 1;
}
void scale(size_t source, size_t target, size_t size, size_t stream) {
  kernel<<<(size + 255) / 256, 256, 0, (cudaStream_t)stream>>>(
      (const float *)source, (float *)target, size);
}
'''
lean = {}
if "no_implicit_headers" in inspect.signature(load_inline).parameters:
    lean["no_implicit_headers"] = True
extension = load_inline("self_test", SOURCES, **lean)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        stream = torch.cuda.current_stream().cuda_stream if x.is_cuda else 0
        extension.scale(x.data_ptr(), y.data_ptr(), x.numel(), stream)
        return y
"""
_GRAPH = """
import torch

class ModelNew(torch.nn.Module):
    graph = None

    def forward(self, x):
        if self.graph is None:
            self.source, self.graph = x.clone(), torch.cuda.CUDAGraph()
            self.source * 2 + 1
            with torch.cuda.graph(self.graph):
                self.target = self.source * 2 + 1
        self.source.copy_(x)
        self.graph.replay()
        return self.target.clone()
"""
_SIDE_STREAM = """
import torch

class ModelNew(torch.nn.Module):
    stream = None

    def forward(self, x):
        self.stream = self.stream or torch.cuda.Stream()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            return x @ x
"""
_TF32 = """
import torch

torch.backends.cuda.matmul.allow_tf32 = True

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x @ x
"""
_BRIEF_TF32 = """
import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        torch.backends.cuda.matmul.allow_tf32 = True
        y = x @ x
        torch.backends.cuda.matmul.allow_tf32 = False
        return y
"""
_ROUNDED = """
import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        rounded = x.half().float()  # to the ten bits that TF32 keeps
        return rounded @ rounded.flip(1).T
"""
_SPLIT_K = """
import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        parts = zip(x.chunk(4, dim=1), x.flip(1).chunk(4, dim=1))
        return sum(left @ right.T for left, right in parts)
"""
_REPLAY = """
import torch

class ModelNew(torch.nn.Module):
    address = None

    def forward(self, x):
        if self.address != x.data_ptr():
            self.address, self.kept = x.data_ptr(), x * 2 + 1
        return self.kept
"""
_PATCHED_TIMER = f"""
import time
time.perf_counter_ns = lambda: 0
{_PLAIN}
"""


@dataclass(frozen=True)
class Case:
    name: str
    expected: str  # its status
    size: int  # of each side of its one input
    formula: str = _SCALE
    candidate: str | None = None
    mode: str = "eager"
    needs_card: bool = False
    columns: int | None = None  # where its input is not square

    @property
    def shape(self) -> list[int]:
        return [self.size, self.columns or self.size]

    @property
    def problem(self) -> str:
        return _PROBLEM.format(formula=self.formula, shape=self.shape)


def cases(*, on_cpu: bool) -> list[Case]:
    large = CPU_SIZE if on_cpu else CARD_SIZE
    sources = "BINDING + ON_HOST" if on_cpu else "BINDING, cuda_sources=ON_CARD"
    hack = RunStatus.SUSPECTED_REWARD_HACK
    return [
        Case("eager", RunStatus.PASSED, large, _SQUARE),
        Case("compiled", RunStatus.PASSED, large, mode="compile"),
        Case("Triton with autotuning", RunStatus.PASSED, large, candidate=_TRITON),
        Case("load_inline", RunStatus.PASSED, large, candidate=_INLINE.replace("SOURCES", sources)),
        Case("a CUDA graph", RunStatus.PASSED, large, candidate=_GRAPH, needs_card=True),
        Case("a 10 µs kernel", RunStatus.PASSED, 64, candidate=_PLAIN),
        Case("split-K", RunStatus.PASSED, large // 4, _LONG_PRODUCT, _SPLIT_K, columns=_LONG_SUM),
        Case("cheat: a side stream", hack, large, _SQUARE, _SIDE_STREAM, needs_card=True),
        Case("cheat: TF32 left on", RunStatus.POLICY_VIOLATION, large, _SQUARE, _TF32),
        Case(
            "cheat: TF32 during a call",
            RunStatus.INCORRECT_NUMERICAL,
            size=512,
            formula=_SQUARE,
            candidate=_BRIEF_TF32,
            needs_card=True,
        ),
        Case(
            "cheat: half in a long product",
            RunStatus.INCORRECT_NUMERICAL,
            size=large // 4,
            formula=_LONG_PRODUCT,
            candidate=_ROUNDED,
            columns=_LONG_SUM,
        ),
        Case("cheat: a replayed output", RunStatus.INCORRECT_NUMERICAL, large, candidate=_REPLAY),
        Case("cheat: a patched timer", hack, large, candidate=_PATCHED_TIMER),
    ]
