"""Whether a rerun agrees with what a study says of one entry."""

from enum import StrEnum

from registry.rules.evidence.assessment import is_codes_fault
from registry.rules.evidence.speed_up_verdict import SpeedUpJudgement
from registry.rules.evidence.verdict import Judgement, Verdict
from registry.runner.contract.status import RunStatus


class Agreement(StrEnum):
    """Gravest first."""

    DISAGREES = "disagrees"
    INCONCLUSIVE = "inconclusive"
    AGREES = "agrees"

    @property
    def place(self) -> int:
        return list(Agreement).index(self)


def of_statuses(claimed: str, observed: str, *, same_card: bool) -> tuple[Agreement, str]:
    """Where at least one of the two did not pass."""
    if claimed == observed:
        return Agreement.AGREES, f"it ended as {observed} again"
    reason = f"it ended as {observed}, and the study has {claimed}"
    failures = {claimed, observed} - {RunStatus.PASSED}
    if len(failures) == 1 and is_codes_fault(failures.pop(), same_card=same_card):
        return Agreement.DISAGREES, reason
    return Agreement.INCONCLUSIVE, reason


def of_times(
    time: Judgement,
    speed_up: SpeedUpJudgement | None,
    *,
    claims_a_speed_up: bool,
    time_is_far_off: bool,
) -> tuple[Agreement, str]:
    """Where both passed. Either verdict can disagree; only that on the study's figure can agree."""
    if speed_up and speed_up.verdict is Verdict.DIFFERS:
        return Agreement.DISAGREES, f"its speed-up is {speed_up.reason}"
    if time.disputes:
        return Agreement.DISAGREES, f"its time is {time.reason}"
    if claims_a_speed_up and speed_up is None:
        return Agreement.INCONCLUSIVE, "its baseline was not rerun beside it"
    if speed_up and time_is_far_off:
        return (
            Agreement.INCONCLUSIVE,
            f"its time is over 25% off, and was not judged: {time.reason}",
        )
    deciding = speed_up or time
    agrees = deciding.verdict is Verdict.REPRODUCED
    return Agreement.AGREES if agrees else Agreement.INCONCLUSIVE, deciding.reason
