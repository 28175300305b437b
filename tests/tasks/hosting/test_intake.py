"""Submissions through the server: its refusals, its limits, and what it promises to keep."""

import html
import io
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests

from registry.runner.contract import records
from registry.tasks.hosting.intake import Limits
from tests.support import killing
from tests.support.builder import MS, edited, git, new_key
from tests.support.forges import GitHub, until
from tests.support.loopback import served
from tests.support.needs import TOP
from tests.support.web import client_of, link, text_of


def note(run, text="A remark."):
    return {"subject": run.digest, "type": "environment_note", "text": text}


def branches(reg):
    return reg.git("branch", "--list", "submissions/*").split()


def test_a_record_becomes_a_branch_and_main_stays(reg, run):
    site, main = client_of(reg), reg.git("rev-parse", "main")
    fast = edited(run, timing={"primaryStatistic": "mean", "latencyNs": {"mean": 1}})
    reply = site.post("/api/submissions", json=fast.to_json())
    assert (reply.status_code, reply.json["status"]) == (201, "needs_maintainer")
    assert branches(reg) == [reply.json["branch"]] and reg.git("rev-parse", "main") == main
    assert site.post("/api/submissions", json=run.to_json()).status_code == 200
    reg.git("merge", "-q", reply.json["branch"])
    assert site.get(link(fast, ".json")).json["rank"] == 1


def test_findings_come_beside_the_form_with_the_input_kept(reg, run):
    site, text = client_of(reg), run.stored_bytes().decode().replace(str(MS), '"</textarea>"')
    reply = site.post("/submit", data={"text": text})
    assert reply.status_code == 422 and "/spec/timing/latencyNs/mean" in text_of(reply)
    assert "apiVersion" in reply.text and reply.text.count("</textarea>") == 1
    reply = site.post(link(run, "/notes"), data=note(run, "Kept.") | {"measured": "fast"})
    assert reply.status_code == 422 and "Kept." in reply.text and branches(reg) == []


@pytest.mark.parametrize(
    ("config", "request_", "status"),
    [
        ({}, {"headers": {"Origin": "http://localhost"}}, 201),
        ({}, {"headers": {"Origin": "https://other.example"}}, 403),
        ({}, {"headers": {"Sec-Fetch-Site": "same-site"}}, 403),
        ({}, {"headers": {"Host": "rebound.example"}}, 400),
        ({}, {"headers": {"X-Forwarded-For": "192.0.2.1"}}, 403),
        ({}, {"environ_base": {"REMOTE_ADDR": "192.0.2.1"}}, 403),
        ({"submissions": True}, {"environ_base": {"REMOTE_ADDR": "192.0.2.1"}}, 201),
        ({"submissions": False}, {}, 403),
        ({"limits": Limits(body_bytes=50)}, {}, 413),
        ({"limits": Limits(records=0)}, {}, 400),
    ],
)
def test_who_may_post_and_how_much(reg, run, config, request_, status):
    site = client_of(reg, **config)
    assert site.post("/api/notes", json=note(run), **request_).status_code == status
    assert site.post(link(run, "/notes"), data=note(run), **request_).status_code == status
    assert len(branches(reg)) == (status == 201)


@pytest.mark.parametrize("limits", [Limits(requests_an_hour=2), Limits(open_for_a_client=2)])
def test_a_limit_holds_across_workers_and_leaves_other_clients_their_share(reg, run, limits):
    workers, serial = [client_of(reg, submissions=True, limits=limits) for _ in range(2)], count()

    def post(address):
        number, sender = next(serial), {"REMOTE_ADDR": address}
        body = note(run, f"Note {number}.")
        return workers[number % 2].post("/api/notes", json=body, environ_base=sender).status_code

    senders = ["2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.1"]
    assert list(map(post, senders)) == [201, 201, 429, 201]


def test_merging_a_submission_makes_room_for_another(reg, run):
    site = client_of(reg, limits=Limits(open_in_all=1))
    branch = site.post("/api/notes", json=note(run)).json["branch"]
    assert site.post("/api/notes", json=note(run, "Another.")).status_code == 429
    reg.git("merge", "-q", branch)
    assert site.post("/api/notes", json=note(run, "Another.")).status_code == 201


@pytest.mark.parametrize("different", [50, 1])
def test_fifty_posts_at_once_to_two_processes_give_a_branch_for_each_content(reg, run, different):
    with served(reg.command("serve")) as one, served(reg.command("serve")) as other:

        def post(number):
            url, body = (one, other)[number % 2], note(run, f"Note {number % different}.")
            return requests.post(f"{url}/api/notes", json=body).json()["branch"]

        with ThreadPoolExecutor(50) as pool:
            named = set(pool.map(post, range(50)))
    assert len(named) == different and named == set(branches(reg))
    reg.git("fsck", "--full")


@pytest.fixture
def github(reg, run, tmp_path, monkeypatch):
    with GitHub(tmp_path / "github", reg) as double:
        variables = {"TOKEN": double.TOKEN, "FORGE": f"{double.url}/lab/registry"}
        for name, value in (variables | {"FORGE_KIND": "github", "POLL_SECONDS": "1"}).items():
            monkeypatch.setenv(f"REGISTRY_{name}", value)
        yield double


def test_with_the_forge_down_a_submission_is_kept_and_a_later_server_delivers_it(reg, run, github):
    github.troubles = [(503, {})] * 1000
    with served(reg.command("serve")) as url:
        reply = requests.post(f"{url}/api/notes", json=note(run))
    assert (reply.status_code, reply.json()["pending"]) == (202, True)
    github.troubles = []
    with served(reg.command("serve")):
        assert until(lambda: github.pulls)[0]["head"] == reply.json()["branch"]


def test_a_server_killed_at_any_step_completes_the_retry(reg, run, github):
    client_of(reg).application.extensions["registry"].close()  # the first start writes a ref
    for step in count(1):
        body, slow = note(run, f"Killed at step {step}."), {"REGISTRY_POLL_SECONDS": "600"}
        doomed = killing.command(step, "-C", reg.path, "serve")
        with (
            served(doomed, cwd=TOP, env=os.environ | slow) as url,
            suppress(requests.ConnectionError),
        ):
            requests.post(f"{url}/api/notes", json=body)
            break
        site = client_of(reg, poll_seconds=600)
        assert site.post("/api/notes", json=body).json["url"].endswith(f"/pull/{step}")
        site.application.extensions["registry"].close()
        assert len(github.pulls) == len(branches(reg)) == step
        reg.git("fsck", "--full")
    assert step > 6


def upload(site, data, name="mine.json", **fields):
    return site.post("/submit", data={"file": (io.BytesIO(data), name), **fields})


def test_after_a_wrong_upload_the_right_file_is_taken(reg, run):
    site = client_of(reg)
    refused = upload(site, b"This is the wrong file.")
    left_in_the_box = html.unescape(
        re.search(r"(?s)<textarea[^>]*>(.*)</textarea>", refused.text)[1]
    )
    right = edited(run, observedAt="2026-04-01T00:00:00Z").stored_bytes()
    assert (refused.status_code, upload(site, right, text=left_in_the_box).status_code) == (
        422,
        201,
    )


@pytest.mark.parametrize("between", ["\n", "\n---\n"])
def test_a_yaml_manifest_after_a_json_one_is_not_dropped(reg, run, between):
    as_json = edited(run, observedAt="2026-04-01T00:00:00Z").stored_bytes().decode()
    as_yaml = "apiVersion: kernelindex.dev/v1alpha1\nkind: SoftwareProject\n"
    as_yaml += "metadata: {name: demo}\nspec: {name: Demo}\n"
    receipt = client_of(reg).post("/submit", data={"text": as_json + between + as_yaml})
    assert "2 files in all" in text_of(receipt)


def test_a_note_sent_again_names_the_digest_that_exists_and_links_back(reg, run):
    site = client_of(reg)
    first, again = (site.post("/api/notes", json=note(run)).json for _ in range(2))
    assert first["added"] == again["added"]
    receipt = site.post(link(run, "/notes"), data=note(run))
    assert first["added"][0].rpartition("/")[2][:12] in receipt.text and link(run) in receipt.text
    reg.git("merge", "-q", first["branch"])
    reg.git("branch", "-qd", first["branch"])
    assert "Already present" in site.post(link(run, "/notes"), data=note(run)).text


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (
            {"measured": "10200000"},
            "Measured time : '10200000' is not a duration. Write a number with",
        ),
        ({"link": "http://example.org"}, "An https link : Expected an https URL"),
        ({"text": " "}, "Your note :"),
    ],
)
def test_an_error_names_the_forms_field(reg, run, fields, said):
    text = text_of(client_of(reg).post(link(run, "/notes"), data=note(run) | fields))
    assert said in text and not re.search("/spec|schemas/|nanoseconds", text)


def test_an_error_names_the_file_that_was_uploaded(reg, run):
    text = text_of(upload(client_of(reg), edited(run, protocolDigest=run.digest).stored_bytes()))
    assert "mine.json (BenchmarkRun" in text and "records/" not in text


def test_work_past_the_cpu_limit_is_refused_by_that_limit(reg, run):
    site = client_of(reg, limits=Limits(cpu_seconds=0))
    for body in (run.stored_bytes(), b"- a: [" + b"1, " * 100_000 + b"]"):
        reply = site.post("/api/submissions", data=body)
        assert (reply.status_code, "limit of 0 s" in reply.json["error"]) == (413, True)


def test_a_long_yaml_list_is_refused_at_its_first_item(reg):
    reply = client_of(reg).post("/api/submissions", data=b"- 1\n" * 250_000 + b"@")
    assert "line 1: this item is not a manifest" in reply.json["error"]


def test_samples_that_many_sign_are_summed_up_once(reg, run, monkeypatch):
    signed = reg.rerun(run, first=True)
    for _ in range(20):
        reg.attest(new_key(), signed.run, signed.job)
    calls, summarise = [], records.summarise
    monkeypatch.setattr(records, "summarise", lambda trials: calls.append(1) or summarise(trials))
    assert len(reg.show(signed.run)["signatures"]) == 21 and len(calls) == 1


def test_what_was_closed_is_said_to_be_and_is_sent_anew(reg, run, github):
    site = client_of(reg, poll_seconds=600)
    first, again = (site.post("/api/notes", json=note(run)).json for _ in range(2))
    assert (first["fate"], again["fate"], again["url"]) == ("new", "sent_before", first["url"])
    github.pulls[0]["state"] = "closed"
    receipt = site.post(link(run, "/notes"), data=note(run))
    site.application.extensions["registry"].close()
    assert "Submitted anew" in receipt.text and "was closed without" in text_of(receipt)
    assert (len(github.pulls), github.breaches) == (2, [])


def test_a_corrected_title_updates_its_own_pull_request(reg, run, github):
    site, new = (
        client_of(reg, poll_seconds=600, submissions=True),
        edited(run, observedAt="2026-04-01T00:00:00Z"),
    )

    def send(title, address="192.0.2.1"):
        body, sender = edited(new, title).to_json(), {"REMOTE_ADDR": address}
        return site.post("/api/submissions", json=body, environ_base=sender).json

    first, corrected, strangers = send("Tpyo"), send("Typo"), send("Spam", "192.0.2.2")
    site.application.extensions["registry"].close()
    assert (
        (corrected["fate"], corrected["url"])
        == ("updated", first["url"])
        != ("new", strangers["url"])
    )
    assert '"Typo"' in git(github.upstream, "show", f"{first['branch']}:{new.path}")
    assert "Typo" in github.pulls[0]["body"] and github.breaches == []


def test_a_corrected_title_of_a_merged_record_goes_to_a_maintainer(reg, run):
    reply = client_of(reg).post("/api/submissions", json=edited(run, "Better").to_json())
    assert (reply.status_code, reply.json["findings"][0]["code"]) == (201, "review-metadata")


def test_a_retracted_issue_that_is_sent_again_is_said_to_be_retracted(reg, run):
    issue = reg.note(run, "It is wrong.", "issue")
    reg.commit()
    reg.correct("retract", issue, reason="It is not.")
    reg.commit()
    receipt = client_of(reg).post(
        link(run, "/notes"), data={"type": "issue", "text": "It is wrong."}
    )
    assert "was retracted: It is not." in text_of(receipt) and branches(reg) == []


def test_records_that_are_present_do_not_count_against_the_limit(reg):
    entry = reg.entry("a")
    reg.commit()
    reg.remove((study := reg.study(entry)).path)
    sent = [record.to_json() for record in (study, entry["run"], entry["baseline"])]
    receipt = client_of(reg, limits=Limits(records=1)).post(
        "/submit", data={"text": json.dumps(sent)}
    )
    assert "The study A study It has 1 entry" in text_of(receipt) and link(study) in receipt.text
