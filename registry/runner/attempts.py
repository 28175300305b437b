"""One task, from source to measurements. The order here is what keeps a candidate honest:

1. The candidate's outputs are checked on several seeds before anything is timed.
2. The baseline and the candidate are timed in turn, each attempt in its own process.
3. The reference's outputs are computed by a judge that starts after the candidate's process has
   ended, so they are never in its memory.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from registry.runner import cheats, replies
from registry.runner.failures import Crash, Failure, OutOfBudget
from registry.runner.profiles import Profile
from registry.runner.records import Measurement
from registry.runner.stage import ReferenceFailure, Stage
from registry.runner.status import RunStatus

Json = dict[str, Any]
CHECK_SEEDS = 3


@dataclass
class Progress:
    """How far a task has come. It is saved after each step, and is all that a resumed run needs."""

    run: Measurement = field(default_factory=Measurement)
    baseline: Measurement = field(default_factory=Measurement)
    # What checking a candidate found, for each attempt's conditions. Empty until it has passed.
    checked: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Bench:
    stage: Stage
    profile: Profile
    secret: str  # from the job's nonce, so that no kernel can be written for its seeds
    constants: Json  # conditions that every attempt shares
    progress: Progress
    save: Callable[[], None]
    say: Callable[[str], None]

    def measure(self, attempts: int, enough: Callable[[], bool] | None) -> None:
        """Fills `progress`. Raises Failure, or ReferenceFailure, unless the run passes."""
        run, paired = self.progress.run, bool(self.stage.task.baseline)
        if paired and not self.progress.checked:
            self._check()
            self.say(f"correct on {CHECK_SEEDS} seeds")
            self.save()
        of_all = "" if enough else f" of {attempts}"
        for number in range(len(run.attempts) + 1, attempts + 1):
            if enough and enough():
                break
            plan = self._plan(random.Random(f"{self.secret}/{number}"))
            # A worker whose warm-up shows that it would overrun its share gives up at once.
            left = self.stage.workers.seconds_left
            plan["seconds"] = None if left is None else left / (attempts - number + 1)
            times = self._time_pair(plan) if paired else self._time_alone(plan)
            self.save()
            self.say(f"attempt {number}{of_all}: {times}")
        if paired:
            cheats.check_times(run.attempts)

    def _check(self) -> None:
        chance = random.Random(f"{self.secret}/check")
        seeds = _seeds(chance, CHECK_SEEDS)
        weights, verdict = self._check_each_way(seeds)
        self.progress.checked = {
            "weights": weights,
            "constantReference": verdict["constant"],
            "agreesWithSigns": self._check_signed(_seeds(chance, 1), weights),
        }

    def _check_each_way(self, seeds: list[int]) -> tuple[str, Json]:
        """The first way of giving it weights under which it is right; see worker/weights.py."""
        calls = {"seeds": seeds, "whole": seeds[:1], "signed": False}

        def tried(weights: str) -> tuple[Json, Json]:
            reply = replies.check(self.stage.run("check", weights=weights, **calls))
            cheats.check_process(reply["conditions"])
            return reply, self.stage.judge(**calls)

        weights = "name"
        try:
            reply, verdict = tried(weights)
        except Crash as crash:
            if crash.status == RunStatus.RUNTIME_ERROR:
                # This raises if the problem's own code cannot take its inputs either.
                self.stage.judge(seeds=[], whole=[], signed=False)
            raise
        if verdict["failure"] and verdict["failure"][0] == RunStatus.INCORRECT_NUMERICAL:
            for other in reply["ways"][1:]:
                if not (again := tried(other)[1])["failure"]:
                    weights, verdict = other, again
                    break
            else:
                verdict["failure"][1] += _weights_hint(reply["not_copied"])
        self._accept(verdict)
        return weights, verdict

    def _check_signed(self, seeds: list[int], weights: str) -> bool:
        """Sums of positive inputs hide a lower precision, such as TF32 inside a Triton kernel.

        False if the reference takes such inputs too badly for a difference to count.
        """
        calls = {"seeds": seeds, "whole": seeds, "signed": True}
        crash = None
        try:
            self.stage.run("check", weights=weights, **calls)
        except Crash as found:
            crash = found  # it counts only if the judge misses the output
        try:
            verdict = self.stage.judge(**calls)
        except ReferenceFailure as found:
            if found.failure.status == RunStatus.RUNTIME_ERROR:
                return False  # the problem itself cannot take such inputs
            raise
        if (failure := verdict["failure"]) and crash:
            raise Crash(crash.status, f"with random signs on its inputs, {crash}", crash.clues)
        if failure:
            hint = (
                "Does it assume positive inputs, or use TF32, as Triton's tl.dot does by default?"
            )
            raise Failure(failure[0], f"with random signs on its inputs, {failure[1]}. {hint}")
        return not verdict["waived"]

    def _plan(self, chance: random.Random) -> Json:
        """A probe after the warm-up, one after the last trial, and the rest anywhere between."""
        positions = []
        if self.profile.probes:
            between = chance.sample(range(1, self.profile.trials), self.profile.probes - 2)
            positions = [0, *sorted(between), self.profile.trials]
        seeds = _seeds(chance, len(positions))
        return {"profile": self.profile.name, "seeds": seeds, "positions": positions}

    def _time_alone(self, plan: Json) -> str:
        attempt = self._attempt(self.stage.run("time", **plan))
        self.progress.run.attempts.append(attempt)
        cheats.check_process(attempt["conditions"])
        return _mean(attempt)

    def _time_pair(self, plan: Json) -> str:
        progress = self.progress
        reply = self.stage.baseline("time", weights="name", **plan)
        try:
            beside = self._attempt(reply)
            cheats.check_process(beside["conditions"])
        except Failure as failure:
            raise ReferenceFailure(failure) from failure
        attempt = self._attempt(self.stage.run("time", weights=progress.checked["weights"], **plan))
        # In its own samples, so that no other baseline can be claimed.
        attempt["conditions"] |= progress.checked | {"baselineTotalNs": sum(beside["latencyNs"])}
        progress.baseline.attempts.append(beside)
        progress.run.attempts.append(attempt)
        cheats.check_process(attempt["conditions"], beside["conditions"])
        self._accept(self.stage.judge(seeds=plan["seeds"], whole=[], signed=False))
        return f"{_mean(attempt)}, baseline {_mean(beside)}"

    def _attempt(self, reply: Json) -> Json:
        if reply.get("tooSlow") and self.stage.workers.deadline:
            raise OutOfBudget
        attempt = replies.attempt(reply, self.profile)
        attempt["conditions"] |= self.constants
        return attempt

    def _accept(self, verdict: Json) -> None:
        run = self.progress.run
        run.tolerance = _worst(run.tolerance, verdict["tolerance"])
        run.correctness = _worst(run.correctness, verdict["correctness"])
        if verdict["failure"]:
            raise Failure(*verdict["failure"])


def _seeds(chance: random.Random, count: int) -> list[int]:
    return [chance.getrandbits(32) for _ in range(count)]


def _weights_hint(names: list[str]) -> str:
    if not names:
        return ""
    listed = ", ".join(names[:8]) + ", …" * (len(names) > 8)
    return (
        f". The reference has no weight with the name and shape of {listed}, so those may not "
        "have its values: name them as it does"
    )


def _worst(before: Json | None, now: Json) -> Json:
    return {key: max(value, (before or now)[key]) for key, value in now.items()}


def _mean(attempt: Json) -> str:
    samples = attempt["latencyNs"]
    return f"{sum(samples) / len(samples) / 1e6:.4g} ms"
