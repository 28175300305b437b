"""From a form or the command line to a merged pull request, on a real Gitea."""

import os
import re

import pytest
import requests

from registry.format.saved.packet import pack
from tests.support import forges, needs
from tests.support.builder import MS, PROBLEM, cli
from tests.support.forges import until
from tests.support.loopback import served
from tests.support.measuring import key_in, measure
from tests.support.web import HOSTILE, link


@pytest.fixture(scope="module")
def gitea():
    with forges.gitea() as forge:
        yield forge


def test_what_is_merged_shows_on_the_permalink_with_no_restart(gitea, reg, tmp_path, monkeypatch):
    lab, run = reg.operator(), reg.run()
    reg.commit()
    forge, visitor = gitea.host(reg, "registry"), reg.clone(tmp_path / "visitor")
    variables = {"REGISTRY_TOKEN": gitea.tokens["maintainer"], "REGISTRY_POLL_SECONDS": "1"}
    serve, log = reg.command("serve", "--forge", forge), tmp_path / "log"
    with log.open("w") as err, served(serve, env=os.environ | variables, stderr=err) as url:

        def dossier(record=run):
            return requests.get(url + link(record, ".json")).json()

        def pull_in(reply):
            assert reply.status_code == 201, reply.text
            return re.search(f"{forge}/pulls/[0-9]+", reply.text)[0]

        operator = reg.clone(tmp_path / "operator")
        before = operator.files()
        operator.rerun(run, by=lab)
        packet = pack({path: data for path, data in operator.files().items() if path not in before})
        reply = requests.post(f"{url}/submit", files={"file": ("reproduction.json", packet)})
        assert "reproduced" in reply.text and dossier()["evidence"] == "reported"
        gitea.merge(pull_in(reply))
        until(lambda: dossier()["evidence"] == "verified")

        monkeypatch.setenv("REGISTRY_TOKEN", gitea.tokens["visitor"])
        slower = visitor.run(2 * MS)
        (pull,) = {visitor.cli("submit", "--forge", forge).ok.out.strip() for _ in range(2)}
        assert gitea.api("GET", gitea.pull(pull)).json()["head"]["repo"]["fork"]
        gitea.merge(pull)
        until(lambda: dossier(slower).get("rank") == 2)

        form = {"type": "issue", "text": f"{HOSTILE} @visitor"}
        (pull,) = {pull_in(requests.post(url + link(run, "/notes"), data=form)) for _ in range(2)}
        body = gitea.api("GET", gitea.pull(pull)).json()["body"]
        rendered = gitea.api("POST", "markdown", {"Text": body, "Mode": "comment"}).text
        assert "@visitor" in rendered and "mention" not in rendered and "<script" not in rendered
        gitea.merge(pull)
        until(lambda: dossier()["notes"])

    for text in (log, reg.path / ".git/config", visitor.path / ".git/config"):
        assert not any(token in text.read_text() for token in gitea.tokens.values())


def test_with_no_clone_one_command_reruns_a_record_and_opens_the_pull_request(
    gitea, reg, tmp_path, monkeypatch
):
    needs.landlock()
    original = measure(reg, PROBLEM)["digest"]
    reg.commit()
    url, token = gitea.host(reg, "no-clone"), gitea.tokens["visitor"]
    monkeypatch.setenv("XDG_DATA_HOME", str(data := tmp_path / "data"))
    monkeypatch.setenv("REGISTRY_TOKEN", token)
    given = ["--device", "cpu", "--key", key_in(tmp_path), "--work", tmp_path / "visit"]
    said = cli("-C", url, "rerun", "--wanted", "--budget", "5m", "--submit", *given).ok.out
    pull = re.search(f"Submitted: ({url}/pulls/[0-9]+)", said)[1]
    assert gitea.api("GET", gitea.pull(pull)).json()["head"]["repo"]["fork"]
    assert "that main does not" in cli("-C", url, "show", original).ok.err

    gitea.merge(pull)
    merged = cli("-C", f"{url}.git", "show", original, "--json").ok
    assert (len(merged.json["reproductions"]), merged.err) == (1, "")
    assert not any(token.encode() in p.read_bytes() for p in data.rglob("*") if p.is_file())

    header = f"http.extraHeader=Authorization: token {gitea.tokens['maintainer']}"
    reg.commit()
    reg.git("-c", header, "push", "-q", "--force", url, "main")
    refused = cli("-C", url, "show", original)
    assert (refused.code, refused.out, "history-rewritten" in refused.err) == (1, "", True)


def test_a_private_registry_gets_the_token_only_when_it_is_the_users_forge(
    gitea, reg, run, tmp_path, monkeypatch
):
    url = gitea.host(reg, "private")
    gitea.api("PATCH", "repos/maintainer/private", {"private": True}).raise_for_status()
    monkeypatch.setenv("REGISTRY_TOKEN", gitea.tokens["maintainer"])
    assert "it needs a token" in reg.cli("pull", url).err
    assert cli("-C", url, "show", run.digest, "--json").ok.json["digest"] == run.digest
