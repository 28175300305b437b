"""A reply to a GET depends only on the commit, the day and the address, so it is kept by those."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import wraps
from hashlib import sha256
from typing import Any

from flask import Response, current_app, make_response, request
from flask.typing import ResponseReturnValue

from registry.format.instants import today
from registry.tasks.reading.view import View
from registry.web.guards import submissions_open
from registry.web.site import site

MAX_BYTES = 64 << 20
IMMUTABLE = {"Cache-Control": "public, max-age=31536000, immutable"}  # only for what a digest fixes
_OVERHEAD = 2000  # of one kept reply, besides its body


@dataclass(frozen=True, slots=True)
class _Kept:
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    etag: str

    @classmethod
    def of(cls, response: Response, commit: str | None) -> "_Kept":
        body = response.get_data()
        response.set_etag(etag := sha256(body).hexdigest()[:32])
        response.headers.setdefault("Cache-Control", "no-cache")
        response.headers["X-Registry-Commit"] = commit or ""
        return cls(response.status_code, list(response.headers), body, etag)

    def response(self) -> Response:
        asked = "HTTP_IF_NONE_MATCH" in request.environ
        if asked and self.status == 200 and request.if_none_match.contains_weak(self.etag):
            return Response(None, 304, self.headers)
        return Response(self.body, self.status, self.headers)


class Replies:
    """The least recently used go first."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._kept: OrderedDict[Hashable, _Kept] = OrderedDict()
        self._lock = threading.Lock()
        self._room = self._max_bytes = max_bytes
        self._commit: str | None = None

    def get(self, commit: str, key: Hashable) -> _Kept | None:
        with self._lock:
            if commit != self._commit:
                self._kept.clear()
                self._commit, self._room = commit, self._max_bytes
            if kept := self._kept.get(key):
                self._kept.move_to_end(key)
            return kept

    def put(self, commit: str | None, key: Hashable, kept: _Kept) -> None:
        with self._lock:
            if commit == self._commit and key not in self._kept:
                self._kept[key] = kept
                self._room -= len(kept.body) + _OVERHEAD
                while self._room < 0:
                    self._room += len(self._kept.popitem(last=False)[1].body) + _OVERHEAD


def reads(function: Callable[..., ResponseReturnValue]) -> Callable[..., Response]:
    """Gives a route its View, an ETag and a place in the cache."""

    @wraps(function)
    def route(**arguments: Any) -> Response:
        replies: Replies = current_app.extensions["replies"]
        address = request.scheme, request.host, request.script_root, request.path
        key = sha256(request.query_string).digest(), address, today(), submissions_open()

        def render(view: View) -> _Kept:
            fresh = _Kept.of(make_response(function(view, **arguments)), view.commit)
            replies.put(view.commit, key, fresh)
            return fresh

        commit = site().commit()
        return (replies.get(commit, key) or site().ask(render, commit)).response()

    return route
