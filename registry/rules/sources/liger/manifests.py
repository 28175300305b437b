"""One of Liger's timings as manifests.

An operation names its kernel, and an implementation its provider, so no two share a digest.
"""

import json
import math
import re
from dataclasses import dataclass

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.records.dtypes import typed_scalars
from registry.rules.sources.liger import names
from registry.rules.sources.liger.kernel import FLOAT, tensors
from registry.rules.sources.liger.kernels import KERNELS, script_path
from registry.rules.sources.liger.protocols import protocol
from registry.rules.sources.liger.rows import Timing
from registry.runner.contract import cards
from registry.runner.contract.status import RunStatus

# Liger has kernels in other languages too. For any provider but these, only the caller is known.
_IN_TRITON = {
    *("liger", "liger_triton", "liger_tiled", "liger_in_place"),
    *("liger_rms_norm", "liger_fused_add_rms_norm"),
}


@dataclass(frozen=True)
class Parts:
    operation: Manifest
    implementation: Manifest
    workload: Manifest
    protocol: Manifest
    environment: Manifest

    @classmethod
    def of(cls, timing: Timing, commit: str | None) -> "Parts":
        """`commit` is the first of Liger's own that held the row, if any did."""
        operation = _operation(timing.kernel)
        hardware = cards.hardware(timing.card)
        return cls(
            operation=operation,
            implementation=_implementation(timing, operation.digest, commit),
            workload=_workload(timing, operation.digest),
            protocol=protocol(KERNELS[timing.kernel], timing.mode),
            environment=named(Kind.ENVIRONMENT, {"hardware": hardware, "software": {}}),
        )

    @property
    def all(self) -> list[Manifest]:
        return [self.operation, self.implementation, self.workload, self.protocol, self.environment]


def run(timing: Timing, parts: Parts, source: str) -> Manifest:
    nanoseconds = {at: math.floor(ms * 1e6 + 0.5) for at, ms in timing.milliseconds.items()}
    spec = {
        "implementationDigest": parts.implementation.digest,
        "workloadDigest": parts.workload.digest,
        "protocolDigest": parts.protocol.digest,
        "environmentDigest": parts.environment.digest,
        "status": RunStatus.PASSED,
        "observedAt": timing.observed_at,
        "timing": {"primaryStatistic": "median", "latencyNs": {"median": nanoseconds[50]}},
        "measurements": [
            {"metric": "latency", "statistic": f"p{at}", "unit": "ns", "value": nanoseconds[at]}
            for at in (20, 80)
        ],
        "sourceNative": {
            "source": source,
            "benchmark": f"{timing.kernel}/{timing.mode}",
            "externalId": str(_external_id(timing)),
            "metrics": {f"ms_{at}": ms for at, ms in timing.milliseconds.items()},
        },
    }
    return named(Kind.RUN, spec)


def _external_id(timing: Timing) -> names.TimingId:
    axes = [f"{axis}={size}" for axis, size in sorted(timing.sizes.axes.items())]
    return names.TimingId(
        kernel=timing.kernel,
        mode=timing.mode,
        provider=timing.provider,
        card=timing.card,
        sizes=",".join([*axes, timing.sizes.dtype]),
        moment=re.sub("[-:]", "", timing.observed_at[:19]),
    )


def _operation(name: str) -> Manifest:
    kernel = KERNELS[name]
    axes = {axis: {"role": "variable", "type": "integer"} for axis in kernel.sweeps[0].factors}
    for axis, rule in kernel.derived.items():
        axes[axis] = {"role": "derived", "type": "integer", "expression": rule}
    settings = ", ".join(f"{key} {json.dumps(v)}" for key, v in sorted(kernel.settings.items()))
    spec = {
        "family": kernel.family,
        "axes": axes,
        "inputs": _arguments(kernel.inputs),
        "outputs": _arguments(kernel.outputs),
        "semantics": {
            "mutation": "none",
            "determinism": "unspecified",
            "expression": names.expression(name, settings),
        },
    }
    return named(Kind.OPERATION, spec)


def _arguments(text: str) -> list[Json]:
    return [
        {"name": tensor.name, "tensor": {"shape": list(tensor.shape), "dtype": tensor.dtype}}
        for tensor in tensors(text)
    ]


def _workload(timing: Timing, operation: str) -> Manifest:
    sizes = timing.sizes
    every_axis = sizes.axes | sizes.derived
    spec: Json = {
        "operationSpecDigest": operation,
        "axes": sizes.axes,
        "tensors": {
            tensor.name: {
                "shape": [every_axis[d] if isinstance(d, str) else d for d in tensor.shape],
                "dtype": sizes.dtype if tensor.dtype == FLOAT else tensor.dtype,
            }
            for tensor in tensors(KERNELS[timing.kernel].inputs)
        },
        "correctness": {"comparator": "not_asserted"},
    }
    if sizes.scalars:
        spec["scalars"] = typed_scalars(sizes.scalars)
    return named(Kind.WORKLOAD_CASE, spec)


def _implementation(timing: Timing, operation: str, commit: str | None) -> Manifest:
    if commit:
        revision = {"repository": names.REPOSITORY, "commit": commit}
    else:
        # The code may have been edited between two sweeps, under one version number.
        version = shorten(timing.version, 40) or "of unknown version"
        revision = {"version": f"liger-kernel {version}, as timed at {timing.observed_at}"}
    # A baseline's label does not say whose code it is: `huggingface` is often a module of torch.
    is_ligers = commit and timing.provider.startswith("liger")
    spec = {
        "projectRevision": revision,
        "operation": {"specDigest": operation},
        "callable": {
            "language": "triton" if timing.provider in _IN_TRITON else "python",
            "path": script_path(timing.kernel),
            "symbol": timing.provider,
            "interface": names.PROVIDER,
        },
        "support": {"hardwareArchitectures": [], "dtypes": []},
        "licensing": {"declared": names.LICENCE} if is_ligers else {},
    }
    return named(Kind.IMPLEMENTATION, spec)
