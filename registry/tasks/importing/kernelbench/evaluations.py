"""A KernelBench run folder, or its eval_results.json. Error texts hold users' paths, so they decide
a status and are not stored.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun
from registry.format.manifest import Manifest
from registry.format.saved.documents import read_json
from registry.format.strict_json import Json
from registry.format.text import count, shorten
from registry.rules.gate.secrets import refuse_secrets
from registry.rules.kinds.studies import Sample, Tried
from registry.rules.sources.kernelbench import manifests
from registry.rules.sources.kernelbench.names import CANDIDATE, SampleName
from registry.runner.contract.status import RunStatus
from registry.tasks.importing.items import ImportedRun, Item, OwnResults, Remark, Skipped
from registry.tasks.importing.kernelbench import levels
from registry.tasks.importing.kernelbench.clone import KernelBench
from registry.tasks.importing.kernelbench.evaluation_study import BaselineFile, baselines, study
from registry.tasks.importing.kernelbench.generation import require_same_work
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
    baseline: BaselineFile | None = None
    card: str | None = None  # for entries that name none
    subset: Collection[int] | None = None  # of the level's problems

    @property
    def results(self) -> Path:
        return self.path / RESULTS if self.path.is_dir() else self.path

    @property
    def label(self) -> str:
        results = self.results.absolute()
        return shorten(
            self.name or (results.parent.name if results.name == RESULTS else results.stem), 60
        )


def evaluated(place: Place, evaluations: list[Evaluation], title: str | None) -> Iterator[Item]:
    """With a `title`, also one study of them all."""
    tried: list[Tried] = []
    for evaluation in evaluations:
        tried += yield from _of_a_level(place, evaluation, for_a_study=title is not None)
    if title is not None and any(one.samples for one in tried):
        yield from study(title, evaluations[0].own.publisher, tried)


def _of_a_level(
    place: Place, evaluation: Evaluation, *, for_a_study: bool
) -> Generator[Item, None, list[Tried]]:
    entries = list(_entries(evaluation.results))
    level = evaluation.level
    require_same_work(evaluation.results, level)
    unreadable: dict[int, str] = {}
    if evaluation.clone:
        clone = KernelBench.open(evaluation.clone, evaluation.commit)
        problems, unreadable = levels.in_clone(clone, level)
    else:
        problems = ask(place, lambda view: levels.in_registry(view, evaluation.commit, level))
    if not problems and not unreadable:
        raise CannotRun(
            f"There are no level {evaluation.level} problems of KernelBench commit "
            f"{evaluation.commit} here. Give a clone with --source DIR."
        )
    if subset := evaluation.subset:
        if unknown := set(subset) - problems.keys() - unreadable.keys():
            raise BadInput(f"Level {level} has no problem {min(unknown)}. Correct --problems.")
        problems = {number: problems[number] for number in problems if number in subset}
        unreadable = {number: unreadable[number] for number in unreadable if number in subset}
        kept = [(key, entry) for key, entry in entries if key in map(str, subset)]
        if len(kept) < len(entries):
            yield Remark(
                f"Left out by --problems: {count(len(entries) - len(kept), 'result')} of level "
                f"{level}."
            )
        entries = kept
    runs: dict[int, list[Manifest]] = defaultdict(list)
    unread = Counter[str]()  # samples that gave no run, by problem
    card = evaluation.card or _agreed_card(entry for _, entry in entries)
    assumed = stored = 0
    for key, entry in entries:
        try:
            sample = _require_shape(entry)
            problem = _problem(key, level, problems, unreadable)
            made = _run(evaluation, problem, key, sample, entry, _card_named_by(entry) or card)
        except BadInput as error:
            yield Skipped.because_of(f"{evaluation.results}: problem {key}", error)
            unread[key] += 1
        else:
            yield made
            yield from evaluation.own.listed(made.run.digest)
            runs[int(key)].append(made.run)
            stored += len(made.artifacts)
            assumed += not _card_named_by(entry)
    if stored:
        folder = evaluation.results.parent
        yield Remark(f"Stored with their runs: {count(stored, 'kernel file')} from {folder}.")
    if assumed and not evaluation.card:
        yield Remark(
            f"With no card named, and so put on {card} like the file's other entries: "
            f"{count(assumed, 'run')}."
        )
    baseline_runs: dict[int, str] = {}
    if file := evaluation.baseline:
        tried = {number: problems[number] for number in runs}
        baseline_runs, items = ask(
            place, lambda view: baselines(view, file, level, tried, evaluation.own)
        )
        yield from items
    if not for_a_study:
        return []
    for number, reason in unreadable.items():
        yield Remark(f"Problem {number} is not in the study. {reason}")
    # As in KernelBench's own analysis, a problem with no result counts as not correct.
    yield from (part for one in problems.values() for part in (one.operation, one.workload))
    return [
        Tried(
            problem.file_name.removesuffix(".py"),
            f"level{level}",
            problem.workload.digest,
            [Sample(run, baseline_runs.get(number)) for run in runs.get(number, ())],
            unread[str(number)],
        )
        for number, problem in sorted(problems.items())
    ]


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    """Older files have one entry for each problem, and newer ones a list of samples.

    KernelBench-Verified has a key for each sample, such as `19_0`.
    """
    document = read_json(files.read(path), str(path), strict=False)
    if not isinstance(document, dict) or not any(key[:1].isdecimal() for key in document):
        raise BadInput(f'{path} is not an {RESULTS}, which is {{"1": {{"compiled": …}}}}.')
    for typed, value in document.items():
        key = re.sub(r"(?<=[0-9])_[0-9]+\Z", "", typed)
        yield from (
            (key, entry) for entry in (value if value and isinstance(value, list) else [value])
        )


def _problem(
    key: str, level: int, problems: dict[int, LevelProblem], unreadable: dict[int, str]
) -> LevelProblem:
    number = int(key) if re.fullmatch("[0-9]{1,6}", key) else -1
    if number not in problems:
        raise BadInput(unreadable.get(number, f"level {level} has no such problem at that commit"))
    return problems[number]


def _card_named_by(entry: Any) -> str | None:
    for section in ("metadata", "runtime_stats"):
        fields = entry.get(section) if isinstance(entry, dict) else None
        card = fields.get("hardware") if isinstance(fields, dict) else None
        if isinstance(card, str) and card.strip():
            return " ".join(card.split())
    return None


def _agreed_card(entries: Iterable[Any]) -> str | None:
    """KernelBench names no card in an entry whose process timed out or died."""
    cards = set(filter(None, map(_card_named_by, entries)))
    return cards.pop() if len(cards) == 1 else None


def _run(
    evaluation: Evaluation,
    problem: LevelProblem,
    key: str,
    sample: int,
    entry: Json,
    card: str | None,
) -> ImportedRun:
    if str(entry["metadata"].get("error")).startswith("Kernel not found"):
        raise BadInput("KernelBench found no kernel to evaluate")
    if card is None:
        raise BadInput("it names no card, and the other entries do not agree on one; give --card")
    operation, workload = problem.operation, problem.workload
    status = manifests.eval_status(entry)
    fields, metrics = (
        manifests.timing(entry["runtime_stats"]) if status == RunStatus.PASSED else ({}, {})
    )
    if metrics and entry["metadata"].get("excessive_speedup"):
        metrics["excessive_speedup"] = 1
    environment = manifests.environment(card)

    kernel = evaluation.results.with_name(str(SampleName(evaluation.level, int(key), sample)))
    present = kernel.is_file() and kernel.stat().st_size
    code = read_source(kernel, evaluation.own.licence) if present else None
    if code:
        refuse_secrets(code)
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
