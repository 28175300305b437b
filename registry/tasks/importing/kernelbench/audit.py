"""What KernelBench's history says against its timings, as audit notes. Digests cannot change."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from registry.adapters.git.repository import Repository
from registry.format.instants import instant
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.rules.records.audits import OPENINGS, Topic
from registry.rules.sources.kernelbench.names import BaselineId, problem_path
from registry.tasks.importing.items import in_parts

_TORCH_PIN = re.compile(rb"(?<![\w-])torch\s*==\s*([0-9]+(?:\.[0-9]+)+)(?![.*0-9])")


@dataclass(frozen=True)
class Timing:
    run: str
    file: str  # the timing file that it came from
    name: BaselineId


def audit_notes(repository: Repository, commit: str, timings: list[Timing]) -> Iterator[Manifest]:
    """Dated by the imported commit, so that everyone who imports it writes the same notes."""
    now, day = repository.tree(commit), repository.date_of(commit).date()
    timed_at = {file: _last_change(repository, commit, file) for file in {t.file for t in timings}}
    pins = {then: _torch_pin(repository, then) for then in set(timed_at.values())}
    subjects: dict[str, list[str]] = defaultdict(list)
    for timing in timings:
        then = timed_at[timing.file]
        when = repository.date_of(then).date()
        path = problem_path(timing.name.level, timing.name.file_name)
        if when < day:
            pinned = f" KernelBench pinned torch {pins[then]} then." if pins[then] else ""
            subjects[
                f"This was measured no later than {when}, when the timing file of "
                f"{timing.name.host} last changed (KernelBench commit {then[:7]}). Its observedAt, "
                f"{day}, is only the date of the imported commit.{pinned}"
            ].append(timing.run)
        if _program(repository.tree(then).read(path)) != _program(now.read(path)):
            subjects[
                f"{OPENINGS[Topic.CODE_CHANGED]} {path} at {commit[:7]}, which this record "
                f"pins, is not the program that was at {then[:7]} ({when}), when the timing file "
                f"of {timing.name.host} last changed. The time may be that of other work."
            ].append(timing.run)
    created = instant(repository.date_of(commit))
    for text, runs in subjects.items():
        spec = {"type": "audit", "text": text, "createdAt": created}
        yield from in_parts(Kind.NOTE, spec, "subjects", sorted(runs))


def _last_change(repository: Repository, commit: str, path: str) -> str:
    """The commit that `git log -1 -- path` finds: through any parent that has the same file."""
    entry = repository.tree(commit).entry(path)
    while True:
        same = [p for p in repository.parents(commit) if repository.tree(p).entry(path) == entry]
        if not same:
            return commit
        commit = same[0]


def _torch_pin(repository: Repository, commit: str) -> str | None:
    for name in ("pyproject.toml", "requirements.txt"):
        if match := _TORCH_PIN.search(repository.tree(commit).read(name) or b""):
            return match[1].decode()
    return None


def _program(source: bytes | None) -> str | bytes | None:
    """The program without its comments and layout."""
    try:
        return ast.dump(ast.parse(source)) if source else None
    except (SyntaxError, ValueError, RecursionError):
        return source
