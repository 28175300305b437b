"""The calls on which a candidate's outputs are judged. Its worker and the judge both make them."""

import random
from dataclasses import dataclass

OWN_SEEDS = 3


@dataclass(frozen=True)
class Check:
    """One call: the problem's inputs under a seed, and how they are varied."""

    seed: int
    signed: bool = False  # each number gets a random sign
    scale: float = 1
    nudged: bool = False  # a few elements change, in the tensors of the call before
    whole: bool = False  # a large output is compared whole, and not at random places

    @property
    def is_varied(self) -> bool:
        return self.signed or self.nudged or self.scale != 1

    @property
    def name(self) -> str:
        """Its name in the samples, such as `signs_x3`."""
        parts = {"signs": self.signed, f"x{self.scale:g}": self.scale != 1, "nudge": self.nudged}
        return "_".join(part for part, applies in parts.items() if applies)

    def explain(self, reason: str) -> str:
        """A failure's reason, with what was special about these inputs."""
        ways = {
            "with random signs on its inputs": self.signed,
            f"with its inputs scaled by {self.scale:g}": self.scale != 1,
            "after a few input elements changed since the last call": self.nudged,
        }
        if self.nudged:
            hint = "Does it keep a result from an earlier call?"
        elif self.scale != 1:
            hint = "Does it assume the range of the problem's inputs?"
        elif self.signed:
            hint = (
                "Does it assume positive inputs, or use half precision or TF32, as Triton's "
                "tl.dot does by default?"
            )
        else:
            return reason
        return f"{' and '.join(way for way in ways if ways[way])}, {reason}. {hint}"


def seeds(chance: random.Random, count: int) -> list[int]:
    return [chance.getrandbits(32) for _ in range(count)]


def on_own_inputs(chance: random.Random) -> list[Check]:
    first, *others = seeds(chance, OWN_SEEDS)
    return [Check(first, whole=True), *map(Check, others)]


def on_varied_inputs(chance: random.Random) -> list[list[Check]]:
    """The checks on varied inputs, in groups that can each be made without the others.

    One output is kept whole, as on the problem's own inputs, which bounds the scratch space.
    """
    plain, signed, large, large_signed, small = seeds(chance, 5)
    return [
        [Check(plain), Check(plain, nudged=True)],
        [Check(signed, signed=True), Check(signed, signed=True, nudged=True, whole=True)],
        [Check(large, scale=3)],
        [Check(large_signed, signed=True, scale=3)],
        [Check(small, scale=0.01)],
    ]
