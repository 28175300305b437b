"""Questions to the whole catalog, whose answers were worked out from KernelIndex's export."""

import io
import json
from collections import defaultdict

import pytest
import zstandard

from registry.rules.records.record_history import Contender, record_setters
from tests.support import needs
from tests.support.web import client_of, link, text_of


@pytest.fixture(scope="module")
def site(catalog):
    return client_of(catalog)


@pytest.fixture(scope="module")
def export():
    tables = defaultdict(list)
    with zstandard.open(needs.catalog(), "rb") as file:
        for line in map(json.loads, io.BufferedReader(file)):
            tables[line["table"]].append(line["row"])
    return tables


def ask(site, query, route="best", **more):
    return site.get(f"/api/{route}", query_string={"q": query, **more}).json


def starts(listed):
    return [one["digest"][7:19] for one in listed]


@pytest.mark.parametrize(
    ("query", "card", "winners"),
    [
        ("gpumode-trimul", "H100", ["564060b7368a"]),
        ("trimul on h100", "", ["564060b7368a"]),
        ("gpumode-amd-fp8-mm m=1024 n=1536 k=7168", "MI300X", ["40ca765ea474"]),
        ("gpumode-nvfp4-dual-gemm", "B200", ["371d647c0cab", "5f8d08d243c9"]),
        ("gemm-n4096-k4096 m=208", "B200", ["4c0e8bf40c28"]),
        ("gemm m=128 n=4096 k=4096 b200", "", ["4a79dec77b52"]),
        ("matmul h100 float16", "", ["cefa23991408"]),
    ],
)
def test_each_group_has_its_winner(site, query, card, winners):
    assert starts(ask(site, query, card=card)["answers"]) == winners


def test_a_size_that_nobody_measured_gets_the_closest_on_each_side(site):
    found = ask(site, "rmsnorm-h4096 batch_size=1000", card="B200")
    assert (found["answers"], starts(found["nearest"])) == ([], ["222b009a9e7d", "57c712e38ccb"])
    assert [(one["side"], one["size"]) for one in found["nearest"]] == [
        ("below", 170),
        ("above", 8804),
    ]
    below = found["nearest"][0]["query"]
    assert starts(ask(site, below, card="B200")["answers"]) == ["222b009a9e7d"]


def test_several_operations_are_offered_and_an_empty_answer_says_why(site):
    found = ask(site, "gemm b200 4096")
    first = found["operations"][0]
    assert found["answers"] == [] and first["runs"] == 43 and ask(site, first["query"])["answers"]
    assert ask(site, "trimul h100", licence="permissive")["emptiedBy"] == "licence permissive"
    assert len(ask(site, "rmsnorm")["otherOperations"]) > 10
    assert sum(one["runs"] for one in ask(site, "llama")["otherOperations"]) == 575
    assert ask(site, "trimul gb200")["emptiedBy"] == "card gb200"


def test_serving_runs_win_within_a_cohort_and_a_declared_bound_is_called_that(site):
    query = "mlperf-llama2-70b-99-server h200-sxm-141gb accelerators=8 ttft_ms <= {}"
    first = ask(site, query.format(2000))["answers"][0]
    assert (first["digest"][7:19], first["ranked"]) == ("a60641e48b71", 7)
    assert first["comparisonKey"][7:19] == "fb296a28fe19"
    assert [flag["code"] for flag in first["flags"]] == ["bound_declared"]
    assert ask(site, query.format(1000))["emptiedBy"] == "ttft_ms<=1000"


def test_search_reads_the_same_queries(site):
    assert ask(site, "llama", "search")["serving"]["total"] == 575
    assert ask(site, "softmax", "search")["records"][0]["title"] == "Softmax"
    assert starts(ask(site, "trimul h100", "search", sort="value")["runs"])[0] == "564060b7368a"
    suites = ask(site, "matmul h100", "search", dtype="fp16")["runs"]
    assert any(run["workload"].startswith("suite") for run in suites)
    assert {run["card"] for run in ask(site, "gemm b200 4096", "search")["runs"]} == {"NVIDIA B200"}
    assert ask(site, "gemm b200 409", "search")["total"] == 0
    assert ask(site, "Kernel-Zhang", "search")["total"] > 0


def test_a_runners_label_is_no_card_and_its_old_address_still_works(site):
    assert not any("runner" in card["name"] for card in site.get("/api/cards").json["cards"])
    assert site.get("/cards/nvidia-b200-runner-b200").status_code == 200
    assert ask(site, "dual gemm", "search", card="NVIDIA B200 runner:NVIDIA")["total"] >= 163


def test_every_published_cohort_key_recomputes(site, export):
    ours = {run["digest"]: run["cohortKey"] for run in ask(site, "", "serving", limit=1000)["runs"]}
    assert ours == {row["runDigest"]: row["cohortKey"] for row in export["serving_runs"]}
    assert len(ours) == 722


def test_every_published_record_event_recomputes(site, export):
    cohorts, digest_of = defaultdict(list), {}
    for row in export["benchmark_runs"]:
        digest_of[row["id"]] = row["runDigest"]
        if row["status"] == "passed":
            run = Contender(row["observedAt"], row["runDigest"], row["primaryValue"])
            cohorts[row["comparisonKey"]].append(run)
    ours = {setter.digest for runs in cohorts.values() for setter in record_setters(runs)}
    assert ours == {digest_of[row["runId"]] for row in export["record_events"]}
    assert len(ours) == 2948

    run = site.get(link("564060b7368a", ".json"), follow_redirects=True).json
    group = f"/api/groups/{run['run']['spec']['workloadDigest'][7:]}/{run['comparisonKey'][7:]}"
    history = site.get(group).json["history"]
    assert (len(history), starts(history)[0]) == (13, "b1ec8ff8ffb0")
    assert round(100 * history[-1]["gain"], 2) == 5.76


def test_an_operation_lists_its_shapes_in_numeric_order(site):
    operation = ask(site, "rmsnorm-h4096")["operations"][0]["digest"]
    rows = site.get(link(operation, "/runs.csv")).text.splitlines()[1:]
    sizes = [int(row.partition("batch_size = ")[2].split()[0]) for row in rows]
    assert sizes == sorted(sizes) and sizes[-1] > 10_000
    assert "1 group" in text_of(site.get(link(operation, "?q=batch_size=170")))
