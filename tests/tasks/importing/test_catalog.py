"""A KernelIndex catalog export."""

from collections import Counter

import pytest
import zstandard
from hypothesis import given, settings

from registry.format.kinds import Kind
from registry.format.paths import hex_of
from tests.support.builder import MS
from tests.support.mutations import damaged_json
from tests.support.upstream import catalog_rows, json_lines
from tests.support.web import client_of, link, text_of


def test_the_whole_catalog_imports_verifies_on_both_paths_and_is_served(catalog_import):
    done, reg = catalog_import
    assert (done["skipped"], done["present"]) == ([], 0)
    for options in ([], ["--reference"]):
        assert reg.codes("--rev", "HEAD", "--jobs", 2, *options) == ["operation-mismatch"] * 43

    client = client_of(reg)
    totals = client.get("/api/status").json["records"]
    assert sum(totals.values()) - totals["Publication"] - totals.get("Correction", 0) == 19_765
    for kind in totals:
        for record in client.get(f"/api/kinds/{Kind(kind).folder}?limit=5").json["records"]:
            page = client.get(link(record["digest"]))
            assert page.status_code == 200 and record["title"] in text_of(page)
    for source in client.get("/api/sources").json["sources"]:
        assert client.get(f"/sources/{source['slug']}").status_code == 200

    runs, after = [], ""
    while after is not None:
        page = client.get(f"/api/search?limit=1000&after={after}").json
        runs, after = runs + page["runs"], page["next"]
    (key, size), *_ = Counter(run["comparisonKey"] for run in runs).most_common()
    run = reg.show(next(run["digest"] for run in runs if run["comparisonKey"] == key))
    group = client.get(f"/groups/{hex_of(run['run']['spec']['workloadDigest'])}/{hex_of(key)}")
    assert (len(runs), size) == (7857, 260) and "260 runs" in text_of(group)

    (published,) = run["publications"]
    cited = f"https://kernelindex.example/runs/{published['upstreamId']}"
    assert reg.show(cited)["digest"] == run["digest"] and published["attribution"]
    assert "fine" in reg.cli("cite", "--check", "-", stdin=cited.encode()).ok.out


@pytest.fixture(scope="module")
def rows(_empty, tmp_path_factory):
    upstream = _empty.copy(tmp_path_factory.mktemp("upstream") / "registry")
    return catalog_rows(upstream, *(upstream.run(n * MS) for n in (1, 2, 3)))


def imported(reg, data, *options):
    (file := reg.path.parent / "catalog.jsonl.zst").write_bytes(data)
    return reg.cli("import", "kernelindex", file, *options)


def changed(rows, name, **fields):
    return [r | {"row": r["row"] | fields} if r["row"]["id"] == name else r for r in rows]


def test_retractions_and_supersessions_carry_over_and_a_repeat_adds_nothing(reg, rows):
    rows = changed(rows, "run-0", retractedAt="2026-08-17T00:00:00.000Z", retractionReason="Wrong.")
    data = zstandard.compress(json_lines(changed(rows, "run-2", supersedesId="run-1")))
    assert imported(reg, data).ok
    first, second, third = (reg.show(f"run-{n}") for n in range(3))
    assert (first["standing"], first["corrections"][0]["reason"]) == ("retracted", "Wrong.")
    assert (second["supersededBy"], third["rank"]) == (third["digest"], 1)
    assert imported(reg, data, "--json").ok.json["added"] == 0 and reg.codes() == []


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda rows: json_lines(changed(rows, "run-2", runDigest="sha256:0")), "line 13: this"),
        (lambda rows: zstandard.compress(json_lines(rows))[:-9], "ends in the middle"),
        (lambda rows: zstandard.compress((b" " * 999 + b"\n") * 2000), "unpacks to over 1 MiB"),
        (lambda rows: b"", "holds no manifest"),
        (lambda rows: json_lines(rows) + b"{", "line 14"),
    ],
)
def test_a_damaged_export_stores_nothing(reg, rows, damage, reason):
    before = reg.files()
    refused = imported(reg, damage(rows), "--max-size", 1)
    assert refused.code == 1 and reason in refused.err and reg.files() == before


def test_a_damaged_row_is_stored_valid_or_refused_with_nothing_stored(reg, rows):
    @given(damaged_json({str(place): row for place, row in enumerate(rows[:5])}))
    @settings(max_examples=settings().max_examples // 3)
    def check(damaged):
        before = reg.files()
        outcome = imported(reg, json_lines(damaged.values()))
        is_refused = outcome.err.startswith("error: ") or "\nerror: " in outcome.err
        assert outcome.code == int(is_refused)
        assert not is_refused or reg.files() == before

    check()
    assert reg.codes() == []
