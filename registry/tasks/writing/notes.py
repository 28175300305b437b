"""Writes Notes and Corrections."""

from datetime import datetime

from registry.adapters import files
from registry.adapters.index.conditions import RECORDS, of_kinds, referring_to
from registry.format import paths
from registry.format.canonical import canonical
from registry.format.errors import BadInput, CannotRun
from registry.format.instants import instant
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.format.saved.authoring import nanoseconds
from registry.rules.kinds.naming import named
from registry.tasks.place import Place
from registry.tasks.reading.view import View, ask
from registry.tasks.writing.store import adding

NOTE_TYPES = (
    *("reproduced", "could_not_reproduce", "environment_note"),
    *("regression_observed", "issue", "audit"),
)


def note(
    subjects: list[str],
    kind: str,
    text: str,
    now: datetime,
    *,
    author: str | None = None,
    measured: str | None = None,
    link: str | None = None,
) -> Manifest:
    """`measured` is a time with its unit, such as "10.2 ms"."""
    spec = {
        "type": kind,
        "subjects": list(dict.fromkeys(subjects)),
        "text": text.replace("\r\n", "\n").strip(),
        "createdAt": instant(now),
        "author": author or None,
        "measuredNs": nanoseconds(measured, "/spec/measuredNs") if measured else None,
        "link": link or None,
    }
    return named(Kind.NOTE, {name: value for name, value in spec.items() if value is not None})


def once(view: View, made: Manifest) -> Manifest:
    """The stored Note that differs only in its time, if any: a command is safe to repeat."""
    about = RECORDS.also(referring_to(made.spec["subjects"][0])).also(of_kinds(Kind.NOTE))
    stored = filter(None, (view.manifest(row.digest) for row in view.queries.records(about)))
    return next((other for other in stored if timeless(other) == timeless(made)), made)


def timeless(made: Manifest) -> bytes:
    """What a Note says, whenever it was said."""
    return canonical(made.spec | {"createdAt": ""})


def correction(
    action: str, target: str, reason: str, created_at: str, **optional: str | None
) -> Manifest:
    spec = {"action": action, "target": target, "reason": reason.strip(), "createdAt": created_at}
    return named(Kind.CORRECTION, spec | {name: text for name, text in optional.items() if text})


def correct(
    place: Place,
    action: str,
    name: str,
    reason: str,
    now: datetime,
    *,
    replacement: str | None = None,
    author: str | None = None,
) -> Manifest:
    """Stores the Correction, and deletes or restores the file that it concerns."""

    def prepare(view: View) -> tuple[Manifest, str | None, dict[str, bytes]]:
        digest = view.resolve(name)
        target = _to_undo(view, digest) if action == "reinstate" else digest
        earlier = [
            m for m in view.records.corrections.in_force(digest) if m.spec["action"] == action
        ]
        other = view.resolve(replacement) if replacement else None
        made = correction(action, target, reason, instant(now), replacement=other, author=author)
        if earlier and earlier[-1].spec.get("replacement") == other:
            made = earlier[-1]  # so that the command is safe to repeat
        shelf = view.shelf_of(digest)
        doomed = paths.path_of(shelf, digest) if shelf and action == "withhold" else None
        if doomed and (shelf is Blob.KEY or doomed in view.uncommitted):
            raise BadInput(
                f"{doomed} is a key, or is not committed. Revoke a key with `registry trust "
                "revoke`; simply delete a file that was never committed."
            )
        return made, doomed, _restored(place, view, target) if action == "reinstate" else {}

    made, doomed, restored = ask(place, prepare)
    with adding(place) as batch:
        batch.add(made)
        for path, data in restored.items():
            batch.put(path, data)
    if doomed:
        with files.locked(place.lock("write")):
            (place.root / doomed).unlink(missing_ok=True)
    return made


def _to_undo(view: View, digest: str) -> str:
    """The Correction itself, or the one in force on a record."""
    corrections = view.records.corrections
    given = view.records.find(digest, Kind.CORRECTION)
    in_force = corrections.in_force(given.spec["target"] if given else digest)
    choices = [
        correction.digest for correction in in_force if not given or correction.digest == digest
    ]
    if len(choices) != 1:
        listed = f"Name one of {', '.join(choices)}." if choices else "There is nothing to undo."
        raise BadInput(f"{digest} has {len(choices)} corrections in force. {listed}")
    return choices[0]


def _restored(place: Place, view: View, undone: str) -> dict[str, bytes]:
    """A withheld record's file, from the newest commit that has it."""
    records = view.records
    digest = records.spec(undone, Kind.CORRECTION)["target"]
    others = (m for m in records.corrections.in_force(digest) if m.digest != undone)
    if records.shelf_of(digest) or any(m.spec["action"] == "withhold" for m in others):
        return {}
    repository = place.git("Restoring a withheld record")
    pending, seen = [place.commit()], set()
    while pending:
        if (commit := pending.pop(0)) not in seen:
            seen.add(commit)
            tree = repository.tree(commit)
            for path in (paths.path_of(shelf, digest) for shelf in paths.SHELVES):
                if (data := tree.read(path, paths.MAX_ARTIFACT)) is not None:
                    return {path: data}
            pending += repository.parents(commit)
    raise CannotRun(
        f"No commit here holds {digest}. Run `git fetch --unshallow`, or put its file back by hand "
        "and run this again."
    )
