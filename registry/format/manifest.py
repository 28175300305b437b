"""A checked manifest, and the two independent ways to get one from bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from registry.format import schemas, strict_json
from registry.format.canonical import canonical, canonical_reference, digest_of, utf16_order
from registry.format.errors import Invalid
from registry.format.findings import Code, Finding
from registry.format.kinds import BY_NAME, Kind
from registry.format.paths import MAX_MANIFEST, path_of
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.format.text import shorten


@reply("apiVersion=kind.api_version kind metadata spec")
@dataclass(frozen=True, slots=True)
class Manifest:
    kind: Kind
    digest: str
    spec: Json
    metadata: Json

    @property
    def path(self) -> str:
        return path_of(self.kind, self.digest)

    @property
    def title(self) -> str:
        return str(self.metadata.get("title") or self.metadata["name"])

    def identity_bytes(self) -> bytes:
        return canonical(_identity(self.kind, self.spec))

    def to_json(self) -> Json:
        return envelope(self.kind, self.spec, self.metadata)

    def stored_bytes(self) -> bytes:
        """The same file whoever writes it, whatever order and spelling they used."""
        return strict_json.dumps(_tidy(self.to_json()))


Reader = Callable[[bytes], Manifest]


def envelope(kind: Kind, spec: Json, metadata: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.value, "metadata": metadata, "spec": spec}


def read(data: bytes) -> Manifest:
    """The fast path: jiter, jsonschema-rs and orjson."""
    if len(data) > MAX_MANIFEST:
        raise too_large(MAX_MANIFEST)
    document = strict_json.parse_fast(data)
    # The schemas bound the depth and `canonical` refuses unwritable numbers, so a manifest that
    # passes both needs no walk over its values.
    try:
        kind = BY_NAME[document["kind"]]
        if schemas.acceptor(kind.folder)(document):
            return _finish(kind, document, canonical)
    except (KeyError, TypeError, ValueError):
        pass
    _check_reference(document)
    raise Invalid([schemas.disagreement()])


def read_reference(data: bytes) -> Manifest:
    """The second opinion: json, jsonschema and rfc8785."""
    if len(data) > MAX_MANIFEST:
        raise too_large(MAX_MANIFEST)
    return _check_reference(strict_json.parse_reference(data))


def from_document(document: object) -> Manifest:
    """Check a document that is about to be stored, as the file that it would become."""
    strict_json.check_values(document)
    return read(strict_json.dumps(_tidy(document)))


def build(kind: Kind, spec: Json, name: str, title: str | None = None) -> Manifest:
    metadata = {"name": name} | ({"title": shorten(title, 200)} if title else {})
    return from_document(envelope(kind, spec, metadata))


def too_large(limit: int) -> Invalid:
    return Invalid.one(
        Code.TOO_LARGE,
        f"It is over the limit of {limit >> 20} MiB.",
        "Keep bulk data elsewhere, and pin it by digest.",
    )


def _check_reference(document: Any) -> Manifest:
    strict_json.check_values(document)
    name = document.get("kind") if isinstance(document, dict) else None
    if not isinstance(name, str) or name not in BY_NAME:
        raise Invalid.one(
            Code.SCHEMA,
            'A manifest is an object with a known "kind".',
            f"Use one of {', '.join(BY_NAME)}.",
            "/kind",
        )
    if findings := schemas.explain(BY_NAME[name].folder, document):
        raise Invalid(findings)
    return _finish(BY_NAME[name], document, canonical_reference)


def _finish(kind: Kind, document: Json, serialise: Callable[[Json], bytes]) -> Manifest:
    spec = document["spec"]
    if kind is Kind.IMPLEMENTATION:
        _check_sets(spec["support"])
    return Manifest(kind, digest_of(serialise(_identity(kind, spec))), spec, document["metadata"])


def _identity(kind: Kind, spec: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": str(kind), "spec": spec}


def _check_sets(support: dict[str, list[str]]) -> None:
    """Order is the one part of the stored form that JSON Schema cannot state."""
    fix = "`registry add` sorts it for you."
    findings = [
        Finding(Code.SCHEMA, "This set is not sorted.", fix, f"/spec/support/{name}")
        for name, items in support.items()
        if len(items) > 1 and items != sorted(items, key=utf16_order)
    ]
    if findings:
        raise Invalid(findings)


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tidy(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) <= strict_json.MAX_INTEGER:
        return int(value)
    return value
