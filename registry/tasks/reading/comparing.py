"""Runs side by side."""

from dataclasses import dataclass

from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.replies import reply
from registry.rules.records.references import dig
from registry.rules.records.values import Direction, Value, direction_of
from registry.tasks.reading.dossier import Dossier, RunFacts, dossier
from registry.tasks.reading.lists.serving import ServingResult
from registry.tasks.reading.record.lookalikes import sizes_of, software_of
from registry.tasks.reading.view import View

MAX_COMPARED = 8


@reply("comparable differences winners conclusion against_the_first runs")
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
        is_serving = self.runs[0].serving
        if self.differences:
            return (
                f"These runs are in different {'cohorts' if is_serving else 'comparison groups'}, "
                f"so none wins. They differ in: {', '.join(self.differences)}."
            ) + self._highest
        titles = [_name(run) for run in self.runs if run.digest in self.winners]
        if len(titles) != 1:
            return "These runs tie." if titles else "None of these runs has a rank."
        shared = "cohort" if is_serving else "comparison key"
        return f"These runs share a {shared}. {titles[0]} ranks first among them."

    @property
    def _highest(self) -> str:
        """The highest of ranked serving runs that differ only in their accelerators."""
        values = {
            run.digest: run.value.number
            for run in self.runs
            if run.value and run.serving and run.serving.rank
        }
        direction = direction_of(self.runs[0].value.key) if self.runs[0].value else None
        if self.differences != ["accelerators"] or len(values) < len(self.runs) or not direction:
            return ""
        best = min(self.runs, key=lambda run: direction.value * values[run.digest])
        return f" The best value is that of {_name(best)}."

    @property
    def against_the_first(self) -> list[str]:
        return self.aspects.get(_AGAINST, [])


_AGAINST = "against the first"


def compare(view: View, names: list[str]) -> Comparison:
    digests = list(dict.fromkeys(_run_named(view, name) for name in names[: MAX_COMPARED + 1]))
    if not 2 <= len(digests) <= MAX_COMPARED:
        raise BadInput(f"Give from 2 to {MAX_COMPARED} different runs to compare.")
    runs = [dossier(view, digest) for digest in digests]
    facts, served = [r.run for r in runs if r.run], [r.serving for r in runs if r.serving]
    if facts and served:
        raise BadInput("A serving run compares only with other serving runs. Give one kind.")
    described = [*map(_serving_aspects, served), *(_aspects(r, r.run) for r in runs if r.run)]
    aspects = {name: [one[name] for one in described] for name in described[0]}
    differences = _differences(facts, aspects) if facts else _serving_differences(served, aspects)
    ranks = [one.rank for one in facts] + [one.rank for one in served]
    best = None if differences else min(filter(None, ranks), default=None)
    winners = [digest for digest, rank in zip(digests, ranks, strict=True) if best and rank == best]
    if (first := runs[0].value) and first.number and not differences:
        others = zip(runs[1:], ranks[1:], strict=True)
        said = (_against(first, run.value, bool(rank and rank == ranks[0])) for run, rank in others)
        aspects = {"value": aspects["value"], _AGAINST: ["–", *said]} | aspects
    return Comparison(runs, aspects, differences, winners)


def _name(run: Dossier) -> str:
    """Serving runs of one submitter share a title."""
    if served := run.serving:
        return f"{served.system} ({served.accelerators}, {served.value.amount})"
    return run.title


def _run_named(view: View, name: str) -> str:
    digest = view.resolve(name)
    is_serving = view.shelf_of(digest) is Kind.SERVING_RUN and not view.records.is_withheld(digest)
    return digest if is_serving else view.run(name).digest


def _against(first: Value, value: Value | None, is_tied: bool) -> str:
    """Such as `1.25× faster`."""
    if not value or value.number * first.number <= 0:
        return "–"
    if value.number == first.number:
        return "the same"
    is_lower, direction = value.number < first.number, direction_of(first.key)
    ratio = first.number / value.number if is_lower else value.number / first.number
    word = "lower" if is_lower else "higher"
    if first.nanoseconds is not None or direction is Direction.HIGHER_IS_BETTER:
        word = "faster" if is_lower == (direction is Direction.LOWER_IS_BETTER) else "slower"
    return f"{ratio:.3f}× {word}{', within the noise' if is_tied else ''}"


def _differences(facts: list[RunFacts], aspects: dict[str, list[str]]) -> list[str]:
    parts = ("workload", "protocol", "environment", "metric")
    differing = [name for name in parts if len({getattr(fact.group, name) for fact in facts}) > 1]
    return differing and differing + [
        n for n in ("card", "timing profile") if len(set(aspects[n])) > 1
    ]


def _serving_differences(runs: list[ServingResult], aspects: dict[str, list[str]]) -> list[str]:
    if runs[0].cohort and len({(run.cohort, run.value.key) for run in runs}) == 1:
        return []
    named = ("scenario", "accelerators", "method", "metric")
    return [name for name in named if len(set(aspects[name])) > 1] or ["cohort key"]


def _rank_text(rank: int | None, unranked: str | None) -> str:
    return str(rank or f"none{f': {unranked}' if unranked else ''}")


def _serving_aspects(run: ServingResult) -> dict[str, str]:
    return {
        "value": run.value.amount,
        "system": run.system,
        "accelerators": run.accelerators,
        "stack": run.stack,
        "rank in its cohort": _rank_text(run.rank, run.unranked),
        "scenario": run.scenario,
        "method": run.method,
        "metric": f"{run.value.basis}, in {run.value.unit}",
        "observed": run.run.spec["observedAt"][:10],
    }


def _aspects(run: Dossier, facts: RunFacts) -> dict[str, str]:
    spec = run.manifest.spec if run.manifest else {}
    machine = facts.environment.spec if facts.environment else {}
    return {
        "value": str(run.value or "none"),
        "status": spec["status"] + ("" if run.standing.current else f", {run.standing.state}"),
        "rank in its group": _rank_text(facts.rank, facts.assessed.unranked),
        "evidence": facts.assessed.label,
        "operation": _title(facts.operation),
        "implementation": _title(facts.implementation),
        "workload": sizes_of(facts.workload),
        "card": facts.card,
        "software": software_of(machine) or "not recorded",
        "protocol": _title(facts.protocol),
        "timing profile": facts.profile or "unknown",
        "source": dig(spec, "sourceNative", "source") or "none",
        "observed": spec["observedAt"][:10],
    }


def _title(manifest: Manifest | None) -> str:
    return manifest.title if manifest else "withheld"
