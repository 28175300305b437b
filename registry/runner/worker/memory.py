"""The most memory that one call holds at once, beyond what was held before it."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch


def peak_bytes(call: Callable[[], object], device: torch.device) -> int:
    """It counts what torch's allocator hands out, the output included."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        call()
        return torch.cuda.max_memory_allocated(device) - before
    # The host's allocator keeps no statistics, but it tells the profiler of each block.
    profiler: Any = torch.autograd.profiler
    with profiler.profile(profile_memory=True, use_kineto=True) as profiled:
        call()
    blocks = [event for event in profiled.kineto_results.events() if event.name() == "[memory]"]
    blocks.sort(key=lambda event: event.start_ns())
    return max(accumulate((event.nbytes() for event in blocks), initial=0))
