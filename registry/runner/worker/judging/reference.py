"""The runs of the problem's own Model that the judge compares a candidate with."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from registry.runner.contract.checks import Check
from registry.runner.contract.failures import Failure, HostFault
from registry.runner.contract.status import RunStatus
from registry.runner.worker import calling, errors, tensors
from registry.runner.worker import device as devices
from registry.runner.worker.checking import outputs, varying
from registry.runner.worker.checking.outputs import Kept, Opaque
from registry.runner.worker.judging.tolerance import (
    count_not_finite,
    relative_tolerance,
    root_mean_square,
)
from registry.runner.worker.problem import Problem, first_call, seed

_HOST = torch.device("cpu")
_MOVEMENT_DRAWS = 3
_ROUNDING_DRAWS = 32
_TIE_ROUNDINGS, _STEP_ROUNDINGS = 2, 8
_ROUNDINGS_IN_A_TOLERANCE = 4  # of fp16 and of bf16
_MOST_JITTER = 2**-6  # two roundings of bf16
_LEAST_SEEN = 0.05  # of a candidate's tied indices; where hundreds tie, most are never drawn


class Reference:
    def __init__(self, request: dict[str, Any]) -> None:
        self.device = devices.select(request["device"])
        self.problem = Problem(request, self.device)
        inputs = self.problem.timed_inputs()
        self.model = self.problem.model(inputs)
        first_call(self.model, inputs)


class Call:
    """The reference on one check's inputs. Any further run is made only if it is asked for.

    `leaves` are its outputs, and then the inputs that it updated. No run keeps its inputs, so the
    device holds one run at a time.
    """

    def __init__(self, reference: Reference, check: Check, *, sampled: bool) -> None:
        self._reference, self.check, self.device = reference, check, reference.device
        self._has_made_room = False
        inputs = reference.problem.inputs_for(check)
        before = tensors.fingerprints(inputs)
        floats = (one.dtype for one in tensors.inside(inputs) if one.is_floating_point())
        self.least_tolerance = reference.problem.rules.least_tolerance
        self.has_its_own_precision = not (self.least_tolerance or reference.problem.rules.precision)
        roundings = [torch.finfo(dtype).eps for dtype in floats]
        self._rounding = max([*roundings, self.least_tolerance / _ROUNDINGS_IN_A_TOLERANCE])
        seed(check.seed)
        state = devices.random_state(self.device)
        returned = self._returned(reference.model, inputs)
        self.is_random = not torch.equal(state, devices.random_state(self.device))
        after = tensors.fingerprints(inputs)
        self.updated = [n for n in tensors.changed_places(before, after) if n < len(after)]
        results = [*returned, *self._updated_among(inputs)]
        del inputs
        for leaf in results:
            if isinstance(leaf, Opaque):
                reason = f"the problem's own Model returns a {leaf.type_name}; return tensors"
                raise Failure(RunStatus.INVALID_REFERENCE, reason)
        self.leaves = self._kept(results, check)
        # At the same places for every seed, and a copy, since a model may write to one again.
        self.fixed_sample = _on_host(self._kept(results, Check(0))) if sampled else []

    def untouched_inputs(self) -> dict[int, Kept]:
        """Those that the reference updates, as they were before."""
        self._make_room()
        inputs = self._updated_among(self._reference.problem.inputs_for(self.check))
        return dict(zip(self.updated, _on_host(self._kept(inputs, self.check)), strict=True))

    def again(self, check: Check, change: Callable[[Any], None] | None = None) -> list[Any]:
        """The leaves of another run, on inputs that `change` may alter in place."""
        self._make_room()
        inputs = self._reference.problem.inputs_for(check)
        if change:
            change(inputs)
        return self._leaves_of(self._reference.model, inputs)

    @cached_property
    def answer(self) -> list[torch.Tensor | None]:
        """Each leaf's values in a float64 run, where the problem can make one."""
        self._make_room()
        for device in dict.fromkeys([self.device, _HOST]):
            try:
                return self._matching(self._run_in_float64(device))
            except Exception as error:
                if device == self.device and not errors.is_out_of_memory(error):
                    # It has no kernel for that, or it checks its dtypes.
                    return [None] * len(self.leaves)
        raise HostFault(
            "judging it needs a float64 run of the problem's own Model, which does not fit in the "
            "device's memory, and could not be made in the host's. Use a larger device"
        )

    @cached_property
    def movement(self) -> list[torch.Tensor | None]:
        """How far each value moves when the inputs move by their tolerance: its conditioning."""
        furthest: list[torch.Tensor | None] = [None] * len(self.leaves)
        for draw in range(_MOVEMENT_DRAWS):
            for place, moved in enumerate(self._jittered(relative_tolerance, draw)):
                if moved is not None and (moved.is_floating_point() and moved.element_size() > 1):
                    distance = moved.sub_(self.leaves[place].values).abs_().nan_to_num_(0.0)
                    so_far = furthest[place]
                    furthest[place] = distance if so_far is None else so_far.maximum(distance)
        return furthest

    @cached_property
    def stays_finite(self) -> bool:
        """Whether varying the inputs made no more values NaN or infinite than they usually are."""
        usual = Check(self.check.seed, whole=self.check.whole)
        now = _not_finite(self.leaves, self.device)
        return not now or now <= _not_finite(self.again(usual), self.device)

    def are_ties(self, place: int, got: torch.Tensor, differing: torch.Tensor) -> bool:
        """Whether each of these indices changes when the inputs move by a rounding or two, and
        the candidate's are among those that the reference then gives.
        """
        own, mine = self.leaves[place].values[differing], got[differing]
        settled, seen = torch.ones_like(own).bool(), torch.zeros_like(own).bool()
        for draw, moved in enumerate(self._under_rounding(place, _TIE_ROUNDINGS)):
            settled &= moved[differing] == own
            seen |= moved[differing] == mine
            if not settled.any() and seen.float().mean() >= _LEAST_SEEN:
                return True
            if draw == _ROUNDING_DRAWS // 4 and settled.float().mean() > 0.5:
                break  # a tie would have shown by now
        return False

    def are_steps(
        self,
        place: int,
        got: torch.Tensor,
        differing: torch.Tensor,
        is_close: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    ) -> bool:
        """Whether the reference gives each of these values when the inputs move by a few
        roundings, as it does at the step from one quantised value to the next.
        """
        left = differing.nonzero().view(-1)
        for draw, moved in enumerate(self._under_rounding(place, _STEP_ROUNDINGS)):
            left = left[~is_close(got[left], moved[left])]
            if not len(left):
                return True
            if draw == _ROUNDING_DRAWS // 2 and 2 * len(left) > differing.sum():
                break
        return False

    def _under_rounding(self, place: int, roundings: int) -> Iterator[torch.Tensor]:
        """Jittered runs. They are in float64 if possible, or the same ties would return."""
        share = min(roundings * self._rounding, _MOST_JITTER)
        wide = self.answer[place] is not None
        for draw in range(_ROUNDING_DRAWS):
            moved = self._jittered(lambda dtype: share, draw, wide=wide)[place]
            if moved is None and wide:
                wide = False
            elif moved is not None:
                yield moved

    def _jittered(
        self, share_of: Callable[[torch.dtype], float], draw: int, *, wide: bool = False
    ) -> list[torch.Tensor | None]:
        def jitter(inputs: Any) -> None:
            varying.jitter(inputs, share_of, f"{self.check.seed}/{draw}")

        try:
            if wide:
                return self._matching(self._run_in_float64(self.device, jitter))
            return self._matching(self.again(self.check, jitter))
        except Exception as error:
            if errors.is_out_of_memory(error) and not wide:
                raise
            return [None] * len(self.leaves)  # it checks the range of its inputs

    def _run_in_float64(
        self, device: torch.device, change: Callable[[Any], None] | None = None
    ) -> list[Any]:
        def widened(tensor: torch.Tensor) -> torch.Tensor:
            moved = tensor.to(device)
            if moved.is_complex():
                return moved.to(torch.complex128)
            return moved.double() if moved.is_floating_point() else moved

        model = copy.deepcopy(self._reference.model).to(device).double()
        inputs = tensors.each(widened, self._reference.problem.inputs_for(self.check))
        if change:
            change(inputs)
        return self._leaves_of(model, inputs)

    def _leaves_of(self, model: Any, inputs: list[Any]) -> list[Any]:
        results = [*self._returned(model, inputs), *self._updated_among(inputs)]
        return _on_host(self._kept(results, self.check))

    def _returned(self, model: Any, inputs: list[Any]) -> list[Any]:
        calling.prepare_check(model, self.check.seed)
        seed(self.check.seed)
        return outputs.flatten(model(*inputs))

    def _updated_among(self, inputs: list[Any]) -> list[Any]:
        given = tensors.inside(inputs)
        return outputs.flatten([given[place] for place in self.updated if place < len(given)])

    def _kept(self, results: list[Any], check: Check) -> list[Any]:
        def kept(tensor: torch.Tensor) -> Kept:
            values = outputs.values_of(tensor, check, self.device)
            return Kept(list(tensor.shape), values, root_mean_square(tensor, self.device))

        return [kept(leaf) if isinstance(leaf, torch.Tensor) else leaf for leaf in results]

    def _matching(self, others: list[Any]) -> list[torch.Tensor | None]:
        """For each leaf, its values in another run, if they have its shape there."""
        if len(others) != len(self.leaves):
            return [None] * len(self.leaves)
        return [
            other.values
            if isinstance(other, Kept) and isinstance(leaf, Kept) and other.shape == leaf.shape
            else None
            for leaf, other in zip(self.leaves, others, strict=True)
        ]

    def _make_room(self) -> None:
        if not self._has_made_room:
            self.leaves, self._has_made_room = _on_host(self.leaves), True


def _not_finite(leaves: list[Any], device: torch.device) -> int:
    return sum(count_not_finite(leaf.values, device) for leaf in leaves if isinstance(leaf, Kept))


def _on_host(leaves: list[Any]) -> list[Any]:
    return [
        replace(leaf, values=leaf.values.to(_HOST, copy=True)) if isinstance(leaf, Kept) else leaf
        for leaf in leaves
    ]
