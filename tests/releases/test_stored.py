"""What users stored with a release opens whole, and its digests and permalinks never change."""

import json
import shutil
import subprocess
import sys
import zipfile
from hashlib import sha256

import pytest

import registry
from tests.releases.making import BASE_URL, FORMATS
from tests.support.builder import Registry, cli

both_readers = pytest.mark.parametrize("reader", [[], ["--reference"]], ids=["fast", "reference"])


@pytest.fixture
def names(release):
    return release.recorded["names"]


@pytest.fixture
def bundle(release, tmp_path):
    with zipfile.ZipFile(release.stored / "bundle.zip") as archive:
        archive.extractall(tmp_path / "bundle")
    return Registry(tmp_path / "bundle")


def manifests_in(folder):
    """By the digest in each file's name."""
    files = (folder / "records").glob("*/??/*.json")
    documents = {f"sha256:{file.name.partition('.')[0]}": file.read_bytes() for file in files}
    parsed = {digest: json.loads(data) for digest, data in documents.items()}
    return {digest: document for digest, document in parsed.items() if "kind" in document}


def attest(reg, job, key):
    files = [job / "result.json", "--job", job / "job.json"]
    return reg.cli("attest", *files, "--key", key, "--json").ok.json["runs"]


@both_readers
def test_a_registry_verifies_as_files_and_as_a_commit(old_registry, reader):
    assert old_registry.codes(*reader) == []
    assert old_registry.codes("--rev", "HEAD", *reader) == []


@both_readers
def test_the_records_that_the_release_came_with_verify(release, reader):
    assert Registry(release.source).codes(*reader) == []


@both_readers
def test_a_bundle_verifies(bundle, reader):
    assert bundle.codes(*reader) == []


def test_a_bundle_shows_its_runs_with_all_their_signatures(release, bundle, names):
    for digest in (names["run"], names["candidate"]):
        old, shown = release.recorded["shown"][digest], bundle.show(digest)
        assert (shown["run"], shown["evidence"]) == (old["run"], old["evidence"])
        assert len(shown["reproductions"]) == len(old["reproductions"])


def test_a_bundle_that_is_cut_again_holds_the_same_records(old_registry, bundle, names, tmp_path):
    bundled = [names["run"], names["candidate"]]
    assert old_registry.cli("export", "bundle", *bundled, "--out", tmp_path / "again.zip").ok
    with zipfile.ZipFile(tmp_path / "again.zip") as archive:
        again = {name: archive.read(name) for name in archive.namelist()}
    old = {path: data for path, data in bundle.files().items() if path.startswith("records/")}
    assert old and old.items() <= again.items()


@pytest.mark.parametrize("job", ["job", "candidate-job"])
def test_a_job_runs_with_todays_runner_and_its_result_is_attested(stored, old_registry, names, job):
    folder = stored / "today"
    assert old_registry.cli("job", names["run"], "--out", folder).ok
    shutil.copy(stored / job / "job.json", folder)
    runner = [sys.executable, "rerun_h100.pyz", "job.json", "--device", "cpu"]
    ran = subprocess.run(runner, cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    (rerun,) = attest(old_registry, folder, stored / "test.key")
    assert rerun["run"]["spec"]["status"] == "passed"
    assert old_registry.codes() == []


@pytest.mark.parametrize(("job", "run"), [("job", "rerun"), ("candidate-job", "candidate")])
def test_a_result_is_attested_as_the_same_run(stored, old_registry, names, job, run):
    assert cli("keygen", stored / "new.key").ok
    (attested,) = attest(old_registry, stored / job, stored / "new.key")
    assert attested["digest"] == names[run]
    assert old_registry.codes() == []


def test_a_packet_is_added_as_a_reproduction_of_its_run(stored, old_registry, names):
    before = old_registry.show(names["run"])["reproductions"]
    assert old_registry.cli("add", stored / "packet.json").ok
    after = old_registry.show(names["run"])["reproductions"]
    (added,) = [one for one in after if one not in before]
    assert names["rerun"] in added.values()
    assert old_registry.codes() == []


def test_a_citation_in_every_format_is_fine_in_the_registry_and_its_bundle(
    release, old_registry, bundle, names
):
    for form in FORMATS:
        for reg in (old_registry, bundle):
            checked = reg.cli("cite", "--check", release.stored / "citations" / form, "--json").ok
            found = [(one["outcome"], one["cited"]) for one in checked.json["citations"]]
            assert found == [("fine", names["run"])], form


def test_every_format_cites_the_same_permalink(release, old_registry, names):
    permalink = f"{BASE_URL}/{names['run'].replace(':', '/')}"
    for old in (release.stored / "citations").iterdir():
        assert permalink in old.read_text(encoding="utf-8")
        assert permalink in registry.cite(names["run"], at=old_registry.path, format=old.name)


def test_every_manifest_keeps_its_digest(release):
    manifests = manifests_in(release.stored / "registry") | manifests_in(release.source)
    assert manifests
    assert [old for old, manifest in manifests.items() if registry.digest(manifest) != old] == []


def test_every_permalink_answers_and_serves_the_bytes_that_it_names(release, old_registry):
    client = registry.create_app(at=old_registry.path).test_client()
    assert release.recorded["statuses"]
    for permalink, (of_the_page, of_the_bytes) in release.recorded["statuses"].items():
        assert client.get(permalink).status_code == of_the_page
        if of_the_bytes == 200:
            identity = client.get(f"{permalink}/canonical.json").data
            assert f"/sha256/{sha256(identity).hexdigest()}" == permalink
