"""Builds a job: all that the runner needs in order to measure, in one file."""

import base64
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from registry.adapters import files, sources
from registry.adapters.index.conditions import pinning
from registry.format import strict_json
from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules import conventions
from registry.rules.conventions import Convention, convention_of
from registry.rules.kernelbench.names import SOURCE, BaselineFilter
from registry.rules.modes import BASELINES, COMPILED, EAGER
from registry.rules.references import dig, operation_of
from registry.rules.source_files import SourceFile
from registry.runner import profiles
from registry.runner.job import JOB_FORMAT
from registry.runner.options import Options
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp
from registry.tasks.reading import listing, standing, wanted
from registry.tasks.reading.view import View

JOB_FILE = "job.json"
_OVERFILL = 3  # a wanted job holds this many budgets of work, since its costs are only estimates


@dataclass
class Draft:
    """A job without its nonce."""

    tasks: list[Json] = field(default_factory=list)
    manifests: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    authors: dict[str, str] = field(default_factory=dict)
    store: list[str] = field(default_factory=list)

    def include(self, *manifests: Manifest) -> None:
        self.manifests |= {found.digest: found.identity_bytes().decode() for found in manifests}

    def code(self, source: SourceFile) -> Json:
        self.sources[source.digest] = base64.b64encode(source.data).decode()
        return {"digest": source.digest, "name": shorten(source.name, 200)}

    def side(self, implementation: Manifest) -> Json:
        self.include(implementation)
        mode = "compile" if implementation.spec["callable"]["interface"] == COMPILED else "eager"
        return {"implementation": implementation.digest, "mode": mode}

    def write(self, folder: Path) -> None:
        document = {"format": JOB_FORMAT, "nonce": secrets.token_hex(16), **vars(self)}
        files.write(folder / RUNNER_FILE, zipapp())
        files.write(folder / JOB_FILE, strict_json.dumps(document))


@dataclass(frozen=True)
class Selection:
    """Runs by name, and published baselines by filter."""

    names: list[str]
    baselines: BaselineFilter = field(default_factory=BaselineFilter)
    shard: tuple[int, int] = (1, 1)

    @property
    def part(self) -> slice:
        number, shards = self.shard
        return slice(number - 1, None, shards)

    def runs(self, view: View) -> list[Manifest]:
        digests = [view.run(name).digest for name in self.names]
        if self.baselines:
            ids = view.queries.external_ids(SOURCE)
            digests += [
                digest
                for name, digest in ids
                if self.baselines.picks(name) and not standing.why_fallen(view, digest)
            ]
        chosen = list(dict.fromkeys(digests))[self.part]
        if not chosen:
            raise BadInput(
                "That selects no run. Give digests, or --level, --mode or --host (such as modal); "
                "and no more shards than there are runs."
            )
        return [view.run(digest) for digest in chosen]


def for_reruns(view: View, runs: list[Manifest], source: Path | None) -> Draft:
    """Runs of one problem come together, so that the runner keeps few inputs at a time."""
    draft = Draft()
    by_problem: dict[str, list[Json]] = {}
    for run in runs:
        task = _rerun_task(view, draft, run, source)
        by_problem.setdefault(task["problem"]["digest"], []).append(task)
    draft.tasks = [task for tasks in by_problem.values() for task in tasks]
    return draft


def for_wanted(
    view: View, card: str, source: Path | None, options: Options, part: slice
) -> tuple[Draft, list[str]]:
    """The job for a card's slug, and why each run that it leaves out cannot be in it."""
    draft, left_out, planned = Draft(), [], 0.0
    for one in wanted.cheapest_first(view, card, options.attempts)[part]:
        if options.budget and draft.tasks and planned > _OVERFILL * options.budget:
            break
        try:
            task = _rerun_task(view, draft, one.run, source)
        except BadInput as error:
            left_out.append(f"{short(one.run.digest)} is left out. {error}")
            continue
        draft.tasks.append(task | {"wanted": one.reason.value})
        planned += one.seconds
    if not draft.tasks:
        raise BadInput(f"No run on {card} wants a rerun that can be made. {' '.join(left_out[:1])}")
    return draft, left_out


def _rerun_task(view: View, draft: Draft, run: Manifest, source: Path | None) -> Json:
    """What it needs is added to the draft, but only once all of it has been found."""
    implementation, workload, operation, environment = _parts(view, run)
    if (convention := convention_of(implementation, operation)) is None:
        raise _not_rerunnable(run)
    reference = operation.spec["reference"]["artifact"]
    name = unquote(reference["uri"].rpartition("/")[2]) or "problem.py"
    problem = _source(view, reference["digest"], reference["uri"], name, source)
    try:
        convention.require_workload(problem, workload.spec)
    except BadInput as error:
        raise BadInput(f"{run.digest} cannot be rerun. {error}") from error
    task: Json = {"profile": standing.observation(view, run).profile or profiles.COLD.name}
    if implementation.spec["callable"]["interface"] == convention.candidate_interface:
        pinned = implementation.spec["source"]
        name = pinned.get("fileName", "candidate.py")
        task = {
            "candidate": draft.code(_source(view, pinned["contentDigest"], name, name, source)),
            "baseline": draft.side(_baseline_of(view, convention, run, operation, problem)),
            "profile": profiles.PAIRED.name,
        }
    draft.include(run, workload, operation, environment)
    return (
        task
        | _naming(convention)
        | {
            "title": shorten(listing.brief(view, run.digest).title, 500),
            "workload": workload.digest,
            "problem": draft.code(problem),
            "original": run.digest,
            "run": draft.side(implementation),
        }
    )


def for_measuring(
    view: View,
    problem: SourceFile,
    interface: str,
    profile: str,
    candidate: SourceFile | None = None,
    author: str | None = None,
    convention: Convention = conventions.DEFAULT,
) -> Draft:
    draft = Draft()
    problem, operation, workload = _problem(view, convention, problem)
    own = _own_implementation(view, convention, operation, interface, problem)
    draft.include(operation, workload)
    if operation.spec["reference"]["artifact"]["uri"].startswith("urn:"):
        draft.store.append(problem.digest)
    task = {"workload": workload.digest, "problem": draft.code(problem), "profile": profile}
    measured = own
    if candidate:
        measured = convention.implementation(
            operation.digest, convention.candidate_interface, candidate
        )
        task |= {"candidate": draft.code(candidate), "baseline": draft.side(own)}
        task["profile"] = profiles.PAIRED.name
        draft.store.append(candidate.digest)
    if author:
        draft.authors[measured.digest] = author
    title = shorten(f"{operation.title} · {measured.title}", 500)
    draft.tasks.append(task | _naming(convention) | {"run": draft.side(measured), "title": title})
    return draft


def _parts(view: View, run: Manifest) -> tuple[Manifest, Manifest, Manifest, Manifest]:
    row, find = view.queries.run(run.digest), view.records.find
    if row and (fallen := view.records.corrections.fallen_parts(row.parts)):
        raise BadInput(f"{run.digest} is not rerun: {fallen[0]}. `registry show` gives the reason.")
    implementation = find(run.spec["implementationDigest"], Kind.IMPLEMENTATION)
    workload = find(run.spec["workloadDigest"], Kind.WORKLOAD_CASE)
    operation = find(operation_of(workload) or "", Kind.OPERATION) if workload else None
    environment = find(run.spec["environmentDigest"], Kind.ENVIRONMENT)
    if implementation and workload and operation and environment:
        return implementation, workload, operation, environment
    raise _not_rerunnable(run)


def _naming(convention: Convention) -> Json:
    """The default is left out, so that an earlier release can still sign the job."""
    return {} if convention is conventions.DEFAULT else {"convention": convention.name}


def _not_rerunnable(run: Manifest) -> BadInput:
    return BadInput(
        f"The runner cannot rerun {run.digest}: it needs a problem in KernelBench's convention, "
        "with pinned source. You can still report a result with `registry note`."
    )


def _source(view: View, digest: str, uri: str, name: str, folder: Path | None) -> SourceFile:
    if view.records.is_withheld(digest):
        raise BadInput(f"The source {digest} is withheld, so it is not run.")
    return SourceFile(name, view.records.artifact(digest) or sources.find(digest, uri, folder))


def _baseline_of(
    view: View, convention: Convention, run: Manifest, operation: Manifest, problem: SourceFile
) -> Manifest:
    """The implementation that the candidate was first timed against; else the eager one."""
    if speed_up := standing.evidence(view, run).speed_up:
        timed = view.records.spec(speed_up.baseline, Kind.RUN)
        found = view.manifest(timed["implementationDigest"]) if timed else None
        if found and found.spec["callable"].get("interface") in BASELINES:
            return found
    return _own_implementation(view, convention, operation, EAGER, problem)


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


def _own_implementation(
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
