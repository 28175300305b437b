"""A study's metrics, its members' standing, and the reruns of it."""

import csv
import zipfile
from fractions import Fraction

import pytest

from registry.rules.evidence import speed_up_verdict
from registry.rules.evidence.speed_up_verdict import Observed
from registry.runner.contract import profiles
from tests.support import needs
from tests.support.builder import MS, PROBLEM, Registry, new_key


def report(reg, study):
    return reg.cli("report", study.digest, "--json").ok.json


def outcome_of(reg, text):
    (found,) = reg.cli("cite", "--check", "-", "--json", stdin=text.encode()).json["citations"]
    return found["outcome"]


def test_the_modal_study_has_the_known_figures_and_points_out_changed_code(real):
    found = real.cli("report", "d7507abd", "--json").ok.json
    assert (found["entries"], round(found["geomean"], 4)) == (250, 1.2625)
    assert [round(250 * found["fast"][p]) for p in ("1", "1.5", "2")] == [159, 67, 39]
    assert [round(group["geomean"], 4) for group in found["groups"].values()] == [
        1.1714,
        1.3639,
        1.2564,
    ]
    assert [label[:3] for label in found["flags"]["code_changed"]] == ["12_", "97_"]
    assert found["coverage"][2] == "50 of the 50 problems of level 3"


def test_failed_and_missing_entries_count_and_fast_p_is_strict(reg):
    study = reg.study(
        reg.entry("twice", group="a"),
        reg.entry("an eighth", 8 * MS, MS, group="a"),
        reg.entry("wrong", status="incorrect_numerical", group="b"),
        {"label": "missing", "workload": reg.parts()[1]},
    )
    found = report(reg, study)
    assert reg.codes() == []
    assert (found["entries"], found["correct"], found["geomean"]) == (4, 0.5, 0.5)
    assert found["fast"] == {"0": 0.5, "0.5": 0.25, "0.8": 0.25, "1": 0.25, "1.5": 0.25, "2": 0}
    assert (found["groups"]["b"]["geomean"], found["groups"]["b"]["fast"]["0"]) == (None, 0)
    assert found["notTimedTogether"] == 2


@pytest.mark.parametrize(
    ("baseline", "reason"),
    [
        ({"slow": None}, "no baseline"),
        ({"card": "NVIDIA H100 PCIe"}, "its baseline on NVIDIA H100 PCIe"),
        ({"fields": {"status": "timeout"}}, "its baseline did not pass"),
    ],
)
def test_a_passed_entry_with_no_speed_up_makes_the_speed_metrics_partial(reg, baseline, reason):
    found = report(reg, reg.study(reg.entry("good"), reg.entry("odd", **baseline)))
    assert (found["correct"], found["geomean"], found["fast"]["1"]) == (1, 2, 0.5)
    assert found["partial"].startswith("odd has") and reason in found["partial"]
    assert "partial" in reg.cli("report", found["digest"], "--format=latex").ok.out


def test_a_signed_speed_up_wins_over_the_baseline_that_the_entry_names(reg):
    pair = reg.paired(new_key())
    found = report(reg, reg.study({"label": "a", "run": pair.run, "baseline": reg.run(90 * MS)}))
    assert (found["geomean"], found["notTimedTogether"]) == (2, 0)


def test_a_study_cannot_count_one_workload_or_label_twice(reg):
    reg.study({"label": "a", "run": reg.run()}, {"label": "b", "workload": reg.parts()[1]})
    reg.study(reg.entry("a"), reg.entry("a"))
    assert reg.codes() == ["invalid-study"] * 2


def test_adding_a_study_needs_no_maintainer_and_only_adds_a_line_to_its_members(reg):
    entry = reg.entry("a")
    reg.commit()
    before, study = reg.show(entry["run"]), reg.study(entry)
    assert reg.codes("--base", "HEAD") == []
    listed = [{"digest": study.digest, "kind": "Study", "title": "A study", "standing": "current"}]
    assert reg.show(entry["run"]) == before | {"studies": listed}


@pytest.mark.parametrize(
    ("action", "member", "now"),
    [
        ("retract", "run", (0.5, 8)),
        ("withhold", "run", (0.5, 8)),
        ("retract", "baseline", (1, None)),
    ],
)
def test_a_corrected_member_spoils_the_citation_and_gives_figures_for_now(reg, action, member, now):
    entry = reg.entry("a")
    study = reg.study(entry, reg.entry("b", slow=8 * MS))
    reg.commit()
    assert outcome_of(reg, study.digest) == "fine"
    reg.correct(action, entry[member])
    found = report(reg, study)
    assert outcome_of(reg, study.digest) == found["results"][0]["standing"] != "current"
    assert found["geomean"] == (None if action == "withhold" else 4)
    assert (found["now"]["correct"], found["now"]["geomean"]) == now


@pytest.mark.parametrize("controlled", [False, True])
def test_an_inflated_baseline_has_its_time_reproduced_and_its_speed_up_differs(reg, controlled):
    pair = reg.paired(new_key(), slow=20 * MS)
    study = reg.study({"label": "a", "run": pair.run, "baseline": pair.baseline})
    reg.paired(reg.operator() if controlled else new_key(), original=pair.run)
    reg.commit()
    shown = reg.show(pair.run)
    (rerun,) = shown["reproductions"]
    assert (rerun["verdict"], rerun["speedUpVerdict"]["verdict"]) == ("reproduced", "differs")
    assert (shown["speedUpDisputed"], shown["disputed"]) == (controlled, False)
    claim = f"[20×](http://x/sha256/{pair.run.digest[7:]})"
    assert (
        outcome_of(reg, claim)
        == outcome_of(reg, study.digest)
        == ("disputed" if controlled else "fine")
    )
    checked = reg.cli("report", study.digest, "--check", "--json")
    assert (checked.code, "disagrees: a" in checked.err) == (1 if controlled else 2, True)
    assert (checked.json["now"] or {}).get("geomean") == (2 if controlled else None)


def test_the_band_accepts_218_of_the_232_repeated_speed_ups():
    with needs.data("kernelbench/repeats.csv").open() as file:
        rows = list(csv.DictReader(file))
    by_mode = {(r["problem"], r["first_commit"], r["second_commit"], r["mode"]): r for r in rows}
    verdicts = []
    for (*pair, mode), eager in by_mode.items():
        if mode == "eager" and (compiled := by_mode.get((*pair, "compile"))):
            first, second = (
                Fraction(eager[n]) / Fraction(compiled[n])
                for n in ("first_mean_ms", "second_mean_ms")
            )
            verdicts.append(
                speed_up_verdict.judge(
                    first, Observed(second, second, second), mismatch=None
                ).verdict
            )
    assert (len(verdicts), verdicts.count("reproduced")) == (232, 218)


def test_the_check_says_what_agrees_what_is_inconclusive_and_what_was_not_rerun(reg):
    lab, names = reg.operator(), ("same", "elsewhere", "half", "starved", "left")
    entries = {name: reg.entry(name) for name in names} | {
        "wrong": reg.entry("wrong", status="incorrect_shape")
    }
    study = reg.study(*entries.values())
    assert "nothing was checked" in reg.cli("report", study.digest, "--check").err
    for name, card in (("same", {}), ("elsewhere", {"card": "NVIDIA H100 PCIe"})):
        reg.rerun(entries[name]["run"], by=lab, **card)
        reg.rerun(entries[name]["baseline"], [2 * MS] * 3, by=lab, **card)
    reg.rerun(entries["half"]["run"], by=lab)
    reg.rerun(entries["starved"]["run"], by=lab, status="resource_exceeded")
    reg.rerun(entries["wrong"]["run"], by=lab, status="incorrect_shape")
    reg.commit()
    checked = reg.cli("report", study.digest, "--check", "--json").ok
    assert "2 agree, 0 disagree, 3 inconclusive, 1 not rerun" in checked.err
    agreeing = [
        one["label"] for one in checked.json["reruns"][0]["entries"] if one["agreement"] == "agrees"
    ]
    assert (agreeing, outcome_of(reg, study.digest)) == (["same", "wrong"], "fine")


def test_the_bundle_of_a_study_or_a_publication_holds_its_runs(reg, tmp_path):
    entry = reg.entry("a")
    records = (
        reg.study(entry),
        reg.publication(entry["run"], entry["baseline"], reg.run(source=PROBLEM)),
    )
    reg.commit()
    for record, runs in zip(records, (2, 3), strict=True):
        assert reg.cli("export", "bundle", record.digest, "--out", tmp_path / "b.zip").ok
        zipfile.ZipFile(tmp_path / "b.zip").extractall(folder := tmp_path / record.kind)
        verified = Registry(folder).cli("verify", "--against", reg.path, "--json").ok.json
        assert verified["records"]["BenchmarkRun"] == runs
    assert "registry rerun" in (tmp_path / "Study/README.txt").read_text()


def test_submitting_a_study_sends_its_members_and_nothing_else(reg):
    study, other = reg.study(reg.entry("a")), reg.run()
    added = reg.cli("submit", study.digest, "--json").ok.json["added"]
    assert sum("benchmark-run" in path for path in added) == 2
    assert study.path in added and other.path not in added


@pytest.mark.parametrize(("action", "published"), [("retract", 2), ("withhold", None)])
def test_another_baseline_never_takes_the_place_of_a_signed_one_that_fell(reg, action, published):
    pair = reg.paired(new_key())
    study = reg.study({"label": "a", "run": pair.run, "baseline": reg.run(50 * MS)})
    reg.commit()
    reg.correct(action, pair.baseline)
    found = report(reg, study)
    assert (found["geomean"], found["now"]["geomean"]) == (published, None)


def test_the_report_says_what_the_baselines_are_and_how_they_were_timed(reg):
    found = report(
        reg, reg.study(reg.entry("a", profile=profiles.WARM), reg.entry("b", interface="other"))
    )
    assert found["baselines"] == {"PyTorch eager": 1, "a kernel that is not the problem's own": 1}
    assert found["flags"] == {"two_timing_profiles": ["a"]}


def test_a_signer_cannot_erase_a_disagreement_with_a_later_baseline(reg):
    entry, key = reg.entry("a", slow=20 * MS, profile=None), new_key()
    reg.rerun(entry["run"], by=key)
    for month, mean in (("09", 2 * MS), ("10", 20 * MS)):
        reg.rerun(entry["baseline"], [mean] * 3, by=key, observed_at=f"2026-{month}-01T00:00:00Z")
    assert (
        reg.cli("report", reg.study(entry).digest, "--check", "--signer", key.signer.key).code == 1
    )
