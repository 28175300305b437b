"""A study's report in other forms than its page, and several studies side by side."""

from flask import Blueprint, Response, request

from registry.tasks.reading.studies.formats import FORMATS, Writing
from registry.tasks.reading.studies.pairs import Paired
from registry.tasks.reading.studies.report import StudyReport, reports
from registry.tasks.reading.view import View
from registry.web.caching import reads
from registry.web.openapi import described
from registry.web.rendering import base_url, page

routes = Blueprint("studies", __name__)
_BY_FILE = {form.file_name: form for form in FORMATS.values()}


@routes.get("/sha256/<hex:name>/report.json")
@reads
@described("A study's metrics, entries and reruns")
def as_json(view: View, name: str) -> StudyReport:
    return reports(view, [name])[0]


@routes.get(f"/sha256/<hex:name>/<any({', '.join(map(repr, _BY_FILE))}):file_name>")
@reads
def as_a_file(view: View, name: str, file_name: str) -> Response:
    form = _BY_FILE[file_name]
    text = form.write(Writing(reports(view, [name]), base_url(view)))
    return Response(text, content_type=f"{form.media_type}; charset=utf-8")


@routes.get("/report")
@reads
def side_by_side(view: View) -> str:
    names = [name for name in request.args.getlist("study") if name.strip()]
    studies = reports(view, names) if names else []
    paired = Paired(*studies) if len(studies) == 2 else None
    return page("report.html", view, names=names, studies=studies, paired=paired)
