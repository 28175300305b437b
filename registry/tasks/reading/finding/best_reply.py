"""What `best` gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from registry.rules.records.completeness import Caution
from registry.tasks.reading import found_replies
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.finding.nearest import Neighbour
from registry.tasks.reading.finding.winners import Answer
from registry.tasks.reading.lists.leaderboards import Board
from registry.tasks.reading.lists.listing import Page
from registry.tasks.reading.parts_json import cautions_json


@dataclass(frozen=True)
class Choice:
    digest: str
    title: str
    runs: int
    query: str

    def to_json(self) -> found_replies.ChoiceJson:
        return {"digest": self.digest, "title": self.title, "runs": self.runs, "query": self.query}


@dataclass(frozen=True)
class Best:
    reading: Reading
    message: str
    answers: Page[Answer] = field(default_factory=lambda: Page([], 0, None))
    nearest: Sequence[tuple[Neighbour, Answer]] = ()
    operations: Sequence[Choice] = ()
    others: Sequence[Choice] = ()
    emptied_by: str | None = None
    boards: Sequence[Board] = ()
    cautions: Sequence[Caution] = ()

    @property
    def offered(self) -> list[Choice]:
        """What the user may choose to ask for next."""
        return [*(() if self.answers.items else self.operations), *self.others]

    def to_json(self) -> found_replies.BestJson:
        return {
            "reading": self.reading.to_json(),
            "message": self.message,
            **self.answers.head(),
            "answers": [answer.to_json() for answer in self.answers.items],
            "nearest": [_nearest_json(*pair) for pair in self.nearest],
            "operations": [choice.to_json() for choice in self.operations],
            "otherOperations": [choice.to_json() for choice in self.others],
            "emptiedBy": self.emptied_by,
            "leaderboards": [board.to_json() for board in self.boards],
            "cautions": cautions_json(self.cautions),
        }


def _nearest_json(case: Neighbour, answer: Answer) -> found_replies.NearestJson:
    return {
        "side": case.side,
        "axis": case.axis,
        "size": case.size,
        "query": str(case.query),
        **answer.to_json(),
    }
