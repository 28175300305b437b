"""Reads the user's FlashInfer-Trace files, for an import and for a sweep alike."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from registry.adapters import files, safetensors
from registry.format.errors import BadInput, Invalid
from registry.format.saved.documents import read_json
from registry.format.text import decode
from registry.rules.sources.flashinfer.documents import Document
from registry.rules.sources.flashinfer.workloads import FindTensor

MAX_LINES_FILE = 512 << 20  # traces hold their logs
_LFS_POINTER = b"version https://git-lfs"


def object_in(path: Path) -> Document:
    return Document.of(read_json(files.read(path), str(path)), str(path))


def lines_in(path: Path) -> Iterator[tuple[str, str]]:
    """Each line of a JSON Lines file: where it is, and its text."""
    lines = decode(files.read(path, MAX_LINES_FILE), str(path)).split("\n")
    return ((f"{path}, line {n}", line) for n, line in enumerate(lines, 1) if line.strip())


def object_on(origin: str, line: str) -> Document:
    try:
        document = Document.of(read_json(line.encode(), origin, strict=False), origin)
    except Invalid as error:
        problem = error.findings[0].message.replace("Line 1, column", "Column")
        raise BadInput(f"{origin}: {problem} Give one whole JSON object on each line.") from error
    document.checked("line")
    return document


def workload_on(line: Document) -> Document:
    """FlashInfer-Bench wraps it in a trace, and SOL-ExecBench writes it bare."""
    return line.inside("workload") if "workload" in line.values else line


def tensors_near(file: Path) -> FindTensor:
    """A workload names a path from its data set's top, which is its own folder or one above."""

    def find(path: str, key: str, dtype: str, shape: list[int]) -> bytes | None:
        relative = PurePosixPath(path)
        if relative.is_absolute() or ".." in relative.parts or not path.isprintable():
            raise BadInput("Give a path from the top of the data set, with no `..` in it.")
        for folder in file.absolute().parents:
            try:
                start = files.start_of(folder / relative)
            except OSError as error:
                raise BadInput(f"Cannot read it: {error.strerror}. Check the path.") from error
            if start and not start.startswith(_LFS_POINTER):
                return safetensors.tensor_in(folder / relative, key, dtype, shape)
        return None

    return find
