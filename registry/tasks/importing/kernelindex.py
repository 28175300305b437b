"""A KernelIndex catalog export: zstd-compressed JSON Lines of {table, row}."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import zstandard

from registry.format import manifest, strict_json
from registry.format.errors import BadInput, Invalid
from registry.format.kinds import RUNS, Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.tasks.importing.items import ImportedRun, Item, Listed, Skipped
from registry.tasks.writing.notes import correction

MAX_UNPACKED = 2 << 30
MAX_LINE = 4 << 20
_ZSTD = b"\x28\xb5\x2f\xfd"
# Each table that holds manifests, and the column with the digest that was published for them.
_DIGESTS = {
    "projects": None,
    "operations": "semanticDigest",
    "workloads": "workloadDigest",
    "implementations": "implementationDigest",
    "benchmark_runs": "runDigest",
    "model_revisions": "modelDigest",
    "serving_stack_revisions": "stackDigest",
    "serving_configurations": "configurationDigest",
    "serving_workloads": "workloadDigest",
    "serving_runs": "runDigest",
}
# The column that leads from a row towards its project.
_TOWARDS_PROJECT = ("implementationId", "configurationId", "stackRevisionId", "projectId")


@dataclass(frozen=True, slots=True)
class _Row:
    """The little that is kept of a row once its manifests are staged."""

    digest: str
    kind: Kind
    name: str | None
    parent: str | None
    source: str | None
    date: str | None
    supersedes: str | None
    retracted: tuple[str, str] | None


def catalog(path: Path, limit: int = MAX_UNPACKED) -> Iterator[Item]:
    """All or nothing: an export with one wrong digest is not to be trusted with the rest."""
    rows: dict[str, _Row] = {}
    sources: dict[str, Json] = {}
    for number, line in _lines(path, limit):
        try:
            table, row = _parse(line)
            if table == "sources":
                sources[row["id"]] = _source(row)
            elif table in _DIGESTS:
                main, *parts = _manifests(row, _DIGESTS[table])
                rows[row["id"]] = _summary(row, main)
                yield from [ImportedRun(main, parts)] if main.kind in RUNS else [main, *parts]
        except Invalid as error:
            raise error.at(f"{path}, line {number}") from error
        except BadInput as error:
            raise BadInput(f"{path}, line {number}: {error}") from error
        except (KeyError, TypeError, AttributeError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else "it is malformed"
            raise BadInput(f"{path}, line {number}: {problem}. Export it again.") from error
    if not rows:
        raise BadInput(f"{path} holds no manifest. Give a KernelIndex catalog export.")
    yield from _listed(rows, sources, str(path))
    try:
        yield from _corrections(rows)
    except Invalid as error:
        raise error.at(str(path)) from error


def _lines(path: Path, limit: int) -> Iterator[tuple[int, bytes]]:
    try:
        with path.open("rb") as file:
            stream: IO[bytes] = (
                io.BufferedReader(_Unpacked(file)) if file.peek(4)[:4] == _ZSTD else file
            )
            number = size = 0
            while line := stream.readline(MAX_LINE + 1):
                number, size = number + 1, size + len(line)
                if size > limit:
                    raise BadInput(f"{path} unpacks to over {limit >> 20:,} MiB. Raise --max-size.")
                if len(line) > MAX_LINE:
                    raise BadInput(f"{path}, line {number} is over 4 MiB. Export it again.")
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    yield number, line
    except zstandard.ZstdError as error:
        raise BadInput(f"{path} is damaged: {error}. Download it again.") from error
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error


class _Unpacked(io.RawIOBase):
    """zstandard's own reader ends quietly when a file is cut short."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._input, self._output = file, b"", memoryview(b"")
        self._frame = zstandard.ZstdDecompressor().decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._output:
            # Little at a time, since one byte can stand for 32,000.
            if not (chunk := self._input or self._file.read(512)):
                if not self._frame.eof:
                    raise zstandard.ZstdError("it ends in the middle")
                return 0
            if self._frame.eof:
                self._frame = zstandard.ZstdDecompressor().decompressobj()
            self._output = memoryview(self._frame.decompress(chunk))
            self._input = self._frame.unused_data
        size = min(len(buffer), len(self._output))
        buffer[:size], self._output = self._output[:size], self._output[size:]
        return size


def _parse(line: bytes) -> tuple[str, Json]:
    entry = strict_json.parse_fast(line)
    return entry["table"], entry["row"]


def _source(row: Json) -> Json:
    policy = row.get("policy") or {}
    source = {"name": row["name"], "slug": row["slug"]}
    source |= {"url": policy["url"]} if policy.get("url") else {}
    return {"source": source} | {k: policy[k] for k in ("license", "attribution") if policy.get(k)}


def _manifests(row: Json, column: str | None) -> list[Manifest]:
    """The row's own first."""
    given = row["manifest"]
    documents = (
        [given[part] for part in ("run", "protocol", "environment")] if "run" in given else [given]
    )
    parsed = [manifest.from_document(document) for document in documents]
    main = parsed[0]
    if column and row[column] != main.digest:
        raise BadInput(
            f"this {main.kind} was published as {shorten(str(row[column]), 80)}, and its digest is "
            f"{main.digest}. The export is damaged: download it again."
        )
    return parsed


def _summary(row: Json, main: Manifest) -> _Row:
    retracted = row.get("retractedAt")
    reason = row.get("retractionReason") or "Retracted on KernelIndex."
    return _Row(
        digest=main.digest,
        kind=main.kind,
        name=main.spec.get("name") or main.spec.get("project", {}).get("name"),
        parent=next((str(row[name]) for name in _TOWARDS_PROJECT if row.get(name)), None),
        source=_text(row.get("sourceId")),
        date=_text(row.get("publishedAt") or (None if main.kind in RUNS else row.get("createdAt"))),
        supersedes=_text(row.get("supersedesId")),
        retracted=(str(retracted), shorten(str(reason), 2000)) if retracted else None,
    )


def _listed(rows: dict[str, _Row], sources: dict[str, Json], origin: str) -> Iterator[Listed]:
    """There is a Publication for each source and day."""
    for name, row in rows.items():
        if row.kind in RUNS and row.source in sources and row.date:
            terms = sources[row.source] | {"published": row.date[:10]}
            yield Listed(row.digest, terms, _project(rows, row), upstream_id=name, origin=origin)


def _project(rows: dict[str, _Row], row: _Row) -> str:
    for _ in _TOWARDS_PROJECT:
        row = rows.get(row.parent or "", row)
    return row.name or "not stated"


def _corrections(rows: dict[str, _Row]) -> Iterator[Manifest | Skipped]:
    for name, row in rows.items():
        if row.retracted:
            when, reason = row.retracted
            yield correction("retract", row.digest, reason, when, author="KernelIndex")
        if row.supersedes and row.supersedes in rows and row.date:
            old, reason = rows[row.supersedes].digest, "Superseded on KernelIndex."
            if old != row.digest:
                yield correction(
                    "supersede", old, reason, row.date, replacement=row.digest, author="KernelIndex"
                )
        elif row.supersedes:
            yield Skipped(f"what {name} supersedes", "it is not in this export, or has no date")


def _text(value: object) -> str | None:
    return str(value) if value else None
