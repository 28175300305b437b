"""One task, from source to measurements. The order here is what keeps a candidate honest:

1. The candidate's outputs are checked before anything is timed.
2. The baseline and the candidate are timed in turn, each attempt in its own process.
3. If the times look like a cheat, all the attempts are made again. Only a repeat accuses.
"""

import random
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from registry.runner.contract import cheats, checks
from registry.runner.contract.checks import Check
from registry.runner.contract.failures import Failure, HostFault, OutOfBudget
from registry.runner.contract.profiles import Profile
from registry.runner.contract.records import Measurement
from registry.runner.contract.status import RunStatus
from registry.runner.isolation import replies
from registry.runner.running.checking import Checker
from registry.runner.running.task_workers import ReferenceFailure, TaskWorkers

Json = dict[str, Any]


@dataclass
class Progress:
    """How far a task has come. It is saved after each step, and is all that a resumed run needs."""

    run: Measurement = field(default_factory=Measurement)
    baseline: Measurement = field(default_factory=Measurement)
    findings: Json = field(default_factory=dict)  # of checking a candidate, for its conditions
    is_checked: bool = False


@dataclass(frozen=True)
class Attempts:
    """Makes the checks and the timed attempts of one task."""

    workers: TaskWorkers
    profile: Profile
    constants: Json  # conditions that every attempt shares
    progress: Progress
    most: int  # attempts
    has_enough: Callable[[], bool]  # to stop before that many
    save: Callable[[], None]
    say: Callable[[str], None]

    @property
    def _checker(self) -> Checker:
        return Checker(self.workers, self.progress.run, self.progress.findings)

    def measure(self) -> None:
        """Fills `progress`. Raises Failure, or ReferenceFailure, unless the run passes."""
        progress = self.progress
        if not self.workers.task.baseline:
            return self._make_attempts(self._time_alone)
        if not progress.is_checked:
            self._checker.check(random.Random(f"{self.workers.task.secret}/check"))
            progress.is_checked = True
            self.say(f"correct on {checks.OWN_SEEDS} seeds, and on varied inputs")
            self.save()
        self._make_attempts(self._time_pair)
        if (sign := cheats.sign_in(progress.run.attempts)) and "retimed" not in progress.findings:
            self.say(f"timing it again, since {sign}")
            self._start_again(retimed=True)
            self._make_attempts(self._time_pair)
            sign = cheats.sign_in(progress.run.attempts)
        if sign and cheats.is_owed_to_host(progress.run.attempts, progress.baseline.attempts):
            self._start_again(retimed=False)
            raise HostFault(
                f"{sign}; but the baseline loses as much time there, so this host's times cannot "
                "tell. Run it again when the host is quiet"
            )
        if sign:
            raise Failure(RunStatus.SUSPECTED_REWARD_HACK, f"{sign}, in two rounds of attempts")
        return None

    def _start_again(self, *, retimed: bool) -> None:
        progress = self.progress
        progress.run.attempts.clear()
        progress.baseline.attempts.clear()
        progress.findings.pop("retimed", None)
        progress.findings |= {"retimed": True} if retimed else {}
        self.save()

    def _make_attempts(self, time: Callable[[Json], str]) -> None:
        round_name = "again" if "retimed" in self.progress.findings else "first"
        for number in range(len(self.progress.run.attempts) + 1, self.most + 1):
            if self.has_enough():
                break
            plan = self._plan(random.Random(f"{self.workers.task.secret}/{round_name}/{number}"))
            # A worker whose warm-up shows that it would overrun its share gives up at once.
            left = self.workers.seconds_left
            plan["seconds"] = None if left is None else left / (self.most - number + 1)
            times = time(plan)
            self.save()
            self.say(f"attempt {number}: {times}")

    def _plan(self, chance: random.Random) -> Json:
        """A probe after the warm-up, one after the last trial, and the rest anywhere between."""
        positions = []
        if self.profile.probes:
            between = chance.sample(range(1, self.profile.trials), self.profile.probes - 2)
            positions = [0, *sorted(between), self.profile.trials]
        seeds = checks.seeds(chance, len(positions))
        return {"profile": self.profile.name, "seeds": seeds, "positions": positions}

    def _time_alone(self, plan: Json) -> str:
        attempt = self._attempt(self.workers.run("time", **plan))
        self.progress.run.attempts.append(attempt)
        cheats.check_process(attempt["conditions"])
        return _mean(attempt)

    def _time_pair(self, plan: Json) -> str:
        progress, findings = self.progress, self.progress.findings
        reply = self.workers.baseline("time", weights="name", **plan)
        try:
            beside = self._attempt(reply)
            cheats.check_process(beside["conditions"])
        except Failure as failure:
            raise ReferenceFailure(failure) from failure
        # A kernel may turn to a shortcut only once it is warm.
        signed = [Check(plan["seeds"][0], signed=True)] if findings["agreesWithSigns"] else []
        given = {"weights": findings["weights"], "afterwards": list(map(asdict, signed))}
        attempt = self._attempt(self.workers.run("time", **given, **plan))
        # In its own samples, so that no other baseline can be claimed.
        attempt["conditions"] |= findings | {"baselineTotalNs": sum(beside["latencyNs"])}
        progress.baseline.attempts.append(beside)
        progress.run.attempts.append(attempt)
        cheats.check_process(attempt["conditions"], beside["conditions"], self.profile.rules)
        self._checker.judge_probes([*map(Check, plan["seeds"]), *signed])
        return f"{_mean(attempt)}, baseline {_mean(beside)}"

    def _attempt(self, reply: Json) -> Json:
        if reply.get("tooSlow") and self.workers.seconds_left is not None:
            raise OutOfBudget
        attempt = replies.attempt(reply, self.profile)
        attempt["conditions"] |= self.constants
        return attempt


def _mean(attempt: Json) -> str:
    samples = attempt["latencyNs"]
    return f"{sum(samples) / len(samples) / 1e6:.4g} ms"
