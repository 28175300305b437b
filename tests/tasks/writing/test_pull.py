"""Records come from another registry with their evidence, and without its trust."""

import zipfile

import pytest

from registry.adapters import unpacking
from registry.format import paths
from tests.support.builder import MS, new_key


@pytest.fixture
def theirs(tmp_path, _empty):
    return _empty.copy(tmp_path / "theirs")


def bundle_of(theirs, *records):
    theirs.commit()
    out = theirs.path.parent / "bundle.zip"
    assert theirs.cli("export", "bundle", *(r.digest for r in records), "--out", out).ok
    return out


def refusal(reg, *arguments):
    before, outcome = reg.files(), reg.cli("pull", *arguments)
    assert (outcome.code, outcome.out, reg.files()) == (1, "", before)
    return outcome.err


@pytest.mark.parametrize("way", ["bundle", "folder", "url"])
def test_a_pulled_study_has_the_same_figures_and_its_operators_are_community(reg, theirs, way):
    pair, other = theirs.paired(theirs.operator()), theirs.entry("b", 4 * MS)
    study, unrelated = theirs.study({"label": "a", "run": pair.run}, other), theirs.run(7 * MS)
    note, bundle = theirs.note(pair.run), bundle_of(theirs, study)
    source = {"bundle": bundle, "folder": theirs.path, "url": theirs.path.as_uri()}[way]
    before = reg.files()
    added = reg.cli("pull", source, study.digest[7:19], "--json").ok.json["added"]
    assert note in added and unrelated.digest not in added
    assert before.items() < reg.files().items() and reg.codes() == []
    there, here = (one.cli("report", study.digest, "--json").ok.json for one in (theirs, reg))
    for figure in ("entries", "correct", "geomean", "fast", "notTimedTogether"):
        assert here[figure] == there[figure] is not None
    assert theirs.show(pair.run)["evidence"] == "verified"
    assert reg.show(pair.run)["evidence"] == "reproducible"
    assert "community" in reg.cli("show", pair.run.digest).ok.out
    assert reg.cli("pull", source, study.digest, "--json").ok.json["added"] == []


def test_the_projects_own_study_keeps_its_figures(reg, real):
    assert reg.cli("pull", real.path, "d7507abd").ok
    there, here = (one.cli("report", "d7507abd", "--json").ok.json for one in (real, reg))
    for figure in ("entries", "geomean", "fast", "groups", "coverage"):
        assert here[figure] == there[figure]


def test_a_correction_comes_is_listed_and_needs_a_maintainer(reg, theirs):
    old, new = theirs.run(), theirs.run(2 * MS)
    theirs.correct("supersede", old, new, reason="Timed again.")
    outcome = reg.cli("pull", theirs.path, old.digest).ok
    assert f"supersede {old.digest}: Timed again." in outcome.out
    assert "review-correction" in reg.codes("--base", "main")


def test_a_source_cannot_hide_a_correction_by_damaging_it(reg, theirs):
    run = theirs.run()
    theirs.correct("retract", run)
    (correction,) = theirs.path.glob("records/correction*/*/*")
    correction.write_text("{}")
    assert correction.name in refusal(reg, theirs.path, run.digest)


def test_a_comment_on_records_that_do_not_come_is_left_out_and_named(reg, theirs):
    run, other = theirs.run(), theirs.run(2 * MS)
    publication = theirs.publication(run, other)
    words = ["note", run.digest, other.digest, "--type=issue", "--text=Both.", "--json"]
    note = theirs.cli(*words).ok.json["digest"]
    pulled = reg.cli("pull", bundle_of(theirs, run), "--json").ok.json
    assert {one["digest"] for one in pulled["leftOut"]} == {publication.digest, note}
    assert ([one["code"] for one in pulled["cautions"]], reg.codes()) == (["excerpt"], [])
    assert note in reg.cli("pull", theirs.path, run.digest, "--json").ok.json["added"]


def test_a_keyless_signature_under_a_foreign_root_stops_the_pull(reg, theirs, sigstore):
    theirs.trust_root(sigstore)
    run = theirs.run()
    theirs.rerun(run, by=sigstore.signer())
    assert "cannot be checked under our roots" in refusal(reg, theirs.path)
    reg.trust_root(sigstore)
    assert run.digest in reg.cli("pull", theirs.path, "--json").ok.json["added"]


def test_a_retired_signer_cannot_come_back_through_another_registry(reg, theirs):
    theirs.rerun(theirs.run(), by=reg.operator())
    assert reg.cli("trust", "retire", "lab").ok
    assert "signer-not-active" in refusal(reg, theirs.path)


def test_what_is_withheld_here_stays_out_and_bears_no_new_signature(reg, run, theirs):
    reg.correct("withhold", run)
    assert theirs.run().digest == run.digest
    assert reg.cli("pull", theirs.path, "--json").ok.json["withheld"] == [run.digest]
    theirs.rerun(run, by=new_key())
    assert "which is withheld" in refusal(reg, theirs.path)


def test_a_record_that_was_withheld_there_comes_as_its_correction(reg, theirs):
    run = theirs.run()
    theirs.rerun(run)
    theirs.commit()
    theirs.correct("withhold", run)
    (correction,) = reg.cli("pull", theirs.path, "--json").ok.json["corrections"]
    assert (correction["action"], reg.codes()) == ("withhold", [])


def _link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o120777 << 16
    return member


ARTIFACT = paths.path_of(paths.Blob.ARTIFACT, "sha256:" + "0" * 64)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "size", "method", "said"),
    [
        ("records/../../escaped", 1, zipfile.ZIP_STORED, "not a plain path"),
        ("records/hook.sh", 1, zipfile.ZIP_STORED, "no record belongs"),
        (paths.POLICY, 1, zipfile.ZIP_STORED, "twice"),
        (_link(ARTIFACT), 1, zipfile.ZIP_STORED, "not a plain file"),
        (ARTIFACT, paths.MAX_ARTIFACT + 1, zipfile.ZIP_DEFLATED, "over the limit"),
        (ARTIFACT, 1, zipfile.ZIP_BZIP2, "other than deflate"),
        (ARTIFACT, 1, zipfile.ZIP_STORED, "digest-mismatch"),
    ],
)
def test_a_bad_member_stops_the_pull(reg, theirs, name, size, method, said):
    with zipfile.ZipFile(bundle := bundle_of(theirs, theirs.run()), "a") as zipped:
        zipped.writestr(name, bytes(size), method)
    assert said in refusal(reg, bundle)


def test_a_bundle_has_limits_on_its_count_and_unpacked_size(reg, theirs, monkeypatch):
    with zipfile.ZipFile(bundle := bundle_of(theirs, theirs.run()), "a") as zipped:
        zipped.writestr(ARTIFACT, bytes(2 << 20), zipfile.ZIP_DEFLATED)
    monkeypatch.setattr(unpacking, "MAX_BYTES", 1 << 20)
    assert "unpacks to over 1 MiB" in refusal(reg, bundle)
    monkeypatch.setattr(unpacking, "MAX_MEMBERS", 3)
    assert "over 3 files" in refusal(reg, bundle)


def test_a_damaged_bundle_or_a_wrong_source_gets_a_message(reg, theirs):
    whole = (bundle := bundle_of(theirs, theirs.run())).read_bytes()
    bundle.write_bytes(whole.replace(b'"passed"', b'"failed"'))
    assert "is damaged" in refusal(reg, bundle)
    bundle.write_bytes(whole[:500])
    assert "cannot be read as a ZIP" in refusal(reg, bundle)
    assert "is not a bundle" in refusal(reg, theirs.path / "records")
    assert "No record here" in refusal(reg, theirs.path, "0" * 12)
