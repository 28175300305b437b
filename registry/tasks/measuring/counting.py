"""Counts the FLOPs and bytes of problems, or of a stored workload again. It needs no card."""

import base64
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.replies import reply
from registry.format.text import natural
from registry.rules.evidence import work
from registry.rules.evidence.work import Work
from registry.rules.kinds.naming import named
from registry.rules.records.references import operation_of
from registry.runner.contract import profiles
from registry.runner.contract.failures import Failure
from registry.runner.contract.job import digest_of, stored_tensors
from registry.runner.contract.rules import Rules
from registry.runner.isolation import replies
from registry.tasks.conventions import convention_for, convention_of_problem
from registry.tasks.conventions.interface import Case, Convention, OwnCode, Reader
from registry.tasks.conventions.whole_source import Gathering
from registry.tasks.measuring import reruns
from registry.tasks.measuring.runner_process import Running
from registry.tasks.measuring.warm_runner import WarmRunner
from registry.tasks.place import Place
from registry.tasks.reading.record import rates, signatures
from registry.tasks.reading.view import View, ask


@dataclass(frozen=True)
class Counting:
    name: str  # a file, a folder of problems, or the digest of a run, a workload or a count
    workloads: Path | None = None
    precision: str | None = None
    source: Path | None = None  # a clone that has a stored problem's code


@reply("title workload flops=work.flops bytes=work.bytes method reason differs_from")
@dataclass(frozen=True)
class Counted:
    title: str
    workload: str | None
    record: Manifest | None = None
    reason: str | None = None  # why it has none
    is_known: bool = False  # whether the registry has its workload
    differs_from: list[str] = field(default_factory=list)  # the registry's counts of it
    method: str = work.METHOD

    @property
    def work(self) -> Work | None:
        return Work.of(self.record.digest, self.record.spec) if self.record else None


def count(place: Place | None, request: Counting, running: Running) -> list[Counted]:
    with closing(WarmRunner(running)) as runner:
        counter = _Counter(request, runner)
        return ask(place, counter.all) if place else counter.all(None)


@dataclass(frozen=True)
class _Counter:
    request: Counting
    runner: WarmRunner

    def all(self, view: View | None) -> list[Counted]:
        path, rules = Path(self.request.name), Rules(self.request.precision)
        if view and not path.exists():
            return [self._stored(view)]
        if not path.is_dir():
            return list(self._of_file(view, path, rules))
        if not (problems := sorted(path.rglob("[!._]*.py"), key=lambda one: natural(str(one)))):
            raise BadInput(f"{path} holds no Python file. Give the folder of the problems.")
        counts: list[Counted] = []
        for problem in problems:
            try:
                counts += self._of_file(view, problem, rules)
            except BadInput as error:
                counts.append(Counted(str(problem), None, reason=str(error).removesuffix(".")))
        return counts

    def _of_file(self, view: View | None, path: Path, rules: Rules) -> Iterator[Counted]:
        running, convention = self.runner.running, convention_for(path)
        how = Gathering(running.python, is_stored=bool(view), warn=running.warn)
        listing = convention.read(
            Reader(OwnCode(path, workloads=self.request.workloads), how, view, self.runner)
        )
        for case in listing.cases:
            label = f"{path} · {case.label}" if listing.is_a_sweep else str(path)
            cast = named(Kind.WORKLOAD_CASE, rules.cast(case.workload.spec))
            yield self._counted(view, convention, replace(case, label=label, workload=cast), rules)

    def _stored(self, view: View) -> Counted:
        given = view.manifest(view.resolve(self.request.name))
        precision = self.request.precision
        if given and given.kind is Kind.RUN:
            precision = signatures.observation(view, given).rules.precision
        elif given and given.kind is Kind.COUNT:
            precision = given.spec.get("precision")
        workload = given and view.records.find(
            given.spec.get("workloadDigest", given.digest), Kind.WORKLOAD_CASE
        )
        operation = workload and view.records.find(operation_of(workload) or "", Kind.OPERATION)
        if not (workload and operation and (convention := convention_of_problem(operation))):
            raise BadInput(
                f"{self.request.name} cannot be counted. Give a problem's file; or a run, a "
                f"workload "
                "or a count, of a problem whose code is pinned."
            )
        code, rules = reruns.problem_code(view, operation, self.request.source), Rules(precision)
        convention.require_workload(code, workload.spec, rules)
        tensors = [reruns.stored_tensor(view, pin) for pin in stored_tensors(workload.spec)]
        label = f"{operation.title} · {short(workload.digest)}"
        return self._counted(
            view, convention, Case(label, code, operation, workload, [], tensors=tensors), rules
        )

    def _counted(
        self, view: View | None, convention: Convention, case: Case, rules: Rules
    ) -> Counted:
        workload = case.workload
        artifacts = {digest_of(data): base64.b64encode(data).decode() for data in case.tensors}
        try:
            reply = replies.count(
                self.runner.inspect(
                    "count",
                    convention.name,
                    case.code,
                    workload=workload.spec | {"artifacts": artifacts},
                    profile=profiles.variant(profiles.COLD, rules, backward=False).name,
                )
            )
        except Failure as failure:
            return Counted(case.label, workload.digest, reason=str(failure))
        record = work.record(workload.digest, reply, rules)
        stored = rates.counts_for(view, workload.digest, rules.precision) if view else []
        return Counted(
            case.label,
            workload.digest,
            record,
            is_known=bool(view and view.shelf_of(workload.digest)),
            differs_from=[one.record for one in stored if one.record != record.digest],
        )
