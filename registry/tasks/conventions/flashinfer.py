"""The FlashInfer-Trace convention: a definition with axes, which each workload gives sizes."""

from collections import Counter
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun
from registry.format.manifest import Manifest
from registry.format.paths import MAX_ARTIFACT
from registry.format.strict_json import Json
from registry.format.text import count, shorten
from registry.rules.kinds.studies import MAX_ENTRIES
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import code_pin, dig
from registry.rules.records.source_files import MAX_SOURCE, SourceFile
from registry.rules.sources.flashinfer import definitions, limits, solutions, workloads
from registry.rules.sources.flashinfer.documents import Document
from registry.rules.sources.flashinfer.workloads import Workload
from registry.runner.contract.rules import Rules
from registry.runner.conventions.definitions import Definition
from registry.runner.conventions.flashinfer import CONVENTION
from registry.tasks import trace_files
from registry.tasks.conventions.interface import Case, Listing, Reader
from registry.tasks.conventions.whole_source import with_packages

_BESIDE_A_DEFINITION = "workload.jsonl"  # in SOL-ExecBench's folder for a problem


class FlashInferConvention:
    name = CONVENTION
    candidate_interface = solutions.INTERFACE
    has_many_workloads = True
    takes_functions = False

    def recognises(self, problem: Path) -> bool:
        return problem.suffix == ".json"

    def read(self, reader: Reader) -> Listing:
        """Raises BadInput if any of it cannot be run."""
        request = reader.request
        if request.backward or (request.includes and not request.has_kernels):
            raise CannotRun(
                "A definition states all of its code and its outputs. Leave --backward out, and "
                "give --include only with a kernel."
            )
        _require_its_own_dtypes(request.rules)
        definition = definitions.read(trace_files.object_in(request.problem))
        limits.require_definition(definition)
        operation = definitions.operation(definition)
        sizes = _workloads(reader, definition, operation)
        paths = _kernels_in(request.samples, reader) if request.samples else request.kernels
        kernels = [_kernel(path, definition, reader) for path in paths]
        code = definitions.artifact(definition, None if kernels else request.licence)
        cases = [
            Case(label, code, operation, workload.manifest, kernels, tensors=workload.tensors)
            for label, workload in sizes.items()
        ]
        rivals = reader.rivals_of(kernels, lambda path, _: _kernel(path, definition, reader))
        return Listing(cases, rivals, is_a_sweep=True, always_makes_a_study=True)

    def implementation(self, operation: str, interface: str, code: SourceFile) -> Manifest:
        return solutions.implementation(operation, interface, code)

    def can_rerun(self, implementation: Manifest, operation: Manifest) -> bool:
        """Whether a rerun is possible, as far as these two tell. A job refuses the rest by name."""
        own, reference = code_pin(implementation), code_pin(operation)
        is_a_definition = dig(operation.spec, "reference", "language") == definitions.LANGUAGE
        if not (own and reference and is_a_definition):
            return False
        called = implementation.spec["callable"]
        if called.get("interface") in BASELINES:
            return own == reference
        return (
            called.get("interface") == solutions.INTERFACE
            and called["language"] in limits.LANGUAGES
            and operation.spec["family"] != limits.SAMPLING
        )

    def require_workload(self, problem: SourceFile, claimed: Json, rules: Rules) -> None:
        _require_its_own_dtypes(rules)
        definition = definitions.pinned(problem)
        limits.require_definition(definition)
        workloads.require_made_by(definition, claimed)
        limits.require_inputs(definition, claimed)

    def require_candidate(self, code: SourceFile) -> None:
        limits.require_solution(code)


def _require_its_own_dtypes(rules: Rules) -> None:
    if rules.precision:
        raise BadInput("A definition states its own dtypes. Leave --precision out, and edit those.")


def _workloads(reader: Reader, definition: Definition, operation: Manifest) -> dict[str, Workload]:
    """Reads the sweep's workloads, by their labels."""
    path, given = reader.request.problem, reader.request.workloads
    file = given or path.with_name(_BESIDE_A_DEFINITION)
    if not (given or file.is_file()):
        raise BadInput(f"{path} is a definition, which has no sizes. Give --workloads FILE.")
    distinct: dict[str, Workload] = {}
    for origin, text in trace_files.lines_in(file):
        workload = _workload(trace_files.object_on(origin, text), file, definition, operation)
        if distinct.setdefault(workload.manifest.digest, workload) is not workload:
            reader.how.warn(f"{origin} repeats an earlier workload, which is measured once.")
    if not 0 < len(distinct) <= MAX_ENTRIES:
        raise BadInput(f"{file} has {len(distinct):,} workloads. Give from 1 to {MAX_ENTRIES:,}.")
    if stating := sum(bool(workload.tolerance) for workload in distinct.values()):
        reader.how.warn(
            f"The tolerance that {file} states for {count(stating, 'workload')} is not applied. "
            "The registry's own is, and each run records it."
        )
    return _by_label(list(distinct.values()))


def _kernel(path: Path, definition: Definition, reader: Reader) -> SourceFile:
    """A solution, or a Python file with a function `run`."""
    if path.suffix != ".json":
        return reader.kernel(path)
    if reader.request.includes:
        raise BadInput(f"{path} lists its own files. Add to its sources, and leave --include out.")
    document = trace_files.object_in(path)
    solution = solutions.read(document, reader.request.licence)
    if solution.definition != definition.name:
        raise document.error(
            "definition",
            problem=f"is {shorten(solution.definition, 100)}, and not {definition.name}. Give a "
            "solution of that definition.",
        )
    limits.require_solution(solution.code)
    return with_packages(solution.code, path, reader.how)


def _kernels_in(folder: Path, reader: Reader) -> list[Path]:
    marks = {".json": b'"sources"', ".py": b"def run("}
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix in marks)
    kernels = [path for path in paths if marks[path.suffix] in files.read(path, 8 * MAX_SOURCE)]
    if not kernels:
        raise BadInput(f"{folder} holds no solution, and no Python file with `run`. Check it.")
    for path in sorted({*paths} - {*kernels}):
        reader.how.warn(f"{path} is not measured: it is no solution.")
    return kernels


def _workload(line: Document, file: Path, definition: Definition, operation: Manifest) -> Workload:
    if (name := line.values.get("definition", definition.name)) != definition.name:
        raise line.error(
            "definition",
            problem=f"is {shorten(name, 100)}, and not {definition.name}. Remove the line.",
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


def _by_label(distinct: list[Workload]) -> dict[str, Workload]:
    """Those of one size, which differ in a number or a stored tensor, are numbered."""
    labels = [shorten(workload.label, 190) for workload in distinct]
    totals, seen, labelled = Counter(labels), Counter[str](), {}
    for label, workload in zip(labels, distinct, strict=True):
        seen[label] += 1
        labelled[label if totals[label] == 1 else f"{label} ({seen[label]})"] = workload
    return labelled
