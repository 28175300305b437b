"""The citation of a record."""

from dataclasses import replace
from urllib.parse import urlsplit

from registry.format import paths
from registry.format.errors import NotFound
from registry.format.instants import day_of
from registry.format.settings import LOOPBACK
from registry.rules.citing.addresses import address_of, base_of_doi
from registry.rules.citing.formats import Citation
from registry.rules.records.completeness import Caution
from registry.rules.records.references import authors_of
from registry.tasks.place import Place
from registry.tasks.reading.dossier import Dossier, dossier
from registry.tasks.reading.view import View, ask

LOCAL_URL = "http://127.0.0.1:8000"  # where `registry serve` listens by default


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


def base_for(view: View, doi: str | None) -> str:
    """What a paper's links start with."""
    return base_of_doi(doi) if doi is not None else view.records.settings.base_url or LOCAL_URL


def citation(view: View, record: Dossier, base_url: str) -> Citation:
    settings = view.records.settings
    spec = record.manifest.spec if record.manifest else {}
    published = record.publications[0].publication.spec if record.publications else {}
    when = spec.get("observedAt") or spec.get("createdAt") or spec.get("published")
    status = record.against_it
    if not record.standing.current:
        status = [_status(record), *status[1:]]
    if record.study:
        when = max((entry.observed_at or "" for entry in record.study.entries), default=None)
    return Citation(
        digest=record.digest,
        title=record.title,
        author=published["source"]["name"] if published else _authors(record) or settings.name,
        registry=settings.name,
        issued=day_of(when) if when else None,
        permalink=address_of(base_url, record.digest),
        commit=record.commit,
        value=str(record.value) if record.value else None,
        accessed=view.today,
        status=", ".join(status) or None,
    )


def citations(
    place: Place, names: list[str], doi: str | None = None
) -> tuple[list[Citation], list[Caution]]:
    """One for each record that is named, and what the user should know before citing them."""

    def question(view: View) -> tuple[list[Citation], list[Caution]]:
        cited = [dossier(view, digest) for digest in dict.fromkeys(map(view.resolve, names))]
        base_url = base_for(view, doi)
        cautions = [caution for one in cited for caution in one.cautions]
        return [citation(view, one, base_url) for one in cited], cautions

    try:
        return ask(place, question, quick=True)
    except NotFound:
        return ask(place, question)


def _status(record: Dossier) -> str:
    replacement = record.replacement or record.standing.replacement
    return str(replace(record.standing, replacement=replacement and paths.short(replacement)))


def _authors(record: Dossier) -> str:
    return authors_of(record.manifest) or authors_of(
        record.run.implementation if record.run else None
    )
