"""A commit read through dulwich: the second opinion of `verify --reference`."""

import os
import zlib
from functools import lru_cache
from typing import Any

from dulwich import objects
from dulwich.errors import ApplyDeltaError, ChecksumMismatch, FileFormatException
from dulwich.repo import Repo

from registry.adapters.git.repository import Repository
from registry.adapters.tree import GIT_MODES, Entry, Mode, Tree
from registry.format.manifest import too_large
from registry.rules.gate.merging import tree_entries

_ERRORS = (
    *(KeyError, ValueError, OSError, AssertionError, zlib.error),
    *(ApplyDeltaError, ChecksumMismatch, FileFormatException),
)


class DulwichTree(Tree):
    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository, self._commit = repository, commit
        self._folder = lru_cache(maxsize=64)(self._read_folder)
        self._stores: dict[int, Any] = {}
        self._root = self._object(commit.encode()).tree

    def __reduce__(self) -> tuple[Any, ...]:
        return DulwichTree, (self._repository, self._commit)

    def entries(self, folder: str) -> list[Entry]:
        listed = self.entry(folder)
        if listed is None or listed.mode is not Mode.FOLDER:
            return []
        return list(self._folder(listed).values())

    def entry(self, path: str) -> Entry | None:
        current: Entry | None = Entry("", Mode.FOLDER, self._root)
        for name in path.split("/"):
            current = (
                self._folder(current).get(name) if current and current.mode is Mode.FOLDER else None
            )
        return current

    def _read_folder(self, folder: Entry) -> dict[str, Entry]:
        tree = self._object(folder.handle)
        if not isinstance(tree, objects.Tree):
            raise self._repository.unreadable(folder.path, ValueError("it is not a tree"))
        tree_entries(tree.as_raw_string(), folder.path)  # dulwich would put a bad tree right
        prefix = f"{folder.path}/" if folder.path else ""
        named = ((item.path.decode("utf-8", "surrogateescape"), item) for item in tree.items())
        return {name: Entry(prefix + name, GIT_MODES[item.mode], item.sha) for name, item in named}

    def load(self, entry: Entry, limit: int) -> bytes:
        data: bytes = self._object(entry.handle).as_raw_string()
        if len(data) > limit:
            raise too_large(limit)
        return data

    def _object(self, sha: bytes) -> Any:
        try:
            # dulwich seeks in its pack files, so a forked process must open its own.
            if (process := os.getpid()) not in self._stores:
                self._stores[process] = Repo(self._repository.common_folder).object_store
            return self._stores[process][sha]
        except _ERRORS as error:
            raise self._repository.unreadable(f"object {sha.decode()}", error) from error
