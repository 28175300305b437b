"""`verify`, with any of its options."""

from dataclasses import replace
from pathlib import Path

from registry.format import paths
from registry.format.errors import CannotRun, Unreadable
from registry.tasks.place import Place
from registry.tasks.reading.citing import excerpts
from registry.tasks.verifying import history
from registry.tasks.verifying.review import Review, review_branch
from registry.tasks.verifying.verify import Report, ShowProgress, verify_all


def check(
    place: Place,
    revision: str | None = None,
    base: str | None = None,
    since: str | None = None,
    *,
    reference: bool = False,
    against: Path | None = None,
    progress: ShowProgress | None = None,
) -> tuple[Report, Review | None]:
    """The review is there only with a base."""
    if "" in (revision, base, since):  # as when a script's variable is unset
        raise CannotRun("A revision cannot be empty. Name a commit.")
    review = None
    try:
        if base is None:
            report = verify_all(place.records(revision, reference=reference), place.jobs, progress)
        else:
            review = review_branch(place, base, revision, reference=reference)
            report = review.report
        if since is not None:
            report = report.plus(history.since(place, since, place.records(revision), revision))
        if against is not None:
            report = report.plus(excerpts.compare(place, Place.find(against, place.jobs), revision))
    except Unreadable as error:  # a folder near the top, or a file that every check needs
        return Report([error.finding_at(paths.RECORDS)]), None
    if base is None:
        report = replace(report, excerpt_of=place.records(revision).settings.excerpt_of)
    report = replace(report, of_the_copy=place.cautions)
    return report, review and replace(review, report=report)
