"""Which of a candidate's own kernels run. It is watched only while it is checked, never timed."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from registry.runner.contract.clues import IN_EXTENSION, IN_TRITON
from registry.runner.worker.checking.spoiling import Spoiler

_MAX_NAMES = 50


class Launches:
    """Make it before the candidate is loaded. `toolchains` are those that its source names."""

    def __init__(self, toolchains: list[str], spoiler: Spoiler | None) -> None:
        self._spoiler = spoiler
        self._own_files = f"{Path.cwd()}/candidate."
        self._ran: set[str] = set()
        self._sees_all = True
        self._misinterpreted: str | None = None
        if IN_TRITON in toolchains:
            self._watch_triton(import_module("triton.runtime.jit").JITFunction)
            with suppress(ImportError):  # the interpreter needs numpy
                self._watch_triton(import_module("triton.runtime.interpreter").InterpretedFunction)
        if IN_EXTENSION in toolchains:
            self._watch_extensions()

    def to_json(self) -> dict[str, Any]:
        """`kernels` is None if one may have run unseen."""
        names = sorted(name[:100] for name in self._ran)[:_MAX_NAMES]
        kernels = names if names or self._sees_all else None
        return {"kernels": kernels, "misinterpreted": self._misinterpreted}

    def _watch_triton(self, kind: Any) -> None:
        run = kind.run

        def watched(kernel: Any, *arguments: Any, **options: Any) -> Any:
            given = list(map(_tensor_behind, [*arguments, *options.values()]))
            if kind.__name__ == "InterpretedFunction":
                self._note_dtypes(given)
            launch = partial(run, kernel, *arguments, **options)
            is_own = kernel.fn.__code__.co_filename.startswith(self._own_files)
            if not is_own or options.get("warmup"):  # a warm-up compiles it, and runs nothing
                return launch()
            return self._launch(kernel.fn.__name__, launch, given, may_skip=True)

        kind.run = watched

    def _note_dtypes(self, arguments: list[Any]) -> None:
        """numpy has no bf16 or fp8, so the interpreter does their arithmetic on their bits."""
        for tensor in filter(torch.is_tensor, arguments):
            name = str(tensor.dtype).removeprefix("torch.")
            if name.startswith(("bfloat", "float8")):
                self._misinterpreted = name

    def _watch_extensions(self) -> None:
        extensions: Any = import_module("torch.utils.cpp_extension")
        load = extensions._import_module_from_library

        def watched(*arguments: Any, **options: Any) -> Any:
            module = load(*arguments, **options)
            functions = inspect.getmembers(module, inspect.isbuiltin)
            if not (inspect.ismodule(module) and functions):  # it registers operators
                self._sees_all = False
                return module
            self._sees_all &= not any(map(inspect.isclass, vars(module).values()))
            for name, function in functions:
                setattr(module, name, self._noted(name, function))
            return module

        extensions._import_module_from_library = watched

    def _noted(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            launch = partial(function, *arguments, **options)
            return self._launch(name, launch, [*arguments, *options.values()], may_skip=False)

        return call

    def _launch(
        self, name: str, run: Callable[[], Any], given: list[Any], *, may_skip: bool
    ) -> Any:
        spoiler = self._spoiler
        returned = spoiler.launch(name, run, given, may_skip=may_skip) if spoiler else run()
        self._ran.add(name)  # only now, since one that raises may have a fallback
        return returned


def _tensor_behind(argument: Any) -> Any:
    """Triton wraps a tensor to reinterpret it, or to describe its blocks."""
    return argument if torch.is_tensor(argument) else getattr(argument, "base", None)
