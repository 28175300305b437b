"""The pages, and the manners of the server."""

import csv
import io
import re
from hashlib import sha256
from xml.etree import ElementTree

import pytest

from registry.format.paths import hex_of
from registry.tasks.measuring.zipapp import zipapp
from tests.support.builder import edited
from tests.support.web import HOSTILE, client_of, crawl, link, links_in, pages_of, text_of

CONV3D = "/sha256/bdcab920"
SUFFIXES = ["", ".json", "/canonical.json", "/badge.svg", "/cite.bib", "/cite.json", "/cite.ris"]


@pytest.fixture(scope="module")
def site(shown):
    return client_of(shown.reg)


@pytest.fixture(scope="module")
def published(real):
    return client_of(real)


def test_the_run_page_has_every_fact_of_the_published_one(published):
    text = text_of(published.get(CONV3D, follow_redirects=True))
    facts = (
        "passed|Reported evidence|Not re-observed recently|10.0 ms ± 0.02 mean of 100|Rank 1|"
        "source-native comparison|observed 2026-03-05|max ms 11.2|torch.compile (inductor)|"
        "project PyTorch|revision unknown|sha256:a6332d18b8f17725|KernelBench baseline timings|"
        "level2/90_Conv3d_LeakyReLU_Sum_Clamp_GELU.py|Marked passed by the source|depth 16|"
        "input_1 fp32 [128, 8, 16, 64, 64]|not_asserted|latency · min 9.96 ms · n=100|122 µs|"
        "KernelBench timing scripts|cuda_events|kernelbench_baseline_timing|NVIDIA H100 (sm_90)|"
        "No artifacts published|No attestations yet|Add a reproduction or note|Show manifest|"
        "Cite this record|Published 2026-08-26 · MIT|All results for Conv3d|JSON|Report an issue|"
        "registry rerun bdcab920"
    )
    assert [fact for fact in facts.split("|") if fact not in text] == []


@pytest.mark.parametrize("suffix", [*SUFFIXES, "/cite.txt"])
def test_a_prefix_redirects_and_each_permalink_has_an_etag(published, suffix):
    moved = published.get(CONV3D + suffix)
    assert moved.status_code == 302
    assert re.fullmatch(f"{CONV3D}[0-9a-f]{{56}}{re.escape(suffix)}", moved.location)
    reply = published.get(moved.location)
    again = published.get(moved.location, headers={"If-None-Match": reply.headers["ETag"]})
    assert (reply.status_code, again.status_code, again.data) == (200, 304, b"")
    assert ("immutable" in reply.headers["Cache-Control"]) == (suffix == "/canonical.json")
    assert reply.headers["Access-Control-Allow-Origin"] == "*"


def test_the_identity_bytes_of_every_kind_hash_to_the_digest(site, shown):
    for record in (shown.run, shown.note, shown.correction, shown.samples, shown.attestation):
        data = site.get(link(record, "/canonical.json")).data
        assert link(sha256(data).hexdigest()) == link(record)


def test_the_json_is_what_show_prints(site, shown):
    assert site.get(link(shown.run, ".json")).json == shown.reg.show(shown.run)


def test_the_page_and_the_badge_show_verdicts_signers_and_evidence(site, shown):
    page = site.get(link(shown.run))
    facts = ["Verified evidence", "reproduced", "ratio 1.020", "controlled operator example-lab"]
    facts += ["differs", "community", "not comparable", "no transparency log", "rerun-v1"]
    assert all(fact in text_of(page) for fact in [*facts, "A signature proves who vouches"])
    assert "Histogram of 24 trials" in site.get(link(shown.reproduced.run)).text
    assert "1.00 ms: verified" in site.get(link(shown.run, "/badge.svg")).text


def test_a_correction_shows_on_the_page_the_json_the_badge_and_the_citation(site, shown):
    for state in ("retracted", "superseded"):
        for suffix in ("", ".json", "/badge.svg", "/cite.bib"):
            reply = site.get(link(getattr(shown, state), suffix))
            assert reply.status_code == 200 and state in reply.text.lower()
    for suffix in SUFFIXES:
        gone = site.get(link(shown.withheld, suffix))
        assert gone.status_code == 410 and "withheld" in gone.text and "5.00 ms" not in gone.text


def test_no_link_is_broken_and_users_text_stays_text_on_every_page(site, shown):
    def get(address):
        reply = site.get(address)
        if reply.mimetype in ("image/svg+xml", "application/atom+xml"):
            ElementTree.fromstring(reply.data)
        if reply.mimetype != "text/html":
            return reply.status_code, None
        assert "<script>" not in reply.text and "\x1b" not in reply.text
        assert not re.search(r'<(script|img|link rel="style)[^>]*="(https?:)?//', reply.text)
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        return reply.status_code, reply.text

    found = crawl(get)
    assert {a: status for a, status in found.items() if status != 200} == {
        link(shown.withheld): 410
    }
    pages = pages_of(site, shown)
    assert {name for name in pages if pages[name] not in found} <= {
        "search",
        "best",
        "compare",
        "missing",
    }
    assert HOSTILE[:32] in text_of(site.get(link(shown.hostile)))


def test_every_real_run_can_be_reached_by_paging(published):
    runs, address = set(), "/kinds/benchmark-run"
    while address:
        links = links_in(published.get(address).text)
        runs |= {one for one in links if one.startswith("/sha256/")}
        address = next((one for one in links if "after=" in one), None)
    assert len(runs) >= 1000


def test_an_artifact_is_only_ever_plain_text(reg):
    path = reg.artifact(b"<html><script>alert(1)</script>")
    reg.commit()
    for suffix in ("/raw.txt", "/canonical.json"):
        reply = client_of(reg).get(link(path.rpartition("/")[2], suffix))
        assert (reply.mimetype, reply.headers["X-Content-Type-Options"]) == (
            "text/plain",
            "nosniff",
        )


def test_no_csv_cell_is_a_formula(site):
    rows = list(csv.DictReader(io.StringIO(site.get("/search.csv").text)))
    assert any(row["title"].startswith("'=1+1") for row in rows)
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())


def test_the_feed_has_records_reproductions_and_corrections(site):
    feed = ElementTree.fromstring(site.get("/feed.atom").data)
    titles = " ".join(title.text for title in feed.iterfind("{*}entry/{*}title"))
    assert all(word in titles for word in ("Correction, retract", "Rerun, reproduced", "Linear"))


@pytest.mark.parametrize(
    ("query", "total"),
    [
        ("q=lenet", 4),
        ("q=lenet+eager&card=pcie", 1),
        ("q=lenet&mode=compile&family=model&dtype=fp32&evidence=reported&status=passed", 2),
        ("q=lenet&dtype=int64", 0),
        ("q=bdcab920", 1),
        ("q=https://r.example/sha256/bdcab920c032/cite.bib", 1),
        ("q=H100_Modal/torch/level3/4_LeNet5.py", 1),
        ("q=&source=kernelbench", 1000),
        *((f"q={text}", 0) for text in ('"', "'", "*", "NEAR(", "-", "%00", "zx:zy+OR+%22zz")),
        ('q="lenet"*+-', 4),
    ],
)
def test_search_finds_runs_and_takes_no_text_as_syntax(published, query, total):
    assert published.get(f"/api/search?{query}").json["total"] == total
    assert published.get(f"/search?{query}", follow_redirects=True).status_code == 200


def test_the_search_and_compare_commands_agree_with_the_site(real, published):
    found = real.cli("search", "lenet", "--json").ok.json
    assert found == published.get("/api/search?q=lenet").json
    eager, compiled = (f"H100_Modal/torch{m}/level3/4_LeNet5.py" for m in ("", "-compile-inductor"))
    assert "ranks first" in real.cli("compare", eager, compiled).ok.out
    other = eager.replace("Modal", "PCIe_LambdaLabs")
    across = real.cli("compare", eager, other, "--json").ok.json
    assert (across["winners"], across["differences"]) == (
        [],
        ["environment", "card", "timing profile"],
    )
    assert "none wins" in published.get(f"/compare?run={eager}&run={other}").text


def test_a_page_of_results_does_not_shift_when_records_are_added(reg):
    for number in range(4):
        reg.run(number + 1, title=f"Run {number}")
    reg.commit()
    site = client_of(reg)
    after = site.get("/api/search?limit=2").json["next"]
    reg.run(9, title="A first run")
    reg.commit()
    rest = site.get(f"/api/search?limit=2&after={after}").json
    assert ([run["title"] for run in rest["runs"]], rest["total"]) == (["Run 2", "Run 3"], 5)


def test_the_wanted_list_puts_noisy_runs_first_and_gives_each_its_command(published):
    first, *_, last = published.get("/api/wanted/nvidia-h100-pcie").json["runs"]
    assert "noisy" in first["reason"] and "Nobody" in last["reason"]
    assert first["command"] == f"registry rerun {hex_of(first['digest'])[:12]}"


def test_the_runner_downloads(site):
    assert site.get("/rerun_h100.pyz").data == zipapp()


def test_a_missing_page_says_what_to_try(site):
    for address in ("/sha256/" + "0" * 64, "/sha256/abc", "/kinds/none"):
        reply = site.get(address)
        assert reply.status_code == 404 and "first 8 digits" in reply.text


def test_an_empty_registry_has_no_broken_link(reg):
    site = client_of(reg)
    found = crawl(lambda address: ((r := site.get(address)).status_code, r.data.decode("latin-1")))
    assert set(found.values()) == {200}


def test_behind_a_proxy_links_and_citations_use_the_public_address(shown):
    forwarded = {"Host": "public.example", "Proto": "https", "Prefix": "/r", "For": "192.0.2.1"}
    headers = {f"X-Forwarded-{name}": value for name, value in forwarded.items()}
    site = client_of(shown.reg, proxies=1, hosts=("public.example",))
    page = site.get(link(shown.run), headers=headers).text
    assert f"https://public.example/r{link(shown.run)}" in page
    assert all(one.startswith(("/r/", "https://")) for one in links_in(page))
    assert "public.example" not in client_of(shown.reg).get(link(shown.run), headers=headers).text


def test_an_unexpected_host_is_refused(site):
    assert site.get("/", headers={"Host": "rebound.example"}).status_code == 400


def test_a_framework_may_have_any_name(reg):
    software = {"framework": {"name": "libraries", "version": "1"}}
    machine = reg.put(edited(reg.parts()[3], software=software))
    run = reg.run(fields={"environmentDigest": machine.digest})
    reg.commit()
    assert client_of(reg).get(link(run)).status_code == 200
