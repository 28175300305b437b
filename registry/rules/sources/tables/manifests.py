"""The manifests of what a table gives only by name."""

from decimal import Decimal

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.kinds.titles import NAMED_IN_A_TABLE
from registry.rules.records import claimed
from registry.rules.records.values import NANOSECONDS_IN
from registry.rules.sources.kernelbench.manifests import family

_UNKNOWN = [{"name": "unknown", "tensor": {"shape": ["unknown"], "dtype": "unknown"}}]


def problem(name: str, axes: dict[str, int]) -> tuple[Manifest, Manifest]:
    """The operation and the workload of a problem whose code is not given."""
    semantics = {"mutation": "none", "determinism": "unspecified"}
    spec = {
        "family": family(name, None),
        "axes": {axis: {"role": "variable", "type": "integer"} for axis in axes},
        "inputs": _UNKNOWN,
        "outputs": _UNKNOWN,
        "semantics": semantics | {"expression": NAMED_IN_A_TABLE + shorten(name, 200)},
    }
    operation = named(Kind.OPERATION, spec)
    sizes = {"axes": axes, "tensors": {}, "correctness": {"comparator": "not_asserted"}}
    return operation, named(Kind.WORKLOAD_CASE, {"operationSpecDigest": operation.digest} | sizes)


def protocol(title: str, method: str | None) -> Manifest:
    """One for each title and method, so that no two studies' times are ranked together."""
    return named(
        Kind.PROTOCOL,
        {
            "harness": {"name": shorten(title, 200)},
            "measurement": {"timer": "unknown", "primaryStatistic": "reported"},
            "comparability": {"family": claimed.FAMILY} | ({"notes": method} if method else {}),
        },
    )


def measurement(number: float, unit: str) -> Json:
    """A table does not say whether its figure is a mean or a median."""
    if unit in NANOSECONDS_IN:
        nanoseconds = round(Decimal(repr(number)).scaleb(NANOSECONDS_IN[unit]))
        return {"metric": "latency", "statistic": "reported", "unit": "ns", "value": nanoseconds}
    return {"metric": "throughput", "statistic": "reported", "unit": unit, "value": number}
