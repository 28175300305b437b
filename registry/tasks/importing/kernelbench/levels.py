"""The problems of one level of KernelBench, from a clone or else from the registry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from registry.adapters.index.answers import IndexedRecord
from registry.adapters.index.conditions import RECORDS, of_kinds, on_shelf, referring_to
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import code_pin, dig
from registry.rules.sources.kernelbench import manifests
from registry.rules.sources.kernelbench.names import REPOSITORY, number_of, problem_path
from registry.tasks.importing.kernelbench.clone import KernelBench
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class LevelProblem:
    file_name: str
    operation: Manifest
    workload: Manifest
    own: dict[str, Manifest]  # the implementations of its own code, by interface


def in_clone(clone: KernelBench, level: int) -> tuple[dict[int, LevelProblem], dict[int, str]]:
    """A level's problems by number, and why each of the others cannot be read."""
    readable, unreadable = {}, {}
    for name in clone.file_names(level):
        if (number := number_of(name)) is not None:
            try:
                problem = clone.problem(level, name)
            except BadInput as error:
                unreadable[number] = str(error)
                continue
            operation = problem.operation
            own = {
                i: manifests.implementation(operation.digest, i, problem.code) for i in BASELINES
            }
            readable[number] = LevelProblem(name, operation, problem.workload, own)
    return readable, unreadable


def in_registry(view: View, commit: str, level: int) -> dict[int, LevelProblem]:
    prefix = re.escape(commit.lower()) if len(commit) >= 7 else "(?!)"
    pattern = f"{re.escape(REPOSITORY)}/blob/{prefix}[0-9a-f]*/{problem_path(level, '([^/]+)')}"
    by_number = {}
    for operation in _manifests(view, view.queries.records(on_shelf(Kind.OPERATION))):
        match = re.fullmatch(pattern, dig(operation.spec, "reference", "artifact", "uri") or "")
        if not match or (number := number_of(name := unquote(match[1]))) is None:
            continue
        wanted = referring_to(operation.digest) & of_kinds(Kind.WORKLOAD_CASE, Kind.IMPLEMENTATION)
        parts = list(_manifests(view, view.queries.records(RECORDS.also(wanted))))
        cases = [part for part in parts if part.kind is Kind.WORKLOAD_CASE]
        own_code = (part for part in parts if code_pin(part) == code_pin(operation))
        own = {dig(part.spec, "callable", "interface"): part for part in own_code}
        if len(cases) == 1:
            by_number[number] = LevelProblem(name, operation, cases[0], own)
    return by_number


def _manifests(view: View, records: list[IndexedRecord]) -> Iterator[Manifest]:
    return filter(None, (view.manifest(record.digest) for record in records))
