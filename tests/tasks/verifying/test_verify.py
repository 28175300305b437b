"""Each finding, by breaking one thing in a valid registry. test_review.py has those of history."""

import base64
import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from registry.format import paths
from registry.format.canonical import digest_of
from registry.format.findings import Code
from registry.format.kinds import Kind
from registry.format.paths import Blob
from registry.rules.records import attestations
from registry.tasks.writing import notes
from tests.support import needs
from tests.support.builder import MS, PROBLEM, Registry, edited, new_key
from tests.support.needs import TOP
from tests.tasks.verifying.test_review import CHANGES

NOTHING = "sha256:" + "0" * 64
OTHER = f"{PROBLEM}# another problem\n"


@pytest.fixture
def valid(reg):
    key, run = new_key(), reg.run()
    rerun = reg.rerun(run, by=key)
    return SimpleNamespace(reg=reg, key=key, run=run, rerun=rerun)


def statement(v, **changes):
    parts = v.rerun.run.digest, v.rerun.job, v.key.signer, v.run.digest, None
    return json.dumps(json.loads(attestations.statement(*parts)) | changes).encode()


def change_bundle(v, **fields):
    bundle = json.loads((v.reg.path / v.rerun.attestation).read_text())
    bundle["dsseEnvelope"] |= fields
    v.reg.write(v.rerun.attestation, json.dumps(bundle).encode())


def signed_again(v, **fields):
    """An edited run, honestly signed by a dishonest signer."""
    v.reg.attest(v.key, v.reg.put(edited(v.rerun.run, **fields)), v.rerun.job, v.run.digest)


def changed_mean(v):
    timing = v.rerun.run.spec["timing"]
    signed_again(v, timing=timing | {"latencyNs": timing["latencyNs"] | {"mean": MS - 1}})


def other_samples(v, old, new):
    data = (v.reg.path / v.rerun.samples).read_bytes().replace(old, new)
    v.reg.artifact(data)
    pin = {"uri": "urn:x", "digest": digest_of(data)}
    signed_again(v, timing=v.rerun.run.spec["timing"] | {"rawSamples": pin})


def other_payload_type(v):
    payload = statement(v)
    v.reg.write(
        paths.path_of(Blob.ATTESTATION, digest_of(payload)), v.key.key.bundle("text/plain", payload)
    )


def replaced_by_a_link(v):
    (v.reg.path / v.run.path).rename(v.reg.path / "elsewhere.json")
    (v.reg.path / v.run.path).symlink_to(v.reg.path / "elsewhere.json")
    v.reg.remove(v.rerun.attestation)


def corrupt_object(v):
    extra = v.reg.run(2 * MS)
    v.reg.commit()
    name = v.reg.git("rev-parse", f"HEAD:{extra.path}")
    (loose := v.reg.path / ".git/objects" / name[:2] / name[2:]).unlink()
    loose.write_bytes(b"not zlib")
    return "HEAD"


def second(v):
    return v.reg.run(2 * MS)


def correction(v, action, target, **more):
    v.reg.put(notes.correction(action, target, "Because.", "2026-01-01T00:00:00Z", **more))


def key_path(v):
    return paths.path_of(Blob.KEY, v.key.signer.key)


BREAKS = {
    "a stray file": ("unexpected-path", lambda v: v.reg.write("records/notes.txt", b"")),
    "upper case": (
        "unexpected-path",
        lambda v: v.reg.write(v.run.path[:-69] + v.run.path[-69:].upper(), b""),
    ),
    "another shard": (
        "unexpected-path",
        lambda v: v.reg.write(f"records/benchmark-run/zz/{v.run.path[-69:]}", b""),
    ),
    "the executable bit": ("file-mode", lambda v: (v.reg.path / v.run.path).chmod(0o755)),
    "a symlink": ("file-mode", replaced_by_a_link),
    "a corrupt object": ("unreadable", corrupt_object),
    "over 1 MiB": ("too-large", lambda v: v.reg.edit(second(v).path, "{", "{" + " " * (1 << 20))),
    "a trailing comma": ("invalid-json", lambda v: v.reg.edit(second(v).path, "\n}", ",\n}")),
    "an unknown field": (
        "schema",
        lambda v: v.reg.edit(second(v).path, '"status"', '"rank": 1, "status"'),
    ),
    "bad settings": ("schema", lambda v: v.reg.edit(paths.SETTINGS, "null", '"javascript:x"')),
    "another kind's folder": (
        "wrong-folder",
        lambda v: v.reg.write(paths.path_of(Kind.NOTE, v.run.digest), v.run.stored_bytes()),
    ),
    "a changed digit": (
        "digest-mismatch",
        lambda v: v.reg.edit(second(v).path, "2000000", "2000001"),
    ),
    "a changed artifact": (
        "digest-mismatch",
        lambda v: v.reg.write(v.reg.artifact(b"one"), b"two"),
    ),
    "a minimum above the mean": (
        "impossible-statistics",
        lambda v: v.reg.run(
            fields={"timing": {"primaryStatistic": "mean", "latencyNs": {"mean": 5, "minimum": 6}}}
        ),
    ),
    "passed with no value": (
        "impossible-statistics",
        lambda v: v.reg.run(fields={"timing": None, "measurements": None}),
    ),
    "not a key": ("invalid-key", lambda v: v.reg.write(paths.path_of(Blob.KEY, NOTHING), b"hello")),
    "a private key riding along": (
        "invalid-key",
        lambda v: v.reg.write(
            paths.path_of(Blob.KEY, (k := new_key().key).public.digest), k.public.pem + k.pem(None)
        ),
    ),
    "a broken policy": (
        "invalid-trust",
        lambda v: v.reg.write(paths.POLICY, b'{"operators": [{}]}'),
    ),
    "a broken root": ("invalid-trust", lambda v: v.reg.write(f"{paths.ROOTS}/x.json", b"{}")),
    "a missing protocol": (
        "missing-reference",
        lambda v: v.reg.run(fields={"protocolDigest": NOTHING}),
    ),
    "a correction of nothing": ("missing-reference", lambda v: correction(v, "retract", NOTHING)),
    "a run for a protocol": (
        "wrong-reference-kind",
        lambda v: v.reg.run(fields={"protocolDigest": v.run.digest}),
    ),
    "superseded by itself": (
        "invalid-correction",
        lambda v: correction(v, "supersede", v.run.digest, replacement=v.run.digest),
    ),
    "two operations": (
        "operation-mismatch",
        lambda v: v.reg.run(fields={"workloadDigest": v.reg.parts(OTHER)[1].digest}),
    ),
    "withheld and still here": (
        "withheld-present",
        lambda v: correction(v, "withhold", second(v).digest),
    ),
    "not a bundle": ("invalid-bundle", lambda v: v.reg.write(v.rerun.attestation, b"{}")),
    "a changed payload": (
        "bad-signature",
        lambda v: change_bundle(v, payload=base64.b64encode(statement(v)).decode()),
    ),
    "a real bundle of another Sigstore": (
        "unknown-root",
        lambda v: v.reg.write(
            v.rerun.attestation, needs.data("sigstore/rekor2.sigstore.json").read_bytes()
        ),
    ),
    "a missing key": ("missing-key", lambda v: v.reg.remove(key_path(v))),
    "another payload type": ("payload-type", other_payload_type),
    "another predicate type": (
        "predicate-type",
        lambda v: v.reg.sign(v.key, statement(v, predicateType="urn:other")),
    ),
    "no subject": ("invalid-statement", lambda v: v.reg.sign(v.key, statement(v, subject=[]))),
    "another signer than is named": (
        "signer-mismatch",
        lambda v: v.reg.sign(new_key(), statement(v)),
    ),
    "a subject that is not here": (
        "subject-mismatch",
        lambda v: v.reg.sign(v.key, statement(v, subject=[{"digest": {"sha256": "0" * 64}}])),
    ),
    "another job's run as subject": (
        "subject-mismatch",
        lambda v: v.reg.attest(v.key, v.reg.rerun(v.run).run, v.rerun.job),
    ),
    "missing samples": ("missing-samples", lambda v: v.reg.remove(v.rerun.samples)),
    "samples in another format": (
        "invalid-samples",
        lambda v: other_samples(v, b"samples/v1", b"samples/v0"),
    ),
    "a changed sample": ("timing-mismatch", lambda v: other_samples(v, b"999500", b"999400")),
    "a changed mean": ("timing-mismatch", changed_mean),
    "a rerun of another workload": (
        "rerun-mismatch",
        lambda v: v.reg.attest(v.key, v.rerun.run, v.rerun.job, v.reg.run(source=OTHER).digest),
    ),
    "a baseline from elsewhere": (
        "baseline-mismatch",
        lambda v: v.reg.attest(v.key, v.rerun.run, v.rerun.job, None, v.run.digest),
    ),
}


@pytest.mark.parametrize(("code", "damage"), BREAKS.values(), ids=BREAKS)
def test_one_fault_gives_its_one_finding_on_every_path(valid, code, damage):
    committed = damage(valid) == "HEAD"
    if not committed:
        assert valid.reg.codes() == [code]
        valid.reg.commit()
    assert valid.reg.codes("--rev", "HEAD") == [code]
    assert valid.reg.codes("--rev", "HEAD", "--reference") == [code]


def test_every_finding_code_has_a_row():
    rows = [code for code, _ in BREAKS.values()] + [
        code for codes, _ in CHANGES.values() for code in codes
    ]
    tests = "".join(path.read_text() for path in (TOP / "tests").rglob("test_*.py"))
    elsewhere = {code for code in Code if f'"{code}"' in tests}
    assert {*rows, *elsewhere} == set(Code)


def test_a_sample_changed_in_place_is_caught_in_the_artifact_and_the_attestation(valid):
    valid.reg.edit(valid.rerun.samples, "999500", "999400")
    assert valid.reg.codes() == ["digest-mismatch", "missing-samples"]


def test_a_work_tree_a_folder_a_bare_clone_and_a_commit_all_verify(valid, tmp_path):
    reg = valid.reg
    reg.commit()
    shutil.copytree(reg.path / "records", tmp_path / "download" / "records")
    places = [
        reg,
        Registry(tmp_path / "download"),
        reg.clone(tmp_path / "bare", "--bare"),
        Registry(reg.path / "records"),
    ]
    reports = [place.cli("verify", "--json").ok.json for place in places]
    assert reports == [reg.cli("verify", "--json", "--rev", "main").json] * 4
    assert reports[0]["records"]["attestations"] == 1


def test_what_git_ignores_is_skipped_unless_it_is_tracked(reg):
    reg.write(".git/info/exclude", b".DS_Store\n")
    reg.write("records/.DS_Store", b"")
    assert reg.codes() == []
    reg.git("add", "-f", "records/.DS_Store")
    assert reg.codes() == ["unexpected-path"]


def test_a_submodule_is_refused(reg):
    reg.git(
        "update-index",
        "--add",
        "--cacheinfo",
        f"160000,{'1' * 40},{paths.path_of(Kind.RUN, NOTHING)}",
    )
    reg.git("commit", "-qm", "Add a submodule")
    assert reg.codes("--rev", "HEAD") == reg.codes("--rev", "HEAD", "--reference") == ["file-mode"]


def test_ten_broken_files_give_ten_findings_in_one_order_on_any_number_of_cores(real_copy):
    reg = real_copy
    folders = [kind.folder for kind in Kind if (reg.path / "records" / kind.folder).exists()]
    broken = [sorted((reg.path / "records" / folder).rglob("*.json"))[0] for folder in folders]
    broken += sorted((reg.path / "records/benchmark-run").rglob("*.json"))[1 : 11 - len(broken)]
    for path in broken:
        head, marker, spec = path.read_text().partition('"spec"')
        path.write_text(
            head + marker + re.sub("[0-9]", lambda d: "2" if d[0] == "1" else "1", spec, count=1)
        )
    one, many = (
        subprocess.run(reg.command("verify", "--json", "--jobs", n), capture_output=True)
        for n in (1, 3)
    )
    assert (one.returncode, one.stdout) == (1, many.stdout)
    named = [finding["path"] for finding in json.loads(one.stdout)["findings"]]
    assert named == sorted(str(path.relative_to(reg.path)) for path in broken) and len(named) == 10


def test_a_run_across_two_operations_is_valid_and_has_no_rank(reg):
    run = reg.run(fields={"workloadDigest": reg.parts(OTHER)[1].digest})
    assert reg.cli("verify").code == 0
    assert reg.show(run)["rank"] is None


@pytest.mark.parametrize(
    "options",
    [
        ["--rev", "nowhere"],
        ["--base", "nowhere"],
        ["--since", "nowhere"],
        ["--rev", ""],
        ["--nonsense"],
    ],
)
def test_what_cannot_be_looked_at_is_exit_2(reg, options):
    assert reg.cli("verify", *options).code == 2


def test_no_registry_is_exit_2(tmp_path):
    outcome = Registry(tmp_path).cli("verify")
    assert (outcome.code, "registry init" in outcome.err) == (2, True)
