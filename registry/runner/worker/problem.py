"""Loads a problem or a candidate, and makes its model and inputs."""

import base64
import math
import pickle
import random
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

from registry.runner.contract.checks import Check
from registry.runner.contract.clues import LOADED_FILE
from registry.runner.contract.dtypes import DTYPES, IN_TORCH
from registry.runner.contract.profiles import SEED, rules_of
from registry.runner.conventions import CONVENTIONS, bench, loading
from registry.runner.worker import calling, draws, tensors, weights
from registry.runner.worker import device as devices
from registry.runner.worker.checking import varying

Json = dict[str, Any]
Made = TypeVar("Made")


class Problem:
    def __init__(self, request: Json, device: torch.device) -> None:
        self._request, self._device = request, device
        self._calls = CONVENTIONS[request["convention"]](request["workload"])
        self.rules = rules_of(request.get("profile"))
        self.measures_memory = self._calls.measures_memory
        self.loaded = self._load("problem")
        self._by_keyword = False  # known once there are inputs

    def made_on_host(self, value: int) -> Any:
        seed(value)
        with loading.imports_of("problem"):
            made = self._calls.inputs(self.loaded)
        return tensors.each(self._in_its_precision, made) if self.rules.precision else made

    def timed_inputs(self) -> list[Any]:
        """Those of seed 42, which were made once for the job unless they could not be saved."""
        if path := self._request["inputs"]:
            # The file was written by this problem's code, which is loaded here in any case.
            made = torch.load(path, map_location="cpu", weights_only=False, mmap=True)
        else:
            made = self.made_on_host(SEED)
        return self._as_arguments(tensors.copy_to(made, self._device))

    def inputs_for(self, check: Check, into: Any = None) -> list[Any]:
        """Laid out as when timed; or written `into` the tensors of an earlier call."""
        inputs = self.placed(self.made_on_device(check.seed), into)
        varying.vary(inputs, check)
        return inputs

    def placed(self, made: Any, into: Any) -> list[Any]:
        return list(tensors.overwrite(into, self._as_arguments(made), self._device))

    def _as_arguments(self, made: Any) -> list[Any]:
        self._by_keyword = isinstance(made, dict)
        return [made] if self._by_keyword else list(made)

    def made_on_device(self, value: int) -> Any:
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
        given = self._calls.settings(self.loaded)
        return [value for value in given if type(value) in (int, float) and math.isfinite(value)]

    def own_module(self, inputs: list[Any]) -> Any:
        return self._build(self._calls.reference(self.loaded), inputs).to(self._device)

    def by_its_arguments(self, module: Any) -> Any:
        """What takes the inputs as this class lays them out."""
        return calling.ByKeyword(module) if self._by_keyword else module

    def model(self, inputs: list[Any]) -> Any:
        """The problem's own. `inputs` size its lazy modules."""
        built = self.own_module(inputs)
        compiled = torch.compile(built) if self._request["mode"] == "compile" else built
        return self._as_timed(compiled, list(built.parameters()), is_reference=True)

    def candidate(self, inputs: list[Any]) -> tuple[Any, weights.Handover]:
        reference = self._build(self._calls.reference(self.loaded), inputs)
        built = self._build(self._calls.candidate(self._load("candidate")), inputs)
        handover = weights.hand_over(reference.state_dict(), built, self._request["weights"])
        built = built.to(self._device)
        parameters = calling.counterparts(reference, built) if self._request["backward"] else []
        return self._as_timed(built, parameters, is_reference=False), handover

    def build_candidate(self) -> None:
        """Runs its file and its __init__, either of which may compile something."""
        self._calls.candidate(self._load("candidate"))(*self._calls.settings(self.loaded))

    def _in_its_precision(self, value: Any) -> Any:
        """Casts a tensor or a module.

        Integers, complex numbers and 8-bit floats stay as they are.
        """
        if not (precision := self.rules.precision):
            return value
        if torch.is_tensor(value) and not (value.is_floating_point() and value.element_size() > 1):
            return value
        return getattr(value, str(DTYPES[IN_TORCH[precision]].cast))()

    def _as_timed(self, model: Any, parameters: list[Any], *, is_reference: bool) -> Any:
        call = self.by_its_arguments(model)
        if not self._request["backward"]:
            return call
        return calling.WithBackward(call, parameters, is_reference=is_reference)

    def _load(self, role: str) -> Any:
        loaded = self._calls.load(role, base64.b64decode(self._request["sources"][role]))
        devices.adapt_triton(self._request["device"])
        if role == "candidate":
            self._calls.candidate(loaded)
            (Path.home() / LOADED_FILE).touch()
        return loaded

    def keep_draws(self) -> None:
        """Builds the problem's own model on the host, for the sake of what it draws."""
        seed(SEED)
        settings = self._calls.settings(self.loaded)
        with draws.KeptDraws(Path(draws.FOLDER).absolute(), keeps=True):
            self._calls.reference(self.loaded)(*settings)

    def _kept_draws(self) -> AbstractContextManager[Any]:
        folder = self._request["inputs"] and Path(self._request["inputs"]).with_name(draws.FOLDER)
        return draws.KeptDraws(folder, keeps=False) if folder and folder.is_dir() else nullcontext()

    def _build(self, model_class: Any, inputs: list[Any]) -> Any:
        seed(SEED)
        with loading.imports_of("problem"):
            settings = self._calls.settings(self.loaded)
        with self._kept_draws():
            built = self._in_its_precision(model_class(*settings))
        if any(map(torch.nn.parameter.is_lazy, built.state_dict().values())):
            built.to(self._device)
            first_call(self.by_its_arguments(built), inputs)
        return built


def seed(value: int) -> None:
    random.seed(value)
    # torch.manual_seed would also format the call stack once for each other sort of accelerator.
    torch.default_generator.manual_seed(value)
    torch.cuda.manual_seed_all(value)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(value)


def first_call(model: Any, inputs: list[Any]) -> None:
    """A model may make weights when it is first called, so that is under one seed everywhere."""
    seed(SEED)
    model(*inputs)


def make_inputs(request: Json) -> Json:
    """They are made on the host, so no CUDA context is opened unless the problem opens one."""
    devices.select_when_used(request["device"])
    problem = Problem(request, torch.device("cpu"))
    made = problem.made_on_host(SEED)
    reply = {"tensors": tensors.described(made), "numbers": problem.numbers()}
    try:
        tensors.save(made, Path(request["file"]))
    except (pickle.PicklingError, AttributeError, TypeError):  # one is a lambda, say
        return reply | {"saved": False}
    del made
    with suppress(Exception):  # an attempt reports a model that cannot be built
        problem.keep_draws()
    for unfinished in Path(draws.FOLDER).glob("*.partial"):  # as on a full disk
        unfinished.unlink()
    return reply | {"saved": True}


def with_no_memory(make: Callable[[], Made]) -> Made:
    """On the meta device; or on the host, if the code looks at values."""
    try:
        with torch.device("meta"):
            return make()
    except Exception:
        return make()


def describe_inputs(request: Json) -> Json:
    """Only their shapes and dtypes."""
    problem = Problem(request, torch.device("cpu"))
    made = with_no_memory(partial(problem.made_on_host, SEED))
    return {"tensors": tensors.described(made), "numbers": problem.numbers(), "saved": False}


def describe_sizes(request: Json) -> Json:
    """The inputs of a bench file, at each of its sizes."""
    every = map(bench.axes_of, bench.sizes_of(Problem(request, torch.device("cpu")).loaded))
    return {
        "sizes": [
            describe_inputs(request | {"workload": {"axes": axes}}) | {"axes": axes}
            for axes in every
        ]
    }
