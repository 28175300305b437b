"""Results by comparison group, and runs side by side."""

from dataclasses import dataclass
from datetime import date

from registry.adapters.index.conditions import RUNS, Where, in_groups, measured_with
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.ranking import Group
from registry.rules.references import dig
from registry.rules.verdict import versions
from registry.runner.cards import card_name
from registry.tasks.reading import listing, replies
from registry.tasks.reading.dossier import Dossier, dossier, sizes_of
from registry.tasks.reading.dossier_json import dossier_json
from registry.tasks.reading.listing import Page, Result
from registry.tasks.reading.ranks import ranking
from registry.tasks.reading.view import View

GROUPS_A_PAGE, RUNS_A_GROUP, MAX_COMPARED = 10, 10, 8


@dataclass(frozen=True)
class Table:
    """One comparison group: ranked runs first, best first."""

    workload: str
    key: str
    title: str
    method: str  # what tells it from another group on the same card
    results: Page[Result]

    def to_json(self) -> replies.GroupJson:
        return {
            "comparisonKey": self.key,
            "workload": self.workload,
            "title": self.title,
            "method": self.method,
            **listing.runs_json(self.results),
        }


def tables(view: View, where: Where, after: str | None) -> Page[Table]:
    """Of these runs alone, each with its rank in its whole group."""
    keyed = _groups(view, where)
    found = listing.cut(list(keyed), after, GROUPS_A_PAGE)
    shown = []
    for key in found.items:
        chosen = {row.digest for row in view.queries.page(where.also(in_groups([keyed[key]])))}
        order = [digest for digest in ranking(view, keyed[key]).order if digest in chosen]
        shown.append(_table(view, keyed[key], key, listing.cut(order, None, RUNS_A_GROUP)))
    return found.of(shown)


def table(view: View, workload: str, key: str, after: str | None, limit: int) -> Table:
    keyed = _groups(view, RUNS.also(measured_with("workload", [workload])))
    if key not in keyed:
        raise NotFound("No run here has that comparison key.")
    return table_of(view, keyed[key], key, after, limit)


def _groups(view: View, where: Where) -> dict[str, Group]:
    """By comparison key."""
    found = view.queries.groups(listing.shown(view, where))
    workloads = {group.workload for group in found} - view.records.corrections.withheld
    parts = view.queries.key_parts(workloads)
    found.sort(key=lambda group: (group.workload, group.environment, group.protocol, group.metric))
    return {group.key(*parts[group.workload]): group for group in found if group.workload in parts}


def table_of(view: View, group: Group, key: str, after: str | None, limit: int) -> Table:
    return _table(view, group, key, listing.cut(ranking(view, group).order, after, limit))


def _table(view: View, group: Group, key: str, found: Page[str]) -> Table:
    shown = found.of(listing.results(view, found.items))
    sizes = sizes_of(view.records.find(group.workload, *WORKLOADS))
    title = f"{listing.brief(view, group.environment).title} · {sizes}"
    protocol = view.records.spec(group.protocol, Kind.PROTOCOL)
    method = (
        dig(protocol, "harness", "name"),
        dig(protocol, "comparability", "family"),
        _software(view.records.spec(group.environment, Kind.ENVIRONMENT)),
    )
    return Table(group.workload, key, title, " · ".join(filter(None, method)), shown)


@dataclass(frozen=True)
class Comparison:
    runs: list[Dossier]
    aspects: dict[str, list[str]]  # what each run has, for a table
    differences: list[str]  # the aspects that put them in different groups
    winners: list[str]  # none across groups; several when they tie

    @property
    def comparable(self) -> bool:
        return not self.differences

    @property
    def conclusion(self) -> str:
        if self.differences:
            return (
                f"These runs are in different comparison groups, so none wins. They differ in: "
                f"{', '.join(self.differences)}."
            )
        titles = [run.title for run in self.runs if run.digest in self.winners]
        if len(titles) != 1:
            return "These runs tie." if titles else "None of these runs has a rank."
        return f"These runs share a comparison key. {titles[0]} ranks first among them."

    def to_json(self) -> replies.ComparisonJson:
        return {
            "comparable": self.comparable,
            "differences": self.differences,
            "winners": self.winners,
            "conclusion": self.conclusion,
            "runs": [dossier_json(run) for run in self.runs],
        }


def compare(view: View, names: list[str], today: date) -> Comparison:
    digests = list(dict.fromkeys(view.run(name).digest for name in names[: MAX_COMPARED + 1]))
    if not 2 <= len(digests) <= MAX_COMPARED:
        raise BadInput(f"Give from 2 to {MAX_COMPARED} different runs to compare.")
    runs = [dossier(view, digest, today) for digest in digests]
    facts = [run.run for run in runs if run.run]
    described = [_aspects(run) for run in runs]
    aspects = {name: [one[name] for one in described] for name in described[0]}
    differences = [
        name
        for name in ("workload", "protocol", "environment", "metric")
        if len({getattr(fact.group, name) for fact in facts}) > 1
    ]
    if differences:
        differences += [n for n in ("card", "timing profile") if len(set(aspects[n])) > 1]
    best = min((fact.rank for fact in facts if fact.rank and not differences), default=None)
    winners = [digest for digest, f in zip(digests, facts, strict=True) if best and f.rank == best]
    first = runs[0].value
    if first and first.number and not differences:
        ratios = (run.value.number / first.number if run.value else None for run in runs)
        aspects["against the first"] = ["–" if r is None else f"{r:.3f}×" for r in ratios]
    return Comparison(runs, aspects, differences, winners)


def _aspects(run: Dossier) -> dict[str, str]:
    facts, spec = run.run, run.manifest.spec if run.manifest else {}
    assert facts
    machine = facts.environment.spec if facts.environment else {}
    return {
        "value": str(run.value or "none"),
        "status": spec["status"] + ("" if run.standing.current else f", {run.standing.state}"),
        "rank in its group": str(
            facts.rank or f"none{f': {facts.unranked}' if facts.unranked else ''}"
        ),
        "evidence": facts.evidence.label,
        "operation": _title(facts.operation),
        "implementation": _title(facts.implementation),
        "workload": sizes_of(facts.workload),
        "card": card_name(machine["hardware"]) if machine else "withheld",
        "software": _software(machine) or "not recorded",
        "protocol": _title(facts.protocol),
        "timing profile": facts.profile or "unknown",
        "source": dig(spec, "sourceNative", "source") or "none",
        "observed": spec["observedAt"][:10],
    }


def _software(environment: Json) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions(environment).items())


def _title(manifest: Manifest | None) -> str:
    return manifest.title if manifest else "withheld"
