"""KernelBench's baseline timings, or a user's own file in their format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from registry.adapters import files
from registry.format.documents import MAX_INPUT, read_json
from registry.format.errors import BadInput, CannotRun
from registry.format.strict_json import Json
from registry.rules import kernelbench
from registry.rules.naming import COMPILED, EAGER, BaselineId
from registry.rules.verdict import PUBLISHED_FAMILY
from registry.runner.cards import card_name
from registry.tasks.importing.driver import Imported, OwnResults, publications
from registry.tasks.importing.kernelbench.audit import Timing, audit_notes
from registry.tasks.importing.kernelbench.clone import KernelBench
from registry.tasks.place import Place
from registry.tasks.writing.store import Batch, adding

_FILES = {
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


def import_published(place: Place, source: KernelBench, date: str | None) -> Imported:
    observed_at = source.date or date
    if observed_at is None:
        raise CannotRun(
            "This copy of KernelBench has no history. Give its commit's time with --date."
        )
    imported, timings = Imported(), []
    with adding(place, skip_withheld=True) as batch:
        for folder in sorted(entry.path for entry in source.tree.entries("results/timing")):
            for name, interface in _FILES.items():
                if (data := source.tree.read(path := f"{folder}/{name}", MAX_INPUT)) is not None:
                    known = (
                        PUBLISHED_FAMILY,
                        observed_at,
                        kernelbench.SOURCE,
                        folder.rpartition("/")[2],
                    )
                    timings += _take(batch, source, _File(path, data, interface, *known), imported)
        if not timings:
            raise BadInput(
                f"KernelBench has no readable timing under results/timing at {source.commit}."
            )
        publication = {
            "source": {
                "name": "KernelBench baseline timings",
                "slug": kernelbench.SOURCE,
                "url": kernelbench.REPOSITORY,
            },
            "license": kernelbench.LICENCE,
            "attribution": _ATTRIBUTION,
            "revision": source.commit,
            "published": _PUBLISHED.get(source.commit, observed_at[:10]),
        }
        batch.add(*publications(publication, [timing.run for timing in timings], "PyTorch"))
        if source.repository and not source.repository.is_shallow:
            batch.add(*audit_notes(source.repository, source.commit, timings))
        else:
            imported.remarks.append(
                "This copy of KernelBench has no history, so no audit notes were written. Import "
                "from a full clone to add them."
            )
    imported.stored = batch.stored
    return imported


def import_own(
    place: Place, source: KernelBench, path: Path, interface: str, profile: str, own: OwnResults
) -> Imported:
    imported = Imported()
    known = interface, profile, own.observed_at, own.source("kernelbench-timings"), None
    with adding(place, skip_withheld=True) as batch:
        timings = _take(batch, source, _File(str(path), files.read(path), *known), imported)
        batch.add(*own.publications([timing.run for timing in timings], "PyTorch"))
    imported.stored = batch.stored
    return imported


def _take(batch: Batch, source: KernelBench, file: _File, imported: Imported) -> list[Timing]:
    timings = []
    protocol = kernelbench.protocol(file.profile)
    for level, file_name, entry in _entries(file):
        try:
            fields, metrics = kernelbench.timing(entry)
            environment = kernelbench.environment(entry.get("hardware"))
            problem = source.problem(level, file_name)
            card = card_name(environment.spec["hardware"])
            name = BaselineId(file.host or card.replace("/", " "), file.interface, level, file_name)
            native = {"source": file.source, "externalId": str(name), "metrics": metrics}
            if file.host:
                native["benchmark"] = file.path.removeprefix("results/timing/")
            code = kernelbench.implementation(
                problem.operation.digest, file.interface, problem.code
            )
            parts = [code, problem.workload, protocol, environment]
            about = {"status": "passed", "observedAt": file.observed_at, "sourceNative": native}
            run = kernelbench.run(parts, fields | about)
        except BadInput as error:
            imported.skip(f"{file.path}: level{level}/{file_name}", error)
            continue
        batch.add(problem.operation, *parts, run)
        imported.cards[card] += 1
        imported.statuses["passed"] += 1
        timings.append(Timing(run.digest, file.path, name))
    return timings


def _entries(file: _File) -> Iterator[tuple[int, str, Json]]:
    levels = read_json(file.data, file.path, strict=False)
    fix = 'A timing file is {"level1": {"1_Name.py": {"mean": …}}}.'
    if not isinstance(levels, dict) or not levels:
        raise BadInput(f"{file.path} holds no levels. {fix}")
    for key, entries in levels.items():
        if not re.fullmatch("level[0-9]{1,2}", key) or not isinstance(entries, dict):
            raise BadInput(f"{file.path}, at {key[:60]!r}: this is not a level. {fix}")
        yield from ((int(key[5:]), name, entry) for name, entry in entries.items())
