"""P-256 keys, and the small Sigstore bundle that one signs. sigstore itself cannot read those."""

import base64

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from registry.format import strict_json
from registry.format.canonical import digest_of
from registry.format.errors import BadInput, Invalid
from registry.format.findings import Code
from registry.format.paths import hex_of
from registry.format.text import decode

MEDIA_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
_ECDSA = ec.ECDSA(hashes.SHA256())


class PublicKey:
    def __init__(self, key: object) -> None:
        if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != "secp256r1":
            raise _invalid("It is not a P-256 key.")
        self._key = key
        self.pem = key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        self.digest = digest_of(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))

    @classmethod
    def read(cls, pem: bytes) -> "PublicKey":
        try:
            return cls(serialization.load_pem_public_key(pem))
        except (ValueError, UnsupportedAlgorithm) as error:
            raise _invalid("It is not a public key in PEM.") from error

    @classmethod
    def read_stored(cls, pem: bytes) -> "PublicKey":
        """A parser skips text around a key, where a private key could ride along unnoticed."""
        key = cls.read(pem)
        if key.pem != pem:
            raise _invalid("It holds more than one public key in plain PEM.")
        return key

    def signed(self, signature: bytes, payload_type: str, payload: bytes) -> bool:
        try:
            self._key.verify(signature, _signed_bytes(payload_type, payload), _ECDSA)
        except InvalidSignature:
            return False
        return True


class PrivateKey:
    def __init__(self, key: ec.EllipticCurvePrivateKey) -> None:
        self._key = key
        self.public = PublicKey(key.public_key())

    @classmethod
    def generate(cls) -> "PrivateKey":
        return cls(ec.generate_private_key(ec.SECP256R1()))

    @classmethod
    def read(cls, data: bytes, name: str, passphrase: str | None) -> "PrivateKey":
        password = (passphrase or "").encode() if is_encrypted(data, name) else None
        try:
            key = serialization.load_pem_private_key(decode(data, name).encode(), password)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            if password is not None:
                raise BadInput(f"The passphrase for {name} is wrong. Try again.") from None
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.curve.name != "secp256r1":
            raise BadInput(f"{name} is not a P-256 private key. Make one with `registry keygen`.")
        return cls(key)

    def pem(self, passphrase: str | None) -> bytes:
        encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
        if passphrase:
            encryption = serialization.BestAvailableEncryption(passphrase.encode())
        return self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)

    def bundle(self, payload_type: str, payload: bytes) -> bytes:
        signature = self._key.sign(_signed_bytes(payload_type, payload), _ECDSA)
        hint = _base64(bytes.fromhex(hex_of(self.public.digest)))
        return strict_json.dumps(
            {
                "mediaType": MEDIA_TYPE,
                "verificationMaterial": {"publicKey": {"hint": hint}},
                "dsseEnvelope": {
                    "payload": _base64(payload),
                    "payloadType": payload_type,
                    "signatures": [{"sig": _base64(signature)}],
                },
            }
        )


def is_encrypted(data: bytes, name: str) -> bool:
    return "ENCRYPTED" in decode(data, name)


def _signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _invalid(problem: str) -> Invalid:
    return Invalid.one(Code.INVALID_KEY, problem, "Use the .pub file that `registry keygen` wrote.")
