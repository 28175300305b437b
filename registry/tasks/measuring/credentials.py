"""Who signs a result: a key in a file, or an identity through Sigstore."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from registry.adapters import files
from registry.adapters.signing import keys
from registry.format import paths
from registry.format.errors import BadInput, CannotRun
from registry.format.text import decode
from registry.tasks.measuring.attest import KeySigning, Signing
from registry.tasks.place import Place

if TYPE_CHECKING:
    from registry.adapters.signing.keyless_signing import Login

PASSPHRASE = "REGISTRY_KEY_PASSPHRASE"


@dataclass(frozen=True)
class Credentials:
    """With no key, signing is keyless. Nothing secret is read before `sign_in`."""

    key: Path | None = None
    identity_token: str | None = field(default=None, repr=False)
    trust_config: Path | None = None  # of a private Sigstore
    ask: Callable[[str], str] | None = None  # for a passphrase, if someone is there to answer

    def check_files(self) -> None:
        for path in filter(None, (self.key, self.trust_config)):
            if not os.access(path, os.R_OK) or path.is_dir():
                raise BadInput(
                    f"Cannot read {path}. Check the path; `registry keygen` makes a key."
                )
        if self.key and b"PUBLIC KEY" in files.start_of(self.key):
            raise BadInput(f"{self.key} is a public key. Give the private one, without the .pub.")

    def check_ahead(self, place: Place, seconds: float, say: Callable[[str], None]) -> None:
        """A slip should not wait for the end of a job of so many seconds."""
        self.check_files()
        if not self.key:
            expires = self._login(place).expires
            if expires and expires < time.time() + seconds:
                say(
                    f"warning: the identity token expires in {expires - time.time():.0f} s, before "
                    "the budget ends. What is measured is kept, to be signed with a new token."
                )
        elif b"ENCRYPTED" in files.start_of(self.key):
            self._require_a_way_to_ask()

    def sign_in(self, place: Place, say: Callable[[str], None]) -> Signing:
        if self.key:
            data, name = files.read(self.key, paths.MAX_MANIFEST), str(self.key)
            passphrase = self._passphrase() if keys.is_encrypted(data, name) else None
            return KeySigning(keys.PrivateKey.read(data, name, passphrase))
        from registry.adapters.signing.keyless_signing import KeylessSigner

        say(
            "Signing keylessly. The identity that you sign in with, such as your e-mail address, "
            "becomes public for good, in Sigstore's log and in this registry. --key avoids that."
        )
        return KeylessSigner(self._login(place))

    def _login(self, place: Place) -> "Login":
        from registry.adapters.signing.keyless_signing import Login

        path = self.trust_config
        config = decode(files.read(path), str(path)) if path else None
        token = self.identity_token or os.environ.get("SIGSTORE_ID_TOKEN")
        return Login(config, token.strip() if token else None, place.records().roots.values())

    def _passphrase(self) -> str:
        self._require_a_way_to_ask()
        if self.ask and PASSPHRASE not in os.environ:
            return self.ask(f"Passphrase for {self.key}: ")
        return os.environ[PASSPHRASE]

    def _require_a_way_to_ask(self) -> None:
        if PASSPHRASE not in os.environ and not self.ask:
            raise CannotRun(f"{self.key} has a passphrase. Give it in {PASSPHRASE}.")
