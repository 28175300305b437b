"""The OpenAPI description, made from the JSON routes and the types that they return."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from flask import Flask, Response

from registry.format.findings import Finding
from registry.format.replies import reply, to_json
from registry.format.strict_json import Json
from registry.runner import __version__
from registry.web import reply_types
from registry.web.rendering import as_json

_IN_A_PATH = re.compile(r"<(?:(hex):)?(\w+)>")
_ACCEPTED = {"200": "Already present", "201": "Accepted", "202": "Accepted; the forge is behind"}


@reply("error findings")
class Error(NamedTuple):
    error: str
    findings: list[Finding]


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
    items: str | None
    query: tuple[Parameter, ...]
    body: Any
    of_a_record: bool


def described(
    summary: str,
    *query: Parameter,
    body: Any = None,
    of_a_record: bool = False,
    items: str | None = None,
) -> Callable[[Callable[..., Any]], Callable[..., Response]]:
    """Describes a route that returns a typed reply, alone or with its status and headers.

    If it returns a Page, `items` names the field that holds those.
    """

    def describe(function: Callable[..., Any]) -> Callable[..., Response]:
        @wraps(function)
        def route(*arguments: Any, **named: Any) -> Response:
            answer = function(*arguments, **named)
            if items:
                return as_json(to_json(answer) | {items: answer.items})
            return as_json(*answer) if type(answer) is tuple else as_json(answer)

        returned = get_type_hints(function)["return"]
        of = get_args(returned)[0] if get_origin(returned) is tuple else returned
        vars(route)["operation"] = _Operation(summary, of, items, query, body, of_a_record)
        return route

    return describe


def description(app: Flask) -> Json:
    routes = ((rule.rule, app.view_functions[rule.endpoint]) for rule in app.url_map.iter_rules())
    operations = {
        path: vars(route)["operation"] for path, route in routes if "operation" in vars(route)
    }
    types = [(Error, None), *((one.reply, one.items) for one in operations.values())]
    types += [(one.body, None) for one in operations.values() if one.body]
    schemas, components = reply_types.schemas(tuple(dict.fromkeys(types)))
    return {
        "openapi": "3.1.0",
        "info": {"title": "kernel-registry", "version": __version__},
        "paths": {
            _IN_A_PATH.sub(lambda part: f"{{{_in_a_path(part).name}}}", path): _path(
                path, one, schemas
            )
            for path, one in operations.items()
        },
        "components": {"schemas": components},
    }


def _path(path: str, operation: _Operation, schemas: dict[Any, Json]) -> Json:
    def content(of: Any) -> Json:
        items = operation.items if of is operation.reply else None
        return {"content": {"application/json": {"schema": schemas[of, items]}}}

    def response(meaning: str, of: Any = operation.reply) -> Json:
        return {"description": meaning} | content(of)

    if operation.body:
        responses = {code: response(meaning) for code, meaning in _ACCEPTED.items()}
        responses["4XX"] = response("Invalid, refused, or over a limit", Error)
        body = {"required": True} | content(operation.body)
        return {"post": {"summary": operation.summary, "requestBody": body, "responses": responses}}
    responses = {
        "200": response(operation.summary),
        "4XX": response("Not found, or a bad parameter", Error),
    }
    if operation.of_a_record:
        responses["410"] = response("It is withheld")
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
