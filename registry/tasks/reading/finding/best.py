"""From a question to its groups. The card and the filters apply before anything is chosen."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from registry.adapters.index.answers import OperationCounts
from registry.adapters.index.conditions import Where, measured_with, terms
from registry.format.errors import BadInput
from registry.format.paths import short
from registry.format.text import count, natural
from registry.rules.evidence.assessment import asks_for_verified
from registry.rules.evidence.levels import Level
from registry.rules.questions.query import Query
from registry.rules.records.completeness import damaged
from registry.rules.records.ranking import Group
from registry.tasks.reading.finding import meanings, nearest, winners
from registry.tasks.reading.finding.best_reply import Best, Choice, Nearest
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.finding.meanings import Meaning
from registry.tasks.reading.finding.nearest import Neighbour
from registry.tasks.reading.finding.understanding import BACKWARD, understood
from registry.tasks.reading.finding.winners import Answer
from registry.tasks.reading.lists import filters as filtering
from registry.tasks.reading.lists import groups, leaderboards, listing, serving
from registry.tasks.reading.lists.filters import Filters, Part, all_of
from registry.tasks.reading.lists.serving import ServingResult
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View

ANSWERS_A_PAGE = 10
_MAX_CHOICES, _MAX_NEAREST, _MAX_BOARDS, _BOARD_ENTRIES = 50, 3, 3, 5


def best(
    view: View, text: str, filters: Filters, after: str | None, limit: int = ANSWERS_A_PAGE
) -> Best:
    query = understood(view, text)
    if not str(query) and not filters.given:
        raise BadInput(" ".join([*query.ignored, "Ask for a kernel, such as `softmax on h100`."]))
    answer = _Question(view, Reading(query, filters), after, limit).answer()
    return replace(answer, cautions=[*view.shortcomings, *damaged(view.damage)])


@dataclass(frozen=True)
class _Question:
    view: View
    reading: Reading
    after: str | None
    limit: int

    @cached_property
    def _compared(self) -> tuple[Query, list[Part]]:
        return meanings.rivals(self.view, self.reading.query)

    @property
    def query(self) -> Query:
        return self._compared[0]

    def answer(self) -> Best:
        view, query = self.view, self.query
        narrowing = filtering.parts_of(view, query, self.reading.filters)
        if sides := self._compared[1]:
            either = sides[0].condition | sides[1].condition
            narrowing.append(Part(" or the ".join(side.name for side in sides), either))
        sizes = list(filtering.size_parts(view, query))
        served = [
            run
            for run in serving.matching(view, self.reading.query, self.reading.filters)
            if run.rank
        ]
        # This check is quick, and saves a pass over the runs when nobody measured that size.
        is_measured = view.queries.has_any(all_of(sizes))
        possible = []
        for meaning in meanings.meanings(view, query):
            if not self._has_runs([*meaning.parts, *narrowing]):
                continue
            if is_measured and self._has_runs([*meaning.parts, *narrowing, *sizes]):
                runs = self._found(meaning, [*narrowing, *sizes])
                return self._with_scenarios(runs, served) if served else runs
            possible.append([*meaning.parts, *narrowing])
        if served:
            return self._serving(served)
        near = (self._nearest(self._forward(self._runs(parts))) for parts in possible)
        if closest := next(filter(None, near), None):
            return closest
        if not possible and (fewer := self._with_fewer_words(narrowing)):
            return replace(self, reading=replace(self.reading, query=fewer)).answer()
        return self._nothing([*next(iter(possible), [*self._words, *narrowing]), *sizes])

    def _found(self, meaning: Meaning, narrowing: list[Part]) -> Best:
        every = self._runs([*meaning.parts, *narrowing])
        counts = self._operations(where := self._forward(every))
        is_one = meaning.is_a_name or self.query.operation or counts.total == 1 or self._compared[1]
        answer = self._winners(where, counts) if is_one else self._offer(counts)
        if where != every:
            more = " Backward passes are left out: add “backward” for those."
            answer = replace(answer, message=answer.message + more)
        if meaning.is_a_name:
            return self._with_others(answer, narrowing, meaning.parts[0])
        if filtering.operations_called(self.view, self.query.name_keys):
            opening = "The operation of just that name has no such run, but others have its words."
            return replace(answer, message=f"{opening} {answer.message}")
        return answer

    def _forward(self, where: Where) -> Where:
        """Keeps to forward passes, unless the question asks for a backward one or has no other."""
        if {*BACKWARD, "full"} & set(self.query.words):
            return where
        backward = filtering.with_a_backward_pass(self.view)
        has_both = all(map(self.view.queries.has_any, map(where.also, (backward, ~backward))))
        return where.also(~backward) if has_both else where

    def _with_fewer_words(self, narrowing: list[Part]) -> Query | None:
        """If the words do fit an operation, only a whole name among them may stand in for it."""
        if self._compared[1] or self._unmet_for_serving():
            return None
        return meanings.with_fewer_words(
            self.view,
            self.query,
            lambda parts: self._has_runs([*parts, *narrowing]),
            only_names=self._has_runs(self._words) or self._fit_an_operation,
        )

    @property
    def _fit_an_operation(self) -> bool:
        words = " ".join(self.query.words)
        return bool(terms(words)) and filtering.names_an_operation(self.view, words)

    def _sides(self, where: Where) -> list[Where]:
        return [where.also(side.condition) for side in self._compared[1]]

    def _has_runs(self, parts: list[Part]) -> bool:
        return self.view.queries.has_any(self._runs(parts))

    def _runs(self, parts: list[Part]) -> Where:
        return all_of(parts).also(filtering.eligible(self.view))

    def _operations(self, where: Where) -> OperationCounts:
        """Those with a verified run come first, and then those with most runs."""
        queries = self.view.queries
        most = queries.runs_by_operation(where, _MAX_CHOICES)
        verified = queries.runs_named(assessing.verified_among(self.view, where))
        first: dict[str, int] = {}
        if operations := {run.operation for run in verified if run.operation}:
            of_those = where.also(measured_with("operation", operations))
            first = queries.runs_by_operation(of_those, _MAX_CHOICES).runs
        ordered = [*self._by_runs(first), *self._by_runs(most.runs)]
        return OperationCounts(most.total, dict(islice(dict(ordered).items(), _MAX_CHOICES)))

    def _by_runs(self, counts: dict[str, int]) -> list[tuple[str, int]]:
        titles = {digest: natural(listing.brief(self.view, digest).title) for digest in counts}
        return sorted(counts.items(), key=lambda item: (-item[1], titles[item[0]]))

    @cached_property
    def _levels(self) -> set[Level]:
        return filtering.levels_allowed(self.query, self.reading.filters)

    def _answers(self, keyed: dict[str, Group], where: Where) -> list[Answer]:
        only = asks_for_verified(self._levels)
        return winners.of_groups(self.view, keyed, where, self._sides(where), verified_only=only)

    @cached_property
    def _words(self) -> list[Part]:
        return meanings.in_names(self.view, self.query.words)

    def _winners(self, where: Where, counts: OperationCounts) -> Best:
        view = self.view
        keyed = groups.by_size(view, where)
        if sides := self._sides(where):
            with_both = set.intersection(*(set(view.queries.groups(side)) for side in sides))
            keyed = {key: group for key, group in keyed.items() if group in with_both} or keyed
        page = listing.cut(list(keyed), self.after, self.limit)
        answers = self._answers({key: keyed[key] for key in page.items}, where)
        if not answers and not page.next and not self.after:
            message = "Runs match, but none has a rank. `registry search` lists them, and says why."
            return Best(self.reading, message, emptied_by="rank")
        names = leaderboards.names(view, where)[:_MAX_BOARDS]
        return Best(
            self.reading,
            _one_or_many(page.total, "comparison group"),
            page.of(answers),
            operations=self._choices(counts),
            boards=[
                leaderboards.board(view, name, where, self._levels, None, _BOARD_ENTRIES)
                for name in names
            ],
        )

    def _with_others(self, answer: Best, parts: list[Part], name: Part) -> Best:
        """Adds the other operations with those words, so that one's name never hides them."""
        where = self._runs([*self._words, *parts]).also(~name.condition)
        if not (others := self._operations(where)).total:
            return answer
        more = f" The words are also in {count(others.total, 'other operation')}."
        verified = assessing.verified_among(self.view, where)
        if verified and not any(one.winner.evidence.is_verified for one in answer.answers.items):
            only = f"No answer here is verified. Those have {count(len(verified), 'verified run')}"
            more += f" {only}, and the first listed is one of them."
        return replace(answer, message=answer.message + more, others=self._choices(others))

    def _with_scenarios(self, answer: Best, served: list[ServingResult]) -> Best:
        scenarios = self._scenarios(served)
        message = (
            f"{answer.message} Serving runs match too, in {count(len(scenarios), 'scenario')}."
        )
        return replace(answer, message=message, others=[*answer.others, *scenarios[:_MAX_CHOICES]])

    def _scenarios(self, runs: list[ServingResult]) -> list[Choice]:
        by_table = defaultdict(list)
        for run in runs:
            by_table[run.table].append(run.digest)
        return [
            Choice(table.workload, table.title, len(digests), self._asking_for(digests[0]))
            for table, digests in by_table.items()
        ]

    def _offer(self, counts: OperationCounts, opening: str = "") -> Best:
        most = f", of which these are the first {_MAX_CHOICES}" * (counts.total > _MAX_CHOICES)
        message = f"{opening}{count(counts.total, 'operation')} match{most}. Choose one."
        return Best(self.reading, message, operations=self._choices(counts))

    def _choices(self, counts: OperationCounts) -> list[Choice]:
        return [
            Choice(digest, listing.brief(self.view, digest).title, runs, self._asking_for(digest))
            for digest, runs in counts.runs.items()
        ]

    def _asking_for(self, digest: str) -> str:
        return str(replace(self.reading.query, operation=short(digest)))

    def _nearest(self, of_any_size: Where) -> Best | None:
        view = self.view
        if self.query.bounds or not (self.query.axes or self.query.shapes):
            return None
        where = of_any_size.also(nearest.one_size_away(view, self.query))
        if (counts := self._operations(where)).total > 1:
            return self._offer(counts, "Nothing was measured at that size. With another size, ")
        cases_of_one = view.queries.sizes(of_any_size.also(measured_with("operation", counts.runs)))
        neighbours = nearest.along_one_axis(self.query, cases_of_one)
        parts = [
            *self._closest(of_any_size, nearest.outwards(neighbours, "below")),
            *self._closest(of_any_size, nearest.outwards(neighbours, "above")),
        ]
        message = "Nothing was measured at that size. These are the closest on each side."
        return Best(self.reading, message, nearest=parts) if parts else None

    def _closest(self, where: Where, sizes: Iterable[list[Neighbour]]) -> list[Nearest]:
        """Answers at the first of these sizes that has a ranked run."""
        for neighbours in sizes:
            cases = {one.workload: one for one in neighbours}
            at_size = where.also(measured_with("workload", cases))
            answers = (
                Nearest(cases[group.workload], answer)
                for key, group in groups.by_size(self.view, at_size).items()
                for answer in self._answers({key: group}, at_size)
            )
            if closest := list(islice(answers, _MAX_NEAREST)):
                return closest
        return []

    def _nothing(self, parts: list[Part]) -> Best:
        """Names the first part that leaves no run."""
        if unmet := self._unmet_for_serving():
            return Best(
                self.reading, f"Serving runs match, but none with {unmet}.", emptied_by=unmet
            )
        if not parts:
            return Best(self.reading, "No passed run here matches.")
        if self._fit_an_operation and not self._has_runs(self._words):
            name = f"name “{' '.join(self.query.words)}”"
            message = f"An operation here has the {name}, and it has no passed run."
            return Best(self.reading, message, emptied_by=name)
        earlier = parts[:-1]  # all the parts together are known to leave none
        for end in range(1, len(parts)):
            if not self._has_runs(parts[:end]):
                earlier = parts[: end - 1]
                break
        emptying = parts[len(earlier)].name
        message = f"No passed run here has the {emptying}."
        if earlier:
            runs = count(self.view.queries.count(self._runs(earlier)), "run")
            names = ", ".join(one.name for one in earlier)
            message = f"Of {runs} with the {names}, none has the {emptying}."
        return Best(self.reading, message, emptied_by=emptying)

    def _unmet_for_serving(self) -> str | None:
        """If the words or `op:` mean serving runs alone, the rest of the question."""
        view, query = self.view, self.query
        plain = Query(words=query.words, operation=query.operation)
        naming = [*self._words, *filtering.parts_of(view, plain, Filters())]
        if not query.bounds and (not naming or view.queries.has_any(all_of(naming))):
            return None
        if not any(run.rank for run in serving.matching(view, plain, Filters())):
            return None
        unbounded = serving.matching(view, replace(query, bounds=[]), self.reading.filters)
        rest = Reading(replace(query, words=[], operation=None), self.reading.filters)
        return ", ".join(map(str, query.bounds)) if unbounded and query.bounds else str(rest)

    def _serving(self, runs: list[ServingResult]) -> Best:
        by_cohort = defaultdict(list)
        for run in runs:
            by_cohort[run.cohort, run.value.key].append(run)
        choices = self._scenarios(runs)
        if len(choices) > 1 and not self.query.operation:
            message = f"{count(len(choices), 'serving scenario')} match. Choose one."
            return Best(self.reading, message, operations=choices[:_MAX_CHOICES])
        cohorts = {
            rows[0].digest: rows for rows in sorted(by_cohort.values(), key=len, reverse=True)
        }
        page = listing.cut(list(cohorts), self.after, self.limit)
        answers = [winners.of_cohort(cohorts[first], self.query.bounds) for first in page.items]
        message = _one_or_many(page.total, "cohort")
        return Best(self.reading, message, page.of(answers), operations=choices)


def _one_or_many(total: int, noun: str) -> str:
    if total == 1:
        return f"One {noun} matches."
    return f"{count(total, noun)} match. Each has its own winner, and they do not compare."
