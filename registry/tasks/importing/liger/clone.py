"""A clone of Liger-Kernel at one commit, with its history."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from registry.adapters import files
from registry.adapters.git.repository import Repository
from registry.format.errors import BadInput, CannotRun
from registry.format.saved.documents import MAX_INPUT
from registry.format.text import decode
from registry.rules.sources.liger.names import DATA_FILE, DATA_FOLDER, LICENCE, REPOSITORY
from registry.rules.sources.liger.rows import Row
from registry.tasks.importing.liger.sheet import Sheet, read_sheet


@dataclass(frozen=True)
class Liger:
    repository: Repository
    commit: str

    @classmethod
    def open(cls, folder: Path, revision: str | None) -> "Liger":
        repository = Repository.at(folder)
        if repository is None:
            raise CannotRun(f"{folder} is not the top folder of a Git clone. Clone {REPOSITORY}.")
        commit = (not revision and repository.head()) or repository.resolve(revision or "HEAD")
        if repository.tree(commit).entry(DATA_FILE) is None:
            raise BadInput(f"{folder} has no {DATA_FILE} at {commit[:7]}. Clone {REPOSITORY}.")
        return cls(repository, commit)

    def sheet(self, path: str = DATA_FILE) -> Sheet:
        return read_sheet(self._read(self.commit, path), path)

    def data_files(self) -> list[str]:
        entries = self.repository.tree(self.commit).entries(DATA_FOLDER)
        return [entry.path for entry in entries if entry.path.endswith(".csv")]

    def has(self, commit: str, path: str) -> bool:
        return self.repository.tree(commit).entry(path) is not None

    def has_uncommitted_rows(self) -> bool:
        file = self.repository.path / DATA_FILE
        if self.commit != self.repository.head() or not file.is_file():
            return False
        return files.read(file).splitlines() != self._read(self.commit, DATA_FILE).splitlines()

    def notice(self) -> str:
        """The licence asks that its whole text go with any copy."""
        text = " ".join(decode(self._read(self.commit, "LICENSE"), "LICENSE").split())
        if not text.upper().startswith("BSD 2-CLAUSE"):
            raise BadInput(
                f"{self.repository.path} has no LICENSE that is {LICENCE} at {self.commit[:7]}. "
                f"Import {DATA_FILE} as a file, and state its terms with --publisher and --license."
            )
        return text

    def first_commits(self) -> dict[Row, str]:
        """The first commit that held each row that the file ever had."""
        if self.repository.is_shallow:
            raise CannotRun(
                f"{self.repository.path} is a shallow clone, so it cannot tell which commit first "
                "held a row. Run `git fetch --unshallow`."
            )
        first: dict[Row, str] = {}
        for commit in self._changes():
            name = f"{DATA_FILE} at {commit[:7]}"
            for row in read_sheet(self._read(commit, DATA_FILE), name).rows.values():
                first.setdefault(row, commit)
        return first

    def _changes(self) -> Iterator[str]:
        """The commits that brought a new version of the file, oldest first."""
        seen = set()
        for commit in self.repository.history(self.commit):
            entry = self.repository.tree(commit).entry(DATA_FILE)
            if entry and entry not in seen:
                seen.add(entry)
                yield commit

    def _read(self, commit: str, path: str) -> bytes:
        return self.repository.tree(commit).read(path, MAX_INPUT) or b""
