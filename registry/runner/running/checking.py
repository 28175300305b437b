"""Whether a candidate is right, which is settled before any of it is timed.

Its worker leaves its outputs in files. The judge starts after that worker has ended, so the
reference's outputs are never in the candidate's memory.
"""

import random
from dataclasses import asdict
from typing import Any, NoReturn

from registry.runner.contract import cards, cheats, checks
from registry.runner.contract.checks import Check
from registry.runner.contract.clues import RAISED_BY_THE_CANDIDATE
from registry.runner.contract.failures import Crash, Failure, HostFault
from registry.runner.contract.records import Measurement
from registry.runner.contract.status import RunStatus
from registry.runner.host import needs
from registry.runner.isolation import replies
from registry.runner.running.task_workers import ReferenceFailure, TaskWorkers

Json = dict[str, Any]

_SMALL_INPUTS = 16 << 20  # bytes; with more, the outputs of every check would crowd the disk
_WHAT_COUNTS = (
    "A kernel is a @triton.jit function of its own, or a function of an extension that it builds"
)


class Checker:
    """It fills `findings` as it goes, so that they are known of a candidate that fails too."""

    def __init__(self, workers: TaskWorkers, run: Measurement, findings: Json) -> None:
        self._workers, self._run, self._findings = workers, run, findings

    def check(self, chance: random.Random) -> None:
        """Raises Failure, ReferenceFailure or HostFault unless the candidate is right."""
        own, varied = checks.on_own_inputs(chance), checks.on_varied_inputs(chance)
        if (waived := self._on_all_at_once(own, varied)) is None:
            self._on_own_inputs(own)
            waived = self._on_varied_inputs(varied)
        takes_signs = self._findings["agreesWithSigns"] = not any(check.signed for check in waived)
        if self._workers.task.profile.rules.require_kernel:
            # A ReLU, for one, does nothing to the positive inputs that most problems have.
            plain, other = checks.seeds(chance, 2)
            self._require_a_kernel([Check(plain), Check(other, signed=takes_signs)])
        self._findings["waivedChecks"] = [check.name for check in waived if check.is_varied]

    def judge_probes(self, probes: list[Check]) -> None:
        """Judges the outputs that a timed attempt left."""
        verdict = self._judged(probes)
        if verdict["failure"]:
            verdict["failure"][1] = probes[verdict["failedCheck"]].explain(verdict["failure"][1])
        self._accept(verdict)

    def _on_all_at_once(self, own: list[Check], varied: list[list[Check]]) -> list[Check] | None:
        """Saves two workers on a small problem. It gives the checks that do not count, or None if
        the checks must be made apart to tell what went wrong.
        """
        if cards.input_bytes(self._workers.task.workload_spec) > _SMALL_INPUTS:
            return None
        calls = [*own, *(check for group in varied for check in group)]
        try:
            reply = self._called(calls, "name")
        except Crash as crash:
            if crash.status == RunStatus.TIMEOUT or not self._workers.has_left_outputs(len(own)):
                self._raise_unless_the_reference_fails(crash)
            self._workers.discard_outputs()
            return None
        try:
            verdict = self._judged(calls, seek_constant=True)
        except ReferenceFailure:
            return None
        is_wrong_on_own = verdict["failure"] and verdict["failedCheck"] < len(own)
        if is_wrong_on_own and (reply["ways"][1:] or reply["not_copied"]):
            return None
        self._findings |= {"weights": "name", "constantReference": verdict["constant"]}
        if verdict["failure"]:
            verdict["failure"][1] = calls[verdict["failedCheck"]].explain(verdict["failure"][1])
        self._accept(verdict)
        return [calls[number] for number in verdict["waived"]]

    def _raise_unless_the_reference_fails(self, crash: Crash) -> NoReturn:
        if crash.status in (RunStatus.RUNTIME_ERROR, RunStatus.RESOURCE_EXCEEDED):
            self._judged([])  # raises if the problem's own code cannot run here either
        raise crash

    def _require_a_kernel(self, calls: list[Check]) -> None:
        """One of its own must run, and spoiling what those write must spoil its output."""
        if not self._findings.get("kernelsRun"):
            raise Failure(RunStatus.POLICY_VIOLATION, f"no kernel of its own ran. {_WHAT_COUNTS}")
        spoil = {"constants_too": self._findings["constantReference"]}
        try:
            self._called(calls, self._findings["weights"], spoil=spoil)
        except Crash as crash:  # as from an index that was spoiled
            if RAISED_BY_THE_CANDIDATE in crash.clues:
                raise Failure(
                    RunStatus.POLICY_VIOLATION,
                    "it cannot be told whether its output depends on a kernel of its own, since it "
                    f"checks what they write and raises ({crash}). Take that check out",
                ) from crash
            return self._workers.discard_outputs()
        if not self._judged(calls)["failure"]:
            raise Failure(
                RunStatus.POLICY_VIOLATION,
                "its output does not depend on a kernel of its own: it is still right when what "
                f"{', '.join(self._findings['kernelsRun'])} wrote is spoiled",
            )
        return None

    def _on_own_inputs(self, calls: list[Check]) -> None:
        """Settles on the first way of giving it weights that works; see worker/weights.py."""
        try:
            reply = self._called(calls, "name")
        except Crash as crash:
            self._raise_unless_the_reference_fails(crash)
        weights, verdict = "name", self._judged(calls, seek_constant=True)
        if verdict["failure"] and verdict["failure"][0] == RunStatus.INCORRECT_NUMERICAL:
            for other in reply["ways"][1:]:
                self._called(calls, other)
                if not (again := self._judged(calls, seek_constant=True))["failure"]:
                    weights, verdict = other, again
                    break
            else:
                verdict["failure"][1] += _weights_hint(reply["not_copied"])
        self._findings |= {"weights": weights, "constantReference": verdict["constant"]}
        self._accept(verdict)

    def _on_varied_inputs(self, groups: list[list[Check]]) -> list[Check]:
        """The checks that do not count, because the reference takes their inputs badly.

        A crash on either side may be owed to one group's inputs, so each is then made alone.
        """
        calls = [check for group in groups for check in group]
        crash = None
        try:
            self._called(calls, self._findings["weights"])
        except Crash as error:
            if error.status == RunStatus.TIMEOUT:
                raise
            crash = error
        try:
            verdict = None if crash and len(groups) > 1 else self._judged(calls)
        except ReferenceFailure as error:
            if error.failure.status != RunStatus.RUNTIME_ERROR:
                raise
            verdict = None
        if verdict is None and len(groups) > 1:
            return [check for group in groups for check in self._on_varied_inputs([group])]
        if verdict is None:
            return calls
        if verdict["failure"]:
            failed, (status, reason) = calls[verdict["failedCheck"]], verdict["failure"]
            if crash and status == RunStatus.RUNTIME_ERROR:  # the judge missed an output
                crash.args = (failed.explain(str(crash)),)
                raise crash
            raise self._failure(status, failed.explain(reason))
        return [calls[number] for number in verdict["waived"]]

    def _called(self, calls: list[Check], weights: str, *, spoil: Json | None = None) -> Json:
        task, given = self._workers.task, list(map(asdict, calls))
        reply = self._workers.run(
            "check", weights=weights, checks=given, watch=needs.watched(task), spoil=spoil
        )
        cheats.check_process(replies.check(reply)["conditions"], rules=task.profile.rules)
        if reply["kernels"] or (reply["kernels"] == [] and needs.has_visible_kernels(task)):
            ran = {*reply["kernels"], *self._findings.get("kernelsRun", [])}
            self._findings["kernelsRun"] = sorted(ran)
        if reply["misinterpreted"]:
            self._findings["misinterpreted"] = reply["misinterpreted"]
        return reply

    def _judged(self, calls: list[Check], *, seek_constant: bool = False) -> Json:
        return self._workers.judge(checks=list(map(asdict, calls)), seekConstant=seek_constant)

    def _accept(self, verdict: Json) -> None:
        run = self._run
        run.tolerance = _worst(run.tolerance, verdict["tolerance"])
        run.correctness = _worst(run.correctness, verdict["correctness"])
        if verdict["failure"]:
            raise self._failure(*verdict["failure"])

    def _failure(self, status: str, reason: str) -> Failure | HostFault:
        dtype = self._findings.get("misinterpreted")
        if dtype and status == RunStatus.INCORRECT_NUMERICAL:
            return HostFault(
                f"it failed in Triton's interpreter ({reason}), but that computes wrongly with "
                f"{dtype}, so the kernel may be right. Try it on a card"
            )
        return Failure(status, reason)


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
