"""Problem conventions: how code stands for an operation, and which runs can be timed again.

The table is static, since a verdict must not depend on what is installed. runner/conventions/ has
the same names, for how a worker builds and calls a problem.
"""

from typing import Protocol

from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.strict_json import Json
from registry.rules.records.modes import COMPILED, EAGER
from registry.rules.records.references import operation_of
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.flashinfer.convention import FlashInferConvention
from registry.rules.sources.kernelbench.convention import KernelBenchConvention
from registry.runner.contract.cards import CPU


class Convention(Protocol):
    """Nothing here executes a problem. A file that does not follow the convention is BadInput."""

    name: str
    candidate_interface: str  # of an implementation that is someone's own kernel

    def can_rerun(self, implementation: Manifest, operation: Manifest) -> bool:
        """Whether both are in this convention, with pinned source."""

    def require_workload(self, problem: SourceFile, claimed: Json) -> None:
        """Raises BadInput unless timing the problem would time the workload with this spec."""

    def require_candidate(self, code: SourceFile) -> None:
        """Raises BadInput if the runner has no way to build it, which is no fault of its own."""

    def implementation(self, operation: str, interface: str, code: SourceFile) -> Manifest:
        """Of a candidate, or of the problem's own code in one mode."""


DEFAULT = KernelBenchConvention()
# The default is last, since it would take any pinned reference for one of its problems.
_ALL: list[Convention] = [FlashInferConvention(), DEFAULT]
CONVENTIONS = {convention.name: convention for convention in _ALL}
# Interfaces, as users name them.
MODES = {"eager": EAGER, "compile": COMPILED, "candidate": DEFAULT.candidate_interface}
CANDIDATES = tuple(convention.candidate_interface for convention in reversed(_ALL))


def convention_of(implementation: Manifest | None, operation: Manifest | None) -> Convention | None:
    """None unless a run of these can be timed again."""
    if not implementation or not operation or operation_of(implementation) != operation.digest:
        return None
    able = (one for one in CONVENTIONS.values() if one.can_rerun(implementation, operation))
    return next(able, None)


def rerun_command(digest: str, card: str) -> str:
    device = " --device cpu" if card.endswith(f" {CPU}") else ""
    return f"registry rerun {short(digest)}{device}"
