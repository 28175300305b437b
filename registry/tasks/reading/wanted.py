"""The runs on a card that most need a rerun."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import cast

from registry.adapters.index.queries import on_shelf
from registry.adapters.index.rows import Row
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.conventions import MODES, rerun_command
from registry.rules.evidence import Level
from registry.rules.kernelbench.names import CODE_CHANGED
from registry.rules.modes import BASELINES, COMPILED
from registry.rules.references import dig
from registry.rules.verdict import profile_of
from registry.runner import cost
from registry.tasks.reading import listing, overview, standing
from registry.tasks.reading.listing import Page, Result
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


_ORDER = {reason: place for place, reason in enumerate(Reason)}


@dataclass(frozen=True)
class Wanted:
    result: Result
    reason: str

    @property
    def command(self) -> str:
        return rerun_command(self.result.digest)

    def to_json(self) -> Json:
        return self.result.to_json() | {"reason": self.reason, "command": self.command}


@dataclass(frozen=True)
class Priced:
    run: Manifest
    reason: Reason
    seconds: float  # an estimate of its card time


def wanted(view: View, card: str, after: str | None, limit: int = listing.PAGE) -> Page[Wanted]:
    """`card` is a card's slug."""
    reasons = _reasons(view, card)
    found = listing.cut(list(reasons), after, limit)
    results = listing.results(view, filter(None, map(view.queries.row, found.items)))
    return found.of([Wanted(result, reasons[result.digest].value) for result in results])


def cheapest_first(view: View, card: str, attempts: int) -> list[Priced]:
    """All the wanted runs: by reason, and within each by what a rerun would cost."""
    priced = []
    for digest, reason in _reasons(view, card).items():
        run = view.run(digest)
        code = view.records.spec(run.spec["implementationDigest"], Kind.IMPLEMENTATION)
        interface = dig(code, "callable", "interface")
        seconds = cost.seconds(
            run.spec,
            view.records.spec(run.spec["workloadDigest"], *WORKLOADS),
            attempts=attempts,
            compiled=interface == COMPILED,
            candidate=interface not in BASELINES,
        )
        priced.append(Priced(run, reason, seconds))
    return sorted(priced, key=lambda one: (_ORDER[one.reason], one.seconds))


def _reasons(view: View, card: str) -> dict[str, Reason]:
    """By digest, most wanted first."""
    if (key := f"wanted {card}") not in view.memo:
        known = _Known(view)
        found = ((row.digest, known.reason_for(row)) for row in _reproducible(view, card))
        listed = [(digest, reason) for digest, reason in found if reason]
        view.memo[key] = dict(sorted(listed, key=lambda item: _ORDER[item[1]]))
    return cast(dict[str, Reason], view.memo[key])


def _reproducible(view: View, card: str) -> Iterator[Row]:
    """Runs in the runner's convention, with a timing profile that a rerun could match."""
    where, records = overview.on_card(view, card).also("status", "passed"), view.records
    for mode in MODES.values():
        for row in view.queries.all(where.also("mode", mode)):
            profile = profile_of(records.spec(row.protocol, Kind.PROTOCOL), row.benchmark)
            if profile and not records.corrections.why_fallen(standing.parts_of(view, row)):
                yield row


class _Known:
    def __init__(self, view: View) -> None:
        self._view = view
        self._signed = set(view.queries.runs_with_evidence())
        self._questioned = set(view.queries.subjects_of_notes(_DOUBTS))
        audits = view.current(view.queries.all(on_shelf(Kind.NOTE).also("facet", "audit")))
        changes = (note for note in audits if note.spec["text"].startswith(CODE_CHANGED))
        self._changed = {digest for note in changes for digest in note.spec["subjects"]}

    def reason_for(self, row: Row) -> Reason | None:
        """None if it is settled, or is itself a rerun."""
        run = self._view.records.find(row.digest, Kind.RUN) if row.digest in self._signed else None
        evidence = standing.evidence(self._view, run) if run else None
        if evidence:
            settled = evidence.level in (Level.VERIFIED, Level.REPLICATED) and not evidence.disputed
            if settled or any(one.attestation.original for one in evidence.counted):
                return None
        if row.digest in self._changed:
            return Reason.CODE_CHANGED
        if evidence and evidence.disputed:
            return Reason.DISPUTED
        if row.digest in self._questioned:
            return Reason.QUESTIONED
        if row.noisy:
            return Reason.NOISY
        return Reason.UNCONFIRMED if evidence and evidence.reproductions else Reason.NEVER_RERUN
