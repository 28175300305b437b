"""Result tables as CSV."""

import csv
import io

from flask import Response, request

from registry.format.paths import hex_of
from registry.format.text import one_line
from registry.tasks.reading.listing import Page, Result
from registry.tasks.reading.view import View
from registry.web.rendering import base_url, href

_COLUMNS = (
    *("digest", "title", "implementation", "workload", "card", "status", "standing"),
    *("value", "unit", "statistic", "samples", "interval_low", "interval_high"),
    *("rank", "evidence", "disputed", "observed_at", "comparison_key", "permalink"),
    "unranked",
)


def as_csv(view: View, results: Page[Result]) -> Response:
    """If there are more rows, the Link header has the address of the rest."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for r in results.items:
        v = r.value
        value = (
            (v.number, v.unit, v.statistic, v.samples, *(v.interval or ("", ""))) if v else [""] * 6
        )
        about = r.digest, r.title, r.implementation, r.workload, r.card, r.status, r.standing
        link = f"{base_url(view)}/sha256/{hex_of(r.digest)}"
        row = *about, *value, r.rank, r.evidence, r.disputed, r.observed, r.key, link, r.unranked
        writer.writerow(map(_inert, row))
    response = Response(text.getvalue(), mimetype="text/csv")
    if results.next:
        rest = href(request.path, request.args.to_dict() | {"after": results.next})
        response.headers["Link"] = f'<{rest}>; rel="next"'
    return response


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts with one of these, unless a quote comes first."""
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
