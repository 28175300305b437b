"""Signs a result and stores it, once rebuilding.py has made every record in it again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from registry.adapters import files
from registry.adapters.records import Records
from registry.adapters.signing.keys import PrivateKey
from registry.adapters.tree import MemoryTree, Overlay
from registry.format import paths, schemas
from registry.format.canonical import digest_of
from registry.format.errors import BadInput, CannotRun, Invalid
from registry.format.paths import Blob
from registry.format.saved.documents import read_json
from registry.format.strict_json import Json
from registry.rules.gate import changes
from registry.rules.records import attestations
from registry.rules.records.attestations import Attestation
from registry.rules.records.trust import Signer
from registry.runner.contract import job as runner
from registry.runner.contract.job import Job
from registry.runner.contract.status import RunStatus
from registry.tasks.conventions import CONVENTIONS
from registry.tasks.measuring.rebuilding import Rebuilder, Unsigned
from registry.tasks.place import Place
from registry.tasks.verifying.verify import verify_paths
from registry.tasks.writing.store import Stored, add_files


class Signing(Protocol):
    @property
    def signer(self) -> Signer: ...
    def bundle(self, payload: bytes) -> bytes: ...


@dataclass(frozen=True)
class KeySigning:
    key: PrivateKey

    @property
    def signer(self) -> Signer:
        return Signer(key=self.key.public.digest)

    def bundle(self, payload: bytes) -> bytes:
        return self.key.bundle(attestations.PAYLOAD_TYPE, payload)


@dataclass(frozen=True)
class Attested:
    attestations: list[Attestation]  # one for each task; a candidate's names its baseline
    files: list[dict[str, bytes]]  # for each task, all that another registry needs to take it
    stored: Stored
    pending: int  # tasks of the job that have no result yet
    left_out: int = 0  # tasks that did not pass, if only those that did were wanted
    study: str | None = None  # the one that was written
    awaits_study: bool = False  # the job plans one, which needs every result


def attest(
    place: Place,
    result_files: list[Path],
    job_file: Path,
    sign_in: Callable[[], Signing],
    *,
    only_passed: bool = False,
) -> Attested:
    """`sign_in` is called only once every result has passed every check."""
    place.work_tree()
    records = place.records()
    job, document = _read_job(job_file)
    rebuilder = Rebuilder(job, document, records)
    by_number: dict[int, list[Unsigned]] = {}
    for file in dict.fromkeys(result_files):
        by_number |= _rebuilt(rebuilder, file, job.digest, job_file)
    tasks = list(by_number.values())
    if not tasks:
        raise BadInput(f"{result_files[0]} holds no finished run. Run the job again.")
    pending = len(job.tasks) - len(tasks)
    if only_passed:
        tasks = [runs for runs in tasks if runs[-1].run.spec["status"] == RunStatus.PASSED]
    left_out = len(by_number) - len(tasks)
    is_whole = not (pending or left_out)
    try:
        study = rebuilder.study(by_number) if is_whole and "study" in document else None
    except BadInput as error:
        raise BadInput(f"{job_file}: {error} Write it again with `registry job`.") from error
    _check(records, [run for runs in tasks for run in runs], study.files if study else {})

    attested = Attested([], [], Stored(), pending=pending, left_out=left_out)
    if not tasks:
        return attested
    signing = sign_in()
    for runs in tasks:
        try:
            signed = [
                _sign_and_store(place, records, signing, run, attested.stored) for run in runs
            ]
        except CannotRun as error:
            if not attested.attestations:
                raise
            done = f"{len(attested.attestations)} of {len(tasks)} results are signed and stored"
            raise CannotRun(f"{error} {done}, and are not signed again.") from error
        attested.attestations.append(signed[-1][0])
        attested.files.append({path: data for _, new in signed for path, data in new.items()})
    if study:
        attested.stored.include(add_files(place, [(None, study.files)]))
        attested.files.append(study.files)
    return replace(
        attested,
        study=study.digest if study else None,
        awaits_study=not study and "study" in document,
    )


def _rebuilt(
    rebuilder: Rebuilder, file: Path, job: str, job_file: Path
) -> dict[int, list[Unsigned]]:
    """Each task's runs, by its number."""
    result = _read(file, "result")
    if result["job"] != job:
        raise BadInput(f"{file} is not a result of {job_file}. Give the job that was run.")
    try:
        return {int(entry["task"]): rebuilder.take(entry) for entry in result["results"]}
    except Invalid as error:
        raise error.at(str(file)) from error
    except BadInput as error:
        raise BadInput(f"{file}: {error} Sign the runner's own, unedited result.") from error


def _sign_and_store(
    place: Place, records: Records, signing: Signing, run: Unsigned, stored: Stored
) -> tuple[Attestation, dict[str, bytes]]:
    """Stores it at once, since a keyless signature is already public and a later one may fail."""
    claim, new = replace(run.claim, signer=signing.signer), dict(run.files)
    payload = attestations.statement(
        claim.subject, claim.job, claim.signer, claim.original, claim.baseline
    )
    claim = replace(claim, digest=digest_of(payload))
    if isinstance(signing, KeySigning):
        new[paths.path_of(Blob.KEY, signing.key.public.digest)] = signing.key.public.pem
    path = paths.path_of(Blob.ATTESTATION, claim.digest)
    if (bundle := records.tree.read(path)) is None:
        if refusals := list(changes.judge_signer(claim, records.policy)):
            raise Invalid(refusals).at("")
        bundle = signing.bundle(payload)
    new[path] = bundle
    stored.include(add_files(place, [(None, new)]))
    place.remember_signing(claim.digest)
    return claim, new


def _read(path: Path, schema: str) -> Json:
    document = read_json(files.read(path), str(path))
    stated = document.get("format") if isinstance(document, dict) else None
    if stated != f"kernel-registry/{schema}/v1":
        raise BadInput(f"{path} is not a {schema} file. Use `registry attest RESULT --job JOB`.")
    try:
        schemas.require(schema, document)
    except Invalid as error:
        raise error.at(str(path)) from error
    return dict(document)


def _read_job(path: Path) -> tuple[Job, Json]:
    document = _read(path, "job")
    try:
        return runner.parse(document, str(path), CONVENTIONS), document
    except runner.RunnerError as error:
        raise BadInput(str(error)) from error


def _check(records: Records, runs: list[Unsigned], more: dict[str, bytes]) -> None:
    """Verifies the records before signing, since a keyless signature is public for good."""
    new = {path: data for run in runs for path, data in run.files.items()} | more
    after = Records(Overlay(records.tree, MemoryTree(new), new))
    findings = verify_paths(after, new).errors
    findings += [finding for run in runs for finding in attestations.check(run.claim, after)]
    if findings:
        raise Invalid(findings)
