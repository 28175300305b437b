"""A definition: from the user's JSON to one artifact, and to the operation that pins it."""

import ast
import re
import warnings
from collections.abc import Iterable
from urllib.parse import quote

from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten, slug
from registry.rules.kinds.naming import named
from registry.rules.records.source_files import MAX_SOURCE, SourceFile
from registry.rules.sources.flashinfer.fields import Fields
from registry.runner.contract import dtypes
from registry.runner.contract.source_tree import SourceTree
from registry.runner.conventions.definitions import Argument, Definition, token

LANGUAGE = "flashinfer_trace"  # of an operation's reference
_ALIASES = {cast: name for cast, name in dtypes.CASTS.items() if name.startswith("float")}
_EXPRESSION = re.compile(r"[A-Za-z0-9_+*%/() -]{1,200}")


def read(fields: Fields) -> Definition:
    axes = fields.inside("axes")
    _require_distinct(axes, axes.values)
    types = {
        name: axes.inside(name).choice("type", ("var", "const", "expr")) for name in axes.values
    }

    def of_type(wanted: str) -> list[str]:
        return sorted(name for name in types if types[name] == wanted)

    maker = "custom_inputs_entrypoint"
    definition = Definition(
        name=fields.text("name"),
        op_type=fields.text("op_type") if fields.get("op_type", str, "") else None,
        variables=of_type("var"),
        constants={name: axes.inside(name).size("value") for name in of_type("const")},
        expressions={name: _expression(axes.inside(name)) for name in of_type("expr")},
        inputs=_arguments(fields, "inputs", axes),
        outputs=_arguments(fields, "outputs", axes),
        reference=fields.text("reference"),
        input_maker=fields.text(maker) if fields.get(maker, str, "") else None,
    )
    _require_functions(fields, definition)
    if len(artifact(definition).data) > MAX_SOURCE:
        raise fields.error("reference", f"is over {MAX_SOURCE >> 20} MiB. Shorten it.")
    return definition


def artifact(definition: Definition, licence: str | None = None) -> SourceFile:
    return SourceFile(definition.name, definition.to_tree().to_bytes(), licence)


def pinned(code: SourceFile) -> Definition:
    """The artifact may be a stranger's, so it passes the checks that a user's file does."""
    try:
        tree = SourceTree.of(code.data)
        found = tree and read(Fields(_document(Definition.of(tree)), code.name))
    except (AttributeError, KeyError, TypeError, ValueError):
        found = None
    if not found or artifact(found).data != code.data:
        raise BadInput(
            f"{code.name} is not a definition as `registry` pins one. Report it with "
            "`registry note --type issue`."
        )
    return found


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
    """As a manifest spells it."""
    return token(dtypes.manifest_name(argument.dtype))


def _argument_spec(argument: Argument) -> Json:
    dtype = {"dtype": dtype_of(argument)}
    if not argument.shape:
        return {"name": token(argument.name), "scalar": dtype}
    shape = [int(size) if size.isdecimal() else token(size) for size in argument.shape]
    return {"name": token(argument.name), "tensor": {"shape": shape} | dtype}


def _expression(axis: Fields) -> str:
    if not _EXPRESSION.fullmatch(text := axis.text("expression")):
        raise axis.error("expression", "is not arithmetic. Use + - * / // and % on other axes.")
    return text


def _arguments(fields: Fields, side: str, axes: Fields) -> list[Argument]:
    listed, arguments = fields.inside(side), []
    if not listed.values:
        raise fields.error(side, "is empty. Give at least one.")
    _require_distinct(listed, listed.values)
    for name in listed.values:
        given = listed.inside(name)
        dtype = given.text("dtype")
        shape = _shape(given, axes) if given.has("shape") else None
        arguments.append(Argument(name, _ALIASES.get(dtype, dtype), shape))
    return arguments


def _shape(argument: Fields, axes: Fields) -> list[str]:
    shape = [str(size) for size in argument.get("shape", list)]
    for size in shape:
        if size not in axes.values and not re.fullmatch("[0-9]{1,15}", size):
            raise argument.error("shape", f"has {shorten(size, 50)!r}. Add that axis to /axes.")
    return shape


def _require_distinct(fields: Fields, names: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for name in names:
        if not (name.isidentifier() and name.isascii()):
            raise fields.error(name, "is not a name. Use letters, digits and _.")
        if (twin := first.setdefault(token(name), name)) != name:
            raise fields.error(name, f"and {twin} are one name in lower case. Rename one.")


def _require_functions(fields: Fields, definition: Definition) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            body = ast.parse(definition.reference).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise fields.error("reference", f"is not Python: {error}. Correct it.") from error
    defined = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    for name in filter(None, ("run", definition.input_maker)):
        if name not in defined:
            raise fields.error("reference", f"has no function {shorten(name, 50)!r}. Define it.")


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
