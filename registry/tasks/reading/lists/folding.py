"""Which reruns a page shows only under their original, with no row of their own.

Anyone can sign another's run as a rerun, or add a run to its group. So folding must never take a
run off the page, or leave a slower run at the head of its group.
"""

from collections.abc import Iterable

from registry.adapters.index.conditions import SIGNED_AS_A_RERUN, Where, among
from registry.tasks.reading.lists import listing
from registry.tasks.reading.record.ranks import rankings
from registry.tasks.reading.view import View

RERUNS_A_RUN = 5  # that a table shows under it


def originals_by_rerun(view: View, where: Where, rows_a_table: int) -> dict[str, str]:
    """The original of each folded rerun among these runs."""
    original_of = _listed_under_an_original(view, where)
    runs = view.queries.runs_named([*original_of, *original_of.values()])
    group_of = {run.digest: run.group for run in runs}
    orders = {group: ranking.order for group, ranking in rankings(view, group_of.values()).items()}
    place = {digest: number for order in orders.values() for number, digest in enumerate(order)}
    shown = {
        rerun: original for rerun, original in original_of.items() if place[original] < rows_a_table
    }
    wholly_shown = {group for group, order in orders.items() if shown.keys() >= set(order)}

    def is_folded(rerun: str, original: str) -> bool:
        if group_of[rerun] == group_of[original]:
            return place[original] < place[rerun]
        return group_of[rerun] in wholly_shown

    return {rerun: original for rerun, original in shown.items() if is_folded(rerun, original)}


def _listed_under_an_original(view: View, where: Where) -> dict[str, str]:
    """Each rerun that its original's row would list, with that original."""

    def results(chosen: Where) -> Iterable[listing.Result]:
        return listing.results(view, view.queries.digests(chosen))

    signed = results(where.also(SIGNED_AS_A_RERUN))
    claimed = {run.digest: run.rerun_of for run in signed if run.rerun_of}
    originals = results(where.also(among(set(claimed.values()) - claimed.keys())))
    return {
        rerun: original.digest
        for original in originals
        for reproduction in original.reruns[:RERUNS_A_RUN]
        if (rerun := reproduction.signed.run.digest) in claimed
    }
