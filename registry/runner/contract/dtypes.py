"""The one table of dtypes: what torch, a manifest and a safetensors file call each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DType:
    name: str  # in a manifest
    size: int  # in bytes
    in_safetensors: str
    cast: str | None = None  # the tensor's method that converts to it, and torch's other name


# By torch's name. These are the ones that a worker can make.
DTYPES = {
    "float64": DType("fp64", 8, "F64", "double"),
    "float32": DType("fp32", 4, "F32", "float"),
    "float16": DType("fp16", 2, "F16", "half"),
    "bfloat16": DType("bf16", 2, "BF16", "bfloat16"),
    "float8_e4m3fn": DType("fp8_e4m3", 1, "F8_E4M3"),
    "float8_e5m2": DType("fp8_e5m2", 1, "F8_E5M2"),
    "int64": DType("int64", 8, "I64", "long"),
    "int32": DType("int32", 4, "I32", "int"),
    "int16": DType("int16", 2, "I16", "short"),
    "int8": DType("int8", 1, "I8"),
    "uint8": DType("uint8", 1, "U8"),
    "bool": DType("bool", 1, "BOOL", "bool"),
}
CASTS = {dtype.cast: name for name, dtype in DTYPES.items() if dtype.cast}  # to torch's name
IN_TORCH = {dtype.name: name for name, dtype in DTYPES.items()}  # from a manifest's name


def manifest_name(in_torch: str) -> str:
    """A dtype that the table lacks keeps torch's name."""
    return DTYPES[in_torch].name if in_torch in DTYPES else in_torch


def as_observed(in_torch: str) -> str:
    """Its name in a workload that was read or observed from a problem.

    Their digests were fixed with torch's own names for the 8-bit floats.
    """
    return in_torch if in_torch.startswith("float8") else manifest_name(in_torch)
