"""Finds a release's commands, options, routes and Python names in its code."""

import argparse
import inspect
import re
import runpy
import sys
from unittest import mock

import registry
from tests.support.builder import cli


class _Parsing(BaseException):
    """Carries a finished parser out of the program that built it."""


def _parser_of(program):
    def stop(parser, *arguments, **options):
        raise _Parsing(parser)

    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_args", stop):
            program()
    except _Parsing as parsing:
        return parsing.args[0]
    raise AssertionError("The program parsed no arguments.")


def _subcommands(parser):
    return {
        name: subparser
        for action in parser._actions
        if isinstance(action, argparse._SubParsersAction)
        for name, subparser in action.choices.items()
    }


def _options(parser):
    return {
        flag: {
            "takesValue": action.nargs != 0,
            "choices": list(map(str, action.choices or ())),
            "required": action.required,
        }
        for action in parser._actions
        if action.help != argparse.SUPPRESS
        for flag in action.option_strings
    }


def commands(words=()):
    """The options of each command, by its words, such as `trust add`. The top level is ``."""
    # A command's options are built only when it is named, so each takes a parser of its own.
    parser = _parser_of(lambda: cli(*words, "--help"))
    for word in words:
        parser = _subcommands(parser)[word]
    found = {" ".join(words): _options(parser)}
    for name in _subcommands(parser):
        found |= commands((*words, name))
    return found


def runner_options(runner):
    with mock.patch.object(sys, "argv", [str(runner), "--help"]):
        return _options(_parser_of(lambda: runpy.run_path(str(runner), run_name="__main__")))


def routes(app):
    """Such as `GET /api/kinds/<>`. A caller never sees the name of a variable part."""
    return sorted(
        f"{method} {re.sub('<[^>]*>', '<>', rule.rule)}"
        for rule in app.url_map.iter_rules()
        for method in rule.methods
    )


def query_parameters(app):
    """Such as `GET /api/search?limit`, from the OpenAPI description."""
    paths = app.test_client().get("/openapi.json").json["paths"]
    return sorted(
        f"{method.upper()} {re.sub('{[^}]*}', '<>', path)}?{parameter['name']}"
        for path, operations in paths.items()
        for method, operation in operations.items()
        for parameter in operation.get("parameters", ())
        if parameter["in"] == "query"
    )


def python_names():
    """The public functions with their parameters, and the public errors with what catches them."""
    public = {name: getattr(registry, name) for name in registry.__all__}
    errors = {name: value for name, value in public.items() if inspect.isclass(value)}
    catchers = errors | {"Exception": Exception}
    return {
        "errors": {
            name: [other for other, base in catchers.items() if issubclass(error, base)]
            for name, error in errors.items()
        },
        "functions": {name: _parameters(public[name]) for name in public if name not in errors},
    }


def _parameters(function):
    return {
        name: {
            "position": None if parameter.kind is parameter.KEYWORD_ONLY else position,
            "byName": parameter.kind is not parameter.POSITIONAL_ONLY,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
        for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items())
    }
