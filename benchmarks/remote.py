"""What it costs to name a registry by its URL, with no clone."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.measuring import in_turn, registry, row, seconds

_QUESTION = ("best", "softmax", "h100")


def with_no_clone(scratch: Path, folder: Path) -> None:
    """The first command is timed once, as it takes minutes."""
    with TemporaryDirectory(dir=scratch) as name:
        home, url = Path(name), folder.as_uri()
        own_folders = {"XDG_DATA_HOME": f"{home}/data", "XDG_CACHE_HOME": f"{home}/cache"}
        with patch.dict(os.environ, own_folders):
            by_url, in_clone = registry(url, *_QUESTION), registry(home / "clone", *_QUESTION)
            by_hand = [
                ["git", "clone", url, str(home / "clone")],
                registry(home / "clone", "verify"),
                in_clone,
            ]
            first, theirs = seconds(by_url), sum(map(seconds, by_hand))
            row(
                "`-C URL best`, the first time", first, "`git clone`, `verify`, `best`", theirs, "s"
            )
            later, theirs = in_turn(by_url, in_clone)
            row("`-C URL best`, later", later, "`best` in that clone", theirs, "s")
