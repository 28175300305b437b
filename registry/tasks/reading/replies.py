"""The JSON of each reply. The OpenAPI description is made from these types.

Programs rely on the names: a field may be added, and never changed or removed.
"""

from typing import Annotated, Any

from typing_extensions import TypeAliasType, TypedDict

from registry.rules.evidence.levels import Level
from registry.rules.evidence.verdict import Verdict
from registry.rules.records.standing import State


class _IsADigest:
    """Gives its pattern to pydantic, which only the OpenAPI description imports."""

    def __get_pydantic_json_schema__(self, schema: object, handler: Any) -> Any:
        return handler(schema) | {"pattern": "^sha256:[0-9a-f]{64}$"}


Digest = Annotated[str, _IsADigest()]
Fields = dict[str, Any]


class ManifestJson(TypedDict):
    apiVersion: str
    kind: str
    metadata: Fields
    spec: Fields


class ValueJson(TypedDict):
    text: str
    number: float
    unit: str
    metric: str
    statistic: str
    samples: int | None
    interval: list[int] | None


class CautionJson(TypedDict):
    """A warning that goes with an answer."""

    code: str
    message: str


class FlagJson(TypedDict):
    code: str
    explanation: str


class SpeedUpJson(TypedDict):
    baseline: Digest
    factor: float
    lowest: float
    highest: float
    signer: Fields
    controlled: bool


class AttestationJson(TypedDict):
    attestation: Digest
    run: Digest
    original: Digest | None
    baseline: Digest | None
    job: Digest
    signer: Fields
    transparencyLog: bool


class SignatureJson(AttestationJson):
    controlled: bool
    operator: str | None
    revoked: bool
    status: str
    observedAt: str
    value: ValueJson | None
    speedUp: SpeedUpJson | None


class SpeedUpVerdictJson(TypedDict):
    verdict: Verdict
    claimed: float
    observed: float
    ratio: float
    reason: str
    policy: str


class ReproductionJson(SignatureJson):
    verdict: Verdict
    ratio: float | None
    reason: str
    softwareDifferences: list[str]
    otherSoftware: bool
    independent: bool
    policy: str
    speedUpVerdict: SpeedUpVerdictJson | None


class PublishedJson(TypedDict):
    digest: Digest
    source: Fields
    published: str
    license: str | None
    attribution: str | None
    project: str
    upstreamId: str | None


class BriefJson(TypedDict):
    digest: Digest
    kind: str
    title: str
    standing: State


class CodeJson(TypedDict):
    """`pin` is its digest. It is available if it is stored here, or has an address of its own."""

    available: bool
    pin: Digest | None
    fileName: str
    stored: bool
    address: str | None
    licence: str | None
    command: str | None


class ServingResultJson(TypedDict):
    """A serving run as one row of a table. Its rank is within its cohort."""

    digest: Digest
    title: str
    scenario: str
    system: str
    stack: str
    accelerator: str
    acceleratorCount: int
    method: str
    value: ValueJson | None
    standing: State
    cohortKey: Digest | None
    rank: int | None
    ranked: int
    unranked: str | None


class RecordJson(TypedDict):
    digest: Digest
    kind: str | None
    title: str
    permalink: str
    commit: str | None
    standing: State
    supersededBy: Digest | None
    currentReplacement: Digest | None
    cautions: list[CautionJson]
    corrections: list[Fields]
    notes: list[Fields]
    noteCount: int
    publications: list[PublishedJson]
    studies: list[BriefJson]
    code: CodeJson | None
    serving: ServingResultJson | None
    value: ValueJson | None


class ByHandJson(TypedDict):
    """How to repeat a timing with its source's own script."""

    script: str | None
    commands: list[str]
    advice: str


class OperatorFailureJson(TypedDict):
    """A run of the same code that a controlled operator signed, and that did not pass."""

    run: Digest
    status: str
    operator: str
    card: str
    whyItDoesNotCount: str | None


class RunDossierJson(RecordJson):
    """A manifest is null where it is withheld."""

    run: ManifestJson | None
    protocol: ManifestJson | None
    environment: ManifestJson | None
    workload: ManifestJson | None
    implementation: ManifestJson | None
    operation: ManifestJson | None
    comparisonKey: Digest | None
    rank: int | None
    ranked: int
    unranked: str | None
    timingProfile: str | None
    evidence: Level
    disputed: bool
    dispute: str | None
    operatorFailures: list[OperatorFailureJson]
    lastObserved: str
    observedRecently: bool
    speedUp: SpeedUpJson | None
    speedUpDisputed: bool
    speedUpEvidence: Level | None
    signatures: list[SignatureJson]
    reproductions: list[ReproductionJson]
    rerunOf: list[ReproductionJson]
    flags: list[FlagJson]
    rerunCommand: str | None
    rerunByHand: ByHandJson | None
    caveat: str


class AttestationDossierJson(RecordJson):
    attestation: AttestationJson
    caveat: str


class OtherDossierJson(RecordJson):
    manifest: ManifestJson | None


class MetricsJson(TypedDict):
    """Shares are from 0 to 1, and `fast` is by p. `unavailable` says why a metric is null.

    `partial` says why the speed metrics are over only some of the entries that passed.
    """

    entries: int
    correct: float | None
    geomean: float | None
    fast: dict[str, float | None]
    unavailable: str | None
    partial: str | None


class PartJson(MetricsJson):
    """As published. `now` is there once an entry has been corrected or disputed."""

    geomeanWithoutFlagged: float | None
    now: MetricsJson | None


class StudyJson(PartJson):
    policy: str
    groups: dict[str, PartJson]


class StudyDossierJson(OtherDossierJson):
    study: StudyJson


DossierJson = TypeAliasType(
    "DossierJson", RunDossierJson | AttestationDossierJson | StudyDossierJson | OtherDossierJson
)


class PageJson(TypedDict):
    """Give `next` as `after` for the page that follows."""

    total: int
    next: str | None


class RecordsJson(PageJson):
    records: list[BriefJson]


class ResultJson(TypedDict):
    """A run as one row of a table."""

    digest: Digest
    title: str
    implementation: str
    workload: str
    card: str
    status: str
    standing: State
    value: ValueJson | None
    rank: int | None
    unranked: str | None
    evidence: Level
    disputed: bool
    observedAt: str
    comparisonKey: Digest | None
    rerunOf: Digest | None


class RunsJson(PageJson):
    runs: list[ResultJson]


class GroupJson(RunsJson):
    comparisonKey: Digest
    workload: Digest
    title: str
    method: str


class RecordEventJson(TypedDict):
    """A run that was the best so far. `gain` is a share of the record that it beat."""

    digest: Digest
    observedAt: str
    value: ValueJson | None
    gain: float | None


class WholeGroupJson(GroupJson):
    history: list[RecordEventJson]


class GroupsJson(PageJson):
    groups: list[GroupJson]


class ComparisonJson(TypedDict):
    comparable: bool
    differences: list[str]
    winners: list[Digest]
    conclusion: str
    againstTheFirst: list[str]
    runs: list[DossierJson]


class StatusJson(TypedDict):
    name: str
    commit: str | None
    records: dict[str, int]
    evidence: dict[str, int]


class NamedJson(TypedDict):
    slug: str
    name: str
    runs: int


class CardsJson(PageJson):
    cards: list[NamedJson]


class SourcesJson(PageJson):
    sources: list[NamedJson]


class SignerJson(TypedDict):
    signer: Fields
    operator: str | None
    state: str
    attestations: int
    id: str


class SignersJson(PageJson):
    signers: list[SignerJson]


class SignedRecordsJson(SignerJson, RecordsJson):
    pass


class WantedRunJson(ResultJson):
    reason: str
    command: str


class WantedJson(PageJson):
    runs: list[WantedRunJson]


class NewsJson(TypedDict):
    digest: Digest
    title: str
    summary: str
    when: str


class RecentJson(TypedDict):
    entries: list[NewsJson]
