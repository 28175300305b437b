"""`report --check`: whether a study stands, and reruns that count bear it out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from registry.format.errors import CannotRun
from registry.format.paths import hex_of
from registry.format.text import count
from registry.rules.evidence.agreement import Agreement
from registry.rules.records import completeness
from registry.tasks.reading.studies.report import StudyReport
from registry.tasks.reading.studies.reruns import EntryRerun

_LEAST_DIGITS = 16


class Conclusion(IntEnum):
    """What a check of a study comes to. Each value is the exit code."""

    BORNE_OUT = 0
    CONTRADICTED = 1
    NOT_CHECKED = 2


@dataclass(frozen=True)
class Reviewer:
    """Anyone can make a key, so a rerun counts only if the reader has a reason to trust it."""

    own_attestations: Collection[str]  # signed on this copy
    signers: Collection[str]  # the ids of those that they named

    def counts(self, rerun: EntryRerun) -> bool:
        return bool(rerun.operator) or self.chose(rerun)

    def chose(self, rerun: EntryRerun) -> bool:
        return any(
            one.digest in self.own_attestations or one.signer.id in self.signers
            for one in rerun.attestations
        )


def signers_named(names: Iterable[str], studies: Sequence[StudyReport]) -> set[str]:
    """The ids of those who reran these studies and have one of these names."""
    reruns = (rerun for study in studies for entry in study.entries for rerun in entry.reruns)
    signers = {attestation.signer for rerun in reruns for attestation in rerun.attestations}
    ids = set()
    for name in names:
        digits = name.removeprefix("key ").removeprefix("sha256:").lower()
        is_digest = len(digits) >= _LEAST_DIGITS
        meant = [
            signer
            for signer in signers
            if name in (signer.identity, str(signer))
            or (is_digest and hex_of(signer.id).startswith(digits))
        ]
        if len(meant) != 1:
            raise CannotRun(
                f"--signer {name} names {count(len(meant), 'signer')} of these reruns. Give one as "
                f"the report prints it, or at least {_LEAST_DIGITS} digits of a key's digest."
            )
        ids.add(meant[0].id)
    return ids


def conclude(study: StudyReport, reviewer: Reviewer) -> tuple[Conclusion, str]:
    """The conclusion, with its reason."""
    if not study.standing.current:
        return Conclusion.CONTRADICTED, f"it was {study.standing.label}"
    reruns = [rerun for entry in study.entries for rerun in entry.reruns if reviewer.counts(rerun)]
    if study.set_back:
        return Conclusion.CONTRADICTED, f"it has {' and '.join(study.set_back)} entries"
    if any(rerun.agreement is Agreement.DISAGREES for rerun in reruns):
        return Conclusion.CONTRADICTED, "a rerun that counts disagrees"
    if any(caution.code == completeness.DAMAGED for caution in study.cautions):
        return Conclusion.NOT_CHECKED, "a record that may bear on it is damaged"
    # That a failure repeats says nothing for the entries that passed.
    telling = [entry for entry in study.entries if entry.published.passed] or study.entries
    agreeing = [
        rerun
        for entry in telling
        for rerun in entry.reruns
        if reviewer.counts(rerun) and rerun.agreement is Agreement.AGREES and rerun.is_independent
    ]
    is_excerpt = any(caution.code == completeness.EXCERPT for caution in study.cautions)
    if agreeing and is_excerpt and not any(map(reviewer.chose, agreeing)):
        return Conclusion.NOT_CHECKED, (
            "only this excerpt's own files say that the signer who agrees is an operator. Check it "
            "in a clone, or name that signer with --signer"
        )
    if agreeing:
        return Conclusion.BORNE_OUT, "it stands, and an independent rerun agrees"
    if reruns:
        return Conclusion.NOT_CHECKED, "no rerun that counts is both independent and conclusive"
    return Conclusion.NOT_CHECKED, (
        "nothing that counts was rerun, so nothing was checked. Rerun it on this copy, or name a "
        "signer whom you trust with --signer"
    )
