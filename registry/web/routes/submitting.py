"""The forms, and the same as JSON."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NotRequired, cast

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from typing_extensions import TypedDict
from werkzeug.exceptions import Forbidden

from registry.format.errors import BadInput, Invalid, RegistryError
from registry.format.findings import Finding
from registry.format.saved.documents import read_json
from registry.format.saved.packet import read_records
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.records.standing import Standing
from registry.tasks.hosting.intake import Present, Receipt
from registry.tasks.reading.view import View, with_a_sound_index
from registry.tasks.writing import notes
from registry.tasks.writing.store import at_origin
from registry.tasks.writing.submit import Files
from registry.web import errors, guards
from registry.web.caching import reads
from registry.web.openapi import described
from registry.web.rendering import base_url, page
from registry.web.site import live_site, site


class ReceiptJson(TypedDict):
    """A new submission's also has the fields of `registry verify --base --json`.

    `fate` is new, sent_before, updated or sent_anew; or, of what is in the registry, present,
    retracted or superseded.
    """

    status: str
    findings: list[Finding]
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


routes = Blueprint("submitting", __name__)
NOTE_TYPES = [name for name in notes.NOTE_TYPES if name != "audit"]
NOTE_FIELDS = tuple(NoteJson.__annotations__)
_LABELS = {  # as on the form
    "/spec/text": "Your note",
    "/spec/author": "Your name",
    "/spec/measuredNs": "Measured time",
    "/spec/link": "An https link",
}


@routes.get("/submit")
@reads
def form(view: View) -> str:
    return page("submit.html", view, form={}, limits=site().config.limits)


@routes.post("/submit")
def records_form() -> ResponseReturnValue:
    kept = {"text": request.form.get("text", ""), "files": ""}
    try:
        uploads = (upload for upload in request.files.getlist("file") if upload.filename)
        inputs = [(shorten(str(upload.filename), 100), upload.read()) for upload in uploads]
        kept["files"] = ", ".join(name for name, _ in inputs)
        _admit()
        if kept["text"].strip():
            inputs.append(("The pasted text", kept["text"].encode()))
        if not inputs:
            raise BadInput("There is nothing to submit. Choose a file, or paste a manifest.")
        return _answer(_accept_files(inputs, at_their_origin=True))
    except RegistryError as error:
        return _again("submit.html", error, form=kept, limits=site().config.limits)


@routes.post("/sha256/<hex:name>/notes")
def note_form(name: str) -> ResponseReturnValue:
    subject = site().ask(lambda view: view.resolve(name))
    fields = request.form.to_dict()
    try:
        _admit()
        return _answer(_accept_note(fields | {"subject": subject}), subject)
    except Invalid as error:
        return _again("note.html", _in_the_forms_words(error, fields), form=fields, subject=subject)
    except RegistryError as error:
        return _again("note.html", error, form=fields, subject=subject)


@routes.post("/api/submissions")
@described("Submit manifests, or a packet with a signed run", body=Json | list[Any])
def records_json() -> tuple[ReceiptJson, int]:
    _admit()
    return _receipt_json(_accept_files([("The body", request.get_data())]))


@routes.post("/api/notes")
@described("Submit a note", body=NoteJson)
def note_json() -> tuple[ReceiptJson, int]:
    _admit()
    fields = read_json(request.get_data(), "The body")
    known = isinstance(fields, dict) and fields.keys() <= set(NOTE_FIELDS)
    if not known or not all(isinstance(value, str) for value in fields.values()):
        raise BadInput(
            f"Send an object whose fields are text, and among: {', '.join(NOTE_FIELDS)}."
        )
    return _receipt_json(_accept_note(fields))


def _admit() -> None:
    if not guards.submissions_open():
        raise Forbidden("This server takes no submissions. Use `registry submit` from a clone.")
    live_site().intake.admit(guards.client())


def _accept_files(
    inputs: list[tuple[str, bytes]], *, at_their_origin: bool = False
) -> Receipt | Present:
    """A program gets each finding at its record's path, and a person at the file that they sent."""
    origins: dict[str, str] = {}

    def read() -> Files:
        given: dict[str, bytes] = {}
        for name, data in inputs:
            files = read_records(data, name)
            given |= files
            origins.update(dict.fromkeys(files if at_their_origin else (), name))
        return given

    try:
        return _accept(read)
    except Invalid as error:
        placed = (at_origin(finding, origins.get(finding.path)) for finding in error.findings)
        raise Invalid(placed) from error


def _in_the_forms_words(error: Invalid, fields: Mapping[str, str]) -> Invalid:
    labels = _LABELS | ({"/spec/text": "What is wrong"} if fields.get("type") == "issue" else {})
    return Invalid(
        replace(
            finding,
            path=labels.get(finding.pointer, ""),
            pointer="",
            fix="Correct that field." if finding.fix.startswith("See schemas/") else finding.fix,
        )
        for finding in error.findings
    )


def _accept(read: Callable[[], Files], identity: bytes | None = None) -> Receipt | Present:
    live = live_site()
    return with_a_sound_index(
        lambda: live.intake.accept(guards.client(), live.commit(), read, identity)
    )


def _accept_note(fields: Mapping[str, str]) -> Receipt | Present:
    given = {name: fields.get(name, "").strip() for name in NOTE_FIELDS}
    if given["type"] not in NOTE_TYPES:
        raise BadInput(f"The note's type must be one of {', '.join(NOTE_TYPES)}.")
    subject = site().ask(lambda view: view.resolve(given["subject"]))
    optional = {name: given[name] for name in ("author", "measured", "link")}
    note = notes.note([subject], given["type"], given["text"], datetime.now(UTC), **optional)
    note = site().ask(lambda view: notes.once(view, note))
    # Without its time, so that a second click finds the first one's pull request.
    return _accept(lambda: {note.path: note.stored_bytes()}, notes.timeless(note))


def _status(receipt: Receipt | Present) -> int:
    return 200 if isinstance(receipt, Present) else 202 if receipt.pending else 201


def _answer(receipt: Receipt | Present, subject: str | None = None) -> ResponseReturnValue:
    def rendered(view: View) -> str:
        if isinstance(receipt, Present):
            return page("receipt.html", view, fallen=_fallen(view, receipt), subject=subject)
        return page("receipt.html", view, receipt=receipt, subject=subject, base=base_url(view))

    text = site().ask(rendered)
    return text, _status(receipt)


def _fallen(view: View, present: Present) -> dict[str, Standing]:
    states = {one: view.records.corrections.standing(one) for one in present.digests}
    return {digest: state for digest, state in states.items() if not state.current}


def _again(template: str, error: RegistryError, **context: Any) -> ResponseReturnValue:
    problem = errors.explain(error)
    text = site().ask(lambda view: page(template, view, problem=problem, **context))
    return text, problem.status, problem.headers


def _receipt_json(receipt: Receipt | Present) -> tuple[ReceiptJson, int]:
    if isinstance(receipt, Present):
        fallen = site().ask(lambda view: _fallen(view, receipt))
        fate = next((state.state for state in fallen.values()), "present")
        nowhere = ReceiptJson(
            status="valid", findings=[], branch=None, url=None, pending=False, fate=fate
        )
        return nowhere, 200
    where = {
        "branch": receipt.branch,
        "url": receipt.url,
        "pending": receipt.pending,
        "fate": receipt.fate,
    }
    return cast(ReceiptJson, receipt.review.to_json() | where), _status(receipt)
