"""Which changes to a registry are allowed, and which of those are a maintainer's to decide.

- Records are append-only. Only a manifest's metadata may change, and only `withhold` deletes.
- A change is judged by the trust of the commit that it is proposed to, never by its own.
- Whatever could mislead a reader, or run on an operator's machine, needs a maintainer.

Whether each new file is valid is left to the caller.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Protocol

from registry.format import paths
from registry.format.findings import Code, Finding, Severity
from registry.format.instants import day_of
from registry.format.kinds import RUNS, Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.format.text import slug
from registry.rules.evidence.assessment import offered_address
from registry.rules.gate.consequences import could_pass_for
from registry.rules.questions import card_names
from registry.rules.records.attestations import Attestation
from registry.rules.records.ranking import Entrant, dense_ranks
from registry.rules.records.references import WITHHOLDABLE, code_pin, dig
from registry.rules.records.standing import Corrections
from registry.rules.records.trust import Policy, SignerState
from registry.runner.contract.cards import card_of

_ASK = "A maintainer must approve this."


@dataclass(frozen=True)
class Change:
    path: str
    before: bool  # whether the file was there
    after: bool
    same_identity: bool = False  # it is still the manifest that its path names


class Base(Protocol):
    """The registry that a change is proposed to."""

    def has_record(self, digest: str) -> bool:
        """Stored, or withheld."""

    def has_run(self, digest: str) -> bool: ...
    def addresses_of(self, pin: str) -> Collection[str | None]:
        """What each record with this pin gives as its address."""

    def cards(self) -> Collection[str]: ...
    def source_names(self) -> Collection[str]:
        """Every source's slug and name."""

    def has_upstream_id(self, name: str) -> bool: ...


def judge_change(change: Change, before: Corrections, after: Corrections) -> Iterator[Finding]:
    """`after` can differ from `before` only through a Correction, which needs a maintainer."""
    path = change.path
    if not paths.in_records(path):
        yield Finding(Code.REVIEW_OUTSIDE, "It is outside records/.", _ASK, path=path)
    elif path == paths.SETTINGS:
        yield Finding(Code.REVIEW_SETTINGS, "It changes the registry's settings.", _ASK, path=path)
    elif path == paths.POLICY or paths.is_root(path):
        yield Finding(Code.REVIEW_TRUST, "It changes who is trusted.", _ASK, path=path)
    elif address := paths.address_of(path):
        withheld = address.digest in after.withheld and address.shelf in WITHHOLDABLE
        if not change.after and not withheld:
            fix = "Restore it. Use `registry retract`, or `registry withhold` to take it down."
            yield Finding(Code.RECORD_DELETED, "This record was deleted.", fix, path=path)
        elif change.before and change.after and not change.same_identity:
            fix = "Restore it, add the new record, and use `registry supersede`."
            yield Finding(Code.RECORD_ALTERED, "This record was altered.", fix, path=path)
        elif change.before and change.after:
            yield Finding(Code.REVIEW_METADATA, "Its metadata was edited.", _ASK, path=path)
        elif change.after and withheld and address.digest in before.withheld:
            yield returned(path)


def returned(path: str) -> Finding:
    fix = "Leave it out, or have a maintainer run `registry reinstate`."
    return Finding(Code.WITHHELD_RETURNED, "This record is withheld.", fix, path=path)


def judge_manifest(new: Manifest, base: Base, today: date) -> Iterator[Finding]:
    for code, message in _reasons_for_review(new, base, today):
        fix = _ASK if code.severity is Severity.REVIEW else "Leave this Correction out."
        yield Finding(code, message, fix, path=new.path)


def _reasons_for_review(new: Manifest, base: Base, today: date) -> Iterator[tuple[Code, str]]:
    spec = new.spec
    if new.kind is Kind.CORRECTION:
        verb = "undo the Correction" if spec["action"] == "reinstate" else spec["action"]
        yield Code.REVIEW_CORRECTION, f"It would {verb} {spec['target']}."
        if spec["action"] == "withhold" and not base.has_record(spec["target"]):
            yield Code.MISSING_REFERENCE, f"{spec['target']} is not in this registry to withhold."
    if new.kind is Kind.NOTE and spec["type"] == "audit":
        yield Code.REVIEW_AUDIT, "An audit note speaks for the registry."
    stated = spec.get("observedAt") or spec.get("createdAt") or spec.get("published")
    if stated and day_of(stated) > today + timedelta(days=1):  # a day, for time zones
        yield Code.REVIEW_DATE, f"It is dated {stated[:10]}, which is in the future."
    if pin := code_pin(new):
        if not (addresses := base.addresses_of(pin)):
            yield Code.REVIEW_CODE, f"It pins new code that a rerun would execute: {pin}."
        elif (address := offered_address(new)) and address not in addresses:
            yield Code.REVIEW_CODE, f"It gives a new address for the code {pin}: {address}"
    if new.kind is Kind.ENVIRONMENT and (
        real := _imitated(card_of(spec["hardware"]), base.cards())
    ):
        yield Code.REVIEW_CARD, f"Its card could pass for the {real}, and is spelled as another."
    sources = [dig(spec, "sourceNative", "source")] if new.kind in RUNS else []
    names = [dig(spec, "sourceNative", "externalId")] if new.kind in RUNS else []
    if new.kind is Kind.PUBLICATION:
        sources = [spec["source"].get("slug"), spec["source"]["name"]]
        if covered := [run["digest"] for run in spec["runs"] if base.has_run(run["digest"])]:
            yield Code.REVIEW_PUBLICATION, f"It covers existing runs, such as {covered[0]}."
        names = [run.get("upstreamId") for run in spec["runs"]]
    known = base.source_names() if any(sources) else ()
    if claimed := [old for old in known for name in filter(None, sources) if _same(name, old)]:
        yield Code.REVIEW_SOURCE, f"Its source is, or could pass for, the existing {claimed[0]}."
    elif any(base.has_upstream_id(name) for name in names if name):
        yield Code.REVIEW_SOURCE, "It claims an id that already names a run."


def _imitated(card: str, known: Collection[str]) -> str | None:
    """A known card whose reruns could not dispute this one's runs, or that it would rename."""
    if card in known:
        return None
    if same := card_names.all_spellings([card], known):
        return same[0] if card_names.usual_spellings([*same, card])[card] == card else None
    model = card_names.model_of(card)
    alike = (
        other
        for other in known
        if could_pass_for(card, other) or (model and model == card_names.model_of(other))
    )
    return next(alike, None)


def _same(source: str, other: str) -> bool:
    return slug(source) == slug(other) or could_pass_for(source, other)


def judge_artifact(path: str, *, is_samples: bool) -> Iterator[Finding]:
    if not is_samples:
        message = "This artifact holds no run's samples, so it may be code that a rerun executes."
        yield Finding(Code.REVIEW_CODE, message, _ASK, path=path)


def judge_signer(new: Attestation, policy: Policy) -> Iterator[Finding]:
    entry = policy.entry_for(new.signer)
    if entry and entry.state is not SignerState.ACTIVE:
        yield Finding(
            Code.SIGNER_NOT_ACTIVE,
            f"Its signer, {new.signer} of {entry.operator}, is {entry.state}.",
            "Sign the result again with an active signer.",
            path=_path_of(new),
        )


def judge_subjects(new: Attestation, withheld: Collection[str]) -> Iterator[Finding]:
    """`withheld` is what it names that is withheld. Such a claim could never be checked."""
    for digest in withheld:
        message, path = f"It rests on {digest}, which is withheld.", _path_of(new)
        yield Finding(Code.MISSING_REFERENCE, message, "Leave it out.", path=path)


def _path_of(attestation: Attestation) -> str:
    return paths.path_of(Blob.ATTESTATION, attestation.digest)


def judge_ranks(entrants: Sequence[Entrant], new: Mapping[str, bool]) -> Iterator[Finding]:
    """One group after the change. `new` says of each added run whether an operator signed it."""
    vouched = dense_ranks(entrant for entrant in entrants if new.get(entrant.digest, True))
    ranks = dense_ranks(entrants)
    moved = [digest for digest in vouched if digest not in new and ranks[digest] != vouched[digest]]
    unsigned = [digest for digest in ranks if digest not in vouched]
    if not moved:
        yield from _heading_by_a_tie(entrants, new, unsigned)
        return
    # One that is slower than every run that moved is to blame only if no other is.
    ahead = [digest for digest in unsigned if ranks[digest] <= max(map(ranks.__getitem__, moved))]
    for digest in ahead or unsigned:
        message = (
            f"It takes rank {ranks[digest]}, which changes the rank of {moved[0]}, and no "
            "controlled operator signed it."
        )
        yield Finding(Code.REVIEW_RANK, message, _ASK, path=paths.path_of(Kind.RUN, digest))


def _heading_by_a_tie(
    entrants: Sequence[Entrant], new: Collection[str], unsigned: Collection[str]
) -> Iterator[Finding]:
    """A wide interval ties with the leader and moves no rank, and yet it is listed first."""
    best = min((entrant.value for entrant in entrants if entrant.digest not in new), default=None)
    for entrant in entrants:
        if best is not None and entrant.value < best and entrant.digest in unsigned:
            message = "It would head its group, and no controlled operator signed it."
            path = paths.path_of(Kind.RUN, entrant.digest)
            yield Finding(Code.REVIEW_RANK, message, _ASK, path=path)
