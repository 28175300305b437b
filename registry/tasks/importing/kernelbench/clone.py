"""A copy of KernelBench, at one commit: a checkout, a bare clone, or a download with no history."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from registry.adapters.git.repository import Repository
from registry.adapters.tree import FolderTree, Tree
from registry.format.errors import BadInput, CannotRun
from registry.format.instants import instant
from registry.format.manifest import Manifest
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import manifests
from registry.rules.sources.kernelbench.names import LICENCE, REPOSITORY, problem_path
from registry.rules.sources.kernelbench.returned import require_all_read


@dataclass(frozen=True)
class KnownProblem:
    code: SourceFile
    operation: Manifest
    workload: Manifest


@dataclass
class KernelBench:
    tree: Tree
    commit: str
    repository: Repository | None
    _problems: dict[str, KnownProblem] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path, revision: str | None) -> "KernelBench":
        if repository := Repository.at(folder):
            commit = (not revision and repository.head()) or repository.resolve(revision or "HEAD")
            clone = cls(repository.tree(commit), commit, repository)
        elif not (folder / "KernelBench").is_dir():
            raise BadInput(f"{folder} is not a copy of KernelBench. Clone {REPOSITORY}.")
        elif revision and re.fullmatch("[0-9a-f]{40}", revision):
            clone = cls(FolderTree(folder, file_modes=False), revision, None)
        else:
            raise CannotRun(f"{folder} has no Git history. Give its commit, whole, with --rev.")
        if not clone.tree.entries("KernelBench"):
            raise BadInput(f"{folder} has no KernelBench folder at {clone.commit}. Check the path.")
        return clone

    @property
    def date(self) -> str | None:
        return instant(self.repository.date_of(self.commit)) if self.repository else None

    def file_names(self, level: int) -> list[str]:
        return [e.path.rpartition("/")[2] for e in self.tree.entries(f"KernelBench/level{level}")]

    def problem(self, level: int, file_name: str) -> KnownProblem:
        path = problem_path(level, file_name)
        if path not in self._problems:
            data = self.tree.read(path) if re.fullmatch(r"[^/\\\0]+\.py", file_name) else None
            if not data:
                raise BadInput(f"there is no problem file of that name at {self.commit[:7]}")
            code = SourceFile(file_name, data, LICENCE)
            require_all_read(code)
            uri = manifests.problem_uri(self.commit, path)
            self._problems[path] = KnownProblem(
                code, *manifests.problem_manifests(code, uri, level)
            )
        return self._problems[path]
