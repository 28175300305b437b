"""submit, note, and the four corrections."""

import re
import sys
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime
from pathlib import Path

from registry.adapters.git.forges import Forge
from registry.cli.options import (
    DIGEST_HELP,
    forge_options,
    how_to_publish,
    json_option,
    place_of,
    read_inputs,
    require_folder,
)
from registry.cli.output import print_json, say, warn
from registry.format.errors import CannotRun
from registry.format.manifest import Manifest
from registry.format.saved.packet import read_records
from registry.tasks.place import Place
from registry.tasks.reading.citing.excerpts import files_of
from registry.tasks.reading.view import View, ask
from registry.tasks.writing import notes
from registry.tasks.writing import submit as submitting
from registry.tasks.writing.store import adding


def submit_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="or a digest, such as a study's, with all that it needs (default: all new records)",
    )
    parser.add_argument("--dry-run", action="store_true", help="show what would be sent")
    parser.add_argument(
        "--not-a-secret",
        action="append",
        default=[],
        metavar="DIGEST",
        help="send this source, though it seems to hold a key or a token",
    )
    forge_options(parser)
    json_option(parser)


def submit(options: Namespace) -> None:
    place = place_of(options)
    forge = chosen_forge(options, place)
    target = submitting.target_of(place, forge)
    given: dict[str, bytes | None] = {}
    names = [name for name in options.files if _names_a_record(name)]
    if names:
        given |= ask(place, lambda view: files_of(view, list(map(view.resolve, names))))
    file_names = [name for name in options.files if name not in names]
    for _, records in reversed(read_inputs(file_names, read_records)):
        given |= records
    if not options.files:
        gathered = submitting.gather(place, target)
        given = gathered.files
        for path in gathered.left_out:
            warn(f"Not sent, since it is no new record: {path}. Propose it with Git.")
    submission = submitting.prepare(place, target, given)
    if submission is None:
        warn(f"There is nothing to submit: main ({target[:12]}) has these records already.")
        if options.json:
            print_json({"status": "valid", "findings": [], "branch": None, "url": None})
        return
    repository = place.git("A submission")
    submission = submitting.as_an_update(
        repository, submission, repository.branches_under("submissions")
    )
    submitting.refuse_secrets(submission, options.not_a_secret)
    url = None if options.dry_run else submitting.send(place, forge, submission)
    if options.json:
        print_json(submission.review.to_json() | {"branch": submission.branch, "url": url})
    elif options.dry_run:
        where = f"to {forge.upstream.url}" if forge else "as a local branch"
        say(f"Would send {submission.branch} {where}: {submission.title}")
        for line in ["", *submission.body.splitlines()]:
            say(line)
    else:
        for finding in submission.review.report.findings:
            warn(f"{finding.severity}: {finding}")
        say(url or submission.branch)
        if not url:
            warn(
                "No forge is configured, so that is a local branch. To merge it here: "
                f"git add records && git merge {submission.branch}"
            )


def _names_a_record(name: str) -> bool:
    return bool(re.fullmatch("(.*sha256[:/])?[0-9a-f]{8,64}", name)) and not Path(name).exists()


def chosen_forge(options: Namespace, place: Place) -> Forge | None:
    repository = place.git("A submission")
    url, kind = submitting.chosen_forge(repository, options.forge), options.forge_kind
    named = place.records().settings.forge
    if named and url in (None, named.url):
        if url is None and not _confirmed(named.url):
            raise CannotRun(
                f"records/registry.json names the forge {named.url}, and a cloned file is not "
                f"trusted with your token. If that is right, add --forge {named.url} (or `git "
                "config registry.forge URL`). For a local branch, add --forge none."
            )
        url, kind = named.url, kind or named.kind
    return submitting.configured_forge(repository, url, kind)


def _confirmed(url: str) -> bool:
    if not sys.stdin.isatty():
        return False
    print(f"Send this, and your token, to {url}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def note_options(parser: ArgumentParser) -> None:
    parser.add_argument("digests", nargs="+", metavar="DIGEST", help=DIGEST_HELP)
    parser.add_argument("--type", choices=notes.NOTE_TYPES, required=True)
    parser.add_argument("--text", required=True, help="up to 2,000 characters")
    parser.add_argument("--author", metavar="NAME", help="shown as unverified")
    parser.add_argument("--measured", metavar="TIME", help="an unsigned claim, such as '10.2 ms'")
    parser.add_argument("--link", metavar="URL", help="https")
    json_option(parser)


def note(options: Namespace) -> None:
    place = place_of(options)
    optional = {name: getattr(options, name) for name in ("author", "measured", "link")}

    def write(view: View) -> Manifest:
        subjects, now = list(map(view.resolve, options.digests)), datetime.now(UTC)
        return notes.once(view, notes.note(subjects, options.type, options.text, now, **optional))

    made = ask(place, write)
    with adding(place) as batch:
        batch.add(made)
    _report(made, options)
    if not (state := place.records().corrections.standing(made.digest)).current:
        warn(f"The registry had this note already, and it was {state}: {state.reason}")


def retract_options(parser: ArgumentParser) -> None:
    parser.add_argument("digest", metavar="DIGEST", help=DIGEST_HELP)
    parser.add_argument("--reason", required=True, help="shown on the record's page")
    parser.add_argument("--author", metavar="NAME")
    json_option(parser)


def supersede_options(parser: ArgumentParser) -> None:
    retract_options(parser)
    parser.add_argument("replacement", metavar="REPLACEMENT", help="the record that replaces it")


withhold_options = reinstate_options = retract_options


def correct(options: Namespace) -> None:
    if options.command_name == "withhold":
        require_folder(options)
    optional = {name: getattr(options, name, None) for name in ("replacement", "author")}
    action, now = options.command_name, datetime.now(UTC)
    made = notes.correct(place_of(options), action, options.digest, options.reason, now, **optional)
    _report(made, options)
    if options.command_name == "withhold":
        warn("Its file is deleted. Git's history, and every clone, still holds it.")


retract = supersede = withhold = reinstate = correct


def _report(made: Manifest, options: Namespace) -> None:
    if options.json:
        print_json({"digest": made.digest, "kind": made.kind, "path": made.path})
    else:
        say(f"{made.digest}  {made.kind}")
    warn(f"Stored {made.path}. {how_to_publish(options)}")
