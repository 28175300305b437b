"""How a FlashInfer-Trace solution is built and called: the settings of its source tree."""

from dataclasses import asdict, dataclass, field
from typing import Any

from registry.runner.contract.source_tree import SourceTree

TORCH_BINDING = "torch"


@dataclass(frozen=True)
class Build:
    """The defaults are those of a Python file with a function `run`."""

    symbol: str = "run"
    languages: list[str] = field(default_factory=lambda: ["python"])
    destination_passing: bool = False  # it is given its outputs, after its inputs
    binding: str | None = None  # of compiled code
    libraries: list[str] = field(default_factory=list)  # that compiled code depends on
    flags: dict[str, list[str]] = field(default_factory=dict)  # cflags, cuda_cflags and ld_flags

    @classmethod
    def of(cls, tree: SourceTree | None) -> "Build":
        """Raises TypeError unless `to_settings` made its settings, or it has none."""
        return cls(**tree.settings.get("solution", {})) if tree else cls()

    def to_settings(self) -> dict[str, Any]:
        return {"solution": asdict(self)}
