"""keygen and trust."""

import getpass
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from registry.adapters import files
from registry.cli.options import json_option, place_of, require_folder
from registry.cli.output import print_json, print_table, say, warn
from registry.format import paths
from registry.format.errors import BadInput, CannotRun
from registry.format.text import decode
from registry.rules.records.trust import Signer, SignerState
from registry.tasks.measuring.credentials import PASSPHRASE
from registry.tasks.writing import trust as trusting

_CLAIMS = {
    "sourceRepository": "--source-repository",
    "sourceRef": "--source-ref",
    "runnerEnvironment": "--runner-environment",
}


def keygen_options(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the public key goes in FILE.pub")
    parser.add_argument(
        "--passphrase", action="store_true", help=f"ask for one (${PASSPHRASE} is always used)"
    )


def keygen(options: Namespace) -> None:
    passphrase = os.environ.get(PASSPHRASE)
    if options.passphrase and not passphrase:
        if not sys.stdin.isatty():
            raise CannotRun(f"There is no terminal to ask on. Give the passphrase in {PASSPHRASE}.")
        passphrase = getpass.getpass("Passphrase: ")
        if not passphrase or passphrase != getpass.getpass("Again: "):
            raise BadInput("The passphrases are empty or differ. Try again.")
    say(trusting.keygen(options.file, passphrase).digest)
    warn(f"Wrote {options.file} and {options.file}.pub. Keep the first secret, and out of Git.")


def trust_options(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="print the controlled operators and the roots")
    json_option(listing)
    listing.set_defaults(action=_list)

    adding = actions.add_parser("add", help="list a signer for a controlled operator")
    adding.add_argument("operator", metavar="OPERATOR", help="its name, in lower case")
    signer = adding.add_mutually_exclusive_group(required=True)
    signer.add_argument("--key", type=Path, metavar="FILE", help="a public key")
    signer.add_argument("--identity", help="a certificate's e-mail address or workflow URL")
    adding.add_argument("--issuer", metavar="URL", help="the identity's OIDC issuer")
    for claim, flag in _CLAIMS.items():
        adding.add_argument(flag, dest=claim, metavar="VALUE", help="a claim that it must have")
    adding.set_defaults(action=_add)

    for name, state, summary in (
        ("retire", SignerState.RETIRED, "what it signed still counts; nothing new is accepted"),
        ("revoke", SignerState.REVOKED, "nothing that it signed counts"),
    ):
        ending = actions.add_parser(name, help=summary)
        ending.add_argument("signer", help="an operator, an identity, or a key's digest")
        ending.set_defaults(action=_set_state, state=state)

    refreshing = actions.add_parser("refresh", help="fetch Sigstore's trusted root, or add another")
    refreshing.add_argument("--from", dest="file", type=Path, metavar="FILE", help="a trusted root")
    refreshing.add_argument(
        "--name", default="sigstore", help="its file's name (default: sigstore)"
    )
    refreshing.set_defaults(action=_refresh)


def trust(options: Namespace) -> None:
    options.action(options)


def _list(options: Namespace) -> None:
    records = place_of(options).records()
    entries = trusting.policy_of(records).entries
    if options.json:
        signers = [
            {"operator": e.operator, "state": e.state} | e.signer.with_claims for e in entries
        ]
        print_json({"signers": signers, "roots": list(records.roots)})
        return
    print_table(
        (
            e.operator,
            e.state,
            e.signer.key or e.signer,
            " ".join(map("=".join, e.signer.claims.items())),
        )
        for e in entries
    )
    if not entries:
        say("No controlled operator is listed, so every signer is community.")
    for path in records.roots:
        say(f"root: {path}")


def _add(options: Namespace) -> None:
    claims = {claim: value for claim in _CLAIMS if (value := getattr(options, claim))}
    if bool(options.identity) != bool(options.issuer) or (claims and options.key):
        raise CannotRun("Give --identity with its --issuer and any claims, or --key alone.")
    key = trusting.public_key(options.key) if options.key else None
    signer = Signer(key.digest if key else None, options.identity, options.issuer, claims)
    require_folder(options)
    trusting.add(place_of(options), options.operator, signer, key)
    say(f"{signer} signs for {options.operator}. Next: commit {paths.POLICY}.")
    if "/.github/workflows/" in (options.identity or "") and "sourceRepository" not in claims:
        warn("warning: any repository can call a reusable workflow. Give --source-repository.")


def _set_state(options: Namespace) -> None:
    require_folder(options)
    for entry in trusting.set_state(place_of(options), options.signer, options.state):
        say(f"{entry.signer} of {entry.operator} is {entry.state}.")


def _refresh(options: Namespace) -> None:
    from registry.adapters.signing.keyless import current_root

    require_folder(options)
    place, origin = place_of(options), str(options.file or "Sigstore's root")
    data = decode(files.read(options.file), origin).encode() if options.file else current_root()
    changed = trusting.set_root(place, options.name, data, origin)
    say(f"{paths.ROOTS}/{options.name}.json is {'written' if changed else 'up to date'}.")
