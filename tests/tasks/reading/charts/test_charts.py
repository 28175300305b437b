"""History by commit, an operation across sizes, and the distance from a card's limit."""

import csv

import pytest

from registry.runner.contract import cards, profiles
from registry.runner.contract.rules import Rules
from registry.tasks.reading.charts import roofline
from tests.support.benches import at_a_commit, commit_at, counted
from tests.support.builder import MS, new_key
from tests.support.web import client_of, link, text_of


def series_in(reg):
    return reg.cli("history", "mylib.ops:softmax", "--json").ok.json["series"]


def rows_at(client, address):
    return list(csv.DictReader(client.get(address).text.splitlines()))


@pytest.mark.parametrize(
    ("second", "steps"),
    [
        ({"means": (3 * MS,) * 3}, [3.0]),
        ({"means": (MS // 2,) * 3}, [0.5]),
        ({"means": (MS + 90_000,) * 3}, []),
        ({"means": (MS, 3 * MS, 3 * MS)}, []),  # one attempt is as fast as before
        ({"means": (3 * MS,) * 3, "slow": 6 * MS}, []),  # the machine slowed down
        ({"means": (3 * MS,) * 3, "code": b"# 1"}, []),
    ],
)
def test_a_step_is_beyond_the_noise_of_the_code_and_of_the_machine(reg, second, steps):
    key = new_key()
    at_a_commit(reg, key, 2, **second)
    at_a_commit(reg, key, 1)
    ((size,),) = (series["sizes"] for series in series_in(reg))
    assert [one["commit"] for one in size["commits"]] == [commit_at(1), commit_at(2)]
    assert [step["ratio"] for step in size["steps"]] == steps


def test_no_line_joins_two_cards_profiles_or_signers_and_an_operators_is_first(reg):
    key, slow = new_key(), (3 * MS,) * 3
    at_a_commit(reg, key, 1)
    at_a_commit(reg, key, 2, slow, hardware=cards.hardware("NVIDIA H100 PCIe"))
    at_a_commit(
        reg, key, 3, slow, profile=profiles.variant(profiles.PAIRED, Rules(), backward=True)
    )
    at_a_commit(reg, key, 4, slow, dirty=True)
    at_a_commit(reg, reg.operator(), 5, slow)
    every = series_in(reg)
    assert [len(series["sizes"][0]["commits"]) for series in every] == [1, 1, 1, 1]
    assert every[0]["signer"] == "controlled operator lab"


def test_any_start_of_a_commit_finds_its_runs(reg):
    runs = [at_a_commit(reg, new_key(), depth) for depth in range(1, 4)]
    for digits in (7, 12, 40):
        matches = reg.cli("search", commit_at(2)[:digits], "--json").ok.json["runs"]
        assert [one["digest"] for one in matches] == [runs[1].digest]


def test_across_sizes_a_function_has_its_latest_commit_and_its_signed_speed_up(reg):
    key = new_key()
    for depth, n in ((1, 256), (1, 1024), (2, 256), (2, 1024)):
        run = at_a_commit(reg, key, depth, (depth * n * 1000,) * 3, depth * n * 3000, n=n)
    reg.commit()
    rows = rows_at(client_of(reg), link(operation_in(reg, run), "/sizes.csv"))
    mine = [
        (row["implementation"], row["size"], row["speedup"])
        for row in rows
        if row["timed_together"] == "True"
    ]
    name = f"mylib.ops:softmax at {commit_at(2)[:7]}"
    assert mine == [(name, "256", "3.0"), (name, "1024", "3.0")]


def operation_in(reg, run):
    return reg.show(run)["workload"]["spec"]["operationSpecDigest"]


def test_liger_against_hugging_face_at_every_size_is_one_page(real):
    client = client_of(real)
    operation = real.show("ed2b6fb16f14")["digest"]  # rms_norm
    rows = rows_at(client, link(operation, "/sizes.csv"))
    assert {(row["implementation"], row["baseline"]) for row in rows} == {
        ("liger", "huggingface"),
        ("huggingface", "huggingface"),
    }
    assert len(rows) == client.get(f"/api/records/{operation[7:]}/runs").json["total"]
    assert "speed-up over huggingface" in text_of(client.get(link(operation)))


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        ({"flops": 33_500_000_000, "size": 1}, (33.5, "compute", 0.5, "fp32")),
        (
            {"flops": 49_450_000_000, "size": 1, "cudnnFlops": 49_450_000_000},
            (49.45, "compute", 0.1, "tf32"),
        ),
        (
            {"flops": 989_000_000, "size": 335_000_000, "dtype": "bf16"},
            (0.989, "memory", 0.1, "half"),
        ),
        ({"flops": 0, "size": 1_675_000_000}, (None, "memory", 0.5, None)),
        ({"flops": 10**9, "size": 1, "dtype": "fp64"}, (1, None, None, "fp64")),
    ],
)
def test_a_millisecond_on_an_h100_has_its_share_of_the_limit(reg, run, count, expected):
    counted(reg, run.spec["workloadDigest"], **count)
    shown = reg.show(run)
    assert shown["work"] == {"flops": count["flops"] or None, "bytes": count["size"]}
    figures = tuple(
        shown["speedOfLight"][name] for name in ("tflops", "bound", "share", "precision")
    )
    assert figures == pytest.approx(expected)
    assert (
        reg.cli("best", "linear", "--json").ok.json["answers"][0]["speedOfLight"]
        == shown["speedOfLight"]
    )


def test_a_count_is_not_used_for_a_backward_pass_another_precision_or_beside_a_rival(reg, run):
    workload = run.spec["workloadDigest"]
    counted(reg, workload, 10**9, 1, Rules("fp16"))
    assert reg.show(run)["work"] is None
    counted(reg, workload, 10**9, 1)
    backward = reg.run(profile=profiles.variant(profiles.COLD, Rules(), backward=True))
    assert reg.show(run)["work"] and reg.show(backward)["work"] is None
    rival = counted(reg, workload, 2 * 10**9, 1)
    assert [one["code"] for one in reg.show(run)["cautions"]] == ["counts_disagree"]
    reg.commit()
    reg.correct("retract", rival)
    assert reg.show(run)["work"]["flops"] == 10**9


def test_a_strangers_count_that_would_flag_a_run_needs_a_maintainer(reg, run):
    reg.git("checkout", "-qb", "theirs")
    counted(reg, run.spec["workloadDigest"], 68 * 10**9, 1)
    reg.commit()
    shown = reg.show(run)
    assert "below_compute_floor" in [flag["code"] for flag in shown["flags"]] and shown["rank"] == 1
    assert reg.codes("--base", "main") == ["review-shift"]


@pytest.mark.parametrize(
    ("name", "flops", "size"),
    [
        (
            "H100_Modal/torch/level1/1_Square_matrix_multiplication_.py",
            137_438_953_472,
            201_326_592,
        ),
        ("bdcab920", 190_451_810_304, 2_031_933_952),
        ("H100_Modal/torch/level1/19_ReLU.py", None, 12_884_901_888),
    ],
)
def test_the_shipped_counts(real, name, flops, size):
    assert real.show(name)["work"] == {"flops": flops, "bytes": size}


def test_the_room_on_a_card_is_the_same_in_a_terminal_and_in_its_csv(real):
    problems = real.cli("room", "H100", "PCIe", "--limit", 500, "--json").ok.json["problems"]
    shares = [one["speedOfLight"]["share"] for one in problems]
    assert len(shares) >= 245 and shares == sorted(shares)
    rows = rows_at(client_of(real), "/cards/nvidia-h100-pcie/roofline.csv")
    assert [float(row["share_of_limit"]) for row in rows] == shares


@pytest.mark.parametrize(("most", "is_drawn"), [(500, True), (499, False)])
def test_the_page_of_a_card_with_many_runs_only_links_to_its_roofline(
    real, monkeypatch, most, is_drawn
):
    monkeypatch.setattr(roofline, "QUICK_RUNS", most)
    page = client_of(real).get("/cards/nvidia-h100-pcie").text
    assert ("Distance from" in page) == is_drawn
    assert '/cards/nvidia-h100-pcie/roofline"' in page


def test_only_the_problem_whose_code_changed_is_below_the_compute_floor(real):
    for study in ("d7507abd", "ad066fbc"):
        flagged = real.cli("report", study, "--json").ok.json["flags"]["below_compute_floor"]
        assert [label.rpartition("/")[2] for label in flagged] == ["97_ScaledDotProductAttention"]


def test_a_strangers_runs_alter_no_plot_of_an_operators_and_come_after_theirs(reg):
    lab = reg.operator()
    runs = [at_a_commit(reg, lab, 1, n=n) for n in (256, 1024)]
    counted(reg, runs[0].spec["workloadDigest"], 10**9, 1)
    reg.commit()
    address = link(operation_in(reg, runs[0]), "/sizes.csv")
    before = rows_at(client_of(reg), address)
    theirs = at_a_commit(reg, new_key(), 1, slow=100 * MS, n=4096)
    counted(reg, theirs.spec["workloadDigest"], 1, 1)
    reg.commit()
    assert rows_at(client_of(reg), address) == before
    problems = reg.cli("room", "H100 SXM", "--json").ok.json["problems"]
    assert [one["evidence"] for one in problems] == ["verified", "reproducible"]
