"""A Git repository, read through pygit2. No pygit2 error leaves this module."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pygit2
from pygit2 import Oid
from pygit2.enums import ObjectType, RepositoryOpenFlag, SortMode

from registry.adapters.tree import GIT_MODES, SPELLED_MODES, Entry, FolderTree, Mode, Tree
from registry.format.errors import CannotRun, RegistryError, Unreadable
from registry.format.findings import Code, Finding
from registry.format.manifest import too_large
from registry.format.paths import MAX_MANIFEST, in_records
from registry.rules.gate.merging import TreeEntry, other_merge_base, tree_entries

_BLOB = int(ObjectType.BLOB)
MAIN = "refs/heads/main"
ONLY_RECORDS = "registry.onlyRecords"  # a setting: nothing else is checked out
GIT_ERRORS = (pygit2.GitError, KeyError, ValueError, OSError)

# A shard of a large registry is a tree of 100 KB, which libgit2 would otherwise parse again for
# each lookup. The cap keeps a long-running process's memory level.
pygit2.settings.cache_object_limit(ObjectType.TREE, 1 << 20)
pygit2.settings.cache_max_size(32 << 20)


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sound_trees: set[Oid] = set()  # those that are known to be well formed
        try:
            self.raw = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
        except GIT_ERRORS as error:
            raise CannotRun(
                f"Git cannot open {path}: {error}. If another user owns it, list it in Git's "
                "safe.directory."
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Repository, (self.path,)

    @classmethod
    def at(cls, folder: Path) -> "Repository | None":
        """The repository whose top, or whose bare folder, this is."""
        bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
        return cls(folder) if bare or (folder / ".git").exists() else None

    @property
    def is_bare(self) -> bool:
        return self.raw.is_bare or self.path.name == ".git"

    @property
    def is_shallow(self) -> bool:
        return (self.common_folder / "shallow").exists()

    @cached_property
    def common_folder(self) -> Path:
        """Where the refs and objects are, also for a linked work tree."""
        own = Path(self.raw.path)
        link = own / "commondir"
        return (own / os.fsdecode(link.read_bytes().strip())).resolve() if link.exists() else own

    @cached_property
    def packs(self) -> Any:
        """Twice as fast as the object database, which also searches the loose objects and takes
        each file's SHA-1 again. A record has its own SHA-256.
        """
        return pygit2.OdbBackendPack(str(self.common_folder / "objects"))

    def setting(self, name: str) -> str | None:
        return self.raw.config[name] if name in self.raw.config else None  # noqa: SIM401

    def ref(self, name: str) -> str | None:
        try:
            return str(self.raw.lookup_reference(name).resolve().target)
        except GIT_ERRORS:
            return None

    def branches_under(self, folder: str) -> list[str]:
        return sorted(name for name in self.raw.branches.local if name.startswith(f"{folder}/"))

    def head(self) -> str | None:
        """A new bare repository's HEAD often names a branch that was never pushed."""
        return self.ref("HEAD") or (self.ref(MAIN) if self.is_bare else None)

    def find(self, revision: str) -> str | None:
        try:
            return str(self.raw.revparse_single(revision).peel(pygit2.Commit).id)
        except GIT_ERRORS:
            return None

    def resolve(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        if revision == "HEAD" and not self.ref("HEAD"):
            raise CannotRun(f"{self.path} has no commit yet. Commit its files first.")
        fix = "Run `git fetch --unshallow`." if self.is_shallow else "Check it, or fetch it."
        raise CannotRun(f"{self.path} has no readable commit {revision!r}. {fix}")

    def tree(self, commit: str) -> "GitTree":
        return GitTree(self, commit)

    def date_of(self, commit: str) -> datetime:
        return datetime.fromtimestamp(self.commit(commit).commit_time, UTC)

    def parents(self, commit: str) -> list[str]:
        """Those that are here: a shallow clone lacks some."""
        return [str(parent) for parent in self.commit(commit).parent_ids if parent in self.raw]

    def commit(self, commit: str) -> pygit2.Commit:
        try:
            return self.raw[commit].peel(pygit2.Commit)
        except GIT_ERRORS as error:
            raise CannotRun(f"Git cannot read commit {commit}: {error}. Run `git fsck`.") from error

    def merge_base(self, one: str, other: str) -> str | None:
        try:
            base = self.raw.merge_base(one, other)
        except GIT_ERRORS as error:
            raise CannotRun(f"Git cannot read the history: {error}. Run `git fsck`.") from error
        if base is None and self.is_shallow:
            raise CannotRun(
                f"This shallow clone cannot relate {one[:12]} to {other[:12]}. "
                "Run `git fetch --unshallow`."
            )
        return str(base) if base else None

    def other_merge_base(self, main: str, head: str, base: str) -> str | None:
        """Besides `base`, which is one. Only a branch with a merge in it costs a walk of main."""
        commit = head
        while commit != base and len(parents := self.parents(commit)) == 1:
            commit = parents[0]
        if base in (commit, main):
            return None
        return other_merge_base(head, self.parents, self._ancestors(main), self._ancestors(base))

    def commits_since(self, base: str, head: str) -> list[str]:
        return sorted(self._ancestors(head, hidden=base))

    def history(self, commit: str) -> list[str]:
        """Lists the commits, oldest first, and each after its parents."""
        order = SortMode.TOPOLOGICAL | SortMode.TIME | SortMode.REVERSE
        try:
            return [str(ancestor.id) for ancestor in self.raw.walk(commit, order)]
        except GIT_ERRORS as error:
            raise CannotRun(f"Git cannot read the history: {error}. Run `git fsck`.") from error

    def _ancestors(self, commit: str, hidden: str | None = None) -> set[str]:
        try:
            walker = self.raw.walk(commit)
            if hidden:
                walker.hide(hidden)
            return {str(ancestor.id) for ancestor in walker}
        except GIT_ERRORS as error:
            raise CannotRun(f"Git cannot read the history: {error}. Run `git fsck`.") from error

    def descends(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or self.merge_base(commit, ancestor) == ancestor

    def work_tree(self) -> FolderTree:
        file_modes = self.setting("core.filemode") != "false"
        return FolderTree(self.path, self._ignores, file_modes=file_modes)

    def _ignores(self, path: str) -> bool:
        try:
            return self.raw.path_is_ignored(path) and path not in self.raw.index
        except GIT_ERRORS:  # a name that is not UTF-8
            return False

    def uncommitted(self) -> set[str]:
        """Paths where the work tree may differ from HEAD."""
        try:
            changed = {path.rstrip("/") for path in self.raw.status()}
        except GIT_ERRORS as error:
            message = f"Git cannot read the work tree: {error}. Try `git status` and `git fsck`."
            raise CannotRun(message) from error
        return set(filter(in_records, changed)) if self.setting(ONLY_RECORDS) else changed

    def unreadable(self, path: str, error: Exception) -> RegistryError:
        names = (entry.name for entry in self.raw.config)
        if any(name.endswith((".promisor", ".partialclone")) for name in names):
            return CannotRun(
                "This is a partial clone, and it lacks some records. Get them with "
                "`git fetch --refetch --no-filter`, or clone again without --filter."
            )
        problem = f"object {error} is missing" if isinstance(error, KeyError) else error
        fix = "Run `git fsck`, and fetch the damaged object again from another clone."
        message = f"Git cannot read {path or 'the top folder'}: {problem}."
        return Unreadable(Finding(Code.UNREADABLE, message, fix))


class GitTree(Tree):
    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository, self.commit = repository, commit
        self._odb = repository.raw.odb
        self._root = repository.commit(commit).tree_id

    def __reduce__(self) -> tuple[Any, ...]:
        return GitTree, (self.repository, self.commit)

    def entries(self, folder: str) -> list[Entry]:
        listed = self.entry(folder)
        return self._inside(listed) if listed and listed.mode is Mode.FOLDER else []

    def entry(self, path: str) -> Entry | None:
        current = Entry("", Mode.FOLDER, self._root)
        for name in path.split("/") if path else ():
            if current.mode is not Mode.FOLDER:
                return None
            try:
                child = self._tree(current)[name]
            except (KeyError, ValueError):
                return None
            inside = f"{current.path}/{name}" if current.path else name
            current = Entry(inside, GIT_MODES[child.filemode], child.id)
        return current

    def load(self, entry: Entry, limit: int = MAX_MANIFEST) -> bytes:
        data: bytes
        try:
            kind, data = self.repository.packs.read(entry.handle)
        except GIT_ERRORS:  # it is loose, in a newer pack, or damaged
            try:
                kind, data = self._odb.read(entry.handle)
            except GIT_ERRORS as error:
                raise self.repository.unreadable(entry.path, error) from error
        if kind != _BLOB:
            raise self.repository.unreadable(entry.path, ValueError("it is not a blob"))
        if len(data) > limit:
            raise too_large(limit)
        return data

    def read(self, path: str, limit: int = MAX_MANIFEST) -> bytes | None:
        entry = self.entry(path)
        if entry is None or not entry.is_file:
            return None
        self.refuse_if_larger(entry, limit)
        return self.load(entry, limit)

    def refuse_if_larger(self, entry: Entry, limit: int) -> None:
        """Checks an object's size without inflating it.

        A whole-registry scan skips this, which would double its reads.
        """
        try:
            size = self._odb.read_header(entry.handle)[1]
        except GIT_ERRORS as error:
            raise self.repository.unreadable(entry.path, error) from error
        if size > limit:
            raise too_large(limit)

    def differences(self, other: "GitTree | None", folder: str = "") -> Iterator[str]:
        """Paths of files that differ. Only subtrees that differ are opened."""
        pending = [(self.entry(folder), other.entry(folder) if other else None)]
        while pending:
            pair = pending.pop()
            mine, theirs = (
                {child.path: child for child in self._inside(side)}
                if side and side.mode is Mode.FOLDER
                else {}
                for side in pair
            )
            for path in sorted({path for path, _ in mine.items() ^ theirs.items()}):
                sides = mine.get(path), theirs.get(path)
                folders = [side.mode is Mode.FOLDER for side in sides if side]
                if any(folders):
                    pending.append(sides)
                if not all(folders):
                    yield path

    def _inside(self, folder: Entry) -> list[Entry]:
        prefix = f"{folder.path}/" if folder.path else ""
        return [
            Entry(prefix + name.decode("utf-8", "surrogateescape"), SPELLED_MODES[mode], Oid(raw))
            for mode, name, raw in self._listed(folder)
        ]

    def _listed(self, folder: Entry) -> list[TreeEntry]:
        """Reads a tree's own bytes, since libgit2 rounds modes and does not check the order."""
        try:
            kind, data = self._odb.read(folder.handle)
            if kind != ObjectType.TREE:
                raise ValueError("it is not a tree")
        except GIT_ERRORS as error:
            raise self.repository.unreadable(folder.path, error) from error
        entries = tree_entries(data, folder.path)
        self.repository.sound_trees.add(folder.handle)
        return entries

    def _tree(self, folder: Entry) -> Any:
        if folder.handle not in self.repository.sound_trees:
            self._listed(folder)
        try:
            return self.repository.raw[folder.handle]
        except GIT_ERRORS as error:
            raise self.repository.unreadable(folder.path, error) from error
