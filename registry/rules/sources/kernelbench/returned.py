"""Whether the inputs that problems.py read are all that get_inputs() returns.

That reader finds calls of torch.rand, randn and randint. This follows each returned value back to
one of them, through steps that keep its shape. Nothing is executed.
"""

import ast
import warnings
from enum import Enum

from registry.format.errors import BadInput
from registry.format.text import one_line, shorten
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import problems
from registry.runner.contract import dtypes

_MAKERS = {"rand", "randn", "randint"}
# As methods or as functions of torch. A name that ends in _ is the same step, in place.
_KEEP_SHAPE = {
    *(*dtypes.CASTS, "to", "type"),
    *("cuda", "cpu", "contiguous", "clone", "detach", "requires_grad", "triu", "tril", "cumsum"),
    *("softmax", "log_softmax", "normalize", "sigmoid", "tanh", "relu", "softplus", "exp", "log"),
    *("abs", "neg", "sign", "sqrt", "square", "pow", "round", "floor", "ceil", "clamp", "clip"),
    *("sin", "cos", "add", "sub", "mul", "div", "fill", "zero", "normal", "uniform", "exponential"),
}
_ARITHMETIC = {"math", "int", "float", "min", "max", "round", "len"}


class _Other(Enum):
    NO_TENSOR = "a number, a text, or a tensor with no dimension"
    UNKNOWN = "only running the file would tell"


_Origin = ast.Call | _Other  # the call that gave a tensor its shape
_Values = list[tuple[ast.expr, _Origin]]  # several, for a list, a tuple or a dict


def require_all_read(code: SourceFile) -> None:
    read = problems.read(code.data, code.name).inputs
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(code.data)
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    if "get_inputs" not in functions:
        raise BadInput(f"{code.name}: get_inputs is not a function. Write it with def.")
    function = functions["get_inputs"]
    try:
        returned = _returned(module, function)
    except RecursionError as error:
        raise BadInput(f"{code.name} nests too deeply to be read. Simplify it.") from error
    fix = "Make each input with one call of torch.rand, randn or randint, in its final shape."
    for node, origin in returned:
        if origin is _Other.UNKNOWN:
            written = shorten(one_line(ast.unparse(node)), 60)
            raise BadInput(
                f"{code.name}, line {node.lineno}: the input {written} cannot be read without "
                f"running the file. {fix}"
            )
    origins = [origin for _, origin in returned if isinstance(origin, ast.Call)]
    if not len(origins) == len(set(origins)) == len(read):
        raise BadInput(
            f"{code.name}, line {function.lineno}: get_inputs() does not return exactly the "
            f"tensors that it makes. {fix}"
        )


def _returned(module: ast.Module, function: ast.FunctionDef) -> _Values:
    scope = _Scope()
    for statement in module.body:
        scope.follow(statement)
    scope.forget_tensors()  # problems.py reads none that is made outside the function
    for statement in function.body:
        if isinstance(statement, ast.Return) and statement.value:
            return scope.values(statement.value)
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            break
        scope.follow(statement)
    return []


class _Scope:
    def __init__(self) -> None:
        self.names: dict[str, _Values] = {}

    def forget_tensors(self) -> None:
        self.names = {
            name: values
            for name, values in self.names.items()
            if all(origin is _Other.NO_TENSOR for _, origin in values)
        }

    def follow(self, statement: ast.stmt) -> None:
        match statement:
            case ast.FunctionDef() | ast.ClassDef():
                pass
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                self.names[name] = self.values(value)
            case ast.Assign([ast.Tuple(targets)], value):
                values = self.values(value)
                self._forget(statement)
                for target, one in zip(targets, values, strict=False):
                    if isinstance(target, ast.Name) and len(targets) == len(values):
                        self.names[target.id] = [one]
            case ast.AugAssign(ast.Name(name) as target, _, value):
                self.names[name] = [(target, self._combined(target, value))]
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value])):
                self.names[name] = self.names.get(name, [(value, _Other.UNKNOWN)]) + self.values(
                    value
                )
            case _:
                self._forget(statement)

    def _forget(self, statement: ast.stmt) -> None:
        """Every name that the statement may set, or may change in place."""
        for node in ast.walk(statement):
            match node:
                case ast.Name(name, ast.Store() | ast.Del()):
                    self.names.pop(name, None)
                case ast.Call(ast.Attribute(ast.Name(name), step)) if not _keeps_shape(step):
                    if step.endswith("_") or step in ("append", "extend", "insert", "pop"):
                        self.names.pop(name, None)

    def values(self, node: ast.expr) -> _Values:
        match node:
            case ast.List(items) | ast.Tuple(items) | ast.Dict(_, items):
                return [value for item in items for value in self.values(item)]
            case ast.Starred(value):
                return self.values(value)
            case ast.Name(name) if name in self.names:
                return self.names[name]
        return [(node, self.origin(node))]

    def origin(self, node: ast.expr) -> _Origin:
        match node:
            case ast.Constant() | ast.Attribute(ast.Name("torch" | "math")):
                return _Other.NO_TENSOR
            case ast.Name(name) if name in self.names:
                return _only([origin for _, origin in self.names[name]])
            case ast.Tuple(items) | ast.List(items):
                return _only([self.origin(item) for item in items])
            case ast.UnaryOp(_, operand):
                return self.origin(operand)
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
                return self._combined(left, right)
            case ast.Subscript(value) if self.origin(value) is _Other.NO_TENSOR:
                return _Other.NO_TENSOR
            case ast.Call():
                return self._called(node)
        return _Other.UNKNOWN

    def _combined(self, left: ast.expr, right: ast.expr) -> _Origin:
        """A tensor may also meet its own transpose, as in (A + A.T) / 2."""
        one, other = self.origin(left), self.origin(right)
        if isinstance(one, ast.Call) and (inner := _transposed(right)):
            return one if self.origin(inner) is one else _Other.UNKNOWN
        return _only([one, other])

    def _called(self, call: ast.Call) -> _Origin:
        match call.func:
            case ast.Attribute(ast.Name("torch"), name) if name in _MAKERS:
                return _Other.NO_TENSOR if _has_no_dimension(call) else call
            case ast.Name(name) | ast.Attribute(ast.Name(name)) if name in _ARITHMETIC:
                return _Other.NO_TENSOR
            case ast.Attribute(subject, step) if _keeps_shape(step):
                is_function = ast.unparse(subject) in ("torch", "F", "torch.nn.functional")
                operands = call.args if is_function else [subject, *call.args]
                if step in ("to", "type", "cuda"):  # their arguments are a dtype or a device
                    operands = operands[:1]
                return _only([self.origin(operand) for operand in operands])
        return _Other.UNKNOWN


def _only(origins: list[_Origin]) -> _Origin:
    """The one tensor among them. Two may broadcast to any shape."""
    tensors = {origin for origin in origins if origin is not _Other.NO_TENSOR}
    if len(tensors) > 1:
        return _Other.UNKNOWN
    return tensors.pop() if tensors else _Other.NO_TENSOR


def _keeps_shape(step: str) -> bool:
    return step.removesuffix("_") in _KEEP_SHAPE


def _transposed(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Attribute(value, "T" | "mT") | ast.Call(ast.Attribute(value, "t" | "transpose")):
            return value
    return None


def _has_no_dimension(call: ast.Call) -> bool:
    sizes = [keyword.value for keyword in call.keywords if keyword.arg == "size"] or call.args[-1:]
    return any(isinstance(size, ast.Tuple | ast.List) and not size.elts for size in sizes)
