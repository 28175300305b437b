"""Rule 3: standing is decided once, and reaches all that depends on it."""

import pytest

from registry.rules.records.modes import COMPILED
from registry.tasks.writing.notes import correction
from tests.support.builder import MS, PROBLEM, edited, new_key
from tests.support.web import client_of, link, text_of


def outcome_of(reg, record):
    checked = reg.cli("cite", "--check", "-", "--json", stdin=record.digest.encode())
    return checked.json["citations"][0]["outcome"]


@pytest.mark.parametrize(
    "role", ["implementation", "workload", "operation", "protocol", "environment"]
)
@pytest.mark.parametrize("state", ["retracted", "withheld"])
def test_a_run_falls_with_any_of_its_parts_and_says_so_everywhere(reg, run, tmp_path, role, state):
    part = run.spec.get(f"{role}Digest") or reg.parts()[1].spec["operationSpecDigest"]
    action = {"retracted": "retract", "withheld": "withhold"}[state]
    reg.put(correction(action, part, "It was wrong.", "2026-09-01T00:00:00Z"))  # its file remains
    reg.commit()
    shown, reason = reg.show(run), f"its {role}, {part[7:19]}, was {state}"
    assert (shown["rank"], shown["unranked"], shown["rerunCommand"]) == (None, reason, None)
    assert [caution["code"] for caution in shown["cautions"]] == [f"{role}_{state}"]
    assert outcome_of(reg, run) == state
    assert reason in reg.cli("search").ok.out and reason in reg.cli("show", run.digest).ok.out
    site = client_of(reg)
    for page in (link(run), "/kinds/benchmark-run", "/search.csv"):
        assert reason in text_of(site.get(page))
    assert reg.cli("job", run.digest, "--out", tmp_path / "job").code == 1


def test_a_speed_up_goes_with_its_baseline_and_comes_back_with_it(reg):
    pair = reg.paired(reg.operator())
    reg.correct("retract", pair.baseline)
    shown = reg.show(pair.run)
    assert (shown["speedUp"], shown["signatures"][0]["speedUp"]) == (None, None)
    assert (shown["rank"], shown["cautions"][0]["code"]) == (1, "baseline_fallen")
    reg.correct("reinstate", pair.baseline)
    assert reg.show(pair.run)["speedUp"]["factor"] == 2


def test_a_speed_up_over_a_disputed_baseline_is_marked(reg):
    pair = reg.paired(new_key())
    reg.rerun(pair.baseline, by=reg.operator(), status="incorrect_numerical")
    assert reg.show(pair.run)["cautions"][0]["code"] == "baseline_disputed"


def test_a_run_with_impossible_statistics_is_no_record(reg, run):
    timing = {"primaryStatistic": "mean", "latencyNs": {"mean": 1, "minimum": 500}}
    impossible = reg.put(edited(run, timing=timing))
    reg.commit()
    assert (reg.show(run)["rank"], reg.cli("cite", impossible.digest).code) == (1, 1)
    assert outcome_of(reg, impossible) == "unknown"


@pytest.mark.parametrize("action", ["retract", "withhold"])
def test_a_superseded_run_names_its_replacement_whatever_happens_next(reg, run, action):
    better = reg.run(2 * MS)
    reg.correct("supersede", run, better)
    reg.correct(action, run)
    reg.commit()
    assert reg.show(run)["supersededBy"] == better.digest
    assert link(better) in client_of(reg).get(link(run)).text


def test_a_run_that_was_superseded_twice_names_the_current_one(reg, run):
    second, third = reg.run(2 * MS), reg.run(3 * MS)
    reg.correct("supersede", run, second)
    reg.correct("supersede", second, third)
    reg.commit()
    shown = reg.show(run)
    assert (shown["supersededBy"], shown["currentReplacement"]) == (second.digest, third.digest)
    assert third.digest in reg.cli("cite", "--check", "-", stdin=run.digest.encode()).out


def test_two_runs_cannot_come_to_supersede_each_other(reg, run):
    other = reg.run(2 * MS)
    reg.correct("supersede", run, other)
    reg.commit()
    assert reg.cli("supersede", other.digest, run.digest, "--reason", "No.").code == 1
    reg.put(
        correction("supersede", other.digest, "No.", "2026-09-01T00:00:00Z", replacement=run.digest)
    )
    assert reg.codes("--base", "HEAD") == ["invalid-correction", "review-correction"]
    assert (reg.codes(), reg.show(run)["currentReplacement"]) == ([], None)


@pytest.mark.parametrize(
    ("metric", "unit", "ranks"),
    [
        ("throughput", "tflop_s", [2, 1]),
        ("compute", "tflops", [2, 1]),
        ("bandwidth", "gb_per_s", [2, 1]),
        ("score", "s", [1, 2]),
        ("score", "points", [None, None]),
        ("throughput", "ms", [None, None]),
    ],
)
def test_a_metric_ranks_in_its_own_direction_or_not_at_all(reg, metric, unit, ranks):
    def measured(value):
        entry = {"metric": metric, "unit": unit, "statistic": "mean", "value": value}
        return reg.run(fields={"timing": None, "measurements": [entry]})

    shown = [reg.show(run) for run in (measured(100), measured(600))]
    assert [one["rank"] for one in shown] == ranks
    assert ranks[0] or f"whether more {metric} is better" in shown[0]["unranked"]


def test_a_disqualified_run_says_why_it_has_no_rank(reg, run):
    reg.rerun(run, by=reg.operator(), status="suspected_reward_hack")
    assert "suspected_reward_hack" in reg.show(run)["unranked"]


def test_withholding_an_implementation_gives_its_runs_no_rank(reg):
    run, other = reg.run(), reg.parts(f"{PROBLEM}# another\n")[0]
    mismatched = reg.run(5, fields={"implementationDigest": other.digest})
    reg.commit()
    reg.correct("withhold", other)
    assert [reg.show(one)["rank"] for one in (run, mismatched)] == [1, None]


@pytest.mark.parametrize(
    "part", ["model", "serving stack", "serving configuration", "serving workload"]
)
def test_a_serving_run_passes_as_valid_and_falls_with_its_parts(reg, part):
    served = reg.serving_run()
    reg.commit()
    assert "Status" not in reg.cli("cite", served["run"].digest).ok.out
    reg.correct("retract", served[part])
    outcome = reg.cli("cite", "--check", "-", stdin=served["run"].digest.encode())
    assert (outcome.code, f"its {part}" in outcome.out) == (1, True)


def test_a_replacement_whose_implementation_fell_is_not_recommended(reg, run):
    newer = reg.run(2 * MS, interface=COMPILED)
    reg.correct("supersede", run, newer)
    reg.correct("retract", newer.spec["implementationDigest"])
    assert reg.show(run)["currentReplacement"] is None


def test_a_job_for_a_retracted_run_says_so(reg, run, tmp_path):
    reg.correct("retract", run)
    assert "was retracted" in reg.cli("job", run.digest, "--out", tmp_path).ok.err


def test_a_retracted_baseline_is_not_built_again_for_a_job(reg, tmp_path):
    pair = reg.paired(new_key())
    unlicensed = edited(pair.parts[0], licensing={})
    for baseline in (pair.parts[0], reg.put(unlicensed)):
        reg.correct("retract", baseline)
    outcome = reg.cli("job", pair.run.digest, "--out", tmp_path)
    assert (outcome.code, "was retracted" in outcome.err) == (1, True)
