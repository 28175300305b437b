"""The JSON Schema of each reply, from the fields that it lists and their attributes' types."""

import inspect
import json
import operator
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property, reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from typing_extensions import TypedDict, is_typeddict

from registry.format.replies import Digest, fields_of
from registry.format.strict_json import Json

Described = tuple[Any, str | None]  # a type; and if it is a Page, the field that holds its items


@cache
def schemas(types: tuple[Described, ...]) -> tuple[dict[Described, Json], Json]:
    """That of each type, and the named ones that they refer to."""
    from pydantic import TypeAdapter  # late, since it takes a tenth of a second

    adapters = (TypeAdapter(_page(hint, items) if items else _plain(hint)) for hint, items in types)
    by_place, definitions = TypeAdapter.json_schemas(
        [(place, "validation", adapter) for place, adapter in enumerate(adapters)],
        ref_template="#/components/schemas/{model}",
    )
    listed = [by_place[place, "validation"] for place in range(len(types))]
    # A TypedDict's name ends in Json, and its component's does not.
    listed, components = json.loads(
        json.dumps([listed, definitions["$defs"]]).replace('Json"', '"')
    )
    return dict(zip(types, listed, strict=True)), components


@cache
def _plain(hint: Any) -> Any:
    """The same type with a TypedDict for each reply, which pydantic can describe."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint == Digest:
        from pydantic import Field

        return Annotated[str, Field(pattern="^sha256:[0-9a-f]{64}$")]
    if fields_of(hint):
        return _either([_typed(name, fields, hint) for name, fields in _variants(hint).items()])
    if is_typeddict(hint):
        return _typed(hint.__name__, hint.__annotations__, hint)
    if origin in (Union, UnionType):
        return _either(list(map(_plain, parts)))
    if origin in (list, tuple, Sequence):
        return list[_plain(parts[0])]  # type: ignore[misc]
    if origin is dict:
        return dict[str, _plain(parts[1])]  # type: ignore[misc]
    return float if hint is Fraction else hint


@cache
def _page(hint: Any, items: str) -> Any:
    (fields,) = _variants(hint).values()
    name = f"{get_args(hint)[0].__name__}{items.title()}Page"
    return _typed(name, fields | {items: _attribute(hint, "items")}, get_origin(hint))


def _variants(hint: Any) -> dict[str, dict[str, Any]]:
    """The types of its fields. Where it spreads one of several replies, there is a set for each."""
    variants: dict[str, dict[str, Any]] = {hint.__name__: {}}
    for name, path in fields_of(get_origin(hint) or hint):
        choices = _choices(reduce(_attribute, path, hint))
        if name:
            variants = {key: own | {name: _either(choices)} for key, own in variants.items()}
        else:
            variants = {
                key + (spread if choices[1:] else ""): own | fields
                for key, own in variants.items()
                for choice in choices
                for spread, fields in _variants(choice).items()
            }
    return variants


def _attribute(hint: Any, name: str) -> Any:
    """The type of a field or a property. It may be None if its owner may."""
    owner, *none = sorted(_choices(hint), key=lambda choice: choice is NoneType)
    cls = get_origin(owner) or owner
    member = inspect.getattr_static(cls, name, None)
    if isinstance(member, property | cached_property):
        getter = member.fget if isinstance(member, property) else member.func
        own = get_type_hints(getter, include_extras=True)["return"]
    else:
        own = get_type_hints(cls, include_extras=True)[name]
    return _either([own[get_args(owner)] if getattr(own, "__parameters__", ()) else own, *none])


def _typed(name: str, fields: dict[str, Any], documented: type) -> Any:
    typed: Any = TypedDict(name, {key: _plain(hint) for key, hint in fields.items()})  # type: ignore[misc]
    is_generated = (documented.__doc__ or "").startswith(f"{documented.__name__}(")
    typed.__doc__ = None if is_generated else documented.__doc__
    return typed


def _choices(hint: Any) -> list[Any]:
    return list(get_args(hint)) if get_origin(hint) in (Union, UnionType) else [hint]


def _either(hints: list[Any]) -> Any:
    return reduce(operator.or_, hints)
