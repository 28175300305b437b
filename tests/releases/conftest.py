import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.builder import Registry

# The commit of each release. Add a line for a new one, and never remove a line.
RELEASES = [
    "e9f36979b5bfdda54b6c9665131570743b617c49",
    "ac592a9fff43ec8a628672ba73827844b59e40eb",
]


@dataclass(frozen=True)
class Release:
    commit: str
    source: Path  # its tree
    stored: Path  # what `making.py` made with it
    recorded: dict  # what it said of them


def unpack(commit, folder):
    git = ["git", "-C", needs.TOP]
    if subprocess.run([*git, "cat-file", "-e", commit], capture_output=True).returncode:
        needs.missing(f"needs the commit {commit[:7]} in the history: run `git fetch --unshallow`")
    archive = folder.with_suffix(".tar")
    subprocess.run([*git, "archive", "--output", archive, commit], check=True)
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)


@pytest.fixture(scope="session", params=RELEASES, ids=lambda commit: commit[:7])
def release(request, tmp_path_factory, _sealed):
    """What a release made and answered. No test may change it."""
    folder = tmp_path_factory.mktemp("release")
    source, stored = folder / "source", folder / "stored"
    unpack(request.param, source)
    shutil.copytree(Path(__file__).parent, source / "tests" / "releases", dirs_exist_ok=True)
    done = subprocess.run(
        [sys.executable, "-m", "tests.releases.making", stored],
        cwd=source,
        env=os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{source}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    found = Release(
        request.param, source, stored, json.loads((stored / "recorded.json").read_text())
    )
    assert Path(found.recorded["package"]).is_relative_to(source.resolve()), "other code answered"
    return found


@pytest.fixture
def stored(release, tmp_path):
    """A copy of the release's files, which a test may change."""
    return shutil.copytree(release.stored, tmp_path / "stored")


@pytest.fixture
def old_registry(stored):
    return Registry(stored / "registry")
