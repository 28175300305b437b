"""All that the runner knows of KernelBench: how its problems are built, and its two hosts."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from registry.runner.contract import profiles
from registry.runner.contract.failures import Failure
from registry.runner.contract.status import RunStatus
from registry.runner.conventions import loading

CONVENTION = SOURCE = "kernelbench"
OBSERVED = {"generator": "get_inputs"}


@dataclass(frozen=True)
class TimingHost:
    title: str
    profile: str
    torch: str  # its timings record no software; this is what KernelBench pinned at the time


HOSTS = {
    "H100_Modal": TimingHost("Modal", profile=profiles.COLD.name, torch="2.9.0"),
    "H100_PCIe_LambdaLabs": TimingHost("Lambda", profile=profiles.WARM.name, torch="2.5.0"),
}


class KernelBenchCalls:
    measures_memory = False

    def __init__(self, workload: dict[str, Any]) -> None:
        """Its problems fix their own shapes."""

    def load(self, role: str, source: bytes) -> ModuleType:
        return loading.load(role, source)

    def inputs(self, problem: ModuleType) -> list[Any] | dict[str, Any]:
        made = problem.get_inputs()
        return dict(made) if isinstance(made, dict) else list(made)

    def settings(self, problem: ModuleType) -> list[Any]:
        return list(problem.get_init_inputs())

    def reference(self, problem: ModuleType) -> Callable[..., Any]:
        model_class: Callable[..., Any] = problem.Model
        return model_class

    def candidate(self, candidate: ModuleType) -> Callable[..., Any]:
        if not hasattr(candidate, "ModelNew"):
            raise Failure(RunStatus.COMPILE_ERROR, "the candidate defines no class named ModelNew")
        model_class: Callable[..., Any] = candidate.ModelNew
        return model_class


def is_observed(workload: dict[str, Any]) -> bool:
    """Whether its shapes came from running get_inputs(), and not from reading it."""
    tensors = workload.get("tensors", {}).values()
    return bool(tensors) and all(tensor.get("data") == OBSERVED for tensor in tensors)


def host_of(benchmark: str | None) -> TimingHost | None:
    """`benchmark` is a published run's name for its timing file."""
    return HOSTS.get((benchmark or "").partition("/")[0])


def pinned_torch(run: dict[str, Any]) -> str | None:
    """The torch that KernelBench pinned, for the spec of one of its published timings."""
    native = run.get("sourceNative", {})
    host = host_of(native.get("benchmark")) if native.get("source") == SOURCE else None
    return host.torch if host else None
