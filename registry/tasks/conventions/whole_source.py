"""All the code that a user's file runs: its local modules, named files and installed packages.

Imports are read from the syntax, wherever they stand. A module that is loaded by a computed name
must be given with --include.
"""

import ast
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun
from registry.format.paths import MAX_ARTIFACT
from registry.rules.records.source_files import MAX_SOURCE, SourceFile, as_text
from registry.runner.contract.source_tree import MAX_FILES, SourceTree
from registry.tasks.users_code import read_source

_IN_THE_ENVIRONMENT = {"torch", "triton", "__main__", *sys.stdlib_module_names}
# For each module that a Python can find: its distributions' versions; or else where it lies.
_ASK = """
import importlib.metadata as m, importlib.util as u, json, sys
owners, found = m.packages_distributions(), {}
for name in sys.argv[1:]:
    if spec := u.find_spec(name):
        place = spec.origin or next(iter(spec.submodule_search_locations), "")
        held = [m.distribution(owner) for owner in owners.get(name, ())]
        inside = [d for d in held if place.startswith(str(d.locate_file(name)))]
        there = [d for d in inside if "-packages" in place or d.read_text("RECORD")]
        found[name] = {d.name: d.version for d in there} or place
print(json.dumps(found))
"""


@dataclass(frozen=True)
class Gathering:
    python: str  # whose packages are meant
    includes: Sequence[Path] = ()
    is_stored: bool = True  # a try may use a module from anywhere
    is_a_sample: bool = False  # which a model wrote, so that even an empty file is a result
    warn: Callable[[str], None] = lambda message: None


def whole_source(
    path: Path, licence: str | None, how: Gathering, *, pins_packages: bool
) -> SourceFile:
    """The file itself, with the digest that it has alone, unless it needs more."""
    path = path / "__init__.py" if (path / "__init__.py").is_file() else path
    alone = read_source(path, licence, may_be_empty=how.is_a_sample)
    entry = Path(os.path.abspath(path))  # noqa: PTH100 (links stay)
    root = entry.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    texts, imported = _gathered(entry, alone.data.decode(), root, how)
    tree = SourceTree(entry.relative_to(root).as_posix(), texts)
    packages = _packages(imported, tree, path, how)
    if len(texts) == 1 and not (packages and pins_packages):
        return alone
    tree = replace(tree, packages=packages if pins_packages else {})
    try:
        data = tree.to_bytes()
    except ValueError as error:
        raise BadInput(
            f"{path} cannot be pinned: {error}. Rename that, or use fewer files."
        ) from error
    if len(data) > MAX_ARTIFACT:
        raise BadInput(f"{path} and its files are over the limit of {MAX_ARTIFACT >> 20} MiB.")
    name = entry.parent.name if entry.name == "__init__.py" else entry.name
    return replace(alone, name=name, data=data, as_saved=None, folder=Path(os.path.relpath(root)))


def from_text(
    name: str, text: str, licence: str | None, how: Gathering, *, pins_packages: bool
) -> SourceFile:
    """Code that is in no file, and so has no modules of its own. It gets a file's digest."""
    if len(data := text.encode(errors="replace")) > MAX_SOURCE:
        raise BadInput(f"{name} is over the limit of {MAX_SOURCE >> 20} MiB. Shorten it.")
    alone = SourceFile(name, as_text(data, name).encode() or b"\n", licence, data)
    if alone.tree:
        raise BadInput(f"{name} is a list of files in JSON, and no Python. Give the source itself.")
    if not (pins_packages and how.is_stored):
        return alone
    tree = SourceTree("candidate.py", {"candidate.py": alone.data.decode()})
    pinned = with_packages(replace(alone, data=tree.to_bytes(), as_saved=None), Path(name), how)
    return pinned if pinned.tree and pinned.tree.packages else alone


def imported_by(path: Path) -> set[Path]:
    """The files in its folder, or below, that it imports."""
    text = files.read(path, MAX_SOURCE).decode(errors="replace")
    named = (
        (module, folder)
        for module, folders in _imports(path, text, [path.parent])
        for folder in folders
    )
    return {file for module, folder in named for file in _files_of(module, folder)} - {path}


def with_packages(code: SourceFile, path: Path, how: Gathering) -> SourceFile:
    """Pins the installed packages of code that came from `path` with all its files."""
    assert code.tree
    imported = {
        module.partition(".")[0]
        for name, text in code.tree.files.items()
        if name.endswith(".py")
        for module, folders in _imports(Path(name), text, roots=[path])
        if folders == [path]  # it is not relative
    }
    packages = _packages(imported, code.tree, path, how)
    return replace(code, data=replace(code.tree, packages=packages).to_bytes())


def _gathered(
    entry: Path, text: str, root: Path, how: Gathering
) -> tuple[dict[str, str], set[str]]:
    """Each file's text by its path, and the top-level names that they import."""
    texts, imported = dict[str, str](), set[str]()
    pending = [*(Path(os.path.abspath(path)) for path in how.includes), entry]  # noqa: PTH100
    while pending and len(texts) <= MAX_FILES:
        file = pending.pop()
        if not file.is_relative_to(root):
            raise BadInput(f"{file} is outside the kernel's folder, {root}. Copy it into that.")
        if (name := file.relative_to(root).as_posix()) in texts:
            continue
        texts[name] = text if file == entry else _text_of(file, root, how)
        if file.suffix == ".py":
            parents = (root / parent / "__init__.py" for parent in Path(name).parents[:-1])
            pending += filter(Path.is_file, parents)
            for module, folders in _imports(file, texts[name], [entry.parent, root]):
                local = next(filter(None, (_files_of(module, folder) for folder in folders)), [])
                pending += local
                if module.endswith("*"):
                    pending += _exported(module, folders, root, how)
                imported |= set() if len(folders) < 2 else {module.partition(".")[0]}
    return texts, imported


def _text_of(file: Path, root: Path, how: Gathering) -> str:
    steps = (step for step in (file, *file.parents) if step.is_relative_to(root) and step != root)
    if how.is_stored and (link := next(filter(Path.is_symlink, steps), None)):
        raise BadInput(f"{link} is a symbolic link. Put the file itself there.")
    return as_text(files.read(file, MAX_SOURCE), str(file))


def _imports(file: Path, text: str, roots: list[Path]) -> Iterator[tuple[str, list[Path]]]:
    """Each dotted name that may be a module, with the folders to look for it in."""
    for node in _nodes(text):
        if isinstance(node, ast.Import):
            yield from ((alias.name, roots) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folders = list(file.parents[node.level - 1 : node.level]) if node.level else roots
            yield from (
                (".".join(filter(None, [node.module, a.name])), folders) for a in node.names
            )


def _exported(star: str, folders: list[Path], root: Path, how: Gathering) -> Iterator[Path]:
    """The modules that a package's `__all__` names, which `from package import *` runs."""
    places = (folder.joinpath(*star.split(".")[:-1], "__init__.py") for folder in folders)
    if (package := next(filter(Path.is_file, places), None)) is None:
        return
    for node in _nodes(_text_of(package, root, how)):
        match node:
            case (
                ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items))
                | ast.AnnAssign(ast.Name("__all__"), _, ast.List(items) | ast.Tuple(items))
                | ast.AugAssign(ast.Name("__all__"), _, ast.List(items) | ast.Tuple(items))
            ):
                names = (str(item.value) for item in items if isinstance(item, ast.Constant))
                for name in filter(str.isidentifier, names):
                    yield from _files_of(name, package.parent)


def _nodes(text: str) -> list[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # an attempt reports that, as a compile error


def _files_of(module: str, folder: Path) -> list[Path]:
    """Those that importing it would run, as far as its name leads."""
    imported = []
    for part in module.split("."):
        folder /= part
        if (package := folder / "__init__.py").is_file():
            imported.append(package)
        elif (plain := folder.with_name(f"{part}.py")).is_file():
            return [*imported, plain]
    return imported


def _packages(imported: set[str], own: SourceTree, path: Path, how: Gathering) -> dict[str, str]:
    modules = imported - own.regular_names - _IN_THE_ENVIRONMENT
    # A folder with no __init__.py is what is imported only if no installed package has its name.
    folders = own.top_level_names - own.regular_names
    installed = (
        _ask(how.python, tuple(sorted(modules)), os.environ.get("PYTHONPATH"))
        if modules and how.is_stored
        else {}
    )
    if how.is_stored and (absent := ", ".join(sorted(modules - installed.keys() - folders))):
        how.warn(f"{path} imports {absent}, which {how.python} lacks, so no version is pinned.")
    versions: dict[str, str] = {}
    for module, origin in installed.items():
        if not isinstance(origin, str):
            versions |= origin
        elif module not in folders:
            raise BadInput(
                f"{path} imports {module} from {origin}, which is outside its folder and is no "
                "installed package, so it cannot be pinned. Copy it beside the kernel."
            )
    return versions


@cache
def _ask(
    python: str, modules: tuple[str, ...], search_path: str | None
) -> dict[str, dict[str, str] | str]:
    """`search_path` is the one that the Python will inherit."""
    try:
        done = subprocess.run(
            [python, "-c", f"import sys; del sys.path[0]\n{_ASK}", *modules],
            capture_output=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise CannotRun(f"Cannot ask {python} for its packages. Check --python.") from error
    return dict(json.loads(done.stdout.splitlines()[-1]))
