"""Whether one state of the registry may follow another."""

import re
from collections.abc import Collection, Iterator

from registry.adapters.records import Records
from registry.adapters.tree import Entry, Mode, Tree
from registry.format import paths
from registry.format.errors import Invalid
from registry.format.findings import Code, Finding, Severity
from registry.format.kinds import Kind
from registry.rules.gate.changes import Change, judge_change
from registry.tasks.place import Place


def changes_between(before: Records, after: Records, candidates: Collection[str]) -> list[Change]:
    """Those of the candidate paths that really differ."""
    changes = []
    for path in sorted(candidates):
        old, new = _file(before.tree, path), _file(after.tree, path)
        if (old or new) and not (old and new and _same(before.tree, old, after.tree, new)):
            address = paths.address_of(path)
            kind = address.shelf if address and old and new else None
            intact = address and isinstance(kind, Kind) and after.find(address.digest, kind)
            changes.append(Change(path, bool(old), bool(new), bool(intact)))
    return changes


def judge_changes(before: Records, after: Records, changes: list[Change]) -> Iterator[Finding]:
    for change in changes:
        yield from judge_change(change, before.corrections, after.corrections)
        if change.path == paths.SETTINGS and not change.after:
            message = "A registry must have this file."
            yield Finding(Code.RECORD_DELETED, message, "Restore it.", path=change.path)
    for digest in before.corrections.withheld - after.corrections.withheld:
        if not after.shelf_of(digest):
            correction = before.corrections.standing(digest).correction or digest
            yield Finding(
                Code.MISSING_REFERENCE,
                f"{digest} is no longer withheld, and its file is not back.",
                "Restore it from Git history, as `registry reinstate` does.",
                "/spec/target",
                paths.path_of(Kind.CORRECTION, correction),
            )


def reaches_further(before: Records, after: Records, changes: list[Change]) -> bool:
    """Whether files that did not change may have become invalid, so that all must be checked."""
    edited = (change.path for change in changes if change.before)
    reinstated = before.corrections.withheld - after.corrections.withheld
    return bool(reinstated) or any(path == paths.SETTINGS or paths.is_root(path) for path in edited)


def broken_promises(before: Records, after: Records, changes: list[Change]) -> list[Finding]:
    """What is wrong with history that maintainers have already merged."""
    return [f for f in judge_changes(before, after, changes) if f.severity is Severity.ERROR]


def since(place: Place, old: str, now: Records, revision: str | None) -> list[Finding]:
    """The citer's check: `old` is an ancestor, and all that it held is here or withheld."""
    repository = place.git("--since")
    head = place.commit(revision)
    # A whole commit id that a whole clone lacks is not a typing slip: it is what was cited.
    gone = re.fullmatch("[0-9a-f]{40}", old) and not repository.is_shallow
    commit = repository.find(old) if gone else repository.resolve(old)
    findings = []
    if commit is None or not repository.descends(head, commit):
        message = f"Commit {commit or old} is not an ancestor of {head}."
        fix = "Fetch again. If it stays so, history was rewritten: ask the maintainers why."
        findings.append(Finding(Code.HISTORY_REWRITTEN, message, fix))
    if commit:
        before = repository.tree(commit)
        differing = set(repository.tree(head).differences(before, paths.RECORDS))
        if revision is None and not place.is_bare:
            differing |= repository.uncommitted()
        held = [path for path in differing if paths.address_of(path) and before.entry(path)]
        then = Records(before)
        findings += broken_promises(then, now, changes_between(then, now, held))
    return findings


def _file(tree: Tree, path: str) -> Entry | None:
    entry = tree.entry(path)
    return entry if entry and entry.mode is not Mode.FOLDER else None


def _same(one: Tree, old: Entry, other: Tree, new: Entry) -> bool:
    if old.mode is not new.mode or (old.handle and type(old.handle) is type(new.handle)):
        return old == new
    try:
        limit = paths.MAX_ARTIFACT
        return old.is_file and one.load(old, limit) == other.load(new, limit)
    except Invalid:
        return False
