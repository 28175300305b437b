"""KernelBench's problems and timings as manifests, with the digests that KernelIndex published."""

import json
import re
from fractions import Fraction
from urllib.parse import quote

from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.records.dtypes import typed_scalars
from registry.rules.records.source_files import SourceFile
from registry.rules.records.values import impossible_statistics
from registry.rules.sources.kernelbench import problems
from registry.rules.sources.kernelbench.names import CANDIDATE, PUBLISHED_FAMILY, REPOSITORY
from registry.runner.contract import cards, statistics
from registry.runner.contract.rules import Rules
from registry.runner.contract.status import RunStatus
from registry.runner.conventions.kernelbench import OBSERVED, is_observed

# For each word of a file's name in turn, the first row that matches all of it.
_FAMILIES = {
    **{name: f".*{name}.*" for name in ("attention", "layernorm", "rmsnorm", "groupnorm")},
    **{name: f".*{name}.*" for name in ("batchnorm", "instancenorm")},
    "normalization": ".*norm.*",
    "gemm": ".*(matmul|matrix|gemm|linear).*|b?mm",
    "conv": ".*conv.*",
    "softmax": ".*softmax.*",
    "pooling": ".*pool.*",
    "cross-entropy": ".*crossentropy.*",
    "kl-divergence": "kl.*",
    "cosine-similarity-loss": ".*cosine.*",
    "loss": ".*(loss|mse|hinge|huber|triplet|smoothl1).*",
    "scan": ".*(cumsum|cumprod|scan|exclusive).*",
    "reduction": "sum|mean|max|min|argmax|argmin|product|reduction|reduce",
    "activation": ".*(elu|sigmoid|tanh|swish|silu|softplus|softsign|mish|swiglu|geglu).*",
}
# This text is inside the published protocol's digest, so it is kept exactly as KernelIndex has it.
_PUBLISHED_NOTES = (
    "Mean of 100 timed forward passes (CUDA events, warm-up excluded) of the reference module on "
    "fixed inputs; the 95% interval is the mean's, from the reported standard deviation. The "
    "upstream JSON records no torch or CUDA version. Comparable only within one problem and one "
    "timing host."
)
_STATISTICS = ("mean", "std", "min", "max")


def problem_uri(commit: str, path: str) -> str:
    return f"{REPOSITORY}/blob/{commit}/{quote(path, safe='/()+,')}"


def family(file_name: str, level: int | None) -> str:
    if level == 3:
        return "model"
    words = re.findall("[a-z0-9]+", file_name.lower().removesuffix(".py"))
    hits = (name for word in words for name, rule in _FAMILIES.items() if re.fullmatch(rule, word))
    return next(hits, "other")


def problem_manifests(
    code: SourceFile, uri: str, level: int | None, arguments: problems.Arguments | None = None
) -> tuple[Manifest, Manifest]:
    """The operation and the workload. `arguments` are read from the code, unless given."""
    problem = arguments or problems.read(code.entry, code.name)
    operation = named(
        Kind.OPERATION,
        {
            "family": family(code.name, level),
            "axes": {
                axis: {"role": "variable", "type": "integer"} for axis in [*problem.axes, "out"]
            },
            "inputs": [
                {"name": i.name, "tensor": {"shape": list(i.dimensions), "dtype": i.dtype}}
                for i in problem.inputs
            ],
            "outputs": [{"name": "out", "tensor": {"shape": ["out"], "dtype": "float"}}],
            "semantics": {"mutation": "none", "determinism": "unspecified"},
            "reference": {"language": "python", "artifact": {"uri": uri, "digest": code.digest}},
        },
    )
    return operation, workload(operation.digest, problem)


def workload(operation: str, problem: problems.Arguments) -> Manifest:
    origin = {"data": OBSERVED} if problem.observed else {}
    spec: Json = {
        "operationSpecDigest": operation,
        "axes": problem.axes,
        "tensors": {
            i.name: {"shape": list(i.shape), "dtype": i.dtype} | origin for i in problem.inputs
        },
        "correctness": {"comparator": "not_asserted"},
    }
    if problem.scalars:
        spec["scalars"] = typed_scalars(problem.scalars)
    return named(Kind.WORKLOAD_CASE, spec)


def require_workload_of(code: SourceFile, claimed: Json, rules: Rules) -> None:
    """A signature vouches for a run's workload, so that must be the one that the code makes.

    One that was observed can state only shapes and dtypes, and the runner holds the code to those.
    """
    if is_observed(claimed):
        listed = sorted(claimed["tensors"].items(), key=lambda item: (len(item[0]), item[0]))
        arguments = problems.Arguments.as_observed([tensor for _, tensor in listed])
    else:
        arguments = problems.read(code.entry, code.name)
    made = rules.cast(workload(claimed["operationSpecDigest"], arguments).spec)
    for section in ("axes", "tensors", "scalars"):
        stated, real = claimed.get(section, {}), made.get(section, {})
        for name in sorted(stated.keys() | real.keys()):
            if stated.get(name) != real.get(name):
                says, has = (json.dumps(side.get(name, "nothing")) for side in (stated, real))
                raise BadInput(
                    f"Its workload says {shorten(name, 50)} = {shorten(says, 100)}, and "
                    f"{code.name} has {shorten(has, 100)}, so timing that code would not time "
                    "that workload. Report it with `registry note --type issue`."
                )


def implementation(
    operation: str, interface: str, code: SourceFile | None, version: str | None = None
) -> Manifest:
    """One with no code needs a version, or nothing would tell it from another."""
    symbol = "ModelNew.forward" if interface == CANDIDATE else "Model.forward"
    spec: Json = {
        "projectRevision": {"version": version} if version else {},
        "operation": {"specDigest": operation},
        "callable": {"language": "python", "symbol": symbol, "interface": interface},
        "support": {"hardwareArchitectures": [], "dtypes": []},
        "licensing": {},
    }
    if code:
        size = len(code.data)
        spec["source"] = {"contentDigest": code.digest, "fileName": code.name, "sizeBytes": size}
    if code and code.licence:
        spec["licensing"] = {"declared": code.licence, "concluded": code.licence}
    return named(Kind.IMPLEMENTATION, spec)


def protocol(profile: str, harness: str = "KernelBench timing scripts") -> Manifest:
    notes = {"notes": _PUBLISHED_NOTES} if profile == PUBLISHED_FAMILY else {}
    return named(
        Kind.PROTOCOL,
        {
            "harness": {"name": harness, "repository": REPOSITORY},
            "measurement": {"timer": "cuda_events", "primaryStatistic": "mean"},
            "comparability": {"family": profile, **notes},
        },
    )


def environment(card: object) -> Manifest:
    if not isinstance(card, str) or not card.strip():
        raise BadInput("it does not name its hardware")
    return named(Kind.ENVIRONMENT, {"hardware": cards.hardware(card), "software": {}})


def timing(entry: object) -> tuple[Json, Json]:
    """A run's timing and measurements from KernelBench's figures, and those in its own terms."""
    if not isinstance(entry, dict):
        raise BadInput("it is null: the timing failed" if entry is None else "it is not an object")
    for name in (*_STATISTICS, "num_trials"):
        if type(entry.get(name)) not in (int, float) or not 0 <= entry[name] < 1e9:
            raise BadInput(f'its "{name}" is missing, or is not a number from zero')
    if (trials := int(entry["num_trials"])) != entry["num_trials"] or not trials:
        raise BadInput('its "num_trials" is not a whole number above zero')
    mean, std, low, high = (round(Fraction(repr(entry[name])) * 10**6) for name in _STATISTICS)
    below, above = statistics.interval(Fraction(mean), Fraction(std * std), trials)
    latency = {
        "mean": mean,
        "minimum": low,
        "maximum": high,
        "confidence95": [max(below, low), above],
    }
    fields = {
        "timing": {"primaryStatistic": "mean", "samples": trials, "latencyNs": latency},
        "measurements": [{"metric": "latency", "statistic": "std", "unit": "ns", "value": std}],
    }
    if impossible_statistics(fields):
        raise BadInput("its mean is not between its min and its max")
    return fields, {f"{name}_ms": entry[name] for name in _STATISTICS}


def run(
    *,
    implementation: Manifest,
    workload: Manifest,
    protocol: Manifest,
    environment: Manifest,
    fields: Json,
) -> Manifest:
    parts = {
        "implementationDigest": implementation.digest,
        "workloadDigest": workload.digest,
        "protocolDigest": protocol.digest,
        "environmentDigest": environment.digest,
    }
    return named(Kind.RUN, parts | fields)


def eval_status(entry: Json) -> str:
    """What an entry of eval_results.json came to. KernelBench also clears `compiled` on a crash."""
    notes = entry["metadata"]
    errors = " ".join(str(text) for name, text in notes.items() if "error" in name).lower()
    if entry["compiled"] and entry["correctness"]:
        return RunStatus.PASSED if entry.get("runtime_stats") else RunStatus.INCOMPLETE_EVIDENCE
    if "out of memory" in errors:
        return RunStatus.RESOURCE_EXCEEDED
    if "timed out" in errors:
        return RunStatus.TIMEOUT
    if not entry["compiled"]:
        crashed = notes.keys() & {"cuda_error", "gpu_error", "other_error", RunStatus.RUNTIME_ERROR}
        return RunStatus.RUNTIME_ERROR if crashed else RunStatus.COMPILE_ERROR
    if issue := str(notes.get("correctness_issue") or "").lower():
        return RunStatus.INCORRECT_SHAPE if "shape" in issue else RunStatus.INCORRECT_NUMERICAL
    return RunStatus.RUNTIME_ERROR if errors else RunStatus.INCORRECT_NUMERICAL
