"""The registry as a whole: its totals, cards, sources and signers."""

from collections import Counter
from dataclasses import dataclass

from registry.adapters.index.queries import RUNS, Where, on_shelf
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import SHELVES, Blob, hex_of
from registry.format.strict_json import Json
from registry.format.text import shorten, slug
from registry.rules.evidence import Level
from registry.rules.trust import Signer
from registry.tasks.reading import listing, standing
from registry.tasks.reading.listing import Page
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class Named:
    """A card or a source."""

    slug: str
    name: str
    runs: int

    def to_json(self) -> Json:
        return dict(vars(self))


@dataclass(frozen=True)
class KnownSigner:
    signer: Signer
    operator: str | None
    state: str  # the policy's, or "community"
    attestations: int

    def to_json(self) -> Json:
        named = {"id": hex_of(self.signer.id), "signer": self.signer.with_claims()}
        return dict(vars(self)) | named


def status(view: View) -> Json:
    totals = view.queries.totals()
    levels = Counter(standing.levels(view).values())
    levels[Level.REPORTED] = totals.get(Kind.RUN, 0) - levels.total()
    return {
        "name": view.records.settings.name,
        "commit": view.commit,
        "records": {shelf.value: totals[shelf] for shelf in SHELVES if shelf in totals},
        "evidence": {level.value: levels[level] for level in Level},
    }


def cards(view: View, after: str | None = None, limit: int = listing.PAGE) -> Page[Named]:
    names = cards_by_slug(view)
    found = listing.cut(sorted(names), after, limit)
    return found.of([Named(s, names[s], view.queries.count(on_card(view, s))) for s in found.items])


def cards_by_slug(view: View) -> dict[str, str]:
    return {slug(name): name for name in reversed(view.queries.facets(Kind.ENVIRONMENT))}


def card_called(view: View, name: str) -> str:
    """The slug of the one card that has all the words of `name`, such as "H100 PCIe"."""
    known = cards_by_slug(view)
    words = set(slug(name).split("-"))
    found = [card for card in known if card == slug(name)]
    found = found or [card for card in known if words <= set(card.split("-"))]
    if len(found) == 1:
        return found[0]
    choices = "; ".join(sorted(known[card] for card in found or known)[:20]) or "none"
    problem = "could be several cards" if found else "is no card that a run here names"
    raise BadInput(f"{shorten(name, 100)!r} {problem}. Give --card one of: {choices}.")


def card_names(view: View, name: str) -> list[str]:
    found = [card for card in view.queries.facets(Kind.ENVIRONMENT) if slug(card) == name]
    if not found:
        raise NotFound("No run here names that card.")
    return found


def on_card(view: View, name: str) -> Where:
    return RUNS.also("cards", card_names(view, name))


def sources(view: View, after: str | None = None, limit: int = listing.PAGE) -> Page[Named]:
    names = view.queries.sources()
    found = listing.cut(list(names), after, limit)
    return found.of([Named(s, names[s], view.queries.count(from_source(s))) for s in found.items])


def from_source(name: str) -> Where:
    """Its runs, of either kind."""
    return Where().also("published by", name).also("either run")


def terms_of(view: View, name: str) -> list[Manifest]:
    """One Publication for each set of terms under which the source has published."""
    rows = view.queries.page(on_shelf(Kind.PUBLICATION).also("published by", name), None, 20)
    found = view.current(rows)
    return list({(m.spec.get("license"), m.spec.get("attribution")): m for m in found}.values())


def signers(view: View, after: str | None = None, limit: int = listing.PAGE) -> Page[KnownSigner]:
    listed = [entry.signer.id for entry in view.records.policy.entries]
    every = dict.fromkeys(map(hex_of, [*listed, *view.queries.facets(Blob.ATTESTATION)]))
    found = listing.cut(list(every), after, limit)
    return found.of([signer(view, name) for name in found.items])


def signer(view: View, name: str) -> KnownSigner:
    """An identity may count for an operator in one repository and not in another; each
    attestation is judged by its own claims, and this is the policy's first entry for it.
    """
    digest, where = f"sha256:{name}", signed_by(name)
    number = view.queries.count(where)
    for entry in view.records.policy.entries:
        if entry.signer.id == digest:
            return KnownSigner(entry.signer, entry.operator, entry.state, number)
    for found in view.queries.attestations_in(view.queries.page(where, None, 1)):
        return KnownSigner(Signer.from_json(found.signer.to_json()), None, "community", number)
    raise NotFound("No signer here has that id.")


def signed_by(name: str) -> Where:
    return on_shelf(Blob.ATTESTATION).also("facet", f"sha256:{name}")
