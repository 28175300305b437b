"""A Study's spec: what it refers to, what makes it invalid, and how one is put together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from registry.format.findings import Code, Finding
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Shelf
from registry.format.strict_json import Json
from registry.rules.records.attestations import Lookup
from registry.rules.records.references import Reference
from registry.rules.records.values import primary_value
from registry.runner.contract.status import RunStatus

MAX_ENTRIES = 2000
FASTEST_THAT_PASSED = "the fastest sample that passed, or else the first"
_NAMED: dict[str, tuple[Shelf, ...]] = {
    "run": (Kind.RUN,),
    "baseline": (Kind.RUN,),
    "workload": WORKLOADS,
}


@dataclass(frozen=True)
class Sample:
    """One kernel that was tried for an entry."""

    run: Manifest
    baseline: str | None


@dataclass(frozen=True)
class Tried:
    label: str
    group: str | None
    workload: str
    samples: Sequence[Sample]  # none, if no kernel was produced


def spec_of(title: str, tried: Sequence[Tried]) -> Json:
    spec: Json = {"title": title, "entries": list(map(_entry, tried))}
    if (samples := max(len(one.samples) for one in tried)) > 1:
        spec["selection"] = {"samples": samples, "rule": FASTEST_THAT_PASSED}
    return spec


def _entry(tried: Tried) -> Json:
    entry = {"label": tried.label, "group": tried.group}
    if tried.samples:
        chosen = min(tried.samples, key=_time_if_passed)
        entry |= {"run": chosen.run.digest, "baseline": chosen.baseline}
    else:
        entry["workload"] = tried.workload
    return {name: value for name, value in entry.items() if value}


def _time_if_passed(sample: Sample) -> float:
    value = primary_value(sample.run.spec)
    return value.number if value and sample.run.spec["status"] == RunStatus.PASSED else float("inf")


def references(spec: Json) -> list[Reference]:
    return [
        (f"/spec/entries/{place}/{name}", entry[name], shelves)
        for place, entry in enumerate(spec["entries"])
        for name, shelves in _NAMED.items()
        if name in entry
    ]


def faults(spec: Json) -> list[Finding]:
    findings = []
    for place, entry in enumerate(spec["entries"]):
        if "baseline" in entry and "run" not in entry:
            message, fix = "An entry with no run has a baseline.", "Leave the baseline out."
            findings.append(
                Finding(Code.INVALID_STUDY, message, fix, f"/spec/entries/{place}/baseline")
            )
    for place, earlier in _repeats([entry["label"] for entry in spec["entries"]]):
        message = f"Two entries have the label {spec['entries'][earlier]['label']!r}."
        fix = "Give each its own, since a link names an entry by its label."
        findings.append(Finding(Code.INVALID_STUDY, message, fix, f"/spec/entries/{place}/label"))
    return findings


def repeated_workloads(spec: Json, records: Lookup) -> list[Finding]:
    """Otherwise one good result could be counted many times."""
    entries = spec["entries"]
    return [
        Finding(
            Code.INVALID_STUDY,
            f"{entries[place]['label']!r} and {entries[earlier]['label']!r} are of one workload.",
            "Keep one of them. To compare two kernels, make a study of each.",
            f"/spec/entries/{place}",
        )
        for place, earlier in _repeats([_workload(entry, records) for entry in entries])
    ]


def _workload(entry: Json, records: Lookup) -> str | None:
    run = records.find(entry["run"], Kind.RUN) if "run" in entry else None
    workload: str | None = run.spec["workloadDigest"] if run else entry.get("workload")
    return workload


def _repeats(values: Sequence[str | None]) -> Iterator[tuple[int, int]]:
    """The place of each repeat, and of the first of its kind."""
    first: dict[str, int] = {}
    for place, value in enumerate(values):
        if value is not None and first.setdefault(value, place) != place:
            yield place, first[value]
