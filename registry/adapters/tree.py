"""The one interface through which records are read: a folder, a commit, or one over another."""

import os
import stat
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from registry.format.manifest import too_large
from registry.format.paths import MAX_MANIFEST, address_of


class Mode(Enum):
    FILE = "a file"
    FOLDER = "a folder"
    EXECUTABLE = "an executable file"
    SYMLINK = "a symbolic link"
    SUBMODULE = "a submodule"
    SPECIAL = "a special file"


GIT_MODES = {
    0o100644: Mode.FILE,
    0o040000: Mode.FOLDER,
    0o100755: Mode.EXECUTABLE,
    0o120000: Mode.SYMLINK,
    0o160000: Mode.SUBMODULE,
}
SPELLED_MODES = {b"%o" % number: mode for number, mode in GIT_MODES.items()}


class Entry(NamedTuple):
    path: str
    mode: Mode
    handle: Any = None  # whatever its tree needs to load it

    @property
    def is_file(self) -> bool:
        return self.mode in (Mode.FILE, Mode.EXECUTABLE)


class Tree(ABC):
    """Paths are relative to the registry's top folder, with forward slashes."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """What is directly inside; nothing if there is no such folder."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None: ...

    @abstractmethod
    def load(self, entry: Entry, limit: int) -> bytes:
        """Raises Invalid if it is over the limit, and Unreadable if it is damaged."""

    def ignores(self, path: str) -> bool:
        return False

    def read(self, path: str, limit: int = MAX_MANIFEST) -> bytes | None:
        entry = self.entry(path)
        return self.load(entry, limit) if entry and entry.is_file else None

    def walk(self, folder: str) -> Iterator[Entry]:
        """All but the folders. One that stands where a record belongs is given, and not opened."""
        pending = [folder]
        while pending:
            for entry in self.entries(pending.pop()):
                if entry.mode is Mode.FOLDER and not address_of(entry.path):
                    pending.append(entry.path)
                else:
                    yield entry


class FolderTree(Tree):
    """Links are never followed."""

    def __init__(
        self, root: Path, ignores: Callable[[str], bool] | None = None, *, file_modes: bool = True
    ) -> None:
        self.root = root
        self._ignores = ignores
        self._file_modes = file_modes  # Git's core.fileMode: some disks show all as executable

    def entries(self, folder: str) -> list[Entry]:
        try:
            with os.scandir(self.root / folder) as listing:
                return [
                    Entry(f"{folder}/{item.name}", self._mode(item.stat(follow_symlinks=False)))
                    for item in listing
                ]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def entry(self, path: str) -> Entry | None:
        try:
            return Entry(path, self._mode(os.lstat(f"{self.root}/{path}")))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def load(self, entry: Entry, limit: int) -> bytes:
        with open(f"{self.root}/{entry.path}", "rb") as file:  # noqa: PTH123 (Path costs 5 µs)
            if os.fstat(file.fileno()).st_size > limit:
                raise too_large(limit)
            return file.read()

    def ignores(self, path: str) -> bool:
        return bool(self._ignores and self._ignores(path))

    def _mode(self, status: os.stat_result) -> Mode:
        if stat.S_ISREG(status.st_mode):
            executable = self._file_modes and status.st_mode & stat.S_IXUSR
            return Mode.EXECUTABLE if executable else Mode.FILE
        if stat.S_ISDIR(status.st_mode):
            return Mode.FOLDER
        return Mode.SYMLINK if stat.S_ISLNK(status.st_mode) else Mode.SPECIAL


class MemoryTree(Tree):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._children = _children(files)

    def entries(self, folder: str) -> list[Entry]:
        return [entry for path in self._children.get(folder, ()) if (entry := self.entry(path))]

    def entry(self, path: str) -> Entry | None:
        if path in self._files:
            return Entry(path, Mode.FILE)
        return Entry(path, Mode.FOLDER) if path in self._children else None

    def load(self, entry: Entry, limit: int) -> bytes:
        if len(self._files[entry.path]) > limit:
            raise too_large(limit)
        return self._files[entry.path]


class Overlay(Tree):
    """`base`, except that each of `paths` is as `top` has it, or gone if `top` has none."""

    def __init__(self, base: Tree, top: Tree, paths: Collection[str]) -> None:
        self._base, self._top, self._paths = base, top, frozenset(paths)
        self._children = _children(paths)

    def entries(self, folder: str) -> list[Entry]:
        touched = self._children.get(folder, set())
        kept = [entry for entry in self._base.entries(folder) if entry.path not in touched]
        return kept + [entry for path in touched if (entry := self.entry(path))]

    def entry(self, path: str) -> Entry | None:
        on_top = self._top.entry(path) if path in self._paths else None
        if on_top and on_top.mode is not Mode.FOLDER:
            return on_top
        if path in self._children:
            return Entry(path, Mode.FOLDER)
        return None if path in self._paths else self._base.entry(path)

    def load(self, entry: Entry, limit: int) -> bytes:
        if entry.path not in self._paths:
            return self._base.load(entry, limit)
        # What lies on top may be a stranger's, and `read` looks at a size before inflating it.
        return self._top.read(entry.path, limit) or b""


def _children(paths: Collection[str]) -> dict[str, set[str]]:
    children: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        while path and path not in children[folder := path.rpartition("/")[0]]:
            children[folder].add(path)
            path = folder
    return dict(children)
