"""Plans a job that times the user's own files."""

from dataclasses import dataclass, field, replace

from registry.format.errors import BadInput, CannotRun
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.records.functions import LibraryFunction
from registry.rules.records.references import dig, operation_of
from registry.rules.records.source_files import SourceFile
from registry.runner.contract import profiles
from registry.tasks.conventions import MODES, convention_for
from registry.tasks.conventions.interface import Case, Convention, Listing, OwnCode, Reader
from registry.tasks.measuring.drafts import Draft
from registry.tasks.reading.view import View


def plan(view: View | None, reader: Reader) -> Draft:
    """With no `view` it is for a try, of which nothing is stored."""
    request = reader.request
    if request.warm_cache and (request.has_kernels or request.backward):
        raise CannotRun(
            "A candidate, or a backward pass, is always timed with a cold L2 cache. Leave "
            "--profile out."
        )
    if not request.has_kernels and (request.rules.allowed or request.rules.require_kernel):
        raise CannotRun(
            "--allow and --require-kernel are rules for a kernel. Give one, or leave them out."
        )
    convention = convention_for(request.problem)
    names_a_function = any(LibraryFunction.named(str(path)) for path in request.kernels)
    if (names_a_function or request.against) and not convention.takes_functions:
        raise CannotRun(
            f"MODULE:FUNCTION and --against go with a bench file, and {request.problem} is none. "
            "Give one with SIZES, get_inputs and reference."
        )
    listing = convention.read(reader)
    planner = _Planner(view, request, convention, listing)
    entries = list(map(planner.add, listing.cases))
    if request.study is not None or listing.always_makes_a_study:
        title = _sweep_title(listing.cases[0]) if request.study is None else request.study
        planner.draft.plan_study(title, entries, request.author)
    return planner.draft


@dataclass(frozen=True)
class _Planner:
    view: View | None
    request: OwnCode
    convention: Convention
    listing: Listing
    draft: Draft = field(default_factory=Draft)

    def add(self, case: Case) -> Json:
        """Adds a task for each of its kernels, and gives its entry in a study."""
        draft, first = self.draft, len(self.draft.tasks)
        if self.request.rules.precision:
            cast = named(Kind.WORKLOAD_CASE, self.request.rules.cast(case.workload.spec))
            case = replace(case, workload=cast)
        draft.include(case.operation, case.workload)
        draft.code(case.code)
        if case.operation.spec["reference"]["artifact"]["uri"].startswith("urn:"):
            draft.store.append(case.code.digest)
        draft.store += map(draft.tensor, case.tensors)
        for kernel in case.kernels if self.request.has_kernels else [None]:
            draft.add_task(self._task(case, kernel), self.convention)
        if self.request.counts and draft.tasks[first:]:
            draft.tasks[first]["count"] = True
        entry = {"label": shorten(case.label, 200), "workload": case.workload.digest}
        group = {"group": shorten(case.group, 100)} if case.group else {}
        return entry | group | {"tasks": list(range(first, len(draft.tasks)))}

    def _task(self, case: Case, kernel: SourceFile | None) -> Json:
        draft, request, operation = self.draft, self.request, case.operation
        measured = own = own_implementation(
            self.view, self.convention, operation, MODES[request.mode], case.code
        )
        alone = profiles.WARM if request.warm_cache else profiles.COLD
        profile = profiles.variant(
            profiles.PAIRED if kernel else alone, request.rules, backward=request.backward
        )
        task: Json = {
            "workload": case.workload.digest,
            "problem": draft.code(case.code),
            "profile": profile.name,
        }
        if kernel:
            measured, rival = self._candidate(case, kernel), self.listing.rivals.get(kernel.digest)
            baseline = self._candidate(case, rival) if rival else own
            task |= {"candidate": draft.code(kernel), "baseline": draft.side(baseline)}
            task |= {"rival": draft.code(rival)} if rival else {}
            task |= {"against": True} if request.against else {}
            draft.store.append(kernel.digest)
        if request.has_samples:
            task["unreviewed"] = True
        if request.author:
            draft.authors[measured.digest] = request.author
        size = f" · {case.label}" if self.listing.is_a_sweep else ""
        title = shorten(f"{operation.title} · {measured.title}{size}", 500)
        return task | {"run": draft.side(measured), "title": title}

    def _candidate(self, case: Case, code: SourceFile) -> Manifest:
        interface = self.convention.candidate_interface
        return self.convention.implementation(case.operation.digest, interface, code)


def own_implementation(
    view: View | None,
    convention: Convention,
    operation: Manifest,
    interface: str,
    problem: SourceFile,
) -> Manifest:
    """The problem's own code in one mode: as the registry has it, or else a new record."""
    made = convention.implementation(operation.digest, interface, problem)
    if view is None:
        return made
    for stored in view.pinning(Kind.IMPLEMENTATION, problem.digest):
        is_in_that_mode = dig(stored.spec, "callable", "interface") == interface
        if is_in_that_mode and operation_of(stored) == operation.digest:
            return stored
    if not (state := view.records.corrections.standing(made.digest)).current:
        raise BadInput(
            f"The problem's own implementation, {short(made.digest)}, was {state.state}, so it is "
            "not timed. `registry show` gives the reason."
        )
    return made


def _sweep_title(case: Case) -> str:
    if len(case.kernels) > 1:
        timed = f"The fastest of {len(case.kernels)} kernels"
    else:
        timed = case.kernels[0].name if case.kernels else "The reference"
    return shorten(f"{timed} on {case.code.name}", 200)
