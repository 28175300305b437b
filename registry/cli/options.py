"""Options and inputs that several commands share."""

import re
import shlex
import signal
import sys
import threading
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from registry.adapters import files, parallel
from registry.cli.output import warn_of
from registry.format.errors import BadInput, CannotRun, Invalid
from registry.format.findings import Finding
from registry.format.git_url import is_url
from registry.format.paths import RECORDS
from registry.format.saved.documents import MAX_INPUT
from registry.tasks.place import Place

Content = TypeVar("Content")
DIGEST_HELP = "a digest, 8 or more of its first digits, or a permalink"


def json_option(parser: _ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def doi_option(parser: ArgumentParser) -> None:
    parser.add_argument("--doi", help="link to this DOI, of an archive that holds the records")


def forge_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--forge",
        metavar="URL",
        help="the repository that takes pull requests, or `none` (default: $REGISTRY_FORGE, or "
        "Git's registry.forge); its token is $REGISTRY_TOKEN",
    )
    parser.add_argument(
        "--forge-kind",
        choices=["github", "gitea"],
        help="default: github on github.com, else gitea",
    )


def place_of(options: Namespace) -> Place:
    jobs = getattr(options, "jobs", None) or parallel.cores()
    if not is_url(options.at):
        return Place.find(options.at, jobs)
    from registry.tasks.writing import copies

    place = copies.named(options.at, jobs)
    warn_of(place.cautions)
    return place


def command_line(options: Namespace, *arguments: str) -> str:
    """A command for the user to run next, on the same registry."""
    at = [] if options.at == Path() else ["-C", str(options.at)]
    return shlex.join(["registry", *at, *arguments])


def with_remote(options: Namespace, command: str) -> str:
    """A command that an answer holds is written for a clone, which this user may not have."""
    return command_line(options, *shlex.split(command)[1:]) if is_url(options.at) else command


def how_to_publish(options: Namespace) -> str:
    """The copy of a remote registry is not the user's to commit in."""
    submit = f"`{command_line(options, 'submit')}`"
    return f"Next: {submit}." if is_url(options.at) else f"Next: commit, or {submit}."


def require_folder(options: Namespace) -> None:
    """Refuses a Git URL, for a command that would change more than a copy may."""
    if is_url(options.at):
        raise CannotRun(
            f"`{options.command_name}` would change a copy that only follows its URL. Run it in a "
            "clone, and give -C that folder."
        )


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,12}", text) or not low <= int(text) <= high:
            raise ArgumentTypeError(f"use a number from {low} to {high}")
        return int(text)

    return parse


def check_output(place: Place, path: Path, mark: bytes | None = None) -> None:
    """An output stays out of records/, and replaces only a file that has `mark` near its start."""
    if path.resolve().is_relative_to(place.root / RECORDS):
        raise BadInput(
            f"{path} is inside records/, which holds only records. Choose another place."
        )
    if mark and path.is_dir():
        raise BadInput(f"{path} is a folder. Give --out a file's name.")
    if mark and (start := files.start_of(path)) and mark not in start:
        raise BadInput(f"{path} holds something else, which would be lost. Choose another --out.")


def read_inputs(
    names: Iterable[str], read: Callable[[bytes, str], Content]
) -> list[tuple[str, Content]]:
    """Each file, or stdin for `-`. The findings of all are reported together."""
    contents: list[tuple[str, Content]] = []
    findings: list[Finding] = []
    for name in names:
        data = sys.stdin.buffer.read(MAX_INPUT + 1) if name == "-" else files.read(Path(name))
        label = "stdin" if name == "-" else name
        try:
            contents.append((label, read(data, label)))
        except Invalid as error:
            findings += error.findings
    if findings:
        raise Invalid(findings)
    return contents


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """A cluster ends a job with SIGTERM, and the runner must be stopped with us."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
