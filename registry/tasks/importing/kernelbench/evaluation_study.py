"""The study of an evaluation: every problem of its level, against a file of baseline timings."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from registry.adapters import files
from registry.adapters.index.conditions import RUNS, measured_with
from registry.format.errors import BadInput, Invalid
from registry.format.kinds import Kind
from registry.format.strict_json import Json
from registry.format.text import count
from registry.rules.kinds.naming import named
from registry.rules.kinds.studies import Tried, spec_of
from registry.rules.records.references import dig
from registry.rules.sources.kernelbench import manifests
from registry.rules.sources.kernelbench.names import BaselineId
from registry.runner.contract.cards import card_name
from registry.runner.contract.status import RunStatus
from registry.tasks.importing.items import ImportedRun, Item, OwnResults, Remark, Skipped
from registry.tasks.importing.kernelbench import timings
from registry.tasks.importing.kernelbench.levels import LevelProblem
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class BaselineFile:
    path: Path
    interface: str
    profile: str


def baselines(
    view: View,
    file: BaselineFile,
    level: int,
    problems: Mapping[int, LevelProblem],
    own: OwnResults,
) -> tuple[dict[int, str], list[Item]]:
    """Each problem's baseline run, and what must be stored for those."""
    listed = timings.entries(files.read(file.path), str(file.path))
    figures = {name: entry for its_level, name, entry in listed if its_level == level}
    if not figures:
        raise BadInput(f"{file.path} has no timing of level {level}. Give that level's file.")
    digests, items = {}, list[Item]()
    for number, problem in problems.items():
        try:
            made = _baseline(file, level, problem, figures.get(problem.file_name), own)
        except BadInput as error:
            items.append(
                Skipped.because_of(f"{file.path}: level{level}/{problem.file_name}", error)
            )
            continue
        digests[number] = _stored_already(view, made) or made.run.digest
        if digests[number] == made.run.digest:
            items += [made, *own.listed(made.run.digest, "PyTorch")]
    return digests, items


def study(title: str, author: str | None, tried: list[Tried]) -> Iterator[Item]:
    if absent := sum(not one.samples for one in tried):
        yield Remark(
            f"With no readable result, and so not correct in the study: {count(absent, 'problem')}."
        )
    labels = Counter(one.label for one in tried)
    apart = [
        replace(one, label=f"{one.group}/{one.label}") if labels[one.label] > 1 else one
        for one in tried
    ]
    try:
        yield named(Kind.STUDY, spec_of(title, apart), author)
    except Invalid as error:
        raise error.at("--study") from error


def _baseline(
    file: BaselineFile, level: int, problem: LevelProblem, entry: Json | None, own: OwnResults
) -> ImportedRun:
    if entry is None:
        raise BadInput("it has no timing of this problem")
    if (implementation := problem.own.get(file.interface)) is None:
        raise BadInput("the problem's own code is not known here; give a clone with --source")
    fields, metrics = manifests.timing(entry)
    environment, protocol = (
        manifests.environment(entry.get("hardware")),
        manifests.protocol(file.profile),
    )
    card = card_name(environment.spec["hardware"]).replace("/", " ")
    name = BaselineId(card, file.interface, level, problem.file_name)
    native = {
        "source": own.source("kernelbench-timings"),
        "externalId": str(name),
        "metrics": metrics,
    }
    about = {"status": RunStatus.PASSED, "observedAt": own.observed_at, "sourceNative": native}
    run = manifests.run(
        implementation=implementation,
        workload=problem.workload,
        protocol=protocol,
        environment=environment,
        fields=fields | about,
    )
    return ImportedRun(
        run, [problem.operation, implementation, problem.workload, protocol, environment]
    )


def _stored_already(view: View, made: ImportedRun) -> str | None:
    """The run with these very figures, as when the file is one that KernelBench published."""
    spec = made.run.spec
    same = RUNS.also(measured_with("implementation", [spec["implementationDigest"]]))
    same = same.also(measured_with("environment", [spec["environmentDigest"]]))
    for digest in sorted(run.digest for run in view.queries.runs(same)):
        other = view.records.spec(digest, Kind.RUN)
        if (
            view.stands(digest)
            and dig(other, "sourceNative", "metrics") == spec["sourceNative"]["metrics"]
        ):
            return digest
    return None
