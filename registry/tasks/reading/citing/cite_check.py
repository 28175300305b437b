"""Checks the citations in some texts against the registry. See rules/citing/outcomes.py."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from registry.adapters.git.repository import Repository
from registry.adapters.records import Records
from registry.format import paths
from registry.format.errors import BadInput, CannotRun
from registry.format.replies import reply
from registry.rules.citing import claims, outcomes
from registry.rules.citing.addresses import is_a_doi
from registry.rules.citing.links import Link
from registry.rules.citing.mentions import Mention
from registry.rules.citing.outcomes import Objection, Outcome
from registry.rules.citing.quantities import SPEED_UP, Quantity
from registry.rules.evidence.assessment import Grounds
from registry.rules.evidence.levels import Level
from registry.rules.records import completeness
from registry.rules.records.completeness import Caution
from registry.tasks.place import Place
from registry.tasks.reading.citing.truths import truth_of
from registry.tasks.reading.dossier import Dossier, dossier
from registry.tasks.reading.view import View, ask, ask_commit

_NO_RECORD = "No valid record has this name. Pull, check the copy, and run `registry verify`."


@reply("file line cited outcome detail page numbers evidence")
@dataclass(frozen=True)
class CheckedCitation:
    file: str
    line: int
    cited: str
    outcome: Outcome
    detail: str
    page: int | None = None  # in a PDF
    numbers: int = 0  # how many linked numbers it compared with the record
    grounds: Sequence[Grounds] = ()  # of each number that it states, linked or not

    @property
    def place(self) -> str:
        return f"{self.file}, page {self.page}" if self.page else f"{self.file}:{self.line}"

    @property
    def evidence(self) -> Level | None:
        return Grounds.of_all(self.grounds).level if self.grounds else None


@dataclass(frozen=True)
class CheckedTexts:
    citations: list[CheckedCitation]
    cautions: list[Caution]

    @property
    def resting_on(self) -> dict[str, int]:
        """How many numbers have each weakness."""
        every = [grounds for citation in self.citations for grounds in citation.grounds]
        return {
            "unsignedRuns": sum(grounds.is_unsigned for grounds in every),
            "bestOfSamples": sum(bool(grounds.best_of) for grounds in every),
            "sidesTimedApart": sum(grounds.timed_apart for grounds in every),
        }


def check(
    place: Place, files: list[tuple[str, list[Mention]]], least: Level = Level.REPORTED
) -> CheckedTexts:
    """`files` are by name. What is not committed can count against a citation, and never for it."""
    mentioned = [(name, mention) for name, mentions in files for mention in mentions]

    def question(view: View) -> CheckedTexts:
        checker = _Checker(view, place.repository, least)
        return CheckedTexts([checker.check(*one) for one in mentioned], view.shortcomings)

    here = ask(place, question)
    if not any(caution.code == completeness.UNCOMMITTED for caution in here.cautions):
        return here
    committed = ask_commit(place, None, question).citations
    pairs = zip(here.citations, committed, strict=True)
    graver = [then if now.outcome is Outcome.FINE else now for now, then in pairs]
    return CheckedTexts(graver, here.cautions)


class _Checker:
    def __init__(self, view: View, repository: Repository | None, least: Level) -> None:
        self._view, self._repository, self._least = view, repository, least
        self._dossier = cache(partial(dossier, view))
        self._history: dict[str, Records | None] = {}  # by cited commit

    def check(self, file: str, mention: Mention) -> CheckedCitation:
        names = [*mention.digests, *mention.links]
        resolved = {name: self._resolve(name) for name in names}
        known = [paths.hex_of(resolved[n] or n) for n in names if resolved[n] or "-" not in n]
        digest = resolved[names[0]] if names else None
        objections = (
            [Objection(Outcome.UNREADABLE, mention.unreadable)] if mention.unreadable else []
        )
        remarks: list[str] = []
        numbers, grounds = 0, list[Grounds]()
        if not outcomes.names_agree(known):
            digest = None
            objections.append(Objection(Outcome.DISAGREE, f"It names {' and '.join(names)}."))
        elif digest:
            record = self._dossier(digest)
            objections += self._objections(mention, record)
            if mention.claim and not record.standing.withheld:
                judged, grounds = _judged(mention.claim, record)
                objections += [one for one in judged if isinstance(one, Objection)]
                remarks = [one for one in judged if isinstance(one, str)]
                numbers = len(remarks) + sum(one.outcome is Outcome.ALTERED for one in objections)
            if record.grounds and not grounds:
                objections += self._too_weak([record.grounds])
                grounds = [record.grounds] if mention.values else []
            else:
                objections += self._too_weak(grounds)
            remarks += self._remarks(mention, record, fine=not objections)
        elif names:
            objections.append(Objection(Outcome.UNKNOWN, _NO_RECORD))
        if mention.unreadable:  # then its parts may not belong together, so none is accused
            objections = [one for one in objections if one.outcome not in outcomes.ACCUSATIONS]
        objections = sorted(dict.fromkeys(objections), key=lambda one: one.outcome.place)
        return CheckedCitation(
            file=file,
            line=mention.line,
            cited=digest or next(iter(names), ""),
            outcome=objections[0].outcome if objections else Outcome.FINE,
            detail=" ".join([*(one.detail for one in objections), *remarks]),
            page=mention.page,
            numbers=numbers,
            grounds=grounds,
        )

    def _too_weak(self, grounds: list[Grounds]) -> Iterator[Objection]:
        for one in grounds:
            if one.level.place < self._least.place:
                detail = f"Its evidence is {one.level}, and at least {self._least} was asked for."
                yield Objection(Outcome.TOO_WEAK, detail)

    def _resolve(self, name: str) -> str | None:
        try:
            return self._view.resolve(name if "-" in name else f"sha256:{name}")
        except BadInput:
            return None

    def _objections(self, mention: Mention, record: Dossier) -> Iterator[Objection]:
        standing = record.standing
        true = str(record.value) if record.value else None
        values = () if standing.withheld else mention.values
        objections = [one for value in values for one in outcomes.judge_value(value, true)]
        # The pieces of a value that cannot be read are no values of their own.
        yield from [one for one in objections if one.outcome is Outcome.UNREADABLE] or objections
        for commit in mention.commits if self._has_history else ():
            yield from self._against_commit(commit, mention, record)
        if not standing.current:
            instead = f" Cite {record.replacement} instead." if record.replacement else ""
            yield Objection(
                Outcome(standing.state), f"It was {standing}: {standing.reason}{instead}"
            )
        for part in record.fallen:
            detail = f"It does not stand, since {part}: {part.standing.reason}"
            yield Objection(Outcome(part.standing.state), detail)
        if record.run and (dispute := record.run.assessed.dispute):
            yield Objection(Outcome.DISPUTED, f"It is disputed: {dispute}.")
        for state, (first, *_) in record.study.set_back.items() if record.study else ():
            assert first.setback
            detail = f"Its entry {first.label} does not stand: {first.setback.reason}."
            yield Objection(
                Outcome(state), f"{detail} `registry report` has the figures as they are now."
            )
        if self._repository and record.commit is None:
            detail = "It is only in this work tree, so nobody else can check it. Commit it."
            yield Objection(Outcome.NOT_COMMITTED, detail)
        for caution in record.cautions:
            if caution.code == completeness.DAMAGED:
                yield Objection(Outcome.NOT_CHECKED, caution.message)

    @property
    def _has_history(self) -> bool:
        return bool(self._repository and not self._view.records.settings.excerpt_of)

    def _against_commit(self, cited: str, mention: Mention, record: Dossier) -> Iterator[Objection]:
        if cited not in self._history:
            self._history[cited] = self._records_at(cited)
        if (then := self._history[cited]) is None:
            fix = "Pull; if it stays so, ask the maintainers."
            yield Objection(Outcome.FOREIGN_COMMIT, f"Commit {cited} is not in this history. {fix}")
            return
        if record.shelf and not then.shelf_of(record.digest, [record.shelf]):
            yield Objection(Outcome.FOREIGN_COMMIT, f"Commit {cited} does not hold this record.")
        now = self._view.records.settings.base_url
        for address in mention.addresses if not any("-" in link for link in mention.links) else ():
            yield from outcomes.judge_address(address, then.settings.base_url, now)

    def _records_at(self, cited: str) -> Records | None:
        repository, head = self._repository, self._view.commit
        assert repository
        commit = repository.find(cited)
        if commit is None and repository.is_shallow:
            raise CannotRun(
                f"This shallow clone lacks commit {cited}. Run `git fetch --unshallow`."
            )
        if commit and commit.startswith(cited) and head and repository.descends(head, commit):
            return Records(repository.tree(commit))
        return None

    def _remarks(self, mention: Mention, record: Dossier, *, fine: bool) -> Iterator[str]:
        if fine:
            yield f"{record.title}{f': {record.value}' if record.value else ''}."
        if record.failure:
            yield f"This run did not pass: {record.failure}."
        if not fine:
            return
        if record.grounds and not mention.claim:
            yield f"Evidence: {record.grounds}."
        if record.value and not (mention.values or mention.claim):
            yield "It states no value to check."
        if any(map(is_a_doi, mention.addresses)):
            yield "Whether its DOI leads to an archive of this record was not checked."
        if mention.commits and not self._has_history:
            yield "The commit was not checked: this folder does not have the registry's history."
        if self._view.records.settings.excerpt_of:
            yield "That is only as far as this excerpt knows."


def _judged(claim: Link, record: Dossier) -> tuple[list[Objection | str], list[Grounds]]:
    """Judges a claim, and gives the grounds of each number that the record has."""
    asked: list[tuple[Quantity, claims.Truth]] = []

    def truth(quantity: Quantity) -> claims.Truth:
        asked.append((quantity, truth_of(record, quantity)))
        return asked[-1][1]

    judged = claims.judge(claim, truth, of_a_study=record.study is not None)
    speed_up = record.run.claim if record.run and not record.run.assessed.disputed else None
    if speed_up and speed_up.assessed.dispute and any(one.name == SPEED_UP for one, _ in asked):
        detail = f"Its speed-up is in doubt: {speed_up.assessed.dispute}."
        judged.append(Objection(Outcome.DISPUTED, detail))
    return judged, [one.grounds for _, one in asked if one.amount is not None]
