"""How the local copy of a remote registry may fall short of it."""

from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import PurePath

from registry.format.text import count
from registry.rules.records.completeness import Caution

CODES = OFFLINE, ONLY_IN_COPY = "offline", "only_in_copy"
_UNITS = (("day", timedelta(days=1)), ("hour", timedelta(hours=1)))


def offline(
    problem: str, *, commit: str, current_at: datetime | None, now: datetime, refused: str
) -> Caution:
    """`refused` is the remote's main, if that did not pass when it was last seen."""
    if current_at is None or current_at > now:
        age = "whose age is not known"
    else:
        age = f"which was current {_span(now - current_at)} ago ({current_at:%Y-%m-%d %H:%M} UTC)"
    seen = f" When last seen, main was at {refused[:12]}, which did not pass." if refused else ""
    return Caution(
        OFFLINE,
        f"This answer is from the copy at commit {commit[:12]}, {age}. It cannot know of a "
        f"correction or a rerun since.{seen} {problem}",
    )


def unsent(url: str, folder: PurePath, files: Collection[str]) -> Caution:
    return Caution(
        ONLY_IN_COPY,
        f"The copy also holds {count(len(files), 'record')} that main does not, such as "
        f"{min(files)}, and answers count them. `registry -C {url} submit` sends them, and "
        f"`git -C {folder} clean -fd` drops them.",
    )


def _span(elapsed: timedelta) -> str:
    for name, unit in _UNITS:
        if elapsed >= 2 * unit:
            return count(elapsed // unit, name)
    return count(elapsed // timedelta(minutes=1), "minute")
