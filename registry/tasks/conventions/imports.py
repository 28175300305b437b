"""Which files some Python code imports, as far as its syntax tells."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from registry.adapters import files
from registry.rules.records.source_files import MAX_SOURCE
from registry.runner.host.packages import COMPILED

_BY_A_COMPUTED_NAME = {"import_module", "__import__", "iter_modules", "walk_packages"}


@dataclass(frozen=True)
class Import:
    name: str  # dotted; its last part may be an attribute of a module, or a star
    folder: Path | None = None  # that a relative one starts from

    @property
    def top(self) -> str:
        return self.name.partition(".")[0]

    def files_under(self, folders: list[Path]) -> list[Path]:
        """Those that it would run, from the first of these folders that has any."""
        searched = [self.folder] if self.folder else folders
        run = next(filter(None, (_files_of(self.name, folder) for folder in searched)), [])
        if self.name.endswith("*"):
            places = (one.joinpath(*self.name.split(".")[:-1], "__init__.py") for one in searched)
            package = next(filter(Path.is_file, places), None)
            return [*run, *(_exported(package) if package else ())]
        return run


def imports_in(file: Path, text: str) -> Iterator[Import]:
    """Wherever they stand, and with `import_module` of a name that is written out."""
    for node in _nodes(text):
        match node:
            case ast.Import(names):
                yield from (Import(alias.name) for alias in names)
            case ast.ImportFrom(module, names, level) if level <= len(file.parents):
                folder = file.parents[level - 1] if level else None
                yield from (Import(".".join(filter(None, [module, a.name])), folder) for a in names)
            case ast.Call(function, [ast.Constant(str(name)), *_]) if _name_of(
                function
            ) == "import_module" and all(map(str.isidentifier, name.split("."))):
                yield Import(name)


def computes_imports(text: str) -> bool:
    """Whether it may load modules that its syntax does not name, as a search for plugins does."""
    calls = (node for node in _nodes(text) if isinstance(node, ast.Call))
    return any(_name_of(call.func) in _BY_A_COMPUTED_NAME for call in calls)


def imported_by(path: Path) -> set[Path]:
    """The files in its folder, or below, that it imports."""
    named = imports_in(path, _text_in(path))
    return {file for one in named for file in one.files_under([path.parent])} - {path}


def _name_of(function: ast.expr) -> str | None:
    return getattr(function, "attr", None) or getattr(function, "id", None)


def _exported(package: Path) -> Iterator[Path]:
    """The modules that its `__all__` names, which `from package import *` runs."""
    for node in _nodes(_text_in(package)):
        match node:
            case (
                ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items))
                | ast.AnnAssign(ast.Name("__all__"), _, ast.List(items) | ast.Tuple(items))
                | ast.AugAssign(ast.Name("__all__"), _, ast.List(items) | ast.Tuple(items))
            ):
                names = (str(item.value) for item in items if isinstance(item, ast.Constant))
                for name in filter(str.isidentifier, names):
                    yield from _files_of(name, package.parent)


def _text_in(path: Path) -> str:
    return files.read(path, MAX_SOURCE).decode("utf-8-sig", errors="replace")


def _nodes(text: str) -> list[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # an attempt reports that, as a compile error


def _files_of(module: str, folder: Path) -> list[Path]:
    """Those that importing it would run, as far as its name leads."""
    imported = []
    for part in module.removesuffix("*").split("."):
        folder /= part
        if not part:
            break
        if (package := folder / "__init__.py").is_file():
            imported.append(package)
            continue
        compiled = (path for path in folder.parent.glob(f"{part}.*") if path.suffix in COMPILED)
        if plain := next(filter(Path.is_file, [folder.with_name(f"{part}.py"), *compiled]), None):
            return [*imported, plain]
    return imported
