"""Problem conventions: how a user's files stand for an operation, its workloads and its kernels.

The table is static, since a verdict must not depend on what is installed.
"""

from dataclasses import replace
from pathlib import Path

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.rules.records.modes import COMPILED, EAGER
from registry.rules.records.references import code_pin, operation_of
from registry.runner.contract.cards import CPU
from registry.tasks.conventions.bench import BenchConvention
from registry.tasks.conventions.flashinfer import FlashInferConvention
from registry.tasks.conventions.interface import Convention
from registry.tasks.conventions.kernelbench import KernelBenchConvention

# KernelBench's is last, since it takes any file, and any pinned reference, for one of its problems.
_ALL: list[Convention] = [FlashInferConvention(), BenchConvention(), KernelBenchConvention()]
CONVENTIONS = {convention.name: convention for convention in _ALL}
CANDIDATES = tuple(convention.candidate_interface for convention in reversed(_ALL))
# Interfaces, as users name them.
MODES = {"eager": EAGER, "compile": COMPILED, "candidate": CANDIDATES[0]}


def convention_for(problem: Path) -> Convention:
    return next(one for one in _ALL if one.recognises(problem))


def convention_of(implementation: Manifest | None, operation: Manifest | None) -> Convention | None:
    """None unless a run of these can be timed again."""
    if not implementation or not operation or operation_of(implementation) != operation.digest:
        return None
    able = (one for one in CONVENTIONS.values() if one.can_rerun(implementation, operation))
    return next(able, None)


def convention_of_problem(operation: Manifest) -> Convention | None:
    """None unless its own code can be run."""
    if not (pin := code_pin(operation)):
        return None
    spec = {"callable": {"interface": EAGER}, "source": {"contentDigest": pin}}
    own = replace(operation, kind=Kind.IMPLEMENTATION, spec=spec)
    return next((one for one in _ALL if one.can_rerun(own, operation)), None)


def rerun_command(digest: str, card: str) -> str:
    device = " --device cpu" if card.endswith(f" {CPU}") else ""
    return f"registry rerun {short(digest)}{device}"
