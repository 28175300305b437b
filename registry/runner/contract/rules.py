"""The user's own rules for judging a candidate.

They are part of a timing profile's name. So they are in the signed protocol, a rerun uses them, and
results under different rules are never ranked together. No name's meaning may change.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

PRECISIONS = ("fp16", "bf16")
# What may be used inside a kernel, with the least relative tolerance that it then gets.
# TF32 has fp16's ten bits of fraction. `half` is fp16 or bf16, and covers TF32.
ALLOWANCES = {"tf32": 4e-3, "half": 3e-2}
_CAST = ("fp64", "fp32", *PRECISIONS)


@dataclass(frozen=True)
class Rules:
    precision: str | None = None  # that floating inputs and weights are cast to
    allowed: str | None = None  # one of ALLOWANCES
    require_kernel: bool = False

    @property
    def least_tolerance(self) -> float:
        return ALLOWANCES.get(self.allowed or "", 0)

    @property
    def suffix(self) -> str:
        """What it adds to a profile's name; nothing for the default rules."""
        return "".join(f"_{part.replace(' a ', ' ').replace(' ', '_')}" for part in self._parts)

    def __str__(self) -> str:
        return ", ".join(self._parts) or "by the default rules"

    @property
    def _parts(self) -> list[str]:
        parts = {
            f"in {self.precision}": self.precision,
            f"allowing {self.allowed}": self.allowed,
            "requiring a kernel": self.require_kernel,
        }
        return [part for part, applies in parts.items() if applies]

    def cast(self, workload: dict[str, Any]) -> dict[str, Any]:
        """A workload's spec, with the dtypes that its tensors have under these rules."""
        if not self.precision:
            return workload
        tensors = {
            name: tensor | {"dtype": self.precision} if tensor["dtype"] in _CAST else tensor
            for name, tensor in workload["tensors"].items()
        }
        return workload | {"tensors": tensors}


DEFAULT_RULES = Rules()
ALL_RULES = [
    Rules(*one) for one in product((None, *PRECISIONS), (None, *ALLOWANCES), (False, True))
]
