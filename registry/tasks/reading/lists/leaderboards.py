"""Kernels for one problem and card, by their signed speed-up over one baseline mode.

Times from two machines do not compare, but each speed-up is over a baseline that was timed beside
it. That is as near as two people's results come to each other.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from registry.adapters.index.conditions import RUNS, Where, among, measured_with
from registry.format.errors import NotFound
from registry.format.kinds import WORKLOADS
from registry.format.manifest import Manifest
from registry.format.paths import hex_of
from registry.format.replies import reply
from registry.format.text import natural, slug
from registry.rules.evidence.assessment import Claim, asks_for_verified
from registry.rules.evidence.levels import Level, Signed
from registry.rules.evidence.verdict import Verdict
from registry.rules.records.modes import BASELINES
from registry.rules.records.references import authors_of, operation_of
from registry.runner.contract.profiles import is_backward
from registry.runner.contract.rules import DEFAULT_RULES, Rules
from registry.tasks.conventions import MODES
from registry.tasks.reading.lists import filters, listing, overview
from registry.tasks.reading.lists.listing import Page, Result
from registry.tasks.reading.record import assessing, signatures
from registry.tasks.reading.record.lookalikes import sizes_of
from registry.tasks.reading.view import View

CAVEAT = (
    "This is not a rank of times. Each speed-up is its signer's claim, over a baseline on the "
    "signer's own machine, where a slower baseline makes a larger speed-up."
)
_MODE_OF = {interface: mode for mode, interface in MODES.items() if interface in BASELINES}


@reply("workload title card baseline=mode backward rules=rules_text path")
@dataclass(frozen=True)
class BoardName:
    workload: str
    card: str
    mode: str
    backward: bool
    rules: Rules
    title: str

    @property
    def timed(self) -> str:
        """The last part of its address."""
        return f"{self.mode}{'-backward' * self.backward}{self.rules.suffix.replace('_', '-')}"

    @property
    def rules_text(self) -> str | None:
        return None if self.rules == DEFAULT_RULES else str(self.rules)

    @property
    def baseline(self) -> str:
        backward = "with the backward pass" if self.backward else None
        return ", ".join(filter(None, [BASELINES[MODES[self.mode]], backward, self.rules_text]))

    @property
    def cursor(self) -> str:
        return f"{hex_of(self.workload)[:16]}-{slug(self.card)}-{self.timed}"

    @property
    def path(self) -> str:
        return f"/leaderboards/{hex_of(self.workload)}/{slug(self.card)}/{self.timed}"


@reply("signer=signed.attestation.signer.as_named role")
@dataclass(frozen=True)
class SignedBy:
    signed: Signed
    role: str


@reply("verdict **by")
@dataclass(frozen=True)
class SignedVerdict:
    verdict: Verdict
    by: SignedBy


@reply(
    "**run speedUp=claim.speed_up.factor lowest=claim.speed_up.lowest "
    "highest=claim.speed_up.highest speedUpEvidence=claim.assessed.level "
    "speedUpDisputed=claim.assessed.disputed signers timingProfile=profile author flags verdicts"
)
@dataclass(frozen=True)
class Entry:
    """`evidence` is of its time. `speedUpEvidence` and `verdicts` are of its speed-up."""

    run: Result
    claim: Claim
    profile: str | None
    author: str | None
    flags: list[str]

    @property
    def signers(self) -> list[SignedBy]:
        return [SignedBy(signed, signed.role) for signed in self.claim.signatures]

    @property
    def verdicts(self) -> list[SignedVerdict]:
        return [
            SignedVerdict(said, SignedBy(signed, role))
            for said, signed, role in self.claim.verdicts
        ]


@reply("**name **entries entries=entries.items caveat")
@dataclass(frozen=True)
class Board:
    name: BoardName
    entries: Page[Entry]
    caveat: str = CAVEAT


def names(view: View, where: Where = RUNS) -> list[BoardName]:
    """Those with a verified speed-up first."""
    first = {
        name: min(claim.assessed.precedence for claim in claims)
        for name, claims in _claims(view, where).items()
    }
    return sorted(first, key=lambda name: (first[name], natural(name.title), name.cursor))


def with_run(view: View, digest: str) -> list[BoardName]:
    return names(view, RUNS.also(among([digest])))


def page_of_names(view: View, after: str | None, limit: int) -> Page[BoardName]:
    every = {name.cursor: name for name in view.remembered("boards", lambda: names(view))}
    page = listing.cut(list(every), after, limit)
    return page.of([every[cursor] for cursor in page.items])


def named(view: View, workload: str, card: str, mode: str) -> BoardName:
    """`card` is a slug."""
    usual = {slug(spelled): name for spelled, name in overview.usual_spellings(view).items()}
    for name in names(view, RUNS.also(measured_with("workload", [workload]))):
        if (slug(name.card), name.timed) == (slug(usual.get(card, card)), mode):
            return name
    raise NotFound("No signed speed-up here has that workload, card and baseline.")


def board(
    view: View, name: BoardName, where: Where, levels: set[Level], after: str | None, limit: int
) -> Board:
    """A leaderboard, ordered by precedence and then by the largest speed-up."""
    claims = _claims(view, where.also(measured_with("workload", [name.workload]))).get(name, [])
    claims.sort(key=lambda one: (one.assessed.precedence, -one.speed_up.exact, _run_of(one).digest))
    allowed = (claim for claim in claims if claim.assessed.level in levels)
    keyed = {claim.signatures[0].attestation.digest: claim for claim in allowed}
    page = listing.cut(list(keyed), after, limit)
    shown = [keyed[attestation] for attestation in page.items]
    runs = list(map(_run_of, shown))
    results = {one.digest: one for one in listing.results(view, [run.digest for run in runs])}
    entries = [_entry(view, results[_run_of(claim).digest], claim) for claim in shown]
    if asks_for_verified(levels):
        entries = [replace(entry, claim=entry.claim.without_strangers()) for entry in entries]
    return Board(name, page.of(entries))


def _entry(view: View, result: Result, claim: Claim) -> Entry:
    run, assessed = _run_of(claim), assessing.assess_named(view, result.digest)
    assert assessed
    return Entry(
        result,
        claim,
        profile=signatures.observation(view, run).profile,
        author=authors_of(view.manifest(run.spec["implementationDigest"])) or None,
        flags=[flag.code for flag in assessing.flags(view, run, assessed)],
    )


def _run_of(claim: Claim) -> Manifest:
    return claim.signatures[0].run


def _claims(view: View, where: Where) -> dict[BoardName, list[Claim]]:
    boards: dict[BoardName, list[Claim]] = defaultdict(list)
    usual, by_slug = overview.usual_spellings(view), overview.cards_by_slug(view)
    for digest, workload, spelled in view.queries.pairings(where.also(filters.eligible(view))):
        card = by_slug[slug(usual[spelled])]
        for claim in _claims_about(view, digest):
            if (interface := signatures.interface_of(view, claim.speed_up.baseline)) in _MODE_OF:
                seen = signatures.observation(view, _run_of(claim))
                name = BoardName(
                    workload,
                    card,
                    _MODE_OF[interface],
                    is_backward(seen.profile),
                    seen.rules,
                    _title(view, workload),
                )
                boards[name].append(claim)
    return boards


def _claims_about(view: View, digest: str) -> list[Claim]:
    """A rerun is a verdict on its original, and no claim. A run with no rank has none."""
    run = assessing.assess_named(view, digest)
    if run is None or run.unranked:
        return []
    speed_ups = dict.fromkeys(one.speed_up for one in run.signers if not one.attestation.original)
    return list(filter(None, (assessing.claim_of(view, run, one) for one in speed_ups)))


def _title(view: View, digest: str) -> str:
    workload = view.records.find(digest, *WORKLOADS)
    operation = operation_of(workload) if workload else None
    return f"{listing.brief(view, operation or digest).title} · {sizes_of(workload)}"
