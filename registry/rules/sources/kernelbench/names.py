"""KernelBench's names for its problems, its hosts and its published timings."""

import re
from dataclasses import dataclass

from registry.format.strict_json import Json
from registry.format.text import slug
from registry.rules.records.modes import BASELINES, COMPILED, EAGER
from registry.runner.conventions.kernelbench import HOSTS, host_of
from registry.runner.conventions.kernelbench import SOURCE as SOURCE

REPOSITORY = "https://github.com/ScalingIntelligence/KernelBench"
LICENCE = "MIT"
CANDIDATE = "kernelbench_candidate"  # the interface of a ModelNew
PUBLISHED_FAMILY = "kernelbench_baseline_timing"

_LEVEL_SIZES = {1: 100, 2: 100, 3: 50}
_PROBLEM_URI = re.compile(
    rf"{re.escape(REPOSITORY)}/blob/[0-9a-f]{{40}}/KernelBench/level([0-9])/([0-9]{{1,3}})_[^/]*"
)
_SAMPLE_FILE = re.compile(r"level_([0-9]{1,2})_problem_([0-9]{1,6})_sample_([0-9]{1,6})_kernel\.py")
_BASELINE_ID = re.compile(r"([^/]+)/(torch|torch-compile-inductor)/level([0-9]{1,3})/([^/]+)")
_MODES = {EAGER: "torch", COMPILED: "torch-compile-inductor"}


@dataclass(frozen=True)
class BaselineId:
    """The external id of one of KernelBench's timings of a problem's own code."""

    host: str
    interface: str
    level: int
    file_name: str

    def __str__(self) -> str:
        return f"{self.host}/{_MODES[self.interface]}/level{self.level}/{self.file_name}"

    @property
    def name(self) -> str:
        stem = self.file_name.removesuffix(".py")
        return slug(f"kernelbench {self.host} {_MODES[self.interface]} l{self.level} {stem}")

    @property
    def title(self) -> str:
        host = HOSTS[self.host].title if self.host in HOSTS else self.host
        return f"{problem_title(self.file_name)} · {BASELINES[self.interface]} · {host}"


@dataclass(frozen=True)
class BaselineFilter:
    """Picks published timings. `host` may be any part of a host's name."""

    level: int | None = None
    interface: str | None = None
    host: str | None = None

    def __bool__(self) -> bool:
        return bool(self.level or self.interface or self.host)

    def picks(self, external_id: str) -> bool:
        timing = baseline_id(external_id)
        return (
            timing is not None
            and self.level in (None, timing.level)
            and self.interface in (None, timing.interface)
            and (self.host or "").lower() in timing.host.lower()
        )


@dataclass(frozen=True)
class SampleName:
    """What the name of a generated kernel's file says."""

    level: int
    problem: int
    sample: int

    @classmethod
    def of(cls, file_name: str) -> "SampleName | None":
        match = _SAMPLE_FILE.fullmatch(file_name)
        return (
            cls(level=int(match[1]), problem=int(match[2]), sample=int(match[3])) if match else None
        )

    def __str__(self) -> str:
        return f"level_{self.level}_problem_{self.problem}_sample_{self.sample}_kernel.py"


@dataclass(frozen=True)
class SuiteProblem:
    """One of a well-known set of problems."""

    suite: str
    size: int
    number: int


def suite_problem(uri: str) -> SuiteProblem | None:
    """Recognises a problem by the address that an operation gives for its code."""
    match = _PROBLEM_URI.fullmatch(uri)
    size = _LEVEL_SIZES.get(int(match[1]), 0) if match else 0
    if match is None or not 1 <= int(match[2]) <= size:
        return None
    return SuiteProblem(f"level {match[1]}", size, int(match[2]))


def level_of(folder_name: str) -> int | None:
    match = re.fullmatch("level([0-9]{1,2})", folder_name)
    return int(match[1]) if match else None


def number_of(file_name: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,6})_.*\.py", file_name)
    return int(match[1]) if match else None


def baseline_id(text: str) -> BaselineId | None:
    match = _BASELINE_ID.fullmatch(text)
    if match is None:
        return None
    interface = EAGER if match[2] == "torch" else COMPILED
    return BaselineId(host=match[1], interface=interface, level=int(match[3]), file_name=match[4])


def is_published_baseline(native: Json) -> bool:
    """`native` is a run's sourceNative."""
    return native.get("source") == SOURCE and bool(baseline_id(native.get("externalId", "")))


def published_profile(benchmark: str | None) -> str | None:
    """The published protocol covers two timing profiles. A run's host says which one it used."""
    host = host_of(benchmark)
    return host.profile if host else None


def problem_title(file_name: str) -> str:
    """`4_LeNet5.py` is LeNet5."""
    stem = re.sub(r"^[0-9]+_|\.py$", "", file_name)
    return " ".join(stem.replace("_", " ").split()) or file_name


def problem_path(level: int, file_name: str) -> str:
    return f"KernelBench/level{level}/{file_name}"
