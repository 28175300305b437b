"""The FlashInfer-Trace convention: a definition with axes, which each workload gives sizes."""

from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import code_pin, dig
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.flashinfer import definitions, limits, solutions, workloads
from registry.runner.conventions.flashinfer import CONVENTION


class FlashInferConvention:
    name = CONVENTION
    candidate_interface = solutions.INTERFACE

    def can_rerun(self, implementation: Manifest, operation: Manifest) -> bool:
        """As far as these two tell. A job refuses the rest by name."""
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

    def require_workload(self, problem: SourceFile, claimed: Json) -> None:
        definition = definitions.pinned(problem)
        limits.require_definition(definition)
        workloads.require_made_by(definition, claimed)
        limits.require_inputs(definition, claimed)

    def require_candidate(self, code: SourceFile) -> None:
        limits.require_solution(code)

    def implementation(self, operation: str, interface: str, code: SourceFile) -> Manifest:
        return solutions.implementation(operation, interface, code)
