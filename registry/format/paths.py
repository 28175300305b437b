"""Storage format 1: every path that may exist under records/, and how large its file may be."""

import re
from enum import StrEnum
from typing import NamedTuple

from registry.format.kinds import Kind

FORMAT = 1
RECORDS = "records"
SETTINGS = "records/registry.json"
POLICY = "records/trust/policy.json"
TRUST = "records/trust"
ROOTS = "records/trust/roots"
KEYS = "records/keys"

MAX_MANIFEST = 1 << 20
MAX_ARTIFACT = 8 << 20


class Blob(StrEnum):
    """Records that are not manifests. The value is the folder."""

    KEY = "keys"
    ARTIFACT = "artifacts"
    ATTESTATION = "attestations"

    @property
    def folder(self) -> str:
        return self.value


Shelf = Kind | Blob
# The order in which files are written, so that an interrupted write leaves no dangling reference.
SHELVES: tuple[Shelf, ...] = (Blob.KEY, Blob.ARTIFACT, *Kind, Blob.ATTESTATION)
BY_VALUE = {shelf.value: shelf for shelf in SHELVES}

_SUFFIX: dict[Shelf, str] = {
    Blob.KEY: ".pem",
    Blob.ARTIFACT: "",
    Blob.ATTESTATION: ".sigstore.json",
}
_RECORD = re.compile(r"records/([a-z-]+)/(?:([0-9a-f]{2})/(?=\2))?([0-9a-f]{64})([a-z.]*)")
_BY_SPELLING = {(s.folder, s is Blob.KEY, _SUFFIX.get(s, ".json")): s for s in SHELVES}
_ROOT = re.compile(r"records/trust/roots/[a-z0-9][a-z0-9._-]{0,99}\.json")


class Address(NamedTuple):
    shelf: Shelf
    digest: str


def hex_of(digest: str) -> str:
    return digest.removeprefix("sha256:")


def short(digest: str) -> str:
    return hex_of(digest)[:12]


def path_of(shelf: Shelf, digest: str) -> str:
    name = digest[7:]
    if shelf is Blob.KEY:
        return f"{KEYS}/{name}.pem"
    return f"records/{shelf.folder}/{name[:2]}/{name}{_SUFFIX.get(shelf, '.json')}"


def address_of(path: str) -> Address | None:
    """The record that a path stands for; None unless `path_of` would write exactly this path."""
    if (match := _RECORD.fullmatch(path)) is None:
        return None
    folder, shard, name, ending = match.groups()
    shelf = _BY_SPELLING.get((folder, shard is None, ending))
    return Address(shelf, f"sha256:{name}") if shelf else None


def digest_at(path: str) -> str:
    """The path itself, if it is no record's."""
    address = address_of(path)
    return address.digest if address else path


def is_root(path: str) -> bool:
    return _ROOT.fullmatch(path) is not None


def is_configuration(path: str) -> bool:
    return path in (SETTINGS, POLICY) or is_root(path)


def in_records(path: str) -> bool:
    return path == RECORDS or path.startswith("records/")


def size_limit(shelf: Shelf | None) -> int:
    return MAX_ARTIFACT if shelf is Blob.ARTIFACT else MAX_MANIFEST


def write_order(path: str) -> tuple[int, str]:
    address = address_of(path)
    return (SHELVES.index(address.shelf) if address else -1, path)


def folder_of(shelf: Shelf) -> str:
    return f"{RECORDS}/{shelf.folder}"


def kind_name(shelf: Shelf) -> str:
    """Such as BenchmarkRun, or Artifact."""
    return shelf.name.capitalize() if isinstance(shelf, Blob) else shelf.value


def is_digest(text: str) -> bool:
    return re.fullmatch("sha256:[0-9a-f]{64}", text) is not None
