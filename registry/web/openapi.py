"""The OpenAPI description, made from the JSON routes and the types that they return."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, get_args, get_origin, get_type_hints

from flask import Flask, Response

from registry.format.strict_json import Json
from registry.runner import __version__
from registry.web.rendering import as_json
from registry.web.replies import ErrorJson

_IN_A_PATH = re.compile(r"<(?:(hex):)?(\w+)>")
_ACCEPTED = {"200": "Already present", "201": "Accepted", "202": "Accepted; the forge is behind"}


@dataclass(frozen=True)
class Parameter:
    name: str
    meaning: str
    schema: Json = field(default_factory=lambda: {"type": "string"})

    def to_json(self, place: str) -> Json:
        named = {"name": self.name, "in": place, "required": place == "path"}
        return named | {"description": self.meaning, "schema": self.schema}


@dataclass(frozen=True)
class _Operation:
    summary: str
    reply: Any
    query: tuple[Parameter, ...]
    body: Any
    of_a_record: bool


def described(
    summary: str, *query: Parameter, body: Any = None, of_a_record: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Response]]:
    """For a route that returns a typed reply, alone or with its status and headers."""

    def describe(function: Callable[..., Any]) -> Callable[..., Response]:
        @wraps(function)
        def route(*arguments: Any, **named: Any) -> Response:
            answer = function(*arguments, **named)
            return as_json(*answer) if isinstance(answer, tuple) else as_json(answer)

        returned = get_type_hints(function)["return"]
        reply = get_args(returned)[0] if get_origin(returned) is tuple else returned
        vars(route)["operation"] = _Operation(summary, reply, query, body, of_a_record)
        return route

    return describe


def description(app: Flask) -> Json:
    routes = ((rule.rule, app.view_functions[rule.endpoint]) for rule in app.url_map.iter_rules())
    found = {path: vars(route)["operation"] for path, route in routes if "operation" in vars(route)}
    types = [ErrorJson, *(t for one in found.values() for t in (one.reply, one.body) if t)]
    schemas, components = _schemas(tuple(dict.fromkeys(types)))
    return {
        "openapi": "3.1.0",
        "info": {"title": "kernel-registry", "version": __version__},
        "paths": {
            _IN_A_PATH.sub(lambda part: f"{{{_in_a_path(part).name}}}", path): _path(
                path, one, schemas
            )
            for path, one in found.items()
        },
        "components": {"schemas": components},
    }


@cache
def _schemas(types: tuple[Any, ...]) -> tuple[dict[Any, Json], Json]:
    """That of each type, and the named ones that they refer to."""
    from pydantic import TypeAdapter  # late, since it takes a tenth of a second

    by_place, definitions = TypeAdapter.json_schemas(
        [(place, "validation", TypeAdapter(one)) for place, one in enumerate(types)],
        ref_template="#/components/schemas/{model}",
    )
    listed = [by_place[place, "validation"] for place in range(len(types))]
    # A type's name ends in Json, and its component's does not.
    schemas, components = json.loads(
        json.dumps([listed, definitions["$defs"]]).replace('Json"', '"')
    )
    return dict(zip(types, schemas, strict=True)), components


def _path(path: str, operation: _Operation, schemas: dict[Any, Json]) -> Json:
    def content(of: Any) -> Json:
        return {"content": {"application/json": {"schema": schemas[of]}}}

    def reply(meaning: str, of: Any = operation.reply) -> Json:
        return {"description": meaning} | content(of)

    if operation.body:
        responses = {code: reply(meaning) for code, meaning in _ACCEPTED.items()}
        responses["4XX"] = reply("Invalid, refused, or over a limit", ErrorJson)
        body = {"required": True} | content(operation.body)
        return {"post": {"summary": operation.summary, "requestBody": body, "responses": responses}}
    responses = {
        "200": reply(operation.summary),
        "4XX": reply("Not found, or a bad parameter", ErrorJson),
    }
    if operation.of_a_record:
        responses["410"] = reply("It is withheld")
        responses["302"] = {"description": "A prefix leads to its digest"}
    parameters = [_in_a_path(part).to_json("path") for part in _IN_A_PATH.finditer(path)]
    parameters += [parameter.to_json("query") for parameter in operation.query]
    return {"get": {"summary": operation.summary, "parameters": parameters, "responses": responses}}


def _in_a_path(part: re.Match[str]) -> Parameter:
    is_hex, name = part.groups()
    if is_hex:
        digits = {"type": "string", "pattern": "^[0-9a-f]{8,64}$"}
        return Parameter("hex" if name == "name" else name, "A digest in hex", digits)
    slug = {"type": "string", "pattern": "^[a-z0-9-]+$"}
    return Parameter(name, "Such as benchmark-run, or a card's slug", slug)
