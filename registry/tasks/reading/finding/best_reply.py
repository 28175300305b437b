"""What `best` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from registry.format.replies import reply
from registry.rules.records.completeness import Caution
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.finding.nearest import Neighbour
from registry.tasks.reading.finding.winners import Answer
from registry.tasks.reading.lists.leaderboards import Board
from registry.tasks.reading.lists.listing import Page


@reply("digest title runs query")
@dataclass(frozen=True)
class Choice:
    """An operation, or a serving workload. `query` asks for it alone."""

    digest: str
    title: str
    runs: int
    query: str


@reply("side=case.side axis=case.axis size=case.size query **answer")
class Nearest(NamedTuple):
    """The answer for the closest size that was measured. `query` asks for it."""

    case: Neighbour
    answer: Answer

    @property
    def query(self) -> str:
        return str(self.case.query)


@reply(
    "reading message **answers answers=answers.items nearest operations otherOperations=others "
    "emptied_by leaderboards=boards cautions"
)
@dataclass(frozen=True)
class Best:
    """`total` counts the groups. Where `answers` is empty, `message` says why.

    `otherOperations` also match, beside the one that the query names. So may serving scenarios.
    """

    reading: Reading
    message: str
    answers: Page[Answer] = field(default_factory=lambda: Page([], 0, None))
    nearest: Sequence[Nearest] = ()
    operations: Sequence[Choice] = ()
    others: Sequence[Choice] = ()
    emptied_by: str | None = None
    boards: Sequence[Board] = ()
    cautions: Sequence[Caution] = ()

    @property
    def offered(self) -> list[Choice]:
        """What the user may choose to ask for next."""
        return [*(() if self.answers.items else self.operations), *self.others]
