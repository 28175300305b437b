"""Reads a problem or a kernel from the user's own file."""

from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput
from registry.rules.source_files import MAX_SOURCE, SourceFile, as_text


def read_source(path: Path, licence: str | None = None) -> SourceFile:
    """As UTF-8 with Unix line endings, so that one program has one digest however it was saved."""
    data = files.read(path, MAX_SOURCE)
    text = as_text(data, str(path))
    if not text.strip():
        raise BadInput(f"{path} is empty. Give a Python file.")
    return SourceFile(path.name, text.encode(), licence, data, path.parent)
