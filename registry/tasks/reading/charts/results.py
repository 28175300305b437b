"""The runs that a chart may show."""

from dataclasses import dataclass

from registry.adapters.index.answers import IndexedRun
from registry.adapters.index.conditions import Where, with_status
from registry.rules.evidence.assessment import Assessment
from registry.runner.contract.status import RunStatus
from registry.tasks.reading.lists import listing
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class Timed:
    run: IndexedRun
    assessed: Assessment
    nanoseconds: float

    @property
    def strength(self) -> tuple[int, float, str]:
        """The least is the one to show: weaker evidence never hides stronger."""
        return self.assessed.precedence, self.nanoseconds, self.run.digest


def ranked_times(view: View, where: Where) -> list[Timed]:
    """Those that passed, stand, have a time and are no rerun, the strongest first."""
    runs = view.queries.runs(listing.shown(view, where.also(with_status(RunStatus.PASSED))))
    every = (
        Timed(run, assessing.assess(view, run), run.value.nanoseconds)
        for run in runs
        if run.value and run.value.nanoseconds
    )
    shown = (one for one in every if not (one.assessed.unranked or one.assessed.evidence.rerun_of))
    return sorted(shown, key=lambda one: one.strength)
