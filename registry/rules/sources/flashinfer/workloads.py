"""A workload: one line of a sweep, as a WorkloadCase that says how each input is made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256

from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.kinds.naming import named
from registry.rules.sources.flashinfer import definitions
from registry.rules.sources.flashinfer.fields import Fields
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


def read(fields: Fields, definition: Definition, operation: str, find: FindTensor) -> Workload:
    given = _variables(fields.inside("axes"), definition)
    axes = {token(name): size for name, size in given.items()}
    try:
        sizes = definition.sizes(axes)
    except ValueError as error:
        raise fields.error("axes", f"do not fit the definition: {error}. Correct one.") from error
    inputs = fields.inside("inputs", {})
    for name in inputs.values.keys() - {argument.name for argument in definition.inputs}:
        raise inputs.error(name, f"is no input of {definition.name}. Remove it.")
    data, numbers, tensors = dict[str, Json](), dict[str, float](), list[bytes]()
    for argument in definition.inputs:
        how = inputs.inside(argument.name, {"type": RANDOM})
        kind = _kind(how, argument, definition)
        if kind == "scalar":
            numbers[token(argument.name)] = _number(how, argument)
        elif kind == STORED:
            path, key = how.text("path"), how.text("tensor_key")
            try:
                found = find(path, key, argument.dtype, argument.sized(sizes))
            except BadInput as error:
                raise how.error("path", f"cannot be used. {error}") from error
            data[token(argument.name)] = _stored(found, f"{path.removeprefix('./')}\n{key}")
            tensors += [] if found is None else [found]
        else:
            data[token(argument.name)] = {"generator": kind}
    return Workload(
        manifest=_manifest(definition, operation, axes, data, numbers),
        label=", ".join(f"{name}={size}" for name, size in given.items()) or definition.name,
        uuid=fields.text("uuid") if fields.has("uuid") else None,
        tolerance=_tolerance(fields.inside("tolerance", {})),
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
            name: _number(Fields(stated[name], "Its workload", ("scalars", name)), argument)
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


def _variables(axes: Fields, definition: Definition) -> dict[str, int]:
    for name in definition.variables:
        if not axes.has(name):
            raise axes.error(name, "is missing. Give its size.")
    for name in (name for name in axes.values if name not in definition.variables):
        if definition.constants.get(name) != axes.size(name):
            raise axes.error(name, f"is no var axis of {definition.name}. Remove it.")
    return {name: axes.size(name) for name in definition.variables}


def _kind(how: Fields, argument: Argument, definition: Definition) -> str:
    made = (CUSTOM,) if definition.input_maker else ()
    if argument.shape:
        return how.choice("type", (RANDOM, STORED, *made))
    # A workload cannot list an input with no shape and no value, so its definition must tell.
    return how.choice("type", ("scalar", *(made or (RANDOM,))))


def _number(how: Fields, argument: Argument) -> int | float:
    value = how.values.get("value")
    number = int(value) if isinstance(value, bool) else how.number("value")
    is_whole = argument.dtype.startswith(("int", "uint"))
    if (is_whole and number != int(number)) or (argument.dtype == "bool" and number not in (0, 1)):
        raise how.error("value", f"is no {argument.dtype}. Correct it, or the input's dtype.")
    return number


def _stored(tensor: bytes | None, name: str) -> Json:
    if tensor is not None:
        return {"generator": STORED, "artifact": _pin(digest_of(tensor))}
    # It cannot be pinned, and yet two workloads that name different tensors must differ.
    mark = int(sha256(name.encode()).hexdigest()[:13], 16)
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


def _tolerance(given: Fields) -> dict[str, float]:
    return {
        token(name): float(value if isinstance(value, bool) else given.number(name))
        for name, value in sorted(given.values.items())
        if value is not None
    }
