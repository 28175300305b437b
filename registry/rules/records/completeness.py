"""Rule 4: damage is never absence.

What counts against a record is often another file: a Correction, a rerun, the policy that makes its
signer count. So an answer that could not see every such file must say so, and cannot be "fine".

- A Git object that cannot be read stops the answer: `Unreadable` is no `Invalid`, and nothing
  catches it to go on.
- A file that can be read and is not what its name says is damage. The answer comes with a
  `Caution` that names it.
- An excerpt, or a work tree that differs from its commit, is not the registry. The answer says
  which it is, and what it cannot know.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from registry.format import paths
from registry.format.findings import Code, Finding
from registry.format.replies import reply
from registry.format.text import count


@reply("code message")
@dataclass(frozen=True)
class Caution:
    """A warning that goes with an answer. Codes are stable."""

    code: str
    message: str


DAMAGED, UNCOMMITTED, EXCERPT = "damaged", "uncommitted", "excerpt"


def damaged(files: Collection[str]) -> list[Caution]:
    """`files` are invalid, and could each say something against the record that was asked for."""
    if not files:
        return []
    more = f" and {count(len(files) - 1, 'other file')}" if len(files) > 1 else ""
    message = (
        f"{min(files)}{more} cannot be checked, and could hold a correction or a dispute. Run "
        "`registry verify`."
    )
    return [Caution(DAMAGED, message)]


def excerpt(commit: str) -> Caution:
    return Caution(
        EXCERPT,
        f"This is an excerpt, which says that it is of commit {commit[:12]}. It cannot show that, "
        "nor that its trust files are the registry's, nor that no correction, rerun or faster run "
        "was left out or has come since. Check it with `registry verify --against CLONE`.",
    )


def uncommitted(commit: str, *, deleted: Collection[str], used: Collection[str]) -> list[Caution]:
    """`deleted` files are read from the commit all the same. `used` ones bear on other records."""
    cautions = []
    if deleted:
        message = (
            f"The work tree lacks {count(len(deleted), 'committed file')}, such as {min(deleted)}. "
            f"Records are never deleted, so this answer reads that from commit {commit[:12]}."
        )
        cautions.append(Caution("deleted_in_work_tree", message))
    if used:
        message = (
            f"This answer uses {count(len(used), 'uncommitted file')}, such as {min(used)}, so "
            f"commit {commit[:12]} alone may give another."
        )
        cautions.append(Caution(UNCOMMITTED, message))
    return cautions


def bears_on_others(path: str) -> bool:
    """Whether the file can change the standing or evidence of a record other than itself."""
    folders = (paths.TRUST, "records/correction", "records/attestations")
    return path.startswith(tuple(f"{folder}/" for folder in folders))


def compare_excerpt(
    held: Mapping[str, bytes], then: Mapping[str, bytes], now: Mapping[str, bytes], commit: str
) -> Iterator[Finding]:
    """`then` and `now` are the excerpt cut again: from its commit, and from the clone's head."""
    at, again = f"commit {commit[:12]}", "Use the clone, or export the bundle again from it."
    for path in held.keys() | then.keys():
        if path not in held:
            message = f"The excerpt lacks this file of {at}, which bears on its records."
            yield Finding(Code.EXCERPT_LACKS, message, again, path=path)
        elif held[path] != then.get(path):
            message = f"It is not as in {at}." if path in then else f"It is not in {at}."
            yield Finding(Code.EXCERPT_ALTERED, message, again, path=path)
    for path in then.keys() | now.keys():
        if then.get(path) != now.get(path):
            what = "changed" if path in then and path in now else "added"
            message = f"It was {what if path in now else 'taken down'} after {at}."
            yield Finding(Code.CHANGED_SINCE, message, "The clone has the last word.", path=path)
