"""One row of the CSV file that Liger's scripts write."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from registry.format.errors import BadInput
from registry.format.instants import instant
from registry.format.saved.documents import read_json
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.sources.liger.kernel import Sizes
from registry.rules.sources.liger.kernels import KERNELS
from registry.rules.sources.liger.protocols import MODES

SPEED = "speed"


class Row(NamedTuple):
    """Its fields are the columns that are read."""

    kernel_name: str
    kernel_provider: str
    kernel_operation_mode: str
    metric_name: str
    metric_unit: str
    x_name: str
    x_value: str
    y_value_50: str
    y_value_20: str
    y_value_80: str
    extra_benchmark_config_str: str
    gpu_name: str
    timestamp: str
    liger_version: str


@dataclass(frozen=True)
class Timing:
    kernel: str
    provider: str
    mode: str
    sizes: Sizes
    milliseconds: dict[int, float]  # by percentile
    card: str
    observed_at: str
    version: str


def timing_of(row: Row, date: str | None = None) -> Timing:
    """`date` stands for a timestamp that cannot be read."""
    if row.kernel_name not in KERNELS:
        raise BadInput(f"the shapes of the kernel {_quoted(row.kernel_name)} are not known")
    if row.kernel_operation_mode not in MODES:
        mode = _quoted(row.kernel_operation_mode)
        raise BadInput(f"its kernel_operation_mode is {mode}, not one of {', '.join(MODES)}")
    if not re.fullmatch("[A-Za-z0-9_.+-]{1,60}", row.kernel_provider):
        raise BadInput("its kernel_provider is not a name of up to 60 letters, digits and _.+-")
    if not row.gpu_name:
        raise BadInput("it has no gpu_name")
    if not re.fullmatch("[1-9][0-9]{0,11}", row.x_value):
        raise BadInput(f"its x_value is {_quoted(row.x_value)}, not a whole number above zero")
    return Timing(
        kernel=row.kernel_name,
        provider=row.kernel_provider,
        mode=row.kernel_operation_mode,
        sizes=KERNELS[row.kernel_name].sizes(row.x_name, int(row.x_value), _config(row)),
        milliseconds=_milliseconds(row),
        card=row.gpu_name,
        observed_at=_observed_at(row.timestamp, date),
        version=row.liger_version,
    )


def _config(row: Row) -> Json:
    problem = "its extra_benchmark_config_str is not a JSON object"
    try:
        config = read_json((row.extra_benchmark_config_str or "{}").encode(), "", strict=False)
    except BadInput as error:
        raise BadInput(problem) from error
    if not isinstance(config, dict):
        raise BadInput(problem)
    return config


def _milliseconds(row: Row) -> dict[int, float]:
    if row.metric_unit != "ms":
        raise BadInput(f"its metric_unit is {_quoted(row.metric_unit)}, not ms")
    parsed = {}
    for percentile, cell in ((20, row.y_value_20), (50, row.y_value_50), (80, row.y_value_80)):
        try:
            parsed[percentile] = float(cell)
        except ValueError:
            parsed[percentile] = math.nan
        if not 1e-6 <= parsed[percentile] < 1e9:
            raise BadInput(f"its y_value_{percentile} is {_quoted(cell)}, not a time above zero")
    if not parsed[20] <= parsed[50] <= parsed[80]:
        raise BadInput("its y_value_50 is not between its y_value_20 and its y_value_80")
    return parsed


def _observed_at(timestamp: str, otherwise: str | None) -> str:
    """The scripts write no zone, so UTC is assumed."""
    try:
        moment = datetime.fromisoformat(timestamp)
        return instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError) as error:
        if otherwise:
            return otherwise
        raise BadInput(
            f"its timestamp is {_quoted(timestamp)}; write it as 2026-03-05 08:38:15, "
            "or give --date"
        ) from error


def _quoted(cell: str) -> str:
    return repr(shorten(cell, 60))
