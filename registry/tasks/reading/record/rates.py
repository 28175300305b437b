"""Gathers the count that a run's rates rest on. Every view gets them from here."""

from registry.adapters.index.answers import IndexedRun
from registry.format.kinds import Kind
from registry.rules.evidence import work
from registry.rules.evidence.verdict import profile_of
from registry.rules.evidence.work import Rates, Work
from registry.runner.contract import profiles
from registry.runner.contract.status import RunStatus
from registry.tasks.reading.view import View


def counts_for(view: View, workload: str, precision: str | None) -> list[Work]:
    """Those that stand."""
    return [
        Work.of(one.digest, one.spec)
        for one in view.queries.counts_of(workload)
        if view.stands(one.digest) and one.spec.get("precision") == precision
    ]


def work_of(view: View, run: IndexedRun) -> Work | None:
    """A count is of the forward pass, so a run with a backward pass has none."""
    profile = _profile(view, run)
    if profiles.is_backward(profile) or view.records.is_withheld(run.workload):
        return None
    return work.agreed(counts_for(view, run.workload, profiles.rules_of(profile).precision))


def rates_of(view: View, run: IndexedRun) -> Rates | None:
    time = run.value.nanoseconds if run.value and run.status == RunStatus.PASSED else None
    if not time or not (counted := work_of(view, run)):
        return None
    return Rates.of(counted, time, run.card or "", profiles.rules_of(_profile(view, run)))


def _profile(view: View, run: IndexedRun) -> str | None:
    def from_its_protocol() -> str | None:
        return profile_of(view.records.spec(run.protocol, Kind.PROTOCOL), None)

    return view.remembered(("profile", run.protocol), from_its_protocol)
