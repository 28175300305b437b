"""How the server is set up. Each setting is a flag of `registry serve`, or a variable."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from registry.format.errors import CannotRun
from registry.tasks.hosting.intake import Limits


@dataclass(frozen=True)
class Config:
    submissions: bool | None = None  # None: only for a request from this machine
    hosts: tuple[str, ...] = ()  # besides loopback, IP addresses and the baseUrl's
    proxies: int = 0
    forge: str | None = None
    forge_kind: str | None = None
    poll_seconds: float = 10  # between fetches from the forge
    limits: Limits = field(default_factory=Limits)

    @classmethod
    def from_environment(
        cls,
        *,
        submissions: str | None = None,
        hosts: Iterable[str] = (),
        proxies: int | None = None,
        forge: str | None = None,
        forge_kind: str | None = None,
        exposed: bool = False,
    ) -> "Config":
        """What is given wins. `exposed` says that it listens on more than loopback."""
        choice = submissions or os.environ.get("REGISTRY_SUBMISSIONS")
        if choice and choice not in ("on", "off"):
            raise CannotRun("Set REGISTRY_SUBMISSIONS to on or off.")
        proxies = _number("REGISTRY_PROXIES", 0) if proxies is None else proxies
        names = [*hosts, *os.environ.get("REGISTRY_HOSTS", "").replace(",", " ").split()]
        return cls(
            submissions=choice == "on" if choice or exposed or proxies else None,
            hosts=tuple(name.lower() for name in names),
            proxies=proxies,
            forge=forge,
            forge_kind=forge_kind,
            poll_seconds=max(_number("REGISTRY_POLL_SECONDS", 10), 1),
        )


def _number(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal():
        raise CannotRun(f"Set {name} to a whole number.")
    return int(text)
