"""Which torch a run used. For an eager or compiled baseline, torch is the implementation."""

import re
from typing import Any

# KernelBench's timings record no software. These are what it pinned when each host was timed.
_KERNELBENCH_PINS = {"H100_Modal": "2.9.0", "H100_PCIe_LambdaLabs": "2.5.0"}
_RELEASE = re.compile(r"[0-9]{1,4}\.[0-9]{1,4}(\.[0-9]{1,4})?")


def torch_of(run: dict[str, Any], environment: dict[str, Any]) -> str | None:
    """Its release, such as 2.9.0, where that is known. The arguments are specs."""
    framework = environment.get("software", {}).get("framework", {})
    if framework.get("name") in ("pytorch", "torch"):
        return release_of(framework["version"])
    source = run.get("sourceNative", {})
    if source.get("source") != "kernelbench":
        return None
    return _KERNELBENCH_PINS.get(source.get("benchmark", "").partition("/")[0])


def release_of(version: str) -> str | None:
    """2.9.0+cu128 is 2.9.0."""
    found = _RELEASE.match(version)
    return found[0] if found else None


def same_minor(one: str, other: str) -> bool:
    return one.split(".")[:2] == other.split(".")[:2]
