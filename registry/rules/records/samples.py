"""A samples artifact. One can be large and signed many times, so each figure is worked out once."""

from dataclasses import dataclass, field
from functools import cached_property

from registry.format import effort, schemas, strict_json
from registry.format.findings import Code
from registry.format.strict_json import Json
from registry.runner.contract import statistics
from registry.runner.contract.records import timing_fields


@dataclass(frozen=True)
class Samples:
    digest: str
    job: str
    attempts: list[list[int]]
    conditions: list[Json]
    tolerance: Json | None = None
    _values: dict[str, list[int]] = field(default_factory=dict, compare=False)  # by statistic
    _timings: dict[str, Json] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, digest: str, data: bytes) -> "Samples":
        document = strict_json.parse_fast(data)
        if not schemas.acceptor("samples")(document):
            strict_json.check_values(document)
            schemas.require("samples", document, Code.INVALID_SAMPLES)
        effort.check()
        # The schema has bounded the trials, which are nearly all of it.
        trials = [attempt.pop("latencyNs") for attempt in document["attempts"]]
        strict_json.check_values(document)
        return cls(
            digest,
            document["job"],
            [list(map(int, attempt)) for attempt in trials],
            [attempt["conditions"] for attempt in document["attempts"]],
            document.get("tolerance"),
        )

    @cached_property
    def complete(self) -> bool:
        return bool(self.attempts) and all(self.attempts)

    @cached_property
    def totals(self) -> list[int]:
        return list(map(sum, self.attempts))

    @cached_property
    def baseline_totals(self) -> list[object] | None:
        """Our runner writes each baseline attempt's total into the candidate's own samples."""
        stated = [conditions.get("baselineTotalNs") for conditions in self.conditions]
        return stated if any(stated) else None

    @property
    def peak_bytes(self) -> int | None:
        return peak_bytes(self.conditions)

    def values(self, run: Json) -> list[int]:
        """Each attempt's primary statistic."""
        if (statistic := statistic_of(run)) not in self._values:
            self._values[statistic] = statistics.primary_values(self.attempts, statistic)
        return self._values[statistic]

    def timing(self, run: Json) -> Json:
        """The `timing` and `measurements` that this run should have."""
        if (statistic := statistic_of(run)) not in self._timings:
            self._timings[statistic] = timing_fields([self.reported(run)], statistic)
        return self._timings[statistic]

    def reported(self, run: Json) -> list[int]:
        """The attempt that the run's timing describes."""
        return self.attempts[statistics.median_position(self.values(run))]


def peak_bytes(conditions: list[Json]) -> int | None:
    """The most memory that one call held beyond its inputs, in any attempt that measured it."""
    stated = (one.get("peakBytes") for one in conditions)
    return max((one for one in stated if type(one) is int and one >= 0), default=None)


def statistic_of(run: Json) -> str:
    return "mean" if run.get("timing", {}).get("primaryStatistic", "mean") == "mean" else "median"
