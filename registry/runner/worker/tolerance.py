"""Comparator scaled_tolerance_v2: when an output is close enough to the reference's.

The first rule that applies wins. "The answer" is the reference run in float64.

1. It passes if each element has |candidate − reference| ≤ relative · (|reference| + RMS) + floor.
   RMS is that of the whole reference tensor, so zeros cannot pass for a tiny output. The floor is
   a multiple of the reference's own distance from the answer, up to a cap.
2. It passes if it is that close to the answer with no floor, or at least as close to the answer as
   the reference's rounding leaves it.
3. If the reference's own error passes the cap and could explain the difference, nothing can be
   said: the status is invalid_reference.
4. Otherwise it is incorrect.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from registry.runner.failures import Failure
from registry.runner.status import RunStatus

COMPARATOR = "scaled_tolerance_v2"
RELATIVE = {torch.float64: 1e-7, torch.float16: 4e-3, torch.bfloat16: 3e-2}
RELATIVE_OTHERWISE = 1e-4
FLOOR_FACTOR = 4
# Shares of the RMS. A float64 run that is further off than the second gives no floor.
MAX_FLOOR, MAX_ROUNDING = 0.02, 0.25
# An output that misses the answer by this share of it is noise: zeros are hardly further off.
NOISE = 0.5
# An error that mostly scales the answer is no rounding: an epsilon may depend on the dtype, say.
MAX_SCALING = 0.9
NOISE_FACTOR = 100  # how much larger than the reference's an honest kernel's noise may be
MIN_SHARP_SIZE = 64  # a few values can all be near zero by chance


@dataclass
class Worst:
    """The widest tolerance and the largest error, over the outputs that were compared."""

    relative: float = 0.0
    absolute: float = 0.0
    error: float = 0.0
    scaled_error: float = 0.0

    def to_json(self) -> dict[str, Any]:
        absolute, error, scaled = (
            float(f"{min(value, 1e300):.3g}")
            for value in (self.absolute, self.error, self.scaled_error)
        )
        errors = {"maximumAbsoluteError": error, "maximumRelativeError": scaled}
        allowed = {"relative": self.relative, "absolute": absolute}
        named = {"comparator": COMPARATOR}
        return {"tolerance": named | allowed, "correctness": named | errors}


@dataclass(frozen=True)
class _Distance:
    """From the answer, where that and the reference are finite. A stray NaN makes it infinite."""

    largest: float
    rms: float
    along: float  # the RMS of the part of it that only scales the answer

    def within(self, factor: float, other: "_Distance") -> bool:
        return self.largest <= factor * other.largest and self.rms <= factor * other.rms


class Expected:
    """One of the reference's outputs. `exact` is the answer, where that could be run.

    `rms` is the whole output's, if `value` is a sample of it. With `floor_only`, rules 2 and 3 are
    left out.
    """

    def __init__(
        self,
        value: torch.Tensor,
        exact: torch.Tensor | None,
        device: torch.device,
        *,
        rms: float | None = None,
        floor_only: bool = False,
    ) -> None:
        self._value, self._exact, self._device = value, None if floor_only else exact, device
        self.relative = self.absolute = self.rms = 0.0
        self.sharp = False  # whether the reference's own rounding is far inside the tolerance
        if not (value.is_floating_point() or value.is_complex()):
            return
        self.rms = root_mean_square(value, device) if rms is None else rms
        self.relative = RELATIVE.get(value.dtype, RELATIVE_OTHERWISE)
        self.absolute = self.relative * self.rms
        if exact is None:
            return
        self._own = self._distance(value, exact)
        own_error = self._own.largest
        if own_error <= MAX_ROUNDING * self.rms:
            self.absolute += min(FLOOR_FACTOR * own_error, MAX_FLOOR * self.rms)
        measured = value.numel() >= MIN_SHARP_SIZE and bool(value.isfinite().all())
        self.sharp = measured and 10 * own_error < self.relative * self.rms

    def compare(self, got: torch.Tensor, worst: Worst) -> None:
        """`got` has the reference's shape and dtype."""
        if not self.relative:
            return self._compare_whole_numbers(got)
        worst.relative = max(worst.relative, self.relative)
        worst.absolute = max(worst.absolute, self.absolute)
        wrong, largest, same_nans = 0, 0.0, True
        for mine, reference in _chunks(self._device, got, self._value):
            same_nans &= torch.equal(mine.isnan(), reference.isnan())
            close = torch.isclose(mine, reference, self.relative, self.absolute, equal_nan=True)
            wrong += int((~close).sum())
            error = _finite(mine - reference).abs()
            largest = max(largest, float(error.max()))
            scaled = _finite(error / (reference.abs() + self.rms))
            worst.scaled_error = max(worst.scaled_error, float(scaled.max()))
        worst.error = max(worst.error, largest)
        if not wrong or (self._exact is not None and self._agrees_with(self._exact, got)):
            return None
        if not same_nans:
            raise Failure(
                RunStatus.INCORRECT_NUMERICAL, "its NaNs are not where the reference's are"
            )
        raise Failure(
            RunStatus.INCORRECT_NUMERICAL,
            f"{wrong:,} of {got.numel():,} values are off, by up to {largest:.3g} "
            f"(allowed: {self.absolute:.3g} plus {self.relative:g} of the value)",
        )

    def _compare_whole_numbers(self, got: torch.Tensor) -> None:
        """An index, such as an argmax, can differ by the reference's rounding too."""
        got = got.to(self._device)
        right = got == self._value
        if self._exact is not None:
            right |= got == self._exact
        if not right.all():
            raise Failure(RunStatus.INCORRECT_NUMERICAL, "an integer output differs")

    def _agrees_with(self, exact: torch.Tensor, got: torch.Tensor) -> bool:
        """Rules 2 and 3."""
        size = root_mean_square(exact, self._device)
        if all(
            torch.allclose(mine, answer, self.relative, self.relative * size, equal_nan=True)
            for mine, answer in _chunks(self._device, got, exact)
        ):
            return True
        mine, own = self._distance(got, exact), self._own
        is_rounding = own.along <= MAX_SCALING * own.rms or got.numel() < MIN_SHARP_SIZE
        if is_rounding and mine.within(1, own) and mine.rms < NOISE * size:
            return True
        if own.rms >= NOISE * size:
            unclear = mine.largest <= max(NOISE_FACTOR * own.largest, self.relative)
        else:
            capped = FLOOR_FACTOR * own.largest > MAX_FLOOR * self.rms
            unclear = capped and mine.within(FLOOR_FACTOR, own)
        if unclear:
            raise Failure(
                RunStatus.INVALID_REFERENCE,
                f"the problem's own Model cannot tell right from wrong: it is up to "
                f"{own.largest:.3g} off its float64 answer, whose RMS is {size:.3g}, and the "
                f"candidate is up to {mine.largest:.3g} off",
            )
        return False

    def _distance(self, values: torch.Tensor, exact: torch.Tensor) -> _Distance:
        squares = largest = product = answer_squares = 0.0
        for mine, reference, answer in _chunks(self._device, values, self._value, exact):
            finite = reference.isfinite() & answer.isfinite()
            as_either = torch.isclose(mine, reference, 0, 0, equal_nan=True)
            as_either |= torch.isclose(mine, answer, self.relative, 0, equal_nan=True)
            if not torch.where(finite, mine.isfinite(), as_either).all():
                return _Distance(math.inf, math.inf, math.inf)
            error, answer = (mine - answer).where(finite, 0), answer.where(finite, 0)
            squares += float(error.square().sum())
            product += float((error * answer).sum())
            answer_squares += float(answer.square().sum())
            largest = max(largest, float(error.abs().max()))
        count = max(values.numel(), 1)
        along = abs(product) / math.sqrt(answer_squares * count) if answer_squares else 0
        return _Distance(largest, math.sqrt(squares / count), along)


def root_mean_square(values: torch.Tensor, device: torch.device) -> float:
    squares = sum(float(_finite(part).square().sum()) for (part,) in _chunks(device, values))
    return math.sqrt(squares / max(values.numel(), 1))


def _chunks(device: torch.device, *tensors: torch.Tensor) -> Iterator[list[torch.Tensor]]:
    """In float64 on the device, a piece at a time: an output may be many gigabytes."""
    size = 1 << 24 if device.type == "cuda" else 1 << 17  # a CPU's must fit its cache
    flat = [(torch.view_as_real(t) if t.is_complex() else t).reshape(-1) for t in tensors]
    for start in range(0, len(flat[0]), size):
        yield [tensor[start : start + size].to(device).double() for tensor in flat]


def _finite(values: torch.Tensor) -> torch.Tensor:
    return values.nan_to_num(0.0, 0.0, 0.0)
