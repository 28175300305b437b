"""Other ways to call a model than `model(*inputs)`. Neither is a torch module, which costs time."""

import random
from typing import Any

import torch

from registry.runner.contract.failures import Failure
from registry.runner.contract.profiles import SEED
from registry.runner.contract.status import RunStatus
from registry.runner.worker import tensors
from registry.runner.worker.checking import outputs


class ByKeyword:
    def __init__(self, model: Any) -> None:
        self._model = model

    def __call__(self, arguments: dict[str, Any]) -> Any:
        return self._model(**arguments)

    def to(self, device: torch.device) -> "ByKeyword":
        self._model.to(device)
        return self

    def double(self) -> "ByKeyword":
        self._model.double()
        return self


class WithBackward:
    """Gives the output, the gradient of each floating-point input, and that of each parameter.

    The gradient that flows into each output is random. It is made in the warm-up, and `redraw`
    fills it again outside the timed call.
    """

    def __init__(self, model: Any, parameters: list[Any], *, is_reference: bool) -> None:
        self._model, self._is_reference = model, is_reference
        self._parameters = [one for one in parameters if one.requires_grad or not is_reference]
        self._incoming: dict[tuple[int, torch.Size], torch.Tensor] = {}
        self._seed = SEED

    def __call__(self, *inputs: Any) -> Any:
        with torch.enable_grad():
            tracked = tensors.each(_tracked, inputs)
            output = self._model(*tracked)
            sources = [*filter(torch.is_floating_point, tensors.inside(tracked)), *self._parameters]
            return output, self._gradients(outputs.tensors_in(output), sources)

    def redraw(self, seed: int) -> None:
        """Refills the same tensors, so that a cache on their addresses goes stale."""
        self._seed = seed
        for (place, _), incoming in self._incoming.items():
            incoming.data.copy_(self._drawn(place, incoming))

    def to(self, device: torch.device) -> "WithBackward":
        self._model.to(device)
        return self

    def double(self) -> "WithBackward":
        self._model.double()
        return self

    def _gradients(self, results: list[torch.Tensor], sources: list[torch.Tensor]) -> list[Any]:
        """Zeros where none arrives."""
        flowing = {place: one for place, one in enumerate(results) if one.requires_grad}
        if not flowing and self._is_reference:
            raise Failure(RunStatus.INVALID_REFERENCE, "no output of the problem has a gradient")
        wanted = [one for one in sources if one.requires_grad] if flowing else []
        incoming = [self._incoming_for(place, one) for place, one in flowing.items()]
        computed = (
            torch.autograd.grad([*flowing.values()], wanted, incoming, allow_unused=True)
            if wanted
            else ()
        )
        by_source = {id(one): gradient for one, gradient in zip(wanted, computed, strict=True)}
        gradients = ((one, by_source.get(id(one))) for one in sources)
        return [
            torch.zeros_like(one) if gradient is None else gradient for one, gradient in gradients
        ]

    def _incoming_for(self, place: int, result: torch.Tensor) -> torch.Tensor:
        if (key := (place, result.shape)) not in self._incoming:
            self._incoming[key] = self._drawn(place, result)
        return self._incoming[key].to(result)  # which differs only in the judge's float64 run

    def _drawn(self, place: int, like: torch.Tensor) -> torch.Tensor:
        # Under the seed itself it would equal an input from torch.randn.
        seed = random.Random(f"{self._seed}/{place}").getrandbits(32)
        chance = torch.Generator(like.device).manual_seed(seed)
        return torch.randn(like.shape, generator=chance, device=like.device).to(like.dtype)


def prepare_check(model: Any, seed: int) -> None:
    """Call it before each judged call: the last one may have kept or changed its gradients."""
    if isinstance(model, WithBackward):
        model.redraw(seed)


def counterparts(reference: torch.nn.Module, candidate: torch.nn.Module) -> list[Any]:
    """The candidate's parameter for each that the reference trains: by name, or else by shape."""
    theirs, mine = dict(reference.named_parameters()), dict(candidate.named_parameters())
    spare = [one for name, one in mine.items() if name not in theirs]
    matched = []
    for name, wanted in theirs.items():
        alike = (place for place, one in enumerate(spare) if one.shape == wanted.shape)
        if name not in mine and (place := next(alike, None)) is not None:
            mine[name] = spare.pop(place)
        if wanted.requires_grad and name not in mine:
            reason = f"it has no parameter like {name}, so its gradient cannot be compared"
            raise Failure(RunStatus.INCORRECT_SHAPE, reason)
        matched += [mine[name]] if wanted.requires_grad else []
    return matched


def _tracked(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().requires_grad_() if tensor.is_floating_point() else tensor
