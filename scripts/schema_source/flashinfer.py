"""The parts of FlashInfer-Trace's files that are read, in both dialects. Other fields may be there.

A field that is null is taken out before a file is checked, since both dialects count it as absent.
"""

from schema_source import vocabulary as v
from schema_source.vocabulary import Schema, about, array, choice, closed, needs

_STRING = {"title": "text", "type": "string"}
_TEXT = {"title": "some text", "type": "string", "pattern": "[^ \\t\\n\\r]"}
_TEXTS = array(_TEXT)
_NUMBER = v.NUM | {"minimum": -v.MAX_INTEGER, "maximum": v.MAX_INTEGER}
_NUMBER_OR_BOOL = {"title": "a number", "anyOf": [_NUMBER, v.BOOL]}
_OBJECT = {"title": "an object", "type": "object"}


def _having(required: dict[str, Schema] | None = None, /, **optional: Schema) -> Schema:
    return closed(required, **optional) | {"additionalProperties": True}


def _each(values: Schema) -> Schema:
    return _OBJECT | {"additionalProperties": values}


_AXIS = _having(
    {"type": choice("var", "const", "expr")},
    value=v.INT0,
    expression=v.pattern(
        "arithmetic: + - * / // and % on other axes", "[A-Za-z0-9_+*%/() -]+", 200
    ),
) | {"allOf": [needs("type", "const", "value"), needs("type", "expr", "expression")]}
_ARGUMENTS = _each(_having({"dtype": _TEXT}, shape=array({}))) | {
    "title": "an object with at least one argument",
    "minProperties": 1,
}
_DEFINITION = _having(
    {
        "name": _TEXT,
        "axes": _each(_AXIS),
        "inputs": _ARGUMENTS,
        "outputs": _ARGUMENTS,
        "reference": _TEXT,
    },
    op_type=_STRING,
    custom_inputs_entrypoint=_STRING,
)
_SPEC = _having(
    {"entry_point": _TEXT},
    language=_TEXT,
    languages=array(_TEXT, 1),
    destination_passing_style=v.BOOL,
    binding=_STRING,
    dependencies=_TEXTS,
    compile_options=_having(cflags=_TEXTS, cuda_cflags=_TEXTS, ld_flags=_TEXTS),
) | v.either("anyOf", "an object with a language, or languages", "language", "languages")
_SOURCES = array(_having({"path": _TEXT, "content": _STRING}))
_SOLUTION = _having(
    {"name": _TEXT, "definition": _TEXT, "spec": _SPEC, "sources": _SOURCES}, author=_STRING
)
_BUILD = _having(
    {
        "symbol": _TEXT,
        "languages": _TEXTS,
        "destination_passing": v.BOOL,
        "libraries": _TEXTS,
        "flags": _each(_TEXTS),
    },
    binding=_STRING,
)
_INPUT = _having({"type": _TEXT}, value=_NUMBER_OR_BOOL, path=_TEXT, tensor_key=_TEXT) | {
    "allOf": [
        needs("type", "scalar", "value"),
        needs("type", "safetensors", "path"),
        needs("type", "safetensors", "tensor_key"),
    ]
}
_WORKLOAD = _having(
    {"axes": _each(v.INT0)}, inputs=_each(_INPUT), uuid=_TEXT, tolerance=_each(_NUMBER_OR_BOOL)
)
_EVALUATION = _having(
    {
        "status": _TEXT,
        "timestamp": _TEXT,
        "environment": _having({"hardware": _TEXT}, libs=_each(_STRING)),
    },
    correctness=_OBJECT,
    performance=_OBJECT,
)
_LINE = _having(definition=_TEXT, solution=_STRING, workload=_OBJECT, evaluation=_OBJECT)
_TRACE = _having({"solution": _TEXT, "evaluation": _EVALUATION})

FILES = {
    "flashinfer-definition": about("A problem with axes.", _DEFINITION),
    "flashinfer-solution": about("A kernel for a definition.", _SOLUTION),
    "flashinfer-build": about("How a pinned solution is built and called.", _BUILD),
    "flashinfer-line": about(
        "A line of JSON Lines: a trace, or a workload, bare or wrapped.", _LINE
    ),
    "flashinfer-workload": about("A definition's sizes, and how its inputs are made.", _WORKLOAD),
    "flashinfer-trace": about("A line that has a solution's result.", _TRACE),
}
