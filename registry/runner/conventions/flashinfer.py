"""How a worker builds and calls a FlashInfer-Trace definition, and a solution of it.

The verifier imports this module too, so torch is imported only where it is used.
"""

import base64
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from registry.runner.contract.failures import Failure
from registry.runner.contract.job import STORED
from registry.runner.contract.source_tree import SourceTree
from registry.runner.contract.status import RunStatus
from registry.runner.conventions import loading
from registry.runner.conventions.definitions import CUSTOM, RANDOM, Argument, Definition, token
from registry.runner.conventions.solutions import Build

CONVENTION = "flashinfer"
_COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")
_INTEGERS = {"bool": (0, 2), "int8": (-128, 128), "uint8": (0, 256)}  # from, and up to
_OTHER_INTEGERS = (-1024, 1024)
_FP8_LIMIT = 2.0


@dataclass(frozen=True)
class _Loaded:
    module: Any
    build: Build


class FlashInferCalls:
    measures_memory = False
    _definition: Definition  # these two are known once the problem is loaded, which is first
    _sizes: dict[str, int]

    def __init__(self, workload: dict[str, Any]) -> None:
        self._workload = workload

    def load(self, role: str, source: bytes) -> _Loaded:
        tree = SourceTree.of(source)
        build = Build.of(tree)
        if tree and role == "problem":
            self._definition = Definition.of(tree)
            self._sizes = self._definition.sizes(self._workload["axes"])
        if tree and build.binding:
            return _Loaded(_extension(role, tree, build), build)
        return _Loaded(loading.load(role, source), build)

    def inputs(self, problem: _Loaded) -> list[Any]:
        arguments = self._definition.inputs
        ways = [self._way_to_make(argument) for argument in arguments]
        custom = self._custom_inputs(problem) if CUSTOM in ways else {}
        makers: dict[str | None, Callable[[Argument], Any]] = {
            None: self._number,
            RANDOM: lambda argument: _random(argument.dtype, argument.sized(self._sizes)),
            STORED: self._stored,
            CUSTOM: lambda argument: self._custom(argument, custom),
        }
        return [makers[way](argument) for way, argument in zip(ways, arguments, strict=True)]

    def settings(self, problem: _Loaded) -> list[Any]:
        """The workload's numbers. They are inputs too, so the modules below ignore these."""
        return [scalar["value"] for scalar in self._workload.get("scalars", {}).values()]

    def reference(self, problem: _Loaded) -> Callable[..., Any]:
        run, is_checked = problem.module.run, False

        def forward(*inputs: Any) -> Any:
            nonlocal is_checked
            outputs = self._in_order(run(*inputs))
            if not is_checked:  # later calls are timed, or are the judge's in float64
                self._require_declared(outputs)
                is_checked = True
            return outputs

        return loading.module_class(forward)

    def candidate(self, candidate: _Loaded) -> Callable[..., Any]:
        run = self._entry_point(candidate)
        if not candidate.build.destination_passing:
            return loading.module_class(lambda *inputs: self._in_order(run(*inputs)))
        import torch

        declared = [
            (output.sized(self._sizes), getattr(torch, output.dtype))
            for output in self._definition.outputs
        ]

        def forward(*inputs: Any) -> Any:
            # New outputs for each call, as the reference and every other solution make theirs.
            device = next((one.device for one in inputs if isinstance(one, torch.Tensor)), None)
            outputs = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in declared]
            run(*inputs, *outputs)
            return outputs

        return loading.module_class(forward)

    def _way_to_make(self, argument: Argument) -> str | None:
        """None for a number that the workload gives."""
        name = token(argument.name)
        if argument.shape:
            return str(self._workload["tensors"][name]["data"]["generator"])
        if name in self._workload.get("scalars", {}):
            return None
        return CUSTOM if self._definition.input_maker else RANDOM

    def _number(self, argument: Argument) -> bool | int | float:
        """The number in the type that its dtype says, since a manifest writes 1.0 as 1."""
        value = self._workload["scalars"][token(argument.name)]["value"]
        if argument.dtype == "bool":
            return bool(value)
        return float(value) if "float" in argument.dtype else int(value)

    def _stored(self, argument: Argument) -> Any:
        import torch

        pin = self._workload["tensors"][token(argument.name)]["data"]["artifact"]["digest"]
        data = bytearray(base64.b64decode(self._workload["artifacts"][pin]))
        dtype = getattr(torch, argument.dtype)
        flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
        return flat.reshape(argument.sized(self._sizes))

    def _custom_inputs(self, problem: _Loaded) -> Any:
        import torch

        given = (one for one in self._definition.inputs if self._way_to_make(one) is None)
        known = self._sizes | {argument.name: self._number(argument) for argument in given}
        make = getattr(problem.module, str(self._definition.input_maker))
        return make(known, torch.empty(0).device)

    def _custom(self, argument: Argument, made: Any) -> Any:
        maker = self._definition.input_maker
        if not isinstance(made, dict) or argument.name not in made:
            raise Failure(RunStatus.INVALID_REFERENCE, f"{maker} gives no {argument.name}")
        self._require_as_declared(f"{maker} gives", argument, made[argument.name])
        return made[argument.name]

    def _in_order(self, returned: Any) -> Any:
        if isinstance(returned, dict):
            return [returned.get(output.name) for output in self._definition.outputs]
        return returned if isinstance(returned, list | tuple) else [returned]

    def _require_declared(self, outputs: Any) -> None:
        """A solution is written to the declared outputs, so it is not judged against others."""
        declared = self._definition.outputs
        if len(outputs) != len(declared):
            raise Failure(
                RunStatus.INVALID_REFERENCE,
                f"the reference returns {len(outputs)} outputs, and {len(declared)} are declared",
            )
        for argument, output in zip(declared, outputs, strict=True):
            self._require_as_declared("the reference returns", argument, output)

    def _require_as_declared(self, source: str, argument: Argument, value: Any) -> None:
        import torch

        if isinstance(value, torch.Tensor):
            actual = f"{str(value.dtype).removeprefix('torch.')} {list(value.shape)}"
        elif argument.shape:
            actual = type(value).__name__
        else:
            return  # a Python number
        declared = f"{argument.dtype} {argument.sized(self._sizes)}"
        if actual != declared:
            raise Failure(
                RunStatus.INVALID_REFERENCE,
                f"{source} {argument.name} as {actual}, and it is declared as {declared}",
            )

    def _entry_point(self, candidate: _Loaded) -> Any:
        symbol, arguments = candidate.build.symbol, self._definition.inputs
        if not callable(run := getattr(candidate.module, symbol, None)):
            raise Failure(RunStatus.COMPILE_ERROR, f"the solution defines no function {symbol}")
        if candidate.build.destination_passing:
            arguments = arguments + self._definition.outputs
        try:
            if inspect.isfunction(run):
                inspect.signature(run).bind(*arguments)
        except TypeError as error:
            raise Failure(
                RunStatus.COMPILE_ERROR,
                f"{symbol} cannot be called with {', '.join(one.name for one in arguments)}. It is "
                "given its outputs too unless destination_passing_style is false, or it is a "
                "plain Python file",
            ) from error
        return run


def _random(dtype_name: str, shape: list[int]) -> Any:
    """Draws a tensor from the distributions that FlashInfer-Bench uses."""
    import torch

    dtype = getattr(torch, dtype_name)
    if dtype_name.startswith("float8"):
        return torch.randn(shape).clamp_(-_FP8_LIMIT, _FP8_LIMIT).to(dtype)
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype)
    return torch.randint(*_INTEGERS.get(dtype_name, _OTHER_INTEGERS), shape, dtype=dtype)


def _extension(role: str, tree: SourceTree, build: Build) -> Any:
    folder = loading.unpack(role, tree)
    return import_module("torch.utils.cpp_extension").load(
        name=role,
        sources=[str(folder / path) for path in tree.files if path.endswith(_COMPILED)],
        extra_include_paths=[str(folder)],
        extra_cflags=list(build.flags.get("cflags", [])),
        extra_cuda_cflags=list(build.flags.get("cuda_cflags", [])),
        extra_ldflags=list(build.flags.get("ld_flags", [])),
    )
