"""What a manifest points at. A reference must resolve; a pin names bytes that need not be here."""

from collections.abc import Callable
from typing import Any

from registry.format.kinds import RUNS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import SHELVES, Blob, Shelf
from registry.format.strict_json import Json

# (JSON pointer, digest, where it may be found). A plain tuple: `verify` makes millions.
Reference = tuple[str, str, tuple[Shelf, ...]]

CORRECTABLE: tuple[Shelf, ...] = tuple(kind for kind in Kind if kind is not Kind.CORRECTION)
WITHHOLDABLE = (*CORRECTABLE, Blob.ARTIFACT, Blob.ATTESTATION)


def in_fields(**fields: tuple[Shelf, ...]) -> Callable[[Json], list[Reference]]:
    """Lists the references of a kind that has them in these fields of its spec."""
    pointed = [(f"/spec/{name}", name, shelves) for name, shelves in fields.items()]
    return lambda spec: [(pointer, spec[name], shelves) for pointer, name, shelves in pointed]


def of_implementation(spec: Json) -> list[Reference]:
    return [("/spec/operation/specDigest", spec["operation"]["specDigest"], (Kind.OPERATION,))]


def of_publication(spec: Json) -> list[Reference]:
    return [(f"/spec/runs/{i}/digest", run["digest"], RUNS) for i, run in enumerate(spec["runs"])]


def of_note(spec: Json) -> list[Reference]:
    return [(f"/spec/subjects/{i}", digest, SHELVES) for i, digest in enumerate(spec["subjects"])]


def of_correction(spec: Json) -> list[Reference]:
    targets = {"reinstate": (Kind.CORRECTION,), "withhold": WITHHOLDABLE}
    named: list[Reference] = [
        ("/spec/target", spec["target"], targets.get(spec["action"], CORRECTABLE))
    ]
    if "replacement" in spec:
        named.append(("/spec/replacement", spec["replacement"], CORRECTABLE))
    return named


def operation_of(manifest: Manifest) -> str | None:
    """The operation that a workload or an implementation is of."""
    spec = manifest.spec
    digest: str | None = spec.get("operationSpecDigest") or dig(spec, "operation", "specDigest")
    return digest


def code_pin(manifest: Manifest) -> str | None:
    """The code that a rerun would execute: an operation's reference, an implementation's source."""
    digest: str | None = None
    if manifest.kind is Kind.OPERATION:
        digest = dig(manifest.spec, "reference", "artifact", "digest")
    elif manifest.kind is Kind.IMPLEMENTATION:
        digest = dig(manifest.spec, "source", "contentDigest")
    return digest


def samples_pin(run: Json) -> str | None:
    for section in ("timing", "evidence"):
        if section in run and "rawSamples" in run[section]:
            return str(run[section]["rawSamples"]["digest"])
    return None


def authors_of(manifest: Manifest | None) -> str:
    authors = manifest.metadata.get("authors", []) if manifest else []
    return ", ".join(author["name"] for author in authors if author.get("name"))


def dig(value: Any, *keys: str) -> Any:
    """value[a][b]…, or None where an optional field is absent."""
    for key in keys:
        if value is None:
            return None
        value = value.get(key)
    return value
