"""Timing profiles. Each fixes the timer, the warm-up and the cache state.

A name is defined for good, and so is the protocol built from it, since runs are ranked by that
protocol's digest. A change of method is a new row.
"""

from dataclasses import dataclass, replace
from typing import Any

from registry.runner.contract.rules import ALL_RULES, DEFAULT_RULES, Rules

# torch's defaults. Every profile also uses train mode and a sync after each trial.
TF32 = {"matmul": False, "cudnn": True}
SEED = 42


@dataclass(frozen=True)
class Profile:
    name: str
    timer: str = "cuda_events"
    warmup: int = 3
    discarded: int = 0
    trials: int = 100
    flush_bytes: int = 0  # written before each trial, with no sync before the start event
    empty_allocator: bool = False  # after the warm-up
    holds_output: bool = False  # the previous trial's output stays alive during each trial
    probes: int = 0  # extra calls on fresh inputs, hidden among the trials and not counted
    backward: bool = False  # each call is the forward pass and the backward one
    rules: Rules = DEFAULT_RULES


WARM = Profile("kernelbench_warm_l2_v1")
COLD = Profile(
    "kernelbench_cold_l2_v1",
    discarded=1,
    flush_bytes=256 << 20,
    empty_allocator=True,
    holds_output=True,
)
PAIRED = replace(COLD, name="paired_cold_l2_v1", probes=4)
HOST = Profile("host_clock_v1", timer="host_clock")
PAIRED_HOST = replace(HOST, name="paired_host_clock_v1", probes=4)
_BACKWARD = {
    COLD: replace(COLD, name="backward_cold_l2_v1", backward=True),
    PAIRED: replace(PAIRED, name="paired_backward_cold_l2_v1", backward=True),
    HOST: replace(HOST, name="backward_host_clock_v1", backward=True),
    PAIRED_HOST: replace(PAIRED_HOST, name="paired_backward_host_clock_v1", backward=True),
}


def _under(rules: Rules, plain: Profile) -> Profile:
    return replace(plain, name=plain.name + rules.suffix, rules=rules)


_EVERY = (
    _under(rules, one) for one in (WARM, *_BACKWARD, *_BACKWARD.values()) for rules in ALL_RULES
)
PROFILES = {profile.name: profile for profile in _EVERY}


def is_backward(name: str | None) -> bool:
    return name in PROFILES and PROFILES[name].backward


def rules_of(name: str | None) -> Rules:
    return PROFILES[name].rules if name in PROFILES else DEFAULT_RULES


def variant(forward: Profile, rules: Rules, *, backward: bool) -> Profile:
    return _under(rules, _BACKWARD[forward] if backward else forward)


def for_device(asked: Profile, *, on_cpu: bool) -> Profile:
    """A CPU has no CUDA events, so it has profiles of its own and never passes for a GPU's."""
    if on_cpu:
        return variant(PAIRED_HOST if asked.probes else HOST, asked.rules, backward=asked.backward)
    if asked.timer == "host_clock":
        return variant(PAIRED if asked.probes else COLD, asked.rules, backward=asked.backward)
    return asked


def protocol_spec(profile: Profile) -> dict[str, Any]:
    return {
        "harness": {"name": "kernel-registry runner", "version": "1"},
        "measurement": {
            "timer": profile.timer,
            "primaryStatistic": "mean",
            "synchronization": "each_trial",
            "inputRegeneration": "at_probes" if profile.probes else "never",
            "compileIncluded": False,
            "setupIncluded": False,
            "warmupIterations": profile.warmup + profile.discarded,
            "measuredIterations": profile.trials,
        },
        "comparability": {"family": profile.name},
    }
