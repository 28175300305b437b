"""A FlashInfer-Trace definition as it is pinned: what the registry and a worker both read of it."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from registry.runner.contract.source_tree import SourceTree

REFERENCE_FILE = "reference.py"
MAX_SIZE = 2**53 - 1
RANDOM, CUSTOM = "random", "custom"  # the ways to make an input that is not stored
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}


@dataclass(frozen=True)
class Argument:
    name: str
    dtype: str  # as torch names it
    shape: list[str] | None  # of axes and digits; None for a Python number

    def sized(self, sizes: dict[str, int]) -> list[int]:
        return [sizes[size] if size in sizes else int(size) for size in self.shape or []]


@dataclass(frozen=True)
class Definition:
    """Descriptions and tags are left out, so that editing one makes no new operation."""

    name: str
    op_type: str | None
    variables: list[str]
    constants: dict[str, int]
    expressions: dict[str, str]
    inputs: list[Argument]  # in call order
    outputs: list[Argument]
    reference: str  # Python, with a function `run`
    input_maker: str | None  # the function in it that makes the custom inputs

    @classmethod
    def of(cls, tree: SourceTree) -> "Definition":
        """Raises KeyError or TypeError unless `to_tree` made it."""
        given = dict(tree.settings["definition"])
        for side in ("inputs", "outputs"):
            given[side] = [Argument(**argument) for argument in given[side]]
        return cls(**given, reference=tree.files[REFERENCE_FILE])

    def to_tree(self) -> SourceTree:
        settings = asdict(self)
        files = {REFERENCE_FILE: settings.pop("reference")}
        return SourceTree(REFERENCE_FILE, files, settings={"definition": settings})

    def sizes(self, axes: dict[str, int]) -> dict[str, int]:
        """The size of every axis, from a workload's `axes`.

        Raises ValueError if one comes to no size.
        """
        sizes = self.constants | {name: axes[token(name)] for name in self.variables}
        return sizes | {name: evaluate(text, sizes) for name, text in self.expressions.items()}


def token(name: str) -> str:
    """A name as a manifest spells it."""
    plain = re.sub("[^a-z0-9_]", "_", name.lower())
    return plain if plain[:1].isalpha() else f"x_{plain}"


def evaluate(expression: str, sizes: dict[str, int]) -> int:
    def value(node: Any) -> int:
        if isinstance(node, ast.Constant) and type(node.value) is int:
            return node.value
        if isinstance(node, ast.Name) and node.id in sizes:
            return sizes[node.id]
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            left, right = value(node.left), value(node.right)
            if isinstance(node.op, ast.Div) and left % right:
                raise ValueError(f"{expression} is not a whole number")
            return _ARITHMETIC[type(node.op)](left, right)
        raise ValueError(f"{expression} is not + - * / // and % on const and var axes")

    try:
        size = value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, ZeroDivisionError) as error:
        raise ValueError(f"{expression} cannot be worked out") from error
    if not 0 <= size <= MAX_SIZE:
        raise ValueError(f"{expression} is {size}, which is no size")
    return size
