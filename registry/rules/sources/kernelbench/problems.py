"""Reads a KernelBench problem's inputs from its syntax tree. Nothing in it is executed."""

import ast
import math
import operator
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from registry.format.errors import BadInput
from registry.format.strict_json import MAX_INTEGER, Json
from registry.rules.records.source_files import MAX_SOURCE
from registry.runner.contract import dtypes

_MAX_RANK = 64
_MAKERS = ("rand", "randn", "randint")
_CASTS = {cast: dtypes.manifest_name(name) for cast, name in dtypes.CASTS.items()}
_DTYPES = _CASTS | {name: dtypes.as_observed(name) for name in dtypes.DTYPES}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: base**power if abs(power) <= 64 else math.inf,
    ast.LShift: lambda number, places: number << min(places, 64),
}


@dataclass(frozen=True)
class Input:
    name: str
    dimensions: tuple[str | int, ...]  # an axis by its name
    shape: tuple[int, ...]
    dtype: str


@dataclass(frozen=True)
class Arguments:
    """What a problem is called with."""

    inputs: tuple[Input, ...]
    axes: dict[str, int]
    scalars: dict[str, int | float]
    observed: bool = False  # from running it

    @classmethod
    def as_observed(cls, tensors: list[Json]) -> "Arguments":
        """Makes arguments from each tensor's shape and dtype, in order."""
        shaped = (
            (tuple(tensor["shape"]), tensor["dtype"]) for tensor in tensors if tensor["shape"]
        )
        inputs = (
            Input(f"input_{n}", shape, shape, dtype) for n, (shape, dtype) in enumerate(shaped, 1)
        )
        return cls(tuple(inputs), axes={}, scalars={}, observed=True)

    def is_borne_out_by(self, tensors: list[Json], numbers: list[float]) -> bool:
        real = Counter(
            (tuple(tensor["shape"]), tensor["dtype"]) for tensor in tensors if tensor["shape"]
        )
        read = Counter((one.shape, one.dtype) for one in self.inputs)
        return read == real and all(value in numbers for value in self.scalars.values())


class ShapesUnknown(BadInput):
    """The problem is sound, and only running it would tell its inputs."""


class _Unknown(Exception):
    """Only running the file would tell."""


def read(source: bytes, name: str) -> Arguments:
    try:
        return _Reader(_parse(source, name), name).signature()
    except RecursionError as error:
        raise BadInput(f"{name} nests too deeply to be read. Simplify get_inputs().") from error


def may_reshape(source: bytes, name: str) -> bool:
    """Whether get_inputs() does more than make and cast tensors, so that `read` could be wrong."""
    function = _Reader(_parse(source, name), name).defined["get_inputs"]
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Attribute(_, method)) if method in (*_MAKERS, *_CASTS, "to"):
                continue
            case ast.Return(ast.List(items) | ast.Tuple(items)) if _are_all_made_in(
                items, function
            ):
                continue
            case (
                ast.Return()
                | ast.Call()
                | ast.Subscript()
                | ast.BinOp()
                | ast.Compare()
                | ast.Attribute(_, "T" | "mT")
            ):
                return True
    return False


def _are_all_made_in(returned: list[ast.expr], function: ast.AST) -> bool:
    """Whether it returns as many values as it makes tensors, and so none from elsewhere."""
    if any(isinstance(item, ast.Starred | ast.List | ast.Tuple | ast.Dict) for item in returned):
        return False
    values = [item for item in returned if not isinstance(item, ast.Constant)]
    return len(values) == sum(1 for node in ast.walk(function) if _maker(node))


def _parse(source: bytes, name: str) -> ast.Module:
    if len(source) > MAX_SOURCE:
        raise BadInput(f"{name} is over the limit of 1 MiB for source code. Split it.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise BadInput(f"{name}, line {error.lineno or 1}: {error.msg}. Correct it.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{name} cannot be read as Python. Save it as UTF-8 text.") from error


class _Reader:
    def __init__(self, module: ast.Module, name: str) -> None:
        self.name = name
        self.defined = {
            n.name: n for n in module.body if isinstance(n, ast.FunctionDef | ast.ClassDef)
        }
        self.values: dict[str, Any] = {}
        self.local: set[str] = set()
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.axes: dict[str, int] = {}
        for statement in module.body:
            self.bind(statement)

    def signature(self) -> Arguments:
        for needed in ("Model", "get_inputs", "get_init_inputs"):
            if needed not in self.defined:
                raise BadInput(
                    f"{self.name} defines no {needed}. A problem needs Model, get_inputs() and "
                    "get_init_inputs(), as in KernelBench."
                )
        constants = dict(self.values)
        inputs = tuple(self.inputs())
        if not inputs or len({one.name for one in inputs}) < len(inputs):
            problem = "gives two inputs one name" if inputs else "makes no input that can be read"
            raise ShapesUnknown(
                f"{self.name}, line {self.defined['get_inputs'].lineno}: get_inputs() {problem}. "
                "Make each with torch.rand, randn or randint, and give each its own variable."
            )
        return Arguments(inputs, self.axes, dict(self.scalars(constants)))

    def bind(self, statement: ast.stmt) -> set[str]:
        """Follows an assignment. A name that anything else may set is no longer known."""
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return set()
        names = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and _stored(n)}
        constants: dict[str, Any] = {}
        try:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                value = self.evaluate(statement.value)
                for target in _targets(statement):
                    parts = target.elts if isinstance(target, ast.Tuple) else [target]
                    values = value if isinstance(target, ast.Tuple) else [value]
                    pairs = zip(parts, values, strict=True)
                    constants |= {
                        part.id: item for part, item in pairs if isinstance(part, ast.Name)
                    }
        except (_Unknown, TypeError, ValueError):
            pass
        for name in names:
            self.values.pop(name, None)
        self.values |= constants
        return names

    def evaluate(self, node: ast.expr) -> Any:
        """A number, or a flat tuple of numbers."""
        try:
            value = self._evaluate(node)
            items = value if isinstance(value, tuple) else (value,)
            numeric = all(type(item) in (int, float) and abs(item) <= MAX_INTEGER for item in items)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise _Unknown from error
        if not numeric or len(items) > _MAX_RANK:
            raise _Unknown
        return value

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.values[name]
            case ast.Tuple(items) | ast.List(items):
                return tuple(size for item in items for size in self.spread(item))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.evaluate(operand)
            case ast.BinOp(left, op, right):
                sides = self.evaluate(left), self.evaluate(right)
                if any(isinstance(side, tuple) for side in sides) and not isinstance(op, ast.Add):
                    raise _Unknown
                return _ARITHMETIC[type(op)](*sides)
            case ast.Subscript(value, index):
                return self.evaluate(value)[self.evaluate(index)]
            case ast.Attribute(ast.Name(name), "shape"):
                return self.shapes[name]
        raise _Unknown

    def spread(self, node: ast.expr) -> tuple[Any, ...]:
        return (
            tuple(self.evaluate(node.value))
            if isinstance(node, ast.Starred)
            else (self.evaluate(node),)
        )

    def inputs(self) -> Iterator[Input]:
        number = 0
        for statement in self.defined["get_inputs"].body:
            parents = {c: node for node in ast.walk(statement) for c in ast.iter_child_nodes(node)}
            calls = [node for node in ast.walk(statement) if _maker(node)]
            for call in sorted(calls, key=_position):
                assert isinstance(call, ast.Call)
                number += 1
                variable = _variable(statement, call)
                dimensions, shape = self.size(call, parents)
                if variable:
                    self.shapes[variable] = shape
                if shape:
                    name = _token(variable or "") or f"input_{number}"
                    yield Input(name, dimensions, shape, self.dtype(call, parents))
            self.local |= self.bind(statement)

    def size(
        self, call: ast.Call, parents: dict[ast.AST, ast.AST]
    ) -> tuple[tuple[str | int, ...], tuple[int, ...]]:
        written = [keyword.value for keyword in call.keywords if keyword.arg == "size"]
        written = written or (call.args[-1:] if _maker(call) == "randint" else call.args)
        if len(written) == 1 and isinstance(written[0], ast.Tuple | ast.List):
            written = written[0].elts
        dimensions: list[str | int] = []
        try:
            if _repeated(call, parents):
                raise _Unknown
            for node in written:
                value = self.evaluate(node.value if isinstance(node, ast.Starred) else node)
                sizes = value if isinstance(value, tuple) else (value,)
                if not all(type(size) is int and size >= 0 for size in sizes):
                    raise _Unknown
                axis = self.axis(node, value)
                dimensions += [axis] if axis else sizes
        except _Unknown as error:
            raise ShapesUnknown(
                f"{self.name}, line {call.lineno}: this input's size cannot be read without "
                "running the file. Write it from numbers and module-level constants, outside any "
                "loop or if."
            ) from error
        return tuple(dimensions), tuple(
            self.axes[d] if isinstance(d, str) else d for d in dimensions
        )

    def axis(self, node: ast.expr, value: object) -> str | None:
        if isinstance(node, ast.Name) and node.id not in self.local and isinstance(value, int):
            name = _token(node.id)
            # `N` and `n` may both exist, and only the first can have the name.
            if name and self.axes.setdefault(name, value) == value:
                return name
        return None

    def dtype(self, call: ast.Call, parents: dict[ast.AST, ast.AST]) -> str:
        latest = "int64" if _maker(call) == "randint" else "fp32"
        node: ast.AST | None = call
        method = None
        # From the call itself, outwards through each method called on its result.
        while isinstance(node, ast.Call | ast.BinOp):
            if isinstance(node, ast.Call):
                given = [keyword.value for keyword in node.keywords if keyword.arg == "dtype"]
                for argument in given + (node.args if method in ("to", "type") else []):
                    match argument:
                        case ast.Attribute(ast.Name("torch"), name):
                            latest = _DTYPES.get(name) or _token(name) or latest
                        case _ if argument in given:
                            raise ShapesUnknown(
                                f"{self.name}, line {argument.lineno}: this dtype cannot be read "
                                "without running the file. Write it out, as torch.float16."
                            )
                latest = _CASTS.get(method or "", latest)
            outer = parents.get(node)
            method = outer.attr if isinstance(outer, ast.Attribute) else None
            node = parents.get(outer) if outer and method else outer
        return latest

    def scalars(self, constants: dict[str, Any]) -> Iterator[tuple[str, int | float]]:
        for statement in self.defined["get_init_inputs"].body:
            match statement:
                case ast.Return(ast.List(items) | ast.Tuple(items)):
                    for name in (item.id for item in items if isinstance(item, ast.Name)):
                        value, token = constants.get(name), _token(name)
                        if isinstance(value, int | float) and token and token not in self.axes:
                            yield token, value


def _maker(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Attribute(ast.Name("torch"), name)) if name in _MAKERS:
            return name
    return None


def _repeated(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    """Whether it may run other than once."""
    while node in parents:
        node = parents[node]
        if isinstance(
            node, ast.For | ast.While | ast.If | ast.IfExp | ast.ListComp | ast.GeneratorExp
        ):
            return True
    return False


def _variable(statement: ast.stmt, call: ast.Call) -> str | None:
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        target = _targets(statement)[0]
        if isinstance(target, ast.Name) and _position(statement.value) == _position(call):
            return target.id
    return None


def _targets(statement: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return statement.targets if isinstance(statement, ast.Assign) else [statement.target]


def _stored(name: ast.Name) -> bool:
    return not isinstance(name.ctx, ast.Load)


def _position(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _token(name: str) -> str | None:
    return name.lower() if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) else None
