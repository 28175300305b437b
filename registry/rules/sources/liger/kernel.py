"""How the table in kernels.py describes a kernel, and the sizes that a row then has."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from registry.format.errors import BadInput
from registry.format.strict_json import MAX_INTEGER, Json
from registry.format.text import shorten
from registry.runner.contract import dtypes

FLOAT = "float"  # stands for the dtype of the row
_DTYPES = {f"torch.{dtypes.IN_TORCH[name]}": name for name in ("bf16", "fp16", "fp32")}
_TENSOR = re.compile(r"(\w+)\[([\w,]+)\](?::(\w+))?")


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[str | int, ...]
    dtype: str


def tensors(text: str) -> list[Tensor]:
    """Parses a list such as `x[rows,hidden] target[rows]:int64`."""
    return [
        Tensor(
            name, tuple(int(d) if d.isdecimal() else d for d in shape.split(",")), dtype or FLOAT
        )
        for name, shape, dtype in _TENSOR.findall(text)
    ]


@dataclass(frozen=True)
class Sweep:
    """One way in which a script has written a kernel's rows."""

    x_name: str
    axes: str  # such as `tokens=B*T vocab=x`, where x is x_value and the rest are config keys
    unused: str = ""  # config keys that the script writes, and that do not affect this sweep

    @property
    def factors(self) -> dict[str, list[str]]:
        pairs = (axis.split("=") for axis in self.axes.split())
        return {axis: product.split("*") for axis, product in pairs}

    @property
    def keys(self) -> set[str]:
        return {key for keys in self.factors.values() for key in keys} - {"x"}


@dataclass(frozen=True)
class Sizes:
    axes: dict[str, int]
    derived: dict[str, int]
    dtype: str
    scalars: dict[str, int | float]


@dataclass(frozen=True)
class Kernel:
    family: str
    inputs: str
    outputs: str
    sweeps: tuple[Sweep, ...]
    derived: Mapping[str, str] = field(default_factory=dict)  # each `a * b` or `a // b`
    scalars: tuple[str, ...] = ()  # config keys
    constants: Mapping[str, float] = field(default_factory=dict)  # scalars that the script fixes
    settings: Json = field(default_factory=dict)  # config values that the operation assumes
    defaults: Json = field(default_factory=dict)  # the script's, for settings that a row lacks
    dtype: str | None = None  # where the script fixes it
    script: str | None = None  # where it is not named after the kernel
    timed_in_loops: bool = False  # by the script itself, and not by do_bench
    backward_repeats_forward: bool = False

    def sizes(self, x_name: str, x: int, config: Json) -> Sizes:
        """Every key of the config must be accounted for: an unknown one may change the work."""
        given = self.defaults | {key: value for key, value in config.items() if value is not None}
        sweep = self._sweep(x_name, given)
        needed = {*self.scalars, *self.settings, *([] if self.dtype else ["dtype"])}
        if absent := needed - given.keys():
            raise BadInput(f"its config lacks {_listed(absent)}")
        if unknown := given.keys() - needed - sweep.keys - set(sweep.unused.split()):
            raise BadInput(f"its config has {_listed(unknown)}, whose effect is not known")
        for key, value in self.settings.items():
            if given[key] != value:
                raise BadInput(f"its {key} is {_spelled(given[key])}, not {_spelled(value)}")
        axes = {
            axis: math.prod(x if key == "x" else _size(given, key) for key in keys)
            for axis, keys in sweep.factors.items()
        }
        return Sizes(
            axes=axes,
            derived={axis: _derive(rule, axes) for axis, rule in self.derived.items()},
            dtype=self.dtype or _dtype(given["dtype"]),
            scalars={key: _number(given, key) for key in self.scalars} | dict(self.constants),
        )

    def _sweep(self, x_name: str, given: Json) -> Sweep:
        along = [sweep for sweep in self.sweeps if sweep.x_name == x_name]
        if not along:
            known = _listed({sweep.x_name for sweep in self.sweeps})
            raise BadInput(f"its x_name is {_spelled(x_name)}, and this kernel's known are {known}")
        nearest = min(along, key=lambda sweep: len(sweep.keys - given.keys()))
        if absent := nearest.keys - given.keys():
            raise BadInput(f"its config lacks {_listed(absent)}")
        return nearest


def _derive(rule: str, axes: dict[str, int]) -> int:
    left, operator, right = rule.split()
    operand = int(right) if right.isdecimal() else axes[right]
    return axes[left] * operand if operator == "*" else axes[left] // operand


def _size(config: Json, key: str) -> int:
    value = config[key]
    if type(value) is not int or not 0 < value <= MAX_INTEGER:
        raise BadInput(f"its {key} is {_spelled(value)}, not a whole number above zero")
    return value


def _number(config: Json, key: str) -> int | float:
    value: int | float = config[key]
    if type(value) not in (int, float) or not abs(value) <= MAX_INTEGER:
        raise BadInput(f"its {key} is {_spelled(value)}, not a number")
    return value


def _dtype(value: object) -> str:
    if not isinstance(value, str) or value not in _DTYPES:
        raise BadInput(f"its dtype is {_spelled(value)}, not one of {', '.join(_DTYPES)}")
    return _DTYPES[value]


def _spelled(value: object) -> str:
    return shorten(json.dumps(value), 60)


def _listed(keys: set[str]) -> str:
    return shorten(", ".join(sorted(keys)), 200)
