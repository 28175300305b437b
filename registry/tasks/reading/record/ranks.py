"""Each comparison group's order and ranks, worked out once for one state of the registry."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from registry.adapters.index.answers import IndexedRun
from registry.adapters.index.conditions import RUNS, in_groups
from registry.rules.records.ranking import Entrant, Group, dense_ranks
from registry.rules.records.values import direction_of
from registry.runner.contract.status import RunStatus
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View

_MAX_KEPT = 20_000  # groups; past this a server starts again, so that its memory stays level


@dataclass(frozen=True)
class Ranking:
    order: list[str]  # all that are not withheld: the ranked first, by precedence and then value
    ranks: dict[str, int]
    entrants: list[Entrant]


def ranking(view: View, group: Group) -> Ranking:
    return rankings(view, [group])[group]


def rankings(view: View, groups: Iterable[Group]) -> dict[Group, Ranking]:
    """Those that are not known yet cost one query in all."""
    kept: dict[Group, Ranking] = view.remembered("rankings", dict)
    by_group = {group: kept.get(group) for group in groups}
    new: dict[Group, Ranking] = {}
    if missing := [group for group, known in by_group.items() if known is None]:
        members = defaultdict(list)
        for run in view.queries.runs(RUNS.also(in_groups(missing))):
            if not view.records.is_withheld(run.digest):
                members[run.group].append(run)
        new = {group: _rank(view, group, members[group]) for group in missing}
        if len(kept) > _MAX_KEPT:
            kept.clear()
        kept |= new
    return {group: known or new[group] for group, known in by_group.items()}


def _rank(view: View, group: Group, members: list[IndexedRun]) -> Ranking:
    direction = direction_of(group.metric)
    sign = direction.value if direction else 1
    assessed = {run.digest: assessing.for_ordering(view, run) for run in members}
    entrants = [
        Entrant(run.digest, sign * run.number, run.interval, source_native=bool(run.source))
        for run in members
        if run.status == RunStatus.PASSED
        and run.number is not None
        and not assessed[run.digest].unranked
    ]
    ranks = dense_ranks(entrants)

    def place(run: IndexedRun) -> tuple[object, ...]:
        precedence = assessed[run.digest].precedence
        return run.digest not in ranks, precedence, sign * (run.number or 0), run.digest

    members.sort(key=place)
    return Ranking([run.digest for run in members], ranks, entrants)
