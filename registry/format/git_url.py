"""The address of a registry's Git repository, as a user gives it."""

import re
from dataclasses import dataclass

from registry.format.errors import CannotRun
from registry.format.settings import LOOPBACK

_ANY_URL = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]*://|[\w.-]+@[\w.-]+:")
_WEB = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9.-]+|\[[0-9a-f:]+\])(?P<port>:[0-9]{1,5})?"
    r"(?P<path>(?:/[\w.~-]+)+)/?",
    re.IGNORECASE | re.ASCII,
)


def is_url(location: object) -> bool:
    """Whether it is meant as one. `GitUrl.read` says if it can be used."""
    return isinstance(location, str) and _ANY_URL.match(location) is not None


@dataclass(frozen=True)
class GitUrl:
    text: str  # what is fetched
    name: str  # the same for each spelling of one repository
    site: str | None  # the scheme, host and port; None for file://

    @classmethod
    def read(cls, text: str) -> "GitUrl":
        """A refused URL is never echoed, since it may hold a password."""
        if text.startswith("file:///") and text.isprintable():
            return cls(text, text.rstrip("/"), None)
        if text.lower().startswith("http") and re.search("[@?#]", text):
            raise CannotRun(
                "That URL has a user, a password or a query in it. Give only "
                "https://HOST/OWNER/REPOSITORY, and put a token in REGISTRY_TOKEN."
            )
        if (match := _WEB.fullmatch(text)) is None:
            raise CannotRun(
                "Give the registry's URL as https://HOST/OWNER/REPOSITORY, or file:///FOLDER. "
                "For SSH, clone it with Git and give that folder."
            )
        scheme, host = match["scheme"].lower(), match["host"].lower()
        if scheme == "http" and host.strip("[]") not in LOOPBACK:
            raise CannotRun(f"Anyone on the way to {host} could change what http gives. Use https.")
        site = f"{scheme}://{host}{match['port'] or ''}"
        return cls(site + match["path"], site + match["path"].removesuffix(".git"), site)

    def shares_site_with(self, other: str) -> bool:
        return self.site is not None and other.lower().startswith(f"{self.site}/")

    def __str__(self) -> str:
        return self.text
