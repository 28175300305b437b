"""Rule 1: what is judged is what merges."""

import pytest

from registry.format import paths
from registry.format.kinds import Kind
from tests.support.builder import MS, edited
from tests.support.objects import EMPTY_TREE, commit_with
from tests.support.web import client_of, link


def main_that_merged(reg, change):
    """Main is a merge of B, which makes this change, onto A. Gives A and B."""
    reg.git("checkout", "-qb", "b")
    change()
    b = reg.commit()
    reg.git("checkout", "-q", "main")
    reg.run(7 * MS)
    a = reg.commit()
    reg.git("merge", "-q", "--no-edit", "b")
    return a, b


@pytest.mark.parametrize("lost", ["retraction", "revocation"])
@pytest.mark.parametrize("date", ["2001-01-01T00:00:00Z", "2090-01-01T00:00:00Z"])
def test_a_branch_that_would_undo_one_of_two_merge_bases_is_refused(
    reg, run, monkeypatch, lost, date
):
    reg.operator("lab")
    reg.commit()
    changes = {
        "retraction": lambda: reg.correct("retract", run),
        "revocation": lambda: reg.cli("trust", "revoke", "lab"),
    }
    a, b = main_that_merged(reg, changes[lost])
    monkeypatch.setenv("GIT_COMMITTER_DATE", date)
    reg.git("checkout", "-qb", "x", a)
    reg.git("merge", "-q", "--no-edit", "-s", "ours", b)
    reg.note(run)
    reg.commit()
    assert reg.codes("--base", "main", "--rev", "x") == ["several-merge-bases"]
    assert "git rebase" in reg.cli("verify", "--base", "main").out
    reg.git("rebase", "-q", "main")
    assert reg.codes("--base", "main", "--rev", "x") == []


def test_a_branch_that_merged_main_in_is_judged_as_usual(reg, run):
    reg.git("checkout", "-qb", "x")
    reg.note(run)
    reg.commit()
    reg.git("checkout", "-q", "main")
    main_that_merged(reg, lambda: reg.run(8 * MS))
    reg.git("checkout", "-q", "x")
    reg.git("merge", "-q", "--no-edit", "main")
    reg.git("checkout", "-q", "main")
    reg.run(9 * MS)
    reg.commit()
    assert reg.codes("--base", "main", "--rev", "x") == []


def with_mode(mode):
    return lambda entries: [(mode, *entries[0][1:]), *entries[1:]]


TREES = {
    "entries out of order": ("records", lambda entries: entries[::-1]),
    "records twice": ("", lambda entries: [*entries, entries[-1]]),
    "mode 100664": ("records/trust", with_mode("100664")),
    "a folder's mode with a leading zero": ("records", with_mode("040000")),
    "an empty folder": ("records", lambda entries: [("40000", "aaa", EMPTY_TREE), *entries]),
    "a name with a slash": (
        "records",
        lambda entries: [("100644", "a/b", entries[0][2]), *entries],
    ),
    "a folder named ..": ("records", lambda entries: [("40000", "..", entries[0][2]), *entries]),
}


@pytest.mark.parametrize(("folder", "change"), TREES.values(), ids=TREES)
def test_every_reader_refuses_a_tree_that_git_would_not_write(reg, run, tmp_path, folder, change):
    reg.correct("retract", run)
    good, site = reg.commit(), client_of(reg)
    commit = commit_with(reg, folder, change)
    for reader in ([], ["--reference"]):
        assert set(reg.codes("--rev", commit, *reader)) == {"malformed-tree"}
        assert set(reg.codes("--base", "main", "--rev", commit, *reader)) == {"malformed-tree"}
    reg.git("update-ref", "refs/heads/main", commit)
    shown = site.get(link(run, ".json")).json
    assert (shown["commit"], shown["standing"]) == (good, "retracted")
    assert site.get("/healthz").json["status"] == "stale"
    assert reg.cli("show", run.digest).code == 2


def test_an_empty_folder_does_not_stand_in_for_a_record(reg, run):
    absent = "sha256:" + "a" * 64
    reg.put(edited(run, protocolDigest=absent))
    (reg.path / paths.path_of(Kind.PROTOCOL, absent)).mkdir(parents=True)
    assert reg.codes() == ["file-mode", "missing-reference"]


@pytest.mark.parametrize(
    "undoing", [("merge", "-s", "ours", "pending"), ("revert", "pending")], ids=lambda way: way[0]
)
def test_a_branch_cannot_swallow_a_retraction_that_is_waiting_to_be_merged(reg, run, undoing):
    reg.git("checkout", "-qb", "pending")
    reg.correct("retract", run)
    reg.commit()
    reg.git("checkout", "-qb", "x", "main" if undoing[0] == "merge" else "pending")
    reg.git(*undoing, "--no-edit")
    reg.note(run)
    reg.commit()
    assert reg.codes("--base", "main", "--rev", "x") == ["review-history"]


def test_a_branch_of_several_commits_that_merged_main_needs_no_maintainer(reg, run):
    reg.git("checkout", "-qb", "x")
    reg.note(run, "First.")
    reg.commit()
    reg.git("checkout", "-q", "main")
    reg.operator()
    reg.commit()
    reg.git("checkout", "-q", "x")
    reg.git("merge", "--no-edit", "main")
    reg.note(run, "Second.")
    reg.commit()
    assert reg.codes("--base", "main", "--rev", "x") == []


@pytest.mark.parametrize("kind", ["tree", "tag", "commit"])
def test_both_readers_refuse_a_file_whose_object_is_no_blob(reg, run, kind):
    path = paths.path_of(Kind.NOTE, reg.note(run))
    reg.commit()
    other = reg.git("hash-object", "-w", "--literally", "-t", kind, path)
    shard = path.rpartition("/")[0]
    commit = commit_with(
        reg, shard, lambda entries: [(mode, name, other) for mode, name, _ in entries]
    )
    assert reg.codes("--rev", commit) == reg.codes("--rev", commit, "--reference") == ["unreadable"]
