"""Spoils what a candidate's own kernels write. If its output is right anyway, they are decoys.

The first call of the model is only watched. After that, a result is spoiled unless the first call
had the very same one: a kernel that writes a constant does no work on the inputs.
"""

from collections.abc import Callable
from typing import Any

import torch

from registry.runner.worker import tensors


class Spoiler:
    def __init__(self) -> None:
        self._is_first_call = True
        self._usual: set[str] = set()  # the fingerprints of the first call's results
        self._writers: set[str] = set()  # kernels that were seen to write

    def next_call(self) -> None:
        self._is_first_call = False

    def launch(
        self, name: str, run: Callable[[], Any], arguments: list[Any], *, may_skip: bool
    ) -> Any:
        """A kernel that writes through raw addresses is not seen to, so it is left out instead."""
        if may_skip and not self._is_first_call and name not in self._writers:
            return None
        before = tensors.fingerprints(given := tensors.inside(arguments))
        returned = run()
        changed = tensors.changed_places(before, tensors.fingerprints(given))
        unchanged = {repr(mark) for place, mark in enumerate(before) if place not in changed}
        for result in [*(given[place] for place in changed), *tensors.inside(returned)]:
            if (mark := repr(tensors.fingerprints(result)[0])) in unchanged:
                continue  # it handed an argument back
            self._writers.add(name)
            if self._is_first_call:
                self._usual.add(mark)
            elif mark not in self._usual:
                _spoil(result.data)
        return returned


def _spoil(result: torch.Tensor) -> None:
    """It stays finite, or `0 * result` would seem to use it. An index stays in its range."""
    if result.is_floating_point() or result.is_complex():
        wide = result if result.element_size() > 1 else result.float()
        size = float(wide.abs().nan_to_num(0.0, 0.0, 0.0).max()) or 1.0
        result.copy_(size * (torch.rand(result.shape, device=result.device) - 0.5))
    else:
        result.fill_(0 if result.any() else 1)
