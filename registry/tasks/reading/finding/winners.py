"""The best run of a group, with what someone needs in order to use it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from registry.adapters.index.conditions import Where, in_groups
from registry.format.paths import hex_of
from registry.format.replies import reply
from registry.rules.evidence.assessment import note_flags
from registry.rules.evidence.flags import Flag
from registry.rules.evidence.levels import Level
from registry.rules.evidence.work import Rates
from registry.rules.questions.cohorts import how_it_meets
from registry.rules.questions.query import Bound
from registry.rules.records.ranking import Group
from registry.rules.records.values import Value
from registry.tasks.reading.dossier import dossier
from registry.tasks.reading.lists import groups, listing
from registry.tasks.reading.lists.listing import Result
from registry.tasks.reading.lists.serving import ServingResult
from registry.tasks.reading.record.code import CodeOffer
from registry.tasks.reading.record.ranks import rankings
from registry.tasks.reading.view import View


@reply("digest title value rank evidence disputed")
@dataclass(frozen=True)
class Placed:
    digest: str
    title: str
    value: Value | None
    rank: int | None
    evidence: Level
    disputed: bool

    @classmethod
    def of(cls, run: Result | ServingResult) -> "Placed":
        if isinstance(run, Result):
            return cls(run.digest, run.title, run.value, run.rank, run.evidence, run.disputed)
        title = f"{run.title} · {run.system}"
        return cls(run.digest, title, run.value, run.rank, Level.REPORTED, disputed=False)

    @property
    def label(self) -> str:
        return self.evidence.label(disputed=self.disputed)


@reply(
    "**winner ranked comparisonKey=key workload card method runner_up fasterClaim=faster flags "
    "licence=code.licence code rerun_command speedOfLight=rates"
)
@dataclass(frozen=True)
class Answer:
    """The best run of one group that passes the filters. `ranked` counts the whole group.

    A verified run comes first, and a disputed one last. `fasterClaim` is one that this passed over.
    """

    winner: Placed
    runner_up: Placed | None
    ranked: int
    key: str
    path: str  # of the whole group, on the site
    workload: str
    card: str
    method: str
    flags: Sequence[Flag]
    faster: Placed | None = None  # the group's best, where its evidence is weaker
    code: CodeOffer | None = None
    rerun_command: str | None = None
    rates: Rates | None = None


def of_groups(
    view: View,
    keyed: dict[str, Group],
    where: Where,
    sides: Sequence[Where],
    *,
    verified_only: bool,
) -> list[Answer]:
    """A filter hides runs, and never changes a rank. A group with no ranked run gives nothing.

    With two `sides` to compare, the runner-up is the best of the side that did not win.
    """
    ranked = rankings(view, keyed.values())
    chosen = set(view.queries.digests(where.also(in_groups(keyed.values()))))
    members = [set(view.queries.digests(side.also(in_groups(keyed.values())))) for side in sides]
    answers = []
    for key, group in keyed.items():
        order, ranks = ranked[group].order, ranked[group].ranks
        if listed := [digest for digest in order if digest in chosen and digest in ranks]:
            own = next((side for side in members if listed[0] in side), set())
            others = [digest for digest in listed[1:] if digest not in own] or listed[1:]
            first_two = listing.results(view, [listed[0], *others[:1]])
            answer = _answer(view, key, first_two, verified_only)
            if (fastest := min(listed, key=ranks.__getitem__)) != listed[0]:
                answer = replace(answer, faster=Placed.of(listing.results(view, [fastest])[0]))
            answers.append(answer)
    return answers


def of_cohort(runs: list[ServingResult], bounds: list[Bound]) -> Answer:
    """The answer for a cohort, whose ranked runs come best first."""
    first = runs[0]
    declared = [
        Flag("bound_declared", f"{bound} is what its workload requires. It was not measured.")
        for bound in bounds
        if how_it_meets(bound, first.run.spec, first.workload) == "declared"
    ]
    return Answer(
        winner=Placed.of(first),
        runner_up=Placed.of(runs[1]) if runs[1:] else None,
        ranked=first.ranked,
        key=first.cohort or "",
        path=first.table.path,
        workload=first.scenario,
        card=first.accelerators,
        method=first.method,
        flags=declared,
    )


def _answer(view: View, key: str, first_two: list[Result], verified_only: bool) -> Answer:
    first = first_two[0]
    record = dossier(view, first.digest)
    facts = record.run
    assert facts
    group, notes = facts.group, [note.spec for note in record.notes]
    flags = [*facts.flags, *note_flags(notes, verified_only=verified_only)]
    return Answer(
        winner=Placed.of(first),
        runner_up=Placed.of(first_two[1]) if first_two[1:] else None,
        ranked=facts.ranked,
        key=key,
        path=f"/groups/{hex_of(group.workload)}/{hex_of(key)}",
        workload=first.workload,
        card=first.card,
        method=groups.method_of(view, group),
        flags=flags,
        code=record.code,
        rerun_command=facts.rerun_command,
        rates=facts.rates,
    )
