"""Signing more than one certificate can, and finding a slip before the card time is spent."""

import json
import time
from types import SimpleNamespace

import pytest
from sigstore import oidc

from registry.adapters.signing import keyless_signing
from registry.tasks.hosting.intake import Limits
from tests.support.builder import PROBLEM, new_key
from tests.support.measuring import key_in, run_job
from tests.support.sigstore_standin import Key


@pytest.fixture(scope="module")
def batch(tmp_path_factory, _empty, sigstore):
    """A finished job of three reruns."""
    folder = tmp_path_factory.mktemp("batch")
    reg = _empty.copy(folder / "registry")
    reg.trust_root(sigstore)
    runs = [reg.run(source=PROBLEM.replace("rows = 8", f"rows = {n}")) for n in (2, 3, 4)]
    reg.commit()
    assert reg.cli("job", *(run.digest for run in runs), "--out", folder).ok
    assert run_job(folder, "--device", "cpu").returncode == 0
    files = [folder / "result.json", "--job", folder / "job.json"]
    return SimpleNamespace(reg=reg, runs=runs, files=files)


@pytest.fixture
def reg(batch, tmp_path):
    return batch.reg.copy(tmp_path / "registry")


def keyless(sigstore, **claims):
    return ["--identity-token", sigstore.token(**claims), "--trust-config", sigstore.config_file]


def signed(reg, batch):
    return [len(reg.show(run)["reproductions"]) for run in batch.runs]


@pytest.fixture
def slow_log(sigstore, monkeypatch):
    """To the signer, each entry in the log takes 26 minutes, of a certificate's 30."""
    before = sigstore.entries
    clock = SimpleNamespace(time=lambda: time.time() + 26 * 60 * (sigstore.entries - before))
    monkeypatch.setattr(keyless_signing, "time", clock)


def test_it_signs_in_again_before_a_certificate_expires(reg, batch, sigstore, slow_log):
    before = sigstore.certificates
    assert reg.cli("attest", *batch.files, *keyless(sigstore)).ok
    assert (sigstore.certificates - before, signed(reg, batch), reg.codes()) == (3, [1, 1, 1], [])


def test_what_was_signed_is_kept_when_the_token_runs_out(reg, batch, sigstore, slow_log):
    outcome = reg.cli("attest", *batch.files, *keyless(sigstore, exp=int(time.time()) + 40 * 60))
    assert (outcome.code, "2 of 3 results are signed and stored" in outcome.err) == (2, True)
    assert (signed(reg, batch), reg.codes()) == ([1, 1, 0], [])
    entries = sigstore.entries
    assert reg.cli("attest", *batch.files, *keyless(sigstore, exp=int(time.time()) + 10**5)).ok
    assert (signed(reg, batch), sigstore.entries - entries) == ([1, 1, 1], 1)


def test_a_new_log_that_is_not_in_use_yet_refuses_nothing(reg, batch, sigstore, tmp_path):
    config = json.loads(sigstore.config_file.read_text())
    config["trustedRoot"]["tlogs"].append(Key().as_log("http://127.0.0.1:9"))
    (tmp_path / "config.json").write_text(json.dumps(config))
    given = ["--identity-token", sigstore.token(), "--trust-config", tmp_path / "config.json"]
    assert reg.cli("attest", *batch.files, *given).ok and reg.codes() == []


@pytest.mark.parametrize("slip", ["has expired", "no terminal", "has a passphrase"])
def test_what_could_not_be_signed_is_not_measured(
    reg, batch, sigstore, tmp_path, monkeypatch, slip
):
    monkeypatch.setattr(oidc, "detect_credential", lambda: None)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "locked.key").write_bytes(new_key().key.pem("a passphrase"))
    given = {
        "has expired": keyless(sigstore, exp=int(time.time()) - 60),
        "no terminal": ["--trust-config", sigstore.config_file],
        "has a passphrase": ["--key", tmp_path / "locked.key"],
    }[slip]
    outcome = reg.cli("rerun", batch.runs[0].digest, "--work", tmp_path / "work", *given)
    assert (outcome.code, slip in outcome.err, (tmp_path / "work").exists()) == (2, True, False)


@pytest.mark.parametrize(("limit", "value"), [("records", 14), ("body_bytes", 28_000)])
def test_an_upload_is_split_into_parts_that_each_stand_alone(
    reg, batch, tmp_path, monkeypatch, limit, value
):
    monkeypatch.setattr(Limits, limit, value)
    given = ["--key", key_in(tmp_path), "--out", tmp_path / "up.json", "--json"]
    uploads = reg.cli("attest", *batch.files, *given).ok.json["uploads"]
    assert uploads[:2] == [str(tmp_path / "up.json"), str(tmp_path / "up-2.json")]
    elsewhere = batch.reg.copy(tmp_path / "elsewhere")
    for upload in reversed(uploads):
        data = (tmp_path / upload).read_bytes()
        assert {"records": len(json.loads(data)["files"]), "body_bytes": len(data)}[limit] <= value
        assert elsewhere.cli("add", upload).ok
    assert elsewhere.files() == reg.files()


def test_a_public_key_is_refused_before_any_time_is_spent(reg, run, tmp_path):
    refused = reg.cli("rerun", run.digest, "--key", f"{key_in(tmp_path)}.pub", "--work", tmp_path)
    assert "without the .pub" in refused.err and not list(tmp_path.glob("*/job.json"))
