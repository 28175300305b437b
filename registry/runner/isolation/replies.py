"""A worker's reply comes from a process that ran a record's code. One that is not as our worker
writes it fails that run alone, and does not spoil the job's result.
"""

from collections.abc import Callable
from typing import Any

from registry.runner.contract.dtypes import IN_TORCH
from registry.runner.contract.failures import Failure
from registry.runner.contract.profiles import TF32, Profile
from registry.runner.contract.status import RunStatus

Json = dict[str, Any]
_Test = Callable[[Any], bool]


def _count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 1 << 44


def _flag(value: Any) -> bool:
    return type(value) is bool


def _name(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable() and len(value) <= 100


def _list_of(test: _Test) -> _Test:
    return lambda value: isinstance(value, list) and all(map(test, value))


def _exactly(test: _Test, *names: str) -> _Test:
    return lambda value: (
        isinstance(value, dict) and value.keys() == set(names) and all(map(test, value.values()))
    )


_CONDITIONS: dict[str, _Test] = {
    **dict.fromkeys(("smClockMhz", "memoryClockMhz", "temperatureCelsius"), _count),
    **dict.fromkeys(("otherProcesses", "threads", "peakBytes"), _count),
    **dict.fromkeys(("throttleReasons", "patched"), _list_of(_name)),
    "tf32": _exactly(_flag, *TF32),
    "cudnnBenchmark": _flag,
    "freshInputsNs": _list_of(_count),
    "clocks": _exactly(_count, "timerNs", "hostNs", "emptyHostNs"),
}


def attempt(reply: Json, profile: Profile) -> Json:
    samples = reply.get("latencyNs", [])
    _require(_list_of(_count)(samples) and len(samples) == profile.trials)
    return {"latencyNs": samples, "conditions": _conditions(reply)}


def check(reply: Json) -> Json:
    _conditions(reply)
    ways = reply.get("ways")
    _require(ways in (["name"], ["name", "seed"], ["name", "order"], ["name", "seed", "order"]))
    _require(_list_of(lambda name: isinstance(name, str))(reply.get("not_copied")))
    _require(reply.get("kernels", 0) is None or _list_of(_name)(reply.get("kernels")))
    _require(reply.get("misinterpreted", 0) is None or _name(reply.get("misinterpreted")))
    return reply


def inputs(reply: Json) -> Json:
    tensor = _exactly(lambda part: _name(part) or _list_of(_count)(part), "shape", "dtype")
    _require(_flag(reply.get("saved")) and _list_of(tensor)(reply.get("tensors")))
    _require(_list_of(lambda value: type(value) in (int, float))(reply.get("numbers")))
    return reply


def count(reply: Json) -> Json:
    def is_a_total(value: Any) -> bool:
        return type(value) is int and 0 <= value < 1 << 53

    _require(reply.keys() == {"bytes", "flops", "cudnnFlops", "dtype"})
    _require(all(is_a_total(reply[name]) for name in ("bytes", "flops", "cudnnFlops")))
    _require(reply["dtype"] in IN_TORCH and reply["cudnnFlops"] <= reply["flops"])
    return reply


def sizes(reply: Json) -> list[Json]:
    """Each size of a bench file, with its `axes` and its `tensors`."""
    _require(_list_of(lambda size: isinstance(size, dict))(reply.get("sizes")))
    for size in reply["sizes"]:
        inputs(size)
        _require(isinstance(size.get("axes"), dict) and all(map(_count, size["axes"].values())))
    return list(reply["sizes"])


def _conditions(reply: Json) -> Json:
    conditions = reply.get("conditions", {})
    _require(
        isinstance(conditions, dict)
        and "tf32" in conditions
        and conditions.keys() <= _CONDITIONS.keys()
    )
    _require(all(value is None or _CONDITIONS[name](value) for name, value in conditions.items()))
    return dict(conditions)


def _require(sound: bool) -> None:
    if not sound:
        raise Failure(RunStatus.SUSPECTED_REWARD_HACK, "the code altered its worker's reply")
