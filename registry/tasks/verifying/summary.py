"""A review in Markdown, for a pull request. Other people's text appears only as code."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable

from registry.format import paths
from registry.format.findings import Finding, Severity, Status
from registry.format.paths import Blob
from registry.format.text import count, markdown_block, markdown_code, shorten
from registry.rules.evidence.levels import Reproduction
from registry.rules.evidence.verdict import POLICY
from registry.rules.records.attestations import CAVEAT
from registry.rules.records.values import decimals
from registry.runner.contract import source_encoding
from registry.tasks.verifying.new_code import NewCode
from registry.tasks.verifying.review import Review

# In characters. GitHub refuses a description over 65,536.
MAX_SECTION, MAX_CODE = 4500, 34_000
_ROOM_FOR_A_POINTER = 200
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
    if review.changes and all(change.before and change.after for change in review.changes):
        return f"Correct the metadata of {count(len(review.changes), 'record')}"
    if review.reproductions:
        return f"Add {count(len(review.reproductions), 'signed reproduction')}"
    return f"Add {', '.join(counts) if len(counts) < 3 else count(shelves.total(), 'record')}"


def markdown(review: Review) -> str:
    parts = [f"**{_HEADLINES[review.report.status]}** It was judged against {review.base}."]
    shown, placed = _new_code(review)
    for severity, heading in _SECTIONS.items():
        findings = (f for f in review.report.findings if f.severity is severity and f not in placed)
        parts += _section(heading, (_code(finding) for finding in findings))
    parts += shown
    parts += _section(f"Verdicts, by policy {POLICY}", map(_verdict, review.reproductions))
    parts += [CAVEAT] if review.reproductions else []
    parts += _section(
        "Changes to existing records",
        (f"`{paths.short(s.digest)}`: {_code(f'{s.what} {s.movement}')}" for s in review.shifts),
    )
    described = {manifest.path: manifest for manifest in review.added}
    added = []
    for path in (change.path for change in review.changes if not change.before):
        if finding := described.get(path):
            text = finding.spec.get("text") or finding.spec.get("reason") or finding.title
            added.append(f"{finding.kind} `{paths.short(finding.digest)}`: {_code(text)}")
        else:
            added.append(_code(path))
    return "\n\n".join(parts + _section("Added", added)) + "\n"


def _new_code(review: Review) -> tuple[list[str], set[Finding]]:
    """A section for each kernel while there is room, and the findings that those hold."""
    asked = defaultdict(list)
    for finding in review.report.findings:
        if finding.severity is Severity.REVIEW:
            asked[finding.path].append(finding)
    parts, placed, room = [], set[Finding](), MAX_CODE
    for number, code in enumerate(review.code):
        findings = [finding for path in sorted(code.paths) for finding in asked[path]]
        lines = [*_encoding_warnings(code), *(f"Result: {_code(one)}" for one in code.results)]
        lines += dict.fromkeys(
            _code(f"{description.message} [{description.code}]") for description in findings
        )
        section = _section(
            f"New {'problem' if code.is_problem else 'kernel'}: {_code(code.name)}", lines
        )
        if (room := room - sum(map(len, section)) - _ROOM_FOR_A_POINTER) < 0:
            rest = count(len(review.code) - number, "more kernel")
            parts.append(f"**The code of {rest} is not shown.** Read it in records/artifacts.")
            break
        source = _source(code, room)
        room -= len(source)
        parts += [*section, source]
        placed.update(findings)
    return parts, placed


def _encoding_warnings(code: NewCode) -> list[str]:
    files = code.source.files if code.source else {}
    return [
        f"**Warning: {_code(name)} declares the encoding {_code(declared)}.** What looks like a "
        "comment in it may be code, and the runner refuses it."
        for name, data in files.items()
        if (declared := source_encoding.misleading(data))
    ]


def _source(code: NewCode, room: int) -> str:
    """All of it or none, since a part could pass for the whole."""
    if code.source is None:
        return f"**Its source is not stored.** It is pinned as `{code.digest}`."
    tree, blocks = code.source.tree, []
    if tree and (tree.packages or tree.settings):
        blocks.append(markdown_block(json.dumps({"packages": tree.packages, **tree.settings})))
    for name, data in code.source.files.items():
        if len(data) > room:
            break
        blocks += [_code(name), markdown_block(data.decode(errors="backslashreplace"))]
    else:
        if len(text := "\n\n".join(blocks)) <= room:
            return text
    return (
        f"**Its source is too long to show.** Read `{paths.path_of(Blob.ARTIFACT, code.digest)}`."
    )


def _verdict(reproduction: Reproduction) -> str:
    signed, judgement = reproduction.signed, reproduction.judgement
    ratio = f", ratio {decimals(judgement.ratio, 3)}" if judgement.ratio is not None else ""
    who = f"controlled operator {_code(signed.operator)}" if signed.operator else "community"
    who += "" if reproduction.is_independent else ", rerunning their own result"
    speed_up = ""
    if judged := reproduction.speed_up_judgement:
        speed_up = f"; its speed-up: **{judged.verdict}** {_code(judged.reason)}"
    return (
        f"`{paths.short(signed.attestation.original or '')}`: **{judgement.verdict}**{ratio} "
        f"{_code(judgement.reason)}{speed_up}, signed by {_code(signed.attestation.signer)} ({who})"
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
