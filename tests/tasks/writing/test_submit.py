"""`registry submit`: with no forge, and against the double of GitHub."""

import time
from itertools import count

import pytest
from ruamel.yaml import YAML

from registry.adapters.git import forges
from registry.adapters.git.forges import Patience
from tests.support import killing
from tests.support.builder import MS, cli, git
from tests.support.forges import GitHub
from tests.support.web import HOSTILE


@pytest.fixture
def github(reg, run, tmp_path, monkeypatch):
    """It has the run, and the work tree has a new note. Waits are recorded and not sat through."""
    with GitHub(tmp_path / "github", reg) as double:
        double.waits = []
        patience = Patience(timeout=2, sleep=double.waits.append)
        monkeypatch.setattr(forges, "Patience", lambda: patience)
        monkeypatch.setenv("REGISTRY_TOKEN", double.TOKEN)
        monkeypatch.setenv("REGISTRY_FORGE", f"{double.url}/lab/registry")
        monkeypatch.setenv("REGISTRY_FORGE_KIND", "github")
        reg.note(run, f"{HOSTILE} `x` fixes #1")
        yield double
    assert double.breaches == []
    kept = (path.read_bytes() for path in (reg.path / ".git").rglob("*") if path.is_file())
    assert not any(double.TOKEN.encode() in data for data in kept)


def test_with_no_forge_it_makes_a_branch_and_touches_nothing_of_the_users(reg, run):
    reg.rerun(run)
    reg.write("draft.txt", b"Staged, and nobody's business.")
    reg.git("add", "draft.txt")

    def state():
        return reg.files(), reg.git("status", "--porcelain"), reg.git("rev-parse", "HEAD")

    before = state()
    assert "reproduced" in reg.cli("submit", "--dry-run").ok.out
    assert reg.git("branch", "--list", "submissions/*") == ""
    branch = reg.cli("submit").ok.out.strip()
    assert reg.cli("submit").ok.out.strip() == branch and state() == before
    assert "draft.txt" not in reg.git("ls-tree", branch)
    assert reg.codes("--base", "main", "--rev", branch) == []


def test_an_invalid_record_is_not_submitted(reg):
    reg.remove(reg.parts()[1].path)
    reg.run(fields={"workloadDigest": "sha256:" + "0" * 64})
    refused = reg.cli("submit")
    assert refused.code == 1 and "missing-reference" in refused.err
    assert reg.git("branch", "--list", "submissions/*") == ""


def test_independent_submissions_that_share_records_merge_with_no_conflict(reg, tmp_path):
    for mean in (MS, 2 * MS):
        clone = reg.clone(tmp_path / str(mean))
        clone.run(mean)
        branch = clone.cli("submit").ok.out.strip()
        reg.git("pull", "--no-rebase", "--no-edit", clone.path, branch)
    assert reg.cli("search", "--json").ok.json["total"] == 2 and reg.codes() == []


def test_a_pull_request_is_opened_once_and_users_text_in_it_stays_text(reg, github):
    urls = [reg.cli("submit").ok.out.strip() for _ in range(2)]
    (pull,) = github.pulls
    assert urls == [f"{github.url}/lab/registry/pull/1"] * 2
    (line,) = (line for line in pull["body"].splitlines() if "@octocat" in line)
    assert ": `` =1+1 <script>" in line and line.endswith("fixes #1 ``") and "\x1b" not in line
    message = git(github.upstream, "log", "-1", "--format=%B", pull["head"])
    assert not set("@#<\x1b") & set(message + pull["title"])


def test_without_a_push_right_it_waits_for_a_fork_and_goes_through_that(reg, github):
    github.can_push, github.fork_delay = False, 2
    assert reg.cli("submit").ok.out == reg.cli("submit").ok.out
    assert github.pulls[0]["head"].startswith("visitor:submissions/") and len(github.waits) == 2
    assert git(github.upstream, "branch", "--list", "submissions/*") == ""


@pytest.mark.parametrize(
    ("trouble", "wait"),
    [
        ((403, {"message": "secondary rate limit"}, {"retry-after": "7"}), 7),
        ((429, {}, {"retry-after": "30"}), 30),
        ((502, b"<html>"), 1),
        (lambda: time.sleep(3), 1),
    ],
)
def test_a_passing_trouble_is_waited_out(reg, github, trouble, wait):
    github.troubles = [trouble]
    assert reg.cli("submit").ok and (github.waits[0], len(github.pulls)) == (wait, 1)


@pytest.mark.parametrize(
    ("troubles", "said"),
    [
        ([(401, {"message": f"Bad credentials {GitHub.TOKEN}"})], "has expired"),
        ([(500, {})] * 4, "answered 500"),
        ([(403, {}, {"retry-after": "3600"})], "rate-limiting"),
        ([(307, {}, {"Location": "/elsewhere"})], "307"),
        ([(200, [])], "unexpected reply"),
    ],
)
def test_a_lasting_trouble_is_named_without_the_token_and_a_retry_completes(
    reg, github, troubles, said
):
    github.troubles = list(troubles)
    refused = reg.cli("submit")
    assert refused.code == 2 and said in refused.err and github.TOKEN not in refused.err
    assert reg.cli("submit").ok and len(github.pulls) == 1


def test_a_rejected_push_opens_no_pull_request(reg, github):
    hook = github.upstream / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    refused = reg.cli("submit")
    assert refused.code == 2 and "it was rejected" in refused.err and github.pulls == []


def test_the_token_never_goes_to_a_forge_that_only_the_clone_names(reg, github, monkeypatch):
    monkeypatch.delenv("REGISTRY_FORGE")
    named = f'{{"kind": "github", "url": "{github.url}/lab/registry"}}'
    reg.edit("records/registry.json", '"forge": null', f'"forge": {named}')
    refused = reg.cli("submit")
    assert refused.code == 2 and "not trusted with your token" in refused.err and not github.calls
    assert reg.cli("submit", "--forge", f"{github.url}/lab/registry").ok


def test_a_submit_killed_at_any_step_is_completed_by_the_next(reg, run, github):
    for step in count(1):
        reg.note(run, f"Killed at step {step}.")
        if killing.stopped_at(step, "-C", reg.path, "submit") is None:
            break
        assert reg.cli("submit").ok and len(github.pulls) == step
        reg.git("fsck", "--full")
    assert step > 5


def test_a_token_that_says_it_cannot_push_and_can_makes_no_fork(reg, github):
    github.says_it_can_push = False
    assert reg.cli("submit").ok
    assert not any("forks" in call for call in github.calls) and ":" not in github.pulls[0]["head"]


def stale_fork(github, rejects_unless):
    """It lacks main's last commit, and answers as GitHub does about a workflow file."""
    github.can_push, fork = False, github.folder / "visitor" / "registry.git"
    git(github.folder, "clone", "-q", "--bare", github.upstream, fork)
    git(fork, "update-ref", "refs/heads/main", "main~")
    refusal = "refusing to allow a token to update workflow x.yml without `workflow` scope"
    (hook := fork / "hooks" / "pre-receive").write_text(
        f"#!/bin/sh\n{rejects_unless} || {{ echo '{refusal}'; exit 1; }}\n"
    )
    hook.chmod(0o755)


def test_a_stale_fork_is_synced_before_the_push(reg, github):
    stale_fork(github, f"[ $(git rev-parse main) = {reg.git('rev-parse', 'main')} ]")
    assert reg.cli("submit").ok and github.pulls[0]["head"].startswith("visitor:")


def test_a_missing_workflow_scope_is_explained(reg, github):
    stale_fork(github, "false")
    refused = reg.cli("submit")
    assert (refused.code, "Sync fork" in refused.err, "`workflow` scope" in refused.err) == (
        2,
        True,
        True,
    )


def test_init_says_what_github_needs_and_a_rerun_uploads_whatever_happens(tmp_path):
    said = cli("init", tmp_path, "--github", "kernel-registry").ok.err
    assert "pull_request_target" in said and "Pages" in said
    measure = YAML(typ="safe").load(tmp_path / ".github/workflows/rerun.yml")["jobs"]["measure"]
    *_, running, uploading = measure["steps"]
    assert running["timeout-minutes"] < measure["timeout-minutes"] and "always()" in uploading["if"]
