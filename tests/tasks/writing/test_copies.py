"""`-C GIT-URL`: a copy that answers only from a commit that it has verified."""

import subprocess
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

import registry
from registry.format import paths
from registry.format.git_url import GitUrl
from registry.format.settings import ForgeAddress, Settings
from registry.tasks.writing import copies
from registry.web import rendering
from tests.support import killing
from tests.support.builder import MS, Registry, cli, command
from tests.support.loopback import JsonServer
from tests.support.web import client_of


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "data"


def remote(reg, *arguments, **more):
    return cli("-C", reg.path.as_uri(), *arguments, **more)


def copy_of(reg):
    return Registry(copies.folder_of(GitUrl.read(reg.path.as_uri())))


def records_of(reg):
    return {path: data for path, data in reg.files().items() if paths.in_records(path)}


def test_it_answers_as_a_clone_does_and_follows_main(reg, run):
    assert remote(reg, "show", run.digest, "--json").ok.json == reg.show(run)
    citation = remote(reg, "cite", run.digest).ok.out.encode()
    assert remote(reg, "cite", "--check", "-", stdin=citation).code == 0
    reg.correct("withhold", run)
    reg.write("elsewhere.sh", b"")
    reg.commit()
    assert "withheld" in remote(reg, "cite", "--check", "-", stdin=citation).out
    assert copy_of(reg).files() == records_of(reg)
    assert remote(reg, "verify", "--base", "main", "--json").ok.json["findings"] == []
    assert registry.show(run.digest, at=reg.path.as_uri()) == reg.show(run)


def test_a_remote_that_never_verified_gives_no_answer_and_leaves_no_copy(reg, run, data):
    reg.edit(run.path, str(MS), str(MS // 2))
    reg.commit()
    outcome = remote(reg, "search")
    assert (outcome.code, outcome.out, "digest-mismatch" in outcome.err) == (1, "", True)
    assert not list(data.rglob(".git"))


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda reg, run: reg.edit(run.path, str(MS), str(MS // 2)), "record-altered"),
        (lambda reg, run: reg.remove(run.path), "record-deleted"),
        (lambda reg, run: reg.write("records/x.sh", b""), "unexpected-path"),
        (lambda reg, run: reg.git("reset", "--hard", "HEAD~"), "history-rewritten"),
    ],
)
def test_a_bad_main_is_refused_each_time_and_the_copy_stays(reg, run, harm, code):
    assert remote(reg, "search").ok
    before = copy_of(reg).files()
    harm(reg, run)
    for _ in range(2):
        reg.commit()
        outcome = remote(reg, "show", run.digest)
        assert (outcome.code, outcome.out, code in outcome.err) == (1, "", True)
    assert copy_of(reg).files() == before
    reg.path.rename(reg.path.with_name("away"))
    assert "which did not pass" in remote(reg, "show", run.digest).ok.err


def test_a_main_that_is_no_longer_a_registry_gives_no_answer(reg, run):
    assert remote(reg, "search").ok
    reg.remove(paths.SETTINGS)
    reg.commit()
    outcome = remote(reg, "show", run.digest)
    assert (outcome.code, outcome.out) == (2, "")
    assert f"{reg.path.as_uri()} is no registry" in outcome.err


def test_a_rewrite_is_followed_once_it_is_accepted_by_its_id(reg, run):
    old = reg.git("rev-parse", "HEAD")
    assert remote(reg, "search").ok
    reg.git("reset", "--hard", "HEAD~")
    other, new = reg.run(2 * MS), reg.commit()
    assert [remote(reg, "accept-rewrite", name).code for name in (old, "main")] == [1, 1]
    assert remote(reg, "accept-rewrite", new).ok
    assert [remote(reg, "show", one.digest).code for one in (run, other)] == [1, 0]


def test_offline_it_says_how_old_the_copy_is(reg, run):
    citation = remote(reg, "cite", run.digest).ok.out.encode()
    then = datetime.now(UTC) - timedelta(days=3, hours=1)
    copy_of(reg).write(".git/registry/current-at", then.isoformat().encode())
    reg.path.rename(reg.path.with_name("away"))
    for _ in range(2):
        checked = remote(reg, "cite", "--check", "-", "--json", stdin=citation).ok
        assert "current 3 days ago" in checked.err
        assert [caution["code"] for caution in checked.json["cautions"]] == ["offline"]
    for question in (["show", run.digest], ["search"], ["best", "linear"], ["verify"]):
        answered = remote(reg, *question, "--json").ok
        assert [caution["code"] for caution in answered.json["cautions"]] == ["offline"]
        assert answered.err.count("current 3 days ago") == 1
    with pytest.warns(UserWarning, match="3 days ago"):
        registry.show(run.digest, at=reg.path.as_uri())


def test_the_next_step_names_the_same_registry(reg, run):
    noted = remote(reg, "note", run.digest, "--type=issue", "--text=Hm.").ok
    assert f"Next: `registry -C {reg.path.as_uri()} submit`." in noted.err
    for question in (["show", run.digest], ["best", "linear"]):
        assert f"registry -C {reg.path.as_uri()} rerun " in remote(reg, *question).ok.out


def test_an_edit_of_the_copy_is_undone_and_a_new_record_is_kept(reg, run):
    note = remote(reg, "note", run.digest, "--type=issue", "--text=Hm.", "--json").ok.json
    copy = copy_of(reg)
    copy.write(paths.POLICY, b"{}")
    copy.write(f"{paths.ROOTS}/mine.json", b"{}")
    copy.remove(run.path)
    assert "1 record that main does not" in remote(reg, "show", run.digest).ok.err
    assert records_of(copy).items() - records_of(reg).items() == {
        (note["path"], (copy.path / note["path"]).read_bytes())
    }
    assert run.path in copy.files()


@pytest.mark.parametrize(
    "words", [["init"], ["trust", "revoke", "lab"], ["withhold", "0" * 8, "--reason=No."]]
)
def test_a_maintainers_command_needs_a_clone(reg, words, data):
    outcome = remote(reg, *words)
    assert (outcome.code, "in a clone" in outcome.err, data.exists()) == (2, True, False)


def test_commands_at_once_all_answer_from_the_new_commit(reg):
    for mean in (MS, 2 * MS):  # the first makes the copy, and the second moves it
        run, _ = reg.run(mean), reg.commit()
        show = command("-C", reg.path.as_uri(), "show", run.digest)
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        started = [subprocess.Popen(show, **pipes) for _ in range(3)]
        assert [(one.communicate()[1], one.returncode) for one in started] == [(b"", 0)] * 3


@pytest.mark.parametrize("exists", [False, True], ids=["new", "old"])
def test_a_kill_at_any_step_is_put_right_by_the_next_command(reg, run, exists, monkeypatch, data):
    for step in count(1, 1 if exists else 4):
        monkeypatch.setenv("XDG_DATA_HOME", str(data / str(step)))
        if exists:
            assert remote(reg, "search").ok
            reg.note(run, f"Step {step}.")
            reg.commit()
        if killing.stopped_at(step, "-C", reg.path.as_uri(), "search") is None:
            break
        if exists:
            copy_of(reg).write(".git/index.lock", b"")
        assert remote(reg, "show", run.digest).ok.err == ""
        assert copy_of(reg).files() == records_of(reg)
    assert step > 5


@pytest.mark.parametrize(
    "url",
    [
        "http://me:s3cret@127.0.0.1:9/lab/registry",
        "https://s3cret@127.0.0.1:9/lab/registry",
        "https://127.0.0.1:9/lab/registry?token=s3cret",
        "ssh://me:s3cret@127.0.0.1:9/lab/registry",
        "s3cret@127.0.0.1:lab/registry",
    ],
)
def test_a_url_with_a_secret_is_refused_and_not_echoed(reg, url, data):
    for outcome in (cli("--verbose", "-C", url, "search"), reg.cli("pull", url)):
        assert (outcome.code, "s3cret" in outcome.err, data.exists()) == (2, False, False)


def test_plain_http_is_only_for_loopback():
    with pytest.raises(registry.CannotRun, match="Use https"):
        GitUrl.read("http://forge.invalid/lab/registry")


class Asking(JsonServer):
    """Asks for a password, or sends the client on to `onward`."""

    def __init__(self, onward=None):
        self.onward, self.given = onward, []

    def answer(self, method, path, headers, body):
        self.given += filter(None, [headers["Authorization"]])
        if self.onward:
            return 302, b"", {"Location": self.onward + path}
        return 401, b"", {"WWW-Authenticate": 'Basic realm="Git"'}


def test_the_token_goes_only_to_the_site_that_was_named(monkeypatch):
    monkeypatch.setenv("REGISTRY_TOKEN", "s3cret")
    with Asking() as other, Asking(other.url.replace("127.0.0.1", "localhost")) as named:
        assert cli("-C", f"{named.url}/lab/registry", "search").code == 2
        assert other.given == []
        monkeypatch.setenv("REGISTRY_FORGE", f"{named.url}/lab/registry")
        assert cli("-C", f"{other.url}/lab/registry", "search").code == 2
        assert other.given == []
        monkeypatch.delenv("REGISTRY_FORGE")
        assert "token was refused" in cli("-C", f"{other.url}/lab/registry", "search").err


@pytest.mark.parametrize("forge", [None, "https://forge.invalid/lab/registry"])
def test_a_page_gives_the_command_that_needs_no_clone(reg, forge):
    reg.write(paths.SETTINGS, Settings(forge=forge and ForgeAddress.of(forge)).stored_bytes())
    reg.commit()
    with client_of(reg).application.test_request_context():
        given = rendering.command("registry rerun abc")
    assert given == (f"registry -C {forge} rerun abc" if forge else "registry rerun abc")
