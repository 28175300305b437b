"""A trace's evaluation as a run. Its log holds the user's paths, so it is not read."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from registry.format.instants import instant
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.sources.flashinfer.documents import Document, is_number
from registry.rules.sources.flashinfer.solutions import Dialect
from registry.rules.sources.flashinfer.workloads import Workload
from registry.runner.contract import cards
from registry.runner.contract.status import RunStatus
from registry.runner.conventions.definitions import token

_STATUSES = {
    "PASSED": RunStatus.PASSED,
    "INCORRECT_SHAPE": RunStatus.INCORRECT_SHAPE,
    "INCORRECT_DTYPE": RunStatus.INCORRECT_DTYPE,
    "INCORRECT_NUMERICAL": RunStatus.INCORRECT_NUMERICAL,
    "COMPILE_ERROR": RunStatus.COMPILE_ERROR,
    "RUNTIME_ERROR": RunStatus.RUNTIME_ERROR,
    "TIMEOUT": RunStatus.TIMEOUT,
    "REWARD_HACK": RunStatus.SUSPECTED_REWARD_HACK,
    "INVALID_REFERENCE": RunStatus.INVALID_REFERENCE,
}
_ERRORS = {
    "max_absolute_error": "maximumAbsoluteError",
    "max_relative_error": "maximumRelativeError",
}
_METRICS = ("latency_ms", "reference_latency_ms", "speedup_factor")


@dataclass(frozen=True)
class _Harness:
    repository: str
    statistic: str


_HARNESSES = {
    Dialect.FLASHINFER: _Harness("https://github.com/flashinfer-ai/flashinfer-bench", "mean"),
    Dialect.SOL: _Harness("https://github.com/nvidia/sol-execbench", "median"),
}


@dataclass(frozen=True)
class Traced:
    run: Manifest
    protocol: Manifest
    environment: Manifest


def read(
    evaluation: Document,
    *,
    definition: str,
    implementation: Manifest,
    workload: Workload,
    dialect: Dialect,
    source: str,
) -> Traced:
    given = evaluation.values
    protocol = _protocol(dialect, workload.tolerance)
    environment = _environment(given["environment"])
    if (status := _STATUSES.get(given["status"])) is None:
        problem = f"is {shorten(given['status'], 50)!r}. Use one of {', '.join(_STATUSES)}."
        raise evaluation.error("status", problem=problem)
    native: Json = {"source": source, "benchmark": shorten(definition, 200)}
    spec: Json = {
        "implementationDigest": implementation.digest,
        "workloadDigest": workload.manifest.digest,
        "protocolDigest": protocol.digest,
        "environmentDigest": environment.digest,
        "status": status,
        "observedAt": _instant(evaluation),
        "sourceNative": native,
    }
    if workload.uuid:
        native["externalId"] = shorten(f"{definition}/{implementation.title}/{workload.uuid}", 500)
    if (seen := given.get("correctness")) is not None:
        errors = {ours: seen[name] for name, ours in _ERRORS.items() if is_number(seen.get(name))}
        spec["correctness"] = {"comparator": _comparator(dialect)} | errors
    if status == RunStatus.PASSED and "performance" not in given:
        spec["status"] = RunStatus.INCOMPLETE_EVIDENCE
    elif status == RunStatus.PASSED:
        performance = evaluation.inside("performance")
        statistic, given = _HARNESSES[dialect].statistic, performance.values
        latency = {statistic: _nanoseconds(performance)}
        spec["timing"] = {"primaryStatistic": statistic, "latencyNs": latency}
        native["metrics"] = {name: given[name] for name in _METRICS if is_number(given.get(name))}
    return Traced(named(Kind.RUN, spec), protocol, environment)


def _comparator(dialect: Dialect) -> str:
    return f"{token(dialect)}_eval"


def _protocol(dialect: Dialect, tolerance: dict[str, float]) -> Manifest:
    """Runs that passed under different tolerances are not ranked together."""
    harness = _HARNESSES[dialect]
    notes = "A trace records neither its timer nor its samples."
    if tolerance:
        notes += f" Tolerance: {', '.join(f'{name} {n!r}' for name, n in tolerance.items())}."
    return named(
        Kind.PROTOCOL,
        {
            "harness": {"name": dialect.value, "repository": harness.repository},
            "measurement": {"timer": "harness_reported", "primaryStatistic": harness.statistic},
            "correctness": {
                "reference": "the definition's reference",
                "comparator": _comparator(dialect),
            },
            "comparability": {"family": f"{token(dialect)}_trace", "notes": notes},
        },
    )


def _environment(given: Json) -> Manifest:
    versions = {token(name): version for name, version in given.get("libs", {}).items()}
    software: Json = {}
    if toolkit := versions.pop("cuda", None):
        software["cudaToolkit"] = toolkit
    if torch := versions.pop("torch", None):
        software["framework"] = {"name": "pytorch", "version": torch}
    if versions:
        software["libraries"] = versions
    name = given["hardware"].replace("_", " ")
    with_maker = cards.hardware(f"NVIDIA {name}")  # some traces say only B200
    hardware = with_maker if with_maker["architecture"].startswith("sm_") else cards.hardware(name)
    return named(Kind.ENVIRONMENT, {"hardware": hardware, "software": software})


def _instant(evaluation: Document) -> str:
    try:
        moment = datetime.fromisoformat(evaluation.values["timestamp"])
        return instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError) as error:
        raise evaluation.error(
            "timestamp", problem="is no time. Use 2026-03-05T08:38:00Z."
        ) from error


def _nanoseconds(performance: Document) -> int:
    milliseconds: float = performance.values.get("latency_ms", 0)
    if not (is_number(milliseconds) and 5e-7 <= milliseconds < 1e9):
        raise performance.error("latency_ms", problem="is no time. Give milliseconds, above zero.")
    return math.floor(milliseconds * 1e6 + 0.5)
