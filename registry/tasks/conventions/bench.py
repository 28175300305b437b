"""The bench convention: a Python file with SIZES, get_inputs and reference. Kernels are
functions."""

import re
from dataclasses import replace
from pathlib import Path

from registry.adapters import files
from registry.format.errors import BadInput, CannotRun, RegistryError
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.records import functions
from registry.rules.records.functions import LibraryFunction
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import code_pin, dig
from registry.rules.records.source_files import MAX_SOURCE, SourceFile, as_text
from registry.rules.sources import bench
from registry.rules.sources.kernelbench import manifests as kernelbench
from registry.rules.sources.kernelbench.problems import Arguments
from registry.runner.contract.rules import Rules
from registry.runner.conventions.bench import CONVENTION
from registry.runner.conventions.kernelbench import is_observed
from registry.tasks.conventions import libraries
from registry.tasks.conventions.interface import Case, Listing, Reader


class BenchConvention:
    name = CONVENTION
    candidate_interface = functions.INTERFACE
    has_many_workloads = True
    takes_functions = True

    def recognises(self, problem: Path) -> bool:
        try:
            text = as_text(files.read(problem, MAX_SOURCE), str(problem))
        except RegistryError:
            return False  # the last convention says what is wrong with it
        has_a_part = re.search(r"(?m)^(SIZES|def reference)\b", text)
        return bool(has_a_part) and not re.search(r"\bget_init_inputs\b", text)

    def read(self, reader: Reader) -> Listing:
        request = reader.request
        if request.workloads or request.samples:
            raise CannotRun(
                f"{request.problem} lists its own SIZES, and takes functions. Leave --workloads "
                "and --candidates out, and give --candidate MODULE:FUNCTION for each."
            )
        kernels = [_kernel(path, reader) for path in dict.fromkeys(request.kernels)]
        rivals = reader.rivals_of(kernels, _kernel)
        if request.against:
            rivals = {one.digest: _at_revision(one, request.against, reader) for one in kernels}
        # The bench file finds the library as the functions do, and gets its own copy.
        from_here = replace(reader, how=replace(reader.how, first_folder=Path.cwd()))
        code = from_here.problem(request.problem)
        sizes = _sizes(code, reader)
        operation = bench.operation(code, list(sizes.values()))
        cases = [
            Case(label, code, operation, kernelbench.workload(operation.digest, size), kernels)
            for label, size in sizes.items()
        ]
        return Listing(cases, rivals, is_a_sweep=True)

    def implementation(self, operation: str, interface: str, code: SourceFile) -> Manifest:
        return bench.implementation(operation, interface, code)

    def can_rerun(self, implementation: Manifest, operation: Manifest) -> bool:
        own, reference = code_pin(implementation), code_pin(operation)
        interface = implementation.spec["callable"].get("interface")
        is_a_bench = dig(operation.spec, "reference", "language") == bench.LANGUAGE
        runs_the_reference = interface in BASELINES and own == reference
        return bool(own and is_a_bench and (runs_the_reference or interface == functions.INTERFACE))

    def require_workload(self, problem: SourceFile, claimed: Json, rules: Rules) -> None:
        """Only running the file tells its sizes, so the runner holds it to these."""
        if not is_observed(claimed) or "scalars" in claimed or rules.cast(claimed) != claimed:
            raise BadInput(
                f"Its workload is none that {problem.name} could make. Report it with "
                "`registry note --type issue`."
            )

    def require_candidate(self, code: SourceFile) -> None:
        """Each is Python, and builds whatever else it needs."""


def _kernel(path: Path, reader: Reader) -> SourceFile:
    """A library's function, or a file with a function `run`."""
    if function := LibraryFunction.named(str(path)):
        if function.module.endswith(".py"):
            raise BadInput(f"{path} names a file. Name its module, without the .py.")
        return libraries.in_the_work_tree(function, reader.request.licence, reader.with_includes)
    if (
        not path.exists()
        and LibraryFunction.named(meant := ":".join(str(path).rsplit(".", 1)))
        and path.suffix != ".py"
    ):
        raise BadInput(f"{path} is no file. For a function, write {meant}.")
    return reader.kernel(path)


def _at_revision(kernel: SourceFile, revision: str, reader: Reader) -> SourceFile:
    if not kernel.function:
        raise CannotRun(f"--against needs MODULE:FUNCTION, and {kernel.name} is a file.")
    return libraries.at_revision(
        replace(kernel.function, revision=None), revision, reader.with_includes
    )


def _sizes(code: SourceFile, reader: Reader) -> dict[str, Arguments]:
    """By their labels."""
    sizes: dict[str, Arguments] = {}
    for size in reader.inspector.sizes(code):
        label = " ".join(f"{axis}={value}" for axis, value in size["axes"].items()) or "one size"
        if any(size["axes"] == other.axes for other in sizes.values()):
            raise BadInput(f"{code.name} has {label} twice in its SIZES. Remove one.")
        sizes[label] = replace(Arguments.as_observed(size["tensors"]), axes=size["axes"])
        if not sizes[label].inputs:
            raise BadInput(f"{code.name}: get_inputs gives no tensor at {label}. Return one.")
    return sizes
