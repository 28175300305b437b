"""best, source and leaderboards, on small registries."""

import asyncio
import json
import os
import re
import subprocess

import pytest
from mcp import Client, StdioServerParameters

import registry
from registry.format.kinds import Kind
from registry.format.paths import SETTINGS, Blob, hex_of, path_of, short
from registry.rules.kinds import naming
from registry.rules.records.modes import COMPILED
from tests.support.builder import MS, PROBLEM, edited, new_key
from tests.support.web import client_of, link, text_of


def test_a_filter_hides_the_winner_and_changes_no_rank(reg):
    slow, fast, fallen = reg.run(3 * MS), reg.run(2 * MS, interface=COMPILED), reg.run(MS)
    reg.commit()
    reg.correct("retract", fallen)
    (answer,) = reg.cli("best", "linear", "--card", "h100", "--json").ok.json["answers"]
    assert (answer["digest"], answer["runnerUp"]["digest"]) == (fast.digest, slow.digest)
    assert answer["rerunCommand"] == f"registry rerun {short(fast.digest)}"
    (answer,) = registry.best("linear", at=reg.path, mode="eager")["answers"]
    assert (answer["digest"], answer["rank"]) == (slow.digest, 2)
    assert "none has the trust verified" in reg.cli("best", "linear trust:verified").ok.out
    with pytest.raises(registry.BadInput, match="no filter 'colour'"):
        registry.search("linear", at=reg.path, colour="red")


@pytest.mark.parametrize("sort", ["value", "date"])
def test_sorted_pages_hold_each_run_once(reg, sort):
    runs = [
        reg.run(n * MS, fields={"observedAt": f"2026-03-0{9 - n // 2}T00:00:00.000Z"})
        for n in (5, 2, 3, 4, 7)
    ]
    found, after = [], None
    while not found or after:
        page = registry.search(at=reg.path, sort=sort, limit=2, after=after)
        found, after = found + page["runs"], page["next"]
    assert sorted(run["digest"] for run in found) == sorted(run.digest for run in runs)
    assert [run["value"]["number"] // MS // 2 for run in found] == [1, 1, 2, 2, 3]


@pytest.mark.parametrize("sort", ["title", "value", "date"])
def test_few_matches_are_in_the_order_that_many_are(catalog, sort):
    def digests(query):
        found, after = [], None
        while not found or after:
            page = registry.search(query, at=catalog.path, sort=sort, limit=400, after=after)
            found, after = found + [run["digest"] for run in page["runs"]], page["next"]
        return found

    many, few = digests("h100"), digests("h100 trimul")
    assert len(set(many)) == len(many) > 16 * len(few) > 0
    assert [digest for digest in many if digest in few] == few


def test_the_nearest_shape_differs_in_one_dimension(reg):
    small = reg.run()
    wide = reg.run(source=PROBLEM.replace("features = 16", "features = 64"))
    reg.run(source=PROBLEM.replace("rows = 8", "rows = 800").replace("= 16", "= 160"))
    for query, run, side, asks_for in [
        ("linear 9x16", small, "below", "[8,16]"),
        ("linear 2x64", wide, "above", "[8,64]"),
        ("linear rows=9 features=64", wide, "below", "rows=8"),
    ]:
        (near,) = registry.best(query, at=reg.path)["nearest"]
        assert (near["digest"], near["side"]) == (run.digest, side) and asks_for in near["query"]
    offered = registry.best("linear 8x32", at=reg.path)["operations"]
    assert sorted(
        registry.best(one["query"], at=reg.path)["nearest"][0]["digest"] for one in offered
    ) == sorted([small.digest, wide.digest])
    for query, part in [("9x17", "shape 9x17"), ("8x16x1", "shape 8x16x1"), ("k=8", "axis k=8")]:
        assert registry.best(f"linear {query}", at=reg.path)["emptiedBy"] == part


def test_nearest_passes_over_a_size_whose_runs_have_no_rank(reg):
    ranked = reg.run()
    closer = reg.put(edited(reg.parts()[1], axes={"rows": 15}))
    score = {"metric": "score", "statistic": "mean", "unit": "points", "value": 1}
    reg.put(edited(ranked, workloadDigest=closer.digest, timing=None, measurements=[score]))
    (near,) = registry.best("linear rows=16", at=reg.path)["nearest"]
    assert (near["digest"], near["size"]) == (ranked.digest, 8)


@pytest.mark.parametrize("when", ["9999-12-31T23:59:59.9999Z", f"2026-03-05T08:38:15.{'1' * 400}Z"])
def test_no_date_ends_the_paging(reg, when):
    earlier, latest = reg.run(), reg.run(2 * MS, fields={"observedAt": when})
    first = registry.search(at=reg.path, sort="date", limit=1)
    second = registry.search(at=reg.path, sort="date", limit=1, after=first["next"])
    assert [run["digest"] for run in first["runs"] + second["runs"]] == [
        latest.digest,
        earlier.digest,
    ]


def test_a_title_cannot_capture_the_query_that_was_offered_for_another(reg):
    reg.run(), reg.run(source=f"{PROBLEM}# another\n"), reg.serving_run()
    found = registry.best("h100", at=reg.path)
    for number, offered in enumerate([found["operations"][0], found["otherOperations"][0]]):
        before = registry.best(offered["query"], at=reg.path)["answers"]
        theirs = reg.run(source=f"{PROBLEM}# theirs, {number}\n")
        spec = reg.show(reg.show(theirs)["workload"]["spec"]["operationSpecDigest"])["manifest"]
        title = re.search(r"op:(\w+)", offered["query"])[1]
        reg.put(edited(naming.named(Kind.OPERATION, spec["spec"]), title))
        assert registry.best(offered["query"], at=reg.path)["answers"] == before != []


def test_a_serving_table_is_not_blamed_for_a_card_that_it_lacks(reg):
    name = short(reg.serving_run()["run"].digest)
    assert registry.best(f"op:{name}", at=reg.path)["answers"]
    assert "b200" in registry.best(f"op:{name} b200", at=reg.path)["emptiedBy"]


def test_models_that_share_a_serving_workload_are_offered_apart(reg):
    runs = {reg.serving_run(model)["run"].digest for model in ("one", "another")}
    offered = registry.best("h100", at=reg.path)["operations"]
    answers = [registry.best(one["query"], at=reg.path)["answers"] for one in offered]
    assert {only["digest"] for (only,) in answers} == runs


def test_a_leaderboard_has_claims_from_any_driver_and_no_rerun_or_fallen_run(reg):
    lab, stranger = reg.operator(), new_key()
    good, better = reg.paired(lab, MS, 2 * MS), reg.paired(stranger, 2 * MS, 6 * MS)
    reg.paired(new_key(), MS, 2 * MS, original=good.run)
    fallen, unsigned = reg.paired(stranger, MS // 9), reg.paired(stranger, MS // 7, None)
    reg.commit()
    reg.correct("retract", fallen.baseline)
    reg.commit()
    site = client_of(reg)
    (name,) = site.get("/api/leaderboards").json["leaderboards"]
    entries = site.get(f"/api{name['path']}").json["entries"]
    assert [(one["digest"], one["speedUp"], one["signers"][0]["role"]) for one in entries] == [
        (good.run.digest, 2, "controlled operator lab"),
        (better.run.digest, 3, "community"),
    ]
    assert [(v["verdict"], v["role"]) for v in entries[0]["verdicts"]] == [
        ("reproduced", "community")
    ]
    assert site.get(f"/api{name['path']}?trust=verified").json["total"] == 1
    assert "not a rank of times" in text_of(site.get(name["path"]))
    assert "Leaderboard</a>" not in site.get(link(unsigned.run)).text
    assert "3.00×" in reg.cli("best", "linear").ok.out


def board_of(reg, query=""):
    reg.commit()
    site = client_of(reg)
    names = site.get("/api/leaderboards").json["leaderboards"]
    return [one for name in names for one in site.get(f"/api{name['path']}{query}").json["entries"]]


@pytest.mark.parametrize("operators_baseline", [None, 2 * MS])
def test_a_speed_up_is_not_verified_by_a_rerun_of_its_time_alone(reg, operators_baseline):
    claimed = reg.paired(new_key(), MS, 100 * MS)
    reg.paired(reg.operator(), MS, operators_baseline, original=claimed.run)
    (entry,) = board_of(reg)
    assert (entry["evidence"], entry["speedUpEvidence"]) == ("verified", "reproducible")
    assert entry["speedUpDisputed"] == bool(operators_baseline)
    assert (
        registry.best("linear", at=reg.path, trust="verified")["leaderboards"][0]["entries"] == []
    )


def test_a_strangers_signature_neither_removes_an_entry_nor_takes_its_credit(reg):
    author = new_key()
    made = reg.paired(author, names_baseline=False)
    reg.attest(new_key(), made.run, made.job)
    reg.attest(new_key(), made.run, made.job, None, made.baseline.digest)
    (entry,) = board_of(reg)
    assert author.signer.as_named in [one["signer"] for one in entry["signers"]]


def test_code_that_an_operator_found_wrong_does_not_come_back_as_a_new_run(reg):
    made = reg.paired(new_key(), MS // 9)
    reg.rerun(made.run, status="incorrect_numerical", by=reg.operator())
    again = reg.paired(new_key(), MS // 9)
    assert board_of(reg) == registry.best("linear", at=reg.path, mode="candidate")["answers"] == []
    assert reg.show(again.run)["flags"][0]["code"] == "found_wrong"


def test_a_query_of_many_parts_is_answered_and_says_what_it_dropped(shown):
    for query in ("linear" + " fp32" * 90, " ".join(f"a{n}=1" for n in range(75))):
        assert client_of(shown.reg).get("/api/best", query_string={"q": query}).status_code == 200
    assert "ignored 128" in shown.reg.cli("search", "m=128", "m=256").ok.err


def test_source_gives_only_pinned_bytes_and_overwrites_nothing(reg, tmp_path):
    made, reported = reg.paired(new_key()), reg.run(source=f"{PROBLEM}# elsewhere\n")
    reg.remove(path_of(Blob.ARTIFACT, reg.show(reported)["code"]["pin"]))
    reg.commit()
    assert reg.cli("source", made.run.digest, "--out", tmp_path / "code").ok
    assert (tmp_path / "code/mine.py").read_text() == f"# {MS}"
    (tmp_path / "code/mine.py").write_text("my edits")
    assert "would be lost" in reg.cli("source", made.run.digest, "--out", tmp_path / "code").err
    assert subprocess.check_output(reg.command("source", made.run.digest)) == f"# {MS}".encode()

    name = reg.show(reported)["code"]["fileName"]
    (tmp_path / name).write_text(PROBLEM)
    wrong = reg.cli("source", reported.digest, "--source", tmp_path, "--json")
    assert "no file with the digest" in wrong.err
    (tmp_path / name).write_text(f"{PROBLEM}# elsewhere\n")
    found = reg.cli("source", reported.digest, "--source", tmp_path, "--json").ok.json
    assert found["files"] == {name: f"{PROBLEM}# elsewhere\n"}

    reg.correct("withhold", reg.show(made.run)["code"]["pin"])
    assert "was withheld" in reg.cli("source", made.run.digest).err
    assert registry.search(at=reg.path, code=True, mode="candidate")["total"] == 0


def test_wanted_counts_only_what_can_be_rerun(reg):
    reg.run(card="NVIDIA A100", interface="its_own")
    hidden = reg.run(source=f"{PROBLEM}# hidden\n")
    reg.run()
    reg.commit()
    reg.correct("withhold", reg.show(hidden)["code"]["pin"])
    reg.commit()
    text = text_of(client_of(reg).get("/wanted"))
    assert "HBM3 1 run 1 card" in text


def test_an_operations_page_puts_reruns_under_their_original_and_tells_rows_apart(shown):
    site = client_of(shown.reg)
    operation = shown.reg.show(shown.run)["workload"]["spec"]["operationSpecDigest"]
    text = text_of(site.get(link(operation)))
    assert text.count("↳ Rerun") == 4 and "Some CPU" not in text
    rows = re.findall(r"(?s)<tr>.*?</td>", site.get("/search?q=linear+eager").text)
    texts = [re.sub(r"<[^>]*>|\s", "", row) for row in rows]
    assert len(texts) == len(set(texts)) == 7
    page = text_of(site.get(link(shown.run)))
    assert page.index("1 open issue") < page.index("Verified evidence")
    assert "Replications and notes (4)" in page


@pytest.mark.parametrize("copied", ["{a}{b}.", "{a}{b}),", "{a} {b}", "{a}-%0A{b}", "{a}%C2%AD{b}"])
def test_a_permalink_survives_being_copied_from_a_paper(shown, copied):
    digest = hex_of(shown.run.digest)
    reply = client_of(shown.reg).get("/sha256/" + copied.format(a=digest[:30], b=digest[30:]))
    assert (reply.status_code, reply.location) == (302, link(shown.run))


def test_pages_give_commands_that_need_no_clone(reg):
    run, forge = reg.run(), "https://forge.example/lab/registry"
    settings = json.loads((reg.path / SETTINGS).read_text())
    reg.write(SETTINGS, json.dumps(settings | {"forge": {"kind": "gitea", "url": forge}}).encode())
    reg.commit()
    site = client_of(reg)
    for address in ("/", link(run), "/best?q=linear", "/wanted/nvidia-h100-80gb-hbm3", "/llms.txt"):
        assert f"registry -C {forge} " in site.get(address).text, address


def test_an_agent_gets_what_the_command_line_prints(shown):
    run, other, study = (short(one.digest) for one in (shown.run, shown.hostile, shown.study))
    code = short(shown.paired.run.digest)
    calls = {
        "search": ({"query": "linear", "sort": "value"}, ["linear", "--sort=value"]),
        "best": ({"query": "linear", "filters": {"card": "h100"}}, ["linear", "--card=h100"]),
        "show": ({"digest": run}, [run]),
        "source": ({"digest": code}, [code]),
        "compare": ({"digests": [run, other]}, [run, other]),
        "report": ({"digest": study}, [study]),
        "cite": ({"digest": run, "format": "csl-json"}, [run]),
    }
    program, *arguments = map(str, shown.reg.command("mcp"))

    async def converse():
        server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            answers = {name: await client.call_tool(name, calls[name][0]) for name in calls}
            return tools, answers, await client.call_tool("show", {"digest": "0" * 12})

    tools, answers, missing = asyncio.run(converse())
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
        calls, True
    )
    for name, (_, typed) in calls.items():
        printed = shown.reg.cli(name, *typed, "--json").ok.json
        assert json.loads(answers[name].content[0].text) == printed, name
    assert missing.is_error and "No record here is named" in missing.content[0].text
    assert registry.report(study, at=shown.reg.path) == json.loads(
        answers["report"].content[0].text
    )
