"""A workload: one line of a sweep, as a WorkloadCase that says how each input is made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256

from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.sources.flashinfer import definitions
from registry.rules.sources.flashinfer.documents import Document
from registry.runner.contract.job import STORED
from registry.runner.conventions.definitions import CUSTOM, RANDOM, Argument, Definition, token

# From a safetensors file's path, a key in it, and the dtype and shape that it must have, to that
# tensor's bytes. None if the file is absent.
FindTensor = Callable[[str, str, str, list[int]], bytes | None]


@dataclass(frozen=True)
class Workload:
    manifest: Manifest
    label: str  # its sizes, as the user named them
    uuid: str | None
    tolerance: dict[str, float]  # the one that it asks its own harness for
    tensors: list[bytes] = field(default_factory=list)  # the stored ones that it pins


def read(document: Document, definition: Definition, operation: str, find: FindTensor) -> Workload:
    values = document.checked("workload")
    given = _variables(document.inside("axes"), definition)
    axes = {token(name): size for name, size in given.items()}
    try:
        sizes = definition.sizes(axes)
    except ValueError as error:
        raise document.error(
            "axes", problem=f"do not fit the definition: {error}. Correct one."
        ) from error
    inputs = values.get("inputs", {})
    for name in inputs.keys() - {argument.name for argument in definition.inputs}:
        raise document.error(
            "inputs", name, problem=f"is no input of {definition.name}. Remove it."
        )
    data, numbers, tensors = dict[str, Json](), dict[str, float](), list[bytes]()
    for argument in definition.inputs:
        stated = inputs.get(argument.name, {"type": RANDOM})
        how = Document(stated, document.origin, (*document.path, "inputs", argument.name))
        kind = _kind(how, argument, definition)
        if kind == "scalar":
            numbers[token(argument.name)] = _number(how, argument)
        elif kind == STORED:
            path, key = stated["path"], stated["tensor_key"]
            try:
                tensor = find(path, key, argument.dtype, argument.sized(sizes))
            except BadInput as error:
                raise how.error("path", problem=f"cannot be used. {error}") from error
            data[token(argument.name)] = _stored(tensor, f"{path.removeprefix('./')}\n{key}")
            tensors += [] if tensor is None else [tensor]
        else:
            data[token(argument.name)] = {"generator": kind}
    return Workload(
        manifest=_manifest(definition, operation, axes, data, numbers),
        label=", ".join(f"{name}={size}" for name, size in given.items()) or definition.name,
        uuid=values.get("uuid"),
        tolerance={
            token(name): float(value) for name, value in sorted(values.get("tolerance", {}).items())
        },
        tensors=tensors,
    )


def require_made_by(definition: Definition, claimed: Json) -> None:
    """A signature vouches for a run's workload, so that must be one that the definition makes."""
    operation = definitions.operation(definition).digest
    try:
        axes = {token(name): claimed["axes"][token(name)] for name in definition.variables}
        data = {name: _as_made(t["data"], definition) for name, t in claimed["tensors"].items()}
        stated = claimed.get("scalars", {})
        numbers = {
            name: _number(Document(stated[name], "Its workload", ("scalars", name)), argument)
            for argument in definition.inputs
            if (name := token(argument.name)) in stated
        }
        made = _manifest(definition, operation, axes, data, numbers).spec
    except (KeyError, ValueError):
        made = None
    if made != claimed:
        raise BadInput(
            f"Its workload is not one that the definition {definition.name} makes, so timing that "
            "code would not time that workload. Report it with `registry note --type issue`."
        )


def _manifest(
    definition: Definition,
    operation: str,
    axes: dict[str, int],
    data: dict[str, Json],
    numbers: dict[str, float],
) -> Manifest:
    sizes, tensors, scalars = definition.sizes(axes), {}, {}
    for argument in definition.inputs:
        name, dtype = token(argument.name), definitions.dtype_of(argument)
        if argument.shape:
            tensors[name] = {"shape": argument.sized(sizes), "dtype": dtype, "data": data[name]}
        elif name in numbers:
            scalars[name] = {"dtype": dtype, "value": numbers[name]}
    spec: Json = {
        "operationSpecDigest": operation,
        "axes": axes,
        "tensors": tensors,
        # Each harness has a comparison of its own, so it is the run that says which was applied.
        "correctness": {"comparator": "not_asserted"},
    }
    return named(Kind.WORKLOAD_CASE, spec | ({"scalars": scalars} if scalars else {}))


def _variables(axes: Document, definition: Definition) -> dict[str, int]:
    for name in definition.variables:
        if name not in axes.values:
            raise axes.error(name, problem="is missing. Give its size.")
    for name in (name for name in axes.values if name not in definition.variables):
        if definition.constants.get(name) != axes.values[name]:
            raise axes.error(name, problem=f"is no var axis of {definition.name}. Remove it.")
    return {name: int(axes.values[name]) for name in definition.variables}


def _kind(how: Document, argument: Argument, definition: Definition) -> str:
    made = (CUSTOM,) if definition.input_maker else ()
    # A workload cannot list an input with no shape and no value, so its definition must tell.
    allowed = (RANDOM, STORED, *made) if argument.shape else ("scalar", *(made or (RANDOM,)))
    if (kind := str(how.values["type"])) not in allowed:
        raise how.error(
            "type", problem=f"is {shorten(kind, 50)!r}. Use one of {', '.join(allowed)}."
        )
    return kind


def _number(how: Document, argument: Argument) -> int | float:
    value = how.values["value"]
    number: int | float = int(value) if isinstance(value, bool) else value
    is_whole = argument.dtype.startswith(("int", "uint"))
    if (is_whole and number != int(number)) or (argument.dtype == "bool" and number not in (0, 1)):
        raise how.error(
            "value", problem=f"is no {argument.dtype}. Correct it, or the input's dtype."
        )
    return number


def _stored(tensor: bytes | None, name: str) -> Json:
    if tensor is not None:
        return {"generator": STORED, "artifact": _pin(digest_of(tensor))}
    # It cannot be pinned, and yet two workloads that name different tensors must differ.
    mark = int(sha256(name.encode(errors="replace")).hexdigest()[:13], 16)
    return {"generator": STORED, "parameters": {"name_hash": mark}}


def _pin(digest: str) -> Json:
    return {"uri": f"urn:{digest}", "digest": digest}


def _as_made(data: Json, definition: Definition) -> Json:
    """Only what a worker acts on. Raises ValueError if it has no such generator."""
    generator = data["generator"]
    if generator == STORED:
        absent = "artifact" not in data
        return data if absent else {"generator": STORED, "artifact": data["artifact"]}
    if generator == RANDOM or (generator == CUSTOM and definition.input_maker):
        return {"generator": generator}
    raise ValueError(generator)
