"""The pages of histories and rooflines, and each chart's numbers as CSV."""

from flask import Blueprint, Response

from registry.format.errors import NotFound
from registry.format.paths import hex_of
from registry.tasks.reading.charts import history, roofline, sizes
from registry.tasks.reading.finding import search
from registry.tasks.reading.lists import listing
from registry.tasks.reading.view import View
from registry.web.caching import reads
from registry.web.rendering import base_url, cursor, page, search_terms
from registry.web.routes.csv_tables import as_csv

routes = Blueprint("charts", __name__)
_HISTORY_COLUMNS = (
    *("function", "problem", "card", "profile", "signer", "size", "commit", "time_ns", "speedup"),
    *("peak_bytes", "step_from", "evidence", "permalink"),
)
_SIZE_COLUMNS = (
    *("plot", "implementation", "axis", "size", "value", "unit", "speedup", "baseline"),
    *("timed_together", "evidence", "permalink"),
)
_ROOFLINE_COLUMNS = (
    *("title", "time_ns", "flops", "bytes", "tflops", "gb_per_s", "precision", "bound"),
    *("share_of_limit", "evidence", "permalink"),
)


@routes.get("/history")
@reads
def functions(view: View) -> str:
    listed = listing.cut(history.functions(view), cursor(), listing.MAX_PAGE)
    return page("history.html", view, name=None, listed=listed)


@routes.get("/history/<module>/<symbol>")
@reads
def of_a_function(view: View, module: str, symbol: str) -> str:
    name = f"{module}:{symbol}"
    return page("history.html", view, name=name, history=history.history(view, name))


@routes.get("/history/<module>/<symbol>/commits.csv")
@reads
def history_csv(view: View, module: str, symbol: str) -> Response:
    rows = (
        vars(series)
        | {
            "size": size.size,
            "commit": one.revision.commit,
            "time_ns": one.value.nanoseconds,
            "speedup": one.speed_up,
            "peak_bytes": one.peak_bytes,
            "step_from": steps[one.run].before.revision.commit if one.run in steps else None,
            "evidence": one.label,
            "permalink": _link(view, one.run),
        }
        for series in history.history(view, f"{module}:{symbol}").series
        for size, steps in ((size, size.step_at) for size in series.sizes)
        for one in size.commits
    )
    return as_csv(_HISTORY_COLUMNS, rows, ["history", module, symbol])


@routes.get("/sha256/<hex:name>/sizes.csv")
@reads
def sizes_csv(view: View, name: str) -> Response:
    digest = view.resolve(name)
    rows = (
        {
            "plot": sweep.title,
            "implementation": line,
            "axis": sweep.axis,
            "size": at.size,
            "value": at.timed.value.number,
            "unit": at.timed.value.unit,
            "speedup": at.speed_up,
            "baseline": sweep.baseline,
            "timed_together": at.timed_together,
            "evidence": at.timed.assessed.label,
            "permalink": _link(view, at.timed.run.digest),
        }
        for sweep in sizes.sweeps(view, search.narrowed(view, digest, *search_terms()))
        for line, points in sweep.lines.items()
        for at in points
    )
    return as_csv(_SIZE_COLUMNS, rows, ["sizes", listing.brief(view, digest).title])


@routes.get("/cards/<name>/roofline")
@reads
def of_a_card(view: View, name: str) -> str:
    roof = _roofline(view, name)
    rooms = {one.digest: one for one in roof.problems}
    cut = listing.cut(list(rooms), cursor(), 100)
    listed = cut.of([rooms[digest] for digest in cut.items])
    return page("roofline.html", view, card=name, roofline=roof, listed=listed)


@routes.get("/cards/<name>/roofline.csv")
@reads
def roofline_csv(view: View, name: str) -> Response:
    rows = (
        {
            "title": one.title,
            "time_ns": one.rates.nanoseconds,
            "flops": one.rates.work.flops,
            "bytes": one.rates.work.bytes,
            "tflops": one.rates.tflops,
            "gb_per_s": one.rates.gb_per_s,
            "precision": one.rates.precision,
            "bound": one.rates.bound,
            "share_of_limit": one.rates.share,
            "evidence": one.label,
            "permalink": _link(view, one.digest),
        }
        for one in _roofline(view, name).problems
    )
    return as_csv(_ROOFLINE_COLUMNS, rows, ["roofline", name])


def _roofline(view: View, name: str) -> roofline.Roofline:
    if not (roof := roofline.of_card(view, name)):
        raise NotFound("The peaks of that card are not known.")
    return roof


def _link(view: View, digest: str) -> str:
    return f"{base_url(view)}/sha256/{hex_of(digest)}"
