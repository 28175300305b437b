"""Tasks that time the user's own files."""

from dataclasses import dataclass
from urllib.parse import quote

from registry.adapters.index.conditions import pinning
from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.text import shorten
from registry.rules import conventions
from registry.rules.conventions import Convention
from registry.rules.modes import EAGER
from registry.rules.references import dig, operation_of
from registry.rules.source_files import SourceFile
from registry.runner import profiles
from registry.tasks.measuring.drafts import Draft
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class Method:
    """How the user's files are to be timed."""

    interface: str = EAGER  # of the problem's own code
    profile: str = profiles.COLD.name  # with no candidate
    author: str | None = None


@dataclass(frozen=True)
class KnownProblem:
    code: SourceFile
    operation: Manifest
    workload: Manifest
    convention: Convention


def include_problem(view: View, draft: Draft, code: SourceFile) -> KnownProblem:
    convention = conventions.DEFAULT
    code, operation, workload = _problem(view, convention, code)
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
    task = {
        "workload": problem.workload.digest,
        "problem": draft.code(problem.code),
        "profile": method.profile,
    }
    if candidate:
        interface = convention.candidate_interface
        measured = convention.implementation(operation.digest, interface, candidate)
        task |= {"candidate": draft.code(candidate), "baseline": draft.side(own)}
        task["profile"] = profiles.PAIRED.name
        draft.store.append(candidate.digest)
    if method.author:
        draft.authors[measured.digest] = method.author
    title = shorten(f"{operation.title} · {measured.title}", 500)
    draft.add_task(task | {"run": draft.side(measured), "title": title}, convention)


def for_measuring(
    view: View, problem: SourceFile, candidate: SourceFile | None, method: Method
) -> Draft:
    draft = Draft()
    add_measuring(view, draft, include_problem(view, draft, problem), candidate, method)
    return draft


def _problem(
    view: View, convention: Convention, problem: SourceFile
) -> tuple[SourceFile, Manifest, Manifest]:
    """A problem that the registry has keeps its operation and workload, under any file name."""
    for data in filter(None, (problem.as_saved, problem.data)):
        for operation in view.current(Kind.OPERATION, pinning(digest_of(data))):
            known = SourceFile(problem.name, data, problem.licence)
            return known, operation, convention.workload(known, operation.digest)
    uri = f"urn:{problem.digest}/{quote(problem.name)}"
    return problem, *convention.describe(problem, uri)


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
