"""KernelBench's problem convention: a Python file with Model, get_inputs and get_init_inputs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from registry.format.canonical import digest_of
from registry.format.errors import BadInput, CannotRun
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import code_pin
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import manifests, problems
from registry.rules.sources.kernelbench.names import CANDIDATE
from registry.rules.sources.kernelbench.problems import Arguments, ShapesUnknown
from registry.runner.contract.rules import Rules
from registry.runner.conventions.kernelbench import CONVENTION, is_observed
from registry.tasks.conventions.interface import Case, Inspector, Known, Listing, Pair, Reader
from registry.tasks.conventions.kernelbench import folders


class KernelBenchConvention:
    name = CONVENTION
    candidate_interface = CANDIDATE
    has_many_workloads = False
    takes_functions = False

    def recognises(self, problem: Path) -> bool:
        return True

    def read(self, reader: Reader) -> Listing:
        request = reader.request
        if request.workloads or any(path.suffix == ".json" for path in request.kernels):
            raise CannotRun(
                f"Workloads and solutions go with a definition.json, not with {request.problem}."
            )
        if request.pairs:
            paired = list(request.pairs)
        elif request.samples:
            paired = folders.pair(request.problem, request.samples, reader.how.warn)
        elif request.study is not None or request.problem.is_dir():
            raise CannotRun(
                "A folder of problems, or --study, needs the kernels. Give --candidates DIR."
            )
        else:
            paired = [Pair(request.problem, list(request.kernels))]
        cases = list(_cases(paired, reader))
        kernels = [kernel for case in cases for kernel in case.kernels]
        return Listing(cases, reader.rivals_of(kernels, lambda path, _: reader.kernel(path)))

    def implementation(self, operation: str, interface: str, code: SourceFile) -> Manifest:
        return manifests.implementation(operation, interface, code)

    def can_rerun(self, implementation: Manifest, operation: Manifest) -> bool:
        interface = implementation.spec["callable"].get("interface")
        own, reference = code_pin(implementation), code_pin(operation)
        runs_the_reference = interface in BASELINES and own == reference
        return bool(own and reference and (runs_the_reference or interface == CANDIDATE))

    def require_workload(self, problem: SourceFile, claimed: Json, rules: Rules) -> None:
        manifests.require_workload_of(problem, claimed, rules)

    def require_candidate(self, code: SourceFile) -> None:
        """Each is Python, and builds whatever else it needs."""


def _cases(paired: list[Pair], reader: Reader) -> Iterator[Case]:
    """A problem of a folder that has no kernel counts only in a study."""
    request, first_with = reader.request, dict[str, Path]()
    stems = Counter(file.problem.stem for file in paired)
    for file in paired:
        if request.has_samples and not file.kernels and request.study is None:
            continue
        code, operation, workload = _described(reader.problem(file.problem), reader)
        if (twin := first_with.setdefault(workload.digest, file.problem)) != file.problem:
            raise BadInput(f"{file.problem} and {twin} are the same problem. Remove one of them.")
        stem, kernels = file.problem.stem, list(map(reader.kernel, file.kernels))
        label = file.label or (stem if stems[stem] == 1 else f"{file.group}/{stem}")
        yield Case(label, code, operation, workload, kernels, file.group)


def _described(problem: SourceFile, reader: Reader) -> tuple[SourceFile, Manifest, Manifest]:
    if reader.known and (stored := as_stored(reader.known, problem)):
        return stored
    uri = f"urn:{problem.digest}/{quote(problem.name)}"
    arguments = _arguments(problem, reader.inspector) if reader.runs_what_can_be_read else None
    return problem, *manifests.problem_manifests(problem, uri, None, arguments)


def as_stored(known: Known, problem: SourceFile) -> tuple[SourceFile, Manifest, Manifest] | None:
    """A problem that the registry has keeps its operation and workload, under any file name."""
    for data in filter(None, (problem.as_saved, problem.data)):
        for operation in known.pinning(Kind.OPERATION, digest_of(data)):
            pinned = replace(problem, data=data)
            with suppress(ShapesUnknown):
                return pinned, operation, _workload_of(known, pinned, operation)
    return None


def _workload_of(known: Known, problem: SourceFile, operation: Manifest) -> Manifest:
    """Shapes are read from the code where the operation's were."""
    stored = known.referring_to(Kind.WORKLOAD_CASE, operation.digest)
    inputs = {one["name"]: one.get("tensor") for one in operation.spec["inputs"]}
    for workload in (one for one in stored if is_observed(one.spec)):
        tensors = workload.spec["tensors"].items()
        if inputs == {name: {"shape": t["shape"], "dtype": t["dtype"]} for name, t in tensors}:
            return workload
    return manifests.workload(operation.digest, problems.read(problem.entry, problem.name))


def _arguments(problem: SourceFile, inspector: Inspector) -> Arguments:
    """Those read from its source, if they are right, so that it keeps its digests."""
    try:
        read = problems.read(problem.entry, problem.name)
        if not (problem.tree or problems.may_reshape(problem.entry, problem.name)):
            return read
    except ShapesUnknown:
        read = None
    seen = inspector.observe(CONVENTION, problem)
    if read and read.is_borne_out_by(seen["tensors"], seen["numbers"]):
        return read
    if not (observed := Arguments.as_observed(seen["tensors"])).inputs:
        raise BadInput(f"{problem.name}: get_inputs() gives no tensor. Return at least one.")
    return observed
