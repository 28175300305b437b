"""A link's fragment, which names one quantity of a record.

#value  #speedup                              of a run
#entries  #correct  #geomean  #fast_1.5       of a study
#mean  #median  #pass@5  #fast_1@5            of a study too
#geomean_low  #fast_1_high                    the ends of a study's intervals
#group/NAME/geomean  #entry/LABEL/speedup     within a study; the name is percent-encoded
#value/ms  #correct/percent                   with the unit of a number that has none
"""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

VALUE, SPEED_UP, ENTRIES, CORRECT, GEOMEAN = "value", "speedup", "entries", "correct", "geomean"
FAST = "fast_"
ENDS = ("_low", "_high")
_FRAGMENT = re.compile(
    r"(?:group/(?P<group>.+?)/|entry/(?P<entry>.+?)/)?"
    r"(?P<name>value|speedup|entries|(?:correct|geomean|mean|median|pass(?=@|%40)"
    r"|fast_[0-9]{1,6}(?:\.[0-9]{1,6})?)(?:(?<=[s0-9])(?:@|%40)[1-9][0-9]{0,5})?(?:_low|_high)?)"
    r"(?:/(?P<unit>[^/]{1,20}))?"
)


@dataclass(frozen=True)
class Quantity:
    name: str | None = None  # with none, a number's unit decides
    group: str | None = None
    entry: str | None = None
    unit: str | None = None

    @classmethod
    def named_by(cls, fragment: str) -> "Quantity | None":
        """None if the fragment names no quantity."""
        match = _FRAGMENT.fullmatch(fragment)
        if match is None:
            return None
        return cls(**{name: text and unquote(text) for name, text in match.groupdict().items()})

    @property
    def fragment(self) -> str:
        scope = {"group": self.group, "entry": self.entry}
        parts = [f"{kind}/{_encoded(name)}" for kind, name in scope.items() if name is not None]
        return "/".join(filter(None, [*parts, self.name, self.unit and _encoded(self.unit)]))


def _encoded(name: str) -> str:
    return quote(name, safe="").replace("~", "%7E")  # which LaTeX would take for a space
