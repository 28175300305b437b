"""What the index keeps of one file. A row never depends on another record, so files can be added
in any order; whatever joins two records is worked out when it is asked for.
"""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from registry.adapters.records import Records
from registry.adapters.signing.bundles import Envelope
from registry.adapters.tree import Entry
from registry.format import effort, paths
from registry.format.canonical import digest_of
from registry.format.errors import Invalid
from registry.format.kinds import RUNS, WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.format.text import slug
from registry.rules import titles
from registry.rules.attestations import Attestation
from registry.rules.kinds import own_faults, references
from registry.rules.references import code_pin, dig, operation_of, samples_pin
from registry.rules.trust import Signer
from registry.rules.values import is_noisy, primary_value
from registry.runner.cards import card_name

_WORD_STARTS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


class Row(NamedTuple):
    digest: str
    shelf: str
    title: str
    words: str = ""  # searched, beside the title
    # What it is filtered by: a family, dtypes, an interface, a card, a source, a status, a signer.
    facet: str | None = None
    operation: str | None = None
    detail: str | None = None  # an attestation whose signature is good, as JSON
    implementation: str | None = None
    workload: str | None = None
    protocol: str | None = None
    environment: str | None = None
    metric: str | None = None
    value: float | None = None
    low: int | None = None
    high: int | None = None
    source: str | None = None
    benchmark: str | None = None  # the source's name for it
    noisy: int = 0


# (what it points at or answers to, the record's digest, the role of the link). In a Publication's
# link from an upstream id, the role is the digest of the run that has that id.
Link = tuple[str, str, str]
Rows = tuple[list[tuple[Any, ...]], list[Link]]


def rows_in_folder(records: Records, folder: str) -> Rows:
    return rows_of(records, records.tree.entries(folder))


def rows_of(records: Records, entries: Iterable[Entry]) -> Rows:
    """A file that is not a valid record is left out. Plain tuples cross processes faster."""
    rows: list[tuple[Any, ...]] = []
    links: list[Link] = []
    for entry in entries:
        effort.check()
        address = paths.address_of(entry.path)
        if address is None or not entry.is_file:
            continue
        shelf, digest = address.shelf, address.digest
        try:
            if shelf is Blob.ATTESTATION:
                rows.append(tuple(_attestation(records, entry, digest, links)))
            elif isinstance(shelf, Blob):
                name = f"{paths.kind_name(shelf)} {paths.short(digest)}"
                rows.append(tuple(Row(digest, shelf.value, name)))
            else:
                manifest = records.reader(records.tree.load(entry, paths.MAX_MANIFEST))
                if (
                    manifest.digest == digest
                    and manifest.kind is shelf
                    and not own_faults(manifest)
                ):
                    rows.append(tuple(_manifest(manifest, links)))
        except Invalid:
            continue
    return rows, links


def attestation_from(digest: str, detail: str) -> Attestation:
    subject, job, signer, original, baseline = json.loads(detail)
    return Attestation(digest, subject, job, Signer.from_json(signer), original, baseline)


def _attestation(records: Records, entry: Entry, digest: str, links: list[Link]) -> Row:
    row = Row(digest, Blob.ATTESTATION.value, f"Attestation {paths.short(digest)}")
    try:
        envelope = Envelope.read(records.tree.load(entry, paths.MAX_MANIFEST))
        if digest_of(envelope.payload) != digest:
            return row
        found = records.open_attestation(envelope)
    except Invalid:
        return row  # with no detail, it counts for nothing, and is tried again when keys change
    roles = {"signs": found.subject, "reruns": found.original, "baseline": found.baseline}
    links += [(target, digest, role) for role, target in roles.items() if target]
    detail = [found.subject, found.job, found.signer.with_claims(), found.original, found.baseline]
    return row._replace(facet=found.signer.id, detail=json.dumps(detail))


def _manifest(manifest: Manifest, links: list[Link]) -> Row:
    kind, digest, spec = manifest.kind, manifest.digest, manifest.spec
    head = digest, kind._value_, manifest.title
    if kind in RUNS and _is_alias(external := dig(spec, "sourceNative", "externalId")):
        links.append((external, digest, "alias"))
    if kind is Kind.RUN:
        return _run(head, manifest, links)
    if pin := code_pin(manifest):
        links.append((pin, digest, "code"))
    if kind in WORKLOADS:
        dtypes = " ".join(titles.dtypes(spec))
        return Row(*head, dtypes, dtypes, operation_of(manifest))
    if kind is Kind.IMPLEMENTATION:
        interface = spec["callable"].get("interface")
        return Row(*head, interface or "", interface, operation_of(manifest))
    if kind is Kind.OPERATION:
        return Row(*head, f"{spec['family']} {_WORD_STARTS.sub(' ', head[2])}", spec["family"])
    if kind is Kind.ENVIRONMENT:
        return Row(*head, card_name(spec["hardware"]), card_name(spec["hardware"]))

    links += [(target, digest, "refers") for _, target, _ in references(manifest)]
    if kind is Kind.PUBLICATION:
        named = (run for run in spec["runs"] if _is_alias(run.get("upstreamId")))
        links += [(run["upstreamId"], digest, run["digest"]) for run in named]
        source = spec["source"]
        return Row(*head, facet=source["name"], source=source.get("slug") or slug(source["name"]))
    source = dig(spec, "sourceNative", "source")
    return Row(*head, facet=spec.get("type") or spec.get("status"), source=source)


def _is_alias(name: str | None) -> bool:
    """One that is spelled as a digest would pass for a link to that record."""
    return bool(name and not name.startswith("sha256:"))


def _run(head: tuple[str, str, str], run: Manifest, links: list[Link]) -> Row:
    spec = run.spec
    if pin := samples_pin(spec):
        links.append((pin, run.digest, "samples"))
    value = primary_value(spec)
    low, high = value.interval if value and value.interval else (None, None)
    return Row(
        *head,
        facet=spec["status"],
        implementation=spec["implementationDigest"],
        workload=spec["workloadDigest"],
        protocol=spec["protocolDigest"],
        environment=spec["environmentDigest"],
        metric=value.key if value else "none",
        value=value.number if value else None,
        low=low,
        high=high,
        source=dig(spec, "sourceNative", "source"),
        benchmark=dig(spec, "sourceNative", "benchmark"),
        noisy=int(is_noisy(spec)),
    )
