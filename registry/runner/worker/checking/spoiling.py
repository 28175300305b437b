"""Spoils what a candidate's own kernels write. If its output is right anyway, they are decoys.

The first call of the model is only watched. After that, a result is spoiled unless the first call
had the very same one: a kernel that writes a constant does no work on the inputs.
"""

import zlib
from collections.abc import Callable
from typing import Any

import torch

from registry.runner.worker import tensors


class Spoiler:
    def __init__(self, *, constants_too: bool) -> None:
        """With `constants_too`, for a problem whose output is constant, no result is spared."""
        self._is_first_call, self._constants_too = True, constants_too
        self._completed: set[str] = set()  # kernels that ran to their end in the first call
        self._usual: set[str] = set()  # the fingerprints of the first call's results
        self._writers: set[str] = set()  # kernels that were seen to write

    def next_call(self) -> None:
        self._is_first_call = False

    def launch(
        self, name: str, run: Callable[[], Any], arguments: list[Any], *, may_skip: bool
    ) -> Any:
        """A kernel that writes through raw addresses is not seen to, so it is left out instead."""
        if may_skip and not self._is_first_call and name in self._completed - self._writers:
            return None
        before = tensors.fingerprints(given := tensors.inside(arguments))
        returned = run()
        self._completed |= {name} if self._is_first_call else set()
        changed = tensors.changed_places(before, tensors.fingerprints(given))
        unchanged = {repr(mark) for place, mark in enumerate(before) if place not in changed}
        for result in [*(given[place] for place in changed), *tensors.inside(returned)]:
            if (mark := repr(tensors.fingerprints(result)[0])) in unchanged:
                continue  # it handed an argument back
            self._writers.add(name)
            if self._is_first_call:
                self._usual.add(mark)
            elif self._constants_too or mark not in self._usual:
                _spoil(result.data, zlib.crc32(mark.encode()))
        return returned


def _spoil(result: torch.Tensor, seed: int) -> None:
    """It stays finite, or `0 * result` would seem to use it. An index stays in its range.

    Equal results get equal noise, or the difference of two would seem to use them.
    """
    if result.is_floating_point() or result.is_complex():
        wide = result if result.element_size() > 1 else result.float()
        size = float(wide.abs().nan_to_num(0.0, 0.0, 0.0).max()) or 1.0
        chance = torch.Generator(result.device).manual_seed(seed)
        noise = torch.rand(result.shape, generator=chance, device=result.device)
        result.copy_(size * (noise - 0.5))
    else:
        result.fill_(0 if result.any() else 1)
