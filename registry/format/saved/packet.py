"""A packet: several records in one JSON file, so that a signed reproduction is one upload."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any

from registry.format import paths, schemas, strict_json
from registry.format.errors import Invalid
from registry.format.findings import Code, pointer_to
from registry.format.saved.documents import manifests_in, read_documents

FORMAT = "kernel-registry/packet/v1"


def pack(files: Mapping[str, bytes]) -> bytes:
    encoded = {path: base64.b64encode(files[path]).decode() for path in sorted(files)}
    return strict_json.dumps({"format": FORMAT, "files": encoded})


def pack_within(units: Iterable[Mapping[str, bytes]], size: int, records: int) -> list[bytes]:
    """Packets within both limits. A unit is never split, so each packet stands alone."""
    parts: list[dict[str, bytes]] = [{}]
    for unit in units:
        joined = parts[-1] | dict(unit)
        if parts[-1] and (len(joined) > records or _size(joined) > size):
            parts.append(dict(unit))
        else:
            parts[-1] = joined
    return list(map(pack, parts))


def _size(files: Mapping[str, bytes]) -> int:
    """An upper bound for their packet, with a form's wrapping."""
    return 4096 + sum(len(path) + 4 * len(data) // 3 + 20 for path, data in files.items())


def read_records(data: bytes, name: str) -> dict[str, bytes]:
    """The files that a packet, or any file of manifests, would store. They are not yet verified."""
    documents = read_documents(data, name)
    if len(documents) == 1 and isinstance(documents[0], dict) and "format" in documents[0]:
        try:
            return _unpack(documents[0])
        except Invalid as error:
            raise error.at(name) from error
    files: dict[str, bytes] = {}
    for manifest in manifests_in(documents, name):
        files.setdefault(manifest.path, manifest.stored_bytes())
    return files


def _unpack(document: Any) -> dict[str, bytes]:
    fix = "Write it with `registry attest --out FILE`, or `rerun` or `measure` with --out."
    if document["format"] != FORMAT:
        message = f"It is a {str(document['format'])[:60]!r} file, not a packet of records."
        raise Invalid.one(Code.SCHEMA, message, fix, "/format")
    schemas.require("packet", document)
    files = {}
    for path, encoded in document["files"].items():
        pointer = pointer_to(["files", path])
        if paths.address_of(path) is None:
            raise Invalid.one(Code.UNEXPECTED_PATH, "No record has this path.", fix, pointer)
        try:
            files[path] = base64.b64decode(encoded, validate=True)
        except ValueError as error:
            raise Invalid.one(Code.SCHEMA, "This is not base64.", fix, pointer) from error
    return files
