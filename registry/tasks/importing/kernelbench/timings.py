"""KernelBench's baseline timings, or a user's own file in their format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from registry.adapters import files
from registry.adapters.tree import Mode
from registry.format.errors import BadInput, CannotRun
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.saved.documents import MAX_INPUT, read_json
from registry.format.strict_json import Json
from registry.rules.kinds.naming import named
from registry.rules.records.modes import COMPILED, EAGER
from registry.rules.sources.kernelbench import manifests
from registry.rules.sources.kernelbench.names import (
    LICENCE,
    PUBLISHED_FAMILY,
    REPOSITORY,
    SOURCE,
    BaselineId,
    number_of,
)
from registry.runner.contract.cards import card_name
from registry.runner.contract.status import RunStatus
from registry.tasks.importing.items import ImportedRun, Item, Listed, OwnResults, Remark, Skipped
from registry.tasks.importing.kernelbench.audit import Timing, audit_notes
from registry.tasks.importing.kernelbench.clone import KernelBench

MODES_BY_FILE = {
    "baseline_time_torch.json": EAGER,
    "baseline_time_torch_compile_inductor_default.json": COMPILED,
}
# When KernelIndex published a commit's timings. For any other, the commit's own date stands.
_PUBLISHED = {"423217d9fda91e0c2d67e4a43bf62f96f6d104f1": "2026-08-26"}
_ATTRIBUTION = (
    "Timings and problems from KernelBench, copyright (c) 2023 Anne Ouyang, Simon Guo and Azalia "
    "Mirhoseini, Scaling Intelligence Lab, Stanford University. Manifest format by KernelIndex."
)


@dataclass(frozen=True)
class _File:
    path: str
    data: bytes
    interface: str
    profile: str
    observed_at: str
    source: str
    host: str | None  # None where the card stands for it


def published(clone: KernelBench, date: str | None) -> Iterator[Item]:
    """The timings that KernelBench itself holds."""
    observed_at = clone.date or date
    if observed_at is None:
        raise CannotRun(
            "This copy of KernelBench has no history. Give its commit's time with --date."
        )
    timings: list[Timing] = []
    for file in _published_files(clone, observed_at):
        yield from _runs(clone, file, timings)
    yield from _other_files(clone, "results/timing")
    if not clone.tree.entries("results/timing"):
        raise BadInput(f"KernelBench has nothing under results/timing at {clone.commit}.")
    if not timings:
        return
    terms = {
        "source": {"name": "KernelBench baseline timings", "slug": SOURCE, "url": REPOSITORY},
        "license": LICENCE,
        "attribution": _ATTRIBUTION,
        "revision": clone.commit,
        "published": _PUBLISHED.get(clone.commit, observed_at[:10]),
    }
    yield from (Listed(timing.run, terms, "PyTorch") for timing in timings)
    yield from _studies(timings)
    if clone.repository and not clone.repository.is_shallow:
        yield from audit_notes(clone.repository, clone.commit, timings)
    else:
        yield Remark(
            "This copy of KernelBench has no history, so no audit notes were written. Import "
            "from a full clone to add them."
        )


def own_file(
    clone: KernelBench, path: Path, *, interface: str, profile: str, own: OwnResults
) -> Iterator[Item]:
    """A timing file that the user made with KernelBench's scripts."""
    file = _File(
        path=str(path),
        data=files.read(path),
        interface=interface,
        profile=profile,
        observed_at=own.observed_at,
        source=own.source("kernelbench-timings"),
        host=None,
    )
    timings: list[Timing] = []
    yield from _runs(clone, file, timings)
    for timing in timings:
        yield from own.listed(timing.run, "PyTorch")


def _studies(timings: list[Timing]) -> Iterator[Manifest]:
    """A study for each host: torch.compile against eager, on the problems timed in both."""
    runs = {timing.name: timing.run for timing in timings}
    by_host: dict[str, list[Json]] = defaultdict(list)
    for name in sorted(runs, key=lambda name: (name.level, number_of(name.file_name) or 0)):
        if name.interface == COMPILED and (eager := runs.get(replace(name, interface=EAGER))):
            entry = {"label": name.file_name.removesuffix(".py"), "group": f"level{name.level}"}
            by_host[name.host].append(entry | {"run": runs[name], "baseline": eager})
    for host, listed in sorted(by_host.items()):
        labels = Counter(entry["label"] for entry in listed)
        for entry in (entry for entry in listed if labels[entry["label"]] > 1):
            entry["label"] = f"{entry['group']}/{entry['label']}"
        title = f"torch.compile against eager on KernelBench: {host.replace('_', ' ')}"
        yield named(Kind.STUDY, {"title": title, "entries": listed})


def _published_files(clone: KernelBench, observed_at: str) -> Iterator[_File]:
    for folder in sorted(entry.path for entry in clone.tree.entries("results/timing")):
        for name, interface in MODES_BY_FILE.items():
            if (data := clone.tree.read(path := f"{folder}/{name}", MAX_INPUT)) is not None:
                yield _File(
                    path=path,
                    data=data,
                    interface=interface,
                    profile=PUBLISHED_FAMILY,
                    observed_at=observed_at,
                    source=SOURCE,
                    host=folder.rpartition("/")[2],
                )


def _other_files(clone: KernelBench, folder: str) -> Iterator[Skipped]:
    """Every file that `_published_files` passes over, but for the documentation."""
    for entry in sorted(clone.tree.entries(folder), key=lambda entry: entry.path):
        name = entry.path.rpartition("/")[2]
        is_read = entry.is_file and folder.count("/") == 2 and name in MODES_BY_FILE
        if entry.mode is Mode.FOLDER:
            yield from _other_files(clone, entry.path)
        elif not is_read and not name.endswith(".md"):
            unclear = "its path does not give a host and a mode; import it with --timings"
            yield Skipped(entry.path, other_mode(name) or unclear)


def other_mode(file_name: str) -> str | None:
    """Why a file's timings are neither of the two modes, if its name says so."""
    match = re.fullmatch(r"baseline_time_torch_compile_(inductor_.+|cudagraphs)\.json", file_name)
    if match is None or match[1].startswith("inductor_default"):
        return None
    return f"it is of torch.compile with {match[1]}, and only eager and the default mode are stored"


def _runs(clone: KernelBench, file: _File, timings: list[Timing]) -> Iterator[Item]:
    """Each run is also added to `timings`."""
    protocol = manifests.protocol(file.profile)
    for level, file_name, entry in entries(file.data, file.path):
        try:
            fields, metrics = manifests.timing(entry)
            environment = manifests.environment(entry.get("hardware"))
            problem = clone.problem(level, file_name)
            card = card_name(environment.spec["hardware"])
            name = BaselineId(file.host or card.replace("/", " "), file.interface, level, file_name)
            native = {"source": file.source, "externalId": str(name), "metrics": metrics}
            if file.host:
                native["benchmark"] = file.path.removeprefix("results/timing/")
            code = manifests.implementation(problem.operation.digest, file.interface, problem.code)
            about = {
                "status": RunStatus.PASSED,
                "observedAt": file.observed_at,
                "sourceNative": native,
            }
            run = manifests.run(
                implementation=code,
                workload=problem.workload,
                protocol=protocol,
                environment=environment,
                fields=fields | about,
            )
        except BadInput as error:
            yield Skipped.because_of(f"{file.path}: level{level}/{file_name}", error)
            continue
        timings.append(Timing(run.digest, file.path, name))
        yield ImportedRun(run, [problem.operation, code, problem.workload, protocol, environment])


def entries(data: bytes, path: str) -> Iterator[tuple[int, str, Json]]:
    """The level, file name and figures of each entry in a timing file."""
    if reason := other_mode(Path(path).name):
        raise BadInput(f"{path}: {reason}. Give a file of one of those.")
    levels = read_json(data, path, strict=False)
    fix = 'A timing file is {"level1": {"1_Name.py": {"mean": …}}}.'
    if not isinstance(levels, dict) or not levels:
        raise BadInput(f"{path} holds no levels. {fix}")
    for key, timed in levels.items():
        if not re.fullmatch("level[0-9]{1,2}", key) or not isinstance(timed, dict):
            raise BadInput(f"{path}, at {key[:60]!r}: this is not a level. {fix}")
        yield from ((int(key[5:]), name, entry) for name, entry in timed.items())
