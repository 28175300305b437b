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
from registry.rules.evidence import Evidence, Signed, SpeedUp
from registry.rules.modes import BASELINES
from registry.rules.references import operation_of
from registry.rules.verdict import Verdict
from registry.tasks.reading import filters, found_replies, listing, standing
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
    signed: Signed
    speed_up: SpeedUp
    evidence: Evidence
    profile: str | None

    @property
    def verdicts(self) -> list[Verdict]:
        judged = (rerun.speed_up_judgement for rerun in self.evidence.reproductions)
        return [one.verdict for one in judged if one]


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


def board(view: View, name: BoardName, where: Where, after: str | None, limit: int) -> Board:
    claims = _claims(view, where.also(measured_with("workload", [name.workload]))).get(name, {})
    ordered = sorted(claims, key=lambda digest: (-claims[digest].speed_up.exact, digest))
    found = listing.cut(ordered, after, limit)
    results = listing.results(view, found.items)
    return Board(name, found.of([(result, claims[result.digest]) for result in results]))


def _claims(view: View, where: Where) -> dict[BoardName, dict[str, Claim]]:
    boards: dict[BoardName, dict[str, Claim]] = defaultdict(dict)
    for digest, workload, card in view.queries.pairings(where.also(filters.eligible(view))):
        claim = _claim(view, digest)
        interface = standing.interface_of(view, claim.speed_up.baseline) if claim else None
        if claim and interface in _MODE_OF:
            name = BoardName(workload, card, _MODE_OF[interface], _title(view, workload))
            boards[name][digest] = claim
    return boards


def _claim(view: View, digest: str) -> Claim | None:
    """None for a rerun, which is a verdict on its original, and for a kernel found to be wrong."""
    run = view.records.find(digest, Kind.RUN)
    evidence = standing.evidence(view, run) if run else None
    if not run or not evidence or evidence.disqualified or evidence.rerun_of:
        return None
    signed = evidence.paired
    if not signed or not signed.speed_up:
        return None
    return Claim(signed, signed.speed_up, evidence, standing.observation(view, run).profile)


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
        "signer": claim.signed.attestation.signer.to_json(),
        "role": claim.signed.role,
        "timingProfile": claim.profile,
        "verdicts": claim.verdicts,
    }
