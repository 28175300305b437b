"""Brings records from another registry: all of them, or none.

- The other registry must verify under its own trust, so that damage there cannot hide a Correction.
- What comes is then checked under ours. Its policy, roots and settings never come.
- A Correction on a record that comes is never left behind.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from registry.adapters.records import Records
from registry.adapters.signing.bundles import Envelope
from registry.adapters.tree import MemoryTree, Overlay
from registry.adapters.unpacking import unpack
from registry.format import paths
from registry.format.errors import BadInput, Invalid, NotFound
from registry.format.findings import Code, Finding
from registry.format.git_url import GitUrl, is_url
from registry.format.kinds import COMMENTS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, digest_at
from registry.format.strict_json import Json
from registry.rules.gate.changes import judge_signer, judge_subjects
from registry.rules.kinds.table import references
from registry.rules.records.completeness import Caution
from registry.rules.records.copies import OFFLINE
from registry.rules.records.references import samples_pin
from registry.tasks.place import Place
from registry.tasks.reading.citing.excerpts import files_of
from registry.tasks.reading.view import View, ask, ask_commit
from registry.tasks.verifying.verify import verify_all
from registry.tasks.writing import copies, submit
from registry.tasks.writing.store import Stored, adding


@dataclass(frozen=True)
class Pulled:
    stored: Stored
    corrections: list[Manifest]  # those that are new here
    left_out: list[Manifest]  # each is also about a record that is in neither place
    cautions: list[Caution]

    def to_json(self) -> Json:
        return self.stored.to_json() | {
            "corrections": [
                {"digest": record.digest, **record.spec} for record in self.corrections
            ],
            "leftOut": [{"digest": record.digest, "kind": record.kind} for record in self.left_out],
            "cautions": [vars(caution) for caution in self.cautions],
        }


@dataclass(frozen=True)
class _Offer:
    files: dict[str, bytes]
    comments: list[Manifest]  # of those files
    cautions: list[Caution]


def pull(place: Place, source: str, names: list[str]) -> Pulled:
    """Brings the named records, or with no names every record of the source."""
    place.work_tree()
    offer = _offer(place, source, names)
    try:
        with adding(place, skip_withheld=True) as batch:
            left_out = _unattached(offer, batch.records)
            files = {path: data for path, data in offer.files.items() if path not in left_out}
            for path, data in files.items():
                batch.put(path, data, source)
            _judge_signatures(batch.records, {p: files[p] for p in batch.stored.added})
    except Invalid as error:
        raise Invalid(map(_explained, error.findings)) from error
    added = set(batch.stored.added)
    corrections = [c for c in offer.comments if c.kind is Kind.CORRECTION and c.path in added]
    return Pulled(batch.stored, corrections, list(left_out.values()), offer.cautions)


def _offer(place: Place, source: str, names: list[str]) -> _Offer:
    if is_url(source):
        url = GitUrl.read(source)
        forge = submit.chosen_forge(place.repository, None) if place.repository else None
        copy = copies.copy_of(url, copies.token_for(url, forge), place.jobs)
        offer = ask_commit(copy, None, lambda view: _chosen(view, source, names))
        stale = [caution for caution in copy.cautions if caution.code == OFFLINE]
        return replace(offer, cautions=[*stale, *offer.cautions])

    def verified(view: View) -> _Offer:
        fix = "Nothing is pulled from a registry that does not verify. Get a sound copy of it."
        if errors := verify_all(view.records, place.jobs).errors:
            raise Invalid(replace(e, path=f"{source}: {e.path}", fix=fix) for e in errors)
        return _chosen(view, source, names)

    with _opened(Path(source), place.jobs) as other:
        return ask(other, verified)


@contextmanager
def _opened(source: Path, jobs: int) -> Iterator[Place]:
    if source.is_file():
        with TemporaryDirectory() as folder:
            unpack(source, Path(folder))
            yield Place(Path(folder), None, jobs)
    elif (source / paths.SETTINGS).exists() or (source / "HEAD").is_file():
        yield Place.find(source, jobs)
    else:
        raise BadInput(
            f"{source} is not a bundle, nor a folder that has {paths.SETTINGS}. Give one of "
            "those, or an https URL."
        )


def _chosen(view: View, source: str, names: list[str]) -> _Offer:
    try:
        digests = list(map(view.resolve, names))
    except NotFound as error:
        raise NotFound(f"{source}: {error}") from error
    if taken_down := next(filter(view.records.is_withheld, digests), None):
        raise BadInput(f"{source} has withheld {taken_down}. Leave it out.")
    files = _closure(view, digests) if names else _everything(view.records)
    return _Offer(files, _comments(view.records, files), view.shortcomings)


def _everything(records: Records) -> dict[str, bytes]:
    addresses = (paths.address_of(entry.path) for entry in records.tree.walk(paths.RECORDS))
    return {
        paths.path_of(shelf, digest): records.stored(shelf, digest) or b""
        for shelf, digest in filter(None, addresses)
        if not records.is_withheld(digest)
    }


def _closure(view: View, digests: list[str]) -> dict[str, bytes]:
    """A note needs all of its subjects. A Publication brings its runs only when asked for."""
    wanted = set(digests)
    while True:
        files = files_of(view, sorted(wanted))
        needed = {
            target
            for comment in _comments(view.records, files)
            if comment.kind is not Kind.PUBLICATION or comment.digest in digests
            for _, target, _ in references(comment)
        }
        held = wanted.union(map(digest_at, files))
        if needed <= held:
            return files
        wanted |= needed


def _comments(records: Records, files: Mapping[str, bytes]) -> list[Manifest]:
    addresses = filter(None, map(paths.address_of, sorted(files)))
    pulled = (
        records.find(digest, shelf)
        for shelf, digest in addresses
        if isinstance(shelf, Kind) and shelf in COMMENTS
    )
    return list(filter(None, pulled))


def _unattached(offer: _Offer, ours: Records) -> dict[str, Manifest]:
    """The comments that could not be stored for want of a record, by path."""
    coming = set(map(digest_at, offer.files))
    withheld = {c.spec["target"] for c in offer.comments if c.spec.get("action") == "withhold"}
    left_out: dict[str, Manifest] = {}

    def is_missing(digest: str) -> bool:
        known = digest in coming or digest in withheld
        return not (known or ours.shelf_of(digest) or ours.is_withheld(digest))

    def dangles(comment: Manifest) -> bool:
        if comment.kind is Kind.CORRECTION:  # one that lacks only its replacement stops the pull
            return is_missing(comment.spec["target"])
        return any(is_missing(target) for _, target, _ in references(comment))

    while more := [c for c in offer.comments if c.path not in left_out and dangles(c)]:
        left_out |= {comment.path: comment for comment in more}
        coming -= {comment.digest for comment in more}
    return left_out


def _judge_signatures(ours: Records, new: Mapping[str, bytes]) -> None:
    """Refuses, as the gate does, what a retired signer signed or what rests on the withheld."""
    after = Records(Overlay(ours.tree, MemoryTree(new), new))
    findings: list[Finding] = []
    for path in (path for path in new if path.startswith(paths.folder_of(Blob.ATTESTATION))):
        try:
            attestation = after.open_attestation(Envelope.read(new[path]))
        except Invalid as error:
            findings += error.at(path).findings
        else:
            findings += judge_signer(attestation, ours.policy)
            named = [attestation.subject, attestation.original, attestation.baseline]
            pins = [samples_pin(after.spec(run, Kind.RUN)) for run in named]
            withheld = ours.corrections.withheld.intersection([*named, *pins])
            findings += judge_subjects(attestation, withheld)
    if findings:
        raise Invalid(findings)


def _explained(finding: Finding) -> Finding:
    if finding.code is Code.UNKNOWN_ROOT:
        return replace(
            finding,
            message="This keyless signature cannot be checked under our roots, and a pull never "
            "brings one. Nothing was pulled.",
            fix="If that Sigstore should be trusted, a maintainer first adds its root with "
            "`registry trust refresh --from FILE --name NAME`.",
        )
    if finding.code is Code.SIGNER_NOT_ACTIVE:
        return replace(finding, fix="Nothing was pulled. Name only records that it did not sign.")
    return finding
