"""The citation of a record."""

from dataclasses import replace
from datetime import date
from urllib.parse import urlsplit

from registry.format import paths
from registry.format.instants import day_of
from registry.format.settings import LOOPBACK
from registry.rules.citing.formats import Citation
from registry.rules.records.references import authors_of
from registry.tasks.reading.dossier import Dossier
from registry.tasks.reading.view import View

LOCAL_URL = "http://127.0.0.1:8000"  # where `registry serve` listens by default


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


def citation(view: View, found: Dossier, base_url: str, today: date) -> Citation:
    settings = view.records.settings
    spec = found.manifest.spec if found.manifest else {}
    published = found.publications[0].publication.spec if found.publications else {}
    when = spec.get("observedAt") or spec.get("createdAt") or spec.get("published")
    status = found.against_it
    if not found.standing.current:
        status = [_status(found), *status[1:]]
    if found.study:
        when = max((entry.observed_at or "" for entry in found.study.entries), default=None)
    return Citation(
        digest=found.digest,
        title=found.title,
        author=published["source"]["name"] if published else _authors(found) or settings.name,
        registry=settings.name,
        issued=day_of(when) if when else None,
        permalink=f"{base_url}/sha256/{paths.hex_of(found.digest)}",
        commit=found.commit,
        value=str(found.value) if found.value else None,
        accessed=today,
        status=", ".join(status) or None,
    )


def _status(found: Dossier) -> str:
    replacement = found.replacement or found.standing.replacement
    return str(replace(found.standing, replacement=replacement and paths.short(replacement)))


def _authors(found: Dossier) -> str:
    return authors_of(found.manifest) or authors_of(found.run.implementation if found.run else None)
