"""Comparator scaled_tolerance_v3: when an output is close enough to the reference's.

"The answer" is the reference run in float64. An element's "movement" is how far the reference moves
when its inputs are moved by their tolerance. On the problem's own inputs, the first rule that
applies wins.

1. It passes if each element has |candidate − reference| ≤ relative · (|reference| + RMS) + floor.
   RMS is that of the whole reference tensor, less any mask, so zeros cannot pass for a tiny output.
   The floor is a multiple of the reference's own distance from the answer, up to a cap. An output
   of few values can be near zero by chance, so its floor holds its movement too.
2. It passes if it is that close to the answer with no floor, or at least as close to the answer as
   the reference's rounding leaves it.
3. If the reference's own error passes the cap and could explain the difference, nothing can be
   said: the status is invalid_reference.
4. Otherwise it is incorrect.

On varied inputs, only the elements where the reference stays finite count.

5. It passes by rule 1, with each element's movement added to the floor.
6. It passes if it is at most DISTANCE_FACTOR times as far from the answer as the reference is.
7. If that limit is of the answer's own size, the reference is ill conditioned and says nothing.
8. Otherwise it is incorrect.

judge.py then excuses a tie, and a few values that lie on a step of the reference.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from registry.runner.contract.failures import Failure
from registry.runner.contract.rules import Rules
from registry.runner.contract.status import RunStatus
from registry.runner.worker.tensors import piece_size, pieces

COMPARATOR = "scaled_tolerance_v3"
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
FEW_VALUES = 64  # fewer can all be near zero by chance
# In emulation, TF32 leaves a long product 160 to 230 times as far off as one fp32 accumulator does.
DISTANCE_FACTOR = 20
# Another scale looks for shortcuts. An honest formula, such as exp(x) - 1, may round worse there.
SCALED_RELATIVE = 1e-3
# A finite mask, such as -1e9, would set the RMS. It is this large, and this many times the rest.
LEAST_MASK, MASK_FACTOR = 9e3, 1000
FEW = 0.01  # as a share of an output's values


def relative_tolerance(dtype: torch.dtype) -> float:
    return RELATIVE.get(dtype, RELATIVE_OTHERWISE)


@dataclass
class Worst:
    """The widest tolerance and the largest error, over the outputs that were compared."""

    relative: float = 0.0
    absolute: float = 0.0
    error: float = 0.0
    scaled_error: float = 0.0

    def to_json(self, rules: Rules) -> dict[str, Any]:
        absolute, error, scaled = (
            float(f"{min(value, 1e300):.3g}")
            for value in (self.absolute, self.error, self.scaled_error)
        )
        errors = {"maximumAbsoluteError": error, "maximumRelativeError": scaled}
        allowed = {"relative": self.relative, "absolute": absolute}
        named = {"comparator": COMPARATOR + Rules(allowed=rules.allowed).suffix}
        return {"tolerance": named | allowed, "correctness": named | errors}


@dataclass(frozen=True)
class _Distance:
    """A distance from the answer, where that and the reference are finite.

    A stray NaN makes it infinite.
    """

    largest: float
    rms: float
    along: float  # the RMS of the part of it that only scales the answer

    def within(self, factor: float, other: "_Distance") -> bool:
        return self.largest <= factor * other.largest and self.rms <= factor * other.rms


@dataclass
class _Misses:
    """The elements that are outside the tolerance."""

    count: int = 0
    largest: float = 0.0
    nans: int = 0
    infinities: int = 0

    def add(self, mine: torch.Tensor, reference: torch.Tensor, wrong: torch.Tensor) -> torch.Tensor:
        """Gives each element's error, or zero where that is not finite."""
        error = _finite(mine - reference).abs()
        if count := int(wrong.sum()):
            self.count += count
            self.largest = max(self.largest, float(error.where(wrong, 0).max()))
            self.nans += int((wrong & (mine.isnan() | reference.isnan())).sum())
            self.infinities += int((wrong & (mine.isinf() | reference.isinf())).sum())
        return error

    @property
    def are_finite(self) -> bool:
        return not (self.nans or self.infinities)

    def failure(self, size: int, absolute: float, relative: float) -> Failure:
        if self.nans:
            reason = "its NaNs are not where the reference's are"
        elif self.infinities:
            reason = f"its infinite values differ from the reference's, at {self.infinities:,} of "
            reason += f"{size:,} places"
        else:
            reason = f"{self.count:,} of {size:,} values are off, by up to {self.largest:.3g} "
            reason += f"(allowed: {absolute:.3g} plus {relative:g} of the value)"
        return Failure(RunStatus.INCORRECT_NUMERICAL, reason)


class Expected:
    """One of the reference's outputs. `exact` is the answer, where that could be run.

    `rms` is the whole output's, if `value` is a sample of it. With `floor_only`, the rules that
    measure from the answer are left out.
    """

    def __init__(
        self,
        value: torch.Tensor,
        exact: torch.Tensor | None,
        device: torch.device,
        *,
        rms: float | None = None,
        floor_only: bool = False,
        movement: torch.Tensor | None = None,
        least_relative: float = 0,
    ) -> None:
        self._value, self._exact, self._device = value, None if floor_only else exact, device
        self._movement = movement
        self.relative = self.absolute = self.rms = 0.0
        if not (value.is_floating_point() or value.is_complex()):
            return
        self.rms = root_mean_square(value, device) if rms is None else rms
        self.relative = max(relative_tolerance(value.dtype), least_relative)
        self.absolute = self.relative * self.rms
        if exact is None:
            return
        self._own = self._distance(value, exact)
        if self._own.largest <= MAX_ROUNDING * self.rms:
            self.absolute += min(FLOOR_FACTOR * self._own.largest, MAX_FLOOR * self.rms)

    def compare(self, got: torch.Tensor, worst: Worst) -> None:
        """Rules 1 to 4. `got` has the reference's shape and dtype."""
        if not self.relative:
            return self._compare_whole_numbers(got)
        absolute, misses = self.absolute, _Misses()
        if self._movement is not None and len(self._movement):
            absolute += min(float(self._movement.max()), MAX_FLOOR * self.rms)
        for mine, reference in _chunks(self._device, got, self._value):
            close = torch.isclose(mine, reference, self.relative, absolute, equal_nan=True)
            error = misses.add(mine, reference, ~close)
            scaled = _finite(error / (reference.abs() + self.rms))
            worst.scaled_error = max(worst.scaled_error, float(scaled.max()))
            worst.error = max(worst.error, float(error.max()))
        worst.relative = max(worst.relative, self.relative)
        worst.absolute = max(worst.absolute, absolute)
        if misses.count and not (self._exact is not None and self._agrees_with(self._exact, got)):
            raise misses.failure(got.numel(), absolute, self.relative)
        return None

    def compare_varied(self, got: torch.Tensor, *, stays_finite: bool = True) -> bool:
        """Rules 5 to 8. False if a difference was let pass because the reference is no guide."""
        if not self.relative:
            self._compare_whole_numbers(got)
            return True
        exact = self._value if self._exact is None else self._exact
        misses = _Misses()
        movement = [] if self._movement is None else [self._movement]
        for mine, reference, answer, *moved in _chunks(
            self._device, got, self._value, exact, *movement
        ):
            allowed = self.relative * reference.abs() + self.absolute + sum(moved)
            counted = reference.isfinite() & answer.isfinite()
            # A kernel that adds in another order may spread the reference's NaNs further.
            counted &= mine.isfinite() | stays_finite
            misses.add(mine, reference, counted & ~((mine - reference).abs() <= allowed))
        if not misses.count:
            return stays_finite
        if self._exact is not None:
            if DISTANCE_FACTOR * self._own.rms > NOISE * root_mean_square(exact, self._device):
                return False
            distance = self._distance(got, exact, strict=False)
            if misses.are_finite and distance.within(DISTANCE_FACTOR, self._own):
                return stays_finite
        raise misses.failure(got.numel(), self.absolute, self.relative)

    def differing(self, got: torch.Tensor) -> torch.Tensor:
        """Marks the whole numbers that are wrong.

        An index, such as an argmax, can differ by the reference's rounding.
        """
        wrong = got != self._value.to(got.device)
        return wrong if self._exact is None else wrong & (got != self._exact.to(got.device))

    def is_close(self, got: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        """Whether each element passes rule 1."""
        close = [
            torch.isclose(mine, theirs, self.relative, self.absolute, equal_nan=True).cpu()
            for mine, theirs in _chunks(self._device, got, wanted)
        ]
        return torch.cat(close).view(len(got), -1).all(1)

    def _compare_whole_numbers(self, got: torch.Tensor) -> None:
        if self.differing(got).any():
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
        is_rounding = own.along <= MAX_SCALING * own.rms or got.numel() < FEW_VALUES
        if is_rounding and mine.within(1, own) and mine.rms < NOISE * size:
            return True
        if own.rms >= NOISE * size and own.rms:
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

    def _distance(
        self, values: torch.Tensor, exact: torch.Tensor, *, strict: bool = True
    ) -> _Distance:
        """Unless `strict`, an element that is not finite on any side is passed over."""
        squares = largest = product = answer_squares = 0.0
        mask = max(LEAST_MASK, MASK_FACTOR * self.rms)
        for mine, reference, answer in _chunks(self._device, values, self._value, exact):
            finite = reference.isfinite() & answer.isfinite()
            as_either = torch.isclose(mine, reference, 0, 0, equal_nan=True)
            as_either |= torch.isclose(mine, answer, self.relative, 0, equal_nan=True)
            masked = finite & (reference.abs() >= mask) & as_either
            if strict and not torch.where(finite, mine.isfinite(), as_either).all():
                return _Distance(math.inf, math.inf, math.inf)
            finite &= mine.isfinite() & ~masked
            error, answer = (mine - answer).where(finite, 0), answer.where(finite, 0)
            squares += float(error.square().sum())
            product += float((error * answer).sum())
            answer_squares += float(answer.square().sum())
            largest = max(largest, float(error.abs().max()))
        count = max(values.numel(), 1)
        along = abs(product) / math.sqrt(answer_squares * count) if answer_squares else 0
        return _Distance(largest, math.sqrt(squares / count), along)


def root_mean_square(values: torch.Tensor, device: torch.device) -> float:
    """Infinities, NaNs and a finite mask count as zeros."""
    squares = squares_of_rest = count_of_rest = 0.0
    for part in (part for piece in pieces(values) for (part,) in _chunks(device, piece)):
        rest = _finite(part).square_()
        squares += (of_part := float(rest.sum()))
        if of_part >= LEAST_MASK**2:
            of_part = float(rest.masked_fill_(rest >= LEAST_MASK**2, 0).sum())
        squares_of_rest += of_part
        count_of_rest += int(rest.count_nonzero())
    has_mask = count_of_rest >= FEW * values.numel() and squares > MASK_FACTOR**2 * squares_of_rest
    return math.sqrt((squares_of_rest if has_mask else squares) / max(values.numel(), 1))


def count_not_finite(values: torch.Tensor, device: torch.device) -> int:
    return sum(int((~part.isfinite()).sum()) for (part,) in _chunks(device, values))


def _chunks(device: torch.device, *tensors: torch.Tensor) -> Iterator[list[torch.Tensor]]:
    """In float64 on the device, a piece at a time: an output may be many gigabytes."""
    size = piece_size(device)
    flat = [(torch.view_as_real(t) if t.is_complex() else t).reshape(-1) for t in tensors]
    for start in range(0, len(flat[0]), size):
        yield [tensor[start : start + size].to(device).double() for tensor in flat]


def _finite(values: torch.Tensor) -> torch.Tensor:
    return values.nan_to_num(0.0, 0.0, 0.0)
