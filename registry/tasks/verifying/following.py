"""Whether a server or a copy may move from a commit that it has verified to a later one."""

from registry.adapters.records import Records
from registry.format import paths
from registry.format.findings import Finding
from registry.tasks.place import Place
from registry.tasks.verifying import history
from registry.tasks.verifying.verify import verify_all, verify_paths


def errors_after(place: Place, verified: str, tip: str) -> list[Finding]:
    """Costs what changed. That `tip` descends from `verified` is left to the caller."""
    repository = place.git("Following main")
    old, new = repository.tree(verified), repository.tree(tip)
    before, after = Records(old), place.records(tip)
    changed = list(new.differences(old, paths.RECORDS))
    changes = history.changes_between(before, after, changed)
    errors = history.broken_promises(before, after, changes)
    if history.reaches_further(before, after, changes):
        return errors + verify_all(after, place.jobs).errors
    return errors + verify_paths(after, changed).errors
