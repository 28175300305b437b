"""What the verifier can say. Codes are stable: programs may match on them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from registry.format.replies import reply


class Severity(StrEnum):
    ERROR = "error"
    REVIEW = "review"
    WARNING = "warning"


class Status(StrEnum):
    VALID = "valid"
    INVALID = "invalid"
    NEEDS_MAINTAINER = "needs_maintainer"

    @classmethod
    def of(cls, findings: Iterable["Finding"]) -> "Status":
        severities = {finding.severity for finding in findings}
        if Severity.ERROR in severities:
            return cls.INVALID
        return cls.NEEDS_MAINTAINER if Severity.REVIEW in severities else cls.VALID


class Code(StrEnum):
    # One file
    UNEXPECTED_PATH = "unexpected-path"
    FILE_MODE = "file-mode"
    UNREADABLE = "unreadable"
    MALFORMED_TREE = "malformed-tree"
    TOO_LARGE = "too-large"
    INVALID_JSON = "invalid-json"
    SCHEMA = "schema"
    WRONG_FOLDER = "wrong-folder"
    DIGEST_MISMATCH = "digest-mismatch"
    IMPOSSIBLE_STATISTICS = "impossible-statistics"
    INVALID_KEY = "invalid-key"
    INVALID_TRUST = "invalid-trust"
    # Between records
    MISSING_REFERENCE = "missing-reference"
    WRONG_REFERENCE_KIND = "wrong-reference-kind"
    INVALID_CORRECTION = "invalid-correction"
    INVALID_STUDY = "invalid-study"
    OPERATION_MISMATCH = "operation-mismatch"
    WITHHELD_PRESENT = "withheld-present"
    # Attestations
    INVALID_BUNDLE = "invalid-bundle"
    BAD_SIGNATURE = "bad-signature"
    UNKNOWN_ROOT = "unknown-root"
    MISSING_KEY = "missing-key"
    PAYLOAD_TYPE = "payload-type"
    PREDICATE_TYPE = "predicate-type"
    INVALID_STATEMENT = "invalid-statement"
    SIGNER_MISMATCH = "signer-mismatch"
    SUBJECT_MISMATCH = "subject-mismatch"
    MISSING_SAMPLES = "missing-samples"
    INVALID_SAMPLES = "invalid-samples"
    TIMING_MISMATCH = "timing-mismatch"
    RERUN_MISMATCH = "rerun-mismatch"
    BASELINE_MISMATCH = "baseline-mismatch"
    # History
    RECORD_DELETED = "record-deleted"
    RECORD_ALTERED = "record-altered"
    WITHHELD_RETURNED = "withheld-returned"
    SIGNER_NOT_ACTIVE = "signer-not-active"
    HISTORY_REWRITTEN = "history-rewritten"
    SEVERAL_MERGE_BASES = "several-merge-bases"
    # An excerpt, against a clone
    EXCERPT_LACKS = "excerpt-lacks"
    EXCERPT_ALTERED = "excerpt-altered"
    CHANGED_SINCE = "changed-since"
    # Valid, and a maintainer's to decide
    REVIEW_CORRECTION = "review-correction"
    REVIEW_AUDIT = "review-audit"
    REVIEW_METADATA = "review-metadata"
    REVIEW_SETTINGS = "review-settings"
    REVIEW_TRUST = "review-trust"
    REVIEW_OUTSIDE = "review-outside"
    REVIEW_CODE = "review-code"
    REVIEW_PUBLICATION = "review-publication"
    REVIEW_SOURCE = "review-source"
    REVIEW_CARD = "review-card"
    REVIEW_RANK = "review-rank"
    REVIEW_SHIFT = "review-shift"
    REVIEW_DATE = "review-date"
    REVIEW_HISTORY = "review-history"

    @property
    def severity(self) -> Severity:
        if self.startswith("review-"):
            return Severity.REVIEW
        if self in (Code.OPERATION_MISMATCH, Code.WITHHELD_PRESENT, Code.CHANGED_SINCE):
            return Severity.WARNING
        return Severity.ERROR


@reply("code severity path pointer message fix")
@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    message: str
    fix: str
    pointer: str = ""
    path: str = ""

    @property
    def severity(self) -> Severity:
        return self.code.severity

    def at(self, path: str) -> "Finding":
        return replace(self, path=path)

    def __str__(self) -> str:
        place = " ".join(filter(None, [self.path, self.pointer and f"at {self.pointer}"]))
        return f"{place + ': ' if place else ''}{self.message} {self.fix} [{self.code}]"


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """One order, however many processes found them."""
    return sorted(set(findings), key=lambda f: (f.path, f.pointer, f.code, f.message))


def pointer_to(parts: Iterable[object]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in parts)
