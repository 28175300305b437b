"""The code that a change brings, kernel by kernel, for a maintainer to read."""

from collections import defaultdict
from dataclasses import dataclass

from registry.format import paths
from registry.format.errors import BadInput
from registry.format.findings import Code, Finding
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.rules.records.references import code_pin, dig
from registry.rules.records.source_files import SourceFile
from registry.rules.records.values import primary_value
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class NewCode:
    name: str
    is_problem: bool
    digest: str
    source: SourceFile | None  # None if it is only pinned
    results: list[str]
    paths: set[str]  # of the change's files that belong to it


def new_code(view: View, added: list[Manifest], findings: list[Finding]) -> list[NewCode]:
    """`view` has the change in it."""
    asked = {finding.path for finding in findings if finding.code is Code.REVIEW_CODE}
    pinning, runs = defaultdict(list), defaultdict(list)
    for manifest in added:
        if pin := code_pin(manifest):
            pinning[pin].append(manifest)
        elif manifest.kind is Kind.RUN:
            runs[manifest.spec["implementationDigest"]].append(manifest)
    for address in filter(None, map(paths.address_of, sorted(asked))):
        if address.shelf is Blob.ARTIFACT:
            pinning.setdefault(address.digest, [])
    reported = []
    for digest, owners in pinning.items():
        timed = [run for owner in owners for run in runs[owner.digest]]
        own_paths = {paths.path_of(Blob.ARTIFACT, digest), *(one.path for one in (*owners, *timed))}
        if own_paths & asked:
            name = _name(owners) or f"artifact {paths.short(digest)}"
            reported.append(
                NewCode(
                    name=name,
                    is_problem=any(owner.kind is Kind.OPERATION for owner in owners),
                    digest=digest,
                    source=_source(view, name, digest),
                    results=[_result(view, run) for run in timed],
                    paths=own_paths,
                )
            )
    return reported


def _name(owners: list[Manifest]) -> str | None:
    names = (dig(owner.spec, "source", "fileName") for owner in owners)
    return next(filter(None, names), owners[0].title if owners else None)


def _source(view: View, name: str, digest: str) -> SourceFile | None:
    if (data := view.records.artifact(digest)) is None:
        return None
    try:
        source = SourceFile(name, data)
        return source if source.files else None
    except BadInput:  # a malformed list of files, which is shown as the text that it is
        return SourceFile(name, b" " + data)


def _result(view: View, run: Manifest) -> str:
    assessed = assessing.assess_named(view, run.digest)
    speed_up, dispute = (assessed.evidence.speed_up, assessed.dispute) if assessed else (None, None)
    parts = (
        run.spec["status"],
        primary_value(run.spec),
        speed_up and f"speed-up {speed_up}",
        dispute and f"disputed: {dispute}",
    )
    return ", ".join(str(part) for part in parts if part)
