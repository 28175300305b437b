"""From a form or the command line to a merged pull request, on a real Gitea."""

import os
import re

import pytest
import requests

from registry.format.packet import pack
from tests.support import forges
from tests.support.builder import MS
from tests.support.forges import until
from tests.support.loopback import served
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
