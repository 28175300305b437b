"""A Study's spec: what it refers to, what makes it invalid, and how one is put together."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from registry.format.findings import Code, Finding
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import MAX_MANIFEST, Shelf
from registry.format.strict_json import Json
from registry.rules.records.attestations import Lookup
from registry.rules.records.references import Reference
from registry.rules.records.values import direction_of, primary_value
from registry.runner.contract.status import RunStatus

MAX_ENTRIES = 2000
_ROOM_FOR_THE_REST = 20_000  # bytes of a manifest, beside its entries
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
    without_a_run: int = 0  # more samples, which count as wrong


def spec_of(title: str, tried: Sequence[Tried]) -> Json:
    """It keeps every sample's run, if a manifest can hold that many."""
    most = max(len(one.samples) + one.without_a_run for one in tried)
    entries = [_entry(one, keeps_samples=most > 1) for one in tried]
    as_stored = json.dumps({"spec": {"entries": entries}}, indent=2)
    if len(as_stored) + _ROOM_FOR_THE_REST > MAX_MANIFEST:
        entries = [_entry(one, keeps_samples=False) for one in tried]
    spec: Json = {"title": title, "entries": entries}
    if most > 1:
        spec["selection"] = {"samples": most, "rule": FASTEST_THAT_PASSED}
    return spec


def _entry(tried: Tried, *, keeps_samples: bool) -> Json:
    entry: Json = {"label": tried.label, "group": tried.group}
    if tried.samples:
        chosen = min(tried.samples, key=_slowness)
        entry |= {"run": chosen.run.digest, "baseline": chosen.baseline}
        if keeps_samples:
            entry["samples"] = [_as_listed(one, chosen.baseline) for one in tried.samples]
            entry["samplesWithNoRun"] = tried.without_a_run
    else:
        entry["workload"] = tried.workload
    return {name: value for name, value in entry.items() if value}


def _as_listed(sample: Sample, usual_baseline: str | None) -> str | Json:
    if sample.baseline == usual_baseline or sample.run.spec["status"] != RunStatus.PASSED:
        return sample.run.digest
    return {"run": sample.run.digest} | ({"baseline": sample.baseline} if sample.baseline else {})


def samples_of(entry: Json) -> list[Json]:
    """Each with its run and any baseline. A digest alone is a run over the entry's baseline."""
    usual = {"baseline": entry["baseline"]} if "baseline" in entry else {}
    return [
        {"run": one} | usual if isinstance(one, str) else one for one in entry.get("samples", ())
    ]


def _slowness(sample: Sample) -> tuple[int, float]:
    """Times come first, then ratios and rates, then what passed with neither, and then failures."""
    value = primary_value(sample.run.spec)
    if not value or sample.run.spec["status"] != RunStatus.PASSED:
        return 3, 0
    if value.nanoseconds is not None:
        return 0, value.nanoseconds
    return (1, -value.number) if direction_of(value.key) else (2, 0)


def references(spec: Json) -> list[Reference]:
    return [
        (f"/spec/entries/{place}/{name}", entry[name], shelves)
        for place, entry in enumerate(spec["entries"])
        for name, shelves in _NAMED.items()
        if name in entry
    ] + [
        (f"/spec/entries/{place}/samples/{number}", digest, _NAMED["run"])
        for place, entry in enumerate(spec["entries"])
        for number, sample in enumerate(samples_of(entry))
        for digest in sample.values()
    ]


def faults(spec: Json) -> list[Finding]:
    findings = []
    for place, entry in enumerate(spec["entries"]):
        if "baseline" in entry and "run" not in entry:
            message, fix = "An entry with no run has a baseline.", "Leave the baseline out."
            findings.append(
                Finding(Code.INVALID_STUDY, message, fix, f"/spec/entries/{place}/baseline")
            )
    findings += _faults_of_samples(spec)
    for place, earlier in _repeats([entry["label"] for entry in spec["entries"]]):
        message = f"Two entries have the label {spec['entries'][earlier]['label']!r}."
        fix = "Give each its own, since a link names an entry by its label."
        findings.append(Finding(Code.INVALID_STUDY, message, fix, f"/spec/entries/{place}/label"))
    return findings


def _faults_of_samples(spec: Json) -> Iterator[Finding]:
    """A study keeps the samples of every entry, or of none."""
    sizes = [len(e.get("samples", ())) + e.get("samplesWithNoRun", 0) for e in spec["entries"]]
    if not any(sizes):
        return
    for place, entry in enumerate(spec["entries"]):
        runs = [sample["run"] for sample in samples_of(entry)]
        if (sizes[place] or "run" in entry) and entry.get("run") not in runs:
            message, fix = "An entry's run is not among its samples.", "List it there too."
            yield Finding(Code.INVALID_STUDY, message, fix, f"/spec/entries/{place}")
    if (stated := spec.get("selection", {}).get("samples", 1)) != max(sizes):
        message = f"Its entries have up to {max(sizes)} samples, and its selection says {stated}."
        yield Finding(Code.INVALID_STUDY, message, "Make them agree.", "/spec/selection")


def repeated_workloads(spec: Json, records: Lookup) -> list[Finding]:
    """Otherwise one good result could be counted many times."""
    entries = spec["entries"]
    strays = [
        Finding(
            Code.INVALID_STUDY,
            f"A sample of {entry['label']!r} is of another workload than its run.",
            "Leave that sample out.",
            f"/spec/entries/{place}/samples",
        )
        for place, entry in enumerate(entries)
        if len({_workload(sample, records) for sample in samples_of(entry)} - {None}) > 1
    ]
    return strays + [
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
