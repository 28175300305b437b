"""Rule 3: standing is decided once, and reaches all that depends on it.

- A record stands unless a Correction is in force on it. One is until a `reinstate` names it; dates
  decide nothing.
- A run stands only while its implementation, workload, operation, protocol and environment do.
  A serving run stands only while its model, configuration, stack and workload do.
- A graver Correction never hides a retraction.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from registry.format.findings import Code, Finding
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import path_of, short
from registry.format.strict_json import Json

PART_ROLES = ("implementation", "workload", "operation", "protocol", "environment")
State = Literal["current", "retracted", "superseded", "withheld"]
_STATES: dict[str, State] = {
    "withhold": "withheld",
    "retract": "retracted",
    "supersede": "superseded",
}


@dataclass(frozen=True)
class Standing:
    state: State = "current"  # the gravest wins
    reason: str | None = None
    replacement: str | None = None  # whatever the state, if it was also superseded
    correction: str | None = None
    retraction: str | None = None  # its reason, whatever the state

    @property
    def current(self) -> bool:
        return self.state == "current"

    @property
    def withheld(self) -> bool:
        return self.state == "withheld"

    def __str__(self) -> str:
        if self.replacement is None:
            return self.label
        also = "" if self.state == "superseded" else f"{self.label}, and "
        return f"{also}superseded by {self.replacement}"

    @property
    def label(self) -> str:
        return "retracted and withheld" if self.withheld and self.retraction else self.state


_CURRENT = Standing()


@dataclass(frozen=True)
class RunParts:
    """The digests of a run and of all that it rests on."""

    run: str
    implementation: str
    workload: str
    protocol: str
    environment: str
    operation: str | None  # its workload's; unknown once that is withheld
    implementation_operation: str | None


@dataclass(frozen=True)
class FallenPart:
    role: str  # such as "implementation"
    digest: str
    standing: Standing

    def __str__(self) -> str:
        return f"its {self.role}, {short(self.digest)}, was {self.standing.label}"


class Corrections:
    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._by_target: dict[str, list[Manifest]] = defaultdict(list)
        for manifest in sorted(manifests, key=lambda m: (m.spec["createdAt"], m.digest)):
            self._by_target[manifest.spec["target"]].append(manifest)
        self.fallen = frozenset(d for d in self._by_target if not self.standing(d).current)
        self.withheld = frozenset(d for d in self.fallen if self.standing(d).withheld)

    def in_force(self, digest: str) -> list[Manifest]:
        return [
            correction
            for correction in self._by_target.get(digest, ())
            if correction.spec["action"] in _STATES and not self._reinstated(correction.digest)
        ]

    def standing(self, digest: str) -> Standing:
        if digest not in self._by_target:
            return _CURRENT
        newest = {correction.spec["action"]: correction for correction in self.in_force(digest)}
        replacement = newest["supersede"].spec["replacement"] if "supersede" in newest else None
        retraction = newest["retract"].spec["reason"] if "retract" in newest else None
        for action, state in _STATES.items():
            if latest := newest.get(action):
                return Standing(
                    state, latest.spec["reason"], replacement, latest.digest, retraction
                )
        return _CURRENT

    def successors(self, digest: str) -> Iterator[str]:
        """All that supersedes it, directly or in turn: by the newest Correction first."""
        pending, seen = self._replacements(digest), set()
        while pending:
            if (reached := pending.pop()) not in seen:
                seen.add(reached)
                yield reached
                pending += self._replacements(reached)

    def fallen_parts(self, parts: RunParts) -> list[FallenPart]:
        named = ((role, getattr(parts, role)) for role in PART_ROLES)
        corrected = ((role, digest) for role, digest in named if digest in self._by_target)
        fallen = (FallenPart(role, digest, self.standing(digest)) for role, digest in corrected)
        return [part for part in fallen if not part.standing.current]

    def why_fallen(self, parts: RunParts) -> str | None:
        """None if the run stands."""
        if not (own := self.standing(parts.run)).current:
            return f"it was {own.label}"
        return next(map(str, self.fallen_parts(parts)), None)

    def _replacements(self, digest: str) -> list[str]:
        return [m.spec["replacement"] for m in self.in_force(digest) if "replacement" in m.spec]

    def _reinstated(self, correction: str) -> bool:
        return any(m.spec["action"] == "reinstate" for m in self._by_target.get(correction, ()))


def correction_faults(spec: Json) -> list[Finding]:
    if "replacement" in spec and spec["action"] != "supersede":
        message, fix = "Only `supersede` names a replacement.", "Remove it."
    elif spec.get("replacement") == spec["target"]:
        message, fix = "A record cannot supersede itself.", "Name the record that replaces it."
    else:
        return []
    return [Finding(Code.INVALID_CORRECTION, message, fix, "/spec/replacement")]


def closed_loops(new: Iterable[Manifest], after: Corrections) -> Iterator[Finding]:
    """Refused in a change, and not by `verify`: a registry may hold such a loop already."""
    for correction in new:
        target = correction.spec["target"]
        in_force = correction in after.in_force(target) and "replacement" in correction.spec
        if in_force and target in after.successors(correction.spec["replacement"]):
            yield Finding(
                Code.INVALID_CORRECTION,
                f"Its replacement is already superseded by {target}, so neither would be current.",
                "Run `registry reinstate` on the replacement first.",
                "/spec/replacement",
                path_of(Kind.CORRECTION, correction.digest),
            )
