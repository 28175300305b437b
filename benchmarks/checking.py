"""The verifier, the index and `cite`, each against its baseline."""

import json
import subprocess
import sys
from hashlib import sha256
from itertools import islice
from pathlib import Path
from statistics import median

import rfc8785
from jsonschema import Draft202012Validator

from benchmarks import registries
from benchmarks.measuring import (
    Command,
    cpu_seconds,
    in_turn,
    peak_megabytes,
    registry,
    row,
    seconds,
)
from registry.adapters import parallel
from registry.adapters.git.repository import Repository
from registry.adapters.index.database import Index
from registry.format import manifest, paths, schemas
from registry.format.kinds import Kind

_PLAIN_LOOP = """
import pathlib, sys
from sigstore.models import Bundle, TrustedRoot
from sigstore.verify import Verifier, policy
verifier = Verifier(trusted_root=TrustedRoot.from_file(sys.argv[1] + "/trust/roots/standin.json"))
for path in pathlib.Path(sys.argv[1]).glob("attestations/*/*"):
    verifier.verify_dsse(Bundle.from_json(path.read_bytes()), policy.UnsafeNoOp())
"""


def fsck_of(folder: Path) -> Command:
    return ["git", "-C", folder, "fsck", "--full", "--no-dangling"]


def _at_once(command: Command, copies: int) -> None:
    for child in [subprocess.Popen(command) for _ in range(copies)]:
        child.wait()


def whole(folder: Path) -> None:
    check = registry(folder, "verify", "--rev", "HEAD")
    fsck, own, pair = in_turn(fsck_of(folder), check, lambda: _at_once(fsck_of(folder), 2))
    row("Two `git fsck --full` at once", pair, "one", fsck, "s")
    row(f"`verify`, {folder.name} files", own, "`git fsck --full`", fsck, "s")


def on_one_core(folder: Path) -> None:
    """In CPU time."""
    commands = fsck_of(folder), registry(folder, "verify", "--rev", "HEAD", "--jobs", "1")
    rounds = [list(map(cpu_seconds, commands)) for _ in range(3)]
    fsck, own = map(median, zip(*rounds, strict=True))
    row("`verify --jobs 1`", own, "`git fsck --full`", fsck, "s")


def growth(medium: Path, large: Path) -> None:
    checks = [registry(folder, "verify", "--rev", "HEAD") for folder in (medium, large)]
    own, more = in_turn(*checks)
    memory, more_memory = map(peak_megabytes, checks)
    row(f"`verify`, {large.name} files", more, f"itself at {medium.name}", own, "s")
    row("Its memory, all processes", more_memory, f"itself at {medium.name}", memory, "MB")


def one_manifest(seed: Path) -> None:
    stored = [data for path, data in registries.files_of(seed) if paths.address_of(path)]
    validators = {kind.value: Draft202012Validator(schemas.load(kind.folder)) for kind in Kind}

    def plainly(data: bytes) -> str:
        document = json.loads(data)
        validators[document["kind"]].validate(document)
        del document["metadata"]
        return sha256(rfc8785.dumps(document)).hexdigest()

    times = in_turn(lambda: all(map(manifest.read, stored)), lambda: all(map(plainly, stored)))
    own, theirs = (1e6 * time / len(stored) for time in times)
    row("Parse, validate and digest", own, "json, jsonschema, rfc8785", theirs, "µs")


def a_change(seed: Path, small: Path, large: Path) -> None:
    checks = [registry(f, "verify", "--base", "main", "--rev", "change") for f in (small, large)]
    for folder, check in zip((small, large), checks, strict=True):
        _three_files(seed, folder)
        seconds(check)  # builds the index
    few, many = in_turn(*checks, rounds=9)
    work = f"`verify --base`, three files, {large.name}"
    row(work, many, f"itself at {small.name}", few, "s")


def signatures(folder: Path, number: int) -> None:
    if not folder.exists():
        command = [sys.executable, "-m", "tests.support.many_signatures", str(folder), str(number)]
        subprocess.run(command, check=True)
    loop = [sys.executable, "-c", _PLAIN_LOOP, str(folder / "records")]
    own, theirs = in_turn(registry(folder, "verify"), loop)
    row(f"{number:,} keyless attestations", own, "a loop over sigstore", theirs, "s")


def index(seed: Path, folder: Path) -> None:
    repository, change = Repository(folder), _three_files(seed, folder)
    stored, main = Index(repository, parallel.cores()), repository.resolve("main")

    def build() -> None:
        stored.path.unlink(missing_ok=True)
        stored.move_to(main)

    fsck, full, update = in_turn(fsck_of(folder), build, lambda: stored.move_to(change))
    row(f"Index build, {folder.name} files", full, "`git fsck --full`", fsck, "s")
    row("Its update after three files", update, "the full build", full, "s")


def cite(seed: Path, folder: Path) -> None:
    run = next(path for path, _ in registries.files_of(seed) if Kind.RUN.folder in path)
    seconds(command := registry(folder, "cite", Path(run).stem))
    own, flask = in_turn(command, [sys.executable, "-c", "import flask"], rounds=21)
    row(f"`cite`, {folder.name} files", own, "importing Flask", flask, "s")


def _three_files(seed: Path, folder: Path) -> str:
    main = registries.git(folder, "rev-parse", "main")
    return registries.commit(folder, "change", islice(registries.slower_runs(seed), 3), main)
