"""Every permalink and browsing page as files, written by asking the app itself for each.

A page or a citation that would differ only in the commit and the day is left alone: the commit
that it names still holds its record. A dossier always names the exported commit.
"""

import html
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from registry.adapters import files
from registry.format import paths
from registry.format.errors import BadInput, CannotRun, Invalid
from registry.format.instants import today
from registry.format.paths import Blob
from registry.format.settings import Settings
from registry.rules.citing.formats import FORMATS
from registry.tasks.place import Place
from registry.tasks.reading import cite
from registry.tasks.reading.service import ReadService
from registry.tasks.verifying.verify import require_valid
from registry.web.app import app_for
from registry.web.caching import Replies
from registry.web.config import Config
from registry.web.site import Site

STATE = ".registry-export.json"
_NOT_FOUND = "/404.html"
_LINK = re.compile(r'<(?:a|link|img|script) [^>]*?(?:href|src)="(/[^"#]*)')
_SAFE_FILE = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)*")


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
    try:
        for name, body in _crawl(site, base):
            state[name] = _fingerprint(name, body, commit)
            if not force and before.get(name) == state[name] and (folder / name).exists():
                done.kept += 1
            else:
                before[name] = ""
                files.write(folder / name, body, durable=False)
                done.written += 1
            if progress:
                progress(len(state))
    except BaseException:
        with suppress(OSError):
            _write_state(folder, before)  # so that the next export knows these files as its own
        raise
    for name in before.keys() - state.keys():
        (folder / name).unlink(missing_ok=True)
        done.removed += 1
    if state != before:
        _write_state(folder, state)
    return done


def _crawl(site: Site, base: str) -> Iterator[tuple[str, bytes]]:
    client, prefix = app_for(site, Replies(0)).test_client(), urlsplit(base).path
    pending = ["/", _NOT_FOUND, *site.ask(lambda read: list(_permalinks(read)))]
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


def _permalinks(read: ReadService) -> Iterator[str]:
    for digest in read.withheld():
        yield from (f"/sha256/{paths.hex_of(digest)}{end}" for end in ("", ".json", "/badge.svg"))
    for row in read.addresses():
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
    """What earlier exports wrote. Nothing else in the folder is ever replaced or removed."""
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
        return {name: str(mark) for name, mark in state.items() if _SAFE_FILE.fullmatch(name)}
    except (ValueError, AttributeError) as error:
        raise BadInput(f"{folder / STATE} is damaged. Export to a new folder.") from error


def _write_state(folder: Path, state: dict[str, str]) -> None:
    files.write(folder / STATE, json.dumps(state, indent=0, sort_keys=True).encode())
