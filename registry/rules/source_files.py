"""A file of code, as records pin it."""

import re
from dataclasses import dataclass

from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.format.text import decode

MAX_SOURCE = 1 << 20


@dataclass(frozen=True)
class SourceFile:
    name: str
    data: bytes
    licence: str | None = None
    as_saved: bytes | None = None  # before its encoding and line endings were made plain

    @property
    def digest(self) -> str:
        return digest_of(self.data)


def as_text(source: bytes, name: str) -> str:
    """A file that declares another encoding is refused, since it could not be stored as UTF-8."""
    text = decode(source, name)
    declared = re.match(r"(?:#.*\n)?[ \t]*#.*?coding[:=][ \t]*([-\w.]+)", text)
    if declared and not text.isascii() and not re.fullmatch("utf[-_]?8.*", declared[1].lower()):
        raise BadInput(f"{name} declares the encoding {declared[1]}. Remove that line.")
    return text
