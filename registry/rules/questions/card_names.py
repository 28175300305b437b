"""What people call a card, and which cards a name covers."""

import re
from collections.abc import Iterable

from registry.rules.questions.query import EITHER
from registry.rules.questions.vocabulary import words_in
from registry.runner.contract.cards import identity

_AS_A_DRIVER_SAYS = re.compile("(NVIDIA|Tesla|AMD)( [A-Za-z0-9.-]+)+")


def all_spellings(chosen: Iterable[str], cards: Iterable[str]) -> list[str]:
    """Each of `cards` that is one of the chosen."""
    identities = set(map(identity, chosen))
    return [card for card in cards if identity(card) in identities]


def usual_spellings(cards: Iterable[str]) -> dict[str, str]:
    """For each spelling, the one that its card is listed under: a driver's, if there is one."""
    usual: dict[frozenset[str], str] = {}
    ordered = sorted(
        cards, key=lambda card: (not _AS_A_DRIVER_SAYS.fullmatch(card), len(card), card)
    )
    return {card: usual.setdefault(identity(card), card) for card in ordered}


def covered_by(name: str, cards: Iterable[str]) -> list[str]:
    """Those that have each of its words, whole: `h100` covers each H100, and `b200` no GB200."""
    choices = [_words(choice) - {"any"} for choice in name.split(EITHER)]
    return [card for card in cards if any(asked and asked <= _words(card) for asked in choices)]


def model_of(card: str) -> str | None:
    model = re.search(r"\b[A-Z]+[0-9]+[A-Z]?\b", card.upper().replace("_", " "))
    return model[0] if model and not card.endswith(" CPU") else None


def models_with_variants(cards: list[str]) -> list[str]:
    """Such as `H100`, where there are several."""
    models = set(filter(None, map(model_of, cards)))
    return sorted(model for model in models if len(covered_by(model, cards)) > 1)


def _words(name: str) -> set[str]:
    words = {re.sub(r"^sxm\d$", "sxm", word) for word in words_in(name)}
    # The driver calls the SXM H100 "H100 80GB HBM3".
    return words | {"sxm"} if {"h100", "hbm3"} <= words else words
