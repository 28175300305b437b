"""An error as a page, or as JSON."""

import logging
import re
from dataclasses import dataclass, field

from flask import redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.exceptions import NotFound as NoSuchRoute

from registry.format.effort import TooCostly
from registry.format.errors import BadInput, Invalid, NotFound
from registry.format.findings import Finding
from registry.format.strict_json import Json
from registry.tasks.hosting.intake import OverLimit
from registry.tasks.reading.view import Ambiguous
from registry.web.rendering import as_json, href, page
from registry.web.site import site

log = logging.getLogger("registry")
_BREAK = re.compile(r"[\s\u00ad\u200b\u2060]|(?<=[0-9a-f])[-\u2010]\s*(?=[0-9a-f]{2})")
_COPIED = re.compile(r"/sha256/([0-9a-fA-F]{8,64})(\.json|/[\w.]+)?")
_TITLES = {404: "Not found", 413: "Too large", 429: "Too many submissions", 503: "Unavailable"}


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    findings: list[Finding] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return _TITLES.get(self.status, "That cannot be done")


def explain(error: Exception) -> Refusal:
    match error:
        case Invalid():
            return Refusal(422, "That is not valid.", error.findings[:200])
        case Ambiguous():
            return Refusal(404, "That names several records. Choose one.", choices=error.digests)
        case NotFound():
            return Refusal(404, str(error))
        case BadInput():
            return Refusal(400, str(error))
        case TooCostly():
            return Refusal(413, str(error))
        case OverLimit():
            return Refusal(429, str(error), headers={"Retry-After": "3600"})
        case MethodNotAllowed():
            allowed = ", ".join(error.valid_methods or ())
            return Refusal(405, f"This address takes {allowed}.", headers={"Allow": allowed})
        case HTTPException(code=404):
            return Refusal(404, "There is no page at this address.")
        case HTTPException(code=413):
            limit = site().config.limits.body_bytes >> 20
            return Refusal(413, f"That is over the limit of {limit} MiB. Use `registry submit`.")
        case HTTPException():
            return Refusal(error.code or 400, error.description or "")
    # The details name this machine's files, and are the maintainer's to read.
    log.error("Could not answer %r: %s", request.path, error)
    return Refusal(503, "The server could not do that just now. Nothing is lost: try again.")


def _mended_permalink(path: str) -> str | None:
    """The permalink without what a copy from a paper adds: a break, or punctuation after it."""
    copied = _COPIED.fullmatch(_BREAK.sub("", path).rstrip(".,;:!?)]}>'\"”’。"))
    mended = copied and f"/sha256/{copied[1]}{copied[2] or ''}"
    return mended if mended != path else None


def respond(error: Exception) -> ResponseReturnValue:
    if isinstance(error, NoSuchRoute) and (mended := _mended_permalink(request.path)):
        return redirect(href(mended))
    problem = explain(error)
    if request.path.startswith("/api/") or request.path.endswith(".json"):
        document: Json = {"error": problem.message, "findings": problem.findings}
        document |= {"status": "invalid"} if problem.findings else {}
        document |= {"digests": problem.choices} if problem.choices else {}
        return as_json(document), problem.status, problem.headers
    return page("error.html", None, problem=problem), problem.status, problem.headers
