"""The JSON Schemas: jsonschema-rs accepts quickly, and jsonschema explains a refusal."""

import json
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from registry.format.errors import Invalid
from registry.format.findings import Code, Finding, pointer_to
from registry.format.strict_json import Json
from registry.format.text import shorten

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator, ValidationError

MAX_ERRORS = 50  # for one file
_PACKAGE = Path(__file__).parent.parent
# A wheel carries the schemas inside the package; a checkout keeps them at the top.
FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"


@cache
def load(name: str) -> Json:
    schema: Json = json.loads((FOLDER / f"{name}.schema.json").read_bytes())
    return schema


@cache
def acceptor(name: str) -> Callable[[Any], bool]:
    import jsonschema_rs

    return jsonschema_rs.Draft202012Validator(load(name)).is_valid


@cache
def _explainer(name: str) -> "Draft202012Validator":
    from jsonschema import Draft202012Validator

    return Draft202012Validator(load(name))


def require(name: str, value: object, code: Code = Code.SCHEMA) -> None:
    if not acceptor(name)(value):
        raise Invalid(explain(name, value, code) or [disagreement()])


def explain(name: str, value: Any, code: Code = Code.SCHEMA) -> list[Finding]:
    """One finding for each place that breaks the schema."""
    by_place: dict[str, Finding] = {}
    for error in islice(_explainer(name).iter_errors(value), MAX_ERRORS):
        pointer = pointer_to(error.absolute_path)
        message, fix = _in_words(error)
        fix = fix or f"See schemas/{name}.schema.json."
        about_fields = error.validator in ("required", "additionalProperties")
        by_place.setdefault(pointer + message * about_fields, Finding(code, message, fix, pointer))
    return list(by_place.values())


def disagreement() -> Finding:
    return Finding(
        Code.SCHEMA,
        "The fast check refuses it and the reference check does not.",
        "That is a fault in kernel-registry: please report it with this file.",
    )


def _in_words(error: "ValidationError") -> tuple[str, str]:
    schema = error.schema if isinstance(error.schema, dict) else {}
    limit: Any = error.validator_value
    instance: Any = error.instance
    match error.validator:
        case "additionalProperties":
            known = list(schema["properties"])
            unknown = [key for key in instance if key not in known]
            close = get_close_matches(unknown[0][:100], known, n=1)
            fix = f'Did you mean "{close[0]}"?' if close else f"Use only {', '.join(known)}."
            return f"Unknown field {_shown(unknown)[1:].removesuffix(']')}.", fix
        case "required":
            missing = ", ".join(f'"{key}"' for key in limit if key not in instance)
            return f"Missing field {missing}.", "Add it."
        case "enum" | "const":
            choices = limit if error.validator == "enum" else [limit]
            return f"{_shown(instance)} is not allowed.", f"Use {' or '.join(map(str, choices))}."
        case "maxLength" | "maxItems" if "pattern" not in schema:
            unit = "characters" if error.validator == "maxLength" else "items"
            return f"It has {len(instance):,} {unit}.", f"Keep to {limit:,}."
        case "minItems":
            return f"It has {len(instance)} items.", f"Give at least {limit}."
        case _:
            expected = schema.get("title") or f"{error.validator} {json.dumps(limit)}"
            quote = schema.get("type") == "string" and isinstance(instance, int | float)
            return f"Expected {expected}, found {_shown(instance)}.", "Put it in quotes." * quote


def _shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 80)
