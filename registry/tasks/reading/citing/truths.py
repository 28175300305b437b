"""The true value of each quantity that a link can name."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from registry.format.paths import short
from registry.rules.citing.claims import COUNT, FACTOR, SHARE, TIME, NoSuchQuantity, Truth
from registry.rules.citing.outcomes import Outcome
from registry.rules.citing.quantities import (
    CORRECT,
    ENTRIES,
    SPEED_UP,
    VALUE,
    Quantity,
)
from registry.rules.evidence.assessment import Grounds
from registry.rules.evidence.metrics import AVERAGES, Metrics
from registry.rules.records.claimed import ratio_of
from registry.rules.records.values import NANOSECONDS_IN, Value
from registry.tasks.reading.dossier import Dossier
from registry.tasks.reading.studies.entries import StudyEntry
from registry.tasks.reading.studies.report import StudyReport


def truth_of(record: Dossier, quantity: Quantity) -> Truth:
    """Raises NoSuchQuantity. A study's are as it was published."""
    if record.study:
        return _of_study(record.study, quantity)
    if quantity.group or quantity.entry or quantity.name not in (VALUE, SPEED_UP):
        raise NoSuchQuantity(
            f"#{quantity.fragment} is a quantity of a study, and this is a {record.kind}."
        )
    if record.failure:
        return _not_passed(record.failure)
    if quantity.name == VALUE:
        return replace(_of_value(record.value), grounds=record.grounds or Grounds())
    if record.run and (claim := record.run.claim):
        return Truth(FACTOR, claim.speed_up.exact, grounds=claim.assessed.grounds)
    if record.run and (ratio := ratio_of(record.run.run.spec)):
        return Truth(FACTOR, ratio, grounds=record.run.assessed.grounds_of_a_claimed_ratio)
    for digest, state in record.run.fallen_baselines.items() if record.run else ():
        return Truth(
            FACTOR, None, f"its baseline {short(digest)} is {state}", if_none=Outcome(state)
        )
    why_none = (
        "no signed speed-up stands for it; one from a study links to #entry/LABEL/speedup there"
    )
    return Truth(FACTOR, None, why_none)


def _of_study(study: StudyReport, quantity: Quantity) -> Truth:
    if quantity.entry is None:
        part = study.whole if quantity.group is None else study.groups.get(quantity.group)
        if part is None:
            raise NoSuchQuantity(f"the study has no group {quantity.group!r}.")
        name = quantity.name or ""
        of_speed = not name.startswith((ENTRIES, CORRECT, "pass"))
        grounds = part.grounds(of_speed=of_speed, of_every_sample="@" in name)
        truth = _of_metrics(part.published, name)
        return replace(truth, grounds=grounds, if_none=_if_none(part.entries))
    if (entry := study.by_label.get(quantity.entry)) is None:
        raise NoSuchQuantity(f"the study has no entry {quantity.entry!r}.")
    if quantity.name not in (VALUE, SPEED_UP):
        raise NoSuchQuantity("an entry has a value and a speedup.")
    truth = Truth(FACTOR, entry.published.speed_up, entry.published.why_no_speed_up or "")
    grounds = entry.grounds or Grounds()
    if entry.assessed and quantity.name == VALUE:
        truth = _of_value(entry.value)
        grounds = grounds if entry.is_claimed else entry.assessed.grounds
    if entry.published.passed is False:
        return _not_passed(entry.status)
    grounds = replace(grounds, best_of=study.whole.best_of)
    return replace(truth, grounds=grounds, if_none=_if_none([entry]))


def _if_none(entries: Iterable[StudyEntry]) -> Outcome:
    """A number that can no longer be derived was not altered."""
    states = {entry.setback.state if entry.setback else entry.status for entry in entries}
    if "withheld" in states:
        return Outcome.WITHHELD
    return Outcome.NOT_CHECKED if "damaged" in states else Outcome.ALTERED


def _of_metrics(metrics: Metrics, name: str) -> Truth:
    if name in (VALUE, SPEED_UP):
        raise NoSuchQuantity(f"a study has no {name} of its own. Link to #entry/LABEL/{name}.")
    if name == ENTRIES:
        return Truth(COUNT, Fraction(metrics.entries))
    why_none = metrics.unavailable or metrics.partial or "no entry passed"
    if "@" in name:
        why_none = metrics.unavailable or "the study does not have every sample's outcome"
    amount = metrics.value(metric := re.sub("_low$|_high$", "", name))
    if metric != name and amount is not None:
        ends, why_none = metrics.interval(metric), "one problem alone has no interval"
        amount = ends[name.endswith("_high")] if ends else None
    if metric in AVERAGES:
        return Truth(FACTOR, amount, why_none)
    return Truth(SHARE, amount, why_none, out_of=metrics.entries)


def _of_value(value: Value | None) -> Truth:
    if value is None:
        return Truth(TIME, None, "the record states no measurement")
    amount = Fraction(repr(value.number))
    if value.unit not in NANOSECONDS_IN:
        return Truth(value.unit, amount)
    half = Fraction(value.interval[1] - value.interval[0], 2) if value.interval else None
    return Truth(
        TIME, amount * 10 ** NANOSECONDS_IN[value.unit], half_interval=half, basis=value.basis
    )


def _not_passed(status: str) -> Truth:
    return Truth(TIME, None, f"it did not pass ({status.replace('_', ' ')})")
