"""Addresses, and the helpers that templates use."""

import json
import shlex
from collections.abc import Mapping, MutableMapping
from typing import Any
from urllib.parse import quote, urlencode

from flask import Flask, Response, g, render_template, request
from flask.templating import Environment
from markupsafe import Markup, escape

from registry.format import paths
from registry.format.errors import BadInput
from registry.format.replies import to_json
from registry.format.text import count, printable_lines, slug
from registry.rules.citing.quantities import Quantity
from registry.rules.evidence import speed_up_verdict, verdict
from registry.rules.evidence.assessment import STRANGERS_TEXT, is_strangers
from registry.rules.records.attestations import CAVEAT
from registry.rules.records.completeness import excerpt
from registry.rules.records.references import dig
from registry.rules.records.values import (
    decimals,
    measured,
    memory,
    primary_value,
    quantity,
    significant,
)
from registry.runner.contract.cards import card_of
from registry.tasks.reading.charts import history
from registry.tasks.reading.lists import listing
from registry.tasks.reading.lists.filters import Filters
from registry.tasks.reading.lists.folding import RERUNS_A_RUN
from registry.tasks.reading.studies import tables
from registry.tasks.reading.studies.formats import FORMATS
from registry.tasks.reading.view import View
from registry.web import glossary, guards, plots
from registry.web.site import site

PLAIN = "text/plain; charset=utf-8"


def href(path: str, query: Mapping[str, object] | None = None) -> str:
    """A static host ignores a query, so there the page after a cursor is a folder of its own."""
    if not query:
        return quote(request.script_root + path)
    given = {name: value for name, value in query.items() if value}
    if site().static and "after" in given:
        path = f"{path}/after/{given.pop('after')}"
    return quote(request.script_root + path) + (f"?{urlencode(given, doseq=True)}" if given else "")


def permalink(digest: str, suffix: str = "") -> str:
    return href(f"/sha256/{paths.hex_of(digest)}{suffix}")


def command(text: str) -> str:
    """A `registry …` command, so that it works with no clone if the registry has a forge."""
    forge = (g.view.records.settings if g.get("view") else site().settings()).forge
    if forge is None or not text.startswith("registry "):
        return text
    return f"registry -C {shlex.quote(forge.url)} {text.removeprefix('registry ')}"


def base_url(view: View) -> str:
    own = request.url_root.rstrip("/")
    return own if site().static else view.records.settings.base_url or own


def page(template: str, view: View | None, **context: Any) -> str:
    g.view = view  # for the macros, which are imported once and so cannot see this context
    return render_template(
        template,
        registry=view.records.settings if view else site().settings(),
        commit=view.commit if view else None,
        static=site().static,
        submissions_open=guards.submissions_open(),
        **context,
    )


def as_json(document: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    text = json.dumps(to_json(document), indent=2) + "\n"
    return Response(text, status, headers, mimetype="application/json")


def cursor() -> str | None:
    return request.args.get("after") or None


def search_terms() -> tuple[str, Filters]:
    chosen = {name: request.args.get(name) or None for name in Filters.names()}
    return request.args.get("q", ""), Filters(**chosen)


def limit(usual: int = listing.PAGE) -> int:
    text = request.args.get("limit", str(usual))
    if not (
        text.isascii() and text.isdecimal() and len(text) < 5 and 0 < int(text) <= listing.MAX_PAGE
    ):
        raise BadInput(f"The limit must be from 1 to {listing.MAX_PAGE}.")
    return int(text)


class _Templates(Environment):
    """Jinja, with two shortcuts that save a run's page a tenth of its time."""

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        return {**self.globals, **(d or {})}  # all are set by now, and a ChainMap is slow

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is dict and not hasattr(dict, attribute):
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)


def install(app: Flask) -> None:
    app.jinja_environment = _Templates
    jinja = app.jinja_env
    jinja.autoescape, jinja.trim_blocks, jinja.lstrip_blocks = True, True, True
    jinja.finalize = _shown
    jinja.filters |= {
        "short": paths.short,
        "hex": paths.hex_of,
        "slug": slug,
        "quantity": quantity,
        "decimals": decimals,
        "significant": significant,
        "count": count,
        "memory": memory,
        "card": card_of,
        "measured": measured,
        "value": primary_value,
        "words": lambda text: str(text).replace("_", " "),
        "pretty": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    }
    jinja.tests["digest"] = lambda value: isinstance(value, str) and paths.is_digest(value)
    jinja.globals |= {
        "RERUNS_A_RUN": RERUNS_A_RUN,
        "brief": lambda digest: listing.brief(g.view, digest) if g.view else None,
        "is_static": lambda: site().static,
        "command": command,
        "href": href,
        "history_path": history.path_of,
        "permalink": permalink,
        "dig": dig,
        "excerpt": excerpt,
        "plots": plots,
        "glossary": glossary,
        "study_tables": tables,
        "study_files": [form.file_name for form in FORMATS.values()],
        "Quantity": Quantity,
        "SPEED_UP_POLICY": speed_up_verdict.POLICY,
        "versions": verdict.versions,
        "STRANGERS_TEXT": STRANGERS_TEXT,
        "is_strangers": is_strangers,
        "CAVEAT": CAVEAT,
        "POLICY": verdict.POLICY,
        "CSP": guards.POLICY,
    }


def _shown(value: object) -> object:
    """Escaping leaves control characters alone, which XML forbids and which can reorder a line."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        lines = value.replace("\r\n", "\n").split("\t")
        return escape("\t".join(map(printable_lines, lines)))
    return "" if value is None else value
