"""Kernels for one problem and card, by their signed speed-up over one baseline mode.

Times from two machines do not compare, but each speed-up is over a baseline that was timed beside
it. That is as near as two people's results come to each other.
"""

from collections import defaultdict
from dataclasses import dataclass

from registry.adapters.index.conditions import RUNS, Where, measured_with
from registry.format.errors import NotFound
from registry.format.kinds import WORKLOADS, Kind
from registry.format.paths import hex_of
from registry.format.text import natural, slug
from registry.rules.conventions import MODES
from registry.rules.evidence import Evidence, Level, Signed, SpeedUp
from registry.rules.modes import BASELINES
from registry.rules.references import operation_of
from registry.rules.verdict import Verdict
from registry.tasks.reading import filters, found_replies, listing, overview, standing
from registry.tasks.reading.dossier import sizes_of
from registry.tasks.reading.listing import Page, Result
from registry.tasks.reading.view import View

CAVEAT = (
    "This is not a rank of times. Each speed-up is its signer's claim, over a baseline on the "
    "signer's own machine, where a slower baseline makes a larger speed-up."
)
_MODE_OF = {interface: mode for mode, interface in MODES.items() if interface in BASELINES}


@dataclass(frozen=True)
class BoardName:
    workload: str
    card: str
    mode: str
    title: str

    @property
    def baseline(self) -> str:
        return BASELINES[MODES[self.mode]]

    @property
    def cursor(self) -> str:
        return f"{hex_of(self.workload)[:16]}-{slug(self.card)}-{self.mode}"

    @property
    def path(self) -> str:
        return f"/leaderboards/{hex_of(self.workload)}/{slug(self.card)}/{self.mode}"

    def to_json(self) -> found_replies.BoardNameJson:
        return {
            "workload": self.workload,
            "title": self.title,
            "card": self.card,
            "baseline": self.mode,
            "path": self.path,
        }


@dataclass(frozen=True)
class Claim:
    """One speed-up of one run. A signer who says otherwise makes a claim of their own."""

    signatures: list[Signed]
    speed_up: SpeedUp
    evidence: Evidence  # of the run's time
    profile: str | None

    @property
    def verdicts(self) -> list[tuple[Verdict, Signed]]:
        """On this speed-up, and not on the time. An operator's come first."""
        reruns = self.evidence.reproductions if self.speed_up == self.evidence.speed_up else ()
        return [(r.speed_up_judgement.verdict, r.signed) for r in reruns if r.speed_up_judgement]

    @property
    def level(self) -> Level:
        """An operator who bore out only the time has not verified the speed-up."""
        confirming = (signed for verdict, signed in self.verdicts if verdict is Verdict.REPRODUCED)
        if operators := {signed.operator for signed in [*self.signatures, *confirming]} - {None}:
            return Level.REPLICATED if len(operators) > 1 else Level.VERIFIED
        return Level.REPORTED if self.evidence.level is Level.REPORTED else Level.REPRODUCIBLE

    @property
    def disputed(self) -> bool:
        return any(said is Verdict.DIFFERS and signed.operator for said, signed in self.verdicts)

    @property
    def run(self) -> str:
        return self.signatures[0].run.digest


@dataclass(frozen=True)
class Board:
    name: BoardName
    entries: Page[tuple[Result, Claim]]

    def to_json(self) -> found_replies.BoardJson:
        entries = [_entry_json(*entry) for entry in self.entries.items]
        return {**self.name.to_json(), **self.entries.head(), "entries": entries, "caveat": CAVEAT}


def names(view: View, where: Where = RUNS) -> list[BoardName]:
    return sorted(_claims(view, where), key=lambda name: (natural(name.title), name.cursor))


def page_of_names(view: View, after: str | None, limit: int) -> Page[BoardName]:
    every = {name.cursor: name for name in view.remembered("boards", lambda: names(view))}
    found = listing.cut(list(every), after, limit)
    return found.of([every[cursor] for cursor in found.items])


def named(view: View, workload: str, card: str, mode: str) -> BoardName:
    """`card` is a slug."""
    for name in names(view, RUNS.also(measured_with("workload", [workload]))):
        if (slug(name.card), name.mode) == (card, mode):
            return name
    raise NotFound("No signed speed-up here has that workload, card and baseline.")


def board(
    view: View, name: BoardName, where: Where, levels: set[Level], after: str | None, limit: int
) -> Board:
    """The largest speed-up first, but those that an operator disputes last."""
    claims = _claims(view, where.also(measured_with("workload", [name.workload]))).get(name, [])
    claims.sort(key=lambda claim: (claim.disputed, -claim.speed_up.exact, claim.run))
    keyed = {one.signatures[0].attestation.digest: one for one in claims if one.level in levels}
    found = listing.cut(list(keyed), after, limit)
    shown = [keyed[attestation] for attestation in found.items]
    results = {one.digest: one for one in listing.results(view, [claim.run for claim in shown])}
    return Board(name, found.of([(results[claim.run], claim) for claim in shown]))


def _claims(view: View, where: Where) -> dict[BoardName, list[Claim]]:
    boards: dict[BoardName, list[Claim]] = defaultdict(list)
    cards = overview.cards_by_slug(view)  # two spellings with one address share a board
    for digest, workload, card in view.queries.pairings(where.also(filters.eligible(view))):
        for claim in _claims_about(view, digest):
            if (interface := standing.interface_of(view, claim.speed_up.baseline)) in _MODE_OF:
                mode = _MODE_OF[interface]
                name = BoardName(workload, cards[slug(card)], mode, _title(view, workload))
                boards[name].append(claim)
    return boards


def _claims_about(view: View, digest: str) -> list[Claim]:
    """A rerun is a verdict on its original, and no claim. A kernel found to be wrong has none."""
    run = view.records.find(digest, Kind.RUN)
    if run is None or standing.found_wrong_in(view, digest):
        return []
    evidence, signers = standing.evidence(view, run), defaultdict(list)
    for signed in evidence.counted:
        if signed.speed_up and not signed.attestation.original and not evidence.disqualified:
            signers[signed.speed_up].append(signed)
    profile = standing.observation(view, run).profile
    return [Claim(some, speed_up, evidence, profile) for speed_up, some in signers.items()]


def _title(view: View, digest: str) -> str:
    workload = view.records.find(digest, *WORKLOADS)
    operation = operation_of(workload) if workload else None
    return f"{listing.brief(view, operation or digest).title} · {sizes_of(workload)}"


def _entry_json(result: Result, claim: Claim) -> found_replies.BoardEntryJson:
    return {
        **result.to_json(),
        "speedUp": claim.speed_up.factor,
        "lowest": claim.speed_up.lowest,
        "highest": claim.speed_up.highest,
        "speedUpEvidence": claim.level,
        "speedUpDisputed": claim.disputed,
        "signers": [_signer_json(signed) for signed in claim.signatures],
        "timingProfile": claim.profile,
        "verdicts": [{"verdict": said, **_signer_json(signed)} for said, signed in claim.verdicts],
    }


def _signer_json(signed: Signed) -> found_replies.SignedByJson:
    return {"signer": signed.attestation.signer.to_json(), "role": signed.role}
