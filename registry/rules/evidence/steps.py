"""Whether a function's time changed from one commit to the next by more than the noise.

Two commits are measured at different times, and a machine drifts. So a step needs all of these:
1. The code differs.
2. Every attempt at one commit is over 10% slower than every attempt at the other.
3. So it is with the speed-up over the baseline that was timed beside it, which drifts alike.
"""

from dataclasses import dataclass

from registry.rules.evidence.levels import SpeedUp

MARGIN = 1.10


@dataclass(frozen=True)
class AtACommit:
    code: str | None  # its pin
    attempts: list[int]  # each one's time
    speed_up: SpeedUp | None


def is_a_step(before: AtACommit, after: AtACommit) -> bool:
    return before.code != after.code and (_is_slower(before, after) or _is_slower(after, before))


def _is_slower(slow: AtACommit, fast: AtACommit) -> bool:
    if not (slow.attempts and fast.attempts and min(slow.attempts) > MARGIN * max(fast.attempts)):
        return False
    if slow.speed_up and fast.speed_up:
        return MARGIN * slow.speed_up.highest < fast.speed_up.lowest
    return True
