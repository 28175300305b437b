"""Finds the code that a record pins. Wherever it comes from, only its digest is believed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from registry.adapters import files
from registry.adapters.git.repository import Repository
from registry.format.canonical import digest_of
from registry.format.errors import BadInput, CannotRun, RegistryError
from registry.format.paths import MAX_ARTIFACT, hex_of

_GITHUB_FILE = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/blob/([0-9a-f]{40})/(.+)")
_HUGGING_FACE_FILE = re.compile(r"(https://huggingface\.co/.+?)/blob/([0-9a-f]{40}/.+)")


def find(digest: str, uri: str, folder: Path | None) -> bytes:
    """Gets pinned code from `folder` (a checkout or a bare clone), the cache, or its URL."""
    cache = files.user_folder("cache")
    cached = cache / "sources" / hex_of(digest) if cache else None
    for data in _local(uri, folder, cached):
        if (pinned := _pinned_in(data, digest)) is not None:
            return _remember(pinned, cached)
    if folder:
        raise BadInput(
            f"{folder} has no file with the digest {digest}, pinned as {uri}. Give --source the "
            "top folder of a clone that has that commit."
        )
    if (pinned := _pinned_in(_download(uri), digest)) is None:
        raise BadInput(f"{uri} no longer has the digest {digest}. Give a copy with --source DIR.")
    return _remember(pinned, cached)


def _pinned_in(data: bytes, digest: str) -> bytes | None:
    """The file itself, with Unix line endings, or one of the sources of a FlashInfer solution."""
    spellings = [data, data.replace(b"\r\n", b"\n")]
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        spellings += [source["content"].encode() for source in json.loads(data)["sources"]]
    return next((one for one in spellings if digest_of(one) == digest), None)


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
                yield repository.tree(commit).read(path, MAX_ARTIFACT) or b""
        places += [folder / path, folder / path.rpartition("/")[2]]
    for place in places:
        with suppress(RegistryError, OSError, ValueError):
            if place.is_file():
                yield files.read(place, MAX_ARTIFACT)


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
                if len(data := data + chunk) > MAX_ARTIFACT:
                    raise BadInput(f"{url} is over the limit of {MAX_ARTIFACT >> 20} MiB. {fix}")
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
