"""Finds the code that a record pins. Wherever it comes from, only its digest is believed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from registry.adapters import files
from registry.adapters.git.repository import Repository
from registry.format.canonical import digest_of
from registry.format.errors import BadInput, CannotRun, RegistryError
from registry.format.paths import hex_of
from registry.format.saved.documents import MAX_INPUT
from registry.format.saved.rows import Row, read_rows
from registry.rules.records.code_terms import cell_at
from registry.rules.records.source_files import as_text

_GITHUB_FILE = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/blob/([0-9a-f]{40})/(.+)")
_HUGGING_FACE_FILE = re.compile(r"(https://huggingface\.co/.+?)/blob/([0-9a-f]{40}/.+)")


def find(digest: str, uri: str, folder: Path | None) -> bytes:
    """Gets pinned code from `folder` (a checkout or a bare clone), the cache, or its URL."""
    cache = files.user_folder("cache")
    cached = cache / "sources" / hex_of(digest) if cache else None
    cell = cell_at(uri)
    file = cell[0] if cell else uri
    for data in _local(file, folder, cached):
        if (pinned := _pinned_in(data, digest, cell)) is not None:
            return _remember(pinned, cached)
    if folder:
        raise BadInput(
            f"{folder} has no file with the digest {digest}, pinned as {uri}. Give --source the "
            "top folder of a clone that has that commit."
        )
    if (pinned := _pinned_in((_download_once if cell else _download)(file), digest, cell)) is None:
        raise BadInput(f"{uri} no longer has the digest {digest}. Give a copy with --source DIR.")
    return _remember(pinned, cached)


def _pinned_in(data: bytes, digest: str, cell: tuple[str, int, str] | None) -> bytes | None:
    """The file itself, with Unix line endings; a table's cell; or a FlashInfer solution's
    source."""
    if cell and digest_of(data) != digest:
        with suppress(RegistryError, LookupError):
            data = as_text(
                _rows_in(data)[cell[1] - 1].cells[cell[2]].encode(errors="replace"), ""
            ).encode()
    spellings = [data, data.replace(b"\r\n", b"\n")]
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        spellings += [source["content"].encode() for source in json.loads(data)["sources"]]
    return next((one for one in spellings if digest_of(one) == digest), None)


@lru_cache(maxsize=2)
def _rows_in(table: bytes) -> list[Row]:
    """A job takes hundreds of cells from one table."""
    return read_rows(table, "The table").rows


@lru_cache(maxsize=2)
def _download_once(uri: str) -> bytes:
    return _download(uri)


def _local(uri: str, folder: Path | None, cached: Path | None) -> Iterator[bytes]:
    pinned = _GITHUB_FILE.fullmatch(uri)
    path = unquote(pinned[3] if pinned else uri.rpartition("/")[2])
    places = [cached] if cached else []
    if folder:
        if not folder.is_dir():
            raise CannotRun(f"--source {folder} is not a folder. Give a checkout or a bare clone.")
        repository = Repository.at(folder)
        if repository and (commit := (pinned and repository.find(pinned[2])) or repository.head()):
            with suppress(RegistryError):
                yield repository.tree(commit).read(path, MAX_INPUT) or b""
        places += [folder / path, folder / path.rpartition("/")[2]]
    for place in places:
        with suppress(RegistryError, OSError, ValueError):
            if place.is_file():
                yield files.read(place, MAX_INPUT)


def _download(uri: str) -> bytes:
    from registry.adapters import https

    fix = "Give a copy with --source DIR."
    if not uri.startswith("https://"):
        raise BadInput(f"The source {uri or '(no address)'} is not stored here. {fix}")
    url = _GITHUB_FILE.sub(r"https://raw.githubusercontent.com/\1/\2/\3", uri)
    url = _HUGGING_FACE_FILE.sub(r"\1/resolve/\2", url)
    data = b""
    try:
        with https.Session() as session, session.get(url, timeout=30, stream=True) as reply:
            reply.raise_for_status()
            for chunk in reply.iter_content(1 << 16):
                if len(data := data + chunk) > MAX_INPUT:
                    raise BadInput(f"{url} is over the limit of {MAX_INPUT >> 20} MiB. {fix}")
    except (OSError, ValueError) as error:
        if https.is_about_certificates(error):
            fix = f"Its certificate could not be checked. {https.CERTIFICATE_FIX} Or: {fix}"
        raise CannotRun(f"Could not fetch {url} ({type(error).__name__}). {fix}") from error
    return data


def _remember(data: bytes, cached: Path | None) -> bytes:
    if cached:
        with suppress(OSError):
            files.write(cached, data, durable=False)
    return data
