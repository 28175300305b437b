"""Stores what an importer yields, all or nothing. It also counts, publishes and shows progress."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field

from registry.format import paths
from registry.format.canonical import digest_of
from registry.format.errors import Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.format.replies import to_json
from registry.format.strict_json import Json
from registry.runner.contract.cards import card_name
from registry.tasks.importing.items import (
    Artifact,
    ImportedRun,
    Item,
    Listed,
    Remark,
    Skipped,
    in_parts,
)
from registry.tasks.place import Place
from registry.tasks.writing.store import Batch, Stored, adding


@dataclass
class Imported:
    stored: Stored
    cards: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    skipped: list[Skipped] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    studies: list[Manifest] = field(default_factory=list)

    def to_json(self) -> Json:
        return {
            "added": len(self.stored.added),
            "present": len(self.stored.present),
            "withheld": len(self.stored.withheld),
            "runs": self.statuses.total(),
            "byCard": dict(self.cards),
            "byStatus": dict(self.statuses),
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "remarks": self.remarks,
            "digest": self.studies[0].digest if self.studies else None,
            "studies": [study.digest for study in self.studies],
            "warnings": to_json(self.stored.warnings),
        }


def run_import(place: Place, items: Iterable[Item], progress: Callable[[int], None]) -> Imported:
    listed: list[Listed] = []
    with adding(place, skip_withheld=True) as batch:
        imported = Imported(batch.stored)
        for item in items:
            match item:
                case ImportedRun():
                    _take_run(batch, item, imported)
                case Manifest():
                    batch.add(item)
                    imported.studies += [item] if item.kind is Kind.STUDY else []
                case Artifact():
                    batch.put(paths.path_of(Blob.ARTIFACT, digest_of(item.data)), item.data)
                case Listed():
                    listed.append(item)
                case Skipped():
                    imported.skipped.append(item)
                case Remark():
                    imported.remarks.append(item.text)
            progress(len(batch.stored.added) + len(batch.stored.present))
        batch.add(*_publications(listed))
    return imported


def _take_run(batch: Batch, item: ImportedRun, imported: Imported) -> None:
    batch.add(*item.parts, item.run)
    for data in item.artifacts:
        batch.put(paths.path_of(Blob.ARTIFACT, digest_of(data)), data)
    imported.statuses[item.run.spec["status"]] += 1
    machines = (part for part in item.parts if part.kind is Kind.ENVIRONMENT)
    imported.cards.update(card_name(machine.spec["hardware"]) for machine in machines)


def _publications(listed: list[Listed]) -> Iterator[Manifest]:
    """Lists runs by upstream's ids, or else by digest, so that a later import repeats them."""
    by_terms: dict[str, dict[str, Listed]] = defaultdict(dict)
    for one in listed:
        by_terms[json.dumps(one.terms, sort_keys=True)][str(one.upstream_id or one.run)] = one
    for by_name in by_terms.values():
        members = [by_name[name] for name in sorted(by_name)]
        try:
            yield from in_parts(Kind.PUBLICATION, members[0].terms, "runs", [*map(_entry, members)])
        except Invalid as error:
            raise error.at(members[0].origin) from error


def _entry(listed: Listed) -> Json:
    upstream = {"upstreamId": listed.upstream_id} if listed.upstream_id is not None else {}
    return {"digest": listed.run, "project": listed.project} | upstream
