"""Makes a module of a problem's or a candidate's code, in the worker's own folder.

It is loaded from real files, because Triton and torch.compile read their source back. The problem
and the candidate may each have a `utils`, so one role's imports are in force at a time.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from registry.runner.contract.source_tree import SourceTree

_NEVER_REPLACED = {"torch", "registry", "__main__", *sys.stdlib_module_names}


@dataclass
class _Scope:
    """What one role's code finds by name."""

    folder: Path
    names: set[str] = field(default_factory=set)  # of its modules that hide an installed one
    beside: list[Path] = field(default_factory=list)  # opened by their bare names
    # These two are put by while another role's code runs.
    modules: dict[str, ModuleType] = field(default_factory=dict)
    search_path: list[str] = field(default_factory=list)

    def holds(self, path: object) -> bool:
        """It compares text, since it is asked of every module at each switch of roles."""
        return isinstance(path, str) and f"{path}{os.sep}".startswith(f"{self.folder}{os.sep}")

    def loaded_names(self) -> set[str]:
        if not self.folder.exists():  # the role is one file
            return set()
        tops = ((name, module) for name, module in sys.modules.copy().items() if "." not in name)
        return {name for name, module in tops if any(map(self.holds, _places(module)))}

    def leave(self, wanted: set[str]) -> None:
        """`wanted` are top-level names that mean something else to the next role."""
        names = wanted | self.loaded_names()
        loaded = list(sys.modules) if names else []
        taken = [name for name in loaded if name.partition(".")[0] in names]
        self.modules = {name: sys.modules.pop(name) for name in taken}
        self.search_path = list(filter(self.holds, sys.path))
        sys.path[:] = [entry for entry in sys.path if not self.holds(entry)]

    def enter(self) -> None:
        sys.modules.update(self.modules)
        sys.path[:0] = self.search_path
        for target in self.beside:
            link = self.folder.with_name(target.name)
            if link.is_symlink():
                link.unlink()
            if not link.exists():
                link.symlink_to(target)


_scopes: dict[str, _Scope] = {}  # by role; the last is the one in force


def load(role: str, source: bytes) -> ModuleType:
    """`role` names the module, or the folder of its files. Its imports are in force afterwards."""
    if (tree := SourceTree.of(source)) is None:
        _switch(role, _Scope(_folder_of(role)))
        return _from_file(role, _write(Path(f"{role}.py").absolute(), source))
    folder = unpack(role, tree)
    if "/" not in tree.entry:
        return _from_file(role, folder / tree.entry)
    return import_module(tree.entry.removesuffix(".py").removesuffix("/__init__").replace("/", "."))


def unpack(role: str, tree: SourceTree) -> Path:
    """The folder. What lies beside the entry file can also be opened by its bare name."""
    folder = _folder_of(role)
    for path, text in tree.files.items():
        _write(folder / path, text.encode())
    near = (folder / tree.entry).parent
    scope = _Scope(
        folder,
        names=(tree.regular_names | _namespaces_among(tree.top_level_names)) - _NEVER_REPLACED,
        beside=[path for path in near.iterdir() if path.suffix != ".py"],
        search_path=list(dict.fromkeys([str(near), str(folder)])),
    )
    _switch(role, scope)
    return folder


@contextmanager
def imports_of(role: str) -> Iterator[None]:
    """Puts the imports of a role that was loaded earlier in force for a while."""
    before = next(reversed(_scopes))
    if before == role:
        yield
        return
    _switch(role, _scopes[role])
    try:
        yield
    finally:
        _switch(before, _scopes[before])


def module_class(call: Callable[..., Any]) -> Callable[..., Any]:
    """A torch module around a function. torch is imported late: the verifier imports this file."""
    import torch

    class Model(torch.nn.Module):
        def __init__(self, *settings: Any) -> None:
            super().__init__()

        def forward(self, *inputs: Any, **named: Any) -> Any:
            return call(*inputs, **named)

    return Model


def all_modules() -> list[tuple[str, ModuleType]]:
    """Every module with its name, including those that are put by."""
    tables = [sys.modules.copy(), *(scope.modules for scope in _scopes.values())]
    return [named for table in tables for named in table.items()]


def _switch(role: str, scope: _Scope) -> None:
    if _scopes:
        put_by = {name.partition(".")[0] for name in scope.modules}
        next(reversed(_scopes.values())).leave(scope.names | put_by)
    _scopes.pop(role, None)
    _scopes[role] = scope
    scope.enter()


def _namespaces_among(names: set[str]) -> set[str]:
    """Those that are loaded as packages with no __init__.py, which hold another role's modules."""
    return {
        name for name in names & sys.modules.keys() if not vars(sys.modules[name]).get("__file__")
    }


def _folder_of(role: str) -> Path:
    return Path(f"{role}.files").absolute()


def _places(module: object) -> list[object]:
    """Its file, or the folders of a namespace package. A lazy module is not woken."""
    attributes = getattr(module, "__dict__", {})
    file = attributes.get("__file__")
    return [file] if file else list(attributes.get("__path__") or ())


def _write(path: Path, data: bytes) -> Path:
    """One that is there from the last attempt is left alone, or ninja would build it again."""
    if path.is_symlink() or not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(data)
    return path


def _from_file(name: str, path: Path) -> ModuleType:
    spec = util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
