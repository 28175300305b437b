"""Commits and refs. Only `first_commit` touches an index or a checked-out branch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, Option

from registry.adapters.git.repository import GIT_ERRORS, Repository
from registry.format.errors import CannotRun

# A submission is acknowledged once its ref is written, so that write must survive a power cut.
pygit2.option(Option.ENABLE_FSYNC_GITDIR, True)


def create(folder: Path) -> Repository:
    with writing(folder):
        pygit2.init_repository(str(folder), initial_head="main")
    return Repository(folder)


def first_commit(repository: Repository, paths: Iterable[str], message: str) -> None:
    """Commits these files of the work tree and no others, whatever else is staged."""
    files = {path: (repository.path / path).read_bytes() for path in paths}
    made = commit(repository, None, files, message)
    with writing(repository.path):
        for path in files:
            repository.raw.index.add(path)
        repository.raw.index.write()
        branch = repository.raw.lookup_reference("HEAD").target
        repository.raw.create_reference(str(branch), made)


def commit(
    repository: Repository,
    parent: str | None,
    files: Mapping[str, bytes | None],
    message: str,
    *,
    as_user: bool = True,
) -> str:
    """A commit that no ref names yet. A file whose content is None is removed."""
    raw = repository.raw
    with writing(repository.path):
        tree = _edited(raw, repository.commit(parent).tree if parent else None, files)
        author = pygit2.Signature("kernel-registry", "kernel-registry@localhost")
        if as_user and repository.setting("user.name") and repository.setting("user.email"):
            author = raw.default_signature
        parents = [pygit2.Oid(hex=parent)] if parent else []
        return str(raw.create_commit(None, author, author, message, tree, parents))


def set_ref(repository: Repository, name: str, target: str) -> None:
    """The caller must hold the lock that guards this ref: a lock file left on it is then stale."""
    with writing(repository.path):
        (repository.common_folder / f"{name}.lock").unlink(missing_ok=True)
        repository.raw.create_reference(name, target, force=True)


def _edited(
    raw: pygit2.Repository, tree: pygit2.Tree | None, files: Mapping[str, bytes | None]
) -> pygit2.Oid:
    builder = raw.TreeBuilder() if tree is None else raw.TreeBuilder(tree)
    folders: dict[str, dict[str, bytes | None]] = defaultdict(dict)
    for path, data in files.items():
        name, slash, rest = path.partition("/")
        if slash:
            folders[name][rest] = data
        elif data is not None:
            builder.insert(name, raw.create_blob(data), FileMode.BLOB)
        elif builder.get(name) is not None:
            builder.remove(name)
    for name, inside in folders.items():
        before = tree[name].peel(pygit2.Tree) if tree is not None and name in tree else None
        after = _edited(raw, before, inside)
        if len(raw[after].peel(pygit2.Tree)):
            builder.insert(name, after, FileMode.TREE)
        elif before is not None:
            builder.remove(name)
    return builder.write()


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except GIT_ERRORS as error:
        raise CannotRun(
            f"Git cannot write to {folder}: {error}. Check its permissions and free space."
        ) from error
