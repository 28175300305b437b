"""One attempt: the warm-up and the trials of a timing profile."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from typing import Any

import torch

from registry.runner.contract.checks import Check
from registry.runner.contract.profiles import PROFILES, SEED
from registry.runner.contract.statistics import median
from registry.runner.host import nvidia_smi
from registry.runner.worker import calling, errors, memory, tensors
from registry.runner.worker import device as devices
from registry.runner.worker.checking import outputs
from registry.runner.worker.checking.launches import Launches
from registry.runner.worker.checking.spoiling import Spoiler
from registry.runner.worker.problem import Problem, first_call, seed

CLOCK_CHECKS = 5
_SHORT_CALL_BYTES = 1 << 30  # of inputs; with more, a second copy may leave a call no room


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
            self._flush()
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

    def _flush(self) -> None:
        with errors.runners_own_memory():
            torch.empty(self.flush_bytes // 8, dtype=torch.int64, device=self._device).fill_(1)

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
        self.handover, self._judged = None, count()
        self._leaves_outputs = "candidate" in request["sources"] or request["action"] == "check"
        if "candidate" in request["sources"]:
            self.model, self.handover = self.problem.candidate(self.inputs)
        else:
            self.model = self.problem.model(self.inputs)

    def trial(self) -> int:
        return self.stopwatch.trial(self.model, self.inputs)

    def probe(self, value: int) -> int:
        """Times one call among the trials, with fresh values in the same input tensors."""
        self.stopwatch.output = None
        with errors.runners_own_memory():
            fresh = self.problem.made_on_device(value)
            # Making inputs can take long enough for a card to go idle, which slows a short call.
            if tensors.size_of(fresh) < _SHORT_CALL_BYTES:
                self.trial()
            self.inputs = self.problem.placed(fresh, into=self.inputs)
            del fresh
        elapsed = self._call_for_the_judge(Check(value))
        self.trial()  # saving an output disturbs the next call
        return elapsed

    def check(self, check: Check) -> None:
        self.stopwatch.output = None
        earlier, self.inputs = self.inputs if check.nudged else None, []
        with errors.runners_own_memory():
            self.inputs = self.problem.inputs_for(check, into=earlier)
        self._call_for_the_judge(check)

    def _call_for_the_judge(self, check: Check) -> int:
        """`inputs` are this check's. A baseline makes the same call, and is not judged."""
        with errors.runners_own_memory():
            before = tensors.fingerprints(self.inputs)
            calling.prepare_check(self.model, check.seed)
        seed(check.seed)
        elapsed = self.trial()
        if self._leaves_outputs:
            with errors.runners_own_memory():
                self._leave_outputs(check, before)
        return elapsed

    def _leave_outputs(self, check: Check, before: list[object]) -> None:
        leaves = outputs.copied(self.stopwatch.output, check, self.device)
        inputs = dict(enumerate(tensors.inside(self.inputs)))
        changed = tensors.changed_places(before, tensors.fingerprints(self.inputs))
        updated = outputs.copied([inputs.get(place) for place in changed], check, self.device)
        outputs.save(next(self._judged), leaves, dict(zip(changed, updated, strict=True)))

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
        noted: dict[str, Any] = {
            "tf32": devices.tf32(self.device),
            "cudnnBenchmark": bool(torch.backends.cudnn.benchmark),
            "threads": torch.get_num_threads(),
        }
        if patched := self.stopwatch.patched():
            noted["patched"] = patched
        return noted


def check(request: dict[str, Any]) -> dict[str, Any]:
    """Leaves a candidate's outputs on each check for the judge. Nothing here counts as a time."""
    spoiler = Spoiler(**request["spoil"]) if request.get("spoil") else None
    launches = Launches(request["watch"], spoiler)
    with torch.no_grad():
        session = Session(request)
        first_call(session.model, session.inputs)
        for given in request["checks"]:
            if spoiler:
                spoiler.next_call()
            session.check(Check(**given))
    handover = vars(session.handover) if session.handover else {}
    return {"conditions": session.conditions(), **handover, **launches.to_json()}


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
        conditions = session.read_card()
        if probes:
            conditions["freshInputsNs"] = fresh
            conditions["clocks"] = stopwatch.clocks(session.model, session.inputs)
        conditions |= session.conditions()
        for given in request.get("afterwards", ()):
            session.check(Check(**given))
        if session.problem.measures_memory:
            stopwatch.output = None
            call = partial(session.model, *session.inputs)
            conditions["peakBytes"] = memory.peak_bytes(call, session.device)
        return {"latencyNs": samples, "conditions": conditions}
