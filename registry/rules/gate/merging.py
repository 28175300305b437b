"""Rule 1: what is judged is what merges.

A change is judged as its difference from the merge base, laid over main. Git's merge gives that
same tree only if both of these hold, so a change is refused unless they do:

- The branch and main have one merge base. With several, Git merges from a blend of them, and a
  branch can undo what one of them added without showing it in any single difference.
- Every tree object is as Git itself writes it. Readers disagree about any other: one looks a name
  up by bisection and misses it, another sorts the entries or rounds a mode and finds it.

A merge also brings in the branch's commits, which can then be cited. And Git takes a change that
one of them undid for merged already, which would cancel someone else's open pull request. So all
that any commit of the branch changes must be in its last commit, or a maintainer is asked.
"""

import operator
import re
from collections.abc import Callable, Iterable, Set

from registry.format.errors import Malformed
from registry.format.findings import Code, Finding

# An entry of a tree object: its mode, its name and its object's id.
TreeEntry = tuple[bytes, bytes, bytes]
FOLDER = b"40000"
_ENTRY = re.compile(rb"(100644|40000|100755|120000|160000) ([^\0/]+)\0(.{20})", re.DOTALL)
_EMPTY_TREE = bytes.fromhex("4b825dc642cb6eb9a060e54bf8d69288fbee4904")
_RESERVED = frozenset((b".", b"..", b".git"))


def tree_entries(data: bytes, folder: str) -> list[TreeEntry]:
    """Raises Malformed unless Git would have written exactly this tree object."""
    entries: list[TreeEntry] = _ENTRY.findall(data)
    if problem := _tree_problem(data, entries):
        message = f"Git's tree for {folder or 'the top folder'} {problem}."
        fix = "Git never writes that. Commit the same files again, on a new branch from main."
        raise Malformed(Finding(Code.MALFORMED_TREE, message, fix, path=folder))
    return entries


def _tree_problem(data: bytes, entries: list[TreeEntry]) -> str | None:
    if sum(len(mode) + len(name) + 22 for mode, name, _ in entries) != len(data):
        return "has an entry with an unusual mode or name"
    # Git sorts a folder as if its name ended in a slash.
    order = [name + b"/" if mode == FOLDER else name for mode, name, _ in entries]
    if not all(map(operator.lt, order, order[1:])):
        return "has its entries out of order, or one of them twice"
    names = {name for _, name, _ in entries}
    if len(names) != len(entries) or not names.isdisjoint(_RESERVED):
        return "has one name twice, or a name that Git reserves"
    return "holds an empty folder" if _EMPTY_TREE in data else None


def other_merge_base(
    head: str,
    parents: Callable[[str], Iterable[str]],
    in_main: Set[str],
    under_base: Set[str],
) -> str | None:
    """A commit that the branch shares with main, and that its merge base does not descend from.

    The sets hold the ancestors of main and of the merge base. No date is used: a stranger sets it.
    """
    pending, seen = [head], set()
    while pending:
        if (commit := pending.pop()) in seen or commit in under_base:
            continue
        if commit in in_main:
            return commit
        seen.add(commit)
        pending += parents(commit)
    return None


def several_merge_bases(one: str, other: str, main: str) -> Finding:
    return Finding(
        Code.SEVERAL_MERGE_BASES,
        f"This branch meets main at both {one[:12]} and {other[:12]}, so what it shows is not what "
        "merging it would do.",
        f"Run `git rebase {main[:12]}` on it, check that only your change is left, and push again.",
    )


def undone_in_branch(commit: str, path: str) -> Finding:
    return Finding(
        Code.REVIEW_HISTORY,
        f"Commit {commit[:12]} of this branch changes this file, and a later one undoes that. A "
        "merge would put both in the registry's history.",
        "Squash the branch into one commit, and push again.",
        path=path,
    )
