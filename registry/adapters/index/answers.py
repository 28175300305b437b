"""What the index gives back. None of it knows of Corrections."""

from dataclasses import dataclass
from typing import NamedTuple

from registry.format.paths import Shelf
from registry.format.replies import reply
from registry.format.strict_json import Json
from registry.rules.records.ranking import Group
from registry.rules.records.standing import RunParts
from registry.rules.records.values import Value


class IndexedRecord(NamedTuple):
    digest: str
    shelf: Shelf
    title: str


class IndexedRun(NamedTuple):
    """A run, with what a table shows of its parts. That is None where a part is not here."""

    digest: str
    implementation: str
    workload: str
    protocol: str
    environment: str
    operation: str | None
    implementation_operation: str | None
    own_title: str
    operation_title: str | None
    implementation_title: str | None
    environment_title: str | None
    card: str | None
    sizes: str | None
    correctness: str | None
    status: str
    source: str | None
    observed_at: str
    metric: str
    number: float | None
    trials: int | None
    low: int | None
    high: int | None
    interface: str | None
    code: str | None  # its implementation's pin
    problem: str | None  # its operation's
    has_evidence: bool  # it is signed or rerun, or pins its samples; if not, it is only reported

    @property
    def title(self) -> str:
        """A measured run has no title of its own, since its spec does not name what it measured."""
        if not self.own_title.startswith("run-"):
            return self.own_title
        parts = (self.operation_title, self.implementation_title, self.environment_title)
        return " · ".join(filter(None, parts)) or self.own_title

    @property
    def interval(self) -> tuple[int, int] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    @property
    def value(self) -> Value | None:
        if self.number is None:
            return None
        metric, statistic, unit = self.metric.split(":")
        return Value(self.number, unit, metric, statistic, self.trials, self.interval)

    @property
    def group(self) -> Group:
        return Group(self.workload, self.protocol, self.environment, self.metric)

    @property
    def key(self) -> str | None:
        if self.operation is None or self.correctness is None:
            return None
        return self.group.key(self.operation, self.correctness)

    @property
    def parts(self) -> RunParts:
        return RunParts(
            run=self.digest,
            implementation=self.implementation,
            workload=self.workload,
            protocol=self.protocol,
            environment=self.environment,
            operation=self.operation,
            implementation_operation=self.implementation_operation,
        )


class CaseSizes(NamedTuple):
    text: str
    axes_text: str  # as the tables hold them, with the operation's constant axes
    shapes_text: str

    @property
    def axes(self) -> dict[str, int]:
        pairs = (pair.rpartition("=") for pair in self.axes_text.split())
        return {axis: int(size) for axis, _, size in pairs if size.isdecimal()}

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return shapes_in(self.shapes_text)


def shapes_in(stored: str) -> list[tuple[int, ...]]:
    """Parses a workload's column `shapes`."""
    split = (shape.split("x") for shape in stored.split())
    return [tuple(map(int, sizes)) for sizes in split if all(map(str.isdecimal, sizes))]


@dataclass(frozen=True)
class OperationCounts:
    total: int
    runs: dict[str, int]  # of the operations that have most


class Pairing(NamedTuple):
    run: str
    workload: str
    card: str


@dataclass(frozen=True)
class Abridged:
    """A Publication without its runs, or a Note without its subjects: they may be a thousand."""

    digest: str
    spec: Json


@reply("digest=publication.digest source published license attribution project upstream_id")
@dataclass(frozen=True)
class Published:
    publication: Abridged
    project: str
    upstream_id: str | None

    @property
    def source(self) -> Json:
        return dict(self.publication.spec["source"])

    @property
    def published(self) -> str:
        return str(self.publication.spec["published"])

    @property
    def license(self) -> str | None:
        return self.publication.spec.get("license")

    @property
    def attribution(self) -> str | None:
        return self.publication.spec.get("attribution")
