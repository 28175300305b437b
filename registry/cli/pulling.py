"""pull."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from registry.cli.options import DIGEST_HELP, how_to_publish, json_option, place_of
from registry.cli.output import print_json, say, warn, warn_of
from registry.format import paths
from registry.format.text import count
from registry.tasks.writing import pull as pulling


def pull_options(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="BUNDLE|FOLDER|GIT-URL", help="the other registry")
    parser.add_argument(
        "digests", nargs="*", metavar="DIGEST", help=f"{DIGEST_HELP} (default: every record)"
    )
    json_option(parser)


def pull(options: Namespace) -> None:
    pulled = pulling.pull(place_of(options), options.source, options.digests)
    warn_of(pulled.cautions)
    for finding in pulled.stored.warnings:
        warn(f"warning: {finding}")
    if options.json:
        print_json(pulled.to_json())
    else:
        _say(pulled)
    if pulled.corrections:
        warn(
            f"warning: {count(len(pulled.corrections), 'Correction')} came too, in force in this "
            "work tree. A maintainer must approve each before it reaches main."
        )
    if pulled.stored.added:
        warn(f"Signers count by this registry's policy alone. {how_to_publish(options)}")


def _say(pulled: pulling.Pulled) -> None:
    stored = pulled.stored
    addresses = filter(None, map(paths.address_of, sorted(stored.added, key=paths.write_order)))
    for kind, number in Counter(paths.kind_name(address.shelf) for address in addresses).items():
        say(f"added  {count(number, kind)}")
    for correction in pulled.corrections:
        action, target, reason = (correction.spec[name] for name in ("action", "target", "reason"))
        say(f"correction  {paths.short(correction.digest)}  {action} {target}: {reason}")
    for comment in pulled.left_out:
        say(f"left out  {comment.digest}  {comment.kind}: it names records that did not come")
    for path in stored.withheld:
        say(f"left out  {paths.digest_at(path)}  it is withheld here")
    say(f"Pulled {count(len(stored.added), 'record')}; {len(stored.present):,} already present.")
