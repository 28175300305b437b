"""All the code that a user's file runs: its modules, named files, libraries and packages.

A library is a module that Python finds elsewhere and that is no installed package, as after
`pip install -e`. Its files are stored with the user's own.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun
from registry.format.paths import MAX_ARTIFACT
from registry.rules.records.source_files import MAX_SOURCE, SourceFile, as_text
from registry.runner.contract.source_tree import MAX_FILES, SourceTree
from registry.runner.host import packages
from registry.runner.host.packages import COMPILED
from registry.tasks.conventions.imports import Import, computes_imports, imports_in
from registry.tasks.users_code import read_source

_IN_THE_ENVIRONMENT = {"torch", "triton", "__main__", *sys.stdlib_module_names}

Place = dict[str, str] | Path  # of a module: the pins of its packages, or a library's folder


@dataclass(frozen=True)
class Gathering:
    python: str  # whose packages are meant
    includes: Sequence[Path] = ()
    is_stored: bool = True  # a try may use a module from anywhere
    is_a_sample: bool = False  # which a model wrote, so that even an empty file is a result
    warn: Callable[[str], None] = lambda message: None
    first_folder: Path | None = None  # searched before Python's own path
    moved: Callable[[Path], Path] = lambda folder: folder  # where to read a library instead
    # What Python has answered, by the first folder and the module.
    located: dict[tuple[Path | None, str], Place | None] = field(default_factory=dict)

    def locate(self, modules: set[str]) -> dict[str, Place]:
        """Of top-level modules, those that can be found."""
        first = self.first_folder
        if new := sorted(name for name in modules if (first, name) not in self.located):
            answers = _ask(self.python, first, new)
            self.located.update({(first, name): answers.get(name) for name in new})
        return {name: place for name in modules if (place := self.located[first, name])}


@dataclass
class Gathered:
    """Code of several files, as it is collected."""

    how: Gathering
    texts: dict[str, str] = field(default_factory=dict)  # by their paths in the tree
    origins: dict[str, Path] = field(default_factory=dict)  # the same, where they were read
    imported: set[Import] = field(default_factory=set)  # those that are not relative
    packages: dict[str, str] = field(default_factory=dict)

    def add_text(self, name: str, text: str) -> None:
        self.texts[name] = text
        if name.endswith(".py"):
            self.imported |= {one for one in imports_in(Path("/", name), text) if not one.folder}

    def add_files(self, paths: list[Path], root: Path, beside: list[Path]) -> None:
        """Adds them with all that they import. With no folders `beside` them, they are a
        library's."""
        pending = list(paths)
        while pending and len(self.texts) <= MAX_FILES:
            file = pending.pop()
            if not file.is_relative_to(root):
                raise BadInput(f"{file} is outside the kernel's folder, {root}. Copy it into that.")
            if (name := file.relative_to(root).as_posix()) in self.texts:
                continue
            if file.suffix in COMPILED:
                self._refuse_compiled(file)
                continue
            self.origins[name] = file
            self.add_text(name, text := self._text_of(file, root))
            if file.suffix == ".py":
                parents = (root / parent / "__init__.py" for parent in Path(name).parents[:-1])
                pending += filter(Path.is_file, parents)
                pending += (
                    path for one in imports_in(file, text) for path in one.files_under(beside)
                )
                if not beside and file.parent != root and computes_imports(text):
                    pending += file.parent.rglob("[!.]*.py")

    def add_what_is_elsewhere(self, entry: str, whose: object) -> None:
        """Adds the libraries that it imports, and pins the installed packages."""
        own, done = SourceTree(entry, dict(self.texts)), set[Import]()
        # A folder with no __init__.py is what is imported only if no installed package has its
        # name.
        folders = own.top_level_names - own.regular_names
        absent, settled = set[str](), own.regular_names | _IN_THE_ENVIRONMENT
        while pending := {one for one in self.imported - done if one.top not in settled}:
            done |= pending
            places = self.how.locate({one.top for one in pending})
            for one in sorted(pending, key=lambda one: one.name):
                if isinstance(place := places.get(one.top), dict):
                    self.packages |= place
                elif place and one.top not in folders:
                    root = self.how.moved(place)
                    self.add_files(one.files_under([root]), root, beside=[])
                elif one.top not in folders:
                    absent.add(one.top)
        if absent and self.how.is_stored:
            names, python = ", ".join(sorted(absent)), self.how.python
            self.how.warn(
                f"{whose} imports {names}, which {python} lacks, so no version is pinned."
            )

    def to_bytes(self, entry: str, whose: object) -> bytes:
        try:
            data = SourceTree(entry, self.texts, self.packages).to_bytes()
        except ValueError as error:
            raise BadInput(
                f"{whose} cannot be pinned: {error}. Rename that, or use fewer files."
            ) from error
        if len(data) > MAX_ARTIFACT:
            raise BadInput(f"{whose} and its files are over the limit of {MAX_ARTIFACT >> 20} MiB.")
        return data

    def _refuse_compiled(self, file: Path) -> None:
        if self.how.is_stored or self.how.first_folder:
            raise BadInput(
                f"{file} is compiled, and only text is stored. Install its library without -e, so "
                "that it is pinned as a package, and run this from another folder."
            )

    def _text_of(self, file: Path, root: Path) -> str:
        steps = (
            step for step in (file, *file.parents) if step.is_relative_to(root) and step != root
        )
        if self.how.is_stored and (link := next(filter(Path.is_symlink, steps), None)):
            raise BadInput(f"{link} is a symbolic link. Put the file itself there.")
        return as_text(files.read(file, MAX_SOURCE), str(file))


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links stay)


def whole_source(
    path: Path, licence: str | None, how: Gathering, *, pins_packages: bool
) -> SourceFile:
    """The file itself, with the digest that it has alone, unless it needs more."""
    path = path / "__init__.py" if (path / "__init__.py").is_file() else path
    alone = read_source(path, licence, may_be_empty=how.is_a_sample)
    entry = absolute(path)
    root = entry.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    inside, code = entry.relative_to(root).as_posix(), Gathered(how)
    text, beside = alone.data.decode(), [entry.parent, root]
    code.add_text(inside, text)
    parents = filter(
        Path.is_file, (root / one / "__init__.py" for one in Path(inside).parents[:-1])
    )
    local = (file for one in imports_in(entry, text) for file in one.files_under(beside))
    code.add_files([*map(absolute, how.includes), *parents, *local], root, beside)
    if how.is_stored or how.first_folder:
        code.add_what_is_elsewhere(inside, path)
    if not pins_packages:
        code.packages.clear()
    if len(code.texts) == 1 and not code.packages:
        return alone
    data = code.to_bytes(inside, path)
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
    return alone if pinned.tree == tree else pinned


def with_packages(code: SourceFile, path: Path, how: Gathering) -> SourceFile:
    """Pins the libraries and packages of code that came from `path` with all its own files."""
    assert code.tree
    whole = Gathered(how)
    for name, text in code.tree.files.items():
        whole.add_text(name, text)
    if how.is_stored:
        whole.add_what_is_elsewhere(code.tree.entry, path)
    return replace(
        code, data=replace(code.tree, files=whole.texts, packages=whole.packages).to_bytes()
    )


def _ask(python: str, first_folder: Path | None, modules: list[str]) -> dict[str, Place]:
    command = [python, packages.__file__, str(first_folder or ""), *modules]
    try:
        done = subprocess.run(command, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CannotRun(f"Cannot ask {python} for its packages. Check --python.") from error
    answers = json.loads(done.stdout.splitlines()[-1])
    return {name: Path(one) if isinstance(one, str) else one for name, one in answers.items()}
