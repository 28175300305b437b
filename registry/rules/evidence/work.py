"""A workload's counted work, and how near a time comes to what a card's data sheet allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.rules.kinds.naming import named
from registry.rules.records.values import decimals, significant
from registry.runner.contract.cards import data_sheets
from registry.runner.contract.rules import Rules

METHOD = "meta_count_v1"
NOT_COUNTED = (
    "FLOPs are those of products, convolutions and attention; elementwise work, reductions and "
    "normalisation are not counted. Bytes are inputs, weights and outputs, each once."
)
# The column of a data sheet for each dtype.
_UNITS = {"fp32": "fp32", "fp16": "half", "bf16": "half", "fp8_e4m3": "fp8", "fp8_e5m2": "fp8"}


def record(workload: str, counted: Json, rules: Rules) -> Manifest:
    """From a worker's reply. FLOPs that it did not see are unknown, and are left out."""
    optional = {name: counted[name] for name in ("flops", "cudnnFlops")} | {
        "precision": rules.precision
    }
    spec = {
        "workloadDigest": workload,
        "method": METHOD,
        "bytes": counted["bytes"],
        "dtype": counted["dtype"],
    }
    return named(Kind.COUNT, spec | {name: value for name, value in optional.items() if value})


@reply("flops bytes")
@dataclass(frozen=True)
class Work:
    """Of one forward pass. `flops` is null where none were counted, as for elementwise work."""

    flops: int | None
    bytes: int
    cudnn_flops: int
    dtype: str
    record: str  # its digest

    @classmethod
    def of(cls, digest: str, spec: Json) -> "Work":
        flops = spec.get("flops")
        return cls(
            flops, spec["bytes"], min(spec.get("cudnnFlops", 0), flops or 0), spec["dtype"], digest
        )

    def __str__(self) -> str:
        flops = f"{self.flops:,} FLOPs" if self.flops else "no FLOPs counted"
        return f"{flops}, {self.bytes:,} bytes"


def agreed(counts: Sequence[Work]) -> Work | None:
    """Equal counts are one record. So two disagree, and neither is used until one is retracted."""
    return counts[0] if len(counts) == 1 else None


@reply("tflops gbPerS=gb_per_s bound share precision least_ns count=work.record")
@dataclass(frozen=True)
class Rates:
    """`share` is the least time that the card's peaks allow, over the time that was measured.

    It, `bound` and `leastNs` are null unless the card's peak at this `precision` is known.
    """

    work: Work
    nanoseconds: float
    precision: str | None  # of most of its FLOPs
    least_ns: float | None
    bound: Literal["memory", "compute"] | None
    floor_ns: float = 0  # for its FLOPs alone, on the fastest unit that its precision allows

    @classmethod
    def of(cls, work: Work, nanoseconds: float, card: str, rules: Rules) -> "Rates":
        by_unit = _flops_by_unit(work, rules)
        precision = max(by_unit, key=by_unit.__getitem__, default=None)
        sheet = data_sheets().get(card)
        if sheet is None or not by_unit.keys() <= sheet.tflops.keys():
            return cls(work, nanoseconds, precision, None, None)
        # One GB/s is a byte a nanosecond, and one TFLOP/s a thousand FLOPs.
        moving = work.bytes / sheet.bandwidth_gb_s
        computing = sum(flops / (1000 * sheet.tflops[unit]) for unit, flops in by_unit.items())
        bound: Literal["memory", "compute"] = "compute" if computing > moving else "memory"
        can_double = "GeForce" in card and precision in ("half", "fp8")  # by accumulating in fp16
        floor = computing / 2 if can_double else computing
        return cls(work, nanoseconds, precision, max(moving, computing), bound, floor)

    @property
    def tflops(self) -> float | None:
        return self.work.flops / self.nanoseconds / 1000 if self.work.flops else None

    @property
    def gb_per_s(self) -> float:
        return self.work.bytes / self.nanoseconds

    @property
    def share(self) -> float | None:
        return None if self.least_ns is None else self.least_ns / self.nanoseconds

    @property
    def cells(self) -> list[str]:
        """Its texts under the headings in COLUMNS."""
        return [
            significant(self.tflops) if self.tflops else "–",
            significant(self.gb_per_s),
            self.bound or "–",
            "–" if self.share is None else f"{decimals(100 * self.share, 0)}%",
        ]

    def __str__(self) -> str:
        tflops, gb_per_s, bound, share = self.cells
        rates = f"{tflops} TFLOP/s, " * bool(self.tflops) + f"{gb_per_s} GB/s"
        if self.share is None:
            return f"{rates}; this device's limit is not known"
        limit = f"limit in {self.precision}" if bound == "compute" else "bandwidth"
        beyond = ", which is more than the data sheet allows" if self.share > 1 else ""
        return f"{rates}; {bound}-bound, at {share} of the card's {limit}{beyond}"


COLUMNS = ("TFLOP/s", "GB/s", "Bound by", "Of its limit")


def _flops_by_unit(work: Work, rules: Rules) -> dict[str, int]:
    """Every profile lets cuDNN use TF32, and the user's rules may allow more."""
    unit = _UNITS.get(work.dtype, work.dtype)
    plain, in_cudnn = (
        (rules.allowed or "fp32", rules.allowed or "tf32") if unit == "fp32" else (unit, unit)
    )
    by_unit = dict.fromkeys((plain, in_cudnn), 0)
    by_unit[plain] += (work.flops or 0) - work.cudnn_flops
    by_unit[in_cudnn] += work.cudnn_flops
    return {unit: flops for unit, flops in by_unit.items() if flops}
