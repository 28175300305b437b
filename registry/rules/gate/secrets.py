"""Keeps a key, a token or a password out of the code that is stored, and so published.

Only detect-secrets' pattern matching is called. Its other entry points would send what they find to
the service that issued it, to see whether it is live.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from registry.format.errors import BadInput
from registry.rules.records.source_files import SourceFile

NO_SECRET = "pragma: allowlist secret"
# These would flag every digest and every address.
_LEFT_OUT = ("Base64 High Entropy String", "Hex High Entropy String", "Public IP (ipv4)")
_RANDOM = r"(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{20}"  # no name has such a stretch
# What people who train models have, and the scanner has no pattern for.
_MORE = {
    "Hugging Face Token": r"\bhf_[A-Za-z0-9]{30,}",
    "GitHub Token": r"\bgithub_pat_\w{22,}",
    "API Key": rf"\b(?:sk-|nvapi-|gsk_|xai-|AIza)[\w-]{{0,40}}?{_RANDOM}",
    "Secret Keyword": rf"(?i:key|token|secret|bearer)\b.{{0,24}}?[\s\"'=][\w.-]{{0,12}}{_RANDOM}",
}
_WINDOW, _OVERLAP = 1000, 300  # some patterns take quadratic time in a line's length


def refuse_secrets(source: SourceFile, origin: Path | None = None) -> None:
    """`origin` is the user's file, where that holds all of the source's own files."""
    for name, data in source.files.items():
        if secret := first_secret(data):
            place = f"{origin}, its {name}" if origin else (source.folder or Path()) / name
            raise BadInput(
                f"{place}, line {secret[0]} seems to hold a secret ({secret[1]}), which would be "
                f"published. Take it out; or if it is none, end that line with `# {NO_SECRET}`."
            )


def first_secret(data: bytes) -> tuple[int, str] | None:
    """Its line and its type."""
    for number, line in enumerate(data.decode(errors="replace").split("\n"), start=1):
        if NO_SECRET in line:
            continue
        for start in range(0, len(line), _WINDOW - _OVERLAP):
            for name, find in _detectors():
                if any(find(line[start : start + _WINDOW])):
                    return number, name.lower()
    return None


@cache
def _detectors() -> list[tuple[str, Callable[[str], Iterable[object]]]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    plugins: dict[str, type] = get_mapping_from_secret_type_to_class()
    theirs = [(name, plugins[name]().analyze_string) for name in plugins if name not in _LEFT_OUT]
    return [*((name, re.compile(pattern).finditer) for name, pattern in _MORE.items()), *theirs]
