"""A number that links to a record is a claim.

It is fine if the record's value rounds to the printed digits, in any unit. Every number in the
link's text must be placed, or the claim is unreadable. A speed is never fine for a run that did not
pass.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

from registry.rules.citing.links import Link
from registry.rules.citing.outcomes import Objection, Outcome
from registry.rules.citing.plain_text import UNKNOWN
from registry.rules.citing.quantities import CORRECT, GEOMEAN, SPEED_UP, VALUE, Quantity

TIME, FACTOR, SHARE, COUNT = "time", "factor", "share", "count"
# What each unit measures, and how much of that it is. A time is in nanoseconds.
_UNITS = {
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), (TIME, Fraction(1))),
    **dict.fromkeys(("µs", "μs", "us", "usec", "microseconds"), (TIME, Fraction(10**3))),
    **dict.fromkeys(("ms", "msec", "milliseconds"), (TIME, Fraction(10**6))),
    **dict.fromkeys(("s", "sec", "seconds"), (TIME, Fraction(10**9))),
    **dict.fromkeys(("×", "x", "times"), (FACTOR, Fraction(1))),
    **dict.fromkeys(("%", "percent"), (SHARE, Fraction(1, 100))),
}
_UNIT = rf"(?:{'|'.join(sorted(_UNITS, key=len, reverse=True))})(?![\w/])"
_WHOLE_PART = r"[1-9][0-9]{0,2}(?:[, ][0-9]{3}(?![0-9])){1,9}+|[0-9]{1,30}+"
_DIGITS = rf"(?:{_WHOLE_PART})?+(?:[.,][0-9]{{1,30}}+)?+"
_NUMBER = rf"(?<![\w.,])(?=[-−]?\.?[0-9])[-−]?{_DIGITS}(?:e[-+]?[0-9]{{1,2}}+)?"
_STATED = re.compile(
    rf"(?P<number>{_NUMBER})(?:\s*+(?:/|of)\s*+(?P<out_of>[0-9]{{1,9}}+)\b"
    rf"|(?:\s*+(?:±|\+/-)\s*+(?P<spread_first>{_NUMBER}))?\s*+(?P<unit>{_UNIT})"
    rf"(?:\s*+(?:±|\+/-)\s*+(?P<spread>{_NUMBER})(?!\s*+{_UNIT}))?|(?![\w]))",
    re.IGNORECASE,
)
_BASIS = re.compile(r"\b(?:mean|median) of [0-9]+")
_OWN_STATEMENT = re.compile(r"sha256|://|Value:|^\s*[0-9a-f]{8,64}\s*$")
_PAGE_ANCHORS = ("", "cite", "manifest", "replications", "main")


@dataclass(frozen=True)
class Truth:
    """What the record says of one quantity."""

    measures: str  # TIME, FACTOR, SHARE or COUNT; or the record's own unit
    amount: Fraction | None
    why_none: str = ""
    half_interval: Fraction | None = None
    out_of: int | None = None  # for a share


@dataclass(frozen=True)
class Stated:
    digits: str
    unit: str | None
    spread: str | None = None
    out_of: int | None = None


class NoSuchQuantity(Exception):
    """Its text says what the record has instead."""


def is_claim(link: Link) -> bool:
    """A name such as `Conv 3` is none, unless the link's fragment names a quantity."""
    text = link.text.strip()
    names_a_quantity = Quantity.named_by(link.fragment) is not None
    if _OWN_STATEMENT.search(text) and not names_a_quantity:
        return False
    if names_a_quantity or link.fragment not in _PAGE_ANCHORS:
        return bool(re.search(f"[0-9{UNKNOWN}]", text)) or not text
    if re.search(rf"[0-9]\s*{UNKNOWN}", text):  # its unit may be a macro
        return True
    return bool(re.fullmatch(_NUMBER, text)) or any(m["unit"] for m in _STATED.finditer(text))


def judge(
    link: Link, truth_of: Callable[[Quantity], Truth], *, of_a_study: bool
) -> list[Objection | str]:
    """For each number in the link's text, an objection to it or a line that says what it is."""
    named = Quantity.named_by(link.fragment)
    if problem := _why_unreadable(link, named):
        return [Objection(Outcome.UNREADABLE, problem)]
    judged: list[Objection | str] = []
    for stated in _numbers(link):
        try:
            quantity = _quantity_of(stated, named or Quantity(), of_a_study=of_a_study)
            truth = truth_of(quantity)
            if truth.measures == FACTOR and truth.amount and "slower" in link.text + link.after[:9]:
                truth = replace(truth, amount=1 / truth.amount)
            judged.append(_compared(stated, quantity, truth))
        except NoSuchQuantity as error:
            judged.append(
                Objection(Outcome.UNREADABLE, f"{stated.digits} cannot be placed: {error}")
            )
    return judged


def _why_unreadable(link: Link, named: Quantity | None) -> str | None:
    text = link.text.strip()
    if named is None and link.fragment not in _PAGE_ANCHORS:
        return f"#{link.fragment[:100]} names no quantity."
    if UNKNOWN in text or re.search("[<>≤≥^]", text) or not any(_numbers(link)):
        return f"{text[:60]!r} is not a plain number. If a macro prints it, check the PDF."
    if re.search(r"(?:[0-9][.,]?|(?<!\S)[-−.])\Z", link.before) and link.text[:1].isdigit():
        return f"The link covers only the end of a number, {text[:60]}."
    if re.match(r"[.,]?[0-9]|\s*[×x]\s*10", link.after) and link.text[-1:].isdigit():
        return f"The link covers only the start of a number, {text[:60]}."
    return None


def _numbers(link: Link) -> Iterator[Stated]:
    """A unit that follows the link is the one that a reader takes."""
    text = _BASIS.sub("", link.text).rstrip()
    if text[-1:].isdigit() and (outside := re.match(rf"[ \t]*+{_UNIT}", link.after)):
        text += outside[0]
    for match in _STATED.finditer(text):
        yield Stated(
            digits=match["number"],
            unit=match["unit"] and match["unit"].lower(),
            spread=match["spread"] or match["spread_first"],
            out_of=int(match["out_of"]) if match["out_of"] else None,
        )


def _quantity_of(stated: Stated, named: Quantity, *, of_a_study: bool) -> Quantity:
    """The fragment's; but the unit decides where there is none, or between a run's two."""
    measures = _UNITS[stated.unit][0] if stated.unit else SHARE if stated.out_of else None
    if of_a_study and named.entry is None:
        name = named.name or {FACTOR: GEOMEAN, SHARE: CORRECT}.get(measures or "")
    else:
        by_unit = {TIME: VALUE, FACTOR: SPEED_UP}.get(measures or "")
        name = by_unit if by_unit and named.name in (None, VALUE, SPEED_UP) else named.name
    if name is None:
        raise NoSuchQuantity(
            "say what it is in the link's fragment, such as #value/ms or #geomean."
        )
    return replace(named, name=name)


def _compared(stated: Stated, quantity: Quantity, truth: Truth) -> Objection | str:
    what = f"#{replace(quantity, unit=None).fragment}"
    if truth.amount is None:
        return Objection(
            Outcome.ALTERED, f"It says {stated.digits}, and there is no {what}: {truth.why_none}."
        )
    unit, size = _unit_of(stated, quantity, truth)
    true = truth.amount / size
    said = f"{stated.digits}{unit}"
    if stated.out_of not in (None, truth.out_of) or not _rounds_to(true, stated.digits):
        return Objection(
            Outcome.ALTERED, f"It says {said}, and {what} is {_spelled(true)}{_whole(unit, truth)}."
        )
    half = truth.half_interval
    if stated.spread and (half is None or not _rounds_to(half / size, stated.spread)):
        has = "none" if half is None else f"± {_spelled(half / size)}"
        return Objection(Outcome.ALTERED, f"It says ± {stated.spread}, and the record has {has}.")
    return f"{said} is {what}."


def _unit_of(stated: Stated, quantity: Quantity, truth: Truth) -> tuple[str, Fraction]:
    """As it is written after a number, and its size."""
    if stated.out_of is not None:
        if not truth.out_of:
            raise NoSuchQuantity("only a share can be given as a count of the entries.")
        return f" of {stated.out_of}", Fraction(1, truth.out_of)
    unit = stated.unit or quantity.unit
    if unit is None and truth.measures == SHARE and _read(stated.digits) > 1:
        unit = "%"
    if unit is None and truth.measures == TIME:
        raise NoSuchQuantity("give its unit in the text, or in the fragment, as in #value/ms.")
    if unit is None or unit == truth.measures:
        return "", Fraction(1)
    measures, size = _UNITS.get(unit, (None, Fraction(1)))
    if measures != truth.measures:
        raise NoSuchQuantity(f"{unit} is no unit of #{quantity.name}.")
    return {TIME: f" {unit}", FACTOR: "×", SHARE: "%"}[truth.measures], size


def _whole(unit: str, truth: Truth) -> str:
    return f" of {truth.out_of}" if unit.startswith(" of ") else unit


def _read(digits: str) -> Decimal:
    """A comma or a space before three digits groups thousands. Any other comma is decimal."""
    plain = re.sub(_WHOLE_PART, lambda whole: re.sub("[, ]", "", whole[0]), digits, count=1)
    return Decimal(plain.replace("−", "-").replace(",", "."))


def _rounds_to(true: Fraction, digits: str) -> bool:
    """Halfway may go either way."""
    printed = _read(digits)
    last_place = Fraction(10) ** int(printed.as_tuple().exponent)
    return 2 * abs(true - Fraction(printed)) <= last_place


def _spelled(number: Fraction) -> str:
    return f"{float(number):.6g}"
