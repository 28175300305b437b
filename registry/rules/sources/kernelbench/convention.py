"""KernelBench's problem convention: a Python file with Model, get_inputs and get_init_inputs."""

from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import code_pin
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import manifests, problems
from registry.rules.sources.kernelbench.names import CANDIDATE
from registry.runner.conventions.kernelbench import CONVENTION


class KernelBenchConvention:
    name = CONVENTION
    candidate_interface = CANDIDATE

    def can_rerun(self, implementation: Manifest, operation: Manifest) -> bool:
        interface = implementation.spec["callable"].get("interface")
        own, reference = code_pin(implementation), code_pin(operation)
        runs_the_reference = interface in BASELINES and own == reference
        return bool(own and reference and (runs_the_reference or interface == CANDIDATE))

    def describe(self, problem: SourceFile, uri: str) -> tuple[Manifest, Manifest]:
        """The operation and the workload of a problem that the registry does not have yet."""
        return manifests.problem_manifests(problem, uri, level=None)

    def workload(self, problem: SourceFile, operation: str) -> Manifest:
        return manifests.workload(operation, problems.read(problem.entry, problem.name))

    def require_workload(self, problem: SourceFile, claimed: Json) -> None:
        manifests.require_workload_of(problem, claimed)

    def require_candidate(self, code: SourceFile) -> None:
        """Each is Python, and builds whatever else it needs."""

    def implementation(self, operation: str, interface: str, code: SourceFile) -> Manifest:
        return manifests.implementation(operation, interface, code)
