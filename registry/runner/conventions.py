"""How a worker builds and calls a problem, for each problem convention."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol

from registry.runner import kernelbench


class Calls(Protocol):
    """A worker makes a torch module with `reference(problem)(*settings)`, and times
    `module(*inputs)`. It seeds the generators before it asks for inputs or settings.
    """

    def inputs(self, problem: ModuleType) -> list[Any]: ...
    def settings(self, problem: ModuleType) -> list[Any]: ...
    def reference(self, problem: ModuleType) -> Callable[..., Any]: ...
    def candidate(self, candidate: ModuleType) -> Callable[..., Any]: ...


CONVENTIONS: dict[str, Calls] = {kernelbench.CONVENTION: kernelbench.KernelBenchCalls()}
DEFAULT = kernelbench.CONVENTION  # of a task that names none
