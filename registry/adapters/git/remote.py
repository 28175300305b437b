"""Fetching and pushing. The token is handed over on request, and is never part of a URL."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pygit2

from registry.adapters.git.repository import GIT_ERRORS, MAIN, Repository
from registry.format.errors import CannotRun
from registry.format.text import one_line, shorten

UPSTREAM = "refs/registry/upstream"

pygit2.settings.server_connect_timeout = 20_000
pygit2.settings.server_timeout = 60_000


class ForgeError(CannotRun):
    """The forge did not do it. Nothing is lost, and trying again is safe."""


@dataclass(frozen=True)
class Remote:
    url: str
    token: str | None = field(default=None, repr=False)

    def fetch_main(self, repository: Repository) -> str:
        try:
            remote = repository.raw.remotes.create_anonymous(self.url)
            remote.fetch([f"+{MAIN}:{UPSTREAM}"], callbacks=_Callbacks(self), proxy=self._proxy)
            heads = {head.name: str(head.oid) for head in remote.list_heads(connect=False)}
        except GIT_ERRORS as error:
            raise self._failed("fetch from", error) from None  # it may quote a password
        if MAIN not in heads:
            raise ForgeError(f"{self.url} has no branch main. Push the registry there first.")
        return heads[MAIN]

    def push(self, repository: Repository, branch: str) -> None:
        """A branch is named by its records, so one that is there is only ever moved forward."""
        ref, callbacks = f"refs/heads/{branch}", _Callbacks(self)
        try:
            remote = repository.raw.remotes.create_anonymous(self.url)
            for head in remote.list_heads(_Callbacks(self), self._proxy):
                if head.name == ref and not _is_behind(repository, str(head.oid), ref):
                    return
            remote = repository.raw.remotes.create_anonymous(self.url)
            remote.push([f"{ref}:{ref}"], callbacks, self._proxy)
        except GIT_ERRORS as error:
            raise self._failed("push to", error) from None  # it may quote a password
        if callbacks.rejection:  # libgit2 raises nothing for this
            raise self._failed(
                "push to", f"it was rejected: {callbacks.rejection} {callbacks.said}"
            )

    @property
    def _proxy(self) -> Any:
        return self.url.startswith("https:") or None

    def _failed(self, action: str, problem: object) -> ForgeError:
        text = str(problem).replace(self.token, "***") if self.token else str(problem)
        return ForgeError(
            f"Could not {action} {self.url}: {shorten(one_line(text), 300)}. Check the forge and "
            "REGISTRY_TOKEN, then try again."
        )


def _is_behind(repository: Repository, commit: str, ref: str) -> bool:
    ours = repository.ref(ref)
    return bool(
        ours and ours != commit and repository.find(commit) and repository.descends(ours, commit)
    )


class _Callbacks(pygit2.RemoteCallbacks):
    def __init__(self, remote: Remote) -> None:
        super().__init__()
        self._remote, self._asked = remote, False
        self.rejection: str | None = None
        self.said = ""  # what the forge's hooks printed, which is often the real reason

    def credentials(self, url: str, username_from_url: str | None, allowed_types: Any) -> Any:
        # A redirect, or an insteadOf rule, may have led somewhere else.
        if urlsplit(url)[:2] != urlsplit(self._remote.url)[:2]:
            raise pygit2.GitError("another host asked for the token")
        if self._asked or not self._remote.token:
            raise pygit2.GitError("the token was refused" if self._asked else "it needs a token")
        self._asked = True
        return pygit2.UserPass("x-access-token", self._remote.token)

    def sideband_progress(self, string: str) -> None:
        self.said = (self.said + string)[-2000:]

    def push_update_reference(self, refname: str, message: str | None) -> None:
        self.rejection = self.rejection or message
