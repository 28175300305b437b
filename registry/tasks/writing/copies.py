"""A verified copy of a remote registry, in the user's data folder.

- No answer comes from a commit that has not verified.
- A copy moves only to a commit that verifies and descends from its own. Any other stops the
  command, until the remote is put right or the user accepts the rewrite.
- A new copy is built aside and renamed in. An old one records the verified commit first, and every
  command brings the work tree to that. So a kill loses nothing and launders nothing.
- When the remote cannot be reached, the copy comes with a caution that gives its age.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from registry.adapters import files
from registry.adapters.git import checkout
from registry.adapters.git import write as git_write
from registry.adapters.git.remote import ForgeError, Remote
from registry.adapters.git.repository import MAIN, Repository
from registry.format import paths
from registry.format.errors import BadInput, CannotRun, Invalid
from registry.format.findings import Code, Finding
from registry.format.git_url import GitUrl, is_url
from registry.format.settings import GITHUB
from registry.format.text import slug
from registry.rules.records import copies as cautions
from registry.rules.records.completeness import Caution
from registry.tasks.place import Place
from registry.tasks.verifying.following import errors_after
from registry.tasks.verifying.verify import verify_all

VERIFIED = "refs/registry/verified"
_CURRENT_AT = ".git/registry/current-at"  # when the remote's main was last the copy's commit
_REFUSED = ".git/registry/refused"  # the remote's main, if it was refused when last seen


def token_for(url: GitUrl, forge: str | None) -> str | None:
    """The user's token, if `url` is on the site of the forge that they named."""
    if not (forge and url.shares_site_with(forge)):
        return None
    on_github = os.environ.get("GITHUB_TOKEN") if url.text.startswith(GITHUB) else None
    return (os.environ.get("REGISTRY_TOKEN") or on_github or "").strip() or None


def place_at(at: str | os.PathLike[str], warn: Callable[[str], None]) -> Place:
    """A registry as Python names it: a folder, or a Git URL."""
    place = named(str(at)) if is_url(at) else Place.find(Path(at))
    for caution in place.cautions:
        warn(caution.message)
    return place


def named(text: str, jobs: int = 1, *, accept: str | None = None) -> Place:
    """The copy for `-C URL`, which is also the forge unless REGISTRY_FORGE names another."""
    url = GitUrl.read(text)
    token = token_for(url, os.environ.get("REGISTRY_FORGE") or url.text)
    return copy_of(url, token, jobs, accept=accept)


def copy_of(url: GitUrl, token: str | None, jobs: int, *, accept: str | None = None) -> Place:
    """Brought up to date. `accept` is a commit of the remote that need not descend from ours."""
    folder, remote = folder_of(url), Remote(url.text, token)
    with files.locked(folder.with_suffix(".lock")):
        if not folder.exists():
            _create(folder, url, remote, jobs)
            return Place(folder, Repository(folder), jobs)
        place = Place(folder, Repository(folder), jobs)
        said = []
        try:
            tip = _fetch(place, remote)
        except ForgeError as error:
            if accept:
                raise
            said.append(_offline(place, error))
        else:
            if accept:
                _accept(place, url, accept, tip)
            _advance(place, url, tip)
        if unsent := _check_out(place):
            said.append(cautions.unsent(url.text, folder, unsent))
        return replace(place, cautions=tuple(said))


def folder_of(url: GitUrl) -> Path:
    if (data := files.user_folder("data")) is None:
        raise CannotRun(
            f"A copy of {url} is kept in your data folder, which cannot be written. Set "
            "XDG_DATA_HOME to a folder that can."
        )
    readable = slug(url.name.partition("://")[2], 60)
    return data / "copies" / f"{readable}-{sha256(url.name.encode()).hexdigest()[:16]}"


def _create(folder: Path, url: GitUrl, remote: Remote, jobs: int) -> None:
    aside = folder.with_suffix(".partial")
    shutil.rmtree(aside, ignore_errors=True)  # left by a command that was killed
    try:
        settings = {"registry.forge": url.name} if url.site else {}
        place = Place(aside, checkout.create(aside, settings), jobs)
        tip = _fetch(place, remote)
        _require_valid(place, url, tip)
        _record(place, tip)
        _check_out(place)
        aside.rename(folder)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def _fetch(place: Place, remote: Remote) -> str:
    with files.locked(place.lock("fetch")):
        checkout.clear_killed_fetch(repository := place.git("A copy"))
        return remote.fetch_main(repository)


def _advance(place: Place, url: GitUrl, tip: str) -> None:
    if tip != (verified := _verified(place)):
        files.write(place.root / _REFUSED, tip.encode())  # until it has passed
        if not place.git("A copy").descends(tip, verified):
            raise Invalid.one(
                Code.HISTORY_REWRITTEN,
                f"Main is at {tip}, which does not descend from {verified}, as verified before.",
                f"Ask the maintainers why. If they announced it, run `registry -C {url} "
                f"accept-rewrite {tip}`. The copy is unchanged, at {place.root}.",
            ).at(url.text)
        _require_registry(place, url, tip)
        _refuse(errors_after(place, verified, tip), url, tip)
    _record(place, tip)


def _accept(place: Place, url: GitUrl, revision: str, tip: str) -> None:
    repository = place.git("A copy")
    commit = repository.find(revision)
    if not (commit and commit.startswith(revision) and repository.descends(tip, commit)):
        raise BadInput(f"{revision} is no commit of main at {url}. Give the id that was announced.")
    _require_valid(place, url, commit)
    git_write.set_ref(repository, VERIFIED, commit)


def _require_registry(place: Place, url: GitUrl, commit: str) -> None:
    if place.tree_of(commit).entry(paths.SETTINGS) is None:
        raise CannotRun(f"{url} is no registry: main has no {paths.SETTINGS}. Check the URL.")


def _require_valid(place: Place, url: GitUrl, commit: str) -> None:
    _require_registry(place, url, commit)
    _refuse(verify_all(place.records(commit), place.jobs).errors, url, commit)


def _refuse(errors: list[Finding], url: GitUrl, commit: str) -> None:
    fix = "Nothing is read from that commit. Tell the registry's maintainers."
    if errors:
        raise Invalid(replace(e, path=f"{url} at {commit[:12]}: {e.path}", fix=fix) for e in errors)


def _record(place: Place, commit: str) -> None:
    if (repository := place.git("A copy")).ref(VERIFIED) != commit:
        git_write.set_ref(repository, VERIFIED, commit)
    files.write(place.root / _CURRENT_AT, datetime.now(UTC).isoformat().encode(), durable=False)
    (place.root / _REFUSED).unlink(missing_ok=True)


def _verified(place: Place) -> str:
    if commit := place.git("A copy").ref(VERIFIED):
        return commit
    raise CannotRun(
        f"The copy in {place.root} has lost {VERIFIED}, so it cannot notice a rewrite. Move that "
        "folder away, and a new copy is made."
    )


def _check_out(place: Place) -> list[str]:
    """Checks the commit out, and undoes any edits.

    Records that were only added here stay, and their paths are returned.
    """
    repository, commit = place.git("A copy"), _verified(place)
    with files.locked(place.lock("write")):
        records, tree, head = place.records(commit), repository.tree(commit), repository.ref(MAIN)
        changed = set(tree.differences(repository.tree(head) if head else None, paths.RECORDS))
        unsent = []
        for path in repository.uncommitted() - changed:
            address = paths.address_of(path)
            withheld = address and records.is_withheld(address.digest)
            if tree.entry(path) or paths.is_configuration(path) or withheld:
                changed.add(path)
            elif address:
                unsent.append(path)
        if changed or head != commit:
            checkout.move(repository, commit, changed)
    return unsent


def _offline(place: Place, error: ForgeError) -> Caution:
    try:
        current_at = datetime.fromisoformat((place.root / _CURRENT_AT).read_text())
    except (OSError, ValueError):
        current_at = None
    return cautions.offline(
        str(error),
        commit=_verified(place),
        current_at=current_at,
        now=datetime.now(UTC),
        refused=files.start_of(place.root / _REFUSED).decode(errors="replace"),
    )
