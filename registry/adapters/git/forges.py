"""GitHub, and Gitea or Forgejo: a place to push to, and a pull request.

Every address is built from the one that the user configured. None is taken from a reply, and no
redirect is followed, so the token goes to that host alone.
"""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

import requests

from registry.adapters import https
from registry.adapters.git.remote import ForgeError, Remote
from registry.format.errors import CannotRun
from registry.format.settings import LOOPBACK, ForgeAddress
from registry.format.text import one_line, shorten

_REPOSITORY = re.compile(r"(https?://[^/@?#\s]+(?:/[\w.~-]+)*?)/([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_TRIES = 4


@dataclass(frozen=True)
class Patience:
    timeout: float = 30  # for one reply
    longest_wait: float = 90  # a longer retry-after ends the attempt
    sleep: Callable[[float], None] = time.sleep


class Forge(ABC):
    headers: ClassVar[dict[str, str]] = {}
    pull_exists: ClassVar[int]  # the status that says so
    pull_page: ClassVar[str]

    def __init__(self, url: str, token: str | None, patience: Patience | None = None) -> None:
        match = _REPOSITORY.fullmatch(url)
        if not match:  # not echoed, since it may hold a password
            raise CannotRun("Give the forge as https://HOST/OWNER/REPOSITORY, with no credentials.")
        if url.startswith("http:") and urlsplit(url).hostname not in LOOPBACK:
            raise CannotRun(f"{url} would carry the token unencrypted. Use https.")
        if token and not re.fullmatch("[!-~]+", token):
            raise CannotRun("The token has a space or an unusual character in it. Set it again.")
        self.site, self.name = match[1], match[2]
        self.token, self._patience = token, patience or Patience()
        self.upstream = self._remote(self.name)

    @property
    @abstractmethod
    def api(self) -> str: ...

    @abstractmethod
    def _fork(self) -> str:
        """The full name of the user's fork, once it can be pushed to."""

    @abstractmethod
    def _find_pull(self, owner: str, branch: str) -> Any: ...

    @cached_property
    def _session(self) -> https.Session:
        return https.Session()

    def require_token(self) -> None:
        if not self.token:
            raise ForgeError(f"Set REGISTRY_TOKEN to a token for {self.site}, then try again.")

    def propose(
        self,
        branch: str,
        title: str,
        body: str,
        push: Callable[[Remote], None],
        *,
        is_an_update: bool,
    ) -> str:
        """Pushes to the repository, or else to a fork, and returns the pull request's URL."""
        self.require_token()
        try:
            _, about = self._call("GET", f"repos/{self.name}")
            name = self._push(push, may_push=bool(about.get("permissions", {}).get("push")))
            owner = name.partition("/")[0]
            request = {"title": title, "body": body, "base": "main"}
            request["head"] = self._head(owner, branch)
            status, pull = self._call("POST", f"repos/{self.name}/pulls", request, self.pull_exists)
            if status == self.pull_exists and not (existing := self._find_pull(owner, branch)):
                raise self._refused("the pull request", status, pull)
            number = int((existing if status == self.pull_exists else pull)["number"])
            if is_an_update and status == self.pull_exists:
                self._call("PATCH", f"repos/{self.name}/pulls/{number}", {"body": body})
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ForgeError(f"{self.api} gave an unexpected reply. Check --forge-kind.") from error
        return f"{self.site}/{self.name}/{self.pull_page}/{number}"

    def was_turned_down(self, url: str) -> bool:
        """Whether the pull request that `propose` gave is closed, and was not merged."""
        _, pull = self._call("GET", f"repos/{self.name}/pulls/{int(url.rpartition('/')[2])}")
        return isinstance(pull, dict) and pull.get("state") == "closed" and not pull.get("merged")

    def _push(self, push: Callable[[Remote], None], *, may_push: bool) -> str:
        """The full name of the repository that took the branch."""
        name = self.name if may_push else self._fork()
        push(self._remote(name))
        return name

    def _head(self, owner: str, branch: str) -> str:
        return branch if owner == self.name.partition("/")[0] else f"{owner}:{branch}"

    def _remote(self, name: str) -> Remote:
        return Remote(f"{self.site}/{quote(name)}.git", self.token)

    def _call(self, method: str, path: str, body: object = None, *also: int) -> tuple[int, Any]:
        """Every call here is safe to repeat, so a 5xx or a timeout is retried."""
        for attempt in range(_TRIES):
            wait = float(2**attempt)
            try:
                reply = self._session.request(
                    method,
                    f"{self.api}/{path}",
                    json=body,
                    headers=self.headers,
                    auth=self._authorise,
                    timeout=self._patience.timeout,
                    allow_redirects=False,
                )
            except OSError as error:
                if https.is_about_certificates(error):
                    unchecked = f"The certificate of {self.api} could not be checked."
                    raise ForgeError(f"{unchecked} {https.CERTIFICATE_FIX}") from error
                problem = f"did not answer ({type(error).__name__})"
            else:
                status = reply.status_code
                if status < 300 or status in also:
                    return status, _json(reply)
                if (limit := _rate_limit(reply)) is not None:
                    problem, wait = f"is rate-limiting this token for {limit:.0f} s", limit
                elif status >= 500:
                    problem = f"answered {status}"
                else:
                    raise self._refused(f"{method} {path}", status, _json(reply))
            if wait > self._patience.longest_wait or attempt == _TRIES - 1:
                break
            self._patience.sleep(wait)
        raise ForgeError(f"{self.api} {problem}. Try again later.")

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _refused(self, what: str, status: int, reply: Any) -> ForgeError:
        said = str(reply.get("message", "") if isinstance(reply, dict) else "")
        said = shorten(one_line(said.replace(self.token or "\0", "***")), 200)
        fix = "Check the forge's address, and that REGISTRY_TOKEN may write to repositories."
        if status == 401:
            fix = "The token is wrong or has expired: set a new one in REGISTRY_TOKEN."
        return ForgeError(f"{self.api} refused {what}: {status} {said}. {fix}")


class GitHub(Forge):
    headers: ClassVar = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    pull_exists, pull_page = 422, "pull"

    @property
    def api(self) -> str:
        public = self.site == "https://github.com"
        return "https://api.github.com" if public else f"{self.site}/api/v3"

    def _push(self, push: Callable[[Remote], None], *, may_push: bool) -> str:
        if not may_push:  # GitHub says that of an Actions or App token which can push
            with suppress(ForgeError):
                push(self.upstream)
                return self.name
        try:
            return super()._push(push, may_push=may_push)
        except ForgeError as error:
            if not re.search("`?workflows?`? (scope|permission)", str(error)):
                raise
            raise ForgeError(
                "GitHub refused the push: your fork lacks a change to the registry's workflows, "
                "and the token may not write those. Press Sync fork on the fork's page, or give "
                "the token the `workflow` scope; then try again."
            ) from error

    def _fork(self) -> str:
        _, fork = self._call("POST", f"repos/{self.name}/forks", {"default_branch_only": True})
        name = str(fork["full_name"])
        for attempt in range(7):  # GitHub answers first and copies afterwards
            status, _ = self._call("GET", f"repos/{quote(name)}/git/ref/heads/main", None, 404, 409)
            if status < 300:
                # A push to a stale fork would carry main's workflow changes, which needs a further
                # scope. A fork whose main has diverged cannot be synced, and may take it anyway.
                sync = f"repos/{quote(name)}/merge-upstream"
                self._call("POST", sync, {"branch": "main"}, 403, 404, 409, 422)
                return name
            self._patience.sleep(2**attempt / 2)
        raise ForgeError(f"The fork {name} is not ready yet. Try again in a minute.")

    def _find_pull(self, owner: str, branch: str) -> Any:
        query = f"head={quote(f'{owner}:{branch}', safe='')}&base=main&state=open"
        return next(iter(self._call("GET", f"repos/{self.name}/pulls?{query}")[1]), None)


class Gitea(Forge):
    pull_exists, pull_page = 409, "pulls"

    @property
    def api(self) -> str:
        return f"{self.site}/api/v1"

    def _fork(self) -> str:
        status, fork = self._call("POST", f"repos/{self.name}/forks", {}, 409)
        if status != 409:
            return str(fork["full_name"])
        # It exists, perhaps under another name; or an unrelated repository has taken the name.
        user = self._call("GET", "user")[1]["login"]
        for page in range(1, 100):
            _, forks = self._call("GET", f"repos/{self.name}/forks?limit=50&page={page}")
            if mine := [fork for fork in forks if fork["owner"]["login"] == user]:
                return str(mine[0]["full_name"])
            if not forks:
                break
        raise ForgeError(f"Could not fork {self.name} for {user}. Fork it by hand, and try again.")

    def _find_pull(self, owner: str, branch: str) -> Any:
        path = f"repos/{self.name}/pulls/main/{quote(self._head(owner, branch), safe='/:')}"
        status, pull = self._call("GET", path, None, 404)
        return pull if status < 300 else None


def connect(address: ForgeAddress, token: str | None, patience: Patience | None = None) -> Forge:
    return (GitHub if address.kind == "github" else Gitea)(address.url, token, patience)


def _rate_limit(reply: requests.Response) -> float | None:
    """Seconds to wait, if this refusal is a rate limit."""
    if reply.status_code not in (403, 429):
        return None
    if (after := reply.headers.get("retry-after", "")).isdecimal():
        return float(after)
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(float(reset) - time.time(), 1)
    return 60.0 if reply.status_code == 429 else None


def _json(reply: requests.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        return None
