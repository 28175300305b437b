"""The citation of a record."""

from dataclasses import replace
from datetime import date
from urllib.parse import urlsplit

from registry.format import paths
from registry.format.instants import day_of
from registry.format.settings import LOOPBACK
from registry.rules.citing.formats import Citation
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
    status = [] if found.standing.current else [_status(found)]
    status += [f"{part.role} {part.standing.state}" for part in found.fallen]
    status += [_failure(found.failure)] if found.failure else []
    status += ["disputed"] if found.run and found.run.evidence.disputed else []
    if found.study:
        status += [f"has {state} entries" for state in found.study.set_back]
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


def _failure(status: str) -> str:
    return f"did not pass ({status.replace('_', ' ')})"


def _authors(found: Dossier) -> str:
    for manifest in (found.manifest, found.run and found.run.implementation):
        authors = manifest.metadata.get("authors", []) if manifest else []
        if names := [author["name"] for author in authors if author.get("name")]:
            return ", ".join(names)
    return ""
