"""The JSON of what several replies hold."""

from collections.abc import Iterable

from registry.rules.evidence.speed_up_verdict import POLICY, SpeedUpJudgement
from registry.rules.records.completeness import Caution
from registry.rules.records.values import Value
from registry.tasks.reading import replies


def cautions_json(cautions: Iterable[Caution]) -> list[replies.CautionJson]:
    return [{"code": caution.code, "message": caution.message} for caution in cautions]


def value_json(value: Value | None) -> replies.ValueJson | None:
    if value is None:
        return None
    return {
        "text": str(value),
        "number": value.number,
        "unit": value.unit,
        "metric": value.metric,
        "statistic": value.statistic,
        "samples": value.samples,
        "interval": list(value.interval) if value.interval else None,
    }


def speed_up_verdict_json(judged: SpeedUpJudgement | None) -> replies.SpeedUpVerdictJson | None:
    if judged is None:
        return None
    return {
        "verdict": judged.verdict,
        "claimed": round(float(judged.claimed), 4),
        "observed": round(float(judged.observed), 4),
        "ratio": judged.ratio,
        "reason": judged.reason,
        "policy": POLICY,
    }
