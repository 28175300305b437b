"""How a candidate gets the reference's weights. Honest kernels expect it in one of three ways.

- name: copied wherever a name and its shape agree.
- seed: nothing is copied. Both were built under one seed, and __init__ may have folded or packed
  what it drew.
- order: by name, and then each of the rest from the next unused weight of the same shape.
"""

from dataclasses import dataclass
from typing import Any

import torch

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Handover:
    ways: list[str]  # those that give this candidate different weights, in the order to try them
    not_copied: list[str]  # its parameters that the reference has no namesake for


def hand_over(reference: Weights, candidate: Any, way: str) -> Handover:
    own = _ready(candidate.state_dict())
    unused = _ready(reference)
    by_name = {
        name: unused.pop(name)
        for name, weight in own.items()
        if name in unused and unused[name].shape == weight.shape
    }
    by_order = {}
    for name in (name for name in own if name not in by_name):
        alike = (other for other, weight in unused.items() if weight.shape == own[name].shape)
        if (match := next(alike, None)) is not None:
            by_order[name] = unused.pop(match)

    def alters(copies: Weights) -> bool:
        return not all(torch.equal(own[name], w.to(own[name])) for name, w in copies.items())

    ways = ["name"]
    if alters(by_name):
        ways.append("seed")
    if alters(by_order):
        ways.append("order")
    copies = {"name": by_name, "seed": {}, "order": by_name | by_order}[way]
    candidate.load_state_dict(copies, strict=False)
    return Handover(ways, [name for name in own if name not in by_name])


def _ready(state: dict[str, Any]) -> Weights:
    """The weights, without a module's extra state or a lazy module that no call reaches."""
    return {
        name: value
        for name, value in state.items()
        if isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value)
    }
