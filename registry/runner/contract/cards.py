"""From the name that a driver reports to a manifest's `hardware`, and what makes two the same."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

CPU = "CPU"
# Of whole families, for a source that gives only a name. Digests hold these, so none may change.
_ARCHITECTURES = {
    "sm_70": "V100",
    "sm_75": "T4",
    "sm_80": "A100|A30",
    "sm_86": "A10G?|A40|GeForce RTX 30..",
    "sm_89": "L4|L40S?|GeForce RTX 40..",
    "sm_90": "G?H[12]00|H800|H20",
    "sm_100": "G?B200",
    "gfx942": "Instinct MI3(00|25)X",
    "gfx950": "Instinct MI35[05]X",
}
_DATA_CENTRE = re.compile(r"((?:NVIDIA|Tesla) (?:G?[HB][0-9]{2,3}|[ALTV][0-9]{1,3}[GS]?))[ -](.+)")
_BRANDS = re.compile("nvidia|tesla|geforce|amd|instinct|tensor.?core|gpu")
_BITS = re.compile(r"(?:u?int|b?fp?|float|complex)([0-9]+)")


@dataclass(frozen=True)
class DataSheet:
    """A card's published figures. One that is unconfirmed is None, or is absent."""

    memory_gb: int
    bandwidth_gb_s: int
    l2_mib: int | None
    tflops: dict[str, float]  # dense, by the precision of the arithmetic
    sources: str  # their numbers in docs/speed-of-light.md
    other_names: tuple[str, ...] = ()


_HOPPER = {"fp32": 67, "tf32": 494.5, "half": 989, "fp8": 1979}
_A100 = {"fp32": 19.5, "tf32": 156, "half": 312}
_SXM = ("H100 HBM3", "H100 SXM", "H100 SXM5", "H100 SXM HBM3", "H100 SXM5 HBM3")


def _peaks(*figures: float | None) -> dict[str, float]:
    return {name: one for name, one in zip(_HOPPER, figures, strict=False) if one}


# By the name that the driver reports. Where sources disagree, the larger figure accuses least.
# A GeForce card's peaks are with fp32 accumulation. With fp16, those for half and fp8 double.
_DATA_SHEETS = {
    "NVIDIA H100 80GB HBM3": DataSheet(80, 3350, 50, _HOPPER, "1 2 3 4", _SXM),
    "NVIDIA H100 PCIe": DataSheet(80, 2000, 50, _peaks(51, 378, 756, 1513), "1 2 3 7"),
    "NVIDIA H100 NVL": DataSheet(94, 3900, 60, {"half": 835}, "1 2"),
    "NVIDIA H200": DataSheet(141, 4800, 60, _HOPPER, "1 2", ("H200 SXM", "H200 SXM5")),
    "NVIDIA GH200 480GB": DataSheet(96, 4000, None, _HOPPER, "1"),
    "NVIDIA B200": DataSheet(180, 8000, 126, _peaks(80, 1125, 2250, 4500), "1 2"),
    "NVIDIA A100-SXM4-40GB": DataSheet(40, 1555, 40, _A100, "1 4 7", ("A100 SXM 40GB",)),
    "NVIDIA A100-SXM4-80GB": DataSheet(80, 2039, 40, _A100, "1 7", ("A100 SXM 80GB",)),
    "NVIDIA A100 80GB PCIe": DataSheet(80, 1935, 40, _A100, "1 4 7"),
    "NVIDIA L40S": DataSheet(48, 864, None, _peaks(91.6, 183, 362, 733), "1 2 4"),
    "NVIDIA L40": DataSheet(48, 864, 96, _peaks(90.5, 90.5, 181, 362), "3"),
    "NVIDIA L4": DataSheet(24, 300, 48, _peaks(30.3, 60, 121, 242.5), "3 4"),
    "NVIDIA A10": DataSheet(24, 600, 6, _peaks(31.2, 62.5, 125), "7"),
    "NVIDIA A10G": DataSheet(24, 600, 6, {}, "6"),
    "NVIDIA GeForce RTX 3090": DataSheet(24, 936, 6, _peaks(35.6, 35.6, 71), "3 5"),
    "NVIDIA GeForce RTX 4090": DataSheet(24, 1008, 72, _peaks(82.6, 82.6, 165.2, 330.3), "3 5 7"),
    "NVIDIA GeForce RTX 5090": DataSheet(32, 1792, 96, _peaks(104.8, None, 209.5, 419), "8"),
}


def hardware(name: str, architecture: str | None = None) -> dict[str, Any]:
    """`NVIDIA H100 PCIe` is product `NVIDIA H100`, form factor `PCIe`. A MIG slice stays in it."""
    name = " ".join(name.split())
    match = _DATA_CENTRE.fullmatch(name)
    product = match[1] if match else name
    maker, _, model = product.partition(" ")
    known = (family for family, models in _ARCHITECTURES.items() if re.fullmatch(models, model))
    return {
        "vendor": {"NVIDIA": "nvidia", "Tesla": "nvidia", "AMD": "amd"}.get(maker, "unknown"),
        "product": product,
        "architecture": architecture or next(known, "unknown"),
    } | ({"formFactor": match[2]} if match else {})


def cpu_hardware(model: str, machine: str) -> dict[str, Any]:
    vendor = next((name for name in ("intel", "amd", "apple") if name in model.lower()), "unknown")
    architecture = re.sub("[^a-z0-9]+", "_", machine.lower()) or "unknown"
    return {"vendor": vendor, "product": model, "architecture": architecture, "formFactor": CPU}


def card_name(spec: dict[str, Any]) -> str:
    return " ".join(filter(None, [spec["product"], spec.get("formFactor")]))


@cache
def data_sheets() -> dict[str, DataSheet]:
    """The data sheets, by each card's name in a record."""
    return {card_name(hardware(name)): sheet for name, sheet in _DATA_SHEETS.items()}


def card_of(spec: dict[str, Any]) -> str:
    """The card that a manifest's `hardware` means: by its usual name, if it has a data sheet.

    Some sources put the label of a CI runner in `formFactor`. That makes no other card.
    """
    is_label = spec.get("formFactor", "").startswith("runner:")
    name = str(spec["product"]) if is_label else card_name(spec)
    return _usual_names().get(_parts_of(name), name)


def identity(name: str) -> frozenset[str]:
    """Equal for all names of one card, whatever their case, order, spacing and maker's name."""
    return _parts_of(_usual_names().get(_parts_of(name), name))


def same_card(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return identity(card_of(one)) == identity(card_of(other))


@lru_cache(maxsize=1024)
def _parts_of(name: str) -> frozenset[str]:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return frozenset(re.findall("[a-z]+|[0-9]+", _BRANDS.sub(" ", plain)) or [name])


@cache
def _usual_names() -> dict[frozenset[str], str]:
    """A name may also state the card's memory."""
    return {
        _parts_of(f"{spelling} {memory}"): card_name(hardware(name))
        for name, sheet in _DATA_SHEETS.items()
        for spelling in (name, *sheet.other_names)
        for memory in ("", f"{sheet.memory_gb}GB")
    }


def input_bytes(workload: dict[str, Any]) -> int:
    """A lower bound: a dtype of unknown width counts for nothing."""
    total = 0
    for tensor in workload.get("tensors", {}).values():
        width = _BITS.match(tensor["dtype"])
        bits = int(width[1][:3]) if width else 8 * (tensor["dtype"] == "bool")
        total += math.prod(map(int, tensor["shape"][:16])) * bits // 8
    return total
