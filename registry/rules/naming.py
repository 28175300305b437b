"""Generated metadata. It depends only on `spec`, so everyone who adds a record writes one file."""

from urllib.parse import unquote

from registry.format import manifest
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import slug
from registry.rules.kernelbench.names import baseline_id, problem_title
from registry.rules.modes import BASELINES
from registry.rules.references import dig
from registry.runner.cards import card_name


def named(kind: Kind, spec: Json) -> Manifest:
    if kind is Kind.RUN:
        return manifest.build(kind, spec, *_run(spec))
    title = _title(kind, spec)
    return manifest.build(kind, spec, slug(title), title)


def workload_title(spec: Json) -> str:
    parts = [f"{name} = {size}" for name, size in sorted(spec.get("axes", {}).items())]
    if "cases" in spec:
        return f"suite of {len(spec['cases'])} cases"
    tensors = [tensor for _, tensor in sorted(spec["tensors"].items())]
    shapes = [" × ".join(map(str, tensor["shape"])) for tensor in tensors]
    return " · ".join([*(parts or shapes), *dtypes(spec)]) or "no sizes"


def dtypes(workload: Json) -> list[str]:
    return sorted({tensor["dtype"] for tensor in workload.get("tensors", {}).values()})


def _title(kind: Kind, spec: Json) -> str:
    match kind:
        case Kind.OPERATION:
            return problem_title(unquote(spec["reference"]["artifact"]["uri"].rpartition("/")[2]))
        case Kind.WORKLOAD_CASE:
            return workload_title(spec)
        case Kind.IMPLEMENTATION:
            known = BASELINES.get(spec["callable"]["interface"])
            return str(
                known or dig(spec, "source", "fileName") or spec["projectRevision"]["version"]
            )
        case Kind.PROTOCOL:
            return str(dig(spec, "comparability", "family") or spec["harness"]["name"])
        case Kind.ENVIRONMENT:
            return card_name(spec["hardware"])
        case Kind.PUBLICATION:
            return f"{spec['source']['name']}, {spec['published']}"
        case Kind.NOTE:
            return f"Note: {spec['type'].replace('_', ' ')}"
        case _:
            return f"Correction: {spec['action']} {spec['target'][7:19]}"


def _run(spec: Json) -> tuple[str, str | None]:
    """A run's spec does not name its problem, unless it is imported. Pages then look that up."""
    if found := baseline_id(dig(spec, "sourceNative", "externalId") or ""):
        return found.name, found.title
    return slug(f"run {spec['implementationDigest'][7:15]} {spec['observedAt']}"), None
