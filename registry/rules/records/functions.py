"""A library's function at one commit, as an implementation records it."""

import re
from dataclasses import dataclass

from registry.format.strict_json import Json

INTERFACE = "bench_function"
_DOTTED = r"[A-Za-z_]\w{0,60}(?:\.[A-Za-z_]\w{0,60}){0,9}"
_NAME = re.compile(f"({_DOTTED}):({_DOTTED})", re.ASCII)
_VERSION = re.compile(r"([0-9]{14})(?:-r([0-9]{1,12}))?(-dirty)?")


@dataclass(frozen=True)
class Revision:
    """Its author's claim. The library's repository is not here, so it carries its own order."""

    commit: str
    moment: str  # of the commit, in UTC, as in 20261231103512
    depth: int | None  # how many commits lead to it; a shallow clone cannot tell
    is_dirty: bool

    def to_json(self) -> Json:
        depth = f"-r{self.depth}" if self.depth else ""
        return {"commit": self.commit, "version": f"{self.moment}{depth}{'-dirty' * self.is_dirty}"}

    def __str__(self) -> str:
        return self.commit[:7] + " with changes" * self.is_dirty


@dataclass(frozen=True)
class LibraryFunction:
    module: str
    symbol: str
    revision: Revision | None = None

    @classmethod
    def named(cls, text: str, revision: Revision | None = None) -> "LibraryFunction | None":
        """None unless the text is like `mylib.ops:softmax`."""
        match = _NAME.fullmatch(text) if len(text) <= 150 else None
        return cls(match[1], match[2], revision) if match else None

    @classmethod
    def of(cls, implementation: Json) -> "LibraryFunction | None":
        called, stated = implementation["callable"], implementation["projectRevision"]
        if called.get("interface") != INTERFACE:
            return None
        revision = None
        if "commit" in stated and (match := _VERSION.fullmatch(stated.get("version", ""))):
            revision = Revision(
                stated["commit"], match[1], int(match[2] or 0) or None, bool(match[3])
            )
        return cls.named(f"{called.get('path', '')}:{called.get('symbol', '')}", revision)

    @property
    def name(self) -> str:
        return f"{self.module}:{self.symbol}"

    def __str__(self) -> str:
        return f"{self.name} at {self.revision}" if self.revision else self.name
