"""A sweep: one FlashInfer-Trace definition at each of its workloads, for one job and a study."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import MAX_ARTIFACT
from registry.format.strict_json import Json
from registry.format.text import count, shorten
from registry.rules.conventions import CONVENTIONS
from registry.rules.kinds.naming import named
from registry.rules.kinds.studies import MAX_ENTRIES, Tried, spec_of
from registry.rules.records.source_files import MAX_SOURCE, SourceFile
from registry.rules.sources.flashinfer import definitions, limits, solutions, workloads
from registry.rules.sources.flashinfer.fields import Fields
from registry.rules.sources.flashinfer.workloads import Workload
from registry.runner.conventions.definitions import Definition
from registry.runner.conventions.flashinfer import CONVENTION
from registry.tasks import trace_files
from registry.tasks.measuring.drafts import Draft
from registry.tasks.measuring.own_code import KnownProblem, Method, add_measuring
from registry.tasks.measuring.whole_source import Gathering, whole_source, with_packages
from registry.tasks.reading.view import View

_BESIDE_A_DEFINITION = "workload.jsonl"  # in SOL-ExecBench's folder for a problem


@dataclass(frozen=True)
class Sweep:
    definition: Definition
    operation: Manifest
    workloads: dict[str, Workload]  # by label
    warnings: list[str]


def is_definition(problem: Path) -> bool:
    return problem.suffix == ".json"


def read(path: Path, workloads_file: Path | None) -> Sweep:
    """Raises BadInput if any of it cannot be run."""
    definition = definitions.read(trace_files.object_in(path))
    limits.require_definition(definition)
    file = workloads_file or path.with_name(_BESIDE_A_DEFINITION)
    if not (workloads_file or file.is_file()):
        raise BadInput(f"{path} is a definition, which has no sizes. Give --workloads FILE.")
    operation, warnings = definitions.operation(definition), []
    distinct: dict[str, Workload] = {}
    for origin, text in trace_files.lines_in(file):
        workload = _workload(trace_files.object_on(origin, text), file, definition, operation)
        if distinct.setdefault(workload.manifest.digest, workload) is not workload:
            warnings.append(f"{origin} repeats an earlier workload, which is measured once.")
    if not 0 < len(distinct) <= MAX_ENTRIES:
        raise BadInput(f"{file} has {len(distinct):,} workloads. Give from 1 to {MAX_ENTRIES:,}.")
    if stating := sum(bool(workload.tolerance) for workload in distinct.values()):
        warnings.append(
            f"The tolerance that {file} states for {count(stating, 'workload')} is not applied. "
            "The registry's own is, and each run records it."
        )
    return Sweep(definition, operation, _by_label(list(distinct.values())), warnings)


def read_kernel(path: Path, sweep: Sweep, licence: str | None, how: Gathering) -> SourceFile:
    """A solution, or a Python file with a function `run`."""
    if path.suffix != ".json":
        return whole_source(path, licence, how, pins_packages=True)
    if how.includes:
        raise BadInput(f"{path} lists its own files. Add to its sources, and leave --include out.")
    fields = trace_files.object_in(path)
    solution = solutions.read(fields, licence)
    if solution.definition != sweep.definition.name:
        raise fields.error(
            "definition",
            f"is {shorten(solution.definition, 100)}, and not {sweep.definition.name}. Give a "
            "solution of that definition.",
        )
    limits.require_solution(solution.code)
    return with_packages(solution.code, path, how)


def kernels_in(folder: Path) -> tuple[list[Path], list[str]]:
    """Its solutions and Python kernels, and a line on each other file that might have been one."""
    marks = {".json": b'"sources"', ".py": b"def run("}
    found = sorted(path for path in folder.glob("[!.]*") if path.suffix in marks)
    kernels = [path for path in found if marks[path.suffix] in files.read(path, 8 * MAX_SOURCE)]
    if not kernels:
        raise BadInput(f"{folder} holds no solution, and no Python file with `run`. Check it.")
    others = (path for path in found if path not in kernels)
    return kernels, [f"{path} is not measured: it is no solution." for path in others]


def for_sweep(
    view: View,
    sweep: Sweep,
    kernels: list[SourceFile],
    method: Method,
    *,
    licence: str | None,
    title: str | None,
) -> Draft:
    """With no kernels the definition's own reference is timed, and `licence` is that code's."""
    draft, entries = Draft(), list[Json]()
    code = definitions.artifact(sweep.definition, None if kernels else licence)
    draft.store.append(code.digest)
    candidates: list[SourceFile | None] = [*kernels] if kernels else [None]
    for label, workload in sweep.workloads.items():
        draft.include(sweep.operation, workload.manifest)
        draft.store += [draft.tensor(data) for data in workload.tensors]
        problem = KnownProblem(code, sweep.operation, workload.manifest, CONVENTIONS[CONVENTION])
        first = len(draft.tasks)
        for kernel in candidates:
            add_measuring(view, draft, problem, kernel, method)
            draft.tasks[-1]["title"] = shorten(f"{draft.tasks[-1]['title']} · {label}", 500)
        tasks = list(range(first, len(draft.tasks)))
        entries.append({"label": label, "workload": workload.manifest.digest, "tasks": tasks})
    draft.study = {"title": _title(sweep, kernels) if title is None else title, "entries": entries}
    # A slip in the title should not wait for the end of the job.
    planned = [Tried(entry["label"], None, entry["workload"], samples=()) for entry in entries]
    try:
        named(Kind.STUDY, spec_of(draft.study["title"], planned))
    except Invalid as error:
        raise error.at("--study") from error
    return draft


def _workload(line: Fields, file: Path, definition: Definition, operation: Manifest) -> Workload:
    if line.has("definition") and (name := line.text("definition")) != definition.name:
        raise line.error(
            "definition", f"is {shorten(name, 100)}, and not {definition.name}. Remove the line."
        )
    workload = workloads.read(
        trace_files.workload_on(line), definition, operation.digest, trace_files.tensors_near(file)
    )
    try:
        limits.require_inputs(definition, workload.manifest.spec)
        if any(len(data) > MAX_ARTIFACT for data in workload.tensors):
            raise BadInput(
                f"A stored tensor is over the limit of {MAX_ARTIFACT >> 20} MiB. Make it random."
            )
    except BadInput as error:
        raise BadInput(f"{line.origin} cannot be run. {error}") from error
    return workload


def _by_label(found: list[Workload]) -> dict[str, Workload]:
    """Those of one size, which differ in a number or a stored tensor, are numbered."""
    labels = [shorten(workload.label, 190) for workload in found]
    totals, seen, labelled = Counter(labels), Counter[str](), {}
    for label, workload in zip(labels, found, strict=True):
        seen[label] += 1
        labelled[label if totals[label] == 1 else f"{label} ({seen[label]})"] = workload
    return labelled


def _title(sweep: Sweep, kernels: list[SourceFile]) -> str:
    if len(kernels) > 1:
        timed = f"The fastest of {len(kernels)} kernels"
    else:
        timed = kernels[0].name if kernels else "The reference"
    return shorten(f"{timed} on {sweep.definition.name}", 200)
