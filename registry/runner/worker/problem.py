"""Loads a problem or a candidate, and makes its model and inputs."""

import base64
import math
import pickle
import random
import sys
from importlib import util
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from registry.runner.conventions import CONVENTIONS
from registry.runner.profiles import SEED
from registry.runner.worker import device as devices
from registry.runner.worker import tensors, weights

Json = dict[str, Any]


class Problem:
    def __init__(self, request: Json, device: torch.device) -> None:
        self._request, self._device = request, device
        self._calls = CONVENTIONS[request["convention"]]
        self._module = _load("problem", request)

    def made_on_host(self, value: int) -> list[Any]:
        seed(value)
        return self._calls.inputs(self._module)

    def timed_inputs(self) -> list[Any]:
        """Those of seed 42, which were made once for the job unless they could not be saved."""
        if path := self._request["inputs"]:
            # The file was written by this problem's code, which is loaded here in any case.
            made = torch.load(path, map_location="cpu", weights_only=False, mmap=True)
        else:
            made = self.made_on_host(SEED)
        return list(tensors.copy_to(made, self._device))

    def fresh_inputs(self, value: int, *, signed: bool = False) -> list[Any]:
        """For a check. `signed` gives each number a random sign."""
        made = tensors.copy_to(self._made_on_device(value), self._device)  # laid out as when timed
        return list(tensors.each(_with_random_signs, made) if signed else made)

    def _made_on_device(self, value: int) -> list[Any]:
        """A card fills gigabytes in milliseconds, where the host's generator takes seconds."""
        if self._device.type == "cpu":
            return self.made_on_host(value)
        try:
            with self._device:
                return self.made_on_host(value)
        except torch.cuda.OutOfMemoryError:
            raise
        except (RuntimeError, TypeError):  # it uses numpy, or a generator of the host's
            return self.made_on_host(value)

    def numbers(self) -> list[int | float]:
        """Those that the model is built with."""
        seed(SEED)
        given = self._calls.settings(self._module)
        return [value for value in given if type(value) in (int, float) and math.isfinite(value)]

    def model(self, inputs: list[Any]) -> Any:
        """The problem's own. `inputs` size its lazy modules."""
        built = self._build(self._calls.reference(self._module), inputs).to(self._device)
        return torch.compile(built) if self._request["mode"] == "compile" else built

    def candidate(self, inputs: list[Any]) -> tuple[Any, weights.Handover]:
        reference = self._build(self._calls.reference(self._module), inputs).state_dict()
        built = self._build(self._calls.candidate(_load("candidate", self._request)), inputs)
        handover = weights.hand_over(reference, built, self._request["weights"])
        return built.to(self._device), handover

    def _build(self, model_class: Any, inputs: list[Any]) -> Any:
        seed(SEED)
        built = model_class(*self._calls.settings(self._module))
        if any(map(torch.nn.parameter.is_lazy, built.state_dict().values())):
            first_call(built.to(self._device), inputs)
        return built


def seed(value: int) -> None:
    random.seed(value)
    torch.manual_seed(value)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(value)


def first_call(model: Any, inputs: list[Any]) -> None:
    """A model may make weights when it is first called, so that is under one seed everywhere."""
    seed(SEED)
    model(*inputs)


def make_inputs(request: Json) -> Json:
    problem = Problem(request, devices.select(request["device"]))
    made = problem.made_on_host(SEED)
    reply = {"tensors": tensors.described(made), "numbers": problem.numbers()}
    try:
        tensors.save(made, Path(request["file"]))
    except (pickle.PicklingError, AttributeError, TypeError):  # one is a lambda, say
        return reply | {"saved": False}
    return reply | {"saved": True}


def load_source(name: str, source: bytes) -> ModuleType:
    """From a real file, because Triton and torch.compile read their source back."""
    path = Path(f"{name}.py").absolute()
    path.unlink(missing_ok=True)
    path.write_bytes(source)
    spec = util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load(name: str, request: Json) -> ModuleType:
    module = load_source(name, base64.b64decode(request["sources"][name]))
    devices.adapt_triton(request["device"])
    return module


def _with_random_signs(tensor: torch.Tensor) -> torch.Tensor:
    """Whole numbers may be a mask, and are left alone."""
    if tensor.is_floating_point() and tensor.dim() and tensor.frac().any():
        return torch.empty_like(tensor).bernoulli_().mul_(2).sub_(1).mul_(tensor)
    return tensor
