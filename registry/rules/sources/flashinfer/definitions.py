"""A definition: from the user's JSON to one artifact, and to the operation that pins it."""

import ast
import re
import warnings
from collections.abc import Iterator
from urllib.parse import quote

from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten, slug
from registry.rules.kinds.naming import named
from registry.rules.records.source_files import MAX_SOURCE, SourceFile
from registry.rules.sources.flashinfer.documents import Document
from registry.runner.contract import dtypes
from registry.runner.contract.source_tree import SourceTree
from registry.runner.conventions.definitions import Argument, Definition, token

LANGUAGE = "flashinfer_trace"  # of an operation's reference
_ALIASES = {cast: name for cast, name in dtypes.CASTS.items() if name.startswith("float")}


def read(document: Document) -> Definition:
    given = document.checked("definition")
    for part in ("axes", "inputs", "outputs"):
        _require_distinct(document.inside(part))

    def axes(of_type: str) -> dict[str, Json]:
        return {
            name: axis for name, axis in sorted(given["axes"].items()) if axis["type"] == of_type
        }

    definition = Definition(
        name=given["name"],
        op_type=given.get("op_type") or None,
        variables=list(axes("var")),
        constants={name: int(axis["value"]) for name, axis in axes("const").items()},
        expressions={name: axis["expression"] for name, axis in axes("expr").items()},
        inputs=list(_arguments(document, "inputs")),
        outputs=list(_arguments(document, "outputs")),
        reference=given["reference"],
        input_maker=given.get("custom_inputs_entrypoint") or None,
    )
    _require_functions(document, definition)
    if len(artifact(definition).data) > MAX_SOURCE:
        raise document.error("reference", problem=f"is over {MAX_SOURCE >> 20} MiB. Shorten it.")
    return definition


def artifact(definition: Definition, licence: str | None = None) -> SourceFile:
    return SourceFile(definition.name, definition.to_tree().to_bytes(), licence)


def pinned(code: SourceFile) -> Definition:
    """The artifact may be a stranger's, so it passes the checks that a user's file does."""
    try:
        tree = SourceTree.of(code.data)
        definition = tree and read(Document.of(_document(Definition.of(tree)), code.name))
    except (AttributeError, KeyError, TypeError, ValueError):
        definition = None
    if not definition or artifact(definition).data != code.data:
        raise BadInput(
            f"{code.name} is not a definition as `registry` pins one. Report it with "
            "`registry note --type issue`."
        )
    return definition


def operation(definition: Definition) -> Manifest:
    roles: dict[str, Json] = {name: {"role": "variable"} for name in definition.variables}
    for name, size in definition.constants.items():
        roles[name] = {"role": "constant", "value": size}
    for name, text in definition.expressions.items():
        roles[name] = {"role": "derived", "expression": text.lower()}
    digest = artifact(definition).digest
    pin = {"uri": f"urn:{digest}/{quote(shorten(definition.name, 150), safe='')}", "digest": digest}
    return named(
        Kind.OPERATION,
        {
            "family": slug(definition.op_type or "other", 100),
            "axes": {token(name): role | {"type": "integer"} for name, role in roles.items()},
            "inputs": list(map(_argument_spec, definition.inputs)),
            "outputs": list(map(_argument_spec, definition.outputs)),
            "semantics": {"mutation": "none", "determinism": "unspecified"},
            "reference": {"language": LANGUAGE, "artifact": pin},
        },
    )


def dtype_of(argument: Argument) -> str:
    """The argument's dtype, as a manifest spells it."""
    return token(dtypes.manifest_name(argument.dtype))


def _argument_spec(argument: Argument) -> Json:
    dtype = {"dtype": dtype_of(argument)}
    if not argument.shape:
        return {"name": token(argument.name), "scalar": dtype}
    shape = [int(size) if size.isdecimal() else token(size) for size in argument.shape]
    return {"name": token(argument.name), "tensor": {"shape": shape} | dtype}


def _arguments(document: Document, side: str) -> Iterator[Argument]:
    for name, given in document.values[side].items():
        shape = list(map(str, given["shape"])) if "shape" in given else None
        for size in shape or ():
            if size not in document.values["axes"] and not re.fullmatch("[0-9]{1,15}", size):
                problem = f"has {shorten(size, 50)!r}. Add that axis to /axes."
                raise document.error(side, name, "shape", problem=problem)
        yield Argument(name, _ALIASES.get(given["dtype"], given["dtype"]), shape)


def _require_distinct(document: Document) -> None:
    first: dict[str, str] = {}
    for name in document.values:
        if not (name.isidentifier() and name.isascii()):
            raise document.error(name, problem="is not a name. Use letters, digits and _.")
        if (twin := first.setdefault(token(name), name)) != name:
            raise document.error(
                name, problem=f"and {twin} are one name in lower case. Rename one."
            )


def _require_functions(document: Document, definition: Definition) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            body = ast.parse(definition.reference).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise document.error("reference", problem=f"is not Python: {error}. Correct it.") from error
    defined = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    for name in filter(None, ("run", definition.input_maker)):
        if name not in defined:
            raise document.error(
                "reference", problem=f"has no function {shorten(name, 50)!r}. Define it."
            )


def _document(definition: Definition) -> Json:
    """What `read` takes."""
    axes: Json = {name: {"type": "var"} for name in definition.variables}
    for name, size in definition.constants.items():
        axes[name] = {"type": "const", "value": size}
    for name, text in definition.expressions.items():
        axes[name] = {"type": "expr", "expression": text}
    return vars(definition) | {
        "axes": axes,
        "inputs": {argument.name: vars(argument) for argument in definition.inputs},
        "outputs": {argument.name: vars(argument) for argument in definition.outputs},
        "custom_inputs_entrypoint": definition.input_maker,
    }
