"""A folder of FlashInfer-Trace files, in either dialect. A file is known by what it holds."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from registry.format.errors import BadInput, Invalid
from registry.format.manifest import Manifest
from registry.format.paths import MAX_ARTIFACT
from registry.format.text import count, shorten
from registry.rules.gate.secrets import refuse_secrets
from registry.rules.sources.flashinfer import definitions, solutions, traces, workloads
from registry.rules.sources.flashinfer.documents import Document
from registry.rules.sources.flashinfer.solutions import Dialect, Solution
from registry.runner.contract.job import STORED
from registry.runner.conventions.definitions import Definition
from registry.tasks import trace_files
from registry.tasks.importing.items import Artifact, ImportedRun, Item, OwnResults, Remark, Skipped

T = TypeVar("T")


@dataclass(frozen=True)
class _Found(Generic[T]):
    path: Path
    content: T
    manifest: Manifest  # a definition's operation, or a solution's implementation


def folder(top: Path, own: OwnResults, harness: Dialect | None) -> Iterator[Item]:
    if not top.is_dir():
        raise BadInput(f"{top} is not a folder. Give the one that has the definitions.")
    objects, lines = _files(top, ".json"), _files(top, ".jsonl")
    if not (objects or lines):
        raise BadInput(f"{top} holds no .json or .jsonl file. Give the folder of the definitions.")
    return _Importer(own, harness).items(objects, lines)


class _Importer:
    def __init__(self, own: OwnResults, harness: Dialect | None) -> None:
        self._own, self._harness = own, harness
        self._definitions: dict[str, list[_Found[Definition]]] = defaultdict(list)
        self._solutions: dict[str, list[_Found[Solution]]] = defaultdict(list)
        self._without_tensors: set[str] = set()  # workloads

    def items(self, objects: list[Path], lines: list[Path]) -> Iterator[Item]:
        later: list[Path] = []
        for path in objects:
            yield from _or_skipped(str(path), self._unless_a_solution, path, later)
        for path in later:
            yield from _or_skipped(str(path), self._solution, path)
        for path in lines:
            yield from _or_skipped(str(path), self._lines, path)
        if self._without_tensors:
            yield Remark(
                f"{count(len(self._without_tensors), 'workload')} cannot be rerun from the "
                f"registry: a stored tensor is absent, or is over {MAX_ARTIFACT >> 20} MiB."
            )
        if self._definitions and not self._own.licence:
            yield Remark("The source was stored with no licence. State one with --license.")

    def _unless_a_solution(self, path: Path, later: list[Path]) -> Iterator[Item]:
        """A solution is put off until every definition is known."""
        document = trace_files.object_in(path)
        if document.values.keys() & {"sources", "definition"}:
            later.append(path)
            return
        if not document.values.keys() & {"reference", "axes"}:
            raise BadInput("it is neither a definition nor a solution")
        definition = definitions.read(document)
        refuse_secrets(code := definitions.artifact(definition), path)
        operation = definitions.operation(definition)
        self._definitions[definition.name].append(_Found(path, definition, operation))
        yield from (Artifact(code.data), operation)

    def _solution(self, path: Path) -> Iterator[Item]:
        document = trace_files.object_in(path)
        solution = solutions.read(document, self._own.licence)
        refuse_secrets(solution.code, path)
        operation = self._definition(solution.definition, path).manifest
        made = solutions.implementation(operation.digest, solutions.INTERFACE, solution.code)
        self._solutions[document.values["name"]].append(_Found(path, solution, made))
        yield from (Artifact(solution.code.data), made)

    def _lines(self, path: Path) -> Iterator[Item]:
        for origin, text in trace_files.lines_in(path):
            yield from _or_skipped(origin, self._line, path, origin, text)

    def _line(self, path: Path, origin: str, text: str) -> Iterator[Item]:
        """A workload; or a trace, of which nothing is yielded unless all of it can be read."""
        line = trace_files.object_on(origin, text)
        name = line.values.get("definition")
        definition = self._definition(name, path) if name else self._definition_beside(path)
        workload = workloads.read(
            trace_files.workload_on(line),
            definition.content,
            definition.manifest.digest,
            trace_files.tensors_near(path),
        )
        is_a_trace = line.values.get("solution") or line.values.get("evaluation")
        run = self._run(line, path, definition, workload) if is_a_trace else []
        kept = [Artifact(data) for data in workload.tensors if len(data) <= MAX_ARTIFACT]
        inputs = workload.manifest.spec["tensors"].values()
        if len(kept) < sum(tensor["data"]["generator"] == STORED for tensor in inputs):
            self._without_tensors.add(workload.manifest.digest)
        yield from (*kept, workload.manifest, *run)

    def _run(
        self,
        line: Document,
        path: Path,
        definition: _Found[Definition],
        workload: workloads.Workload,
    ) -> list[Item]:
        name = line.checked("trace")["solution"]
        namesakes = self._solutions.get(name, [])
        fitting = [
            one
            for one in namesakes
            if one.manifest.spec["operation"]["specDigest"] == definition.manifest.digest
        ]
        if namesakes and not fitting:
            raise BadInput(f"its solution {shorten(name, 100)} is one of another definition")
        solution = _nearest(fitting, path, f"solution {shorten(name, 100)}")
        dialect = self._harness or solution.content.dialect
        traced = traces.read(
            line.inside("evaluation"),
            definition=definition.content.name,
            implementation=solution.manifest,
            workload=workload,
            dialect=dialect,
            source=self._own.source(dialect.value),
        )
        return [
            ImportedRun(traced.run, [traced.protocol, traced.environment]),
            *self._own.listed(traced.run.digest, solution.content.author),
        ]

    def _definition(self, name: str, path: Path) -> _Found[Definition]:
        return _nearest(self._definitions.get(name, []), path, f"definition {shorten(name, 100)}")

    def _definition_beside(self, path: Path) -> _Found[Definition]:
        every = (one for namesakes in self._definitions.values() for one in namesakes)
        beside = [one for one in every if one.path.parent == path.parent]
        if len(beside) != 1:
            raise BadInput(f"it names no definition, and its folder has {len(beside)}, not one")
        return beside[0]


def _nearest(namesakes: list[_Found[T]], path: Path, what: str) -> _Found[T]:
    """Files refer to each other by name, and SOL-ExecBench has a folder for each problem."""
    if not namesakes:
        raise BadInput(f"its {what} is not in the folder, or was skipped")

    def shared(one: _Found[T]) -> int:
        return len({*one.path.parents} & {*path.parents})

    most = max(map(shared, namesakes))
    first, *others = (one for one in namesakes if shared(one) == most)
    for other in others:
        if other.manifest.digest != first.manifest.digest:
            raise BadInput(f"its {what} could be {first.path} or {other.path}. Rename one")
    return first


def _or_skipped(entry: str, read: Callable[..., Iterator[Item]], *given: object) -> Iterator[Item]:
    try:
        yield from read(*given)
    except Invalid as error:
        first = error.findings[0]
        yield Skipped(entry, ": ".join(filter(None, [first.pointer, first.message])))
    except BadInput as error:
        yield Skipped(entry, str(error).removeprefix(entry).lstrip(":, "))


def _files(top: Path, ending: str) -> list[Path]:
    """The files with this ending, but none in a hidden folder such as .git."""
    paths = (path for path in top.rglob(f"*{ending}") if not path.is_dir())
    return sorted(
        path for path in paths if not any(p.startswith(".") for p in path.relative_to(top).parts)
    )
