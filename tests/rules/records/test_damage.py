"""Rule 4: damage is never absence."""

import zipfile
from types import SimpleNamespace

import pytest

from registry.adapters.index.database import Index
from registry.adapters.index.sorting import Sort
from registry.format import paths
from registry.format.errors import Invalid, Unreadable
from registry.format.kinds import Kind
from registry.format.paths import Blob
from registry.tasks.place import Place
from tests.support.builder import MS, Registry
from tests.support.objects import damaged


def checked(reg, record):
    return reg.cli("cite", "--check", "-", stdin=record.digest.encode())


@pytest.fixture
def disputed(reg, run):
    lab = reg.operator()
    rerun = reg.rerun(run, [2 * MS] * 3, by=lab)
    reg.commit()
    return {
        "policy": paths.POLICY,
        "key": paths.path_of(Blob.KEY, lab.signer.key),
        "samples": rerun.samples,
        "rerun": rerun.run.path,
        "attestation": rerun.attestation,
    }


@pytest.mark.parametrize("part", ["policy", "key", "samples", "rerun", "attestation"])
def test_a_damaged_object_stops_the_answer_and_leaves_nothing_behind(reg, run, disputed, part):
    with damaged(reg, disputed[part]):
        outcome = checked(reg, run)
        assert (outcome.code, "fine" in outcome.out, "git fsck" in outcome.err) == (2, False, True)
        assert "unreadable" in reg.codes("--rev", "HEAD")
    assert "disputed" in checked(reg, run).out
    assert not issubclass(Unreadable, Invalid)


@pytest.mark.parametrize("part", ["policy", "key", "samples", "rerun", "attestation"])
@pytest.mark.parametrize("committed", [True, False])
def test_a_damaged_file_is_never_taken_for_no_file(reg, run, disputed, part, committed):
    assert "disputed" in checked(reg, run).out
    reg.write(disputed[part], b"{}")
    if committed:
        reg.commit()
    outcome = checked(reg, run)
    assert (outcome.code, ": not checked: " in outcome.out) == (1, True)
    assert "damaged" in [caution["code"] for caution in reg.show(run)["cautions"]]


def test_a_damaged_correction_could_be_about_any_record(reg, run):
    reg.write(paths.path_of(Kind.CORRECTION, reg.correct("retract", run)), b"{")
    assert ": not checked: " in checked(reg, run).out


def test_a_mistake_in_our_sql_does_not_delete_the_index(reg, run, monkeypatch):
    assert reg.cli("search").ok
    index = Index(Place.find(reg.path).repository).path
    index.with_suffix(".same").hardlink_to(index)
    monkeypatch.setattr(Sort, "order", "r.no_such_column")
    outcome = reg.cli("search")
    assert (outcome.code, "please report" in outcome.err) == (2, True)
    assert index.samefile(index.with_suffix(".same"))


def test_a_retraction_that_is_deleted_in_the_work_tree_still_counts(reg, run):
    retraction = paths.path_of(Kind.CORRECTION, reg.correct("retract", run))
    reg.commit()
    reg.remove(retraction)
    assert reg.show(run)["standing"] == "retracted"
    for outcome in (checked(reg, run), reg.cli("show", run.digest)):
        assert "retracted" in outcome.out and retraction in outcome.err


def test_an_uncommitted_revocation_does_not_make_a_citation_fine(reg, run, disputed):
    reg.cli("trust", "revoke", "lab")
    outcome = checked(reg, run)
    assert "disputed" in outcome.out and "uncommitted" in outcome.err


@pytest.fixture
def cut(reg, run, disputed, tmp_path):
    """An unpacked bundle of a disputed, retracted run."""
    other = reg.run(3 * MS)
    retraction = paths.path_of(Kind.CORRECTION, reg.correct("retract", run))
    reg.commit()
    assert reg.cli("export", "bundle", run.digest, "--out", tmp_path / "b.zip").ok
    zipfile.ZipFile(tmp_path / "b.zip").extractall(tmp_path / "bundle")
    return SimpleNamespace(reg=Registry(tmp_path / "bundle"), retraction=retraction, other=other)


def test_every_answer_from_an_excerpt_says_what_it_cannot_know(cut, run, disputed):
    both = [run.digest, paths.digest_at(disputed["rerun"])]
    for command in (["verify"], ["show", run.digest], ["search"], ["compare", *both]):
        assert "This is an excerpt" in cut.reg.cli(*command).ok.err
        assert '"code": "excerpt"' in cut.reg.cli(*command, "--json").ok.out
    assert "This is an excerpt" in cut.reg.cli("cite", run.digest).ok.err
    assert "This is an excerpt" in checked(cut.reg, run).err


def test_against_a_clone_an_excerpt_shows_what_it_lacks_and_alters(reg, cut):
    assert cut.reg.codes("--against", reg.path) == []
    cut.reg.remove(cut.retraction)
    cut.reg.write(paths.POLICY, b'{"operators": []}')
    assert cut.reg.codes() == []
    assert cut.reg.codes("--against", reg.path) == ["excerpt-altered", "excerpt-lacks"]


def test_against_a_clone_an_excerpt_shows_what_has_changed_since(reg, run, cut):
    reg.note(cut.other)
    note = reg.note(run, kind="issue")
    reg.commit()
    (finding,) = cut.reg.cli("verify", "--against", reg.path, "--json").ok.json["findings"]
    assert (finding["code"], note[7:] in finding["path"]) == ("changed-since", True)


def test_an_excerpt_of_a_commit_that_the_clone_never_had_is_refused(reg, cut):
    cut.reg.edit(paths.SETTINGS, reg.git("rev-parse", "HEAD"), "0" * 40)
    assert cut.reg.codes("--against", reg.path) == ["history-rewritten"]
    assert reg.cli("verify", "--against", reg.path).code == 2


def test_an_edited_record_is_called_invalid_and_not_unknown(reg, run):
    reg.edit(run.path, "passed", "timeout")
    assert f"{run.path} is not a valid record" in reg.cli("show", run.digest[7:15]).err


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("kind", [Kind.PROTOCOL, Kind.ENVIRONMENT, Kind.WORKLOAD_CASE, Kind.RUN])
def test_any_damaged_manifest_could_hide_a_dispute(reg, run, kind, committed):
    reg.rerun(run, [2 * MS] * 3, by=reg.operator())
    reg.commit()
    files = (reg.path / paths.folder_of(kind)).glob("*/*")
    next(file for file in files if run.digest[7:] not in file.name).write_bytes(b"{}")
    if committed:
        reg.commit()
    assert checked(reg, run).code == 1
    assert "damaged" in [caution["code"] for caution in reg.show(run)["cautions"]]


@pytest.mark.parametrize("damage", ["renamed", "a link", "settings cut short"])
def test_a_file_that_is_no_record_could_have_been_a_retraction(reg, run, damage):
    if damage == "settings cut short":
        reg.write(paths.SETTINGS, b"{")
    else:
        file = reg.path / paths.path_of(Kind.CORRECTION, reg.correct("retract", run))
        file.rename(reg.path / "moved" if damage == "a link" else f"{file}.orig")
        if damage == "a link":
            file.symlink_to("gone")
    reg.commit()
    assert ": not checked: " in checked(reg, run).out
