"""serve, accept-rewrite and export."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from registry.adapters import files, parallel
from registry.cli.options import (
    DIGEST_HELP,
    check_output,
    forge_options,
    json_option,
    place_of,
    whole_number,
)
from registry.cli.output import print_json, progress, say, warn
from registry.format.canonical import digest_of
from registry.format.errors import CannotRun
from registry.format.git_url import is_url
from registry.format.paths import in_records
from registry.format.settings import LOOPBACK
from registry.tasks.hosting import follow
from registry.tasks.writing import copies
from registry.web import bundles, static_site
from registry.web.app import create_app
from registry.web.config import Config
from registry.web.listening import listen


def serve_options(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
    parser.add_argument("--port", type=whole_number(0, 65535), default=8000, help="default: 8000")
    parser.add_argument(
        "--submissions",
        choices=["on", "off"],
        help="default: on for a loopback address with no proxy in front, else off",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that it is reached by",
    )
    parser.add_argument(
        "--proxies",
        type=whole_number(0, 9),
        metavar="N",
        help="how many reverse proxies are in front",
    )
    forge_options(parser)


def serve(options: Namespace) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    config = Config.from_environment(
        submissions=options.submissions,
        hosts=[*options.allow_host, options.host],
        proxies=options.proxies,
        forge=options.forge,
        forge_kind=options.forge_kind,
        exposed=options.host not in LOOPBACK,
    )
    place = place_of(options)
    app = create_app(place, config)
    try:
        url, run = listen(app, options.host, options.port, config.limits.body_bytes)
    except (OSError, ValueError) as error:
        problem = f"Cannot listen on {options.host}:{options.port}: {error}"
        raise CannotRun(f"{problem}. Choose another --host or --port.") from error
    warn("It serves what is committed on main, and follows it. Ctrl-C stops it.")
    print(f"Serving on {url}", flush=True)
    run()


def accept_rewrite_options(parser: ArgumentParser) -> None:
    parser.add_argument("commit", metavar="COMMIT", help="the new main, as announced")


def accept_rewrite(options: Namespace) -> None:
    if is_url(options.at):
        copy = copies.named(options.at, parallel.cores(), accept=options.commit)
        say(f"The copy now follows main from {follow.accept_rewrite(copy, options.commit)}.")
        return
    commit = follow.accept_rewrite(place_of(options), options.commit)
    say(f"The server now follows main from {commit}.")


def export_options(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, metavar="WHAT")
    site = kinds.add_parser("site", help="every permalink as static files")
    site.add_argument("folder", type=Path, metavar="DIR")
    site.add_argument("--base-url", metavar="URL", help="where it will be (default: the baseUrl)")
    site.add_argument("--force", action="store_true", help="rewrite every file")
    site.set_defaults(exporter=_site)
    bundle = kinds.add_parser("bundle", help="some runs, as a small registry in a ZIP")
    bundle.add_argument("digests", nargs="+", metavar="DIGEST", help=DIGEST_HELP)
    bundle.add_argument("--out", type=Path, required=True, metavar="FILE.zip")
    bundle.set_defaults(exporter=_bundle)
    for kind in (site, bundle):
        kind.add_argument("--rev", help="the commit (default: HEAD)")
        json_option(kind)


def export(options: Namespace) -> None:
    options.exporter(options)


def _site(options: Namespace) -> None:
    check_output(place := place_of(options), options.folder)
    with progress("files") as shown:
        done = static_site.export(
            place,
            options.folder,
            revision=options.rev,
            base_url=options.base_url,
            force=options.force,
            progress=shown,
        )
    if options.json:
        print_json(vars(done))
    else:
        counts = f"{done.written:,} written, {done.kept:,} unchanged, {done.removed:,} removed"
        say(f"{counts}, from commit {done.commit[:12]}")
    if not (options.rev or place.is_bare) and any(
        map(in_records, place.git("An export").uncommitted())
    ):
        warn("warning: what is not committed yet in records/ is not in it.")
    if not done.public:
        warn("warning: its citations have local links. Set baseUrl, or give --base-url.")


def _bundle(options: Namespace) -> None:
    check_output(place := place_of(options), options.out, b".gitattributes")  # its first member
    data = bundles.bundle(place, options.rev, options.digests)
    files.write(options.out, data)
    if options.json:
        print_json({"file": str(options.out), "digest": digest_of(data)})
    else:
        say(f"{digest_of(data)}  {options.out}")
