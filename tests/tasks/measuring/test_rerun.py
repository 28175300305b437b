"""From `measure` to `verify`, with real torch on the CPU."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.format.errors import RegistryError
from registry.runner.contract import profiles
from registry.tasks.measuring import attest
from registry.tasks.measuring.zipapp import zipapp
from registry.tasks.place import Place
from tests.support.builder import PROBLEM, new_key
from tests.support.forges import until
from tests.support.measuring import key_in, measure, only_torch, run_job, status_of, with_forward
from tests.support.mutations import damaged_json
from tests.support.sigstore_standin import IDENTITY


@pytest.fixture(scope="module")
def done(tmp_path_factory, _empty):
    """A measured run, and a finished job that reruns it."""
    folder = tmp_path_factory.mktemp("rerun")
    reg = _empty.copy(folder / "registry")
    first = measure(reg, PROBLEM, None, "--license", "MIT")
    reg.commit()
    assert reg.cli("job", first["digest"][7:15], "--out", folder).ok
    python = only_torch(folder / "python")
    assert subprocess.run(
        [python, "-c", "import registry"], cwd=folder / "python", capture_output=True
    ).returncode
    ran = run_job(folder, "--device", "cpu", python=python)
    assert ran.returncode == 0, ran.stderr
    files = [folder / "result.json", "--job", folder / "job.json"]
    return SimpleNamespace(reg=reg, first=first, folder=folder, files=files, said=ran.stderr)


@pytest.fixture
def reg_with_original(done, tmp_path):
    return done.reg.copy(tmp_path / "registry")


def test_a_first_measurement_is_recorded_as_a_cpu_with_its_samples(done):
    first = done.first
    assert (status_of(first), first["evidence"], first["timingProfile"]) == (
        "passed",
        "reproducible",
        "host_clock_v1",
    )
    assert first["environment"]["spec"]["hardware"]["formFactor"] == "CPU"
    assert "will execute problem.py (sha256:" in done.said and "attempt 3:" in done.said
    stored = b"".join(done.reg.files().values())
    assert os.uname().nodename.encode() not in stored and str(done.folder).encode() not in stored


@pytest.mark.parametrize("way", ["key", "keyless"])
def test_a_rerun_is_signed_verifies_and_travels_as_one_file(
    done, reg_with_original, sigstore, tmp_path, way
):
    reg = reg_with_original
    reg.trust_root(sigstore)
    elsewhere = reg.copy(tmp_path / "elsewhere")
    keyless = ["--identity-token", sigstore.token(), "--trust-config", sigstore.config_file]
    signing = ["--key", key_in(tmp_path)] if way == "key" else keyless
    outcome = reg.cli("attest", *done.files, *signing, "--out", tmp_path / "packet.json").ok
    assert "verdict: " in outcome.out and "registry submit" in outcome.err
    assert ("becomes public" in outcome.err) == (way == "keyless")
    assert reg.codes() == reg.codes("--reference") == []
    (found,) = reg.show(done.first["digest"])["reproductions"]
    assert found["verdict"] in ("reproduced", "inconclusive", "differs")
    assert found["signer"].get("identity") == (IDENTITY if way == "keyless" else None)

    before = reg.files()
    assert reg.cli("attest", *done.files, *signing).ok and reg.files() == before
    assert elsewhere.cli("add", tmp_path / "packet.json").ok and elsewhere.files() == before


def test_the_signer_is_the_certificates_identity_and_not_the_tokens_subject(
    done, reg_with_original, sigstore, monkeypatch
):
    reg_with_original.trust_root(sigstore)
    workflow = "https://example.org/lab/registry/.github/workflows/rerun.yml@refs/heads/main"
    monkeypatch.setenv("SIGSTORE_ID_TOKEN", sigstore.token("repo:lab/registry", workflow=workflow))
    outcome = reg_with_original.cli("attest", *done.files, "--trust-config", sigstore.config_file)
    assert workflow in outcome.ok.out


def test_nothing_goes_to_a_public_log_for_a_sigstore_that_the_registry_does_not_trust(
    done, reg_with_original, sigstore
):
    entries, before = sigstore.entries, reg_with_original.files()
    keyless = ["--identity-token", sigstore.token(), "--trust-config", sigstore.config_file]
    outcome = reg_with_original.cli("attest", *done.files, *keyless)
    assert (outcome.code, "trust refresh" in outcome.err) == (1, True)
    assert (sigstore.entries, reg_with_original.files()) == (entries, before)


def sample(entry):
    entry["run"]["samples"]["attempts"][0]["latencyNs"][0] += 1


def mean(entry):
    entry["run"]["run"]["spec"]["timing"]["latencyNs"]["mean"] -= 1


def card(entry):
    entry["run"]["environment"]["spec"]["hardware"] = {
        "vendor": "nvidia",
        "product": "NVIDIA H100",
        "architecture": "sm_90",
    }


def future(entry):
    entry["run"]["run"]["spec"]["observedAt"] = "2999-01-01T00:00:00Z"


@pytest.mark.parametrize("edit", [sample, mean, card, future])
def test_an_edited_result_is_not_signed(done, reg_with_original, tmp_path, edit):
    result = json.loads(done.files[0].read_text())
    edit(result["results"][0])
    (tmp_path / "edited.json").write_text(json.dumps(result))
    before = reg_with_original.files()
    outcome = reg_with_original.cli(
        "attest", tmp_path / "edited.json", *done.files[1:], "--key", key_in(tmp_path)
    )
    assert (outcome.code, "edited.json" in outcome.err, reg_with_original.files()) == (
        1,
        True,
        before,
    )


@given(st.data())
def test_no_damaged_result_or_job_gives_a_traceback(done, data):
    class Sound(Exception):
        pass

    def sign_in():
        raise Sound

    files = {name: done.folder / f"{name}.json" for name in ("result", "job")}
    name = data.draw(st.sampled_from(list(files)))
    damaged = done.folder / "damaged.json"
    damaged.write_text(json.dumps(data.draw(damaged_json(json.loads(files[name].read_text())))))
    result, job = (files | {name: damaged}).values()
    with pytest.raises((RegistryError, Sound)):
        attest.attest(Place.find(done.reg.path), [result], job, sign_in)


def test_a_retired_key_signs_nothing_new(done, reg_with_original, tmp_path):
    reg_with_original.cli("trust", "add", "lab", "--key", key_in(tmp_path))
    reg_with_original.cli("trust", "retire", "lab")
    outcome = reg_with_original.cli("attest", *done.files, "--key", key_in(tmp_path))
    assert (outcome.code, "retired" in outcome.err) == (1, True)


def test_the_runner_refuses_a_job_whose_code_was_changed(done, tmp_path):
    job = json.loads((done.folder / "job.json").read_text())
    job["sources"] = dict.fromkeys(job["sources"], "cHJpbnQoMSk=")
    (tmp_path / "job.json").write_text(json.dumps(job))
    (tmp_path / "rerun_h100.pyz").write_bytes(zipapp())
    ran = run_job(tmp_path, "--device", "cpu")
    assert (ran.returncode, "another digest" in ran.stderr, "Traceback" in ran.stderr) == (
        1,
        True,
        False,
    )


def test_the_zipapp_is_the_same_each_time_and_holds_only_the_runner(done):
    assert (done.folder / "rerun_h100.pyz").read_bytes() == zipapp()
    entries = zipfile.ZipFile(done.folder / "rerun_h100.pyz").infolist()
    assert {entry.date_time for entry in entries} == {(1980, 1, 1, 0, 0, 0)}
    assert [e.filename for e in entries if "runner/" not in e.filename] == [
        "__main__.py",
        "registry/__init__.py",
    ]


def test_with_no_gpu_the_runner_stops_and_says_how_to_use_the_cpu(reg, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    reg.cli("job", reg.run().digest, "--out", tmp_path)
    ran = run_job(tmp_path)
    assert (ran.returncode, "--device cpu" in ran.stderr) == (2, True)


def test_a_problem_sees_no_token_and_no_key_and_a_failed_signing_loses_nothing(
    reg, tmp_path, monkeypatch
):
    for name in (
        "REGISTRY_TOKEN",
        "GITHUB_TOKEN",
        "SIGSTORE_ID_TOKEN",
        "REGISTRY_KEY_PASSPHRASE",
        "ANY_OTHER",
    ):
        monkeypatch.setenv(name, "very-secret")
    key = tmp_path / "very-secret.key"
    key.write_bytes(new_key().key.pem("another passphrase"))
    run = reg.run(
        source=f"{PROBLEM}import os, sys\n"
        "print('SEEN', dict(os.environ), sys.argv, sys.orig_argv)\n"
    )
    command = ["rerun", run.digest, "--device", "cpu", "--key", key, "--work", tmp_path / "work"]
    failed = reg.cli(*command)
    assert (failed.code, "The measurement is kept" in failed.err) == (1, True)
    (log,) = tmp_path.glob("work/*/*.log")
    assert log.read_text().count("SEEN") == 4 and "very-secret" not in log.read_text()

    monkeypatch.setenv("REGISTRY_KEY_PASSPHRASE", "another passphrase")
    assert "verdict: not_comparable" in reg.cli(*command).ok.out
    assert log.read_text().count("SEEN") == 4, "it was measured again"


def test_each_failure_becomes_a_status_and_the_batch_goes_on(reg, tmp_path):
    sources = {
        "runtime_error": with_forward("import os; os.abort()"),
        "resource_exceeded": with_forward("return torch.empty(1 << 50)"),
        "timeout": with_forward("import time; time.sleep(600)"),
        "too large": PROBLEM.replace("rows = 8", "rows = 1 << 44"),
        "skipped": f"import no_such_module\n{PROBLEM}",
    }
    runs = [reg.run(source=source).digest for source in sources.values()]
    assert reg.cli("job", *runs, "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu", "--time-limit", "5")
    assert ran.returncode == 2
    assert (
        ran.stderr.index("imports no_such_module") < ran.stderr.index("[1/4]")
        and "does not fit" in ran.stderr
    )
    signed = reg.cli(
        "attest",
        tmp_path / "result.json",
        "--job",
        tmp_path / "job.json",
        "--key",
        key_in(tmp_path),
        "--json",
    )
    assert list(map(status_of, signed.ok.json["runs"])) == [*list(sources)[:3], "resource_exceeded"]
    assert reg.codes() == []


def test_an_interrupted_batch_resumes(reg, tmp_path):
    runs = [reg.run(source=with_forward(f"raise ValueError({n})")).digest for n in range(2)]
    reg.cli("job", *runs, "--out", tmp_path)
    command = [sys.executable, "rerun_h100.pyz", "job.json", "--device", "cpu"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as runner:
        until((tmp_path / "result.json").exists)
        runner.send_signal(signal.SIGTERM)
        assert "the same command resumes" in runner.stderr.read()
    (first,) = json.loads((tmp_path / "result.json").read_text())["results"]
    assert "Resuming: 1 of 2" in run_job(tmp_path, "--device", "cpu").stderr
    results = json.loads((tmp_path / "result.json").read_text())["results"]
    assert (results[0], len(results)) == (first, 2)


def test_torch_compile_is_a_mode(reg):
    run = measure(
        reg,
        with_forward("return x * 2 if torch.compiler.is_compiling() else 1 / 0"),
        None,
        "--mode",
        "compile",
    )
    assert (status_of(run), run["implementation"]["metadata"]["title"]) == (
        "passed",
        "torch.compile (inductor)",
    )


def test_a_rerun_uses_the_originals_timing_profile(reg, tmp_path):
    reg.cli("job", reg.run(profile=profiles.WARM).digest, reg.run().digest, "--out", tmp_path)
    tasks = json.loads((tmp_path / "job.json").read_text())["tasks"]
    assert [task["profile"] for task in tasks] == [profiles.WARM.name, profiles.COLD.name]
