"""A job file, with every digest in it recomputed."""

import ast
import base64
import json
import warnings
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from registry.runner.contract import cost, source_encoding
from registry.runner.contract.profiles import PROFILES, Profile
from registry.runner.contract.source_tree import SourceTree

JOB_FORMAT = "kernel-registry/job/v1"
RESULT_FORMAT = "kernel-registry/result/v1"
STORED = "safetensors"  # the generator of an input that a workload pins
_UNNAMED_CONVENTION = "kernelbench"  # of a task in a stored job that names none


class RunnerError(Exception):
    """Its text is a whole message for the user."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


@dataclass(frozen=True)
class PinnedCode:
    digest: str
    name: str
    source: bytes

    @cached_property
    def tree(self) -> SourceTree | None:
        return SourceTree.of(self.source)

    @cached_property
    def misleading_encoding(self) -> str | None:
        texts = [text.encode() for text in self.tree.files.values()] if self.tree else [self.source]
        return next(filter(None, map(source_encoding.misleading, texts)), None)

    @cached_property
    def entry_statements(self) -> list[ast.stmt]:
        return _statements(self.tree.files[self.tree.entry].encode() if self.tree else self.source)

    @cached_property
    def syntax(self) -> ast.Module:
        """One syntax tree of all its Python files together."""
        files = self.tree.files if self.tree else {}
        texts = [text.encode() for path, text in files.items() if path.endswith(".py")]
        return ast.Module(
            [node for text in texts or [self.source] for node in _statements(text)], []
        )


def _statements(source: bytes) -> list[ast.stmt]:
    """None if it is not Python: an attempt reports that, as a compile error."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


@dataclass(frozen=True)
class Side:
    """One implementation to time. It is the problem's own Model unless it has a candidate."""

    implementation: str
    mode: str
    candidate: PinnedCode | None = None


@dataclass(frozen=True)
class Task:
    title: str
    workload: str
    profile: Profile
    problem: PinnedCode
    run: Side
    baseline: Side | None
    original: str | None
    convention: str
    specs: dict[str, dict[str, Any]]  # of the manifests that it names, by digest
    secret: str  # from the job's nonce, so that no kernel can be written for its seeds
    wanted: str | None = None  # why, if it was picked from the wanted list
    expected_ns: int = 0  # one call's time: its original's, or for a first measurement elsewhere
    unreviewed: bool = False  # it is one of a folder of kernels, which nobody may have read
    is_against_a_revision: bool = False  # whose side must then load nothing from the work tree
    counts: bool = False  # its workload's FLOPs and bytes, too
    tensors: dict[str, bytes] = field(default_factory=dict)  # those that its workload pins

    @property
    def is_first_on_card(self) -> bool:
        """Whether it is wanted because the card has no run of it yet."""
        return bool(self.wanted) and not self.original

    @property
    def workload_spec(self) -> dict[str, Any]:
        return self.specs[self.workload]

    @property
    def workload_for_workers(self) -> dict[str, Any]:
        """Its spec, with the bytes of its stored tensors under `artifacts`."""
        artifacts = {pin: base64.b64encode(data).decode() for pin, data in self.tensors.items()}
        return self.workload_spec | {"artifacts": artifacts}

    @property
    def codes(self) -> list[PinnedCode]:
        candidates = (side.candidate for side in (self.run, self.baseline) if side)
        return [self.problem, *filter(None, candidates)]

    @property
    def packages(self) -> dict[str, str]:
        """Its code's pins of installed packages, by distribution."""
        return {
            name: v for code in self.codes if code.tree for name, v in code.tree.packages.items()
        }

    @property
    def inputs_key(self) -> str:
        """Tasks with the same one have the same inputs."""
        made_from = f"{self.problem.digest} {self.workload} {self.profile.rules.precision}"
        return digest_of(made_from.encode()).removeprefix("sha256:")


@dataclass(frozen=True)
class Job:
    digest: str
    tasks: list[Task]

    def shard(self, number: int, shards: int) -> list[int]:
        """The numbers of its tasks. A workload's stay together, so its inputs are made once."""
        problems = list(dict.fromkeys(task.inputs_key for task in self.tasks))
        mine = set(problems[number - 1 :: shards])
        return [place for place, task in enumerate(self.tasks) if task.inputs_key in mine]


def stored_tensors(workload: dict[str, Any]) -> list[str]:
    """The digests of the artifacts that hold a workload's inputs."""
    made = (tensor.get("data", {}) for tensor in workload.get("tensors", {}).values())
    pinned = (data for data in made if data.get("generator") == STORED and "artifact" in data)
    return [data["artifact"]["digest"] for data in pinned]


def encode(document: object) -> bytes:
    """Equal to RFC 8785 for jobs, protocols and environments: ASCII keys, and no fractions."""
    return json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def digest_of(data: bytes) -> str:
    return "sha256:" + sha256(data).hexdigest()


def load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise RunnerError(f"{path} is not JSON: {error}. Copy it again whole.") from error


def parse(document: Any, name: str, conventions: Container[str]) -> Job:
    """`conventions` are the names of those that the caller knows."""
    try:
        if document["format"] != JOB_FORMAT:
            raise ValueError(f"its format is not {JOB_FORMAT}")
        manifests = {key: text.encode() for key, text in document["manifests"].items()}
        sources = {key: base64.b64decode(text) for key, text in document["sources"].items()}
        for digest, data in [*manifests.items(), *sources.items()]:
            if digest_of(data) != digest:
                raise ValueError(f"the bytes given for {digest} have another digest")
        specs = {digest: json.loads(data)["spec"] for digest, data in manifests.items()}
        tasks = [
            _task(task, f"{document['nonce']}/{number}", specs, sources, conventions)
            for number, task in enumerate(document["tasks"])
        ]
        return Job(digest_of(encode(document)), tasks)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise RunnerError(
            f"{name} is not a sound job: {problem}. Write it again with `registry job`."
        ) from error


def _task(
    task: Any,
    secret: str,
    specs: dict[str, Any],
    sources: dict[str, bytes],
    conventions: Container[str],
) -> Task:
    def code(entry: Any) -> PinnedCode:
        SourceTree.of(sources[entry["digest"]])  # refuses one that is malformed
        return PinnedCode(entry["digest"], str(entry["name"]), sources[entry["digest"]])

    def side(entry: Any, candidate: PinnedCode | None = None) -> Side:
        pinned = specs[entry["implementation"]]["source"]["contentDigest"]
        if pinned != (candidate or problem).digest:
            raise ValueError(f"{entry['implementation']} pins other code than the job would run")
        return Side(entry["implementation"], entry["mode"], candidate)

    problem = code(task["problem"])
    operation = specs[specs[task["workload"]]["operationSpecDigest"]]
    if operation["reference"]["artifact"]["digest"] != problem.digest:
        raise ValueError(f"{task['workload']} is a workload of another problem")
    if ("candidate" in task) != ("baseline" in task):
        raise ValueError("a candidate and its baseline must come together")
    run = side(task["run"], code(task["candidate"]) if "candidate" in task else None)
    if original := task.get("original"):
        spec = specs[original]
        named = (spec["implementationDigest"], spec["workloadDigest"])
        if named != (run.implementation, task["workload"]) or not specs[spec["environmentDigest"]]:
            raise ValueError(f"{original} is a run of something else")
    rival = code(task["rival"]) if "rival" in task else None  # only in a try, which is never signed
    baseline = side(task["baseline"], rival) if "baseline" in task else None
    profile = PROFILES[task["profile"]]
    convention = task.get("convention", _UNNAMED_CONVENTION)
    if convention not in conventions:
        raise ValueError(f"this release does not know the problem convention {convention!r}")
    return Task(
        title=str(task["title"]),
        workload=task["workload"],
        profile=profile,
        problem=problem,
        run=run,
        baseline=baseline,
        original=original,
        wanted=task.get("wanted"),
        expected_ns=cost.call_ns(specs[original]) if original else int(task.get("expectedNs", 0)),
        convention=convention,
        specs=specs,
        secret=secret,
        unreviewed=bool(task.get("unreviewed")),
        is_against_a_revision=bool(task.get("against")),
        counts=bool(task.get("count")),
        tensors={pin: sources[pin] for pin in stored_tensors(specs[task["workload"]])},
    )
