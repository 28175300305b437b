"""Compares a release's answers with today's. Fields may be added, and nothing else may change."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

from tests.releases.conftest import RELEASES


def any_value(old, new):
    return True


def any_order(old, new):
    return sorted(old) == sorted(new)


def reordered(old, new):
    """It allows a cursor. The entries of a list are still compared, each with its namesake."""
    return isinstance(old, str)


def more_entries(old, new):
    return all(entry in new for entry in old)


@dataclass(frozen=True)
class Exemption:
    """A field whose value may differ in one way. It must still be there, with the same type."""

    question: str  # a pattern that is found in the question
    field: str  # a pattern for the whole path, such as `json.runs[].rank`, with no indexes
    allows: Callable
    reason: str

    def names(self, question, field):
        return re.search(self.question, question) and re.fullmatch(self.field, field)

    def covers(self, question, field, old, new):
        return self.names(question, field) and self.allows(old, new)


# What differs between two calls of the same code.
VARYING = [
    Exemption(
        question="^(note|retract|supersede|withhold|reinstate) |^/api/notes",
        field=r"json\.(digest|path|added\[\])",
        allows=any_value,
        reason="A new note or correction holds the time at which it was made.",
    ),
    Exemption(
        question="cite",
        field=r".*\.accessed\.date-parts",
        allows=any_value,
        reason="Midnight may pass between the two calls.",
    ),
]

# Wrong results that have been corrected since, by the last release that gave them.
CORRECTED = {
    "ac592a9": [
        Exemption(
            question="",
            field=r".*\.(rerunCommand|command)",
            allows=lambda old, new: new == f"{old} --device cpu",
            reason="The command did not fit a run on a CPU.",
        ),
        Exemption(
            question="^(search|best)|^/api/(search|best|groups|records)",
            field=r"json\.(runs|answers|groups|groups\[\]\.runs|next)",
            allows=reordered,
            reason="Weaker evidence came before stronger.",
        ),
    ],
    "e9f3697": [
        Exemption(
            question="^verify .*--base",
            field=r"json\.shifts",
            allows=more_entries,
            reason="The release left out some effects, such as a withheld run's lost evidence.",
        ),
    ],
}

# Values that were not wrong, and differ although the field's documented meaning still holds.
RESTATED = {
    "ac592a9": [
        Exemption(
            question="^/api/recent|^cite --check",
            field=r"json\.(entries\[\]\.(summary|title)|citations\[\]\.detail)",
            allows=lambda old, new: old.rstrip(".") in new,
            reason="The sentence for people also gives the evidence, or whose text it is.",
        ),
        Exemption(
            question="",
            field=r".*\.policy",
            allows=lambda old, new: (old, new) == ("study-v1", "study-v2"),
            reason="It gives partial figures where there were none, and changes no other.",
        ),
    ],
    "e9f3697": [
        Exemption(
            question="^cite --check",
            field=r"json\.citations\[\]\.line",
            allows=lambda old, new: old - new in (0, 1),
            reason="A BibTeX entry is placed at its first link, not at the note on the next line.",
        ),
        Exemption(
            question="^verify",
            field=r"(json\.)?findings\[\]\.message",
            allows=lambda old, new: all("may be code that a rerun" in one for one in (old, new)),
            reason="The sentence for people was made clearer. Programs go by the finding's code.",
        ),
        Exemption(
            question="^export site",
            field=r"json\.written",
            allows=lambda old, new: new > old,
            reason="The site has more pages.",
        ),
        Exemption(
            question="^attest",
            field=r"json\.(added|present)",
            allows=any_order,
            reason="A baseline's records are stored before its candidate's, and so listed first.",
        ),
        Exemption(
            question="^export bundle",
            field=r"json\.digest",
            allows=any_value,
            reason="It is the ZIP's checksum, and the README.txt in the ZIP has more to say. "
            "test_stored.py checks that the records in it are the same.",
        ),
    ],
}


def breaks(release, old_answers, new_answers):
    """One line for each field that is gone, has another type, or has another value."""
    since = [commit[:7] for commit in RELEASES[RELEASES.index(release.commit) :]]
    changes = (table.get(commit, ()) for table in (CORRECTED, RESTATED) for commit in since)
    exemptions = [*VARYING, *chain(*changes)]
    reorderings = [one for one in exemptions if one.allows is reordered]

    def compare(question, field, old, new):
        if _type_of(old) != _type_of(new):
            yield f"{question}: {field} was {_type_of(old)}, and is {_type_of(new)}: {new!r:.200}"
        elif isinstance(old, dict):
            for name in old:
                inner = f"{field}.{name}".lstrip(".")
                if name in new:
                    yield from compare(question, inner, old[name], new[name])
                else:
                    yield f"{question}: {inner} is gone"
        elif old == new or any(one.covers(question, field, old, new) for one in exemptions):
            return
        elif isinstance(old, list) and any(one.names(question, field) for one in reorderings):
            now = {_name_of(entry): entry for entry in new}
            for entry in old:
                if _name_of(entry) in now:
                    yield from compare(question, f"{field}[]", entry, now[_name_of(entry)])
                elif not re.search("limit|after", question):
                    yield f"{question}: {field} lacks {_name_of(entry)}"
        elif isinstance(old, list) and len(old) == len(new):
            for old_item, new_item in zip(old, new, strict=True):
                yield from compare(question, f"{field}[]", old_item, new_item)
        else:
            yield f"{question}: {field} was {old!r:.300}, and is {new!r:.300}"

    assert old_answers, "The release was asked nothing."
    new_answers = json.loads(json.dumps(new_answers))  # as the old ones came: an enum is a string
    return [
        line
        for question, old in old_answers.items()
        for line in compare(question, "", old, new_answers[question])
    ]


def _name_of(entry):
    return entry["comparisonKey" if "runs" in entry or "runnerUp" in entry else "digest"]


def _type_of(value):
    return "null" if value is None else type(value).__name__
