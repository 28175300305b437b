"""Counts a workload's work by the method meta_count_v1, which docs/speed-of-light.md defines.

The problem's own code runs once on torch's meta device, so no card and no memory is needed.
"""

from collections import Counter
from functools import partial
from typing import Any

import torch

from registry.runner.contract.dtypes import DTYPES
from registry.runner.contract.profiles import SEED
from registry.runner.worker import tensors
from registry.runner.worker.problem import Problem, with_no_memory


def count(request: dict[str, Any]) -> dict[str, Any]:
    from torch.utils.flop_counter import FlopCounterMode  # late, since it imports Triton

    meta = torch.device("meta")
    problem = Problem(request | {"inputs": None}, meta)
    inputs = problem.placed(with_no_memory(partial(problem.made_on_host, SEED)), into=[])
    module = with_no_memory(partial(problem.own_module, inputs))
    counter = FlopCounterMode(display=False, custom_mapping=_products_with_a_vector())
    with torch.no_grad(), meta, counter:
        output = problem.by_its_arguments(module)(*inputs)
    read = [*tensors.inside(inputs), *module.parameters(), *module.buffers()]
    flops, by_operator = counter.get_total_flops(), counter.get_flop_counts().get("Global", {})
    convolutions = sum(number for name, number in by_operator.items() if "convolution" in str(name))
    is_recurrent = any(isinstance(part, torch.nn.RNNBase) for part in module.modules())
    return {
        "bytes": tensors.size_of([read, output]),
        "flops": flops,
        "cudnnFlops": flops if is_recurrent else convolutions,
        "dtype": _main_dtype(read),
    }


def _products_with_a_vector() -> dict[Any, Any]:
    """torch's counter has no formula for these. Each is given its arguments' shapes."""
    aten = torch.ops.aten
    return {
        aten.dot: lambda vector, *others, **options: 2 * vector[0],
        aten.mv: lambda matrix, *others, **options: 2 * matrix[0] * matrix[1],
        aten.addmv: lambda bias, matrix, *others, **options: 2 * matrix[0] * matrix[1],
    }


def _main_dtype(read: list[torch.Tensor]) -> str:
    """The floating dtype that holds the most bytes."""
    held = Counter[str](fp32=0)
    for tensor in filter(torch.is_floating_point, read):
        if known := DTYPES.get(str(tensor.dtype).removeprefix("torch.")):
            held[known.name] += tensors.size_of(tensor)
    return held.most_common(1)[0][0]
