"""A review in Markdown, for a pull request. Other people's text appears only in code spans."""

from collections import Counter
from collections.abc import Iterable

from registry.format import paths
from registry.format.findings import Severity, Status
from registry.format.text import count, markdown_code, shorten
from registry.rules.attestations import CAVEAT
from registry.rules.evidence import Reproduction
from registry.rules.verdict import POLICY
from registry.tasks.verifying.review import Review

MAX_SECTION = 9000  # characters; GitHub refuses a description over 65,536
_HEADLINES = {
    Status.VALID: "This change is valid.",
    Status.INVALID: "This change is invalid.",
    Status.NEEDS_MAINTAINER: "This change is valid, and needs a maintainer.",
}
_SECTIONS = {
    Severity.ERROR: "What is invalid",
    Severity.REVIEW: "What needs a maintainer",
    Severity.WARNING: "Warnings",
}


def title(review: Review) -> str:
    """Only counts: a forge acts on an @name or a `fixes #1` in a title or a commit message."""
    addresses = (paths.address_of(change.path) for change in review.changes if not change.before)
    shelves = Counter(address.shelf for address in addresses if address)
    counts = [
        f"{n:,} {shelf.folder.removesuffix('s')}{'s' * (n > 1)}" for shelf, n in shelves.items()
    ]
    if review.reproductions:
        return f"Add {count(len(review.reproductions), 'signed reproduction')}"
    return f"Add {', '.join(counts) if len(counts) < 3 else count(shelves.total(), 'record')}"


def markdown(review: Review) -> str:
    parts = [f"**{_HEADLINES[review.report.status]}** It was judged against {review.base}."]
    for severity, heading in _SECTIONS.items():
        findings = (found for found in review.report.findings if found.severity is severity)
        parts += _section(heading, (_code(found) for found in findings))
    parts += _section(f"Verdicts, by policy {POLICY}", map(_verdict, review.reproductions))
    parts += [CAVEAT] if review.reproductions else []
    parts += _section(
        "Changes to existing records",
        (f"`{paths.short(s.digest)}`: {_code(f'{s.what} {s.movement}')}" for s in review.shifts),
    )
    described = {manifest.path: manifest for manifest in review.added}
    added = []
    for path in (change.path for change in review.changes if not change.before):
        if found := described.get(path):
            text = found.spec.get("text") or found.spec.get("reason") or found.title
            added.append(f"{found.kind} `{paths.short(found.digest)}`: {_code(text)}")
        else:
            added.append(_code(path))
    return "\n\n".join(parts + _section("Added", added)) + "\n"


def _verdict(found: Reproduction) -> str:
    signed, judgement = found.signed, found.judgement
    ratio = f", ratio {judgement.ratio:.3f}" if judgement.ratio is not None else ""
    who = f"controlled operator {_code(signed.operator)}" if signed.operator else "community"
    return (
        f"`{paths.short(signed.attestation.original or '')}`: **{judgement.verdict}**{ratio} "
        f"{_code(judgement.reason)}, signed by {_code(signed.attestation.signer)} ({who})"
    )


def _section(heading: str, items: Iterable[str]) -> list[str]:
    lines, size, left_out = [], 0, 0
    for item in items:
        if (size := size + len(item)) < MAX_SECTION:
            lines.append(f"- {item}")
        else:
            left_out += 1
    lines += [f"- and {left_out:,} more"] if left_out else []
    return [f"### {heading}", "\n".join(lines)] if lines else []


def _code(text: object) -> str:
    return markdown_code(shorten(str(text), 600))
