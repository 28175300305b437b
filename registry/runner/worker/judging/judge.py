"""Compares a candidate's saved outputs with the reference's. The candidate is never loaded here."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from registry.runner.contract.checks import Check
from registry.runner.contract.failures import Failure
from registry.runner.contract.status import RunStatus
from registry.runner.worker.checking import outputs
from registry.runner.worker.checking.outputs import SAMPLE, Kept, Keys
from registry.runner.worker.judging.reference import Call, Reference
from registry.runner.worker.judging.tolerance import (
    FEW,
    FEW_VALUES,
    SCALED_RELATIVE,
    Expected,
    Worst,
)

_RANDOM = (
    "The problem's own Model draws random numbers, as dropout does, so only the same draws can "
    "match it: call the same torch function for them, or turn that off in the problem"
)


def judge(request: dict[str, Any]) -> dict[str, Any]:
    """A crash of the reference raises. Any other fault is the reply's `failure`."""
    verdict: dict[str, Any] = {"failure": None, "waived": []}
    # `constant`: whether the reference's first outputs would pass for each later seed's.
    worst, constant, first = Worst(), request["seekConstant"], list[Any]()
    with torch.no_grad():
        reference = Reference(request)
        for number, check in enumerate(Check(**given) for given in request["checks"]):
            try:
                call = Call(reference, check, sampled=constant and not check.is_varied)
                first = first or call.fixed_sample
                if constant and not check.is_varied:
                    constant = _passes_for(first, call.fixed_sample, reference.device)
                # A record states the tolerance and the error on the problem's own inputs.
                noted = Worst() if check.is_varied and request["seekConstant"] else worst
                if not _counts(call, Path(request["candidateHome"]), number, noted):
                    verdict["waived"].append(number)
                del call
            except Failure as failure:
                verdict |= {"failure": [failure.status, str(failure)], "failedCheck": number}
                break
    return (
        verdict
        | {"constant": constant and not verdict["failure"]}
        | worst.to_json(reference.problem.rules)
    )


def _counts(call: Call, home: Path, number: int, worst: Worst) -> bool:
    try:
        returned, updated = outputs.load(home, number)
    except Failure:
        if call.check.is_varied and not call.stays_finite:
            return False  # a kernel may refuse what the reference cannot take
        raise
    return _Comparison(call, returned, updated).counts(worst)


def _passes_for(got: list[Any], expected: list[Any], device: torch.device) -> bool:
    try:
        _require_alike(got, expected)
        for mine, theirs in zip(got, expected, strict=True):
            if isinstance(theirs, Kept):
                Expected(theirs.values, None, device).compare(mine.values, Worst())
    except Failure:
        return False
    return True


class _Comparison:
    """One call's outputs. What is plainly right costs no further run of the reference."""

    def __init__(self, call: Call, returned: list[Any], updated: dict[int, Any]) -> None:
        self._call, self._check, self._device = call, call.check, call.device
        if updated.keys() - set(call.updated):
            raise Failure(RunStatus.POLICY_VIOLATION, "the candidate changed its inputs")
        self._outputs = len(call.leaves) - len(call.updated)
        _require_alike(returned, call.leaves[: self._outputs])
        if skipped := [place for place in call.updated if place not in updated]:
            if not call.check.is_varied:  # however small the update is
                whose = f"the problem's own Model updates its input {skipped[0] + 1} in place"
                raise Failure(RunStatus.INCORRECT_NUMERICAL, f"{whose}, and the candidate does not")
            updated = call.untouched_inputs() | updated
        self._got = [*returned, *(updated[place] for place in call.updated)]

    def counts(self, worst: Worst) -> bool:
        """Raises Failure if it is wrong. False if the reference takes varied inputs too badly."""
        try:
            _require_alike(self._got, self._call.leaves)
            places = [n for n, leaf in enumerate(self._got) if isinstance(leaf, Kept)]
            doubtful = [place for place in places if not self._is_plainly_right(place, worst)]
            if doubtful:
                self._require_repeatable()
            return self._settle(doubtful, worst)
        except Failure as failure:
            if failure.status == RunStatus.INVALID_REFERENCE and self._check.is_varied:
                return False
            if failure.status == RunStatus.INCORRECT_NUMERICAL and self._call.is_random:
                raise Failure(failure.status, f"{failure}. {_RANDOM}") from failure
            raise

    def _is_plainly_right(self, place: int, worst: Worst) -> bool:
        leaf, tried = self._call.leaves[place], replace(worst)
        try:
            expected = Expected(
                leaf.values,
                None,
                self._device,
                rms=leaf.rms,
                least_relative=self._call.least_tolerance,
            )
            expected.compare(self._got[place].values, tried)
        except Failure:
            return False
        vars(worst).update(vars(tried))
        return True

    def _settle(self, places: list[int], worst: Worst) -> bool:
        """An output that is surely wrong decides, even after one that cannot be judged."""
        unclear, counts = None, True
        for place in places:
            try:
                counts &= self._compare_closely(place, worst)
            except Failure as failure:
                if failure.status == RunStatus.INVALID_REFERENCE:
                    unclear = unclear or failure
                elif place < self._outputs:
                    raise
                else:
                    number = self._call.updated[place - self._outputs] + 1
                    whose = f"the problem's own Model updates its input {number} in place"
                    raise Failure(failure.status, f"{whose}, and there {failure}") from failure
        if unclear:
            raise unclear
        return counts

    def _compare_closely(self, place: int, worst: Worst) -> bool:
        call, check, got = self._call, self._check, self._got[place].values
        needs_movement = check.is_varied or len(got) < FEW_VALUES
        expected = Expected(
            call.leaves[place].values,
            call.answer[place],
            self._device,
            rms=self._scale_of(place),
            floor_only=call.is_random,  # in float64 it may draw other random numbers
            movement=call.movement[place] if needs_movement else None,
            least_relative=max(call.least_tolerance, SCALED_RELATIVE if check.scale != 1 else 0),
        )
        try:
            if check.is_varied:
                return expected.compare_varied(got, stays_finite=call.stays_finite)
            expected.compare(got, worst)
        except Failure as failure:
            is_index = got.dtype in (torch.int32, torch.int64)
            if not is_index and self._lies_on_steps(place, expected):
                return True
            # Under a lower precision, ties come from the user's rules, and are not the problem's
            # fault.
            if (
                is_index
                and call.has_its_own_precision
                and call.are_ties(place, got, expected.differing(got))
            ):
                raise Failure(
                    RunStatus.INVALID_REFERENCE,
                    "its indices differ from the reference's only where values tie, and the "
                    "problem does not say which is right. Give the problem inputs with no ties, "
                    "or have it return only the values",
                ) from failure
            raise
        return True

    def _lies_on_steps(self, place: int, expected: Expected) -> bool:
        got = self._got[place].values
        differing = ~expected.is_close(got, self._call.leaves[place].values)
        are_few = 0 < int(differing.sum()) <= FEW * len(got)
        return are_few and self._call.are_steps(place, got, differing, expected.is_close)

    def _scale_of(self, place: int) -> float:
        """An output may shrink faster than its inputs, and the rounding inside a kernel not."""
        rms: float = self._call.leaves[place].rms
        if self._check.scale < 1:
            usual = self._call.again(replace(self._check, scale=1))[place : place + 1]
            return max([rms, *(self._check.scale * one.rms for one in usual if type(one) is Kept)])
        return rms

    def _require_repeatable(self) -> None:
        """Otherwise its float64 run would be one more output, and no answer."""
        call = self._call
        again = call.again(self._check)
        try:
            _require_alike(again, call.leaves)
            for place, leaf in enumerate(call.leaves):
                if isinstance(leaf, Kept) and not torch.equal(leaf.values, again[place].values):
                    exact = call.answer[place]
                    expected = Expected(
                        leaf.values, exact, self._device, rms=leaf.rms, floor_only=True
                    )
                    expected.compare(again[place].values, Worst())
                    if _drifts(leaf, again[place], call.again(self._check)[place]):
                        raise Failure(RunStatus.INVALID_REFERENCE, "it keeps a state")
        except Failure as error:
            reason = "the problem's own Model gives two outputs for one input and seed"
            raise Failure(RunStatus.INVALID_REFERENCE, reason) from error


def _drifts(*runs: Kept) -> bool:
    """Whether three runs move one way, as a running average does. Noise turns back."""
    first, second, third = (torch.real(run.values[:SAMPLE]).double() for run in runs)
    steps = (second - first).nan_to_num(), (third - second).nan_to_num()
    size = float(steps[0].norm() * steps[1].norm())
    return len(first) >= FEW_VALUES and float(steps[0] @ steps[1]) > 0.5 * size > 0


def _keys(leaves: list[Any]) -> dict[int, str]:
    return {place: leaf.written for place, leaf in enumerate(leaves) if isinstance(leaf, Keys)}


def _require_alike(got: list[Any], expected: list[Any]) -> None:
    """Raises Failure unless the outputs agree in all but their tensors' values."""
    if _keys(got) != _keys(expected):
        returned, wanted = (", ".join(_keys(side).values())[:200] for side in (got, expected))
        reason = f"the keys of its dicts are {returned or 'none'}, not {wanted or 'none'}"
        nested = "its dicts are not nested as the reference's are"
        raise Failure(RunStatus.INCORRECT_SHAPE, nested if returned == wanted else reason)
    if len(got) != len(expected):
        raise Failure(
            RunStatus.INCORRECT_SHAPE, f"it returned {len(got)} outputs, not {len(expected)}"
        )
    for mine, theirs in zip(got, expected, strict=True):
        if not isinstance(theirs, Kept):
            if type(mine) is not type(theirs):
                raise Failure(
                    RunStatus.INCORRECT_DTYPE, f"an output is not a {type(theirs).__name__}"
                )
            if mine != theirs:
                raise Failure(
                    RunStatus.INCORRECT_NUMERICAL, f"an output is {mine!r}, not {theirs!r}"
                )
        elif not isinstance(mine, Kept):
            raise Failure(RunStatus.INCORRECT_DTYPE, "an output is not a plain torch.Tensor")
        elif (mine.shape, len(mine.values)) != (theirs.shape, len(theirs.values)):
            shapes = f"{mine.shape}, not {theirs.shape}"
            raise Failure(RunStatus.INCORRECT_SHAPE, f"an output has shape {shapes}")
        elif mine.values.dtype != theirs.values.dtype:
            dtypes = f"{mine.values.dtype}, not {theirs.values.dtype}"
            raise Failure(RunStatus.INCORRECT_DTYPE, f"an output is {dtypes}")
