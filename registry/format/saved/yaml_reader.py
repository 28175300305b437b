"""YAML 1.2 with the core schema only, built from parser events so that aliases can be bounded.

YAML libraries also resolve timestamps, which would change an instant's spelling and so its digest.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from registry.format import effort
from registry.format.errors import BadInput
from registry.format.strict_json import MAX_DEPTH

MAX_ALIASED = 1 << 20  # the size that all aliases together may stand for
_CORE = "tag:yaml.org,2002:"
_SCALARS: dict[str, tuple[str, Any]] = {
    "null": (r"null|Null|NULL|~|", lambda _: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (
        r"[-+]?[0-9]{1,400}|0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400}",
        lambda text: int(text, 0 if text[:2] in ("0o", "0x") else 10),
    ),
    "float": (
        r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
        lambda text: float(text.replace(".", "") if text[-1] in "fFnN" else text),
    ),
    "str": (r"(?s).*", str),
}


def documents(text: str, name: str) -> list[Any]:
    with _explained(name):
        return _Builder(iter(YAML(typ="safe", pure=True).parse(text)), name).documents()


def top_level_texts(text: str, name: str) -> dict[str, str]:
    """The top-level values of another program's settings, as they are written.

    A tag, such as Python's, is not run.
    """
    with _explained(name):
        top = YAML(typ="base", pure=True).compose(text.replace("\u00a0", " "))
    if top and not isinstance(top, MappingNode):
        raise BadInput(f"{name} holds no settings, such as `level: 1`. Check the file.")
    pairs = top.value if top else ()
    return {
        key.value: value.value for key, value in pairs if type(key) is type(value) is ScalarNode
    }


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise BadInput(
            f"{name}, line {mark.line + 1}, column {mark.column + 1}: {error.problem}. "
            "Correct the YAML there."
        ) from error
    # The scanner asserts on a %YAML version that it does not know, and overflows on \U escapes.
    except (YAMLError, AssertionError, ValueError, OverflowError, RecursionError) as error:
        problem = str(error).partition("\n")[0]
        raise BadInput(f"{name} is not YAML 1.2: {problem}. Save it as plain text.") from error


class _Builder:
    def __init__(self, stream: Iterator[Any], name: str) -> None:
        self.stream = stream
        self.name = name
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0
        self.aliased = 0

    def documents(self) -> list[Any]:
        parsed = []
        for event in self.stream:
            if isinstance(event, events.DocumentStartEvent):
                self.anchors.clear()
                parsed.append(self.node(next(self.stream), 0))
        return [document for document in parsed if document is not None]

    def node(self, event: Any, depth: int) -> Any:
        effort.check()
        if isinstance(event, events.AliasEvent):
            return self.alias(event)
        start = self.size
        self.size += 8
        if isinstance(event, events.ScalarEvent):
            self.size += len(event.value)
            value = self.scalar(event)
        elif depth >= MAX_DEPTH:
            raise self.refuse(event, f"it nests more than {MAX_DEPTH} levels deep. Flatten it.")
        elif event.tag not in (None, "!", _CORE + "seq", _CORE + "map"):
            raise self.refuse(event, f"the tag {event.tag} is not allowed. Remove it.")
        elif isinstance(event, events.SequenceStartEvent):
            value = [self.item(item, depth + 1) for item in self.children()]
        else:
            value = self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.size - start)
        return value

    def item(self, event: Any, depth: int) -> Any:
        """A list of other things is refused at its first, since the parser is slow."""
        if depth == 1 and isinstance(event, events.ScalarEvent):
            raise self.refuse(
                event, "this item is not a manifest. Check that it is the right file."
            )
        return self.node(event, depth)

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def mapping(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for event in self.children():
            key = self.node(event, depth)
            if not isinstance(key, str):
                raise self.refuse(event, "this key is not text. Put it in quotes.")
            if key in result:
                raise self.refuse(event, f"duplicate key {key!r}. Keep one.")
            result[key] = self.node(next(self.stream), depth)
        return result

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self.refuse(event, f"*{event.anchor} has no finished anchor. Define it first.")
        value, size = self.anchors[event.anchor]
        self.size += size
        self.aliased += size
        if self.aliased > MAX_ALIASED:
            raise self.refuse(event, "aliases expand to more than 1 MiB. Write the values out.")
        return value

    def scalar(self, event: Any) -> Any:
        if event.tag == "!" or (event.tag is None and event.style):
            return event.value
        for name, (pattern, convert) in _SCALARS.items():
            if event.tag in (None, _CORE + name) and re.fullmatch(pattern, event.value):
                return convert(event.value)
        raise self.refuse(event, f"the tag {event.tag} is not allowed on this value. Remove it.")

    def refuse(self, event: Any, problem: str) -> BadInput:
        return BadInput(f"{self.name}, line {event.start_mark.line + 1}: {problem}")
