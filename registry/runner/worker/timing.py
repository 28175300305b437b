"""One attempt: the warm-up and the trials of a timing profile."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from registry.runner import nvidia_smi
from registry.runner.profiles import PROFILES, SEED
from registry.runner.statistics import median
from registry.runner.worker import calling, outputs, tensors
from registry.runner.worker import device as devices
from registry.runner.worker.problem import Problem, first_call, seed

CLOCK_CHECKS = 5


def _timers() -> dict[str, Any]:
    return {
        "time.perf_counter": time.perf_counter,
        "time.perf_counter_ns": time.perf_counter_ns,
        "torch.cuda.Event": torch.cuda.Event,
        "torch.cuda.Event.record": torch.cuda.Event.record,
        "torch.cuda.Event.elapsed_time": torch.cuda.Event.elapsed_time,
        "torch.cuda.synchronize": torch.cuda.synchronize,
    }


class Stopwatch:
    """Make it before any of a record's code is loaded, so that it holds the real timers."""

    def __init__(self, device: torch.device) -> None:
        self._timers, self._device = _timers(), device
        self._clock = time.perf_counter_ns
        self.on_gpu = device.type == "cuda"
        self.flush_bytes = 0
        self.holds_output = False  # until the next call has returned
        self.output: Any = None

    def trial(self, model: Callable[..., Any], inputs: list[Any]) -> int:
        """Nanoseconds. What the model returned is then `output`."""
        if not self.holds_output:
            self.output = None
        if not self.on_gpu:
            began = self._clock()
            self.output = model(*inputs)
            return self._clock() - began
        self._sync()
        start, end = (self._timers["torch.cuda.Event"](enable_timing=True) for _ in range(2))
        if self.flush_bytes:
            torch.empty(self.flush_bytes // 8, dtype=torch.int64, device=self._device).fill_(1)
        start.record()
        self.output = model(*inputs)
        end.record()
        self._sync()
        milliseconds: float = start.elapsed_time(end)
        return round(milliseconds * 1e6)

    def clocks(self, model: Callable[..., Any], inputs: list[Any]) -> dict[str, int]:
        """The timer against the host's clock, which also waits for every other stream."""
        self.flush_bytes = 0
        empty = [self._by_both_clocks(lambda: None, []) for _ in range(CLOCK_CHECKS)]
        full = [self._by_both_clocks(model, inputs) for _ in range(CLOCK_CHECKS)]
        return {
            "timerNs": median([timer for timer, _ in full]),
            "hostNs": median([host for _, host in full]),
            "emptyHostNs": median([host for _, host in empty]),
        }

    def patched(self) -> list[str]:
        return [name for name, now in _timers().items() if now is not self._timers[name]]

    def _by_both_clocks(self, model: Callable[..., Any], inputs: list[Any]) -> tuple[int, int]:
        self.output = None  # freeing it takes the host time too
        self._sync()
        began = self._clock()
        return self.trial(model, inputs), self._clock() - began

    def _sync(self) -> None:
        if self.on_gpu:
            self._timers["torch.cuda.synchronize"](self._device)


class Session:
    """A model with its inputs."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.device = devices.select(request["device"])
        self.stopwatch = Stopwatch(self.device)
        self.problem = Problem(request, self.device)
        self.inputs = self.problem.timed_inputs()
        self.handover = None
        if "candidate" in request["sources"]:
            self.model, self.handover = self.problem.candidate(self.inputs)
        else:
            self.model = self.problem.model(self.inputs)

    def trial(self) -> int:
        return self.stopwatch.trial(self.model, self.inputs)

    def probe(self, value: int) -> int:
        """Times one call among the trials, with fresh values in the same input tensors."""
        fresh = self.problem.fresh_inputs(value)
        self.trial()  # making inputs can take long enough for a card to go idle
        self.inputs = tensors.overwrite(self.inputs, fresh)
        del fresh
        elapsed = self.call_for_the_judge(value, whole=False)
        self.trial()  # saving an output disturbs the next call
        return elapsed

    def call_for_the_judge(self, value: int, *, whole: bool, signed: bool = False) -> int:
        """`inputs` are this seed's. A baseline makes the same call, and is not judged."""
        calling.prepare_check(self.model, value)
        seed(value)
        elapsed = self.trial()
        if self.handover:
            leaves = outputs.copied(self.stopwatch.output, value, self.device, whole=whole)
            changed = tensors.changed(self.inputs, self.problem.fresh_inputs(value, signed=signed))
            outputs.save(value, leaves, changed_inputs=changed)
        return elapsed

    def read_card(self) -> dict[str, Any]:
        """An idle card soon stops throttling, so it is kept at untimed work while it is read."""
        if not self.stopwatch.on_gpu:
            return {}
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(nvidia_smi.conditions, devices.uuid(self.device))
            while not reading.done():
                self.trial()
        return reading.result()

    def conditions(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "tf32": devices.tf32(),
            "cudnnBenchmark": bool(torch.backends.cudnn.benchmark),
            "threads": torch.get_num_threads(),
        }
        if patched := self.stopwatch.patched():
            found["patched"] = patched
        return found


def check(request: dict[str, Any]) -> dict[str, Any]:
    """Leaves a candidate's outputs on each seed for the judge. Nothing here counts as a time."""
    signed = request["signed"]
    with torch.no_grad():
        session = Session(request)
        first_call(session.model, session.inputs)
        for value in request["seeds"]:
            session.inputs = session.problem.fresh_inputs(value, signed=signed)
            session.call_for_the_judge(value, whole=value in request["whole"], signed=signed)
    assert session.handover
    return {"conditions": session.conditions(), **vars(session.handover)}


def attempt(request: dict[str, Any]) -> dict[str, Any]:
    profile = PROFILES[request["profile"]]
    probes = dict(zip(request["positions"], request["seeds"], strict=True))
    samples, fresh = [], []
    with torch.no_grad():
        session = Session(request)
        stopwatch = session.stopwatch
        seed(SEED)  # as in first_call
        quickest = min(session.trial() for _ in range(profile.warmup))
        if request["seconds"] is not None and quickest * profile.trials > request["seconds"] * 1e9:
            return {"tooSlow": True}
        stopwatch.output = None
        if profile.empty_allocator:
            torch.cuda.empty_cache()
        stopwatch.flush_bytes, stopwatch.holds_output = profile.flush_bytes, profile.holds_output
        for _ in range(profile.discarded):
            session.trial()
        for position in range(profile.trials + 1):
            if position in probes:
                fresh.append(session.probe(probes[position]))
            if position < profile.trials:
                samples.append(session.trial())
        found = session.read_card()
        if probes:
            found["freshInputsNs"] = fresh
            found["clocks"] = stopwatch.clocks(session.model, session.inputs)
        return {"latencyNs": samples, "conditions": found | session.conditions()}
