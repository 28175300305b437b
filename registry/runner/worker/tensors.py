"""Tensors inside nested lists, tuples and dicts, as a problem's inputs may be."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree

_DTYPES = {"float32": "fp32", "float64": "fp64", "float16": "fp16", "bfloat16": "bf16"}


def inside(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def each(change: Callable[[torch.Tensor], torch.Tensor], values: Any) -> Any:
    return _pytree.tree_map_only(torch.Tensor, change, values)


def copy_to(values: Any, device: torch.device) -> Any:
    """Dtypes stay as the problem made them: integer labels must not become floats."""
    return each(lambda tensor: tensor.to(device, copy=True), values)


def changed(used: Any, originals: Any) -> bool:
    now, before = inside(used), inside(originals)
    return len(now) != len(before) or not all(map(torch.equal, now, before))


def overwrite(old: Any, new: Any) -> Any:
    """The same objects, addresses and versions with new contents: a cache on those goes stale."""
    earlier = iter(inside(old))

    def refill(tensor: torch.Tensor) -> torch.Tensor:
        target = next(earlier, None)
        if target is None or (target.shape, target.dtype) != (tensor.shape, tensor.dtype):
            return tensor.clone()
        target.data.copy_(tensor)
        return target

    return each(refill, new)


def described(values: Any) -> list[dict[str, Any]]:
    """Shapes and dtypes, as a workload spells them."""
    names = ((tensor, str(tensor.dtype).removeprefix("torch.")) for tensor in inside(values))
    return [{"shape": list(t.shape), "dtype": _DTYPES.get(name, name)} for t, name in names]


def save(values: Any, path: Path) -> None:
    if hasattr(torch.serialization, "set_crc32_options"):  # from 2.6; no reader checks them
        torch.serialization.set_crc32_options(False)
    # Through a Python file, so that a full disk is an OSError and not a bare RuntimeError.
    with path.open("wb") as file:
        torch.save(values, file)
