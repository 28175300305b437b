"""Which runs compare, and their ranks."""

from collections.abc import Iterable
from dataclasses import dataclass

from registry.format.canonical import canonical, digest_of
from registry.format.strict_json import Json
from registry.rules.records.values import primary_value


@dataclass(frozen=True, slots=True)
class Group:
    """The runs of one comparison key. The key's other parts all follow from the workload."""

    workload: str
    protocol: str
    environment: str
    metric: str

    @classmethod
    def of(cls, run: Json) -> "Group":
        value = primary_value(run)
        metric = value.key if value else "none"
        return cls(run["workloadDigest"], run["protocolDigest"], run["environmentDigest"], metric)

    def key(self, operation: str, correctness: str) -> str:
        """The comparison key. It takes the workload's operation and `correctness_digest`."""
        parts = {
            "v": 1,
            "operation": operation,
            "workload": self.workload,
            "protocol": self.protocol,
            "environment": self.environment,
            "correctness": correctness,
            "metric": self.metric,
        }
        return digest_of(canonical(parts))


def correctness_digest(workload: Json) -> str:
    return digest_of(canonical({"correctness": workload["correctness"]}))


@dataclass(frozen=True, slots=True)
class Entrant:
    digest: str
    value: float  # with the sign that makes lower better
    interval: tuple[int, int] | None
    source_native: bool


def dense_ranks(entrants: Iterable[Entrant]) -> dict[str, int]:
    """Best first. Equal values tie; so does a run whose interval overlaps every tied run's.

    Intervals are not used where a source made the comparison, so as to keep the source's order.
    """
    ordered = sorted(entrants, key=lambda entrant: (entrant.value, entrant.digest))
    use_intervals = not any(entrant.source_native for entrant in ordered)
    ranks: dict[str, int] = {}
    rank, previous = 0, None
    # The highest low end and the lowest high end in the tie: overlap these, and you overlap all.
    shared: tuple[int, int] | None = None
    for entrant in ordered:
        own = entrant.interval if use_intervals else None
        overlaps = own and shared and own[0] <= shared[1] and shared[0] <= own[1]
        if entrant.value == previous or overlaps:
            shared = own and shared and (max(own[0], shared[0]), min(own[1], shared[1]))
        else:
            rank, shared = rank + 1, own
        ranks[entrant.digest], previous = rank, entrant.value
    return ranks
