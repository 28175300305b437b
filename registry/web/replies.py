"""The JSON that only a server takes or gives. That of reads is in tasks/reading/replies.py."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class FindingJson(TypedDict):
    code: str
    severity: str
    path: str
    pointer: str
    message: str
    fix: str


class ErrorJson(TypedDict):
    error: str
    findings: list[FindingJson]


class ReceiptJson(TypedDict):
    """A new submission's also has the fields of `registry verify --base --json`.

    `fate` is new, sent_before, updated or sent_anew; or, of what is in the registry, present,
    retracted or superseded.
    """

    status: str
    findings: list[FindingJson]
    branch: str | None
    url: str | None
    pending: bool
    fate: str


class NoteJson(TypedDict):
    subject: str
    type: str
    text: str
    author: NotRequired[str]
    measured: NotRequired[str]
    link: NotRequired[str]


class HealthJson(TypedDict):
    status: Literal["ok", "stale"]
    commit: str
    reason: str | None
