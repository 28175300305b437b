"""Reads a problem or a kernel from the user's own file."""

from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput
from registry.rules.records.source_files import MAX_SOURCE, SourceFile, as_text


def read_source(
    path: Path, licence: str | None = None, *, may_be_empty: bool = False
) -> SourceFile:
    """Reads it as UTF-8 with Unix line endings, so that one program has one digest.

    A record cannot pin no bytes, so an empty file is one empty line.
    """
    data = files.read(path, MAX_SOURCE)
    text = as_text(data, str(path))
    if not (text.strip() or may_be_empty):
        raise BadInput(f"{path} is empty. Give a Python file.")
    return SourceFile(path.name, text.encode() or b"\n", licence, data, path.parent)
