"""How `attest`, `rerun` and `measure` sign."""

import getpass
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from registry.adapters import files
from registry.adapters.signing import keys
from registry.cli.options import check_output, json_option
from registry.cli.output import warn
from registry.format import paths
from registry.format.errors import BadInput, CannotRun
from registry.format.saved import packet
from registry.format.text import decode
from registry.tasks.measuring.attest import Attested, KeySigning, Signing, attest
from registry.tasks.place import Place

if TYPE_CHECKING:
    from registry.adapters.signing.keyless_signing import Login

PASSPHRASE = "REGISTRY_KEY_PASSPHRASE"


def signing_options(parser: ArgumentParser) -> None:
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--key", type=Path, metavar="FILE", help="sign with this key, not keylessly")
    way.add_argument(
        "--identity-token",
        metavar="TOKEN",
        help="an OIDC token (default: $SIGSTORE_ID_TOKEN, a CI job's identity, or a browser login)",
    )
    parser.add_argument("--trust-config", type=Path, metavar="FILE", help="of a private Sigstore")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write one file to upload")
    json_option(parser)


def check_paths(options: Namespace, place: Place) -> None:
    for path in filter(None, (options.key, options.trust_config)):
        if not os.access(path, os.R_OK) or path.is_dir():
            raise BadInput(f"Cannot read {path}. Check the path; `registry keygen` makes a key.")
    if options.out:
        check_output(place, options.out, packet.FORMAT.encode())
    if options.key and b"PUBLIC KEY" in files.start_of(options.key):
        raise BadInput(f"{options.key} is a public key. Give the private one, without the .pub.")


def check_ahead(options: Namespace, place: Place, seconds: float) -> None:
    """A slip should not wait for the end of a job of so many seconds. No key is loaded yet."""
    check_paths(options, place)
    if not options.key:
        expires = _login(options, place).expires
        if expires and expires < time.time() + seconds:
            warn(
                f"warning: the identity token expires in {expires - time.time():.0f} s, before the "
                "budget ends. What is measured is kept, to be signed with a new token."
            )
    elif b"ENCRYPTED" in files.start_of(options.key):
        _require_a_way_to_ask(str(options.key))


def sign(options: Namespace, place: Place, results: list[Path], job: Path) -> Attested:
    return attest(
        place,
        results,
        job,
        lambda: _sign_in(options, place),
        only_passed=getattr(options, "only_passed", False),
    )


def _sign_in(options: Namespace, place: Place) -> Signing:
    if options.key:
        data, name = files.read(options.key, paths.MAX_MANIFEST), str(options.key)
        passphrase = _passphrase(name) if keys.is_encrypted(data, name) else None
        return KeySigning(keys.PrivateKey.read(data, name, passphrase))
    from registry.adapters.signing.keyless_signing import KeylessSigner

    warn(
        "Signing keylessly. The identity that you sign in with, such as your e-mail address, "
        "becomes public for good, in Sigstore's log and in this registry. --key avoids that."
    )
    return KeylessSigner(_login(options, place))


def _login(options: Namespace, place: Place) -> "Login":
    from registry.adapters.signing.keyless_signing import Login

    path = options.trust_config
    config = decode(files.read(path), str(path)) if path else None
    token = options.identity_token or os.environ.get("SIGSTORE_ID_TOKEN")
    return Login(config, token.strip() if token else None, place.records().roots.values())


def _passphrase(name: str) -> str:
    _require_a_way_to_ask(name)
    if PASSPHRASE in os.environ:
        return os.environ[PASSPHRASE]
    return getpass.getpass(f"Passphrase for {name}: ")


def _require_a_way_to_ask(name: str) -> None:
    if PASSPHRASE not in os.environ and not sys.stdin.isatty():
        raise CannotRun(f"{name} has a passphrase. Give it in {PASSPHRASE}.")
