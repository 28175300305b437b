"""The JSON of the answers to a query. As in replies.py, a field is never changed or removed."""

from typing import Literal

from typing_extensions import TypedDict

from registry.rules.evidence.levels import Level
from registry.rules.evidence.verdict import Verdict
from registry.tasks.reading.replies import (
    BriefJson,
    CautionJson,
    CodeJson,
    Digest,
    Fields,
    FlagJson,
    PageJson,
    ResultJson,
    RunsJson,
    ServingResultJson,
    ValueJson,
)


class ReadingJson(TypedDict):
    """How the query was read. `ignored` has each part that was not used, with the reason."""

    text: str
    words: list[str]
    operation: str | None
    dtypes: list[str]
    shapes: list[list[int]]
    axes: dict[str, int]
    bounds: list[str]
    filters: dict[str, str]
    ignored: list[str]


class ServingRunsJson(PageJson):
    runs: list[ServingResultJson]


class ServingSearchJson(ServingRunsJson):
    reading: ReadingJson


class SearchJson(RunsJson):
    records: list[BriefJson]
    cautions: list[CautionJson]
    reading: ReadingJson
    serving: ServingRunsJson


class RunnerUpJson(TypedDict):
    digest: Digest
    title: str
    value: ValueJson | None
    rank: int | None
    evidence: Level
    disputed: bool


class AnswerJson(RunnerUpJson):
    """The best run of one group that passes the filters. `ranked` counts the whole group.

    A verified run comes first, and a disputed one last. `fasterClaim` is one that this passed over.
    """

    ranked: int
    comparisonKey: Digest
    workload: str
    card: str
    method: str
    runnerUp: RunnerUpJson | None
    fasterClaim: RunnerUpJson | None
    flags: list[FlagJson]
    licence: str | None
    code: CodeJson | None
    rerunCommand: str | None


class NearestJson(AnswerJson):
    """For the closest size that was measured. `query` asks for it."""

    side: Literal["below", "above"]
    axis: str
    size: int
    query: str


class ChoiceJson(TypedDict):
    """An operation, or a serving workload. `query` asks for it alone."""

    digest: Digest
    title: str
    runs: int
    query: str


class BoardNameJson(TypedDict):
    workload: Digest
    title: str
    card: str
    baseline: str
    backward: bool
    path: str


class SignedByJson(TypedDict):
    signer: Fields
    role: str


class SignedVerdictJson(SignedByJson):
    verdict: Verdict


class BoardEntryJson(ResultJson):
    """`evidence` is of its time. `speedUpEvidence` and `verdicts` are of its speed-up."""

    speedUp: float
    lowest: float
    highest: float
    speedUpEvidence: Level
    speedUpDisputed: bool
    signers: list[SignedByJson]
    timingProfile: str | None
    author: str | None
    flags: list[str]
    verdicts: list[SignedVerdictJson]


class BoardJson(BoardNameJson, PageJson):
    entries: list[BoardEntryJson]
    caveat: str


class BoardsJson(PageJson):
    leaderboards: list[BoardNameJson]


class BestJson(PageJson):
    """`total` counts the groups. Where `answers` is empty, `message` says why.

    `otherOperations` also match, beside the one that the query names. So may serving scenarios.
    """

    reading: ReadingJson
    message: str
    answers: list[AnswerJson]
    nearest: list[NearestJson]
    operations: list[ChoiceJson]
    otherOperations: list[ChoiceJson]
    emptiedBy: str | None
    leaderboards: list[BoardJson]
    cautions: list[CautionJson]


class SourceJson(CodeJson):
    """`files` has the text of each, by its path."""

    files: dict[str, str]
