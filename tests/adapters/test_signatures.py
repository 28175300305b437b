"""Keys, bundles and roots, checked against cosign and against real bundles."""

import base64
import json
import subprocess

import pytest

from registry.adapters.signing import keyless
from registry.adapters.signing.bundles import Envelope, SignatureChecker
from registry.format import paths
from registry.format.errors import Invalid
from tests.support import needs
from tests.support.builder import cli, new_key
from tests.support.sigstore_standin import IDENTITY, ISSUER, Sigstore

BEACON = "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon"


@pytest.mark.parametrize("name", ["rekor1", "rekor2"])
def test_a_real_bundle_has_a_good_signature_and_is_no_attestation(reg, name):
    data = needs.data(f"sigstore/{name}.sigstore.json").read_bytes()
    other = needs.data("sigstore/rekor2.trusted_root.json")
    roots = {"public": keyless.shipped_root(), "other": other.read_bytes()}
    signer = SignatureChecker(roots, lambda _: None).signer_of(Envelope.read(data))
    assert (
        signer.identity
        == f"{BEACON}/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
    )
    assert signer.issuer == "https://token.actions.githubusercontent.com"
    assert signer.claims == {
        "sourceRepository": BEACON,
        "sourceRef": "refs/heads/main",
        "runnerEnvironment": "github-hosted",
    }

    assert reg.cli("trust", "refresh", "--from", other, "--name", "other").ok
    reg.write(f"records/attestations/00/{'0' * 64}.sigstore.json", data)
    assert reg.codes() == ["predicate-type"]


@pytest.mark.parametrize("way", ["key", "keyless"])
def test_cosign_accepts_our_bundle_for_its_run_and_for_no_other(reg, sigstore, tmp_path, way):
    signer, original = new_key() if way == "key" else sigstore.signer(), reg.run()
    rerun = reg.rerun(original, by=signer)
    trust = [
        "--trusted-root",
        sigstore.root_file,
        "--certificate-identity",
        IDENTITY,
        "--certificate-oidc-issuer",
        ISSUER,
    ]
    if way == "key":
        (tmp_path / "empty").write_text(
            '{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}'
        )
        key = reg.path / paths.path_of(paths.Blob.KEY, signer.signer.key)
        trust = ["--key", key, "--trusted-root", tmp_path / "empty", "--insecure-ignore-tlog"]
    command = [
        needs.program("cosign"),
        "verify-blob-attestation",
        "--bundle",
        reg.path / rerun.attestation,
        *trust,
    ]
    for run, code in ((rerun.run, 0), (original, 1)):
        (tmp_path / "canonical.json").write_bytes(run.identity_bytes())
        done = subprocess.run(
            [*command, tmp_path / "canonical.json"], capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr


@pytest.mark.parametrize(
    ("place", "code"),
    [
        (("dsseEnvelope", "payload"), "bad-signature"),
        (("dsseEnvelope", "signatures", 0, "sig"), "bad-signature"),
        (("verificationMaterial", "tlogEntries", 0, "inclusionProof", "rootHash"), "bad-signature"),
        (
            ("verificationMaterial", "tlogEntries", 0, "inclusionPromise", "signedEntryTimestamp"),
            "bad-signature",
        ),
        (("verificationMaterial", "tlogEntries", 0, "logId", "keyId"), "unknown-root"),
        (("verificationMaterial", "certificate", "rawBytes"), "unknown-root"),
    ],
)
def test_one_flipped_bit_in_a_keyless_bundle_is_invalid(reg, sigstore, place, code):
    reg.trust_root(sigstore)
    path = reg.rerun(reg.run(), by=sigstore.signer()).attestation
    assert reg.codes() == []
    holder = bundle = json.loads((reg.path / path).read_text())
    for step in place[:-1]:
        holder = holder[step]
    data = base64.b64decode(holder[place[-1]])
    holder[place[-1]] = base64.b64encode(data[:-1] + bytes([data[-1] ^ 1])).decode()
    reg.write(path, json.dumps(bundle).encode())
    assert reg.codes() == [code]


def test_a_key_bundle_cannot_dress_up_with_a_log_entry(reg):
    path = reg.rerun(reg.run()).attestation
    reg.edit(path, '"publicKey"', '"tlogEntries": [], "publicKey"')
    with pytest.raises(Invalid, match="invalid-bundle"):
        Envelope.read((reg.path / path).read_bytes())


def test_a_root_that_would_break_an_attestation_is_refused(reg, sigstore, tmp_path):
    reg.trust_root(sigstore)
    reg.rerun(reg.run(), by=sigstore.signer())
    before = reg.files()
    with Sigstore(tmp_path) as other:
        outcome = reg.cli("trust", "refresh", "--from", other.root_file, "--name", "standin")
    assert (outcome.code, "no longer verify" in outcome.err, reg.files()) == (1, True, before)


def test_keygen_is_private_never_overwrites_and_takes_a_passphrase(reg, tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRY_KEY_PASSPHRASE", "correct horse")
    key = tmp_path / "lab.key"
    digest = cli("keygen", key).ok.out.strip()
    made = key.read_bytes()
    assert (key.stat().st_mode & 0o777, b"ENCRYPTED" in made) == (0o600, True)
    assert (cli("keygen", key).code, key.read_bytes()) == (1, made)

    assert reg.cli("trust", "add", "lab", "--key", key).ok
    assert reg.cli("trust", "list", "--json").json["signers"] == [
        {"operator": "lab", "state": "active", "key": digest}
    ]
    assert not any(b"PRIVATE" in data for data in reg.files().values())
    assert reg.cli("trust", "add", "rival", "--key", key).code == 1


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["add", "Lab!", "--identity", "a", "--issuer", "b"], 1),
        (["add", "lab", "--identity", "a"], 2),
        (["revoke", "nobody"], 1),
    ],
)
def test_a_bad_trust_edit_changes_nothing(reg, arguments, code):
    before = reg.files()
    assert (reg.cli("trust", *arguments).code, reg.files()) == (code, before)
