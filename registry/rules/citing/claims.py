"""A number that links to a record is a claim.

It is fine if the record's value rounds to the printed digits, in any unit, and they are within 5%
of it. Every number in the link's text must be placed, or the claim is unreadable. A speed is never
fine for a run that did not pass.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction

from registry.rules.citing.links import RAISED, Link
from registry.rules.citing.outcomes import Objection, Outcome
from registry.rules.citing.plain_text import UNKNOWN
from registry.rules.citing.quantities import CORRECT, ENTRIES, GEOMEAN, SPEED_UP, VALUE, Quantity
from registry.rules.evidence.assessment import Grounds

TIME, FACTOR, SHARE, COUNT = "time", "factor", "share", "count"
# What each unit measures, and how much of that it is. A time is in nanoseconds.
_UNITS = {
    **dict.fromkeys(("ns", "nsec", "nanosecond", "nanoseconds"), (TIME, Fraction(1))),
    **dict.fromkeys(("μs", "us", "usec", "microsecond", "microseconds"), (TIME, Fraction(10**3))),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), (TIME, Fraction(10**6))),
    **dict.fromkeys(("s", "sec", "second", "seconds"), (TIME, Fraction(10**9))),
    **dict.fromkeys(("×", "x", "times", "fold"), (FACTOR, Fraction(1))),
    **dict.fromkeys(("%", "percent"), (SHARE, Fraction(1, 100))),
}
_UNIT = rf"(?:{'|'.join(sorted(_UNITS, key=len, reverse=True))})(?!\w)"
_WHOLE_PART = r"[1-9][0-9]{0,2}(?:[, ][0-9]{3}(?![0-9])){1,9}+|[0-9]{1,30}+"
_DIGITS = rf"(?:{_WHOLE_PART})?+(?:[.,][0-9]{{1,30}}+)?+"
_ALONE = r"(?<![\w.,])(?<!pass@)(?<![0-9]@)"  # the k of pass@k or fast_1@k is no claim
_NUMBER = rf"{_ALONE}(?=[-−]?\.?[0-9])[-−]?{_DIGITS}(?:e[-+]?[0-9]{{1,2}}+)?"
_PLUS_OR_MINUS = r"\s*+(?:±|\+/-)\s*+"
_OUT_OF = r"\s*+(?:/|of|out of)\s*+(?P<out_of>[0-9]{1,9}+)\b"
# In lower case, as in `10.0 ms ± 0.02, mean of 100`, `2× slower` or `159 of 250`.
_STATED = re.compile(
    rf"(?P<number>{_NUMBER})(?:{_OUT_OF}"
    rf"|(?:{_PLUS_OR_MINUS}(?P<spread_first>{_NUMBER}))?[\s-]*+(?P<unit>{_UNIT})"
    rf"(?:{_PLUS_OR_MINUS}(?P<spread>{_NUMBER})(?:\s*+(?P=unit)|(?!\s*+{_UNIT})))?"
    rf"(?:\s*+[,(]\s*+(?P<basis>(?:mean|median) of [0-9]++)(?![.,][0-9]|\s*+{_UNIT}))?"
    r"(?P<slower> ?slow(?:er|down)\b)?"
    rf"|(?:{_PLUS_OR_MINUS}(?P<spread_alone>{_NUMBER}))?(?!\w))"
)
_FACTOR_FIRST = re.compile(rf"(?<![\w×] )(?<![\w×])[×x] ?({_NUMBER.removeprefix(_ALONE)})")
_GOES_ON_OUTSIDE = re.compile(rf"[ \t]*+\n?[ \t]*+{_UNIT}|{_OUT_OF}")
_JOINED_TO_A_WORD = re.compile(r"[a-z][0-9][0-9.]*+(?:×|%|[mμun]s\b)")
_OTHER_SCALE = re.compile(rf"\s?(?:{UNKNOWN}|(?:thousand|[mb]illion|k|ps|min(?:ute)?s?|hours?)\b)")
_OWN_STATEMENT = re.compile(r"sha256[:/]|://|value:|^\s*[0-9a-f]{8,64}\s*$")
_MOST_ROUNDING = Fraction(5, 100)
_PAGE_ANCHORS = ("", "cite", "manifest", "replications", "main")


@dataclass(frozen=True)
class Truth:
    """What the record says of one quantity."""

    measures: str  # TIME, FACTOR, SHARE or COUNT; or the record's own unit
    amount: Fraction | None
    why_none: str = ""
    half_interval: Fraction | None = None
    out_of: int | None = None  # for a share
    basis: str | None = None  # such as "mean of 100"
    if_none: Outcome = Outcome.ALTERED  # another, where the paper is not to blame
    grounds: Grounds = field(default_factory=Grounds)


@dataclass(frozen=True)
class Stated:
    digits: str
    unit: str | None
    spread: str | None = None
    out_of: int | None = None
    basis: str | None = None
    slower: bool = False


class NoSuchQuantity(Exception):
    """Its text says what the record has instead."""


def is_claim(link: Link) -> bool:
    """A name such as `Conv 3` is none, unless the link's fragment names a quantity."""
    text = _as_stated(link).strip()
    names_a_quantity = Quantity.named_by(link.fragment) is not None
    if _OWN_STATEMENT.search(text) and not names_a_quantity:
        return False
    if names_a_quantity or link.fragment not in _PAGE_ANCHORS:
        return bool(re.search(f"[0-9{UNKNOWN}]", text)) or not text
    if re.search(rf"[0-9]\s*{UNKNOWN}", text):  # its unit may be a macro
        return True
    return bool(re.fullmatch(_NUMBER, text)) or any(
        m["unit"] or m["out_of"] for m in _STATED.finditer(text)
    )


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
            if truth.measures == FACTOR and truth.amount and stated.slower:
                truth = replace(truth, amount=1 / truth.amount)
            judged.append(_compared(stated, quantity, truth))
        except NoSuchQuantity as error:
            judged.append(
                Objection(Outcome.UNREADABLE, f"{stated.digits} cannot be placed: {error}")
            )
    return judged


def _why_unreadable(link: Link, named: Quantity | None) -> str | None:
    text, quoted = _as_stated(link).strip(), repr(link.text.strip()[:60])
    if not text:
        return "Its address names a quantity, and no text was found that links to it."
    if named is None and link.fragment not in _PAGE_ANCHORS:
        return f"#{link.fragment[:100]} names no quantity."
    unitless = (match for match in _STATED.finditer(text) if not (match["unit"] or match["out_of"]))
    following = (f"{text[match.end() :]}{link.after.lower()}" for match in unitless)
    if (
        re.search(rf"[<>≤≥^{UNKNOWN}]|[0-9] ?[×x·] ?10", text)
        or not _STATED.search(text)
        or _JOINED_TO_A_WORD.search(text)
        or any(map(_OTHER_SCALE.match, following))
    ):
        return f"{quoted} is not a plain number. If a macro prints it, check the PDF."
    starts_inside = re.search(r"(?:[0-9][.,]?|(?<!\S)[-−.])\Z", link.before) and text[0].isdigit()
    if starts_inside or re.match("0[0-9]", text):
        return f"The link covers only the end of a number, {quoted}."
    is_a_power = link.after.startswith(RAISED) and re.search(r"(?<![0-9.])(?:10|2)$", text)
    if is_a_power or (text[-1].isdigit() and re.match(r"[.,]?[0-9]| 000|\s*[×x·] ?10", link.after)):
        return f"The link covers only the start of a number, {quoted}."
    return None


def _as_stated(link: Link) -> str:
    """Its text, with the unit or the `slower` that a reader finds right after it."""
    text, after = (
        re.sub("[\u2715\u2716\u2a2f\u2573]", "×", part.lower())
        for part in (link.text.rstrip(), link.after)
    )
    text, rest = _FACTOR_FIRST.sub(r"\1×", text), _GOES_ON_OUTSIDE.match(after)
    is_a_count = link.fragment.endswith(ENTRIES)  # as in `100 of 250 problems`, which is no share
    if text[-1:].isdigit() and rest and not (is_a_count and rest["out_of"]):
        text, after = text + rest[0], after[rest.end() :]
    return f"{text} slower" if re.match(r" slow(?:er|down)\b", after) else text


def _numbers(link: Link) -> Iterator[Stated]:
    for match in _STATED.finditer(_as_stated(link)):
        yield Stated(
            digits=match["number"],
            unit=match["unit"],
            spread=match["spread"] or match["spread_first"] or match["spread_alone"],
            out_of=int(match["out_of"]) if match["out_of"] else None,
            basis=match["basis"],
            slower=bool(match["slower"]),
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
            truth.if_none, f"It says {stated.digits}, and there is no {what}: {truth.why_none}."
        )
    unit, size = _unit_of(stated, quantity, truth)
    true = truth.amount / size
    said = f"{stated.digits}{unit}"
    if stated.out_of not in (None, truth.out_of) or not _rounds_to(true, stated.digits):
        return Objection(
            Outcome.ALTERED, f"It says {said}, and {what} is {_spelled(true)}{_whole(unit, truth)}."
        )
    if abs(Fraction(_read(stated.digits)) - true) > _MOST_ROUNDING * abs(true):
        is_really = f"{what} is {_spelled(true)}{_whole(unit, truth)}"
        return Objection(
            Outcome.ALTERED, f"It says {said}, and {is_really}: over 5% off. Print more digits."
        )
    half = truth.half_interval
    if stated.spread and (half is None or not _rounds_to(half / size, stated.spread)):
        has = "none" if half is None else f"± {_spelled(half / size)}"
        return Objection(Outcome.ALTERED, f"It says ± {stated.spread}, and the record has {has}.")
    if stated.basis not in (None, truth.basis):
        return Objection(Outcome.ALTERED, f"It says {stated.basis}, and it is {truth.basis}.")
    value = f"{_spelled(true)}{_whole(unit, truth)}"
    return f"{said} is {what}. Its true value is {value}. Evidence: {truth.grounds}."


def _unit_of(stated: Stated, quantity: Quantity, truth: Truth) -> tuple[str, Fraction]:
    """A unit as it is written after a number, and its size."""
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
    measures, size = _UNITS.get(unit.replace("µ", "μ"), (None, Fraction(1)))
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
