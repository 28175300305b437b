"""The runs on a card that most need a rerun, and the baselines that have no run on it."""

from dataclasses import dataclass, field
from enum import Enum

from registry.adapters.index.conditions import (
    NOISY,
    PUBLISHED_BASELINE,
    RUNS,
    Where,
    among,
    attested_by,
    including,
    measured_with,
    on_shelf,
    subject_of,
    timed_by,
    with_interface,
    with_status,
)
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import hex_of
from registry.format.replies import reply
from registry.format.text import slug
from registry.rules.evidence.verdict import profile_of
from registry.rules.records import claimed
from registry.rules.records.audits import Topic
from registry.rules.records.modes import BASELINES, COMPILED
from registry.rules.records.references import dig
from registry.runner.contract import cost
from registry.runner.contract.cards import data_sheets, input_bytes
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions import CANDIDATES, rerun_command
from registry.tasks.reading.lists import filters, listing, overview
from registry.tasks.reading.lists.listing import Brief, Page, Result
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View

_DOUBTS = ("issue", "could_not_reproduce", "regression_observed")


class Reason(Enum):
    """Most wanted first."""

    DISPUTED = "A controlled rerun disputes it."
    QUESTIONED = "A note questions it."
    NOISY = "Its trials were noisy."
    NEVER_RERUN = "Nobody has rerun it."
    UNCONFIRMED = "No controlled operator has reproduced it."
    CODE_CHANGED = "Its code changed after it was timed, so a rerun may time other work."
    NO_RUN_ON_CARD = "It has no run on this card yet."


_ORDER = {reason: place for place, reason in enumerate(Reason)}


@reply("**result reason command")
@dataclass(frozen=True)
class Wanted:
    result: Result
    reason: str

    @property
    def command(self) -> str:
        return rerun_command(self.result.digest, self.result.card)


@dataclass(frozen=True)
class Priced:
    run: Manifest
    reason: Reason
    seconds: float  # an estimate of its card time


def wanted(view: View, card: str, after: str | None, limit: int = listing.PAGE) -> Page[Wanted]:
    """`card` is a card's slug."""
    queues = _queues(view, card)[1]
    last = after and f"sha256:{after}"
    if last:
        holds_it = (view.queries.count(where.also(among([last]))) for _, where in queues)
        if (start := next((n for n, holds in enumerate(holds_it) if holds), None)) is None:
            raise listing.no_longer_listed()
        queues = queues[start:]
    total = _total(view, card)
    reasons: dict[str, Reason] = {}
    for reason, where in queues:
        if len(reasons) <= limit:
            # Most runs have the reason that nobody has rerun them.
            about = total if reason in (Reason.NOISY, Reason.NEVER_RERUN) else None
            page = view.queries.page(where, last, limit + 1 - len(reasons), total=about)
            reasons |= {row.digest: reason for row in page}
            last = None
    digests = list(reasons)[:limit]
    following = hex_of(digests[-1]) if len(reasons) > limit else None
    listed = [Wanted(one, reasons[one.digest].value) for one in listing.results(view, digests)]
    return Page(listed, total, following)


def cards(view: View, after: str | None, limit: int = listing.PAGE) -> Page[overview.Named]:
    """Those with a run that is wanted, the one with most first."""
    names = overview.cards_by_slug(view)
    totals = {card: total for card in sorted(names) if (total := _total(view, card))}
    page = listing.cut(sorted(totals, key=lambda card: -totals[card]), after, limit)
    return page.of([overview.Named(card, names[card], totals[card]) for card in page.items])


def published_claims(view: View, card: str | None) -> list[Brief]:
    """The studies from tables that have code, and claims that no operator has rerun. `card` is a
    slug."""
    methods = view.remembered("methods", view.queries.methods)
    protocols = {
        one
        for one, _ in methods
        if dig(view.records.spec(one, Kind.PROTOCOL), "comparability", "family") == claimed.FAMILY
    }
    if not protocols:
        return []
    operators = [entry.signer.id for entry in view.records.policy.entries]
    runs = (overview.on_card(view, card) if card else RUNS).also(
        measured_with("protocol", protocols)
    )
    runs = runs.also(with_interface(*CANDIDATES)).also(with_status(RunStatus.PASSED))
    runs = runs.also(~attested_by(operators, "original")).also(filters.stands(view))
    studies = listing.records(view, on_shelf(Kind.STUDY).also(including(runs)))
    return [study for study in studies.items if study.standing == "current"]


def _total(view: View, card: str) -> int:
    return view.remembered(("wanted", card), lambda: view.queries.count(_queues(view, card)[0]))


def cheapest_first(view: View, card: str, attempts: int) -> list[Priced]:
    """All the work for a card with this name: by reason, and within each by what it would cost."""
    has_runs = slug(card) in overview.cards_by_slug(view)
    queues = _queues(view, slug(card))[1] if has_runs else []
    work = [(row.digest, why) for why, where in queues for row in view.queries.page(where)]
    work += [(digest, Reason.NO_RUN_ON_CARD) for digest in unmeasured_on(view, slug(card))]
    sheet, priced = data_sheets().get(card), []
    for digest, reason in work:
        run = view.run(digest)
        code = view.records.spec(run.spec["implementationDigest"], Kind.IMPLEMENTATION)
        workload = view.records.spec(run.spec["workloadDigest"], *WORKLOADS)
        size = input_bytes(workload) + cost.weight_bytes(workload)
        if reason is Reason.NO_RUN_ON_CARD and sheet and size > sheet.memory_gb << 30:
            continue
        interface = dig(code, "callable", "interface")
        seconds = cost.seconds(
            cost.call_ns(run.spec),
            workload,
            attempts=attempts,
            compiled=interface == COMPILED,
            candidate=interface not in BASELINES,
        )
        priced.append(Priced(run, reason, seconds))
    return sorted(priced, key=lambda one: (_ORDER[one.reason], one.seconds))


def unmeasured_on(view: View, card: str | None) -> list[str]:
    """One published run of each KernelBench baseline that has no run on the card with this slug."""
    return view.queries.one_run_of_each_task(*_baselines_and_runs_on(view, card))


def count_unmeasured_on(view: View, card: str | None) -> int:
    return view.queries.count_tasks(*_baselines_and_runs_on(view, card))


def _baselines_and_runs_on(view: View, card: str | None) -> tuple[Where, Where]:
    baselines = RUNS.also(PUBLISHED_BASELINE).also(with_interface(*BASELINES))
    on_card = RUNS.also(among([]))
    if card and card in overview.cards_by_slug(view):
        on_card = overview.on_card(view, card)
    return baselines.also(filters.stands(view)), on_card.also(filters.stands(view))


def _queues(view: View, card: str) -> tuple[Where, list[tuple[Reason, Where]]]:
    """All the wanted runs; and the same in parts, most wanted first, each to be read by title."""
    signed = view.remembered("signed", lambda: _Signed.of(view))
    runs = _reproducible(view, card).also(~among(signed.settled))
    audits = filter(view.stands, view.queries.audits_about(Topic.CODE_CHANGED))
    # A run has the first reason that fits it.
    fitting = {
        Reason.CODE_CHANGED: subject_of(audits),
        Reason.DISPUTED: among(signed.disputed),
        Reason.QUESTIONED: subject_of(view.queries.notes_of_type(_DOUBTS)),
        Reason.NOISY: NOISY,
        Reason.UNCONFIRMED: among(signed.rerun),
    }
    by_reason, rest = {}, runs
    for reason, fits in fitting.items():
        by_reason[reason], rest = rest.also(fits), rest.also(~fits)
    by_reason[Reason.NEVER_RERUN] = rest
    interfaces = (*BASELINES, *CANDIDATES)
    return runs.also(with_interface(*interfaces)), [
        (reason, by_reason[reason].also(with_interface(interface)))
        for reason in sorted(by_reason, key=_ORDER.__getitem__)
        for interface in interfaces
    ]


def _reproducible(view: View, card: str) -> Where:
    """Passed runs that stand, with a timing profile that a rerun could match."""
    where = overview.on_card(view, card).also(with_status(RunStatus.PASSED))
    unknown = [
        (protocol, benchmark)
        for protocol, benchmark in view.remembered("methods", view.queries.methods)
        if not profile_of(view.records.spec(protocol, Kind.PROTOCOL), benchmark)
    ]
    if unknown:
        where = where.also(~timed_by(unknown))
    if lacking := view.remembered("lacking code", lambda: _lacking_code(view)):
        where = where.also(~measured_with("implementation", lacking))
    return where.also(filters.stands(view))


def _lacking_code(view: View) -> list[str]:
    withheld = view.records.corrections.withheld
    return view.queries.implementations_lacking_code((*BASELINES, *CANDIDATES), withheld)


@dataclass
class _Signed:
    """The runs whose evidence decides whether they are wanted."""

    settled: list[str] = field(default_factory=list)  # or itself a rerun
    disputed: list[str] = field(default_factory=list)
    rerun: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, view: View) -> "_Signed":
        signatures = cls()
        for digest, run in assessing.with_evidence(view):
            is_a_rerun = any(signed.attestation.original for signed in run.signers)
            if is_a_rerun or (run.level.is_verified and not run.disputed):
                signatures.settled.append(digest)
            elif run.disputed:
                signatures.disputed.append(digest)
            elif any(rerun.is_independent for rerun in run.evidence.reproductions):
                signatures.rerun.append(digest)
        return signatures
