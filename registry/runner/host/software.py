"""Which torch a run used. For an eager or compiled baseline, torch is the implementation."""

import re
from typing import Any

from registry.runner.conventions import kernelbench

_RELEASE = re.compile(r"[0-9]{1,4}\.[0-9]{1,4}(\.[0-9]{1,4})?")


def torch_of(run: dict[str, Any], environment: dict[str, Any]) -> str | None:
    """Its release, such as 2.9.0, where that is known. The arguments are specs."""
    framework = environment.get("software", {}).get("framework", {})
    if framework.get("name") in ("pytorch", "torch"):
        return release_of(framework["version"])
    return kernelbench.pinned_torch(run)


def release_of(version: str) -> str | None:
    """2.9.0+cu128 is 2.9.0."""
    release = _RELEASE.match(version)
    return release[0] if release else None


def same_minor(one: str, other: str) -> bool:
    return one.split(".")[:2] == other.split(".")[:2]
