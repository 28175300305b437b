"""What an attestation says, and whether the records bear it out.

Checking the signature is the caller's job, and comes first. Then:

1. the payload is an in-toto Statement, with our predicate type and one subject;
2. it names the signer who really signed it;
3. the subject is a run whose stored samples come from the named job;
4. the run's timing follows from those samples;
5. a rerun has its original's implementation and workload;
6. a baseline is the problem's own code, timed in the same job under the same comparison key.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from registry.format import schemas, strict_json
from registry.format.canonical import canonical, digest_of
from registry.format.errors import Invalid
from registry.format.findings import Code, Finding
from registry.format.kinds import WORKLOADS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import hex_of
from registry.format.replies import Digest, reply
from registry.format.strict_json import Json
from registry.rules.records.ranking import Group
from registry.rules.records.references import code_pin, operation_of, samples_pin
from registry.rules.records.samples import Samples
from registry.rules.records.trust import Signer
from registry.runner.contract.status import RunStatus

PAYLOAD_TYPE = "application/vnd.in-toto+json"
PREDICATE_TYPE = "urn:kernel-registry:rerun:v1"
CAVEAT = "A signature proves who vouches for a measurement, not that the named hardware ran it."
_REDO = "Sign the runner's unedited result again with `registry attest`."


@reply(
    "attestation=digest run=subject original baseline job signer=signer.as_named transparency_log"
)
@dataclass(frozen=True)
class Attestation:
    digest: Digest
    subject: Digest
    job: Digest
    signer: Signer
    original: str | None = None
    baseline: str | None = None

    @property
    def transparency_log(self) -> bool:
        return self.signer.key is None


class Lookup(Protocol):
    def find(self, digest: str, *kinds: Kind) -> Manifest | None: ...
    def samples(self, digest: str) -> Samples | None: ...
    def is_withheld(self, digest: str) -> bool: ...


def statement(
    subject: str, job: str, signer: Signer, original: str | None, baseline: str | None
) -> bytes:
    predicate = {"job": job, "signer": signer.as_named, "original": original, "baseline": baseline}
    return canonical(
        {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "canonical.json", "digest": {"sha256": hex_of(subject)}}],
            "predicateType": PREDICATE_TYPE,
            "predicate": {name: value for name, value in predicate.items() if value},
        }
    )


def read_statement(payload_type: str, payload: bytes, signer: Signer) -> Attestation:
    """Steps 1 and 2."""
    if payload_type != PAYLOAD_TYPE:
        raise Invalid.one(Code.PAYLOAD_TYPE, f"Its payload is {payload_type[:100]!r}.", _REDO)
    document = strict_json.loads(payload)
    if isinstance(document, dict) and document.get("predicateType") != PREDICATE_TYPE:
        message = f"It attests {str(document.get('predicateType'))[:100]!r}, not a rerun."
        raise Invalid.one(Code.PREDICATE_TYPE, message, _REDO, "/predicateType")
    schemas.require("statement", document, Code.INVALID_STATEMENT)
    predicate = document["predicate"]
    if (named := Signer.from_json(predicate["signer"])) != signer:
        message = f"It names {named}, and was signed by {signer}."
        raise Invalid.one(Code.SIGNER_MISMATCH, message, _REDO, "/predicate/signer")
    return Attestation(
        digest_of(payload),
        f"sha256:{document['subject'][0]['digest']['sha256']}",
        predicate["job"],
        signer,
        predicate.get("original"),
        predicate.get("baseline"),
    )


def check(attestation: Attestation, records: Lookup) -> list[Finding]:
    """Steps 3 to 6. What is withheld cannot be checked, which is no fault."""
    run = records.find(attestation.subject, Kind.RUN)
    if run is None:
        if records.is_withheld(attestation.subject):
            return []
        message = f"Its subject, {attestation.subject}, is not a valid run in this registry."
        return [Finding(Code.SUBJECT_MISMATCH, message, "Add the run that was signed.", "/subject")]
    findings = list(_check_samples(run, attestation.job, records))
    for role, digest, rule in (
        ("original", attestation.original, _check_original),
        ("baseline", attestation.baseline, _check_baseline),
    ):
        if digest and (other := records.find(digest, Kind.RUN)):
            findings += rule(run, other, attestation.job, records)
        elif digest and not records.is_withheld(digest):
            message = f"Its {role} {digest} is not a valid BenchmarkRun in this registry."
            findings.append(
                Finding(Code.MISSING_REFERENCE, message, "Add it.", f"/predicate/{role}")
            )
    return findings


def _check_samples(run: Manifest, job: str, records: Lookup) -> Iterator[Finding]:
    pin = samples_pin(run.spec)
    try:
        samples = records.samples(pin) if pin else None
    except Invalid as error:
        message = f"The samples {pin} are malformed: {error.findings[0].message}"
        yield Finding(Code.INVALID_SAMPLES, message, _REDO)
        return
    if samples is None:
        if not (pin and records.is_withheld(pin)):
            message = f"The samples of {run.digest} are not stored intact ({pin or 'no pin'})."
            yield Finding(Code.MISSING_SAMPLES, message, "Add them to records/artifacts.")
    elif samples.job != job:
        message = f"It signs job {job}, and the samples of {run.digest} are from another."
        yield Finding(Code.SUBJECT_MISMATCH, message, _REDO, "/predicate/job")
    elif problem := timing_problem(run.spec, samples):
        yield Finding(Code.TIMING_MISMATCH, f"In {run.digest}, {problem}.", _REDO)


def timing_problem(run: Json, samples: Samples) -> str | None:
    """Every figure that the run states must be the one that its samples give."""
    if run["status"] != RunStatus.PASSED:
        return "a failed run has figures" if run.keys() & {"timing", "measurements"} else None
    if "timing" not in run or not samples.complete:
        return "a passed run has no timing, or an attempt has no samples"
    expected = samples.timing(run)
    stated, derived = (
        {**part["timing"], **part["timing"]["latencyNs"]} for part in (run, expected)
    )
    for name, value in stated.items():
        if name not in ("latencyNs", "rawSamples") and value != derived[name]:
            return f"{name} is {value}, and the samples give {derived[name]}"
    if run.get("measurements", []) not in ([], expected["measurements"]):
        return "the measurements are not the samples' standard deviation"
    return None


def _check_original(run: Manifest, original: Manifest, *_: object) -> Iterator[Finding]:
    fields = ("implementationDigest", "workloadDigest")
    if differing := [name for name in fields if run.spec[name] != original.spec[name]]:
        message = f"The rerun's {' and '.join(differing)} is not the original's."
    elif run.digest == original.digest:
        message = "A run cannot be its own rerun."
    else:
        return
    yield Finding(Code.RERUN_MISMATCH, message, _REDO, "/predicate/original")


def _check_baseline(
    run: Manifest, baseline: Manifest, job: str, records: Lookup
) -> Iterator[Finding]:
    code = records.find(baseline.spec["implementationDigest"], Kind.IMPLEMENTATION)
    workload = records.find(run.spec["workloadDigest"], *WORKLOADS)
    operation = workload and records.find(operation_of(workload) or "", Kind.OPERATION)
    both_passed = run.spec["status"] == baseline.spec["status"] == RunStatus.PASSED
    if not both_passed or Group.of(run.spec) != Group.of(baseline.spec):
        message = "The run and its baseline did not both pass under one comparison key."
    elif code and operation and code_pin(code) != code_pin(operation):
        message = "The baseline is not the problem's own code."
    elif findings := list(_check_samples(baseline, job, records)):
        yield from findings
        return
    elif not _timed_together(run, baseline, records):
        message = "The run's samples were taken beside another baseline."
    else:
        return
    yield Finding(Code.BASELINE_MISMATCH, message, _REDO, "/predicate/baseline")


def _timed_together(run: Manifest, baseline: Manifest, records: Lookup) -> bool:
    pins = (samples_pin(one.spec) for one in (run, baseline))
    mine, theirs = (records.samples(pin) if pin else None for pin in pins)
    if not mine or not theirs:
        return True
    return mine.baseline_totals in (None, theirs.totals)
