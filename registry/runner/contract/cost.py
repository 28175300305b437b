"""A guess at how long a task takes on a card. It orders tasks, and the clock keeps the budget."""

from dataclasses import dataclass, field
from typing import Any

from registry.runner.contract import cards

# Seconds. These are estimates: none has been measured on a card.
_WORKER = 1.0  # a CUDA context, and reading the card
_COMPILING, _COMPILING_FROM_CACHE = 8.0, 1.5
_MAKING_A_GIGABYTE, _LOADING_A_GIGABYTE = 3.0, 0.3
_CALLS = 104
_SIZES_OF_WEIGHTS = ("features", "input_size", "hidden", "output_size", "channels", "embd")
_PRIOR_SECONDS = 10.0  # of tasks that took just what was guessed, so that one cannot swing the pace


def seconds(
    call_ns: float, workload: dict[str, Any], *, attempts: int, compiled: bool, candidate: bool
) -> float:
    """`workload` is a spec."""
    gigabytes = min(cards.input_bytes(workload) + weight_bytes(workload), 1 << 50) / 1e9
    builds = compiled or candidate
    worker = _WORKER + _LOADING_A_GIGABYTE * gigabytes
    once = _MAKING_A_GIGABYTE * gigabytes + builds * (_COMPILING - _COMPILING_FROM_CACHE)
    attempt = worker + builds * _COMPILING_FROM_CACHE + _CALLS * call_ns / 1e9
    if candidate:  # four workers check it; then a baseline and a judge go with each attempt
        return once + 4 * worker + attempts * (2 * attempt + worker)
    return once + attempts * attempt


def call_ns(run: dict[str, Any]) -> int:
    """The time in a run's spec; zero if it has none."""
    latency = run.get("timing", {}).get("latencyNs", {})
    return int(latency.get("mean") or latency.get("median") or 0)


def weight_bytes(workload: dict[str, Any]) -> int:
    """No record states its weights, so they are taken to be one fp32 matrix.

    Its sides are the largest of the sizes that a model is commonly built with.
    """
    scalars = {name: scalar["value"] for name, scalar in workload.get("scalars", {}).items()}
    sizes = sorted(
        (
            value
            for name, value in (workload.get("axes", {}) | scalars).items()
            if type(value) is int and any(word in name for word in _SIZES_OF_WEIGHTS)
        ),
        reverse=True,
    )
    return 4 * sizes[0] * sizes[1] if len(sizes) > 1 else 0


@dataclass
class Pace:
    """Corrects the guesses by how long this host took over the tasks that it has done."""

    # Apart for those that compile, since a host's CPU decides their time.
    _guessed: dict[bool, float] = field(default_factory=dict)
    _taken: dict[bool, float] = field(default_factory=dict)

    def note(self, guess: float, taken: float, *, compiled: bool) -> None:
        self._guessed[compiled] = self._guessed.get(compiled, 0) + guess
        self._taken[compiled] = self._taken.get(compiled, 0) + taken

    def corrected(self, guess: float, *, compiled: bool) -> float:
        taken, guessed = (sums.get(compiled, 0) for sums in (self._taken, self._guessed))
        return guess * (taken + _PRIOR_SECONDS) / (guessed + _PRIOR_SECONDS)
