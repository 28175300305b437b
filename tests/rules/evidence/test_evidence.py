"""Verdicts, evidence levels, ranks, flags and corrections."""

import csv
import json
from collections import Counter
from datetime import date
from fractions import Fraction
from statistics import pvariance

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.format import manifest
from registry.format.kinds import Kind
from registry.format.paths import digest_at
from registry.rules.evidence import flags
from registry.rules.evidence.verdict import within_band
from registry.rules.kinds import naming
from registry.rules.records.ranking import Entrant, dense_ranks
from registry.rules.records.samples import Samples
from registry.rules.records.values import Value
from registry.runner.contract import cards, profiles, statistics
from registry.runner.contract.rules import DEFAULT_RULES
from registry.tasks.place import Place
from registry.tasks.reading.record import signatures
from registry.tasks.reading.view import ask
from tests.support import needs
from tests.support.builder import H100, MS, PROBLEM, new_key
from tests.support.sigstore_standin import IDENTITY, ISSUER


def at(*ratios):
    return {"means": [round(ratio * MS) for ratio in (ratios * 3 if len(ratios) == 1 else ratios)]}


NOISY = {"std": MS // 5}
VERDICTS = {
    "an H200": ({}, {"card": "NVIDIA H200"}, "not_comparable"),
    "another form factor": ({}, {"card": "NVIDIA H100 PCIe"}, "not_comparable"),
    "a MIG slice": ({}, {"card": f"{H100} MIG 1g.10gb"}, "not_comparable"),
    "a CPU": ({}, {"card": "cpu", "profile": profiles.HOST}, "not_comparable"),
    "another profile": ({}, {"profile": profiles.WARM}, "not_comparable"),
    "another precision": (
        {},
        {"conditions": {"tf32": {"matmul": True, "cudnn": True}}},
        "not_comparable",
    ),
    "an unknown profile": ({"profile": None}, {}, "not_comparable"),
    "out of memory on a smaller card": (
        {},
        {"card": "NVIDIA A10", "status": "resource_exceeded"},
        "not_comparable",
    ),
    "a crash": ({}, {"status": "runtime_error"}, "failed"),
    "out of memory": ({}, {"status": "resource_exceeded"}, "failed"),
    "two attempts": ({}, at(1, 1), "inconclusive"),
    "attempts 6% apart": ({}, at(0.97, 1, 1.03), "inconclusive"),
    "a shared card": ({}, {"conditions": {"otherProcesses": 1}}, "inconclusive"),
    "thermal slowdown": (
        {},
        {"conditions": {"throttleReasons": ["sw_thermal_slowdown"]}},
        "inconclusive",
    ),
    "the usual power cap": (
        {},
        {"conditions": {"throttleReasons": ["sw_power_cap"]}},
        "reproduced",
    ),
    "exactly 5% slower": ({}, at(1.05), "reproduced"),
    "exactly 5% faster": ({}, at(0.95), "reproduced"),
    "20% off a noisy original": (NOISY, at(1.2), "inconclusive"),
    "25% off a noisy original": (NOISY, at(1.25), "differs"),
    "just over 5% slower": ({}, at(1.050001), "differs"),
    "twice as fast": ({}, at(0.5), "differs"),
}


@pytest.mark.parametrize(("original", "rerun", "verdict"), VERDICTS.values(), ids=VERDICTS)
def test_the_verdict_table(reg, original, rerun, verdict):
    run = reg.run(**original)
    reg.rerun(run, **rerun)
    (found,) = reg.show(run)["reproductions"]
    assert (found["verdict"], found["policy"], found["controlled"]) == (verdict, "rerun-v1", False)
    if verdict in ("reproduced", "differs"):
        assert found["ratio"] == rerun.get("means", [MS])[0] / MS
    assert (
        found["softwareDifferences"] == ["driver 580.1 (original: not recorded)"] or "card" in rerun
    )


def test_the_five_percent_rule_on_kernelbenchs_own_repeats():
    accepted, pairs = Counter(), Counter()
    with needs.data("kernelbench/repeats.csv").open() as file:
        for row in csv.DictReader(file):
            whole_model = row["problem"].startswith("level3")
            first, second = (Fraction(row[name]) for name in row if "mean" in name)
            pairs[whole_model] += 1
            accepted[whole_model] += within_band(first, second)
    assert (accepted[False], pairs[False], accepted[True], pairs[True]) == (561, 564, 128, 150)


def level(reg, run):
    return reg.show(run)["evidence"]


def test_the_evidence_ladder(reg):
    run = reg.run()
    assert level(reg, run) == "reported"
    assert level(reg, reg.rerun(run, first=True).run) == "reproducible"
    assert level(reg, reg.rerun(run, first=True, by=reg.operator("a")).run) == "verified"
    reg.rerun(run, by=reg.operator("a"))
    assert level(reg, run) == "verified"
    reg.rerun(run, by=reg.operator("a"))
    assert level(reg, run) == "verified", "one operator with two keys is one operator"
    reg.rerun(run, by=reg.operator("b"))
    assert level(reg, run) == "replicated"


def test_ten_community_reproductions_leave_a_run_reported(reg):
    run = reg.run()
    for _ in range(10):
        reg.rerun(run)
    shown = reg.show(run)
    assert (shown["evidence"], len(shown["reproductions"]), shown["observedRecently"]) == (
        "reported",
        10,
        False,
    )


def test_one_set_of_samples_counts_once_and_as_the_controlled_signature(reg):
    run = reg.run()
    rerun = reg.rerun(run)
    for name in ("a", "b"):
        reg.attest(reg.operator(name), rerun.run, rerun.job, run.digest)
    shown = reg.show(run)
    assert (shown["evidence"], [found["controlled"] for found in shown["reproductions"]]) == (
        "verified",
        [True],
    )


def test_a_retired_signer_still_counts_and_a_revoked_one_does_not(reg):
    run = reg.run()
    reg.rerun(run, by=reg.operator("lab"))
    reg.commit()
    assert reg.cli("trust", "retire", "lab").ok and level(reg, run) == "verified"
    assert reg.cli("trust", "revoke", "lab").ok and level(reg, run) == "reported"
    assert "revoked" in reg.cli("trust", "retire", "lab").out, "retiring must not undo a revocation"
    assert reg.codes() == []


@pytest.mark.parametrize(
    ("token", "controlled"),
    [
        ({"repository": "https://example.org/lab/registry"}, True),
        ({"repository": "https://example.org/stranger/fork"}, False),
        ({}, False),
        (
            {
                "repository": "https://example.org/lab/registry",
                "issuer": "https://other.example.org",
            },
            False,
        ),
    ],
)
def test_an_identity_counts_only_with_its_issuer_and_claims(reg, sigstore, token, controlled):
    reg.trust_root(sigstore)
    claim = "--source-repository", "https://example.org/lab/registry"
    assert reg.cli("trust", "add", "lab", "--identity", IDENTITY, "--issuer", ISSUER, *claim).ok
    run = reg.run()
    reg.rerun(run, by=sigstore.signer(**token))
    shown = reg.show(run)
    assert shown["reproductions"][0]["controlled"] is controlled
    assert shown["evidence"] == ("verified" if controlled else "reported")


@pytest.mark.parametrize(
    ("rerun", "disputed", "rank"),
    [
        (at(2), True, 1),
        ({"status": "incorrect_numerical", "card": "NVIDIA H200"}, True, None),
        ({"status": "suspected_reward_hack", "card": "cpu"}, True, None),
        ({"status": "resource_exceeded"}, False, 1),
    ],
)
def test_only_a_controlled_rerun_disputes_a_run_or_takes_its_rank(reg, rerun, disputed, rank):
    run = reg.run()
    reg.rerun(run, **rerun)
    assert (reg.show(run)["disputed"], reg.show(run)["rank"]) == (False, 1)
    reg.rerun(run, by=reg.operator(), **rerun)
    assert (reg.show(run)["disputed"], reg.show(run)["rank"]) == (disputed, rank)


def test_a_run_is_fresh_for_180_days_from_its_newest_controlled_reproduction(reg):
    run = reg.run()
    reg.rerun(run, by=reg.operator(), observed_at="2027-01-01T00:00:00Z")
    evidence = ask(Place.find(reg.path), lambda view: signatures.evidence(view, run))
    assert (evidence.fresh_on(date(2027, 6, 29)), evidence.fresh_on(date(2027, 6, 30))) == (
        True,
        False,
    )


def test_corrections_move_ranks_and_reinstating_moves_them_back(reg):
    first, second = reg.run(MS), reg.run(2 * MS)
    reg.commit()
    for action, records, state in [
        ("retract", [first], "retracted"),
        ("supersede", [first, second], "superseded"),
        ("withhold", [first], "withheld"),
    ]:
        assert reg.correct(action, *records) == reg.correct(action, *records), (
            "it is safe to repeat"
        )
        assert (reg.show(first)["standing"], reg.show(second)["rank"]) == (state, 1)
        assert (reg.path / first.path).exists() == (action != "withhold")
        assert reg.codes("--rev", reg.commit()) == []
        reg.correct("reinstate", first)
        assert (reg.show(first)["rank"], reg.show(second)["rank"]) == (1, 2)
        assert reg.codes("--rev", reg.commit()) == []


@pytest.mark.parametrize(
    "part", ["run", "samples", "attestation", "original", "workload", "environment"]
)
def test_withholding_any_part_of_a_reproduction_leaves_the_registry_valid(reg, part):
    run = reg.run()
    rerun = reg.rerun(run, by=reg.operator())
    reg.commit()
    parts = {
        "run": rerun.run,
        "original": run,
        **{n: digest_at(getattr(rerun, n)) for n in ("samples", "attestation")},
    }
    reg.correct("withhold", parts.get(part) or run.spec[f"{part}Digest"])
    assert reg.codes() == []
    assert reg.show(run).get("evidence") == {"original": None, "workload": "verified"}.get(
        part, "reported"
    )


def test_a_withheld_record_cannot_be_added_again(reg):
    run = reg.run()
    reg.commit()
    reg.correct("withhold", run)
    outcome = reg.cli("add", "-", stdin=run.stored_bytes())
    assert (outcome.code, "withheld" in outcome.err) == (1, True)


@pytest.mark.parametrize(
    ("entrants", "native", "ranks"),
    [
        ([(1, None), (1, None), (3, None)], False, [1, 1, 2]),
        ([(10, (8, 12)), (13, (11, 15)), (16, (14, 18))], False, [1, 1, 2]),
        ([(10, (8, 12)), (13, (11, 15)), (16, (14, 18))], True, [1, 2, 3]),
    ],
)
def test_ranks_are_dense_and_a_tie_needs_every_interval(entrants, native, ranks):
    found = dense_ranks(
        Entrant(str(n), value, interval, native) for n, (value, interval) in enumerate(entrants)
    )
    assert list(found.values()) == ranks


@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=30))
def test_statistics_are_within_half_a_nanosecond_of_the_exact_ones(samples):
    summary, variance = statistics.summarise(samples), pvariance(map(Fraction, samples))
    half = Fraction(1, 2)
    assert max(summary.std - half, 0) ** 2 <= variance <= (summary.std + half) ** 2
    assert summary.latency_ns["mean"] == round(Fraction(sum(samples), len(samples)))
    assert summary.latency_ns["median"] == sorted(samples)[(len(samples) - 1) // 2]


def test_statistics_round_half_to_even_and_take_the_faster_middle_attempt():
    assert [statistics.summarise(pair).latency_ns["mean"] for pair in ([2, 3], [3, 4])] == [2, 4]
    assert statistics.summarise([0, 0, 0, 1000]).latency_ns["confidence95"] == [0, 674]
    assert statistics.median_attempt([[40], [10], [30], [20]], "mean") == 3


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            Value(10_000_000, "ns", "latency", "mean", 100, (9_976_088, 10_023_912)),
            "10.0 ms ± 0.02, mean of 100",
        ),
        (Value(14_150, "ns", "latency", "median"), "14.15 µs, median"),
        (
            Value(8840.42, "tokens_s", "throughput", "reported"),
            "8840 tokens/s, throughput reported",
        ),
        (Value(900054.3, "tokens_s", "rate", "mean"), "900054 tokens/s, rate mean"),
    ],
)
def test_how_a_value_is_written_never_changes(value, text):
    assert str(value) == text


def test_the_protocol_of_a_timing_profile_never_changes():
    found = {
        name: naming.named(Kind.PROTOCOL, profiles.protocol_spec(p)).digest[7:19]
        for name, p in profiles.PROFILES.items()
        if p.rules == DEFAULT_RULES
    }
    assert found == {
        "kernelbench_warm_l2_v1": "86269fc24177",
        "kernelbench_cold_l2_v1": "ef7b59afd0a0",
        "paired_cold_l2_v1": "efe7db02c15b",
        "host_clock_v1": "243c095fc2d9",
        "paired_host_clock_v1": "eaaacec5aa5c",
        "backward_cold_l2_v1": "9f217b1fc8a7",
        "paired_backward_cold_l2_v1": "742dd4cc22e2",
        "backward_host_clock_v1": "3f0ab1697192",
        "paired_backward_host_clock_v1": "a0c1912e5163",
    }


def test_of_the_baselines_29_are_noisy_and_477_are_narrower_than_their_rounding():
    runs = [
        manifest.read(p.read_bytes()).spec
        for p in (needs.TOP / "records/benchmark-run").rglob("*.json")
    ]
    baselines = [run for run in runs if run.get("sourceNative", {}).get("source") == "kernelbench"]
    found = Counter(flag.code for run in baselines for flag in flags.flags(run, {}, {}, None))
    assert (len(baselines), found) == (1000, {"noisy": 29, "narrower_than_rounding": 477})


def flags_of(trials, card=H100, shape=(8,)):
    run = json.loads(
        json.dumps(
            {
                "timing": {
                    "primaryStatistic": "mean",
                    "latencyNs": (s := statistics.summarise(trials)).latency_ns,
                }
            }
        )
    )
    run["measurements"] = [{"metric": "latency", "statistic": "std", "unit": "ns", "value": s.std}]
    workload = {"tensors": {"x": {"shape": shape, "dtype": "fp32"}}}
    found = flags.flags(
        run, workload, {"hardware": cards.hardware(card)}, Samples("", "", [trials], [{}])
    )
    return [flag.code for flag in found]


def test_a_few_outliers_flag_a_run_as_noisy_and_leave_its_median_alone():
    trials = [10_000] * 49 + [500_000] * 2 + [10_000] * 49
    latency = statistics.summarise(trials).latency_ns
    assert (flags_of(trials), latency["median"], latency["mad"]) == (["noisy"], 10_000, 0)


def test_a_short_warm_up_shows_as_drift():
    assert flags_of([120_000] * 20 + [100_000] * 80) == ["drift"]
    assert flags_of([100_000, 101_000] * 50) == []


def test_a_time_below_the_memory_floor_is_flagged_only_where_that_is_known():
    gibibyte = (1 << 28,)
    assert flags_of([1000] * 30, shape=gibibyte) == ["below_memory_floor"]
    assert flags_of([400_000] * 30, shape=gibibyte) == []
    assert flags_of([1000] * 30, shape=gibibyte, card="NVIDIA X9") == []
    assert flags_of([1] * 30, shape=(1 << 20,)) == [], "these inputs fit in the cache"


def test_show_gives_the_signer_the_ratio_and_the_command_and_spells_out_controls(reg):
    run = reg.run(source=PROBLEM, title="A\x1b[2J\nrank 1")
    reg.rerun(run, by=new_key(), **at(1.02))
    reg.note(run, "One\r\x07two")
    shown = reg.cli("show", run.digest).ok
    for expected in (
        "reproduced, ratio 1.020",
        "no transparency log",
        "community",
        "registry rerun",
        "vouches",
    ):
        assert expected in shown.out
    assert "not committed yet" in shown.err
    assert all(line.isprintable() for line in shown.out.split("\n"))


def test_a_rerun_is_compared_only_with_a_latency_of_the_same_statistic(reg):
    compile_time = {"metric": "compile_time", "statistic": "max", "unit": "ns", "value": MS}
    untimed = reg.run(fields={"timing": None, "measurements": [compile_time]})
    median = reg.run(fields={"timing": {"primaryStatistic": "mean", "latencyNs": {"median": 1000}}})
    reg.rerun(untimed)
    reg.rerun(median, [1500] * 3)  # its trials are 1000 and 2000, so its median is 1000
    found = [reg.show(run)["reproductions"][0]["verdict"] for run in (untimed, median)]
    assert found == ["not_comparable", "reproduced"]
