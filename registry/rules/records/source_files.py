"""A file of code, as records pin it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.text import decode
from registry.rules.records.functions import LibraryFunction
from registry.runner.contract import source_encoding
from registry.runner.contract.source_tree import SourceTree

MAX_SOURCE = 1 << 20


@dataclass(frozen=True)
class SourceFile:
    name: str
    data: bytes
    licence: str | None = None
    as_saved: bytes | None = None  # before its encoding and line endings were made plain
    folder: Path | None = None  # where the user has it
    function: LibraryFunction | None = None  # if it was named so, and not as a file

    @property
    def digest(self) -> str:
        return digest_of(self.data)

    @cached_property
    def tree(self) -> SourceTree | None:
        try:
            return SourceTree.of(self.data)
        except ValueError as error:
            raise BadInput(f"The source {self.name} cannot be used: {error}.") from error

    @property
    def files(self) -> dict[str, bytes]:
        """Each file's bytes by its path, the entry file first."""
        if self.tree is None:
            return {self.name: self.data}
        paths = dict.fromkeys([self.tree.entry, *self.tree.files])
        return {path: self.tree.files[path].encode() for path in paths}

    @property
    def entry(self) -> bytes:
        return next(iter(self.files.values()))


def as_text(source: bytes, name: str) -> str:
    """A file that declares another encoding is refused, since it is stored and shown as UTF-8."""
    text = decode(source, name)
    if declared := source_encoding.misleading(text.encode()):
        raise BadInput(f"{name} declares the encoding {declared}. Remove that line.")
    return text
