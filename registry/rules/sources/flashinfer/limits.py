"""What our runner cannot time or judge. Each is refused by name, before any time is spent."""

from registry.format.errors import BadInput
from registry.format.strict_json import Json
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.flashinfer import solutions
from registry.runner.contract.dtypes import DTYPES
from registry.runner.contract.job import STORED
from registry.runner.conventions.definitions import Definition, token
from registry.runner.conventions.solutions import TORCH_BINDING

LANGUAGES = ("python", "triton", "cuda", "cpp")
SAMPLING = "sampling"  # an op_type
# FlashInfer-Bench chooses these comparisons by a part of the definition's name.
_SPECIAL_COMPARISONS = {
    "moe_fp8_block_scale": "lets a share of the values be wrong",
    "dsa_topk_indexer": "compares sets of indices",
    "dsa_sparse_attention": "is made for sparse attention",
}
_OWN_HARNESS = "Time it with its own harness, and use `registry import flashinfer`."


def require_definition(definition: Definition) -> None:
    if reason := _why_not(definition):
        raise BadInput(f"The definition {definition.name} cannot be run: {reason}. {_OWN_HARNESS}")


def require_inputs(definition: Definition, workload: Json) -> None:
    for argument in definition.inputs:
        name = token(argument.name)
        data = workload["tensors"].get(name, {}).get("data", {})
        if data.get("generator") == STORED and "artifact" not in data:
            raise BadInput(
                f"The stored tensor {argument.name} is absent. Put its safetensors file where the "
                "workload says, below the workloads' folder or one above it."
            )
        is_given = name in workload.get("scalars", {}) or definition.input_maker
        if argument.shape is None and not is_given:
            raise BadInput(
                f"The input {argument.name} is a number with no value. Give it as "
                '{"type": "scalar", "value": 1}.'
            )


def require_solution(code: SourceFile) -> None:
    build = solutions.build_of(code)
    if others := [name for name in build.languages if name not in LANGUAGES]:
        reason = f"its language is {others[0]}, and not one of {', '.join(LANGUAGES)}"
    elif build.binding not in (None, TORCH_BINDING):
        reason = f"its binding is {build.binding}, and not {TORCH_BINDING}"
    elif build.libraries:
        reason = f"it is built against {', '.join(build.libraries)}"
    else:
        return
    raise BadInput(f"The solution {code.name} cannot be run: {reason}. {_OWN_HARNESS}")


def _why_not(definition: Definition) -> str | None:
    if definition.op_type == SAMPLING:
        return "it needs a special comparison, which compares distributions"
    for part, comparison in _SPECIAL_COMPARISONS.items():
        if part in definition.name:
            return f"it needs a special comparison, which {comparison}"
    for argument in (*definition.inputs, *definition.outputs):
        if argument.dtype not in DTYPES:
            return f"{argument.name} has the dtype {argument.dtype}, which the runner cannot make"
    for output in definition.outputs:
        if output.dtype.startswith("float8"):
            return f"its output {output.name} is {output.dtype}, which needs a special comparison"
    return None
