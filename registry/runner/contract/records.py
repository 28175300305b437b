"""A measurement as manifests. The signer calls this again, to recompute what it is handed."""

from dataclasses import dataclass, field
from typing import Any

from registry.runner.contract.job import digest_of, encode
from registry.runner.contract.profiles import Profile, protocol_spec
from registry.runner.contract.statistics import median_attempt, summarise
from registry.runner.contract.status import RunStatus

Json = dict[str, Any]
SAMPLES_FORMAT = "kernel-registry/samples/v1"


@dataclass
class Measurement:
    status: str = RunStatus.PASSED
    attempts: list[Json] = field(default_factory=list)
    tolerance: Json | None = None
    correctness: Json | None = None


def assemble(
    measurement: Measurement,
    *,
    job: str,
    implementation: str,
    workload: str,
    profile: Profile,
    environment: Json,
    observed_at: str,
) -> Json:
    samples: Json = {"format": SAMPLES_FORMAT, "job": job, "attempts": measurement.attempts}
    if measurement.tolerance:
        samples["tolerance"] = measurement.tolerance
    pinned = digest_of(encode(samples))
    pin = {"uri": f"urn:{pinned}", "digest": pinned}
    protocol = _identity("BenchmarkProtocol", protocol_spec(profile))
    machine = _identity("ExecutionEnvironment", environment)
    spec: Json = {
        "implementationDigest": implementation,
        "workloadDigest": workload,
        "protocolDigest": digest_of(encode(protocol)),
        "environmentDigest": digest_of(encode(machine)),
        "status": measurement.status,
        "observedAt": observed_at,
    }
    if measurement.correctness:
        spec["correctness"] = measurement.correctness
    if measurement.status == RunStatus.PASSED:
        spec |= timing_fields([attempt["latencyNs"] for attempt in measurement.attempts], "mean")
        spec["timing"]["rawSamples"] = pin
    else:
        spec["evidence"] = {"rawSamples": pin}
    run = _identity("BenchmarkRun", spec)
    return {"run": run, "protocol": protocol, "environment": machine, "samples": samples}


def timing_fields(attempts: list[list[int]], statistic: str) -> Json:
    """The `timing` and `measurements` that follow from these samples."""
    summary = summarise(attempts[median_attempt(attempts, statistic)])
    return {
        "timing": {
            "primaryStatistic": statistic,
            "samples": summary.count,
            "latencyNs": summary.latency_ns,
        },
        "measurements": [
            {"metric": "latency", "statistic": "std", "unit": "ns", "value": summary.std}
        ],
    }


def _identity(kind: str, spec: Json) -> Json:
    return {"apiVersion": "kernelindex.dev/v1alpha1", "kind": kind, "spec": spec}
