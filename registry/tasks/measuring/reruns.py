"""Plans jobs that time the registry's runs again."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from registry.adapters import sources
from registry.format.errors import BadInput, CannotRun
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.evidence.assessment import offered_address
from registry.rules.records import claimed
from registry.rules.records.modes import BASELINES, EAGER
from registry.rules.records.references import operation_of
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench.names import SOURCE, BaselineFilter
from registry.runner.contract import cost, profiles
from registry.runner.contract.job import stored_tensors
from registry.runner.contract.options import Options
from registry.tasks.conventions import MODES, convention_of
from registry.tasks.measuring.drafts import Draft
from registry.tasks.measuring.own_code import own_implementation
from registry.tasks.reading.lists import listing, wanted
from registry.tasks.reading.record import signatures
from registry.tasks.reading.studies.entries import StudyEntry
from registry.tasks.reading.studies.report import report
from registry.tasks.reading.studies.tables import listed
from registry.tasks.reading.view import View

_OVERFILL = 3  # a wanted job holds this many budgets of work, since its costs are only estimates


@dataclass(frozen=True)
class Reruns:
    """A request to time stored runs again: by name, by filter, or those that are wanted."""

    names: tuple[str, ...] = ()  # of runs and studies
    sample: int | None = None  # so many entries of each study, at random
    level: int | None = None  # these three pick among KernelBench's published timings
    mode: str | None = None
    host: str | None = None
    wanted: bool = False
    card: str | None = None  # whose runs are wanted; by default, this host's
    shard: tuple[int, int] = (1, 1)
    source: Path | None = None  # a clone that has the code

    def __post_init__(self) -> None:
        if bool(self.names or self.baselines) == self.wanted:
            raise CannotRun(
                "Name the runs in one way: digests, --level, --mode or --host; or --wanted."
            )
        if self.card and not self.wanted:
            raise CannotRun(
                "--card picks the wanted runs of a card. Add --wanted, or leave it out."
            )
        if self.sample and (not self.names or self.shard != (1, 1)):
            raise CannotRun("--sample goes with a study's digest, and not with --shard.")

    @property
    def baselines(self) -> BaselineFilter:
        return BaselineFilter(self.level, MODES.get(self.mode or ""), self.host)

    @property
    def part(self) -> slice:
        number, shards = self.shard
        return slice(number - 1, None, shards)


@dataclass(frozen=True)
class _Chosen:
    run: str
    baseline: str | None = None  # a study's, for a candidate to be timed against
    label: str | None = None  # in a study, whose other entries go on without it


def for_reruns(view: View, request: Reruns, nonce: str) -> tuple[Draft, list[str]]:
    """The job, and what the user should know of it. The job's `nonce` draws any sample."""
    draft, warnings = Draft(), list[str]()
    distinct = {one.run: one for one in _chosen(view, request, nonce, warnings)}
    for chosen in list(distinct.values())[request.part]:
        if not (state := view.records.corrections.standing(chosen.run)).current:
            warnings.append(f"{short(chosen.run)} was {state}.")
        try:
            _add_rerun(view, draft, view.run(chosen.run), request.source, chosen.baseline)
        except BadInput as error:
            if chosen.label is None:
                raise
            warnings.append(f"{chosen.label} is left out. {error}")
    if not draft.tasks:
        raise BadInput(
            f"That selects no run that can be timed again. {warnings[0]}"
            if warnings
            else "That selects no run. Give digests, or --level, --mode or --host (such as modal); "
            "and no more shards than there are runs."
        )
    # Runs of one problem come together, so that the runner keeps few inputs at a time.
    order = {
        digest: n
        for n, digest in enumerate(dict.fromkeys(t["problem"]["digest"] for t in draft.tasks))
    }
    draft.tasks.sort(key=lambda task: order[task["problem"]["digest"]])
    return draft, warnings


def _chosen(view: View, request: Reruns, nonce: str, warnings: list[str]) -> Iterator[_Chosen]:
    for name in request.names:
        if study := view.records.find(view.resolve(name), Kind.STUDY):
            entries = [entry for entry in report(view, study).entries if entry.run]
            if lacking := [one.label for one in entries if not _pins_code(view, one.run)]:
                warnings.append(f"These have no code, and are left out: {listed(lacking)}.")
                entries = [one for one in entries if _pins_code(view, one.run)]
            for entry in _drawn(entries, nonce)[: request.sample] if request.sample else entries:
                yield from _of_an_entry(view, entry)
        elif request.sample:
            raise BadInput(f"--sample chooses among a study's entries, and {name} is no study.")
        else:
            yield _Chosen(view.run(name).digest)
    for name, digest in view.queries.external_ids(SOURCE) if request.baselines else ():
        if request.baselines.picks(name) and not signatures.why_fallen(view, digest):
            yield _Chosen(digest)


def _pins_code(view: View, digest: str | None) -> bool:
    run = view.queries.run(digest or "")
    return not run or bool(run.code)  # of one that is withheld, more is said later


def _drawn(entries: list[StudyEntry], nonce: str) -> list[StudyEntry]:
    """Shuffles them into an order that nobody could know before the nonce was drawn."""
    return sorted(entries, key=lambda entry: sha256(f"{nonce} {entry.run}".encode()).digest())


def _of_an_entry(view: View, entry: StudyEntry) -> Iterator[_Chosen]:
    """A candidate's task times the problem's own code beside it. Any other baseline is a task."""
    assert entry.run
    yield _Chosen(entry.run, entry.baseline, entry.label)
    if entry.baseline and entry.published.speed_up:
        mine, theirs = (signatures.interface_of(view, run) for run in (entry.run, entry.baseline))
        if mine in BASELINES or theirs not in BASELINES:
            yield _Chosen(entry.baseline, label=f"The baseline of {entry.label}")


def for_wanted(view: View, request: Reruns, card: str, options: Options) -> tuple[Draft, list[str]]:
    """The job for the card of this name, and why each run that it leaves out cannot be in it."""
    draft, left_out, planned = Draft(), [], 0.0
    for one in wanted.cheapest_first(view, card, options.attempts)[request.part]:
        if options.budget and draft.tasks and planned > _OVERFILL * options.budget:
            break
        try:
            _add_rerun(view, draft, one.run, request.source)
        except BadInput as error:
            left_out.append(f"{short(one.run.digest)} is left out. {error}")
            continue
        draft.tasks[-1]["wanted"] = one.reason.value
        if one.reason is wanted.Reason.NO_RUN_ON_CARD:
            _make_a_first_measurement(view, draft.tasks[-1], one.run)
        planned += one.seconds
    if not draft.tasks:
        raise BadInput(f"No work that can be done is wanted on {card}. {' '.join(left_out[:1])}")
    return draft, left_out


def _make_a_first_measurement(view: View, task: Json, elsewhere: Manifest) -> None:
    """Turns the task that would rerun a run from another card into a first measurement."""
    del task["original"]
    implementation, _, operation, _ = _parts(view, elsewhere)
    task["title"] = shorten(f"{operation.title} · {implementation.title}", 500)
    task |= {"profile": profiles.COLD.name, "expectedNs": cost.call_ns(elsewhere.spec)}


def _add_rerun(
    view: View, draft: Draft, run: Manifest, source: Path | None, baseline: str | None = None
) -> None:
    """What it needs is added to the draft, but only once all of it has been found."""
    implementation, workload, operation, environment = _parts(view, run)
    if (convention := convention_of(implementation, operation)) is None:
        raise _not_rerunnable(run)
    problem = problem_code(view, operation, source)
    candidate = None
    if implementation.spec["callable"]["interface"] == convention.candidate_interface:
        pinned = implementation.spec["source"]
        name = pinned.get("fileName", "candidate.py")
        candidate = _source(
            view, pinned["contentDigest"], offered_address(implementation) or name, name, source
        )
    profile = signatures.observation(view, run).profile
    rules = profiles.rules_of(profile)
    try:
        convention.require_workload(problem, workload.spec, rules)
        tensors = [stored_tensor(view, pin) for pin in stored_tensors(workload.spec)]
        if candidate:
            convention.require_candidate(candidate)
    except BadInput as error:
        raise BadInput(f"{run.digest} cannot be rerun. {error}") from error
    task: Json = {"profile": profile or profiles.COLD.name}
    if candidate:
        against = _baseline_of(view, run, baseline) or own_implementation(
            view, convention, operation, _claimed_mode(run), problem
        )
        task = {
            "candidate": draft.code(candidate),
            "baseline": draft.side(against),
            "profile": profiles.variant(
                profiles.PAIRED, rules, backward=profiles.is_backward(profile)
            ).name,
        }
    for data in tensors:
        draft.tensor(data)
    draft.include(run, workload, operation, environment)
    task |= {
        "title": shorten(listing.brief(view, run.digest).title, 500),
        "workload": workload.digest,
        "problem": draft.code(problem),
        "original": run.digest,
        "run": draft.side(implementation),
    }
    draft.add_task(task, convention)


def _claimed_mode(run: Manifest) -> str:
    mode = claimed.baseline_of(run.spec)
    return mode if mode and mode in BASELINES else EAGER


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


def _not_rerunnable(run: Manifest) -> BadInput:
    return BadInput(
        f"The runner cannot rerun {run.digest}: it needs a problem in KernelBench's convention, "
        "a bench file, or a definition and a solution that a sweep takes, with pinned source. "
        "You can still "
        "report a result with `registry note`."
    )


def problem_code(view: View, operation: Manifest, folder: Path | None) -> SourceFile:
    reference = operation.spec["reference"]["artifact"]
    name = unquote(reference["uri"].rpartition("/")[2]) or "problem.py"
    return _source(view, reference["digest"], reference["uri"], name, folder)


def _source(view: View, digest: str, uri: str, name: str, folder: Path | None) -> SourceFile:
    if view.records.is_withheld(digest):
        raise BadInput(f"The source {digest} is withheld, so it is not run.")
    return SourceFile(name, view.records.artifact(digest) or sources.find(digest, uri, folder))


def stored_tensor(view: View, digest: str) -> bytes:
    if (data := view.records.artifact(digest)) is None:
        raise BadInput(
            f"Its input {digest} is not stored here. Report a result with `registry note`."
        )
    return data


def _baseline_of(view: View, run: Manifest, in_a_study: str | None) -> Manifest | None:
    """The problem's own implementation that the candidate's speed-up is over, if it has one."""
    speed_up = signatures.evidence(view, run).speed_up
    baseline = speed_up.baseline if speed_up else in_a_study
    if not baseline or signatures.why_fallen(view, baseline):
        return None
    implementation = view.manifest(view.records.spec(baseline, Kind.RUN)["implementationDigest"])
    is_own_code = implementation and implementation.spec["callable"].get("interface") in BASELINES
    workload = view.records.spec(run.spec["workloadDigest"], Kind.WORKLOAD_CASE)
    operation = view.manifest(workload["operationSpecDigest"])
    return implementation if is_own_code and convention_of(implementation, operation) else None
