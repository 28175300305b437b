"""Judges a change against the commit that it is proposed to.

The command line, pull request CI and the web form all come here. The change is laid over that
commit, and read under that commit's trust, so it cannot trust itself or outrun a revocation.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from registry.adapters.git.repository import GitTree, Repository
from registry.adapters.index.database import Index
from registry.adapters.index.queries import Queries
from registry.adapters.records import Records
from registry.adapters.tree import Overlay, Tree
from registry.format import manifest
from registry.format.errors import CannotRun, Invalid
from registry.format.findings import Finding
from registry.format.manifest import Manifest, Reader
from registry.format.replies import to_json
from registry.format.strict_json import Json
from registry.rules.evidence.levels import Reproduction
from registry.rules.gate.changes import Change
from registry.rules.gate.consequences import Shift
from registry.rules.gate.merging import several_merge_bases, undone_in_branch
from registry.tasks.place import Place
from registry.tasks.reading.view import View, with_a_sound_index
from registry.tasks.verifying import history
from registry.tasks.verifying.consequences import Consequences
from registry.tasks.verifying.new_code import NewCode, new_code
from registry.tasks.verifying.verify import Report, verify_all, verify_paths


@dataclass(frozen=True)
class Review:
    base: str
    report: Report
    changes: list[Change]
    added: list[Manifest] = field(default_factory=list)
    reproductions: list[Reproduction] = field(default_factory=list)
    shifts: list[Shift] = field(default_factory=list)
    code: list[NewCode] = field(default_factory=list)

    def to_json(self) -> Json:
        return self.report.to_json() | {
            "base": self.base,
            "added": [change.path for change in self.changes if not change.before],
            "reproductions": [to_json(reproduction) for reproduction in self.reproductions],
            "shifts": [vars(shift) for shift in self.shifts],
        }


def review_branch(place: Place, base: str, revision: str | None, *, reference: bool) -> Review:
    """The work tree, or a commit: what differs from its merge base with `base`."""
    repository = place.git("--base")
    target = repository.resolve(base)
    try:
        top, changed = branch_changes(place, target, revision)
    except Invalid as error:
        return Review(target, Report(error.findings), [])
    if reference and isinstance(top, GitTree):
        top = place.tree_of(top.commit, reference=True)
    reader = manifest.read_reference if reference else manifest.read
    judged = review(Index(repository, place.jobs), repository.tree(target), top, changed, reader)
    undone = _undone(repository, target, place.commit(revision))
    return replace(judged, report=judged.report.plus(islice(undone, 1)))


def _undone(repository: Repository, main: str, head: str) -> Iterator[Finding]:
    """What a commit of the branch changes, and its last commit does not show."""
    last = repository.tree(head)
    for commit in repository.commits_since(main, head):
        if commit == head:
            continue
        tree, parents = repository.tree(commit), repository.parents(commit)
        before = parents[0] if len(parents) == 1 else repository.merge_base(commit, main)
        for path in tree.differences(repository.tree(before) if before else None):
            if tree.entry(path) != last.entry(path):
                yield undone_in_branch(commit, path)


def branch_changes(place: Place, target: str, revision: str | None) -> tuple[Tree, set[str]]:
    repository, head = place.git("--base"), place.commit(revision)
    fork = repository.merge_base(target, head)
    if fork is None:
        raise CannotRun(
            f"{head[:12]} and {target[:12]} share no history. Branch from the registry."
        )
    if other := repository.other_merge_base(target, head, fork):
        raise Invalid([several_merge_bases(fork, other, target)])
    tree = repository.tree(head)
    changed = set(tree.differences(repository.tree(fork)))
    if revision or place.is_bare:
        return tree, changed
    # What was committed on the branch and then undone in the work tree is no change.
    uncommitted = repository.uncommitted()
    top = Overlay(tree, place.work_tree(), uncommitted)
    net = history.changes_between(Records(repository.tree(fork)), Records(top), uncommitted)
    return top, (changed - uncommitted) | {change.path for change in net}


def review(
    stored: Index,
    base: GitTree,
    top: Tree,
    changed: Collection[str],
    reader: Reader = manifest.read,
) -> Review:
    """Reviews the change in which each of `changed` becomes what `top` has."""
    before = Records(base)
    before.require_format()
    after = Records(Overlay(base, top, changed), reader, trust=base)
    changes = history.changes_between(before, after, changed)
    report = verify_paths(after, [change.path for change in changes])
    report = report.plus(history.judge_changes(before, after, changes))
    if history.reaches_further(before, after, changes):
        report = report.plus(verify_all(Records(after.tree, reader)).errors)
    if report.errors and not report.records:
        return Review(base.commit, report, changes)

    def attempt() -> Review:
        with stored.drafting(base.commit) as db:
            old, new = (View(records, Queries(db), base.commit) for records in (before, after))
            consequences = Consequences(old, new, changes, report.findings)
            judged = report.plus(consequences.findings)
            code = new_code(new, consequences.added, judged.findings)
        return Review(
            base=base.commit,
            report=judged,
            changes=changes,
            added=consequences.added,
            reproductions=consequences.reproductions,
            shifts=consequences.shifts,
            code=code,
        )

    return with_a_sound_index(attempt)
