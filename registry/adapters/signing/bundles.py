"""Checks a Sigstore bundle's signature, offline, and says who made it.

What the payload says is left to the caller: see rules/records/attestations.py.
"""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from registry.format import strict_json
from registry.format.errors import Invalid
from registry.format.findings import Code
from registry.rules.records.trust import Signer

if TYPE_CHECKING:
    from registry.adapters.signing.keyless import Root

_MEDIA_TYPE = "application/vnd.dev.sigstore.bundle"
_RESTORE = "Restore the file as it was signed, or sign again with `registry attest`."


@dataclass(frozen=True)
class Envelope:
    """Nothing in it is to be believed until `SignatureChecker.signer_of` has accepted it."""

    data: bytes
    payload_type: str
    payload: bytes
    signature: bytes
    key: str | None  # its digest, if a key and not a certificate signed

    @classmethod
    def read(cls, data: bytes) -> "Envelope":
        document = strict_json.loads(data)
        try:
            material, dsse = document["verificationMaterial"], document["dsseEnvelope"]
            (signature,) = dsse["signatures"]
            hint = _bytes(material["publicKey"]["hint"]) if "publicKey" in material else None
            if hint is not None and (len(hint) != 32 or len(material) > 1):
                raise ValueError
            if not document["mediaType"].startswith(_MEDIA_TYPE):
                raise ValueError
            key = f"sha256:{hint.hex()}" if hint else None
            payload = _bytes(dsse["payload"])
            return cls(data, str(dsse["payloadType"]), payload, _bytes(signature["sig"]), key)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            problem = "It is not a Sigstore bundle with one DSSE signature."
            raise Invalid.one(Code.INVALID_BUNDLE, problem, _RESTORE) from error


class SignatureChecker:
    def __init__(self, roots: Mapping[str, bytes], key: Callable[[str], bytes | None]) -> None:
        self._root_files, self._key = roots, key

    def signer_of(self, envelope: Envelope) -> Signer:
        return self._by_key(envelope, envelope.key) if envelope.key else self._keyless(envelope)

    def _by_key(self, envelope: Envelope, digest: str) -> Signer:
        from registry.adapters.signing.keys import PublicKey

        try:
            key = PublicKey.read_stored(self._key(digest) or b"")
        except Invalid:
            key = None
        if key is None or key.digest != digest:
            problem = f"The key that signed it, {digest}, is not stored intact."
            raise Invalid.one(Code.MISSING_KEY, problem, "Add it to records/keys.")
        if not key.signed(envelope.signature, envelope.payload_type, envelope.payload):
            raise Invalid.one(Code.BAD_SIGNATURE, "Its signature does not match.", _RESTORE)
        return Signer(key=digest)

    def _keyless(self, envelope: Envelope) -> Signer:
        from registry.adapters.signing import keyless

        signer, payload_type, payload = keyless.verify(envelope.data, self._roots)
        # Two parsers read this file, and the payload that is used must be the one that was checked.
        if (payload_type, payload) != (envelope.payload_type, envelope.payload):
            raise Invalid.one(Code.INVALID_BUNDLE, "Its payload can be read two ways.", _RESTORE)
        return signer

    @cached_property
    def _roots(self) -> "list[Root]":
        from registry.adapters.signing import keyless

        return keyless.usable(self._root_files.values())


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)
