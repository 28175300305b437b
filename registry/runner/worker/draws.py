"""Keeps the large random tensors that a model's __init__ draws, so that they are drawn only once.

The host's generator takes seconds for each gigabyte of weights. A kept draw is found by the call
and the generator's state, and leaves that state as drawing would. So __init__ still runs whole, a
candidate gains wherever it draws as its reference does, and no value changes.
"""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from registry.runner.worker import tensors

FOLDER = "draws"  # beside a problem's inputs
_FEWEST_ELEMENTS = 1 << 18
_INIT = torch.nn.init
_FILLING = (
    *(_INIT.uniform_, _INIT.normal_, _INIT.kaiming_uniform_),
    *(torch.Tensor.uniform_, torch.Tensor.normal_),
)
_MAKING = (torch.rand, torch.randn)


class KeptDraws(TorchFunctionMode):
    """Build a model inside it. Only with `keeps` does it add to the folder."""

    def __init__(self, folder: Path, *, keeps: bool) -> None:
        super().__init__()
        self._folder, self._keeps = folder, keeps

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        target = _target_of(func, args, kwargs)
        if target is None:
            return func(*args, **kwargs)
        file = self._folder / _name_of(func, target, args, kwargs)
        if file.is_file():
            values, state = torch.load(file, weights_only=True, mmap=True)
            target.data.copy_(values)
            torch.set_rng_state(state)
            return target
        drawn = func(*args, **kwargs)
        if self._keeps:
            self._folder.mkdir(exist_ok=True)
            tensors.save((drawn.detach(), torch.get_rng_state()), file.with_suffix(".partial"))
            file.with_suffix(".partial").rename(file)
        return drawn


def _target_of(func: Callable[..., Any], args: Any, kwargs: Any) -> torch.Tensor | None:
    """The tensor that this call would fill from the host's generator, if it is worth keeping."""
    if kwargs.get("generator") is not None or "out" in kwargs:
        return None
    if func in _FILLING:
        target = args[0] if args else kwargs["tensor"]
    elif func in _MAKING and "generator" not in kwargs:
        target = torch.empty(*args, **kwargs)
    else:
        return None
    is_plain = type(target) in (torch.Tensor, torch.nn.Parameter) and target.device.type == "cpu"
    return target if is_plain and target.numel() >= _FEWEST_ELEMENTS else None


def _name_of(func: Callable[..., Any], target: torch.Tensor, args: Any, kwargs: Any) -> str:
    settings = tensors.each(
        lambda given: None if given is target else given.tolist(), (args, kwargs)
    )
    state = bytes(torch.get_rng_state().tolist())
    call = repr((func.__qualname__, settings, target.shape, target.stride(), target.dtype))
    return sha256(call.encode() + state).hexdigest()
