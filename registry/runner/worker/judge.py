"""Compares a candidate's saved outputs with the reference's. The candidate is never loaded here."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from registry.runner.failures import Failure
from registry.runner.status import RunStatus
from registry.runner.worker import calling, outputs, tensors
from registry.runner.worker import device as devices
from registry.runner.worker.outputs import Kept, Keys, Opaque
from registry.runner.worker.problem import Problem, first_call, seed
from registry.runner.worker.tolerance import Expected, Worst, root_mean_square


def judge(request: dict[str, Any]) -> dict[str, Any]:
    """A crash of the reference raises. Any other fault is the reply's `failure`."""
    with torch.no_grad():
        reference = _Reference(request)
        try:
            for value in request["seeds"]:
                reference.check(value, whole=value in request["whole"])
            failure = None
        except Failure as found:
            failure = [found.status, str(found)]
    verdict = {"failure": failure, "constant": reference.constant, "waived": reference.waived}
    return verdict | reference.worst.to_json()


class _Reference:
    def __init__(self, request: dict[str, Any]) -> None:
        self.device = devices.select(request["device"])
        self._problem = Problem(request, self.device)
        inputs = self._problem.timed_inputs()
        self.model = self._problem.model(inputs)
        first_call(self.model, inputs)
        self._candidate_home, self._signed = Path(request["candidateHome"]), request["signed"]
        self.worst = Worst()
        self.constant = True  # whether its first outputs would pass for each later seed's
        self.waived = False  # whether a difference on signed inputs was let pass
        self._first: list[Any] | None = None

    def check(self, value: int, *, whole: bool) -> None:
        call = _Call(self, value, whole=whole)
        self._note_if_constant(call)
        got = None
        try:
            leaves, changed_inputs = outputs.load(self._candidate_home, value)
            if changed_inputs and not call.changed_inputs:
                raise Failure(RunStatus.POLICY_VIOLATION, "the candidate changed its inputs")
            got = leaves
            call.compare(got, self.worst)
        except Failure:
            if not self._signed:
                raise
            # Signed inputs are not the problem's own, so they count only where it takes them well.
            sharp, blunt = call.by_sharpness()
            if not blunt or (sharp and (got is None or len(got) != len(call.leaves))):
                raise
            for position in sharp:
                assert got is not None
                call.compare_one(position, got[position], self.worst)
            self.waived = True

    def inputs(self, value: int) -> list[Any]:
        return self._problem.fresh_inputs(value, signed=self._signed)

    def _note_if_constant(self, call: "_Call") -> None:
        if not self.constant:
            return
        sample = _Call.kept(call.leaves, 0, whole=False)
        if self._first is None:
            self._first = sample
            return
        try:
            _require_alike(self._first, sample)
            for first, now in zip(self._first, sample, strict=True):
                if isinstance(now, Kept):
                    Expected(now.values, None, self.device).compare(first.values, Worst())
        except Failure:
            self.constant = False


class _Call:
    """The reference on one seed's inputs. Its float64 run is made only if something turns on it."""

    def __init__(self, reference: _Reference, value: int, *, whole: bool) -> None:
        self._reference, self._seed, self._whole = reference, value, whole
        self._device = reference.device
        used = reference.inputs(value)
        calling.prepare_check(reference.model, value)
        seed(value)
        before = devices.random_state(self._device)
        self.leaves = self._flattened(reference.model(*used))
        self._draws = not torch.equal(before, devices.random_state(self._device))
        self.changed_inputs = tensors.changed(used, reference.inputs(value))
        self._answer: list[Any] | None = None
        for leaf in self.leaves:
            if isinstance(leaf, Opaque):
                reason = f"the problem's own Model returns a {leaf.type_name}; return tensors"
                raise Failure(RunStatus.INVALID_REFERENCE, reason)

    @staticmethod
    def kept(leaves: list[Any], value: int, *, whole: bool) -> list[Any]:
        """As a candidate's outputs are kept. A copy, since a model may write to one again."""
        return [
            Kept(list(leaf.shape), outputs.values_of(leaf, value, whole=whole).clone())
            if isinstance(leaf, torch.Tensor)
            else leaf
            for leaf in leaves
        ]

    def compare(self, got: list[Any], worst: Worst) -> None:
        try:
            tried = replace(worst)
            self._compare(got, tried, lambda position: self._expected(position, None))
            vars(worst).update(vars(tried))
        except Failure:
            self._require_repeatable()
            self._compare(
                got, worst, lambda position: self._expected(position, self._exact(position))
            )

    def compare_one(self, position: int, got: Any, worst: Worst) -> None:
        _require_alike([got], [self._as_kept(self.leaves[position])])
        self._expected(position, self._exact(position)).compare(got.values, worst)

    def by_sharpness(self) -> tuple[list[int], list[int]]:
        """The positions of the tensors that round far inside the tolerance, and of the others."""
        positions = [n for n, leaf in enumerate(self.leaves) if isinstance(leaf, torch.Tensor)]
        sharp = [n for n in positions if self._expected(n, self._exact(n)).sharp]
        return sharp, [n for n in positions if n not in sharp]

    def _compare(self, got: list[Any], worst: Worst, expected: Callable[[int], Expected]) -> None:
        _require_alike(got, [self._as_kept(leaf) for leaf in self.leaves])
        for position, leaf in enumerate(got):
            if isinstance(leaf, Kept):
                expected(position).compare(leaf.values, worst)

    def _require_repeatable(self) -> None:
        """Otherwise its float64 run would be one more output, and no answer."""
        self.leaves = tensors.each(torch.clone, self.leaves)  # it may return one buffer each time
        again = _Call(self._reference, self._seed, whole=self._whole)

        def with_a_floor(position: int) -> Expected:
            return self._expected(position, self._exact(position), floor_only=True)

        try:
            self._compare([again._as_kept(leaf) for leaf in again.leaves], Worst(), with_a_floor)
        except Failure as error:
            reason = "the problem's own Model gives two outputs for one input and seed"
            raise Failure(RunStatus.INVALID_REFERENCE, reason) from error

    def _flattened(self, output: Any) -> list[Any]:
        return list(tensors.each(lambda leaf: leaf.to(self._device), outputs.flatten(output)))

    def _as_kept(self, leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        return Kept(list(leaf.shape), self._values(leaf))

    def _values(self, tensor: torch.Tensor) -> torch.Tensor:
        return outputs.values_of(tensor, self._seed, whole=self._whole)

    def _expected(
        self, position: int, exact: torch.Tensor | None, *, floor_only: bool = False
    ) -> Expected:
        leaf = self.leaves[position]
        rms = root_mean_square(leaf, self._device)
        floor_only |= self._draws  # in float64 it may draw other random numbers
        return Expected(self._values(leaf), exact, self._device, rms=rms, floor_only=floor_only)

    def _exact(self, position: int) -> torch.Tensor | None:
        if self._answer is None:
            self._answer = self._run_in_float64()
        exact = self._answer[position] if len(self._answer) == len(self.leaves) else None
        usable = isinstance(exact, torch.Tensor) and exact.shape == self.leaves[position].shape
        return self._values(exact) if usable and exact is not None else None

    def _run_in_float64(self) -> list[Any]:
        def widened(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.double() if tensor.is_floating_point() else tensor

        try:
            inputs = tensors.each(widened, self._reference.inputs(self._seed))
            model = copy.deepcopy(self._reference.model).double()
            calling.prepare_check(model, self._seed)
            seed(self._seed)
            return self._flattened(model(*inputs))
        except (RuntimeError, TypeError, AssertionError):
            # It has no memory or no kernel for that, or it checks its dtypes. The floor is zero.
            return []


def _keys(leaves: list[Any]) -> dict[int, str]:
    return {place: leaf.written for place, leaf in enumerate(leaves) if isinstance(leaf, Keys)}


def _require_alike(got: list[Any], expected: list[Any]) -> None:
    """In all but a tensor's values."""
    if _keys(got) != _keys(expected):
        found, wanted = (", ".join(_keys(side).values())[:200] for side in (got, expected))
        reason = f"the keys of its dicts are {found or 'none'}, not {wanted or 'none'}"
        nested = "its dicts are not nested as the reference's are"
        raise Failure(RunStatus.INCORRECT_SHAPE, nested if found == wanted else reason)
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
