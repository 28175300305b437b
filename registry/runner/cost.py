"""A guess at how long a task takes on a card. It orders tasks, and the clock keeps the budget."""

from typing import Any

from registry.runner import cards

# Seconds. These are estimates: none has been measured on a card.
_WORKER = 1.0  # a CUDA context, and reading the card
_COMPILING = 8.0
_MAKING_A_GIGABYTE, _LOADING_A_GIGABYTE = 3.0, 0.3
_CALLS = 104


def seconds(
    original: dict[str, Any],
    workload: dict[str, Any],
    *,
    attempts: int,
    compiled: bool,
    candidate: bool,
) -> float:
    """`original` and `workload` are specs."""
    latency = original.get("timing", {}).get("latencyNs", {})
    call = (latency.get("mean") or latency.get("median") or 0) / 1e9
    gigabytes = min(cards.input_bytes(workload), 1 << 50) / 1e9
    worker = _WORKER + _LOADING_A_GIGABYTE * gigabytes
    once = _MAKING_A_GIGABYTE * gigabytes + (_COMPILING if compiled or candidate else 0)
    if candidate:  # four workers check it; then a baseline and a judge go with each attempt
        return float(once + 4 * worker + attempts * (3 * worker + 2 * _CALLS * call))
    return float(once + attempts * (worker + _CALLS * call))
