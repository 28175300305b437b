"""Result tables as CSV."""

import csv
import io

from flask import Response, request

from registry.format.paths import hex_of
from registry.format.text import inert_cell
from registry.rules.values import Value
from registry.tasks.reading.listing import Page, Result
from registry.tasks.reading.service import ReadService
from registry.web.rendering import base_url, href

_VALUE_COLUMNS = ("value", "unit", "statistic", "samples", "interval_low", "interval_high")
_COLUMNS = (
    *("digest", "title", "implementation", "workload", "card", "status", "standing"),
    *_VALUE_COLUMNS,
    *("rank", "evidence", "disputed", "observed_at", "comparison_key", "permalink", "unranked"),
)


def as_csv(read: ReadService, results: Page[Result]) -> Response:
    """If there are more rows, the Link header has the address of the rest."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for run in results.items:
        cells = (
            vars(run)
            | _value_cells(run.value)
            | {
                "observed_at": run.observed,
                "comparison_key": run.key,
                "permalink": f"{base_url(read)}/sha256/{hex_of(run.digest)}",
            }
        )
        writer.writerow({name: inert_cell(cell) for name, cell in cells.items()})
    response = Response(text.getvalue(), mimetype="text/csv")
    if results.next:
        rest = href(request.path, request.args.to_dict() | {"after": results.next})
        response.headers["Link"] = f'<{rest}>; rel="next"'
    return response


def _value_cells(value: Value | None) -> dict[str, object]:
    if value is None:
        return dict.fromkeys(_VALUE_COLUMNS)
    low, high = value.interval or (None, None)
    return {
        "value": value.number,
        "unit": value.unit,
        "statistic": value.statistic,
        "samples": value.samples,
        "interval_low": low,
        "interval_high": high,
    }
