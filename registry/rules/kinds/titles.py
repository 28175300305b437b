"""A title for each kind of record, made from its spec alone."""

from urllib.parse import unquote

from registry.format.strict_json import Json
from registry.rules.records.functions import LibraryFunction
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import dig
from registry.rules.sources.kernelbench.names import baseline_id, problem_title
from registry.rules.sources.liger.names import kernel_of, provider_of, timing_id
from registry.runner.contract.cards import card_name

NAMED_IN_A_TABLE = "As a published table names it: "  # digests hold these words


def of_operation(spec: Json) -> str:
    uri = dig(spec, "reference", "artifact", "uri")
    if uri:
        return problem_title(unquote(uri.rpartition("/")[2]))
    if (expression := spec["semantics"].get("expression", "")).startswith(NAMED_IN_A_TABLE):
        return str(expression.removeprefix(NAMED_IN_A_TABLE))
    return kernel_of(spec) or str(spec["family"])


def of_workload(spec: Json) -> str:
    parts = [f"{name} = {size}" for name, size in sorted(spec.get("axes", {}).items())]
    if "cases" in spec:
        return f"suite of {len(spec['cases'])} cases"
    tensors = [tensor for _, tensor in sorted(spec["tensors"].items())]
    shapes = [" × ".join(map(str, tensor["shape"])) for tensor in tensors]
    return " · ".join([*(parts or shapes), *dtypes(spec)]) or "no sizes"


def dtypes(workload: Json) -> list[str]:
    return sorted({tensor["dtype"] for tensor in workload.get("tensors", {}).values()})


def of_project(spec: Json) -> str:
    return str(spec["name"])


def of_implementation(spec: Json) -> str:
    return str(
        BASELINES.get(spec["callable"].get("interface"))
        or provider_of(spec)
        or LibraryFunction.of(spec)
        or dig(spec, "source", "fileName")
        or spec["projectRevision"].get("version")
        or f"{spec['callable']['language']} implementation"
    )


def of_protocol(spec: Json) -> str:
    return str(dig(spec, "comparability", "family") or spec["harness"]["name"])


def of_environment(spec: Json) -> str:
    return card_name(spec["hardware"])


def of_run(spec: Json) -> str | None:
    """A run's spec does not name its problem, unless it is imported. Pages then look that up."""
    external_id = dig(spec, "sourceNative", "externalId") or ""
    timing = baseline_id(external_id) or timing_id(external_id)
    return timing.title if timing else None


def of_model(spec: Json) -> str:
    return str(spec["model"])


def of_serving_stack(spec: Json) -> str:
    return str(spec["project"]["name"])


def of_serving_configuration(spec: Json) -> str:
    return f"Configuration of stack {spec['stackDigest'][7:19]}"


def of_serving_workload(spec: Json) -> str:
    return f"{'Streaming' if spec['streaming'] else 'Whole-reply'} serving workload"


def of_serving_run(spec: Json) -> str:
    return f"{spec['harness']['name']} on {spec['topology']['acceleratorModel']}"


def of_count(spec: Json) -> str:
    return f"Work of workload {spec['workloadDigest'][7:19]}"


def of_study(spec: Json) -> str:
    return str(spec["title"])


def of_publication(spec: Json) -> str:
    return f"{spec['source']['name']}, {spec['published']}"


def of_note(spec: Json) -> str:
    return f"Note: {spec['type'].replace('_', ' ')}"


def of_correction(spec: Json) -> str:
    return f"Correction: {spec['action']} {spec['target'][7:19]}"
