"""Generated metadata. It depends only on `spec`, so everyone who adds a record writes one file."""

from dataclasses import replace

from registry.format import manifest
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import slug
from registry.rules.kinds.table import KINDS
from registry.rules.records.references import dig
from registry.rules.sources.kernelbench.names import baseline_id
from registry.rules.sources.liger.names import script_url


def named(kind: Kind, spec: Json, author: str | None = None) -> Manifest:
    title = KINDS[kind].title(spec)
    name = _run_name(spec) if kind is Kind.RUN else slug(title or kind.folder)
    made = manifest.build(kind, spec, name, title)
    if author:
        made = replace(made, metadata=made.metadata | {"authors": [{"name": author}]})
    if kind is Kind.IMPLEMENTATION and (url := script_url(spec)):
        return replace(made, metadata=made.metadata | {"sourceRefs": [{"url": url}]})
    return made


def _run_name(spec: Json) -> str:
    if timing := baseline_id(dig(spec, "sourceNative", "externalId") or ""):
        return timing.name
    return slug(f"run {spec['implementationDigest'][7:15]} {spec['observedAt']}")
