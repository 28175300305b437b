"""How a worker calls a bench file, which has SIZES, get_inputs and reference."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from registry.runner.contract.failures import Failure
from registry.runner.contract.status import RunStatus
from registry.runner.conventions import loading
from registry.runner.conventions.definitions import token

CONVENTION = "bench"
MAX_SIZES = 200


class BenchCalls:
    measures_memory = True

    def __init__(self, workload: dict[str, Any]) -> None:
        self._axes = workload.get("axes")

    def load(self, role: str, source: bytes) -> ModuleType:
        return loading.load(role, source)

    def inputs(self, problem: ModuleType) -> list[Any] | dict[str, Any]:
        """Only a size that the file lists is run, so a workload's axes cannot be made up."""
        for size in sizes_of(problem):
            if axes_of(size) == self._axes:
                made = problem.get_inputs(**size)
                return (
                    made
                    if isinstance(made, dict)
                    else [*made]
                    if isinstance(made, list | tuple)
                    else [made]
                )
        raise Failure(RunStatus.INVALID_REFERENCE, f"its SIZES do not have {self._axes}")

    def settings(self, problem: ModuleType) -> list[Any]:
        return []

    def reference(self, problem: ModuleType) -> Callable[..., Any]:
        return loading.module_class(problem.reference)

    def candidate(self, candidate: ModuleType) -> Callable[..., Any]:
        if not callable(getattr(candidate, "run", None)):
            raise Failure(RunStatus.COMPILE_ERROR, "the candidate defines no function named run")
        return loading.module_class(candidate.run)


def sizes_of(problem: ModuleType) -> list[dict[str, int]]:
    def is_a_size(size: object) -> bool:
        return isinstance(size, dict) and all(
            isinstance(name, str) and type(value) is int and 0 <= value < 1 << 44
            for name, value in size.items()
        )

    sizes = problem.SIZES
    if not (
        isinstance(sizes, list | tuple)
        and 0 < len(sizes) <= MAX_SIZES
        and all(map(is_a_size, sizes))
    ):
        raise Failure(
            RunStatus.INVALID_REFERENCE,
            f'SIZES must list from 1 to {MAX_SIZES} dicts of whole numbers, as in [{{"n": 1024}}]. '
            "For another dtype or option, write another bench file",
        )
    return list(sizes)


def axes_of(size: dict[str, int]) -> dict[str, int]:
    axes = {token(name): value for name, value in size.items()}
    if len(axes) < len(size):
        reason = f"two of {', '.join(size)} differ only in their case. Rename one"
        raise Failure(RunStatus.INVALID_REFERENCE, reason)
    return axes
