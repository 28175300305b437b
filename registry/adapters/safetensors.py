"""One tensor's bytes from a safetensors file: a header's length, that JSON header, then data."""

import json
import math
import os
from pathlib import Path

from registry.format.errors import BadInput
from registry.format.text import shorten
from registry.runner.contract.dtypes import DTYPES

_MAX_HEADER = 16 << 20


def tensor_in(path: Path, key: str, dtype: str, shape: list[int]) -> bytes:
    """Little-endian and row-major. Raises BadInput unless it has this dtype and shape."""
    if dtype not in DTYPES:
        raise BadInput(f"A stored tensor of {dtype} cannot be read. Make that input random.")
    spelled, width = DTYPES[dtype].in_safetensors, DTYPES[dtype].size
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(length, _MAX_HEADER)))
            if key not in header:
                raise BadInput(f"{path} has no tensor {shorten(key, 50)!r}. Correct tensor_key.")
            entry = header[key]
            if (entry["dtype"], entry["shape"]) != (spelled, shape):
                described = shorten(f"{entry['dtype']} {entry['shape']}", 100)
                raise BadInput(
                    f"{path} has it as {described}, and not {spelled} {shape}. Correct the axes."
                )
            start, end = (8 + length + offset for offset in entry["data_offsets"])
            fits = 8 + length <= start <= end <= os.fstat(file.fileno()).st_size
            if not fits or end - start != math.prod(shape) * width:
                raise ValueError("its offsets do not fit")
            file.seek(start)
            return file.read(end - start)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a whole safetensors file. Copy it again.") from error
