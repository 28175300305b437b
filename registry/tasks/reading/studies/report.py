"""A study's metrics, with all that must stand beside them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from registry.format.errors import BadInput
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.rules.evidence.agreement import Agreement
from registry.rules.evidence.assessment import Grounds, is_strangers
from registry.rules.evidence.flags import puts_in_doubt
from registry.rules.evidence.metrics import POLICY, Metrics
from registry.rules.records import completeness
from registry.rules.records.completeness import Caution
from registry.rules.records.references import authors_of, dig
from registry.rules.records.standing import Standing
from registry.rules.records.trust import Signer
from registry.rules.sources.kernelbench.names import suite_problem
from registry.runner.contract import cards
from registry.tasks.conventions import rerun_command
from registry.tasks.reading.record import signatures
from registry.tasks.reading.record.lookalikes import study_name
from registry.tasks.reading.studies.entries import StudyEntry, entry_of
from registry.tasks.reading.studies.reruns import EntryRerun
from registry.tasks.reading.view import View

MIXED_CARDS = "mixed_cards"
MAX_SIDE_BY_SIDE = 8
_OUR_METHOD = (
    "A rerun here times the kernel and its baseline in turn, with a cold L2 cache, and checks it "
    "with a tight tolerance on varied inputs. So a difference may come from the method."
)
_MAX_KEPT = 50  # reports; past this a server starts again, so that its memory stays level


@reply("**published geomeanWithoutFlagged=unflagged.geomean now")
@dataclass(frozen=True)
class Part:
    """The whole of a study, or one group of it, as published.

    `now` is there once an entry has been corrected or disputed.
    """

    group: str | None
    entries: list[StudyEntry]
    best_of: int | None  # samples that each run was chosen from

    @cached_property
    def published(self) -> Metrics:
        return Metrics.of({entry.label: entry.published for entry in self.entries})

    @cached_property
    def now(self) -> Metrics | None:
        """None while every entry stands as it was published."""
        if not any(entry.setback for entry in self.entries):
            return None
        return Metrics.of({entry.label: entry.now for entry in self.entries})

    @cached_property
    def unflagged(self) -> Metrics:
        sound = (entry for entry in self.entries if not any(map(puts_in_doubt, entry.flags)))
        return Metrics.of({entry.label: entry.published for entry in sound})

    @property
    def samples(self) -> list[StudyEntry]:
        return [sample for entry in self.entries for sample in entry.samples]

    @property
    def sample_counts(self) -> list[int]:
        """How many each entry with a run has, if the study keeps them."""
        return [len(e.samples) + e.published.without_a_run for e in self.entries if e.samples]

    def grounds(self, *, of_speed: bool, of_every_sample: bool = False) -> Grounds:
        """The grounds of the entries' speed-ups, or only of their runs.

        A failure decides a figure too. A figure over samples rests on no choice among them,
        unless some entry has fewer than the others.
        """
        grounds = Grounds.of_all(
            [
                (of_speed and entry.grounds) or entry.assessed.grounds
                for entry in (*self.entries, *(self.samples if of_every_sample else ()))
                if entry.assessed
            ]
        )
        has_them_all = of_every_sample and set(self.sample_counts) == {self.best_of}
        return replace(
            grounds,
            best_of=None if has_them_all else self.best_of,
            is_partial=of_speed and bool(self.published.partial),
        )


@reply("**whole policy groups")
@dataclass(frozen=True)
class Figures:
    whole: Part
    groups: dict[str, Part]
    policy: str = POLICY


@reply("signer=signer.as_named role entries")
class EntriesSigned(NamedTuple):
    signer: Signer
    role: str
    entries: int


@reply("digest text labels")
class Audit(NamedTuple):
    digest: str
    text: str
    labels: list[str]  # of the entries that it bears on


@reply(
    "label=entry.label run=rerun.run agreement=rerun.agreement reason=rerun.reason "
    "claimedStatus=entry.status status=rerun.status claimedValue=entry.value value=rerun.value "
    "verdict=rerun.time.verdict speedUpVerdict=rerun.speed_up"
)
class RerunOfEntry(NamedTuple):
    entry: StudyEntry
    rerun: EntryRerun


@reply(
    "signer=signer.as_named operator independent=is_independent claimed observed entries=reruns "
    "not_rerun"
)
@dataclass(frozen=True)
class SignersReruns:
    """One signer's reruns of a study. Of several of one entry, the gravest counts."""

    signer: Signer
    operator: str | None
    reruns: list[RerunOfEntry]
    not_rerun: list[str]  # labels of the entries that have a run
    # Both are over the entries that were rerun; with those that have no kernel, if all were.
    claimed: Metrics
    observed: Metrics

    @property
    def is_independent(self) -> bool:
        return all(rerun.is_independent for _, rerun in self.reruns)

    @property
    def role(self) -> str:
        role = f"operator {self.operator}" if self.operator else "community"
        return role if self.is_independent else f"{role}, rerunning their own result"

    def count(self, agreement: Agreement) -> int:
        return sum(rerun.agreement is agreement for _, rerun in self.reruns)


@reply(
    "digest title standing=standing.state author cards observed=dates signers unsigned **figures "
    "selection coverage evidence flags=flagged audits operations baselines not_timed_together "
    "claimed_ratios method cautions results=entries reruns"
)
@dataclass(frozen=True)
class StudyReport:
    manifest: Manifest
    name: str  # its title, told apart from any other study's
    standing: Standing
    whole: Part
    groups: dict[str, Part]
    coverage: list[str]
    operations: int  # different ones among its workloads
    cautions: list[Caution]
    own_audits: list[Audit]  # about the study itself

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @property
    def title(self) -> str:
        return str(self.manifest.spec["title"])

    @property
    def author(self) -> str | None:
        return authors_of(self.manifest) or None

    @property
    def figures(self) -> Figures:
        return Figures(self.whole, self.groups)

    @property
    def selection(self) -> Json | None:
        return self.manifest.spec.get("selection")

    @property
    def cards(self) -> list[str]:
        return cards_of(self.entries)

    @property
    def dates(self) -> list[str]:
        """The first and the last day on which its runs were observed; one, if they are the same."""
        days = sorted({entry.observed_at[:10] for entry in self.entries if entry.observed_at})
        return days[:1] + days[1:][-1:]

    @cached_property
    def signers(self) -> list[EntriesSigned]:
        """Each signer with its role, and the number of entries that it signed.

        Operators come first.
        """
        signed = Counter(
            one
            for entry in self.entries
            if entry.assessed
            for one in {
                (not s.operator, s.attestation.signer, s.role) for s in entry.assessed.signers
            }
        )
        ordered = sorted(signed, key=lambda one: (one[0], -signed[one], one[1].id))
        return [EntriesSigned(one[1], one[2], signed[one]) for one in ordered]

    @property
    def rerun_command(self) -> str:
        return rerun_command(self.digest, next(iter(self.cards), ""))

    @property
    def entries(self) -> list[StudyEntry]:
        return self.whole.entries

    @cached_property
    def by_label(self) -> dict[str, StudyEntry]:
        return {entry.label: entry for entry in self.entries}

    @cached_property
    def set_back(self) -> dict[str, list[StudyEntry]]:
        """The entries that no longer stand as published, by what became of them."""
        by_signer = defaultdict(list)
        for entry in self.entries:
            if entry.setback:
                by_signer[entry.setback.state].append(entry)
        return dict(by_signer)

    @property
    def evidence(self) -> dict[str, int]:
        return dict(Counter(str(entry.evidence) for entry in self.entries if entry.evidence))

    @property
    def flagged(self) -> dict[str, list[str]]:
        """Labels, by flag."""
        codes = sorted({code for entry in self.entries for code in entry.flags})
        return {code: [e.label for e in self.entries if code in e.flags] for code in codes}

    @property
    def audits(self) -> list[Audit]:
        """Those that single out a few entries come first."""
        audits: dict[str, Audit] = {}
        for entry in self.entries:
            for note in entry.audits:
                new = Audit(note.digest, note.spec["text"], labels=[])
                audits.setdefault(note.digest, new).labels.append(entry.label)
        return [*self.own_audits, *sorted(audits.values(), key=lambda audit: len(audit.labels))]

    @property
    def baselines(self) -> dict[str, int]:
        """How many speed-ups are over each sort of baseline."""
        return dict(Counter(str(e.baseline_is) for e in self.entries if e.published.speed_up))

    @property
    def unsigned(self) -> int:
        """How many entries rest on a run that nobody signed."""
        return sum(bool(entry.grounds and entry.grounds.is_unsigned) for entry in self.entries)

    @property
    def not_timed_together(self) -> int:
        return sum(
            bool(e.published.speed_up) and not (e.timed_together or e.is_claimed)
            for e in self.entries
        )

    @property
    def claimed_ratios(self) -> int:
        return sum(entry.is_claimed for entry in self.entries)

    @property
    def method(self) -> str | None:
        """For a study from a table: how its method stands to ours."""
        stated = sorted({entry.method for entry in self.entries if entry.method is not None})
        if not stated:
            return None
        theirs = f"The source's method, as its importer states it: “{' '.join(stated)}”"
        unknown = "How the source timed and checked is unknown."
        return f"{theirs if any(stated) else unknown} {_OUR_METHOD}"

    @cached_property
    def reruns(self) -> list[SignersReruns]:
        """Operators first."""
        by_signer: dict[str, dict[str, EntryRerun]] = defaultdict(dict)
        for entry in self.entries:
            for rerun in sorted(entry.reruns, key=lambda one: one.agreement.place):
                by_signer[f"{rerun.signer.id} {rerun.operator}"].setdefault(entry.label, rerun)
        summaries = (self._signers_reruns(by_signer[name]) for name in sorted(by_signer))
        return sorted(summaries, key=lambda one: not one.operator)

    def _signers_reruns(self, by_label: dict[str, EntryRerun]) -> SignersReruns:
        first = next(iter(by_label.values()))
        not_rerun = [e.label for e in self.entries if e.run and e.label not in by_label]
        covered = [e for e in self.entries if e.label in by_label or not not_rerun]
        observed = {e.label: by_label[e.label].score if e.run else e.published for e in covered}
        return SignersReruns(
            signer=first.signer,
            operator=first.operator,
            reruns=[RerunOfEntry(self.by_label[label], rerun) for label, rerun in by_label.items()],
            not_rerun=not_rerun,
            claimed=Metrics.of({entry.label: entry.published for entry in covered}),
            observed=Metrics.of(observed),
        )


def cards_of(entries: Iterable[StudyEntry]) -> list[str]:
    """One name for each card, however it is spelled."""
    spelled = {one.card for entry in entries for one in (entry, *entry.samples) if one.card}
    named: dict[object, str] = {}
    for name in sorted(spelled):
        named.setdefault(cards.identity(name), name)
    return list(named.values())


def cautions_of(studies: Sequence[StudyReport]) -> list[Caution]:
    """The cautions for several studies that are set side by side."""
    cautions = [caution for study in studies for caution in study.cautions]
    every = cards_of(entry for study in studies for entry in study.entries)
    if any(0 < len(study.cards) < len(every) for study in studies):
        message = f"These studies ran on different cards: {'; '.join(every)}."
        cautions.append(Caution(MIXED_CARDS, message))
    return cautions


def study_named(view: View, name: str) -> Manifest:
    digest = view.resolve(name)
    if (study := view.records.find(digest, Kind.STUDY)) is None:
        what = "withheld" if view.records.is_withheld(digest) else f"a {view.shelf_of(digest)}"
        raise BadInput(f"{digest} is {what}. Give a Study's digest; `registry study` makes one.")
    return study


def reports(view: View, names: list[str]) -> list[StudyReport]:
    if not 1 <= len(names) <= MAX_SIDE_BY_SIDE:
        raise BadInput(f"Give from 1 to {MAX_SIDE_BY_SIDE} studies.")
    studies = {study.digest: study for study in (study_named(view, name) for name in names)}
    return [report(view, study) for study in studies.values()]


def report(view: View, study: Manifest) -> StudyReport:
    kept: dict[str, StudyReport] = view.remembered("reports", dict)
    if (made := kept.get(study.digest)) is None:
        if len(kept) > _MAX_KEPT:
            kept.clear()
        made = kept[study.digest] = _report(view, study)
    return made


def _report(view: View, study: Manifest) -> StudyReport:
    named, best_of = "useNamedBaselines" in study.spec, dig(study.spec, "selection", "samples")
    entries = [entry_of(view, given, use_named_baseline=named) for given in study.spec["entries"]]
    groups = defaultdict(list)
    for entry in entries:
        if entry.group:
            groups[entry.group].append(entry)
    runs = [digest for entry in entries for digest in (entry.run, entry.baseline) if digest]
    damage = completeness.damaged({*view.damage, *signatures.unsound(view, *runs)})
    own = view.records.corrections.standing(study.digest)
    fallen = [] if own.current else [Caution(own.state, f"This study was {own}: {own.reason}")]
    on = cards_of(entries)
    mixed = Caution(MIXED_CARDS, f"Its metrics mix runs on {len(on)} cards: {'; '.join(on)}.")
    return StudyReport(
        manifest=study,
        name=study_name(view, study.digest, study.spec["title"]),
        standing=own,
        whole=Part(None, entries, best_of),
        groups={name: Part(name, members, best_of) for name, members in groups.items()},
        coverage=_coverage(view, entries),
        operations=len({_operation_of(view, entry) or entry.label for entry in entries}),
        cautions=[*fallen, *([mixed] if on[1:] else []), *view.shortcomings, *damage],
        own_audits=[
            Audit(note.digest, note.spec["text"], labels=[])
            for note in view.queries.notes_about(study.digest)
            if view.stands(note.digest) and not is_strangers(note.spec)
        ],
    )


def _operation_of(view: View, entry: StudyEntry) -> str | None:
    return view.records.spec(entry.workload, *WORKLOADS).get("operationSpecDigest")


def _coverage(view: View, entries: Iterable[StudyEntry]) -> list[str]:
    suites: dict[tuple[str, int], dict[int, bool]] = defaultdict(dict)
    for entry in entries:
        operation = _operation_of(view, entry)
        uri = dig(view.records.spec(operation, Kind.OPERATION), "reference", "artifact", "uri")
        if problem := suite_problem(uri or ""):
            suites[problem.suite, problem.size][problem.number] = entry.run is not None
    return [
        f"{len(has_kernel)} of the {size} problems of {suite}"
        + ("" if all(has_kernel.values()) else f", {sum(has_kernel.values())} with a kernel")
        for (suite, size), has_kernel in sorted(suites.items())
    ]
