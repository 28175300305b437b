"""init, digest and add."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from registry.cli.options import (
    forge_options,
    how_to_publish,
    json_option,
    place_of,
    read_inputs,
    require_folder,
)
from registry.cli.output import print_json, say, warn
from registry.format import paths
from registry.format.saved.documents import read_manifests
from registry.format.saved.packet import read_records
from registry.format.settings import ForgeAddress, Settings
from registry.format.text import count
from registry.tasks.writing import init as starting
from registry.tasks.writing.store import add_files

_FILES_HELP = "JSON or YAML: manifests, lists, run pages or submissions; - is stdin"


def init_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", metavar="DIR", help="default: here")
    parser.add_argument("--name", default=Settings.name, help="shown on pages and in citations")
    parser.add_argument("--base-url", metavar="URL", help="the public address of its permalinks")
    parser.add_argument(
        "--author", action="append", default=[], metavar="NAME", help="for its CITATION.cff"
    )
    forge_options(parser)
    parser.add_argument(
        "--github",
        metavar="REQUIREMENT",
        help="also write GitHub workflows, CODEOWNERS and a pull request template; the workflows "
        "install this pip requirement, such as git+https://HOST/REPO@COMMIT",
    )


def init(options: Namespace) -> None:
    require_folder(options)
    folder = options.folder or options.at
    named = options.forge not in (None, "none")
    forge = ForgeAddress.of(options.forge, options.forge_kind) if named else None
    started = starting.init(
        folder, Settings(options.name, options.base_url, forge), options.github, options.author
    )
    for path in started.written:
        say(f"wrote {path}")
    if paths.SETTINGS not in started.written:
        say(f"{folder} is a registry already, and keeps its {paths.SETTINGS}.")
        if (options.name, options.base_url, forge) != (Settings.name, None, None):
            warn("warning: so --name, --base-url and --forge changed nothing. Edit that file.")
        if started.committed:
            warn("This starts a new history, with no record in it until you commit records/.")
    elif started.committed:
        say(f"Made the first commit in {folder}. Next: registry -C {folder} add FILE")
    if started.written and not started.committed:
        say("Next: commit these files.")
    if options.github:
        warn(
            "On GitHub, allow the event pull_request_target for pull-request.yml in an Actions "
            "policy (Settings, Actions, Policies): on a public repository it is blocked otherwise, "
            "and no check would report. Set Pages' source to GitHub Actions too."
        )


def digest_options(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=_FILES_HELP)
    json_option(parser)


def digest(options: Namespace) -> None:
    parsed = [m for _, manifests in read_inputs(options.files, read_manifests) for m in manifests]
    if options.json:
        print_json(
            [{"digest": m.digest, "kind": m.kind, "name": m.metadata["name"]} for m in parsed]
        )
        return
    for manifest in parsed:
        say(f"{manifest.digest}  {manifest.kind}  {manifest.metadata['name']}")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=f"{_FILES_HELP}; or a packet")
    json_option(parser)


def add(options: Namespace) -> None:
    stored = add_files(place_of(options), read_inputs(options.files, read_records))
    for finding in stored.warnings:
        warn(f"warning: {finding}")
    if options.json:
        print_json(stored.to_json())
        return
    kept = set(stored.kept_metadata)
    for word, listed in (("added", stored.added), ("already present", stored.present)):
        for path, address in ((path, paths.address_of(path)) for path in listed):
            assert address
            remark = "  (the stored metadata is kept)" if path in kept else ""
            say(f"{word}  {address.digest}  {address.shelf}{remark}")
    if stored.added:
        warn(f"Stored {count(len(stored.added), 'record')}. {how_to_publish(options)}")
