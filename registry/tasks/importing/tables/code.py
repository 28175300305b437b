"""The problems and kernels that a table's cells hold or name."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, urljoin

from registry.format.errors import BadInput
from registry.format.manifest import Manifest
from registry.format.saved.rows import Row, Rows
from registry.format.text import shorten
from registry.rules.gate.secrets import refuse_secrets
from registry.rules.records.code_terms import address_of_a_cell
from registry.rules.records.source_files import MAX_SOURCE, SourceFile, as_text
from registry.rules.sources.kernelbench import manifests as kernelbench
from registry.rules.sources.kernelbench.names import CANDIDATE
from registry.rules.sources.tables import manifests
from registry.tasks.conventions.interface import Known
from registry.tasks.conventions.kernelbench import as_stored
from registry.tasks.users_code import read_source


@dataclass(frozen=True)
class Code:
    source: SourceFile
    address: str | None  # where it is published; with none, it is stored


@dataclass(frozen=True)
class Problem:
    operation: Manifest
    workload: Manifest
    source: SourceFile | None = None  # None if it is known only by name
    why_not_runnable: str | None = None


@dataclass
class Codes:
    """It reads each piece of code once, and keeps those that are to be stored."""

    table: Rows
    folder: Path
    pin: str | None  # the table's own address
    licence: str | None
    known: Known
    to_store: dict[str, bytes] = field(default_factory=dict)
    _problems: dict[str, Problem] = field(default_factory=dict)

    def problem(self, row: Row, heading: str | None, name: str, axes: dict[str, int]) -> Problem:
        """`name` stands in where the cell is code, or is empty."""
        code = self._code(row, heading, f"{name}.py") if heading else None
        if code is None:
            return Problem(*manifests.problem(row.cells.get(heading or "", name).strip(), axes))
        if code.source.digest not in self._problems:
            self._problems[code.source.digest] = self._read(code, name, axes)
        return self._problems[code.source.digest]

    def kernel(self, row: Row, heading: str | None, problem: Problem, name: str) -> Manifest:
        """One with no code is told from others by its name."""
        operation = problem.operation.digest
        if (code := self._code(row, heading, "candidate.py") if heading else None) is None:
            return named_kernel(operation, row.cells.get(heading or "", name).strip())
        self._keep(code)
        made = kernelbench.implementation(
            operation, CANDIDATE, replace(code.source, licence=self.licence)
        )
        links = {"sourceRefs": [{"url": code.address}]} if code.address else {}
        return replace(made, metadata=made.metadata | links)

    def _read(self, code: Code, name: str, axes: dict[str, int]) -> Problem:
        if stored := as_stored(self.known, code.source):
            return Problem(stored[1], stored[2], stored[0])
        uri = code.address or f"urn:{code.source.digest}/{quote(code.source.name)}"
        try:
            operation, workload = kernelbench.problem_manifests(code.source, uri, None)
        except BadInput as error:
            return Problem(*manifests.problem(name, axes), why_not_runnable=str(error))
        self._keep(code)
        return Problem(operation, workload, code.source)

    def _keep(self, code: Code) -> None:
        if not code.address and code.source.digest not in self.to_store:
            refuse_secrets(code.source)
            self.to_store[code.source.digest] = code.source.data

    def _code(self, row: Row, heading: str, file_name: str) -> Code | None:
        """None if the cell is only a name."""
        cell = row.cells.get(heading, "")
        if "\n" in cell.strip() or re.match(r"\s*(import|from|class|def) ", cell):
            where = f"{self.table.name}, {row.place}, {heading}"
            if len(data := cell.encode(errors="replace")) > MAX_SOURCE:
                raise BadInput(f"{where} is over the limit of {MAX_SOURCE >> 20} MiB. Shorten it.")
            source = SourceFile(shorten(file_name, 200), as_text(data, where).encode())
            return Code(
                source, self.pin and address_of_a_cell(self.pin, row.number, heading, source.name)
            )
        if not (named := cell.strip().replace("\\", "/")).endswith(".py"):
            return None
        # A table is often someone else's, and what it names is published.
        path = self.folder / named
        is_a_path = "\0" not in named and len(named.encode(errors="replace")) < 256
        if not (
            is_a_path and path.is_file() and path.resolve().is_relative_to(self.folder.resolve())
        ):
            raise self.table.error(
                row, heading, "is no file in or below the table's folder. Put it there"
            )
        return Code(
            read_source(path, may_be_empty=True), self.pin and urljoin(self.pin, quote(named))
        )


def named_kernel(operation: str, name: str) -> Manifest:
    return kernelbench.implementation(operation, "named_in_a_table", None, shorten(name, 100))
