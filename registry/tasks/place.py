"""Where a registry is: a Git work tree, a bare repository, or a plain folder."""

import tempfile
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from registry.adapters import files
from registry.adapters.git.repository import Repository
from registry.adapters.records import Records
from registry.adapters.tree import FolderTree, Tree
from registry.format import manifest, paths
from registry.format.errors import CannotRun
from registry.rules.records.completeness import Caution


@dataclass(frozen=True)
class Place:
    root: Path
    repository: Repository | None
    jobs: int = 1  # how many processes work on it may use
    cautions: tuple[Caution, ...] = ()  # how a copy may fall short of its remote

    @classmethod
    def find(cls, start: Path, jobs: int = 1) -> "Place":
        """The registry at `start` or above it, but never above a repository's top."""
        if not start.is_dir():
            raise CannotRun(f"{start} is not a folder. Name a registry with -C DIR.")
        start = start.resolve()
        for folder in (start, *start.parents):
            repository = Repository.at(folder)
            if (folder / paths.SETTINGS).exists() or (repository and repository.is_bare):
                return cls(folder, repository, jobs)
            if repository:
                break
        raise CannotRun(
            f"There is no registry at {start}: it has no {paths.SETTINGS}. Name one with "
            "`registry -C DIR COMMAND`, or start one with `registry init DIR`."
        )

    @property
    def is_bare(self) -> bool:
        return bool(self.repository and self.repository.is_bare)

    def git(self, purpose: str) -> Repository:
        if self.repository is None:
            raise CannotRun(
                f"{purpose} needs Git history, and {self.root} is a plain folder. Use a clone."
            )
        return self.repository

    def work_tree(self) -> Tree:
        if self.is_bare:
            raise CannotRun(f"{self.root} is a bare repository. Run this in a clone of it.")
        return self.repository.work_tree() if self.repository else FolderTree(self.root)

    def records(self, revision: str | None = None, *, reference: bool = False) -> Records:
        """Those of a commit if one is named or there is no work tree; else the work tree's."""
        if revision is None and not self.is_bare:
            tree = self.work_tree()
        else:
            self.git("--rev")
            tree = self.tree_of(self.commit(revision), reference=reference)
        records = Records(tree, manifest.read_reference if reference else manifest.read)
        records.require_format()
        return records

    def tree_of(self, commit: str, *, reference: bool = False) -> Tree:
        if not reference:
            return self.git("That").tree(commit)
        from registry.adapters.git.reference import DulwichTree

        return DulwichTree(self.git("That"), commit)

    def commit(self, revision: str | None = None) -> str:
        repository = self.git("That")
        return (revision is None and repository.head()) or repository.resolve(revision or "HEAD")

    def lock(self, name: str) -> Path:
        if self.repository:
            return self.repository.common_folder / "registry" / f"{name}.lock"
        return Path(tempfile.gettempdir()) / f"kernel-registry-{self._id}-{name}.lock"

    def signed_here(self) -> set[str]:
        """The attestations that this user made on this copy."""
        ledger = self._ledger()
        return set(ledger.read_text().split()) if ledger and ledger.exists() else set()

    def remember_signing(self, attestation: str) -> None:
        if ledger := self._ledger():
            with ledger.open("a") as file:
                file.write(f"{attestation}\n")

    def _ledger(self) -> Path | None:
        """Outside the registry, so that no bundle and no commit can bring one along."""
        state = files.user_folder("state")
        return state / f"signed-in-{self._id}.txt" if state else None

    @property
    def _id(self) -> str:
        return sha256(bytes(self.root)).hexdigest()[:16]
