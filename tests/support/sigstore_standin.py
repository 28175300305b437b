"""A Fulcio and a Rekor on loopback, complete enough for the real sigstore client and for cosign."""

import base64
import json
import struct
import time
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import jwt
import rfc8785
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from registry.adapters.signing.keyless_signing import KeylessSigner, Login
from tests.support.loopback import JsonServer

ISSUER = "https://issuer.example.org"
IDENTITY = "signer@example.org"
_CLAIMS = {"runner_environment": 11, "repository": 12, "ref": 14}
_START = {"start": "2020-01-01T00:00:00Z"}
_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


def b64(data):
    return base64.b64encode(data).decode()


def der(tag, data):
    return bytes([tag, *([0x81] if len(data) > 127 else []), len(data)]) + data


def sized(data, width=2):
    return len(data).to_bytes(width, "big") + data


class Key:
    def __init__(self):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.public = self.private.public_key()
        self.der = self.public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.id = sha256(self.der).digest()

    def sign(self, data):
        return self.private.sign(data, ec.ECDSA(hashes.SHA256()))

    def as_log(self, url):
        key = {
            "rawBytes": b64(self.der),
            "keyDetails": "PKIX_ECDSA_P256_SHA_256",
            "validFor": _START,
        }
        return {
            "baseUrl": url,
            "hashAlgorithm": "SHA2_256",
            "publicKey": key,
            "logId": {"keyId": b64(self.id)},
        }


class Sigstore(JsonServer):
    def __init__(self, folder):
        self.root_file, self.config_file = folder / "root.json", folder / "trust-config.json"
        self.ca, self.ct, self.rekor = Key(), Key(), Key()
        self.entries = self.certificates = 0
        self.certificate_life = timedelta(minutes=30)
        self.name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "stand-in")])
        builder = self.certificate(self.name, self.ca.public, timedelta(days=2), "key_cert_sign")
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        self.authority = builder.sign(self.ca.private, hashes.SHA256())

    def prepare(self):
        chain = {"certificates": [{"rawBytes": b64(self.authority.public_bytes(Encoding.DER))}]}
        subject = {"organization": "stand-in", "commonName": "stand-in"}
        root = {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "tlogs": [self.rekor.as_log(self.url)],
            "ctlogs": [self.ct.as_log(self.url)],
            "certificateAuthorities": [
                {"subject": subject, "uri": self.url, "certChain": chain, "validFor": _START}
            ],
            "timestampAuthorities": [],
        }
        service = [{"url": self.url, "majorApiVersion": 1, "validFor": _START, "operator": "test"}]
        signing = {
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            **dict.fromkeys(("caUrls", "oidcUrls", "rekorTlogUrls"), service),
            "tsaUrls": [],
            "rekorTlogConfig": {"selector": "ANY"},
        }
        kind = "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json"
        self.root_file.write_text(json.dumps(root))
        self.config_file.write_text(
            json.dumps({"mediaType": kind, "trustedRoot": root, "signingConfig": signing})
        )

    def token(self, identity=IDENTITY, issuer=ISSUER, **claims):
        now = int(time.time())
        standard = {
            "aud": "sigstore",
            "sub": identity,
            "iss": issuer,
            "iat": now,
            "exp": now + 3600,
        }
        return jwt.encode(standard | claims, "not checked by this stand-in at all")

    def signer(self, *arguments, **claims):
        token = self.token(*arguments, **claims)
        roots = [self.root_file.read_bytes()]
        return KeylessSigner(Login(self.config_file.read_text(), token, roots))

    def answer(self, method, path, headers, body):
        if path.rstrip("/") == "/api/v1/log/entries":
            return 201, self.log(json.loads(body)["spec"]["proposedContent"])
        token = jwt.decode(headers["Authorization"].split()[1], options={"verify_signature": False})
        request = x509.load_pem_x509_csr(
            base64.b64decode(json.loads(body)["certificateSigningRequest"])
        )
        chain = [self.issue(request.public_key(), token), self.authority]
        pems = [certificate.public_bytes(Encoding.PEM).decode() for certificate in chain]
        return 200, {"signedCertificateEmbeddedSct": {"chain": {"certificates": pems}}}

    def certificate(self, subject, key, life, usage):
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder(self.name, subject, key, x509.random_serial_number())
            .not_valid_before(now - timedelta(minutes=1))
            .not_valid_after(now + life)
            .add_extension(x509.KeyUsage(**{name: name == usage for name in _USAGES}), True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)
        )

    def issue(self, key, token):
        self.certificates += 1
        identity = token.get("workflow", token["sub"])
        name = x509.UniformResourceIdentifier if "://" in identity else x509.RFC822Name
        builder = (
            self.certificate(x509.Name([]), key, self.certificate_life, "digital_signature")
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CODE_SIGNING]), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self.ca.public), False
            )
            .add_extension(x509.SubjectAlternativeName([name(identity)]), True)
        )
        fields = {1: token["iss"].encode(), 8: der(0x0C, token["iss"].encode())}
        fields |= {
            n: der(0x0C, token[claim].encode()) for claim, n in _CLAIMS.items() if claim in token
        }
        for number, value in fields.items():
            oid = x509.ObjectIdentifier(f"1.3.6.1.4.1.57264.1.{number}")
            builder = builder.add_extension(x509.UnrecognizedExtension(oid, value), False)

        # RFC 6962: the log signs the certificate as it is without this last extension.
        unsigned = builder.sign(self.ca.private, hashes.SHA256()).tbs_certificate_bytes
        moment = struct.pack("!Q", int(time.time() * 1000))
        signature = self.ct.sign(
            b"\0\0" + moment + b"\0\1" + self.ca.id + sized(unsigned, 3) + b"\0\0"
        )
        stamp = b"\0" + self.ct.id + moment + b"\0\0\4\3" + sized(signature)
        oid = x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.4.2")
        embedded = x509.UnrecognizedExtension(oid, der(0x04, sized(sized(stamp))))
        return builder.add_extension(embedded, False).sign(self.ca.private, hashes.SHA256())

    def log(self, content):
        """Each entry is the one leaf of a tree of its own."""
        self.entries += 1
        envelope = json.loads(content["envelope"])
        digests = {
            "envelopeHash": content["envelope"].encode(),
            "payloadHash": base64.b64decode(envelope["payload"]),
        }
        spec = {
            name: {"algorithm": "sha256", "value": sha256(data).hexdigest()}
            for name, data in digests.items()
        }
        spec["signatures"] = [
            {"signature": envelope["signatures"][0]["sig"], "verifier": content["verifiers"][0]}
        ]
        body = rfc8785.dumps({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})
        entry = {
            "body": b64(body),
            "integratedTime": int(time.time()),
            "logID": self.rekor.id.hex(),
            "logIndex": 0,
        }
        leaf = sha256(b"\0" + body).digest()
        note = f"127.0.0.1 - 1\n1\n{b64(leaf)}\n"
        checkpoint = (
            f"{note}\n— 127.0.0.1 {b64(self.rekor.id[:4] + self.rekor.sign(note.encode()))}\n"
        )
        proof = {
            "checkpoint": checkpoint,
            "hashes": [],
            "logIndex": 0,
            "rootHash": leaf.hex(),
            "treeSize": 1,
        }
        promise = b64(self.rekor.sign(rfc8785.dumps(entry)))
        return {
            leaf.hex(): entry
            | {"verification": {"inclusionProof": proof, "signedEntryTimestamp": promise}}
        }
