"""A KernelBench run folder, or its eval_results.json. Error texts hold users' paths, so they decide
a status and are not stored.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.adapters import files
from registry.format.documents import read_json
from registry.format.errors import BadInput, CannotRun
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kernelbench import manifests
from registry.rules.kernelbench.names import CANDIDATE, SampleName
from registry.runner.status import RunStatus
from registry.tasks.importing.items import ImportedRun, Item, OwnResults, Skipped
from registry.tasks.importing.kernelbench import levels
from registry.tasks.importing.kernelbench.clone import KernelBench
from registry.tasks.importing.kernelbench.evaluation_study import BaselineFile, baselines, study
from registry.tasks.importing.kernelbench.levels import LevelProblem
from registry.tasks.place import Place
from registry.tasks.reading.view import ask
from registry.tasks.users_code import read_source

RESULTS = "eval_results.json"


@dataclass(frozen=True)
class Evaluation:
    path: Path
    level: int
    commit: str  # of the problems
    own: OwnResults
    name: str | None = None
    clone: Path | None = None
    profile: str | None = None
    study: str | None = None  # its title
    baseline: BaselineFile | None = None

    @property
    def results(self) -> Path:
        return self.path / RESULTS if self.path.is_dir() else self.path

    @property
    def label(self) -> str:
        results = self.results.absolute()
        return shorten(
            self.name or (results.parent.name if results.name == RESULTS else results.stem), 60
        )


def evaluated(place: Place, evaluation: Evaluation) -> Iterator[Item]:
    entries = list(_entries(evaluation.results))
    level = evaluation.level
    if evaluation.clone:
        problems = levels.in_clone(KernelBench.open(evaluation.clone, evaluation.commit), level)
    else:
        problems = ask(place, lambda view: levels.in_registry(view, evaluation.commit, level))
    if not problems:
        raise CannotRun(
            f"There are no level {evaluation.level} problems of KernelBench commit "
            f"{evaluation.commit} here. Give a clone with --source DIR."
        )
    runs: dict[int, list[Manifest]] = defaultdict(list)
    for key, entry in entries:
        try:
            found = _run(evaluation, problems, key, entry)
        except BadInput as error:
            yield Skipped.because_of(f"{evaluation.results}: problem {key}", error)
        else:
            yield found
            yield from evaluation.own.listed(found.run.digest)
            runs[int(key)].append(found.run)
    baseline_runs: dict[int, str] = {}
    if file := evaluation.baseline:
        tried = {number: problems[number] for number in runs}
        baseline_runs, items = ask(
            place, lambda view: baselines(view, file, level, tried, evaluation.own)
        )
        yield from items
    if evaluation.study is not None and runs:
        yield from study(evaluation.study, level, problems, runs, baseline_runs)


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    """Older files have one entry for each problem, and newer ones a list of samples."""
    document = read_json(files.read(path), str(path), strict=False)
    if not isinstance(document, dict) or not any(key.isdecimal() for key in document):
        raise BadInput(f'{path} is not an {RESULTS}, which is {{"1": {{"compiled": …}}}}.')
    for key, value in document.items():
        yield from (
            (key, entry) for entry in (value if value and isinstance(value, list) else [value])
        )


def _run(
    evaluation: Evaluation, problems: dict[int, LevelProblem], key: str, entry: Any
) -> ImportedRun:
    sample = _require_shape(entry)
    if not re.fullmatch("[0-9]{1,6}", key) or int(key) not in problems:
        raise BadInput(f"level {evaluation.level} has no such problem at that commit")
    operation, workload = problems[int(key)].operation, problems[int(key)].workload
    status = manifests.eval_status(entry)
    fields, metrics = (
        manifests.timing(entry["runtime_stats"]) if status == RunStatus.PASSED else ({}, {})
    )
    stats = entry["runtime_stats"] if status == RunStatus.PASSED else {}
    environment = manifests.environment(entry["metadata"].get("hardware") or stats.get("hardware"))

    kernel = evaluation.results.with_name(str(SampleName(evaluation.level, int(key), sample)))
    present = kernel.is_file() and kernel.stat().st_size
    code = read_source(kernel, evaluation.own.licence) if present else None
    version = None if code else f"{evaluation.label}, sample {sample}"
    implementation = manifests.implementation(operation.digest, CANDIDATE, code, version)
    protocol = manifests.protocol(
        evaluation.profile or "kernelbench_eval", "KernelBench evaluation scripts"
    )
    native: Json = {
        "source": evaluation.own.source("kernelbench-eval"),
        "externalId": f"{evaluation.label}/level{evaluation.level}/problem{key}/sample{sample}",
    } | ({"metrics": metrics} if metrics else {})
    about = {"status": status, "observedAt": evaluation.own.observed_at, "sourceNative": native}
    run = manifests.run(
        implementation=implementation,
        workload=workload,
        protocol=protocol,
        environment=environment,
        fields=fields | about,
    )
    parts = [operation, implementation, workload, protocol, environment]
    return ImportedRun(run, parts, artifacts=[code.data] if code else [])


def _require_shape(entry: Any) -> int:
    """Its sample's number."""
    if not isinstance(entry, dict):
        raise BadInput("it holds no result")
    for name, kind in (("compiled", bool), ("correctness", bool), ("metadata", dict)):
        if type(entry.get(name)) is not kind:
            raise BadInput(f'its "{name}" is missing or of the wrong type')
    sample = entry.get("sample_id")
    if not (isinstance(sample, int | float) and 0 <= sample < 10**6 and sample == int(sample)):
        raise BadInput('its "sample_id" is missing, or is not a whole number from zero')
    return int(sample)
