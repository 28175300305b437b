"""What tells apart the rows of a table that would otherwise look the same."""

from collections import defaultdict
from collections.abc import Callable

from registry.adapters.index.answers import IndexedRun
from registry.adapters.index.conditions import on_shelf, titled
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import short
from registry.format.strict_json import Json
from registry.rules.evidence.verdict import versions
from registry.rules.kinds import titles
from registry.rules.records.references import authors_of, dig
from registry.tasks.reading.view import View


def distinctions(view: View, runs: list[IndexedRun]) -> dict[str, str]:
    """What tells each run apart from its lookalikes among them, by digest."""
    alike = defaultdict(list)
    for run in runs:
        alike[run.title, run.sizes, run.card].append(run)
    by_digest: dict[str, str] = {}
    for lookalikes in (rows for rows in alike.values() if rows[1:]):
        said: list[tuple[str, ...]] = [()] * len(lookalikes)
        for aspect in _ASPECTS:
            if len(set(said)) < len(said):
                texts = [aspect(view, run) for run in lookalikes]
                longer = [(*so_far, text) for so_far, text in zip(said, texts, strict=True)]
                said = longer if len(set(longer)) > len(set(said)) else said
        for run, parts in zip(lookalikes, said, strict=True):
            by_digest[run.digest] = " · ".join(filter(None, parts))
    return by_digest


def study_name(view: View, digest: str, title: str) -> str:
    """Its title; with its author and digest too, if another study has that title."""
    if view.queries.count(on_shelf(Kind.STUDY).also(titled(title))) < 2:
        return title
    author = authors_of(view.records.find(digest, Kind.STUDY))
    return f"{title} ({', '.join(filter(None, [author, short(digest)]))})"


def software_of(environment: Json) -> str:
    """A run's software, with the label of its CI runner if its source gave one."""
    form: str = dig(environment, "hardware", "formFactor") or ""
    label = [form.replace(":", " ", 1)] if form.startswith("runner:") else []
    return ", ".join([*label, *(f"{name} {one}" for name, one in versions(environment).items())])


def _protocol(view: View, run: IndexedRun) -> str:
    protocol = view.records.find(run.protocol, Kind.PROTOCOL)
    return protocol.title if protocol else ""


_ASPECTS: list[Callable[[View, IndexedRun], str]] = [
    lambda view, run: run.value.basis if run.value else "",
    _protocol,
    lambda view, run: software_of(view.records.spec(run.environment, Kind.ENVIRONMENT)),
    lambda view, run: f"code {short(run.implementation)}",
    lambda view, run: f"workload {short(run.workload)}",
    lambda view, run: run.observed_at[:10],
    lambda view, run: f"run {short(run.digest)}",
]


def sizes_of(workload: Manifest | None) -> str:
    return titles.of_workload(workload.spec) if workload else "withheld"
