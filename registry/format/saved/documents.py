"""Manifests in files as people save them: JSON or YAML, alone, in lists, or in a copied page."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from registry.format import effort, strict_json
from registry.format.errors import BadInput, Invalid
from registry.format.findings import Code, Finding, pointer_to
from registry.format.manifest import Manifest
from registry.format.paths import MAX_MANIFEST
from registry.format.saved.authoring import from_author
from registry.format.text import decode

MAX_INPUT = 32 << 20
MAX_YAML = MAX_MANIFEST  # the parser is pure Python, so more than this is not a quick answer

_MAX_FINDINGS = 1000  # by then it is the wrong file
_RUN_PAGE = ("run", "protocol", "environment")
_SUBMISSION = ("projects", "operations", "workloads", "implementations", "runs")
_NOT_BLANK = re.compile(r"\S")
_JSON_START = re.compile(r'^[^\S\n]*(?:\[\s*)?\{\s*"', re.MULTILINE)
_FIRST_KEYS = "|".join(("apiVersion", "kind", "metadata", "spec", *_RUN_PAGE, *_SUBMISSION))
_YAML_START = re.compile(rf"^(?:- +)?['\"]?(?:{_FIRST_KEYS})['\"]?:(?:\s|$)", re.MULTILINE)
_YAML_MANIFEST = re.compile(r"^[ \t{-]{0,200}['\"]?(?:apiVersion|kind)['\"]?: ", re.MULTILINE)
_FENCED = re.compile(r"^```[a-z]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Browsers copy a page's indentation as no-break spaces. No JSON string spans a line, so the start
# of a line is never inside one.
_COPIED_INDENT = re.compile("^[ \t]*\u00a0[ \t\u00a0]*", re.MULTILINE)

Location = tuple[object, ...]


def read_manifests(data: bytes, name: str) -> list[Manifest]:
    return manifests_in(read_documents(data, name), name)


def manifests_in(documents: list[Any], name: str) -> list[Manifest]:
    """Every manifest in a file's documents, or every finding about them."""
    manifests: list[Manifest] = []
    findings: list[Finding] = []
    for number, document in enumerate(documents, 1):
        path = name if len(documents) == 1 else f"{name} (document {number})"
        for place, item in _unwrap(document, ()):
            effort.check()
            if len(findings) > _MAX_FINDINGS:
                raise Invalid(findings)
            try:
                manifests.append(from_author(item))
            except Invalid as error:
                prefix = pointer_to(place)
                findings += [
                    replace(finding, path=path, pointer=prefix + finding.pointer)
                    for finding in error.findings
                ]
    if findings:
        raise Invalid(findings)
    if not manifests:
        raise BadInput(f"{name} holds no manifest. Give JSON or YAML with apiVersion and kind.")
    return manifests


def read_documents(data: bytes, name: str) -> list[Any]:
    text = _text(data, name)
    if not text.lstrip().startswith(("{", "[")) and (fenced := _FENCED.search(text)):
        text = "\n" * text.count("\n", 0, fenced.start(1)) + text[fenced.start(1) :]
        text = re.sub(r"(?ms)^```\s*$.*?(?:^```[a-z]*$|\Z)", "---", text)
    as_json, as_yaml = _JSON_START.search(text), _YAML_START.search(text)
    if as_json and not (as_yaml and as_yaml.start() < as_json.start()):
        values, around = _json_in(text, name)
        return [*values, *_yaml_in(around, name)] if _YAML_MANIFEST.search(around) else values
    return _yaml_in(text, name)


def _yaml_in(text: str, name: str) -> list[Any]:
    if len(text) > MAX_YAML:
        raise BadInput(f"{name} is over the limit of 1 MiB for YAML. Split it, or use JSON.")
    from registry.format.saved import yaml_reader

    return yaml_reader.documents(text, name)


def read_json(data: bytes, name: str, *, strict: bool = True) -> Any:
    """One JSON value. Without `strict` it may hold NaN, as other people's Python writes it."""
    text = _text(data, name)
    value, end = _json_at(text, len(text) - len(text.lstrip()), name)
    if text[end:].strip():
        line = text.count("\n", 0, len(text) - len(text[end:].lstrip())) + 1
        raise BadInput(f"{name}, line {line}: there is more after the JSON. Remove it.")
    if strict:
        _check(value, name)
    return value


def read_json_values(data: bytes, name: str) -> list[Any]:
    """One JSON value, or several in a row, as in JSON Lines. They may hold NaN."""
    text, values, position = _text(data, name), [], 0
    while start := _NOT_BLANK.search(text, position):
        value, position = _json_at(text, start.start(), name)
        values.append(value)
    return values


def _text(data: bytes, name: str) -> str:
    if len(data) > MAX_INPUT:
        raise BadInput(f"{name} is over the limit of {MAX_INPUT >> 20} MiB. Split it.")
    if data.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        raise BadInput(f"{name} is an archive. Unpack it; or for a catalog, use `registry import`.")
    return decode(data, name)


def _check(value: object, name: str) -> None:
    try:
        strict_json.check_values(value)
    except Invalid as error:
        raise error.at(name) from error


def _json_in(text: str, name: str) -> tuple[list[Any], str]:
    """Each JSON object or list of objects that starts a line; and the text with a YAML document's
    end in the place of each, which is a copied page's words unless it holds a manifest.
    """
    text = _COPIED_INDENT.sub(lambda match: " " * len(match[0]), text)
    values, around, position = [], [], 0
    while match := _JSON_START.search(text, position):
        start = match.end() - len(match[0].lstrip())
        around.append(text[position : match.start()])
        value, position = _json_at(text, start, name)
        around.append("---" + "\n" * text.count("\n", match.start(), position))
        if position - start > MAX_MANIFEST * 4 and "kind" in value:
            raise BadInput(f"{name} holds a manifest over the limit of 1 MiB. Pin bulk data.")
        _check(value, name)
        values.append(value)
        # JSON that follows on the same line would otherwise be dropped as the page's text.
        rest = text[position : position + 200].partition("\n")[0].lstrip(" \t,")
        if rest.startswith(("{", "[")):
            line = text.count("\n", 0, position) + 1
            raise BadInput(f"{name}, line {line}: two JSON values share a line. Use a list.")
    return values, "".join([*around, text[position:]])


def _json_at(text: str, start: int, name: str) -> tuple[Any, int]:
    try:
        return json.JSONDecoder(object_pairs_hook=strict_json.unique_keys).raw_decode(text, start)
    except json.JSONDecodeError as error:
        problem = f"Line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}."
        fix = "Correct the JSON there, or copy it again whole."
        raise Invalid.one(Code.INVALID_JSON, problem, fix).at(name) from error
    except RecursionError as error:
        raise strict_json.too_deep().at(name) from error
    except ValueError as error:
        problem = f"It is not strict JSON: {str(error).partition(';')[0]}."
        raise Invalid.one(Code.INVALID_JSON, problem, "Correct that.").at(name) from error


def _unwrap(value: Any, place: Location) -> Iterator[tuple[Location, Any]]:
    """Open lists, run pages and submissions. Whatever is left is judged as a manifest."""
    if isinstance(value, list) and len(place) < strict_json.MAX_DEPTH:
        for number, item in enumerate(value):
            yield from _unwrap(item, (*place, number))
    elif not isinstance(value, dict) or not value or len(place) >= strict_json.MAX_DEPTH:
        yield place, value
    elif set(value) <= set(_RUN_PAGE) or set(value) <= set(_SUBMISSION):
        for key, item in value.items():
            if item is not None:
                yield from _unwrap(item, (*place, key))
    elif set(value) == {"projectSlug", "manifest"}:
        yield (*place, "manifest"), value["manifest"]
    else:
        yield place, value
