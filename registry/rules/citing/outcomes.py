"""Rule 5: `cite --check` fails closed.

A citation is `fine` only if every part of it was read, each agrees with one record, and that record
stands. What looks like a citation and cannot be read is `unreadable`, and what the registry here
cannot answer for is `not_checked`. Neither is an accusation, and neither is fine.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from registry.format.settings import LOOPBACK
from registry.rules.citing.addresses import is_a_doi
from registry.rules.citing.marks import AMOUNT, BASIS, INTERVAL, SAMPLES

_END = r"\s*(?:[.;)\]\"](?!\d)|[,|-]?\s*\Z)"
_END_OF_BASIS = r"(?!\w|[.,]\d| \d{3}\b)"
_UNKNOWN_UNIT = r"\s*+(?![num]?s\b)[^\W\d]"
_WELL_FORMED = re.compile(rf"{AMOUNT}(?:{INTERVAL})?(?:{BASIS}(?:{SAMPLES})?)?{_END}")


class Outcome(StrEnum):
    """Gravest first. A citation has the first that applies, and its detail gives them all."""

    DISAGREE = "link_and_digest_disagree"
    UNKNOWN = "unknown"
    ALTERED = "value_altered"
    FOREIGN_COMMIT = "commit_not_in_history"
    FOREIGN_LINK = "link_not_to_this_registry"
    WITHHELD = "withheld"
    RETRACTED = "retracted"
    SUPERSEDED = "superseded"
    DISPUTED = "disputed"
    UNREADABLE = "unreadable"
    NOT_CHECKED = "not_checked"
    TOO_WEAK = "evidence_too_weak"
    NOT_COMMITTED = "not_committed"
    FINE = "fine"

    @property
    def place(self) -> int:
        return list(Outcome).index(self)


ACCUSATIONS = tuple(Outcome)[: Outcome.WITHHELD.place]  # of the citation, and not of its record


@dataclass(frozen=True)
class Objection:
    outcome: Outcome
    detail: str


def names_agree(names: Iterable[str]) -> bool:
    """Each is hex: a whole digest, or a prefix of one."""
    ordered = sorted(names, key=len)
    return all(ordered[-1].startswith(name) for name in ordered)


def judge_value(cited: str, true: str | None) -> Iterator[Objection]:
    """`cited` may run on into other text. It may leave out the basis, or the interval too."""
    cited, said = _respelled(cited), f"The record's value is {true or 'none'}."
    if true:
        whole = _respelled(true)
        amount = whole.partition(",")[0]
        number = amount.partition(" ±")[0]
        with_basis = (whole, number + whole.removeprefix(amount))
        if any(_starts(cited, part, _END_OF_BASIS) for part in with_basis) or any(
            _starts(cited, part, _END) for part in (amount, number)
        ):
            return
        digits = number.partition(" ")[0]
        if _starts(cited, digits, _UNKNOWN_UNIT) and not _starts(cited, number, r"(?!\w)"):
            yield Objection(Outcome.UNREADABLE, f"Its unit cannot be read. {said}")
            return
    other_number = re.match(AMOUNT, cited) and not (true and _starts(cited, number, r"(?!\w)"))
    if other_number or _WELL_FORMED.match(cited):
        yield Objection(Outcome.ALTERED, said)
    else:
        yield Objection(Outcome.UNREADABLE, f"Its value cannot be read. {said}")


def judge_address(address: str, then: str | None, now: str | None) -> Iterator[Objection]:
    """`then` and `now` are the registry's baseUrl at the cited commit and today, if it had one."""
    known = [base for base in (then, now) if base]
    was_local = then is None and any(address.startswith(_hosts(host)) for host in LOOPBACK)
    if (
        known
        and not (was_local or is_a_doi(address))
        and not any(_is_address(address, base) for base in known)
    ):
        yield Objection(Outcome.FOREIGN_LINK, f"Its link is to {address}, not to {known[-1]}.")


def _hosts(host: str) -> tuple[str, ...]:
    name = f"[{host}]" if ":" in host else host
    return f"http://{name}:", f"http://{name}/"


def _is_address(cited: str, base: str) -> bool:
    """It may lack a hyphen, which text taken from a PDF loses at the end of a line."""
    cited, base = (re.sub("^https?://|/$", "", text.lower()) for text in (cited, base))
    return bool(re.fullmatch("-?".join(map(re.escape, base.split("-"))), cited))


def _respelled(value: str) -> str:
    text = re.sub(r"(?<=[a-z])-\s*\n\s*", "", unicodedata.normalize("NFKC", value).lower())
    return re.sub(r"\+/?-", "±", " ".join(text.split())).replace("μ", "u").replace("_", " ")


def _starts(cited: str, wanted: str, then: str) -> bool:
    """However it is spaced."""
    return bool(re.match(r"\s*".join(map(re.escape, "".join(wanted.split()))) + then, cited))
