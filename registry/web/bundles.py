"""A bundle: an excerpt with its pages, which a browser reads from disk.

The pages are the site's own, made from the excerpt alone. A run, a study and each record that was
asked for has one. A link to any other record leads to its file, and a link to a list is plain text.
"""

import html
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from registry.adapters.records import Records
from registry.adapters.tree import MemoryTree
from registry.format import paths
from registry.format.archive import archive
from registry.format.errors import CannotRun
from registry.format.kinds import RUNS, Kind
from registry.format.settings import Settings
from registry.tasks.place import Place
from registry.tasks.reading.citing import excerpts
from registry.tasks.reading.citing.cite import LOCAL_URL
from registry.tasks.reading.lists import listing
from registry.tasks.reading.studies.formats import FORMATS
from registry.tasks.reading.view import View, ask_commit, in_memory_view
from registry.web.app import app_for
from registry.web.caching import Replies, reads
from registry.web.config import Config
from registry.web.rendering import page
from registry.web.site import Site

Answer = TypeVar("Answer")
_HOME, _PAGES = "/bundle", "pages"
_MAX_RUN_PAGES = 1000
_LINK = re.compile(r' (href|src)="(/[^"#]*)(#[^"]*)?"')
_LEFT_OUT = re.compile(r'<link rel="alternate"[^>]*>|<img src="[^"]*/badge.svg"[^>]*>')


class _OfAnExcerpt(Site):
    def __init__(self, place: Place, view: View) -> None:
        self.place, self._view = place, view
        self.config = Config(submissions=False, hosts=(urlsplit(self.base).hostname or "",))

    @property
    def base(self) -> str:
        return self.settings().base_url or LOCAL_URL

    def commit(self) -> str:
        return self._view.commit or ""

    def settings(self) -> Settings:
        return self._view.records.settings

    def ask(self, question: Callable[[View], Answer], commit: str | None = None) -> Answer:
        return question(self._view)


def bundle(place: Place, revision: str | None, names: list[str]) -> bytes:
    cut = ask_commit(place, revision, lambda view: excerpts.excerpt(view, names))
    day = (
        place.git("An export").date_of(place.commit(revision)).date()
    )  # so that no byte is today's
    with in_memory_view(Records(MemoryTree(cut.files))) as view:
        return archive(
            cut.files | _pages(_OfAnExcerpt(place, replace(view, today=day)), cut.chosen)
        )


def _pages(site: _OfAnExcerpt, chosen: list[str]) -> dict[str, bytes]:
    def home(view: View) -> str:
        return page("bundle.html", view, records=[listing.brief(view, digest) for digest in chosen])

    app = app_for(site, Replies(0))
    app.add_url_rule(_HOME, view_func=reads(home))
    wanted, elsewhere = site.ask(lambda view: _addresses(view, chosen))
    static = sorted(Path(str(app.static_folder)).iterdir())
    wanted |= {f"/static/{file.name}": f"{_PAGES}/static/{file.name}" for file in static}
    known, client, made = elsewhere | wanted | {"/": wanted[_HOME]}, app.test_client(), {}
    for address, name in wanted.items():
        with client.get(address, base_url=f"{site.base}/") as reply:
            if reply.status_code not in (200, 410):
                raise CannotRun(f"{address} answered {reply.status_code}. Run `registry verify`.")
            made[name] = reply.get_data()
        if name.endswith(".html"):
            made[name] = _with_local_links(
                made[name].decode(), name, known, urlsplit(site.base).path
            ).encode()
    return made


def _addresses(view: View, chosen: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The file for each address that is written; and for each that leads to a record's own file."""
    wanted, elsewhere = {_HOME: "index.html", "/terms": f"{_PAGES}/terms/index.html"}, {}
    records = listing.everything(view)
    runs = [record.digest for record in records if record.shelf in RUNS][:_MAX_RUN_PAGES]
    for record in records:
        address = f"/sha256/{paths.hex_of(record.digest)}"
        elsewhere[address] = elsewhere[f"{address}/raw.txt"] = paths.path_of(
            record.shelf, record.digest
        )
    studies = [record.digest for record in records if record.shelf is Kind.STUDY]
    for digest in [*chosen, *studies, *runs]:
        address = f"/sha256/{paths.hex_of(digest)}"
        wanted[address] = f"{_PAGES}{address}/index.html"
        for name in (
            [*(form.file_name for form in FORMATS.values()), "report.json"]
            if digest in studies
            else ()
        ):
            wanted[f"{address}/{name}"] = f"{_PAGES}{address}/{name}"
    return wanted, elsewhere


def _with_local_links(text: str, name: str, known: dict[str, str], prefix: str) -> str:
    def local(link: re.Match[str]) -> str:
        target = known.get(html.unescape(link[2]).removeprefix(prefix))
        if target is None:
            return ""
        return f' {link[1]}="{"../" * name.count("/")}{target}{link[3] or ""}"'

    return _LINK.sub(local, _LEFT_OUT.sub("", text))
