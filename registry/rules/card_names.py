"""What people call a card, and which cards a name covers."""

import re
from collections.abc import Iterable

from registry.format.strict_json import Json
from registry.rules.query import words_in
from registry.runner.cards import card_name


def card_of(hardware: Json) -> str:
    """Some sources put the label of a CI runner in `formFactor`. It makes no other card."""
    is_label = hardware.get("formFactor", "").startswith("runner:")
    return str(hardware["product"]) if is_label else card_name(hardware)


def covered_by(name: str, cards: Iterable[str]) -> list[str]:
    """Those that have each of its words, whole: `h100` covers each H100, and `b200` no GB200."""
    asked = _words(name) - {"any"}
    return [card for card in cards if asked and asked <= _words(card)]


def models_with_variants(cards: list[str]) -> list[str]:
    """Such as `H100`, where there are several."""
    models = {found[0] for card in cards if (found := re.search(r"\b[A-Z]+[0-9]+[A-Z]?\b", card))}
    return sorted(model for model in models if len(covered_by(model, cards)) > 1)


def _words(name: str) -> set[str]:
    words = {re.sub(r"^sxm\d$", "sxm", word) for word in words_in(name)}
    # The driver calls the SXM H100 "H100 80GB HBM3".
    return words | {"sxm"} if {"h100", "hbm3"} <= words else words
