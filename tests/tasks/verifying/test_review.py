"""verify --base and --since."""

from types import SimpleNamespace

import pytest

from registry.adapters.git.repository import GitTree
from registry.format import paths
from registry.format.kinds import Kind
from registry.tasks.writing.notes import correction
from tests.support.builder import MS, PROBLEM, edited, new_key
from tests.support.web import HOSTILE


@pytest.fixture
def base(reg):
    """Main has a published run, a withheld one, and three operators' keys. A branch is cut."""
    run = reg.run(fields={"sourceNative": {"source": "a-lab"}})
    reg.publication(run, upstreamId="theirs")
    withheld = reg.run(9 * MS)
    lab, retired, revoked = (reg.operator(name) for name in ("lab", "old", "bad"))
    measured = reg.rerun(run, by=lab, first=True)
    reg.commit()
    withholding = reg.correct("withhold", withheld)
    reg.cli("trust", "retire", "old")
    reg.cli("trust", "revoke", "bad")
    reg.commit()
    reg.git("checkout", "-qb", "change")
    return SimpleNamespace(**locals())


def a_link(b):
    (b.reg.path / (path := b.reg.run(2 * MS).path)).unlink()
    (b.reg.path / path).symlink_to("/etc/hostname")


def take_down(b, path):
    b.reg.put(correction("withhold", paths.address_of(path).digest, "Why.", WHEN))
    b.reg.remove(path)


WHEN = "2026-09-01T00:00:00Z"
CHANGES = {
    "a slower run": ([], lambda b: b.reg.run(2 * MS)),
    "a note": ([], lambda b: b.reg.note(b.run)),
    "a community reproduction in a group of its own": (
        [],
        lambda b: b.reg.rerun(b.run, card="cpu"),
    ),
    "a faster run by an operator": ([], lambda b: b.reg.rerun(b.run, [MS // 2] * 3, by=b.lab)),
    "a new source's own runs": ([], lambda b: b.reg.publication(b.reg.run(2 * MS), source="New")),
    "a deleted record": (["record-deleted"], lambda b: b.reg.remove(b.run.path)),
    "a deleted attestation": (["record-deleted"], lambda b: b.reg.remove(b.measured.attestation)),
    "deleted settings": (
        ["record-deleted", "review-settings"],
        lambda b: b.reg.remove(paths.SETTINGS),
    ),
    "a rewritten record": (
        ["digest-mismatch", "record-altered"],
        lambda b: b.reg.edit(b.run.path, "1000000", "900000"),
    ),
    "a reformatted bundle": (
        ["record-altered"],
        lambda b: b.reg.edit(b.measured.attestation, "{", "{ "),
    ),
    "a symlink": (["file-mode"], a_link),
    "a withheld record again": (["withheld-returned"], lambda b: b.reg.put(b.withheld)),
    "a retired signer": (["signer-not-active"], lambda b: b.reg.rerun(b.run, by=b.retired)),
    "a revoked signer": (["signer-not-active"], lambda b: b.reg.rerun(b.run, by=b.revoked)),
    "a retraction": (["review-correction"], lambda b: b.reg.correct("retract", b.run)),
    "a withholding": (["review-correction"], lambda b: b.reg.correct("withhold", b.run)),
    "a reinstatement": (["review-correction"], lambda b: b.reg.correct("reinstate", b.withheld)),
    "a reinstatement without its file": (
        ["missing-reference", "missing-reference", "review-correction"],
        lambda b: (b.reg.correct("reinstate", b.withheld), b.reg.remove(b.withheld.path)),
    ),
    "a withholding of a key": (
        ["record-deleted", "review-correction"],
        lambda b: take_down(b, paths.path_of(paths.Blob.KEY, b.lab.signer.key)),
    ),
    "a withholding of a correction": (
        ["missing-reference", "record-deleted", "review-correction"],
        lambda b: take_down(b, paths.path_of(Kind.CORRECTION, b.withholding)),
    ),
    "a withholding of nothing": (
        ["missing-reference", "review-correction"],
        lambda b: b.reg.put(correction("withhold", "sha256:" + "0" * 64, "Why.", WHEN)),
    ),
    "a signature on what is withheld": (
        ["missing-reference"],
        lambda b: b.reg.attest(b.lab, b.withheld, b.measured.job),
    ),
    "a publication of what is withheld": (
        ["review-publication"],
        lambda b: b.reg.publication(b.withheld, source="New"),
    ),
    "another run's id": (
        ["review-source"],
        lambda b: b.reg.run(
            2 * MS, fields={"sourceNative": {"source": "x", "externalId": "theirs"}}
        ),
    ),
    "a card whose name only looks like a known one": (
        ["review-card"],
        lambda b: b.reg.run(card="NVIDIA H1OO 80GB HBM3"),
    ),
    "an audit note": (["review-audit"], lambda b: b.reg.note(b.run, kind="audit")),
    "a new title": (["review-metadata"], lambda b: b.reg.put(edited(b.run, title="Better"))),
    "a new name": (["review-settings"], lambda b: b.reg.edit(paths.SETTINGS, "kernel-", "my-")),
    "a new operator": (["review-trust"], lambda b: b.reg.operator("me")),
    "a file elsewhere": (["review-outside"], lambda b: b.reg.write(".github/workflows/x.yml", b"")),
    "stored code": (["review-code"], lambda b: b.reg.artifact(b"import os")),
    "new pinned code": (
        ["review-code"] * 2,
        lambda b: (
            b.reg.run(source=f"{PROBLEM}#"),
            b.reg.remove(b.reg.artifact(f"{PROBLEM}#".encode())),
        ),
    ),
    "a publication of an existing run": (
        ["review-publication"],
        lambda b: b.reg.publication(b.run, source="New"),
    ),
    "a run from an existing source": (
        ["review-source"],
        lambda b: b.reg.run(2 * MS, fields={"sourceNative": {"source": "a-lab"}}),
    ),
    "a publication by an existing source": (
        ["review-source"],
        lambda b: b.reg.publication(b.reg.run(2 * MS), source="A LAB!"),
    ),
    "an existing upstream id": (
        ["review-source"],
        lambda b: b.reg.publication(b.reg.run(2 * MS), source="New", upstreamId="theirs"),
    ),
    "an unsigned 1 ns run": (["review-rank"], lambda b: b.reg.run(1)),
    "a faster run by the community": (["review-rank"], lambda b: b.reg.rerun(b.run, [MS // 2] * 3)),
}


@pytest.mark.parametrize(("codes", "change"), CHANGES.values(), ids=CHANGES)
def test_a_change_is_judged_alike_in_the_work_tree_and_as_a_commit(base, codes, change):
    change(base)
    if (base.reg.path / paths.SETTINGS).exists():
        assert base.reg.codes("--base", "main") == codes
    base.reg.commit()
    base.reg.git("checkout", "-q", "main")
    assert base.reg.codes("--base", "main", "--rev", "change") == codes
    assert base.reg.codes("--base", "main", "--rev", "change", "--reference") == codes


def test_a_reinstatement_is_refused_if_it_would_break_main(base):
    base.reg.attest(base.lab, base.withheld, base.measured.job)
    base.reg.commit()
    base.reg.correct("reinstate", base.withheld)
    assert base.reg.codes("--base", "HEAD") == ["missing-samples", "review-correction"]


def test_a_change_cannot_trust_its_own_signer(base):
    base.reg.rerun(base.run, [MS // 2] * 3, by=base.reg.operator("me"))
    report = base.reg.cli("verify", "--base", "main", "--json")
    assert (report.code, base.reg.codes("--base", "main")) == (3, ["review-rank", "review-trust"])
    assert [found["controlled"] for found in report.json["reproductions"]] == [False]
    assert [shift["what"] for shift in report.json["shifts"]] == ["rank"]


def test_a_change_cannot_trust_its_own_root(base, sigstore):
    base.reg.trust_root(sigstore)
    base.reg.rerun(base.run, by=sigstore.signer())
    assert base.reg.codes() == []
    assert base.reg.codes("--base", "main") == ["review-trust", "unknown-root"]


def test_a_change_cannot_remove_a_root_that_main_needs(reg, sigstore):
    reg.trust_root(sigstore)
    reg.rerun(reg.run(), by=sigstore.signer())
    reg.commit()
    reg.remove(f"{paths.ROOTS}/standin.json")
    assert reg.codes("--base", "HEAD") == ["review-trust", "unknown-root"]


def test_a_branch_cut_before_a_signer_retired_is_judged_by_todays_policy(base):
    reg = base.reg
    reg.rerun(base.run, by=base.lab)
    reg.commit()
    assert reg.codes("--base", "main") == []
    reg.git("checkout", "-q", "main")
    reg.cli("trust", "retire", "lab")
    reg.run(5 * MS)  # what main has gained since is not a deletion on the branch
    reg.commit()
    assert reg.codes("--base", "main", "--rev", "change") == ["signer-not-active"]


def test_a_review_reads_what_the_change_touches_and_not_the_registry(real_copy, monkeypatch):
    reg = real_copy
    reg.run()
    reg.commit()
    reg.codes("--base", "HEAD~", "--rev", "HEAD")  # builds the index
    loads, load = [], GitTree.load
    monkeypatch.setattr(GitTree, "load", lambda *given: loads.append(given) or load(*given))
    assert set(reg.codes("--base", "HEAD~", "--rev", "HEAD")) == {"review-code"}
    assert 0 < len(loads) < 100


def test_the_summary_gives_verdicts_shifts_and_reasons_and_keeps_users_text_as_text(base, tmp_path):
    base.reg.rerun(base.run, by=base.lab)
    base.reg.run(1)
    base.reg.note(base.run, f"`{HOSTILE}\n# Heading\nfixes #1")
    base.reg.write("a,b:c%.txt", b"")
    outcome = base.reg.cli(
        "verify", "--base", "main", "--github", "--summary", tmp_path / "summary.md"
    )
    assert "::warning file=a%2Cb%3Ac%25.txt,title=review-outside::" in outcome.out
    text = (tmp_path / "summary.md").read_text()
    for expected in (
        "needs a maintainer",
        "**reproduced**, ratio 1.000",
        "evidence from reported to verified",
        "rank from 1 to 2",
        "BenchmarkRun",
    ):
        assert expected in text
    (line,) = (line for line in text.splitlines() if "@octocat" in line)
    assert "`` `=1+1" in line and line.endswith("fixes #1 ``") and "\x1b" not in text


def test_since_accepts_additions_and_withholding(reg):
    run = reg.run()
    cited = reg.commit()
    reg.run(2 * MS)
    reg.correct("withhold", run)
    reg.commit()
    assert reg.codes("--since", cited) == []


def test_since_catches_a_force_push_that_dropped_a_cited_record(reg, tmp_path):
    reg.run()
    reg.commit()
    dropped = reg.run(2 * MS)
    cited = reg.commit()
    reg.git("reset", "-q", "--hard", "HEAD~")
    reg.commit()
    assert reg.codes("--since", cited) == ["history-rewritten", "record-deleted"]
    assert dropped.path in reg.cli("verify", "--since", cited).out
    assert reg.clone(tmp_path / "fresh").codes("--since", cited) == ["history-rewritten"]


def test_since_catches_a_plain_deletion(reg):
    rerun = reg.rerun(reg.run(), by=new_key())
    cited = reg.commit()
    reg.remove(rerun.attestation)
    assert reg.codes("--since", cited) == ["record-deleted"]
