"""Turns new records into a branch and a pull request. The user's branch, index and files are
never touched.
"""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from registry.adapters import files
from registry.adapters.git import forges
from registry.adapters.git import write as git_write
from registry.adapters.git.forges import Forge
from registry.adapters.git.remote import Remote
from registry.adapters.git.repository import MAIN, Repository
from registry.adapters.index.database import Index
from registry.adapters.tree import MemoryTree, Tree
from registry.format import paths
from registry.format.canonical import canonical, digest_of
from registry.format.errors import BadInput, Invalid
from registry.format.kinds import Kind
from registry.format.paths import digest_at
from registry.format.settings import GITHUB, ForgeAddress
from registry.rules.gate.secrets import first_secret
from registry.tasks.place import Place
from registry.tasks.verifying import summary
from registry.tasks.verifying.review import Review, branch_changes, review

Files = Mapping[str, bytes | None]  # by path; None deletes a withheld record
_UPDATE = "Correct the metadata"


@dataclass(frozen=True)
class Submission:
    files: Files
    review: Review
    branch: str

    @property
    def title(self) -> str:
        return summary.title(self.review)

    @property
    def body(self) -> str:
        return summary.markdown(self.review)


@dataclass(frozen=True)
class Gathered:
    files: dict[str, bytes | None] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # changed, and no new record


def chosen_forge(repository: Repository, url: str | None) -> str | None:
    """The forge that the flag, the environment or Git's config names.

    A clone's registry.json is never enough.
    """
    return url or os.environ.get("REGISTRY_FORGE") or repository.setting("registry.forge")


def configured_forge(
    repository: Repository,
    url: str | None = None,
    kind: str | None = None,
    patience: forges.Patience | None = None,
) -> Forge | None:
    url = chosen_forge(repository, url)
    if not url or url == "none":
        return None
    public = url.startswith(GITHUB)
    kind = kind or os.environ.get("REGISTRY_FORGE_KIND") or repository.setting("registry.forgeKind")
    token = os.environ.get("REGISTRY_TOKEN") or (os.environ.get("GITHUB_TOKEN") if public else None)
    return forges.connect(ForgeAddress.of(url, kind), token.strip() if token else None, patience)


def target_of(place: Place, forge: Forge | None) -> str:
    """The commit that a submission is proposed to: the forge's main, or else the local one."""
    repository = place.git("A submission")
    if forge is None:
        return repository.ref(MAIN) or place.commit()
    with files.locked(place.lock("fetch")):
        return forge.upstream.fetch_main(repository)


def gather(place: Place, target: str) -> Gathered:
    """The records in the work tree that `target` lacks, and the withheld ones that are gone."""
    top, changed = branch_changes(place, target, None)
    base, now = place.git("A submission").tree(target), place.records()
    gathered = Gathered()
    for path in sorted(filter(paths.in_records, changed)):
        address, entry = paths.address_of(path), top.entry(path)
        if address and entry and entry.is_file and not base.entry(path):
            gathered.files[path] = top.read(path, paths.size_limit(address.shelf))
        elif address and not entry and now.is_withheld(address.digest):
            gathered.files[path] = None
        elif top.read(path, paths.MAX_ARTIFACT) != base.read(path, paths.MAX_ARTIFACT):
            gathered.left_out.append(path)
    return gathered


def prepare(
    place: Place,
    target: str,
    given: Files,
    identity: bytes | None = None,
    index: Index | None = None,
) -> Submission | None:
    """Verified, and not yet written anywhere. None if `target` has it all already.

    `identity` names the branch where the files cannot, as when they hold the time of posting.
    A server gives its own `index`.
    """
    repository = place.git("A submission")
    base = repository.tree(target)
    new = {path: data for path, data in given.items() if (data is None) == bool(base.entry(path))}
    if not (new := new or _retitled(base, given)):
        return None
    top = MemoryTree({path: data for path, data in new.items() if data is not None})
    judged = review(index or Index(repository, place.jobs), base, top, new)
    if judged.report.errors:
        raise Invalid(judged.report.errors)
    content = {path: None if data is None else digest_of(data) for path, data in new.items()}
    return Submission(new, judged, _branch_for(identity or canonical(content)))


def _retitled(base: Tree, given: Files) -> dict[str, bytes | None]:
    """The manifests that main has under another title. Only metadata can differ at one path."""

    def title(data: bytes | None) -> object:
        with suppress(ValueError, LookupError, TypeError):
            return json.loads(data or b"")["metadata"]["title"]
        return None

    changed = {
        path: data
        for path, data in given.items()
        if data and data != base.read(path, paths.MAX_ARTIFACT)
    }
    manifests = (
        path for path in changed if (at := paths.address_of(path)) and isinstance(at.shelf, Kind)
    )
    return {
        path: changed[path] for path in manifests if title(changed[path]) != title(base.read(path))
    }


def as_an_update(
    repository: Repository, submission: Submission, branches: Iterable[str]
) -> Submission:
    """Puts it on the first of these branches that has the same records, unmerged.

    Two would conflict.
    """
    for branch in branches:
        commit = repository.ref(f"refs/heads/{branch}")
        if commit and not repository.descends(submission.review.base, commit):
            fork = repository.merge_base(submission.review.base, commit)
            sent = repository.tree(commit).differences(repository.tree(fork) if fork else None)
            if set(sent) == set(submission.files):
                return replace(submission, branch=branch)
    return submission


def refuse_secrets(submission: Submission, cleared: Collection[str]) -> None:
    """A stored source cannot be edited, so the user clears one by its digest."""
    for code in submission.review.code:
        name = paths.short(code.digest)
        if code.source is None or {name, code.digest} & set(cleared):
            continue
        for file, data in code.source.files.items():
            if secret := first_secret(data):
                raise BadInput(
                    f"{paths.path_of(paths.Blob.ARTIFACT, code.digest)} ({file}), line {secret[0]} "
                    f"seems to hold a secret ({secret[1]}), so nothing was sent. Delete it and the "
                    f"records that pin it; or if it is none, add --not-a-secret {name}."
                )


def sent_before(repository: Repository, identity: bytes) -> Files | None:
    """The files on the branch that this identity names, if there is one."""
    if (commit := repository.ref(f"refs/heads/{_branch_for(identity)}")) is None:
        return None
    tree, base = repository.tree(commit), repository.tree(repository.parents(commit)[0])
    return {path: tree.read(path) for path in tree.differences(base)}


def _branch_for(identity: bytes) -> str:
    return f"submissions/{paths.hex_of(digest_of(identity))[:24]}"


def differs_from_its_branch(repository: Repository, submission: Submission) -> bool:
    """Whether it differs from its branch, which must exist."""
    tree = repository.tree(repository.resolve(f"refs/heads/{submission.branch}"))
    return any(
        tree.read(path, paths.MAX_ARTIFACT) != data for path, data in submission.files.items()
    )


def make_branch(place: Place, submission: Submission, *, as_user: bool) -> None:
    """The caller holds the submissions lock. A branch of this name has these records already."""
    repository, ref = place.git("A submission"), f"refs/heads/{submission.branch}"
    tip = repository.ref(ref)
    if tip is None or differs_from_its_branch(repository, submission):
        listed = sorted(map(digest_at, submission.files))[:20]
        message = "\n".join([_UPDATE if tip else submission.title, "", *listed, ""])
        base = tip or submission.review.base
        made = git_write.commit(repository, base, submission.files, message, as_user=as_user)
        git_write.set_ref(repository, ref, made)


def deliver(repository: Repository, forge: Forge, branch: str, title: str, body: str) -> str:
    def push(remote: Remote) -> None:
        remote.push(repository, branch)

    tip = repository.commit(repository.ref(f"refs/heads/{branch}") or "")
    return forge.propose(branch, title, body, push, is_an_update=tip.message.startswith(_UPDATE))


def send(place: Place, forge: Forge | None, submission: Submission) -> str | None:
    """The pull request's URL; None with no forge, where the branch is the submission."""
    with files.locked(place.lock("submissions")):
        make_branch(place, submission, as_user=True)
    if forge is None:
        return None
    return deliver(
        place.git("A submission"), forge, submission.branch, submission.title, submission.body
    )


def send_files(place: Place, forge: Forge | None, given: Files) -> str | None:
    """The pull request's URL, or with no forge the branch. None if main has them already."""
    submission = prepare(place, target_of(place, forge), given)
    if submission is None:
        return None
    return send(place, forge, submission) or submission.branch
