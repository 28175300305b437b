"""Tasks that time the user's own files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote

from registry.adapters.index.conditions import pinning, referring_to
from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules import conventions
from registry.rules.conventions import Convention
from registry.rules.records.modes import EAGER
from registry.rules.records.references import dig, operation_of
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import manifests, problems
from registry.rules.sources.kernelbench.convention import KernelBenchConvention
from registry.rules.sources.kernelbench.problems import Arguments, ShapesUnknown
from registry.runner.contract import profiles
from registry.runner.conventions.kernelbench import is_observed
from registry.tasks.measuring.drafts import Draft
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class Method:
    """How the user's files are to be timed."""

    interface: str = EAGER  # of the problem's own code
    profile: str = profiles.COLD.name  # with no candidate
    author: str | None = None
    backward: bool = False
    # Runs a problem's get_inputs(), and gives its tensors and numbers. A job has no such thing.
    observe: Callable[[SourceFile], Json] | None = None
    rival: SourceFile | None = None  # in a try, another kernel in the baseline's place


@dataclass(frozen=True)
class KnownProblem:
    code: SourceFile
    operation: Manifest
    workload: Manifest
    convention: Convention


def include_problem(view: View, draft: Draft, code: SourceFile, method: Method) -> KnownProblem:
    """Of one in the default convention."""
    convention = conventions.DEFAULT
    code, operation, workload = _problem(view, convention, code, method)
    draft.include(operation, workload)
    draft.code(code)
    if operation.spec["reference"]["artifact"]["uri"].startswith("urn:"):
        draft.store.append(code.digest)
    return KnownProblem(code, operation, workload, convention)


def add_measuring(
    view: View, draft: Draft, problem: KnownProblem, candidate: SourceFile | None, method: Method
) -> None:
    convention, operation = problem.convention, problem.operation
    measured = own = own_implementation(view, convention, operation, method.interface, problem.code)
    task: Json = {
        "workload": problem.workload.digest,
        "problem": draft.code(problem.code),
    }
    profile = profiles.PAIRED if candidate else profiles.PROFILES[method.profile]
    task["profile"] = profiles.variant(profile, backward=method.backward).name
    if candidate:
        interface = convention.candidate_interface
        measured = convention.implementation(operation.digest, interface, candidate)
        task |= {"candidate": draft.code(candidate), "baseline": draft.side(own)}
        if method.rival:
            other = convention.implementation(operation.digest, interface, method.rival)
            task |= {"rival": draft.code(method.rival), "baseline": draft.side(other)}
        draft.store.append(candidate.digest)
    if method.author:
        draft.authors[measured.digest] = method.author
    title = shorten(f"{operation.title} · {measured.title}", 500)
    draft.add_task(task | {"run": draft.side(measured), "title": title}, convention)


def for_measuring(
    view: View, problem: SourceFile, candidate: SourceFile | None, method: Method
) -> Draft:
    draft = Draft()
    add_measuring(view, draft, include_problem(view, draft, problem, method), candidate, method)
    return draft


def _problem(
    view: View, convention: KernelBenchConvention, problem: SourceFile, method: Method
) -> tuple[SourceFile, Manifest, Manifest]:
    """A problem that the registry has keeps its operation and workload, under any file name."""
    for data in filter(None, (problem.as_saved, problem.data)):
        for operation in view.current(Kind.OPERATION, pinning(digest_of(data))):
            known = replace(problem, data=data)
            try:
                return known, operation, _workload_of(view, convention, known, operation)
            except ShapesUnknown:
                continue
    uri = f"urn:{problem.digest}/{quote(problem.name)}"
    if method.observe is None:
        return problem, *convention.describe(problem, uri)
    return problem, *manifests.problem_manifests(
        problem, uri, None, _arguments(problem, method.observe)
    )


def _workload_of(
    view: View, convention: KernelBenchConvention, problem: SourceFile, operation: Manifest
) -> Manifest:
    """Shapes are read from the code where the operation's were."""
    stored = view.current(Kind.WORKLOAD_CASE, referring_to(operation.digest))
    shapes = {one["name"]: one.get("tensor", {}).get("shape") for one in operation.spec["inputs"]}
    for workload in (one for one in stored if is_observed(one.spec)):
        if shapes == {name: tensor["shape"] for name, tensor in workload.spec["tensors"].items()}:
            return workload
    return convention.workload(problem, operation.digest)


def _arguments(problem: SourceFile, observe: Callable[[SourceFile], Json]) -> Arguments:
    """As they are read, if that is right: such a problem has the digests that it always had."""
    try:
        read = problems.read(problem.entry, problem.name)
        if not (problem.tree or problems.may_reshape(problem.entry, problem.name)):
            return read
    except ShapesUnknown:
        read = None
    seen = observe(problem)
    if read and read.is_borne_out_by(seen["tensors"], seen["numbers"]):
        return read
    if not (observed := Arguments.as_observed(seen["tensors"])).inputs:
        raise BadInput(f"{problem.name}: get_inputs() gives no tensor. Return at least one.")
    return observed


def own_implementation(
    view: View, convention: Convention, operation: Manifest, interface: str, problem: SourceFile
) -> Manifest:
    for found in view.current(Kind.IMPLEMENTATION, pinning(problem.digest)):
        if (operation_of(found), dig(found.spec, "callable", "interface")) == (
            operation.digest,
            interface,
        ):
            return found
    made = convention.implementation(operation.digest, interface, problem)
    if not (state := view.records.corrections.standing(made.digest)).current:
        raise BadInput(
            f"The problem's own implementation, {short(made.digest)}, was {state.state}, so it is "
            "not timed. `registry show` gives the reason."
        )
    return made
