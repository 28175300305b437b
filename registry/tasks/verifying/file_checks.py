"""All that can be checked of one file. What joins it to others is handed on to verify.py."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from registry.adapters.records import Records
from registry.adapters.signing.bundles import Envelope
from registry.adapters.tree import Entry, Mode
from registry.format import effort, paths
from registry.format.canonical import digest_of
from registry.format.errors import Invalid, Unreadable
from registry.format.findings import Code, Finding
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, Shelf
from registry.format.settings import Settings
from registry.rules.kinds.table import KINDS, own_faults, references
from registry.rules.records import attestations
from registry.rules.records.references import Reference, operation_of
from registry.rules.records.trust import Policy

_FOR_AN_OPERATION = (*WORKLOADS, Kind.IMPLEMENTATION)


@dataclass
class CheckedFiles:
    files: int = 0
    findings: list[Finding] = field(default_factory=list)
    # Each sound record: its shelf, its digest, the operation that it is for, and its references.
    records: list[tuple[Shelf, str, str | None, list[Reference]]] = field(default_factory=list)


def check_folder(records: Records, folder: str) -> CheckedFiles:
    try:
        return check_entries(records, records.tree.walk(folder))
    except Unreadable as error:
        return CheckedFiles(findings=[error.finding_at(folder)])


def check_entries(records: Records, entries: Iterable[Entry]) -> CheckedFiles:
    checked = CheckedFiles()
    for entry in entries:
        effort.check()
        try:
            _check(records, entry, checked)
        except Invalid as error:
            checked.findings += error.at(entry.path).findings
        except Unreadable as error:
            checked.findings.append(error.finding_at(entry.path))
    return checked


def _check(records: Records, entry: Entry, checked: CheckedFiles) -> None:
    address = paths.address_of(entry.path)
    if address is None and not paths.is_configuration(entry.path):
        if records.tree.ignores(entry.path):
            return
        raise Invalid.one(
            Code.UNEXPECTED_PATH,
            f"It is {entry.mode.value} at a path where no record belongs.",
            "Remove it. To store a manifest, use `registry add`.",
        )
    checked.files += 1
    if entry.mode is not Mode.FILE:
        fix = "Run `chmod -x` on it." if entry.mode is Mode.EXECUTABLE else "Store the file itself."
        raise Invalid.one(Code.FILE_MODE, f"It is {entry.mode.value}.", fix)
    if address is None:
        _check_configuration(entry.path, records.tree.load(entry, paths.MAX_MANIFEST))
        return
    shelf, digest = address
    data = records.tree.load(entry, paths.size_limit(shelf))
    if isinstance(shelf, Blob):
        _check_blob(records, shelf, digest, data)
        checked.records.append((shelf, digest, None, []))
        return
    manifest = records.reader(data)
    _check_manifest(manifest, shelf, digest)
    if (joint_faults := KINDS[shelf].joint_faults) and (
        faults := joint_faults(manifest.spec, records)
    ):
        raise Invalid(faults)
    operation = operation_of(manifest) if shelf in _FOR_AN_OPERATION else None
    checked.records.append((shelf, digest, operation, references(manifest)))


def _check_configuration(path: str, data: bytes) -> None:
    if path == paths.SETTINGS:
        Settings.read(data)
    elif path == paths.POLICY:
        Policy.read(data)
    else:
        from registry.adapters.signing import roots

        roots.check(data)


def _check_manifest(manifest: Manifest, shelf: Kind, digest: str) -> None:
    if manifest.kind is not shelf:
        message = f"It is a {manifest.kind}, in the folder of {shelf}."
        raise Invalid.one(Code.WRONG_FOLDER, message, f"Move it to {manifest.path}.", "/kind")
    if manifest.digest != digest:
        raise _mismatch(manifest.digest, "/spec")
    if findings := own_faults(manifest):
        raise Invalid(findings)


def _check_blob(records: Records, shelf: Blob, digest: str, data: bytes) -> None:
    findings: list[Finding] = []
    if shelf is Blob.ARTIFACT:
        actual = digest_of(data)
    elif shelf is Blob.KEY:
        from registry.adapters.signing.keys import PublicKey

        actual = PublicKey.read_stored(data).digest
    else:
        attestation = records.open_attestation(Envelope.read(data))
        actual, findings = attestation.digest, attestations.check(attestation, records)
    if actual != digest:
        raise _mismatch(actual)
    if findings:
        raise Invalid(findings)


def _mismatch(actual: str, pointer: str = "") -> Invalid:
    return Invalid.one(
        Code.DIGEST_MISMATCH,
        f"Its content has the digest {actual}, which is not its name.",
        "Restore it from Git. A changed record is a new record: store that with `registry add`.",
        pointer,
    )
