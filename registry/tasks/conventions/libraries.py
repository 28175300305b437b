"""A library's function, named as `module:function`, with the files that it loads."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from registry.adapters import files
from registry.adapters.git.repository import Repository
from registry.format.errors import BadInput, CannotRun
from registry.rules.records.functions import LibraryFunction, Revision
from registry.rules.records.source_files import MAX_SOURCE, SourceFile
from registry.tasks.conventions.imports import Import
from registry.tasks.conventions.whole_source import Gathered, Gathering, absolute

_ENTRY = "_timed/__init__.py"  # in a package, so that it hides no module of the library


def in_the_work_tree(function: LibraryFunction, licence: str | None, how: Gathering) -> SourceFile:
    """It is found as Python would find it from the current folder."""
    root = _root_of(function, how := replace(how, first_folder=Path.cwd()))
    code = _gathered(function, root, how)
    repository = _repository_around(root / function.module.partition(".")[0]) if root else None
    revision = _revision(repository, code) if repository else None
    folder = root and Path(os.path.relpath(root))
    return _as_source(replace(function, revision=revision), code, licence, folder)


def at_revision(function: LibraryFunction, revision: str, how: Gathering) -> SourceFile:
    """Reads the commit's files from Git, and leaves the work tree alone."""
    root = _root_of(function, how := replace(how, first_folder=Path.cwd()))
    if not root or not (repository := _repository_around(root / function.module.partition(".")[0])):
        raise CannotRun(
            f"--against needs the Git history of {function.module}, which is in no work tree. Run "
            "this in the library's clone, or install that with `pip install -e`."
        )
    tree, top = repository.tree(repository.resolve(revision)), repository.path
    with tempfile.TemporaryDirectory() as folder:

        def moved(path: Path) -> Path:
            inside = path.parent.resolve() / path.name
            return Path(folder, inside.relative_to(top)) if inside.is_relative_to(top) else path

        includes = [moved(absolute(path)) for path in how.includes]
        for entry in tree.walk(""):
            copy = Path(folder, entry.path)
            if entry.is_file and (copy.suffix == ".py" or copy in includes):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(tree.load(entry, 8 * MAX_SOURCE))
        # A file that Git ignores, such as a generated _version.py, is the same at every revision.
        for path in _gathered(function, root, how).origins.values():
            if moved(path) != path and repository.work_tree().ignores(
                moved(path).relative_to(folder).as_posix()
            ):
                files.write(moved(path), files.read(path), durable=False)
        there = replace(
            how,
            first_folder=moved(root.resolve()),
            moved=moved,
            includes=list(filter(Path.exists, includes)),
        )
        try:
            code = _gathered(function, moved(root.resolve()), there)
        except BadInput as error:
            raise BadInput(f"At {revision}: {error}".replace(folder, str(top))) from error
    return _as_source(function, code, None, Path(f"{revision}:"))


def _root_of(function: LibraryFunction, how: Gathering) -> Path | None:
    """The folder that its top module is in; None if that is an installed package."""
    top = function.module.partition(".")[0]
    if (place := how.locate({top}).get(top)) is None:
        raise BadInput(
            f"{how.python} finds no module {top} from {Path.cwd()}. Run this in the folder that "
            "holds it, or install it, as with `pip install -e .`."
        )
    return place if isinstance(place, Path) else None


def _gathered(function: LibraryFunction, root: Path | None, how: Gathering) -> Gathered:
    if root:
        parts = function.module.split(".")
        own = Import(function.module).files_under([root])[-1:]
        if not own or parts[-1] not in (own[0].name.partition(".")[0], own[0].parent.name):
            raise BadInput(f"{root} has no module {function.module}. Check its name.")
    elif how.includes:
        raise BadInput(f"{function.module} is installed, and is pinned whole. Leave --include out.")
    code, first = Gathered(how), function.symbol.partition(".")[0]
    code.add_text(_ENTRY, f"from {function.module} import {first}\n\nrun = {function.symbol}\n")
    code.add_what_is_elsewhere(_ENTRY, function.name)
    if root:
        code.add_files(list(map(absolute, how.includes)), root, beside=[])
    return code


def _as_source(
    function: LibraryFunction, code: Gathered, licence: str | None, folder: Path | None
) -> SourceFile:
    data = code.to_bytes(_ENTRY, function.name)
    return SourceFile(function.name, data, licence, folder=folder, function=function)


def _repository_around(path: Path) -> Repository | None:
    inside = path.resolve()
    repository = next(filter(None, map(Repository.at, (inside, *inside.parents))), None)
    return repository if repository and not repository.is_bare else None


def _revision(repository: Repository, code: Gathered) -> Revision | None:
    """It is dirty if a tracked file has changed, or one that it loads is not as committed."""
    if (commit := repository.head()) is None:
        return None
    has_changes = any(map(repository.tree(commit).entry, repository.uncommitted()))
    is_dirty = has_changes or not all(map(_is_as_committed, code.origins.values()))
    depth = None if repository.is_shallow else len(repository.history(commit))
    return Revision(commit, f"{repository.date_of(commit):%Y%m%d%H%M%S}", depth, is_dirty)


def _is_as_committed(path: Path) -> bool:
    """In its own repository, which may be a submodule. A generated version file is in none."""
    repository = _repository_around(path := path.resolve())
    if not repository or not (commit := repository.head()):
        return False
    name = path.relative_to(repository.path).as_posix()
    if (committed := repository.tree(commit).read(name, MAX_SOURCE)) is None:
        return repository.work_tree().ignores(name) and "version" in path.name
    return committed.splitlines() == files.read(path).splitlines()
