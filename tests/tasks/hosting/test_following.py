"""Which commit the server serves, and the index beneath it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from registry.adapters.git.repository import Repository
from registry.adapters.index.conditions import RUNS
from registry.adapters.index.database import Index
from registry.tasks.hosting import follow
from registry.tasks.place import Place
from registry.tasks.reading.lists import listing
from registry.tasks.reading.view import ask
from tests.support.builder import MS, PROBLEM
from tests.support.loopback import served
from tests.support.web import client_of, link


def test_it_serves_commits_and_not_the_work_tree(reg):
    site, run = client_of(reg), reg.run()
    assert site.get(link(run)).status_code == 404
    commit = reg.commit()
    assert site.get(link(run, ".json")).json["commit"] == commit


@pytest.mark.parametrize("fault", ["digest-mismatch", "record-deleted"])
def test_it_keeps_the_last_good_commit_says_why_and_moves_on_once_mended(reg, run, fault, caplog):
    site, good = client_of(reg), reg.git("rev-parse", "HEAD")
    if fault == "record-deleted":
        reg.remove(run.path)
    else:
        reg.edit(reg.run(2 * MS).path, "passed", "timeout")
    reg.commit()
    health = site.get("/healthz").json
    assert (health["status"], health["commit"]) == ("stale", good)
    assert fault in health["reason"] and fault in caplog.text
    assert site.get(link(run)).status_code == 200
    reg.git("revert", "--no-edit", "HEAD")
    assert site.get("/healthz").json["commit"] == reg.git("rev-parse", "HEAD")


def test_a_rewrite_is_refused_even_after_a_restart_until_it_is_accepted(reg, run):
    site = client_of(reg)
    reg.git("reset", "-q", "--hard", "HEAD~")
    rewritten = reg.commit()
    for server in (site, restarted := client_of(reg)):
        assert "accept-rewrite" in server.get("/healthz").json["reason"]
        assert server.get(link(run)).status_code == 200
    assert reg.cli("accept-rewrite", rewritten).ok
    for server in (site, restarted):
        assert server.get("/healthz").json == {"status": "ok", "commit": rewritten, "reason": None}
        assert server.get(link(run)).status_code == 404


def test_under_commits_and_git_gc_no_reply_fails_or_mixes_two_commits(reg, run):
    totals, done = {reg.git("rev-parse", "HEAD"): 1}, threading.Event()

    def read(url):
        replies = []
        while not done.is_set():
            reply = requests.get(f"{url}/api/search?limit=1000&n={len(replies)}")
            reply.raise_for_status()
            found = reply.json()
            replies.append((reply.headers["X-Registry-Commit"], found["total"], len(found["runs"])))
        return replies

    with served(reg.command("serve")) as url, ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read, url) for _ in range(4)]
        try:
            for number in range(2, 22):
                reg.run(number * MS)
                totals[reg.commit()] = number
                reg.git("gc", "-q", "--prune=now")
        finally:
            done.set()
        seen = {reply for reader in readers for reply in reader.result()}
        assert requests.get(f"{url}/api/search").json()["total"] == 21
    assert all(totals[commit] == total == listed for commit, total, listed in seen)
    assert len(seen) > 1


@pytest.mark.parametrize("damage", ["missing", "garbage", "cut short", "emptied"])
def test_an_index_rebuilds_itself_for_a_command_and_under_a_server(reg, run, damage):
    site, expected = client_of(reg), reg.show(run)
    for serving in (False, True):
        file = Index(Repository(reg.path), served=serving).path
        left = {"garbage": b"x" * 9000, "cut short": file.read_bytes()[:5000], "emptied": b""}
        file.unlink() if damage == "missing" else file.write_bytes(left[damage])
    assert reg.show(run) == site.get(link(run, ".json")).json == expected


def test_a_slow_catch_up_does_not_hold_up_a_request(reg, run, monkeypatch):
    site, before, may_go_on = client_of(reg), reg.git("rev-parse", "HEAD"), threading.Event()
    move_to = Index.move_to
    monkeypatch.setattr(follow, "_PATIENCE", 0)
    monkeypatch.setattr(Index, "move_to", lambda *given: (may_go_on.wait(60), move_to(*given)))
    after = reg.commit()
    assert site.get(link(run, ".json")).json["commit"] == before
    may_go_on.set()
    assert any(site.get("/healthz").json["commit"] == after for _ in range(100_000))


def test_a_page_of_runs_costs_a_few_statements_however_many_groups_it_shows(reg):
    for number in range(50):
        reg.run(source=f"{PROBLEM}# {number}")

    def statements_for_a_page(view):
        statements = []
        view.queries.db.set_trace_callback(statements.append)
        assert len(listing.runs(view, RUNS).items) == 50
        return len(statements)

    assert ask(Place.find(reg.path), statements_for_a_page) <= 8
