"""Reasons to read a number with care. A flag never makes a record invalid or changes a rank."""

from collections.abc import Iterator
from dataclasses import dataclass

from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.rules.evidence.work import Rates
from registry.rules.records.samples import Samples
from registry.rules.records.values import is_noisy, primary_value, quantity, standard_deviation
from registry.runner.contract import cards
from registry.runner.contract.rules import ALLOWANCES, Rules
from registry.runner.contract.statistics import median

DRIFT = 0.10
MIN_DRIFT_SAMPLES = 20
FOUND_WRONG, OPERATOR_FAILURE = "found_wrong", "operator_failure"
# These are about how well a value's spread is known, another run, or the rules that it met.
_LEAVE_THE_RESULT_ALONE = (
    "narrower_than_rounding",
    "equal_quantiles",
    OPERATOR_FAILURE,
    *(f"allows_{name}" for name in ALLOWANCES),
)


@reply("code explanation")
@dataclass(frozen=True)
class Flag:
    code: str
    explanation: str


def puts_in_doubt(code: str) -> bool:
    return code not in _LEAVE_THE_RESULT_ALONE


def flags(
    run: Json,
    workload: Json,
    environment: Json,
    samples: Samples | None,
    rates: Rates | None = None,
) -> list[Flag]:
    if "timing" not in run:
        return []
    return [
        *_excessive(run),
        *_noisy(run),
        *(_drift(run, samples) if samples and samples.complete else _rounding(run)),
        *_equal_quantiles(run),
        *_bandwidth(run, workload, environment),
        *_arithmetic(rates),
        *of_checking(samples.conditions if samples else []),
    ]


def of_rules(rules: Rules) -> Iterator[Flag]:
    """A precision shows in the workload's dtypes, and requiring a kernel only asks more."""
    if rules.allowed:
        yield Flag(
            f"allows_{rules.allowed}",
            f"Its author allowed {rules.allowed} inside the kernel, with a relative tolerance of "
            f"{rules.least_tolerance:g}. Its baseline had the problem's own precision.",
        )


def of_checking(findings: list[Json]) -> Iterator[Flag]:
    """The flags that checking a candidate raised, as each attempt's conditions hold them."""
    if any(one.get("constantReference") is True for one in findings):
        yield Flag(
            "constant_reference",
            "The problem's own output was the same for each seed of its inputs, so a kernel that "
            "only returns that constant can pass too.",
        )
    if any(one.get("kernelsRun") == [] for one in findings):
        yield Flag(
            "no_kernel_ran",
            "It has kernels of its own, and none of them ran. What was checked and timed is the "
            "code around them, such as a fallback to torch.",
        )


def _excessive(run: Json) -> Iterator[Flag]:
    if run.get("sourceNative", {}).get("metrics", {}).get("excessive_speedup"):
        yield Flag(
            "excessive_speedup",
            "KernelBench warned that its speed-up is so large that the kernel may skip work, and "
            "counted it as correct.",
        )


def _noisy(run: Json) -> Iterator[Flag]:
    if is_noisy(run):
        std = quantity(standard_deviation(run) or 0)
        yield Flag(
            "noisy",
            f"The standard deviation, {std}, is over 10% of the mean, so a few slow trials may "
            "have moved the mean.",
        )


def _equal_quantiles(run: Json) -> Iterator[Flag]:
    latencies = {
        entry["statistic"]: (entry["value"], entry["unit"])
        for entry in run.get("measurements", ())
        if entry["metric"] == "latency"
    }
    if "p20" in latencies and latencies["p20"] == latencies.get("p80"):
        yield Flag(
            "equal_quantiles",
            "The 20th and 80th percentiles are equal, so this may be the time of a single call, "
            "and its spread is not known.",
        )


def _rounding(run: Json) -> Iterator[Flag]:
    """Without samples, a value of at most three significant digits is taken to be rounded."""
    value = primary_value(run)
    if not value or not value.interval:
        return
    step = 10 ** max(len(str(int(value.number))) - 3, 0)
    # By its longer side, since a published low end is cut off at the minimum.
    width = 2 * max(value.number - value.interval[0], value.interval[1] - value.number)
    if step > 1 and value.number % step == 0 and width < step:
        yield Flag(
            "narrower_than_rounding",
            f"The value is rounded to steps of {quantity(step)}, which is wider than its 95% "
            "interval, so the interval overstates how well the value is known.",
        )


def _drift(run: Json, samples: Samples) -> Iterator[Flag]:
    trials = samples.reported(run)
    if len(trials) < MIN_DRIFT_SAMPLES:
        return
    quarter = len(trials) // 4
    first, last = median(trials[:quarter]), median(trials[-quarter:])
    if abs(first - last) > DRIFT * min(first, last):
        yield Flag(
            "drift",
            f"The median moved from {quantity(first)} in the first quarter of the trials to "
            f"{quantity(last)} in the last, as after too short a warm-up or a change of clocks.",
        )


def _bandwidth(run: Json, workload: Json, environment: Json) -> Iterator[Flag]:
    card = cards.card_of(environment["hardware"]) if environment else ""
    value = primary_value(run)
    if not value or not (sheet := cards.data_sheets().get(card)) or sheet.l2_mib is None:
        return
    gigabytes_a_second = sheet.bandwidth_gb_s
    # A cache's worth of the inputs may be there already. One GB/s is one byte a nanosecond.
    uncached = cards.input_bytes(workload) - (sheet.l2_mib << 20)
    if uncached > value.number * gigabytes_a_second:
        floor = quantity(uncached // gigabytes_a_second)
        yield Flag(
            "below_memory_floor",
            f"At this card's {gigabytes_a_second:,} GB/s, reading the inputs once takes {floor}, "
            "so either some input is not read or the timer missed some work.",
        )


def _arithmetic(rates: Rates | None) -> Iterator[Flag]:
    if rates and rates.floor_ns > rates.nanoseconds:
        yield Flag(
            "below_compute_floor",
            f"On this card's fastest unit for {rates.precision}, the reference's FLOPs take "
            f"{quantity(round(rates.floor_ns))}. So it uses a better algorithm or another unit, or "
            "the time is not of this work.",
        )
