"""The records that a runner's result stands for. The result came from a process that ran other
people's code, so every manifest in it is built again here from the job and the samples,
and compared.
"""

import base64
import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from registry.adapters.records import Records
from registry.format import manifest, paths
from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.format.strict_json import Json
from registry.rules.evidence import work
from registry.rules.kinds.naming import named
from registry.rules.kinds.studies import Sample, Tried, spec_of
from registry.rules.records.attestations import Attestation
from registry.rules.records.references import code_pin, dig, operation_of
from registry.rules.records.source_files import SourceFile
from registry.rules.records.trust import Signer
from registry.runner.contract import cards, cheats, profiles
from registry.runner.contract import job as runner
from registry.runner.contract.job import Job, Side, Task
from registry.runner.contract.records import Measurement, assemble
from registry.runner.contract.rules import Rules
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions import CONVENTIONS

CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class Unsigned:
    """One run, with the claim to be signed and every file that it needs."""

    claim: Attestation
    files: dict[str, bytes]
    run: Manifest


@dataclass(frozen=True)
class PlannedStudy:
    digest: str
    files: dict[str, bytes]  # with the problems of the entries that have no run


class Rebuilder:
    def __init__(self, job: Job, document: Json, records: Records) -> None:
        self._job, self._document, self._records = job, document, records
        self._seen: set[int] = set()

    def take(self, entry: Json) -> list[Unsigned]:
        """One task's run, after its baseline if it has one."""
        number = int(entry["task"])
        if number in self._seen or number >= len(self._job.tasks):
            raise BadInput(f"it has task {number} twice, or the job has no such task.")
        self._seen.add(number)
        task = self._job.tasks[number]
        problem = SourceFile(task.problem.name, task.problem.source)
        try:
            workload = self._from_job(task.workload).spec
            CONVENTIONS[task.convention].require_workload(problem, workload, task.profile.rules)
        except BadInput as error:
            raise BadInput(f"task {number} cannot be signed. {error}") from error
        run = self._run(task, task.run, entry["run"])
        passed = entry["run"]["run"]["spec"]["status"] == RunStatus.PASSED
        if ("baseline" in entry) != (bool(task.baseline) and passed):
            raise BadInput(f"in task {number}, a baseline must come with a passed candidate.")
        claim = replace(run.claim, original=task.original)
        if task.counts and "count" in entry:
            counted = work.record(task.workload, entry["count"], task.profile.rules)
            run = replace(run, files=run.files | {counted.path: counted.stored_bytes()})
        if not (task.baseline and passed):
            return [replace(run, claim=claim)]
        baseline = self._run(task, task.baseline, entry["baseline"])
        mine, theirs = (entry[side]["samples"]["attempts"] for side in ("run", "baseline"))
        _require_fair(mine, theirs, task.profile.rules)
        return [baseline, replace(run, claim=replace(claim, baseline=baseline.claim.subject))]

    def study(self, tasks: dict[int, list[Unsigned]]) -> PlannedStudy:
        """The one that the job plans, from what `take` gave for every task."""
        plan, tried, files = self._document["study"], [], dict[str, bytes]()
        for entry in plan["entries"]:
            if not tasks.keys() >= set(entry["tasks"]):
                raise BadInput(f"its study's entry {entry['label']!r} names no task of the job.")
            runs = (tasks[number][-1] for number in entry["tasks"])
            samples = [Sample(one.run, one.claim.baseline) for one in runs]
            tried.append(Tried(entry["label"], entry.get("group"), entry["workload"], samples))
            files |= {} if samples else self._problem_files(entry["workload"])
        study = named(Kind.STUDY, spec_of(plan["title"], tried), plan.get("author"))
        return PlannedStudy(study.digest, files | {study.path: study.stored_bytes()})

    def _problem_files(self, digest: str) -> dict[str, bytes]:
        workload = self._from_job(digest)
        operation = self._from_job(operation_of(workload) or "")
        files = {record.path: record.stored_bytes() for record in (operation, workload)}
        pin, sources = code_pin(operation), self._document["sources"]
        if pin and pin in self._document["store"] and pin in sources:
            files[paths.path_of(Blob.ARTIFACT, pin)] = base64.b64decode(sources[pin])
        return files

    def _run(self, task: Task, side: Side, given: Json) -> Unsigned:
        claimed = _checked(Kind.RUN, given["run"]).spec
        machine = _checked(Kind.ENVIRONMENT, given["environment"]).spec
        samples, status = given["samples"], claimed["status"]
        attempts = samples["attempts"]
        if status == RunStatus.PASSED and not attempts:
            raise BadInput("a passed run has no attempt.")
        if datetime.fromisoformat(claimed["observedAt"]) > datetime.now(UTC) + CLOCK_SKEW:
            raise BadInput(f"it was observed at {claimed['observedAt']}, which is in the future.")
        on_cpu = dig(machine, "hardware", "formFactor") == cards.CPU
        profile = profiles.for_device(task.profile, on_cpu=on_cpu)
        if status == RunStatus.PASSED and any(
            len(a["latencyNs"]) != profile.trials for a in attempts
        ):
            raise BadInput(f"an attempt does not have its profile's {profile.trials} samples.")
        rebuilt = assemble(
            Measurement(status, attempts, samples.get("tolerance"), claimed.get("correctness")),
            job=self._job.digest,
            implementation=side.implementation,
            workload=task.workload,
            profile=profile,
            environment=machine,
            observed_at=claimed["observedAt"],
        )
        for part in ("samples", "protocol", "environment", "run"):
            if rebuilt[part] != given[part]:
                raise BadInput(
                    f"the {part} of {task.title!r} does not follow from its job and samples."
                )
        made = [
            named(Kind(rebuilt[p]["kind"]), rebuilt[p]["spec"])
            for p in ("protocol", "environment", "run")
        ]
        workload = self._from_job(task.workload)
        parts = [
            self._from_job(workload.spec["operationSpecDigest"]),
            self._from_job(side.implementation),
        ]
        codes = filter(None, (task.problem, side.candidate))
        artifacts = [code.source for code in codes if code.digest in self._document["store"]]
        artifacts += [data for pin, data in task.tensors.items() if pin in self._document["store"]]
        artifacts.append(runner.encode(rebuilt["samples"]))
        new = {record.path: record.stored_bytes() for record in [workload, *parts, *made]}
        new |= {paths.path_of(Blob.ARTIFACT, digest_of(data)): data for data in artifacts}
        return Unsigned(Attestation("", made[-1].digest, self._job.digest, Signer()), new, made[-1])

    def _from_job(self, digest: str) -> Manifest:
        if digest not in self._document["manifests"]:
            raise BadInput(f"the job lacks the manifest {digest}.")
        identity = json.loads(self._document["manifests"][digest])
        kinds = (Kind.OPERATION, Kind.WORKLOAD_CASE, Kind.IMPLEMENTATION)
        if known := self._records.find(digest, *kinds):
            return known
        if identity.get("kind") not in kinds:
            raise BadInput(f"the job's {digest} is not an operation, workload or implementation.")
        record = named(Kind(identity["kind"]), _checked(Kind(identity["kind"]), identity).spec)
        if author := self._document["authors"].get(digest):
            metadata = record.metadata | {"authors": [{"name": author}]}
            return manifest.from_document(manifest.envelope(record.kind, record.spec, metadata))
        return record


def _checked(kind: Kind, identity: Json) -> Manifest:
    return manifest.build(kind, identity.get("spec", {}), "unnamed")


def _require_fair(attempts: list[Json], baseline: list[Json], rules: Rules) -> None:
    """The runner's own decisions on a candidate, made again where its code cannot reach them."""
    try:
        for attempt, beside in zip(attempts, baseline, strict=True):
            cheats.check_process(beside["conditions"])
            cheats.check_process(attempt["conditions"], beside["conditions"], rules)
            if rules.require_kernel and not attempt["conditions"].get("kernelsRun"):
                raise cheats.Failure(RunStatus.POLICY_VIOLATION, "no kernel of its own ran")
        cheats.check_times(attempts)
    except cheats.Failure as failure:
        raise BadInput(f"a run is marked passed, although {failure}.") from failure
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise BadInput("an attempt's conditions are not as the runner writes them.") from error
