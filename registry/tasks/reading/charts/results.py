"""The runs that a chart may show."""

from dataclasses import dataclass

from registry.adapters.index.answers import IndexedRun
from registry.adapters.index.conditions import Where, with_status
from registry.rules.evidence.assessment import Assessment
from registry.rules.records.values import Value
from registry.runner.contract.status import RunStatus
from registry.tasks.reading.lists import listing
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class Timed:
    run: IndexedRun
    assessed: Assessment
    value: Value

    @property
    def slowness(self) -> float:
        """A time, or the inverse of a throughput."""
        return self.value.nanoseconds or 1 / self.value.number

    @property
    def vouchers(self) -> list[tuple[str, str]]:
        """Each who vouches for it, in words and by an id. Anyone can add a run, so they share no
        line."""
        signers = self.assessed.signers or self.assessed.evidence.signatures
        named = (
            (one.role, "")
            if one.operator
            else (f"{one.attestation.signer}: {one.role}", one.attestation.signer.id)
            for one in signers
        )
        return list(dict.fromkeys(named)) or [("unsigned", self.run.source or "")]

    @property
    def strength(self) -> tuple[int, float, str]:
        """The least is the one to show: weaker evidence never hides stronger."""
        return self.assessed.precedence, self.slowness, self.run.digest


def ranked_times(view: View, where: Where) -> list[Timed]:
    """Those that passed, are ranked and are no rerun, the strongest first."""
    runs = view.queries.runs(listing.shown(view, where.also(with_status(RunStatus.PASSED))))
    every = (
        Timed(run, assessing.assess(view, run), run.value)
        for run in runs
        if run.value and run.value.number > 0
    )
    shown = (one for one in every if not (one.assessed.unranked or one.assessed.evidence.rerun_of))
    return sorted(shown, key=lambda one: one.strength)
