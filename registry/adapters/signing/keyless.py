"""Checks keyless signatures. sigstore takes half a second to import, so import this late.

sigstore raises many unrelated error types on bad input, so each call is guarded as a whole.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib import resources

from cryptography import x509
from sigstore.errors import CertValidationError
from sigstore.models import Bundle, ClientTrustConfig, TrustedRoot
from sigstore.verify import Verifier
from sigstore_models.trustroot import v1 as trustroot

from registry.format import strict_json
from registry.format.errors import CannotRun, Invalid
from registry.format.findings import Code
from registry.format.text import one_line, shorten
from registry.rules.records.trust import Signer

# Fulcio's certificate extensions. The first holds raw bytes, and the others a DER UTF8String.
_FULCIO = "1.3.6.1.4.1.57264.1."
_RAW_ISSUER, _ISSUER = "1", "8"
_CLAIMS = {"runnerEnvironment": "11", "sourceRepository": "12", "sourceRef": "14"}

logging.getLogger("sigstore").addHandler(logging.NullHandler())


class Root:
    def __init__(self, data: bytes) -> None:
        try:
            parsed = trustroot.TrustedRoot.from_json(data)
            self.verifier = Verifier(trusted_root=TrustedRoot(parsed))
        except Exception as error:
            problem = f"It is not a Sigstore trusted root: {reason_of(error)}."
            raise Invalid.one(
                Code.INVALID_TRUST, problem, "Run `registry trust refresh`."
            ) from error
        self.logs = {log.log_id.key_id for log in parsed.tlogs}


def usable(files: Iterable[bytes]) -> list[Root]:
    roots = []
    for data in files:
        with suppress(Invalid):  # it vouches for nothing
            roots.append(Root(data))
    return roots


class _AnyIdentity:
    """Anyone may sign. Who did is read from the certificate, and the policy says if it counts."""

    def verify(self, cert: x509.Certificate) -> None:
        self.signer = signer_of(cert)


def verify(data: bytes, roots: Sequence[Root]) -> tuple[Signer, str, bytes]:
    """Checks the certificate chain, the log proof and the signature under any one of the roots."""
    fix = "Restore the file as it was signed, or sign again with `registry attest`."
    try:
        bundle = Bundle.from_json(data)
        log = bundle.log_entry._inner.log_id.key_id
    except Exception as error:
        raise Invalid.one(
            Code.INVALID_BUNDLE, f"It is malformed: {reason_of(error)}.", fix
        ) from error
    refusal = Invalid.one(
        Code.UNKNOWN_ROOT,
        "No root in records/trust/roots vouches for its certificate and its log.",
        "If that Sigstore should be trusted, a maintainer runs `registry trust refresh` first.",
    )
    for root in (root for root in roots if log in root.logs):
        try:
            payload_type, payload = root.verifier.verify_dsse(bundle, anyone := _AnyIdentity())
        except CertValidationError:
            continue
        except Exception as error:
            refusal = Invalid.one(
                Code.BAD_SIGNATURE, f"It does not verify: {reason_of(error)}.", fix
            )
        else:
            return anyone.signer, payload_type, payload
    raise refusal


def signer_of(certificate: x509.Certificate) -> Signer:
    fields = {
        extension.oid.dotted_string.removeprefix(_FULCIO): extension.value.value
        for extension in certificate.extensions
        if isinstance(extension.value, x509.UnrecognizedExtension)
    }
    (name,) = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return Signer(
        identity=_der_text(name.value) if isinstance(name, x509.OtherName) else str(name.value),
        issuer=_der_text(fields[_ISSUER]) if _ISSUER in fields else fields[_RAW_ISSUER].decode(),
        claims={claim: _der_text(fields[key]) for claim, key in _CLAIMS.items() if key in fields},
    )


def shipped_root() -> bytes:
    """The public root inside the sigstore wheel. sigstore's own cache is not to be trusted."""
    store = resources.files("sigstore._store") / "https%3A%2F%2Ftuf-repo-cdn.sigstore.dev"
    return (store / "trusted_root.json").read_bytes()


def current_root() -> bytes:
    """The public root, fetched and checked through TUF."""
    try:
        text = ClientTrustConfig.production().trusted_root._inner.to_json()
    except Exception as error:
        message = f"Could not fetch Sigstore's root: {reason_of(error)}. Use --from FILE offline."
        raise CannotRun(message) from error
    return strict_json.dumps(strict_json.loads(text.encode()))


def _der_text(value: bytes) -> str:
    length_bytes = value[1] & 0x7F if value[1] & 0x80 else 0
    return value[2 + length_bytes :].decode()


def reason_of(error: Exception, secret: str | None = None) -> str:
    text = str(error).replace(secret, "***") if secret else str(error)
    return shorten(one_line(text), 200).rstrip(".") or type(error).__name__
