"""Every permalink and browsing page as files, written by asking the app itself for each.

A page or a citation that would differ only in the commit and the day is left alone: the commit
that it names still holds its record. A dossier always names the exported commit.
"""

import html
import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask

from registry.adapters import files
from registry.format import paths
from registry.format.errors import BadInput, CannotRun, Invalid
from registry.format.instants import today
from registry.format.paths import Blob
from registry.format.settings import Settings
from registry.rules.citing.formats import FORMATS
from registry.tasks.place import Place
from registry.tasks.reading.citing import cite
from registry.tasks.reading.lists import listing
from registry.tasks.reading.view import View
from registry.tasks.verifying.verify import require_valid
from registry.web.app import app_for
from registry.web.caching import Replies
from registry.web.config import Config
from registry.web.site import Site

STATE = ".registry-export.json"
_NOT_FOUND = "/404.html"
_LINK = re.compile(r'<(?:a|link|img|script) [^>]*?(?:href|src)="(/[^"#]*)')


@dataclass
class Exported:
    commit: str
    public: bool
    written: int = 0
    kept: int = 0
    removed: int = 0


def export(
    place: Place,
    folder: Path,
    revision: str | None = None,
    base_url: str | None = None,
    *,
    force: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Exported:
    place.git("An export")
    commit = place.commit(revision)
    records = place.records(commit)
    require_valid(records, place.jobs)
    try:
        given = Settings.read(Settings(base_url=base_url).stored_bytes()).base_url
    except Invalid as error:
        raise error.at("--base-url") from error
    base = given or records.settings.base_url or cite.LOCAL_URL
    before = _read_state(folder)
    config = Config(submissions=False, hosts=(urlsplit(base).hostname or "",))
    site = Site(place, config, commit)
    done, state = Exported(commit, not cite.is_local(base)), dict[str, str]()
    app = app_for(site, Replies(0))
    for name, body in _crawl(app, site, base):
        state[name] = _fingerprint(name, body, commit)
        if not force and before.get(name) == state[name] and (folder / name).exists():
            done.kept += 1
        else:
            if not done.written:  # if this export is killed, the next trusts no file
                _write_state(folder, dict.fromkeys(before, ""))
            files.write(folder / name, body, durable=False)
            done.written += 1
        if progress:
            progress(len(state))
    done.removed = _remove_all_but(state.keys(), folder, app)
    if done.written or state != before:
        _write_state(folder, state)
    return done


def _remove_all_but(names: Collection[str], folder: Path, app: Flask) -> int:
    """Below the site's own addresses, whichever export wrote it. The user's other files stay."""
    addresses = {rule.rule.split("/")[1] for rule in app.url_map.iter_rules()} - {""}
    removed = 0
    for top in addresses:
        for parent, _, file_names in os.walk(folder / top, topdown=False):
            inside = Path(parent).relative_to(folder).as_posix()
            for name in (name for name in file_names if f"{inside}/{name}" not in names):
                Path(parent, name).unlink()
                removed += 1
            with suppress(OSError):
                Path(parent).rmdir()
    for partial in folder.glob(".*.partial"):
        partial.unlink()
    return removed


def _crawl(app: Flask, site: Site, base: str) -> Iterator[tuple[str, bytes]]:
    client, prefix = app.test_client(), urlsplit(base).path
    pending = ["/", _NOT_FOUND, *site.ask(lambda view: list(_permalinks(view)))]
    seen = set(pending)
    while pending:
        path = pending.pop()
        route, _, after = path.partition("/after/")
        with client.get(
            route, base_url=f"{base}/", query_string=after and {"after": after}
        ) as reply:
            body, is_page = reply.get_data(), reply.mimetype == "text/html"
        if reply.status_code not in (200, 410) and path != _NOT_FOUND:
            raise CannotRun(f"{path} answered {reply.status_code}. Run `registry verify`.")
        yield (f"{path}/index.html" if is_page and path != _NOT_FOUND else path).lstrip("/"), body
        links = (html.unescape(link) for link in _LINK.findall(body.decode())) if is_page else ()
        new = {link.removeprefix(prefix) for link in links} - seen
        seen |= new
        pending += sorted(new)


def _permalinks(view: View) -> Iterator[str]:
    for digest in sorted(view.records.corrections.withheld):
        yield from (f"/sha256/{paths.hex_of(digest)}{end}" for end in ("", ".json", "/badge.svg"))
    for row in listing.everything(view):
        endings = ["", ".json", "/badge.svg", *(f"/{form.file_name}" for form in FORMATS.values())]
        endings += [] if row.shelf == Blob.KEY else ["/canonical.json"]
        yield from (f"/sha256/{paths.hex_of(row.digest)}{ending}" for ending in endings)


def _fingerprint(name: str, body: bytes, commit: str) -> str:
    if name.startswith("sha256/") and name.count("/") == 1:
        return sha256(body).hexdigest()[:20]
    day = today()
    stamps = [] if name == "index.html" else [commit, commit[:12], str(day), f"{day:%Y/%m/%d}"]
    for stamp in [*stamps, f"[{day.year}, {day.month}, {day.day}]"]:
        body = body.replace(stamp.encode(), b"")
    return sha256(body).hexdigest()[:20]


def _read_state(folder: Path) -> dict[str, str]:
    """The fingerprint of each file that the last export wrote."""
    if not (folder / STATE).exists():
        if folder.exists() and any(
            not item.name.startswith((".", "CNAME")) for item in folder.iterdir()
        ):
            raise BadInput(
                f"{folder} holds files that no export wrote. Give a new or empty folder."
            )
        _write_state(folder, {})
        (folder / ".nojekyll").touch()
    try:
        state = json.loads((folder / STATE).read_bytes())
        return {name: str(mark) for name, mark in state.items()}
    except (ValueError, AttributeError) as error:
        raise BadInput(f"{folder / STATE} is damaged. Export to a new folder.") from error


def _write_state(folder: Path, state: dict[str, str]) -> None:
    files.write(folder / STATE, json.dumps(state, indent=0, sort_keys=True).encode())
