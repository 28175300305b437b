"""Makes keyless signatures, through sigstore. Import it late, as with keyless.py."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import jwt
from sigstore import dsse, oidc
from sigstore.models import ClientTrustConfig
from sigstore.sign import SigningContext

from registry.adapters.signing.keyless import reason_of, signer_of, usable
from registry.format import strict_json
from registry.format.errors import BadInput, CannotRun
from registry.rules.records.trust import Signer

_RENEW_AFTER = 0.8  # of the time that a certificate had left when it was issued


class Login:
    """A way to sign in to a Sigstore. Making one checks all that it can without signing in."""

    def __init__(self, trust_config: str | None, token: str | None, roots: Iterable[bytes]) -> None:
        """`roots` are the registry's. A signature that none could check is not worth publishing."""
        self.token = token
        self.expires = _expiry(token) if token else None  # in seconds since 1970
        self._require_unexpired()
        with _signing(token):
            interactive = not token and not oidc.detect_credential()
        if interactive and not _someone_can_log_in():
            raise CannotRun(
                "Keyless signing would need a login, and there is no terminal or browser here. "
                "Set SIGSTORE_ID_TOKEN, or sign with --key."
            )
        with _signing(token):
            if trust_config is None:
                self.config = ClientTrustConfig.production()
            else:
                self.config = ClientTrustConfig.from_json(trust_config)
            url, logs = _log_in_use(self.config)
        if not any(logs and logs <= root.logs for root in usable(roots)):
            raise BadInput(
                f"This Sigstore signs into the log at {url}, which records/trust/roots does not "
                "know. A maintainer runs `registry trust refresh` first; or sign with --key."
            )

    def identity(self) -> oidc.IdentityToken:
        """The given token; else a new one from a CI job, or from a browser."""
        self._require_unexpired()
        with _signing(self.token):
            token = self.token or oidc.detect_credential()
        with _signing(token):
            if token:
                return oidc.IdentityToken(token)
            return oidc.Issuer(self.config.signing_config.get_oidc_url()).identity_token()

    def _require_unexpired(self) -> None:
        if self.expires is not None and self.expires <= time.time():
            raise CannotRun("The identity token has expired. Get a new one, or sign with --key.")


class KeylessSigner:
    """A certificate lasts ten minutes, so this signs in again before each one runs out."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self.signer = self._sign_in()

    def bundle(self, payload: bytes) -> bytes:
        if time.time() > self._renew_at and (again := self._sign_in()) != self.signer:
            raise CannotRun(f"You signed in as {self.signer}, and then as {again}. Use the first.")
        with _signing(None):
            signed = self._session.sign_dsse(dsse.Statement(payload)).to_json()
        return strict_json.dumps(strict_json.loads(signed.encode()))

    def _sign_in(self) -> Signer:
        identity = self._login.identity()
        with _signing(str(identity)):
            with SigningContext.from_trust_config(self._login.config).signer(identity) as session:
                self._session = session
            certificate, now = session._signing_cert(), time.time()
            self._renew_at = now + _RENEW_AFTER * (
                certificate.not_valid_after_utc.timestamp() - now
            )
            # A CI token's subject is not the identity that Fulcio certifies.
            return signer_of(certificate)


def _expiry(token: str) -> float:
    try:
        return float(jwt.decode(token, options={"verify_signature": False})["exp"])
    except (jwt.PyJWTError, KeyError, TypeError, ValueError) as error:
        message = "The identity token is not an OIDC token with an expiry. Copy it again whole."
        raise CannotRun(message) from error


def _someone_can_log_in() -> bool:
    desktop = sys.platform != "linux" or bool(os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"})
    return desktop or sys.stdin.isatty()


def _log_in_use(config: ClientTrustConfig) -> tuple[str, set[bytes]]:
    """Its address and keys. A Sigstore lists a new log long before its clients sign into it."""
    url = config.signing_config._tlogs[0].url.rstrip("/")
    logs = (log for log in config.trusted_root._inner.tlogs if log.base_url.rstrip("/") == url)
    return url, {log.log_id.key_id for log in logs}


@contextmanager
def _signing(secret: str | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Without its cause, which may quote the token.
        raise CannotRun(
            f"Keyless signing failed: {reason_of(error, secret)}. Check the network, the token and "
            "any --trust-config, or sign with --key."
        ) from None
