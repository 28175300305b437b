"""Which serving runs compare. Within a cohort, only the stack and its configuration differ."""

from registry.format.canonical import canonical, digest_of
from registry.format.strict_json import Json
from registry.rules.questions.query import Bound
from registry.rules.records.references import dig
from registry.rules.records.values import measured


def cohort_parts(run: Json, model: Json, workload: Json) -> dict[str, str | None]:
    """KernelIndex's, so that a key is the one that it publishes."""
    harness, topology = run["harness"], run["topology"]
    protocol = (
        harness["name"],
        harness["version"],
        run.get("placement", "unspecified"),
        "streaming" if workload["streaming"] else "non_streaming",
        workload["loadGeneration"],
    )
    machine = (
        topology.get("acceleratorVendor", "unknown"),
        topology["acceleratorModel"],
        f"{int(topology['acceleratorsPerNode'])}x{int(topology['nodeCount'])}",
        topology.get("interconnect", "unspecified"),
    )
    metrics = {f"{one['metric']}·{one['statistic']}" for one in run["measurements"]}
    return {
        "modelDigest": run["modelDigest"],
        "workloadDigest": run["workloadDigest"],
        "qualityPolicy": run["qualityPolicy"],
        "tokenizer": dig(model, "tokenizer", "name"),
        "protocolKey": "/".join(protocol),
        "topologyKey": "/".join(machine),
        "metricSetKey": ",".join(sorted(metrics)),
    }


def cohort_key(run: Json, model: Json, workload: Json) -> str:
    return digest_of(canonical(cohort_parts(run, model, workload)))


def accelerator_count(run: Json) -> int:
    return int(run["topology"]["acceleratorsPerNode"] * run["topology"]["nodeCount"])


def how_it_meets(bound: Bound, run: Json, workload: Json) -> str | None:
    """`measured` or `declared`, at the 99th percentile. None if it misses, or nothing says."""
    for basis, entries in (
        ("measured", run["measurements"]),
        ("declared", workload.get("slo", ())),
    ):
        for entry in entries:
            if (entry["metric"], entry["statistic"]) == (bound.metric, "p99"):
                time = measured(entry).nanoseconds
                return basis if time is not None and bound.admits(time / 1e6) else None
    return None
