"""Varies a problem's inputs in place, in the same way in every process.

Whole numbers, infinities and NaNs may be masks or labels, and are left alone. So zeros stay zeros,
and a triangular matrix stays triangular. A symmetric one stays so, and so does a sorted one.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from registry.runner.contract.checks import Check
from registry.runner.worker import tensors

NUDGED_ELEMENTS = 4  # of each input


def vary(inputs: Any, check: Check) -> None:
    if not check.is_varied:
        return
    for tensor, chance in _variable(inputs, f"{check.seed}/vary"):
        is_symmetric, is_sorted = _is_symmetric(tensor), _is_sorted(tensor)
        if check.signed:
            _multiply(tensor, partial(_signs, chance=chance))
        if check.scale != 1:
            _multiply(tensor, lambda piece: check.scale)
        if check.nudged:
            _nudge(tensor, random.Random(chance.initial_seed()))
        if is_sorted:
            tensor.copy_(tensor.sort().values)
        elif is_symmetric:
            upper = torch.ones(tensor.shape[-2:], dtype=torch.bool, device=tensor.device).triu()
            tensor.copy_(tensor.where(upper, tensor.mT))


def jitter(inputs: Any, share_of: Callable[[torch.dtype], float], seed: str) -> None:
    """Moves each number by a random share of itself, up to what `share_of` gives for its dtype."""
    for tensor, chance in _variable(inputs, seed):
        share = share_of(tensor.dtype)
        for piece in tensors.pieces(tensor):
            moved = piece + piece * (_uniform(piece, chance) * share)
            piece.copy_(moved.where(_is_fractional(piece), piece))


def _variable(inputs: Any, seed: str) -> Iterator[tuple[torch.Tensor, torch.Generator]]:
    """Each tensor that can be varied, with a generator of its own. torch has no fp8 arithmetic."""
    seeds = random.Random(seed)
    for tensor in tensors.inside(inputs):
        is_dense = tensor.layout is torch.strided and tensor.dim() and tensor.numel()
        if is_dense and tensor.is_complex() and not tensor.is_conj():
            tensor = torch.view_as_real(tensor.data)
        if is_dense and tensor.is_floating_point() and tensor.element_size() > 1:
            yield tensor.data, torch.Generator(tensor.device).manual_seed(seeds.getrandbits(32))


def _multiply(tensor: torch.Tensor, factors: Callable[[torch.Tensor], Any]) -> None:
    for piece in tensors.pieces(tensor):
        piece.copy_((piece * factors(piece)).where(_is_fractional(piece), piece))


def _nudge(tensor: torch.Tensor, chance: random.Random) -> None:
    for _ in range(NUDGED_ELEMENTS):
        element = tensor[tuple(map(chance.randrange, tensor.shape))]
        _multiply(element, lambda piece: 0.5)


def _is_fractional(values: torch.Tensor) -> torch.Tensor:
    return values.frac().abs() > 0


def _is_symmetric(tensor: torch.Tensor) -> bool:
    if tensor.dim() < 2 or not tensor.shape[-1] == tensor.shape[-2] > 1:
        return False
    return torch.equal(tensor[..., 0, :], tensor[..., 0]) and torch.equal(tensor, tensor.mT)


def _is_sorted(tensor: torch.Tensor) -> bool:
    """Rising along its last dimension, which is too long for that to be chance."""
    first_row = tensor[(0,) * (tensor.dim() - 1)][:64]
    if len(first_row) < 12 or not ((first_row.diff() >= 0).all() and first_row[0] < first_row[-1]):
        return False
    return bool((tensor[..., 1:] >= tensor[..., :-1]).all())


def _uniform(like: torch.Tensor, chance: torch.Generator) -> torch.Tensor:
    """Random numbers from -1 to 1."""
    return torch.rand(like.shape, generator=chance, device=like.device).mul_(2).sub_(1)


def _signs(like: torch.Tensor, chance: torch.Generator) -> torch.Tensor:
    return torch.ones_like(like).copysign_(_uniform(like, chance))
