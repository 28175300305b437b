"""A candidate's outputs, on their way from its process to the judge's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from registry.runner.contract.checks import Check
from registry.runner.contract.failures import Failure
from registry.runner.contract.status import RunStatus
from registry.runner.worker import tensors

FOLDER = "outputs"  # in the candidate's home
SAMPLE = 1 << 22  # values that are kept of a larger tensor, unless it is kept whole


@dataclass(frozen=True)
class Opaque:
    """What cannot be compared. A sparse tensor or a subclass could put off its work until read."""

    type_name: str


@dataclass(frozen=True)
class Kept:
    """A tensor's shape, and its values in one dimension: all of them, or a sample."""

    shape: list[int]
    values: torch.Tensor
    rms: float = 0.0  # of the whole tensor; the judge knows it of the reference's


@dataclass(frozen=True)
class Keys:
    """A dict's keys, as Python writes them. Its values are the leaves that follow."""

    written: str


def flatten(output: Any) -> list[Any]:
    """Tensors, plain values such as None, Keys for each dict, and Opaque for the rest."""
    if isinstance(output, dict):
        keys = sorted(output)
        return [Keys(repr(keys)), *flatten([output[key] for key in keys])]
    if isinstance(output, list | tuple):
        return [leaf for item in output for leaf in flatten(item)]
    if type(output) in (torch.Tensor, torch.nn.Parameter):
        dense = output.layout is torch.strided
        return [output.detach().resolve_conj().resolve_neg() if dense else Opaque("sparse tensor")]
    if type(output) is float:  # as from .item(), so it has a tensor's rounding
        return [torch.tensor(output, dtype=torch.float32)]
    if output is None or type(output) in (bool, int, str):
        return [output]
    return [Opaque(type(output).__name__)]


def tensors_in(output: Any) -> list[torch.Tensor]:
    """Its tensors in the order of `flatten`, and still attached to their graph."""
    if isinstance(output, dict):
        output = [output[key] for key in sorted(output)]
    if isinstance(output, list | tuple):
        return [leaf for item in output for leaf in tensors_in(item)]
    return [output] if isinstance(output, torch.Tensor) else []


def values_of(tensor: torch.Tensor, check: Check, device: torch.device) -> torch.Tensor:
    """A sample is picked by the seed, on `device`, so that every run picks the same."""
    if check.whole or tensor.numel() <= SAMPLE:
        return tensor.reshape(-1)
    chance = torch.Generator(device).manual_seed(check.seed)
    places = torch.randint(tensor.numel(), (SAMPLE,), generator=chance, device=device)
    places = places.to(tensor.device)
    if tensor.is_contiguous():
        return tensor.view(-1)[places]
    indices: list[torch.Tensor] = []  # by dimension, since flattening it would copy it
    for size in reversed(tensor.shape):
        places, indices = places // size, [places % size, *indices]
    return tensor[tuple(indices)]


def copied(output: Any, check: Check, device: torch.device) -> list[dict[str, Any]]:
    """Copies an output to the host at once, before the candidate can do any more to it."""

    def copy(leaf: Any) -> dict[str, Any]:
        if isinstance(leaf, Opaque):
            return {"opaque": leaf.type_name}
        if isinstance(leaf, Keys):
            return {"keys": leaf.written}
        if not isinstance(leaf, torch.Tensor):
            return {"plain": leaf}
        values = values_of(leaf, check, device)
        return {"shape": list(leaf.shape), "values": values.to("cpu", copy=True)}

    return [copy(leaf) for leaf in flatten(output)]


def save(number: int, leaves: list[dict[str, Any]], updated: dict[int, dict[str, Any]]) -> None:
    """Saves the outputs of the worker's check with that number.

    `updated` has each input that it changed, by place.
    """
    Path(FOLDER).mkdir(exist_ok=True)
    tensors.save((leaves, updated), Path(FOLDER, f"{number}.pt"))


def load(home: Path, number: int) -> tuple[list[Any], dict[int, Any]]:
    """What `save` was given. The file is a stranger's, so it is never read as code."""

    def leaf(saved: dict[str, Any]) -> Any:
        if "values" in saved:
            return Kept(list(saved["shape"]), torch.flatten(saved["values"]))
        if "keys" in saved:
            return Keys(str(saved["keys"]))
        return saved["plain"] if "plain" in saved else Opaque(str(saved["opaque"]))

    try:
        leaves, updated = torch.load(home / FOLDER / f"{number}.pt", weights_only=True, mmap=True)
        return list(map(leaf, leaves)), {place: leaf(saved) for place, saved in updated.items()}
    except Exception as error:
        if isinstance(error, MemoryError) or "unable to mmap" in str(error):
            raise  # the judge's own trouble
        raise Failure(RunStatus.RUNTIME_ERROR, "the candidate left no readable output") from error
