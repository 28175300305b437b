"""What a problem convention is given of the user's files, and what it makes of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.records.source_files import SourceFile
from registry.runner.contract.rules import DEFAULT_RULES, Rules
from registry.tasks.conventions.whole_source import Gathering, whole_source


@dataclass(frozen=True)
class Pair:
    """A problem, with the kernels that are for it."""

    problem: Path
    kernels: list[Path] = field(default_factory=list)
    group: str | None = None  # its folder among the problems, or its level
    label: str | None = None  # by default, its file's name


@dataclass(frozen=True)
class OwnCode:
    """A request to time the user's own files. With no kernel, the problem's own code is timed."""

    problem: Path
    kernels: tuple[Path, ...] = ()  # each may be a library's function, as in mylib.ops:softmax
    samples: Path | None = None  # a folder of kernels, which nobody may have read
    pairs: tuple[Pair, ...] = ()  # in place of those two: problems with samples, paired already
    # Code that has been read already, or that is in no file, by the path that stands for it.
    in_memory: Mapping[Path, SourceFile] = field(default_factory=dict)
    workloads: Path | None = None  # the sizes of a problem that has none of its own
    includes: tuple[Path, ...] = ()  # files that a kernel reads and does not import
    rival: Path | None = None  # in a try, another kernel in the baseline's place
    against: str | None = None  # ... or each kernel itself, at this Git revision
    counts: bool = True  # each workload's FLOPs and bytes
    mode: str = "eager"  # of the problem's own code
    warm_cache: bool = False
    backward: bool = False
    rules: Rules = DEFAULT_RULES
    licence: str | None = None
    author: str | None = None
    study: str | None = None  # the title of one to write from the results

    @property
    def has_kernels(self) -> bool:
        return bool(self.kernels) or self.has_samples

    @property
    def has_samples(self) -> bool:
        return bool(self.samples or self.pairs)


class Known(Protocol):
    """The records that stand in a registry, in the order of their digests."""

    def pinning(self, kind: Kind, code: str) -> list[Manifest]: ...
    def referring_to(self, kind: Kind, digest: str) -> list[Manifest]: ...


class Inspector(Protocol):
    """Runs a problem, to learn what its source does not tell."""

    def observe(self, convention: str, problem: SourceFile) -> Json:
        """The `tensors` and `numbers` that it makes."""

    def sizes(self, bench: SourceFile) -> list[Json]:
        """The same for each size of a bench file, with its `axes`."""


@dataclass(frozen=True)
class Reader:
    """Reads the code of one request, with all that it imports."""

    request: OwnCode
    how: Gathering
    known: Known | None  # a try has no registry
    inspector: Inspector
    runs_what_can_be_read: bool = True  # to confirm it; a job is often written where torch is not

    def problem(self, path: Path) -> SourceFile:
        """With a kernel, the licence and the included files are its own, and not the problem's."""
        if path in self.request.in_memory:
            return self.request.in_memory[path]
        if self.request.has_kernels:
            return whole_source(path, None, self.how, pins_packages=False)
        return whole_source(path, self.request.licence, self.with_includes, pins_packages=False)

    def kernel(self, path: Path) -> SourceFile:
        if path in self.request.in_memory:
            return self.request.in_memory[path]
        return whole_source(path, self.request.licence, self.with_includes, pins_packages=True)

    def rivals_of(
        self, kernels: list[SourceFile], read: Callable[[Path, "Reader"], SourceFile]
    ) -> dict[str, SourceFile]:
        rival = self.request.rival and read(self.request.rival, self)
        return {kernel.digest: rival for kernel in kernels} if rival else {}

    @property
    def with_includes(self) -> Gathering:
        request = self.request
        return replace(self.how, includes=request.includes, is_a_sample=request.has_samples)


@dataclass(frozen=True)
class Case:
    """One workload of a problem, with the kernels to time on it."""

    label: str
    code: SourceFile
    operation: Manifest
    workload: Manifest
    kernels: list[SourceFile]
    group: str | None = None
    tensors: list[bytes] = field(default_factory=list)  # the stored ones that the workload pins


@dataclass(frozen=True)
class Listing:
    cases: list[Case]
    rivals: dict[str, SourceFile]  # in the baseline's place, by the digest of each kernel
    is_a_sweep: bool = False  # of one problem at several sizes
    always_makes_a_study: bool = False


class Convention(Protocol):
    """Code that does not follow the convention is BadInput."""

    name: str  # runner/conventions/ has the same names, for how a worker calls a problem
    candidate_interface: str  # of an implementation that is someone's own kernel
    has_many_workloads: bool  # for one operation, so a kernel may be wrong on only some
    takes_functions: bool  # of a library, as kernels

    def recognises(self, problem: Path) -> bool:
        """Whether the user's file or folder is in this convention."""

    def read(self, reader: Reader) -> Listing:
        """Lists the request's workloads, and builds their records."""

    def implementation(self, operation: str, interface: str, code: SourceFile) -> Manifest:
        """The record of a candidate, or of the problem's own code in one mode."""

    def can_rerun(self, implementation: Manifest, operation: Manifest) -> bool:
        """Whether both are in this convention, with pinned source."""

    def require_workload(self, problem: SourceFile, claimed: Json, rules: Rules) -> None:
        """Raises BadInput unless timing the problem under these rules would time that workload."""

    def require_candidate(self, code: SourceFile) -> None:
        """Raises BadInput if the runner has no way to build it, which is no fault of its own."""
