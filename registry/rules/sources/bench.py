"""A bench file and a library's function as manifests."""

from collections.abc import Sequence
from urllib.parse import quote

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.kinds.naming import named
from registry.rules.records.functions import INTERFACE
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import manifests as kernelbench
from registry.rules.sources.kernelbench.problems import Arguments

LANGUAGE = "python_bench"  # of an operation's reference


def operation(code: SourceFile, sizes: Sequence[Arguments]) -> Manifest:
    """One for all its sizes. A dimension that follows no one axis is called `derived`."""

    def dimension(place: int, position: int) -> int | str:
        shapes = ([one.shape for one in size.inputs[place : place + 1]] for size in sizes)
        lengths = [
            shape[0][position] if shape and shape[0][position:] else None for shape in shapes
        ]
        following = (axis for axis in axes if [size.axes.get(axis) for size in sizes] == lengths)
        return next(following, "derived" if len(set(lengths)) > 1 else int(lengths[0] or 0))

    axes = sorted({axis for size in sizes for axis in size.axes})
    inputs = [
        {
            "name": one.name,
            "tensor": {
                "shape": [dimension(place, n) for n in range(len(one.shape))],
                "dtype": one.dtype,
            },
        }
        for place, one in enumerate(sizes[0].inputs)
    ]
    artifact = {"uri": f"urn:{code.digest}/{quote(code.name)}", "digest": code.digest}
    spec = {
        "family": kernelbench.family(code.name, None),
        "axes": {axis: {"role": "variable", "type": "integer"} for axis in [*axes, "derived"]},
        "inputs": inputs,
        "outputs": [{"name": "out", "tensor": {"shape": ["derived"], "dtype": "float"}}],
        "semantics": {"mutation": "none", "determinism": "unspecified"},
        "reference": {"language": LANGUAGE, "artifact": artifact},
    }
    return named(Kind.OPERATION, spec)


def implementation(operation: str, interface: str, code: SourceFile) -> Manifest:
    spec = kernelbench.implementation(operation, interface, code).spec
    called: Json = {"symbol": "run" if interface == INTERFACE else "reference"}
    revision: Json = {}
    if function := code.function:
        called = {"path": function.module, "symbol": function.symbol}
        revision = function.revision.to_json() if function.revision else {}
    return named(
        Kind.IMPLEMENTATION,
        spec | {"callable": spec["callable"] | called, "projectRevision": revision},
    )
