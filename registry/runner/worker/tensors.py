"""Tensors inside nested lists, tuples and dicts, as a problem's inputs may be."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree

from registry.runner.contract import dtypes


def inside(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def each(change: Callable[[torch.Tensor], Any], values: Any) -> Any:
    return _pytree.tree_map_only(torch.Tensor, change, values)


def size_of(values: Any) -> int:
    """The bytes that its tensors take."""
    return sum(tensor.numel() * tensor.element_size() for tensor in inside(values))


def copy_to(values: Any, device: torch.device) -> Any:
    """Dtypes stay as the problem made them: integer labels must not become floats."""
    return each(lambda tensor: tensor.to(device, copy=True), values)


def piece_size(device: torch.device) -> int:
    """How many elements to work on at once: a tensor may fill most of the device's memory."""
    return 1 << 22 if device.type == "cuda" else 1 << 17  # a CPU's must fit its cache


def pieces(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Views that cover it, in order."""
    size = piece_size(tensor.device)
    if tensor.is_contiguous():
        yield from torch.split(tensor.view(-1), size)
    elif (row := tensor[0].numel()) <= size:
        yield from torch.split(tensor, size // row)
    else:
        yield from (piece for part in tensor for piece in pieces(part))


def fingerprints(values: Any) -> list[object]:
    """A checksum for each tensor, which tells whether a call changed it with no copy to keep.

    It is of the bits, since NaN equals nothing.
    """
    return [_fingerprint(tensor.detach().to_dense()) for tensor in inside(values)]


def _fingerprint(tensor: torch.Tensor) -> object:
    word = {1: torch.uint8, 2: torch.int16}.get(tensor.element_size(), torch.int32)
    sums, odd_numbers = [], torch.empty(0)
    for piece in pieces(tensor) if tensor.numel() else ():
        words = piece.resolve_conj().resolve_neg().contiguous().view(-1).view(word)
        if len(odd_numbers) < len(words):
            odd_numbers = torch.arange(1, 2 * len(words), 2, device=tensor.device)
        sums.append((words * odd_numbers[: len(words)]).sum())
    return tensor.shape, tensor.dtype, torch.stack(sums).tolist() if sums else []


def changed_places(before: list[object], after: list[object]) -> list[int]:
    """The places at which two lists of fingerprints differ."""
    places = range(max(len(before), len(after)))
    return [place for place in places if before[place : place + 1] != after[place : place + 1]]


def overwrite(old: Any, new: Any, device: torch.device) -> Any:
    """The same objects, addresses and versions with new contents: a cache on those goes stale."""
    earlier = iter(inside(old))

    def refill(tensor: torch.Tensor) -> torch.Tensor:
        target = next(earlier, None)
        if target is None or (target.shape, target.dtype) != (tensor.shape, tensor.dtype):
            return tensor.to(device, copy=True)
        target.data.copy_(tensor)
        return target

    return each(refill, new)


def described(values: Any) -> list[dict[str, Any]]:
    """Shapes and dtypes, as a workload spells them."""
    names = ((tensor, str(tensor.dtype).removeprefix("torch.")) for tensor in inside(values))
    return [{"shape": list(t.shape), "dtype": dtypes.as_observed(name)} for t, name in names]


def save(values: Any, path: Path) -> None:
    if hasattr(torch.serialization, "set_crc32_options"):  # from 2.6; no reader checks them
        torch.serialization.set_crc32_options(False)
    # Through a Python file, so that a full disk is an OSError and not a bare RuntimeError.
    with path.open("wb") as file:
        torch.save(values, file)
