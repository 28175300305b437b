"""How a worker builds and calls a problem, for each problem convention."""

from collections.abc import Callable
from typing import Any, Protocol

from registry.runner.conventions import bench, flashinfer, kernelbench


class Calls(Protocol):
    """A worker makes a torch module with `reference(problem)(*settings)`, and times it on `inputs`.

    A dict of inputs is keyword arguments. The generators are seeded before either is asked for.
    """

    measures_memory: bool  # in one more call, after each attempt's trials

    def load(self, role: str, source: bytes) -> Any:
        """`role` is "problem" or "candidate". What it gives is passed to the methods below."""

    def inputs(self, problem: Any) -> list[Any] | dict[str, Any]: ...
    def settings(self, problem: Any) -> list[Any]: ...
    def reference(self, problem: Any) -> Callable[..., Any]: ...
    def candidate(self, candidate: Any) -> Callable[..., Any]: ...


# Each is made with the spec of the task's workload.
CONVENTIONS: dict[str, Callable[[dict[str, Any]], Calls]] = {
    kernelbench.CONVENTION: kernelbench.KernelBenchCalls,
    bench.CONVENTION: bench.BenchCalls,
    flashinfer.CONVENTION: flashinfer.FlashInferCalls,
}
