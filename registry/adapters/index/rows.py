"""What the index keeps of each kind of record."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from registry.adapters.index import tables
from registry.adapters.index.tables import Rows
from registry.adapters.records import Records
from registry.adapters.signing.bundles import Envelope
from registry.adapters.tree import Entry, Mode
from registry.format import effort, paths
from registry.format.canonical import digest_of
from registry.format.errors import Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Address, Blob
from registry.format.strict_json import Json
from registry.format.text import slug
from registry.rules.evidence.assessment import offered_address
from registry.rules.kinds import titles
from registry.rules.kinds.table import own_faults, references
from registry.rules.questions.query import shape_text
from registry.rules.questions.vocabulary import name_key, other_names
from registry.rules.records import code_terms
from registry.rules.records.audits import topic_of
from registry.rules.records.functions import LibraryFunction
from registry.rules.records.ranking import correctness_digest
from registry.rules.records.references import code_pin, dig, samples_pin
from registry.rules.records.values import Value, direction_of, is_noisy, primary_value
from registry.rules.sources.kernelbench.names import is_published_baseline
from registry.runner.contract.cards import card_name, card_of
from registry.runner.contract.status import RunStatus

TableRow = tuple[Any, ...]
_WORD_STARTS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")


def rows_in_folder(records: Records, folder: str) -> Rows:
    return rows_of(records, records.tree.walk(folder))


def rows_of(records: Records, entries: Iterable[Entry]) -> Rows:
    """A file that is not a valid record is left out, and listed as damaged."""
    rows = Rows()
    for entry in entries:
        effort.check()
        address = paths.address_of(entry.path)
        if address and entry.is_file and (of_file := _of_file(records, entry, address)):
            for row in of_file:
                rows.add(row)
        elif address or not (entry.mode is Mode.FOLDER or _is_no_record(records, entry.path)):
            rows.damaged.append(entry.path)
    return rows


def _is_no_record(records: Records, path: str) -> bool:
    is_hidden = "/." in path  # as a file manager leaves in an unpacked bundle
    return is_hidden or paths.is_configuration(path) or records.tree.ignores(path)


def _of_file(records: Records, entry: Entry, address: Address) -> list[TableRow]:
    shelf, digest = address
    if isinstance(shelf, Blob):
        listed = tables.Titles(digest, shelf.value, f"{paths.kind_name(shelf)} {digest[7:19]}")
        is_signed = shelf is Blob.ATTESTATION
        return [listed, _attestation(records, entry, digest)] if is_signed else [listed]
    try:
        manifest = records.reader(records.tree.load(entry, paths.MAX_MANIFEST))
    except Invalid:
        return []
    is_valid = manifest.digest == digest and manifest.kind is shelf and not own_faults(manifest)
    return list(ROWS[shelf](manifest)) if is_valid else []


def _attestation(records: Records, entry: Entry, digest: str) -> TableRow:
    try:
        envelope = Envelope.read(records.tree.load(entry, paths.MAX_MANIFEST))
        if digest_of(envelope.payload) != digest:
            return tables.Attestations(digest)
        attestation = records.open_attestation(envelope)
    except Invalid:
        return tables.Attestations(digest)  # it is tried again when the keys change
    return tables.Attestations(
        id=digest,
        subject=attestation.subject,
        original=attestation.original,
        baseline=attestation.baseline,
        job=attestation.job,
        signer_id=attestation.signer.id,
        signer=json.dumps(attestation.signer.with_claims),
    )


def _record(manifest: Manifest, words: str = "") -> TableRow:
    return tables.Titles(manifest.digest, manifest.kind.value, manifest.title, words)


def _linked(manifest: Manifest, words: str = "") -> Iterator[TableRow]:
    yield _record(manifest, words)
    yield from (tables.Links(manifest.digest, target) for _, target, _ in references(manifest))


def _alias(stated_by: Manifest, run: str, name: str | None) -> Iterator[TableRow]:
    if name and not name.startswith("sha256:"):  # that would pass for a link to another record
        yield tables.Aliases(id=stated_by.digest, run=run, name=name)


def _operation(manifest: Manifest) -> Iterator[TableRow]:
    spec, name = manifest.spec, manifest.metadata["name"]
    constants = {axis: about["value"] for axis, about in spec["axes"].items() if "value" in about}
    inputs = {one["tensor"]["dtype"] for one in spec["inputs"] if "tensor" in one}
    spaced = _WORD_STARTS.sub(" ", manifest.title)
    words = [spec["family"], name, spaced, *other_names(spaced), *constants.values()]
    words += ["matmul"] if spec["family"] == "gemm" else []
    yield _record(manifest, _spaced(words))
    yield tables.Operations(
        id=manifest.digest,
        code=code_pin(manifest),
        family=spec["family"],
        name_key=name_key(name),
        title_key=name_key(manifest.title),
        axes=_axes(constants) if constants else None,
        dtypes=" ".join(sorted(inputs)),
        address=offered_address(manifest),
    )


def _workload(manifest: Manifest) -> Iterator[TableRow]:
    spec = manifest.spec
    dtypes, axes = " ".join(titles.dtypes(spec)), spec.get("axes", {})
    shapes = [tensor["shape"] for tensor in spec.get("tensors", {}).values()]
    yield _record(manifest, _spaced([dtypes, *axes.values(), *chain(*shapes)]))
    yield tables.Workloads(
        id=manifest.digest,
        operation=spec["operationSpecDigest"],
        dtypes=dtypes,
        sizes=titles.of_workload(spec),
        correctness=correctness_digest(spec),
        is_suite=int(manifest.kind is Kind.WORKLOAD_SUITE),
        axes=_axes(axes),
        shapes=_spaced(map(shape_text, shapes)),
    )


def _axes(sizes: Json) -> str:
    return _spaced(f"{axis.lower()}={size}" for axis, size in sizes.items())


def _spaced(parts: Iterable[object]) -> str:
    """Each once, with a space on both sides, so that a part can be looked for whole."""
    return f" {' '.join(dict.fromkeys(map(str, parts)))} "


def _implementation(manifest: Manifest) -> Iterator[TableRow]:
    call = manifest.spec["callable"]
    authors = (author.get("name", "") for author in manifest.metadata.get("authors", ()))
    yield _record(manifest, _spaced([call.get("interface", ""), call["language"], *authors]))
    yield tables.Implementations(
        id=manifest.digest,
        operation=manifest.spec["operation"]["specDigest"],
        code=code_pin(manifest),
        interface=call.get("interface"),
        language=call["language"],
        licence=code_terms.licence_of(manifest.spec),
        address=offered_address(manifest),
        git_commit=manifest.spec["projectRevision"].get("commit"),
        function=named.name if (named := LibraryFunction.of(manifest.spec)) else None,
    )


def _environment(manifest: Manifest) -> Iterator[TableRow]:
    hardware = manifest.spec["hardware"]
    yield _record(manifest, card_name(hardware))
    yield tables.Environments(id=manifest.digest, card=card_of(hardware), label=card_name(hardware))


def _run(manifest: Manifest) -> Iterator[TableRow]:
    spec, value = manifest.spec, primary_value(manifest.spec)
    native = spec.get("sourceNative", {})
    low, high = value.interval if value and value.interval else (None, None)
    scale, amount = _place_by_value(value if spec["status"] == RunStatus.PASSED else None)
    yield _record(manifest)
    yield from _alias(manifest, manifest.digest, native.get("externalId"))
    yield tables.Runs(
        id=manifest.digest,
        implementation=spec["implementationDigest"],
        workload=spec["workloadDigest"],
        protocol=spec["protocolDigest"],
        environment=spec["environmentDigest"],
        samples=samples_pin(spec),
        status=spec["status"],
        source=native.get("source"),
        is_published_baseline=int(is_published_baseline(native)),
        noisy=int(is_noisy(spec)),
        title=manifest.title,
        benchmark=native.get("benchmark"),
        observed_at=spec["observedAt"],
        metric=value.key if value else "none",
        value=value.number if value else None,
        trials=value.samples if value else None,
        low=low,
        high=high,
        scale=scale,
        amount=amount,
    )


def _place_by_value(value: Value | None) -> tuple[str, float]:
    if value is None:
        return "~", 0
    if value.nanoseconds is not None:
        return "", value.nanoseconds
    direction = direction_of(value.key)
    return value.key, value.number * (direction.value if direction else 1)


def _serving_part(manifest: Manifest) -> Iterator[TableRow]:
    system = dig(manifest.spec, "options", "system") or ""
    yield from _linked(manifest, _spaced([manifest.metadata["name"], system]))


def _serving_run(manifest: Manifest) -> Iterator[TableRow]:
    spec, native = manifest.spec, manifest.spec.get("sourceNative", {})
    accelerator = spec["topology"]["acceleratorModel"]
    words = [
        accelerator,
        spec["qualityPolicy"],
        spec["harness"]["version"],
        native.get("source", ""),
    ]
    yield from _linked(manifest, _spaced(words))
    yield from _alias(manifest, manifest.digest, native.get("externalId"))
    yield tables.ServingRuns(
        id=manifest.digest,
        model=spec["modelDigest"],
        workload=spec["workloadDigest"],
        configuration=spec["configurationDigest"],
        source=native.get("source"),
        accelerator=accelerator,
    )


def _count(manifest: Manifest) -> Iterator[TableRow]:
    yield from _linked(manifest)
    yield tables.Counts(manifest.digest, manifest.spec["workloadDigest"], json.dumps(manifest.spec))


def _publication(manifest: Manifest) -> Iterator[TableRow]:
    digest, source = manifest.digest, manifest.spec["source"]
    yield _record(manifest)
    yield tables.Publications(
        id=digest,
        source=source.get("slug") or slug(source["name"]),
        source_name=source["name"],
        terms=_without(manifest.spec, "runs"),
    )
    for run in manifest.spec["runs"]:
        upstream_id = run.get("upstreamId")
        yield tables.Listings(digest, run["digest"], run["project"], upstream_id)
        yield from _alias(manifest, run["digest"], upstream_id)


def _note(manifest: Manifest) -> Iterator[TableRow]:
    yield from _linked(manifest)
    spec = manifest.spec
    yield tables.Notes(manifest.digest, spec["type"], topic_of(spec), _without(spec, "subjects"))


def _without(spec: Json, long_list: str) -> str:
    return json.dumps({name: value for name, value in spec.items() if name != long_list})


ROWS: dict[Kind, Callable[[Manifest], Iterator[TableRow]]] = {
    Kind.OPERATION: _operation,
    Kind.WORKLOAD_CASE: _workload,
    Kind.WORKLOAD_SUITE: _workload,
    Kind.PROJECT: _linked,
    Kind.IMPLEMENTATION: _implementation,
    Kind.PROTOCOL: _linked,
    Kind.ENVIRONMENT: _environment,
    Kind.RUN: _run,
    Kind.MODEL: _serving_part,
    Kind.SERVING_STACK: _linked,
    Kind.SERVING_CONFIGURATION: _serving_part,
    Kind.SERVING_WORKLOAD: _serving_part,
    Kind.SERVING_RUN: _serving_run,
    Kind.COUNT: _count,
    Kind.STUDY: _linked,
    Kind.PUBLICATION: _publication,
    Kind.NOTE: _note,
    Kind.CORRECTION: _linked,
}
