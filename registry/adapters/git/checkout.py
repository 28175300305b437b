"""A work tree that holds only records/, so that no other file of a stranger's reaches the disk.

The caller holds the locks that keep other writers out. A lock file of Git's is then stale.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from registry.adapters import files
from registry.adapters.git import write as git_write
from registry.adapters.git.remote import UPSTREAM
from registry.adapters.git.repository import MAIN, ONLY_RECORDS, Repository
from registry.format import paths

_SETTINGS = {ONLY_RECORDS: "true", "core.autocrlf": "false"}


def create(folder: Path, settings: Mapping[str, str]) -> Repository:
    repository = git_write.create(folder)
    with git_write.writing(folder):
        for name, value in {**_SETTINGS, **settings}.items():
            repository.raw.config[name] = value
    # These outrank the user's own rules, which might hide a record or convert its line ends.
    files.write(folder / ".git/info/attributes", b"* -text -filter -ident\n")
    files.write(folder / ".git/info/exclude", b"!/records/\n!/records/**\n")
    return Repository(folder)


def clear_killed_fetch(repository: Repository) -> None:
    for name in (UPSTREAM, "FETCH_HEAD"):
        (repository.common_folder / f"{name}.lock").unlink(missing_ok=True)


def move(repository: Repository, commit: str, changed: Collection[str]) -> None:
    """Makes these paths as `commit` has them, which must be verified, and then moves main to it.

    Each file appears whole, after all that it refers to. After a kill, call it again.
    """
    tree, root = repository.tree(commit), repository.path
    (repository.common_folder / "index.lock").unlink(missing_ok=True)
    gone = []
    with git_write.writing(root):
        index = repository.raw.index
        for path in sorted(changed, key=paths.write_order):
            if (data := tree.read(path, paths.MAX_ARTIFACT)) is None:
                gone.append(path)
            else:
                files.write(root / path, data, durable=False, via=repository.common_folder)
                index.add(path)
        for path in gone:
            (root / path).unlink(missing_ok=True)
            if path in index:
                index.remove(path)
        index.write()
    git_write.set_ref(repository, MAIN, commit)
