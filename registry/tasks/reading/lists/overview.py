"""The registry as a whole: its totals, cards, sources and signers."""

from collections import Counter
from dataclasses import dataclass

from registry.adapters.index import conditions
from registry.adapters.index.answers import Abridged
from registry.adapters.index.conditions import RECORDS, RUNS, Where, on_shelf
from registry.adapters.index.queries import Choices
from registry.format.errors import BadInput, NotFound
from registry.format.kinds import Kind
from registry.format.paths import SHELVES, Blob, Shelf, hex_of
from registry.format.replies import reply
from registry.format.text import shorten, slug
from registry.rules.evidence.levels import Level, Reproduction, Signed
from registry.rules.questions import card_names as naming
from registry.rules.records.attestations import Attestation
from registry.rules.records.trust import Signer
from registry.runner.contract.cards import data_sheets
from registry.tasks.reading.lists import listing
from registry.tasks.reading.lists.listing import Brief, Page, Result
from registry.tasks.reading.record import assessing, signatures
from registry.tasks.reading.view import View


@reply("slug name runs")
@dataclass(frozen=True)
class Named:
    """A card or a source."""

    slug: str
    name: str
    runs: int


@reply("signer=signer.with_claims operator state attestations id")
@dataclass(frozen=True)
class KnownSigner:
    signer: Signer
    operator: str | None
    state: str  # the policy's, or "community"
    attestations: int

    @property
    def id(self) -> str:
        return hex_of(self.signer.id)


@dataclass(frozen=True)
class Source:
    title: str
    terms: list[Abridged]
    runs: Page[Result] | None = None
    records: Page[Brief] | None = None  # in their place, if some are serving runs


@dataclass(frozen=True)
class Signature:
    """An attestation, with what it counts for."""

    attestation: Attestation
    signed: Signed | None
    rerun: Reproduction | None


@reply("name commit records evidence")
@dataclass(frozen=True)
class Totals:
    name: str
    commit: str | None
    records: dict[Shelf, int]
    evidence: dict[Level, int]


def totals(view: View) -> Totals:
    counts = view.remembered("totals", view.queries.totals)
    levels = Counter(assessing.levels(view).values())
    levels[Level.REPORTED] = counts.get(Kind.RUN, 0) - levels.total()
    return Totals(
        name=view.records.settings.name,
        commit=view.commit,
        records={shelf: counts[shelf] for shelf in SHELVES if shelf in counts},
        evidence={level: levels[level] for level in Level},
    )


def cards(view: View, after: str | None = None, limit: int = listing.PAGE) -> Page[Named]:
    names = cards_by_slug(view)
    page = listing.cut(sorted(names), after, limit)
    return page.of([Named(s, names[s], view.queries.count(on_card(view, s))) for s in page.items])


def cards_by_slug(view: View) -> dict[str, str]:
    return {slug(name): name for name in sorted(usual_spellings(view).values(), reverse=True)}


def usual_spellings(view: View) -> dict[str, str]:
    return naming.usual_spellings(view.queries.choices(Choices.CARDS))


def card_called(view: View, name: str) -> str:
    """The one card that has all the words of `name`, such as "H100 PCIe".

    An NVIDIA card that no run names yet is a card too.
    """
    known, sheets = cards_by_slug(view), {slug(card): card for card in data_sheets()}
    if exact := naming.all_spellings([name], [*known.values(), *sheets.values()]):
        return exact[0]
    words = set(slug(name).split("-"))
    matches = [card for key, card in known.items() if words <= set(key.split("-"))]
    if len(matches) == 1:
        return matches[0]
    if not matches:
        new = [card for key, card in sheets.items() if words <= set(key.split("-"))]
        if new or words & {"nvidia", "tesla"}:
            return new[0] if len(new) == 1 else name
    choices = "; ".join(sorted(matches or known.values())[:20]) or "none"
    problem = "could be several cards" if matches else "is no card that a run here names"
    raise BadInput(
        f"{shorten(name, 100)!r} {problem}. Give --card one of: {choices}; or any NVIDIA card's "
        "whole name, as nvidia-smi prints it."
    )


def card_names(view: View, name: str) -> list[str]:
    """Every spelling of the card with this slug, the usual one first.

    A runner's label is not listed as a card, but a link to it still leads to its runs.
    """
    for names in (Choices.CARDS, Choices.CARD_LABELS):
        if cards := [card for card in view.queries.choices(names) if slug(card) == name]:
            every = naming.all_spellings(cards, view.queries.choices(names))
            return list(naming.usual_spellings(every))
    raise NotFound("No run here names that card.")


def on_card(view: View, name: str) -> Where:
    return RUNS.also(conditions.on_cards(card_names(view, name)))


def sources(view: View, after: str | None = None, limit: int = listing.PAGE) -> Page[Named]:
    names = view.queries.sources()
    page = listing.cut(list(names), after, limit)
    return page.of([Named(s, names[s], _runs_from(view, s)) for s in page.items])


def _runs_from(view: View, source: str) -> int:
    kernel_runs = view.queries.count(RUNS.also(conditions.from_source(source)))
    return kernel_runs + view.queries.serving_runs_from(source)


def source(view: View, name: str, after: str | None) -> Source:
    if (title := view.queries.sources().get(name)) is None:
        raise NotFound("No source here has that name.")
    terms = _terms_of(view, name)
    if view.queries.serving_runs_from(name):
        mixed = listing.records(view, RECORDS.also(conditions.either_run_from(name)), after)
        return Source(title, terms, records=mixed)
    return Source(
        title, terms, runs=listing.runs(view, RUNS.also(conditions.from_source(name)), after)
    )


def _terms_of(view: View, source: str) -> list[Abridged]:
    """One Publication for each set of terms under which the source has published."""
    first = view.queries.page(
        on_shelf(Kind.PUBLICATION).also(conditions.publication_of(source)), None, 20
    )
    terms = view.queries.terms([row.digest for row in first if view.stands(row.digest)])
    return list({(m.spec.get("license"), m.spec.get("attribution")): m for m in terms}.values())


def signers(view: View, after: str | None = None, limit: int = listing.PAGE) -> Page[KnownSigner]:
    listed = [entry.signer.id for entry in view.records.policy.entries]
    every = dict.fromkeys(map(hex_of, [*listed, *view.queries.choices(Choices.SIGNER_IDS)]))
    page = listing.cut(list(every), after, limit)
    return page.of([signer(view, name) for name in page.items])


def signer(view: View, name: str) -> KnownSigner:
    """An identity may count for an operator in one repository and not in another; each
    attestation is judged by its own claims, and this is the policy's first entry for it.
    """
    digest, where = f"sha256:{name}", signed_by(name)
    number = view.queries.count(where)
    for entry in view.records.policy.entries:
        if entry.signer.id == digest:
            return KnownSigner(entry.signer, entry.operator, entry.state, number)
    first = [row.digest for row in view.queries.page(where, None, 1)]
    for attestation in view.queries.attestations("id", *first):
        return KnownSigner(Signer.from_json(attestation.signer.as_named), None, "community", number)
    raise NotFound("No signer here has that id.")


def signed_by(name: str) -> Where:
    return on_shelf(Blob.ATTESTATION).also(conditions.signed_by(f"sha256:{name}"))


def signatures_by(view: View, name: str, after: str | None) -> Page[Signature]:
    rows = listing.rows(view, signed_by(name), after)
    signed = view.queries.attestations("id", *(row.digest for row in rows.items))
    return rows.of(
        [
            Signature(one, signatures.signed(view, one), signatures.reproduction(view, one))
            for one in signed
        ]
    )
