"""What a reader is told of a dishonest author's or a stranger's records."""

import csv
import shutil

import pytest

from registry.format.kinds import Kind
from registry.format.paths import hex_of
from registry.rules.kinds.naming import named
from registry.rules.records.source_files import SourceFile
from registry.runner.contract import profiles
from tests.support.builder import H100, MS, PROBLEM, Registry, edited, new_key
from tests.support.web import client_of, link, text_of


def checked(reg, text, *options):
    return reg.cli("cite", "--check", "-", *options, stdin=text.encode())


def claim(text, record, fragment=""):
    return f"[{text}](https://r.example{link(record)}#{fragment})"


def outcome(reg, text, *options):
    return checked(reg, text, "--json", *options).json["citations"][0]["outcome"]


def test_made_up_runs_do_not_push_a_verified_one_out_of_any_list(reg):
    real = reg.paired(reg.operator())
    for number in range(1, 13):
        reg.paired(new_key(), number * 1000)
    best = reg.cli("best", "linear", "--mode=candidate", "--limit=1", "--json").ok.json
    assert best["answers"][0]["digest"] == real.run.digest
    assert best["answers"][0]["fasterClaim"]["evidence"] == "reproducible"
    assert best["leaderboards"][0]["entries"][0]["digest"] == real.run.digest
    found = reg.cli("search", "--mode=candidate", "--limit=1", "--json").ok.json
    assert found["runs"][0]["digest"] == real.run.digest


def test_a_respelled_card_can_be_disputed(reg):
    split = {"vendor": "nvidia", "architecture": "sm_90", "product": H100}
    made_up = reg.paired(new_key(), MS // 20, hardware=split)
    reg.rerun(made_up.run, by=reg.operator(), profile=profiles.PAIRED)
    assert reg.show(made_up.run)["disputed"]


def test_a_link_with_no_pin_is_not_offered_as_the_code(reg):
    run = reg.run()
    code = reg.parts()[0]
    revision = {"repository": "https://github.com/someone/else", "commit": "a" * 40}
    unpinned = reg.put(edited(code, source=None, projectRevision=revision))
    shown = reg.show(reg.put(edited(run, implementationDigest=unpinned.digest)))
    assert (shown["code"]["available"], shown["code"]["address"]) == (False, None)


def test_a_fine_line_gives_the_true_value_and_the_summary_what_it_rests_on(reg):
    study = reg.study(reg.entry("a", slow=2_345_678))
    study = reg.put(edited(study, selection={"samples": 5, "rule": "the fastest"}))
    reg.commit()
    paper = claim("2.3×", study, "geomean")
    said = checked(reg, paper).ok.out
    assert "true value is 2.34568×. Evidence: reported, unsigned, the best of up to 5" in said
    assert "unsigned runs: 1; on the best of several samples: 1; on sides timed apart: 1" in said
    assert outcome(reg, paper, "--min-evidence=reproducible") == "evidence_too_weak"
    for form in ("latex", "markdown", "macros"):
        written = reg.cli("report", study.digest, "--format", form).ok.out
        assert all(
            words in written for words in ("unsigned runs", "best of up to 5", "timed apart")
        )


@pytest.mark.parametrize(
    ("text", "fragment", "expected"),
    [
        ("1×", "geomean", "value_altered"),
        ("0.00 s", "entry/a/value", "value_altered"),
        ("0.5×", "geomean", "fine"),
        ("0.004 s", "entry/a/value", "fine"),
    ],
)
def test_a_number_is_within_5_percent_of_the_truth(reg, text, fragment, expected):
    study = reg.study(reg.entry("a", 4 * MS, 2 * MS))
    reg.commit()
    assert outcome(reg, claim(text, study, fragment)) == expected


def test_we_print_no_number_that_we_would_refuse(reg):
    slow = reg.paired(new_key(), 1000 * MS, 1_800_000)
    run = reg.run(fields={"sourceNative": {"source": "a", "metrics": {"ms": 0.11247999966144562}}})
    reg.commit()
    site = client_of(reg)
    assert "0.0018×" in reg.cli("show", slow.run.digest).ok.out
    assert "0.0018×" in text_of(site.get("/best?q=linear"))
    assert "ms 0.1125 " in text_of(site.get(link(run)))


def test_a_run_that_is_only_in_the_work_tree_is_not_fine(reg):
    run = reg.run()
    assert outcome(reg, run.digest) == "not_committed"
    reg.commit()
    assert outcome(reg, run.digest) == "fine"


@pytest.mark.parametrize("member", ["run", "baseline"])
def test_a_withheld_member_makes_a_number_withheld(reg, member):
    pair = reg.paired(new_key())
    study = reg.study({"label": "a", "run": pair.run})
    reg.commit()
    reg.correct("withhold", getattr(pair, member))
    places = [(study, "geomean"), (study, "entry/a/speedup"), (pair.run, "speedup")]
    assert {outcome(reg, claim("2.0×", *place)) for place in places} == {"withheld"}


def test_a_check_counts_only_reruns_that_the_reader_has_reason_to_trust(reg):
    author, stranger, friend = new_key(), new_key(), new_key()
    pair = reg.paired(author)
    study = reg.study({"label": "a", "run": pair.run})

    def check(*signers):
        named = (f"--signer={one.signer.key}" for one in signers)
        return reg.cli("report", study.digest, "--check", *named).code

    assert check() == 2
    reg.rerun(pair.run, by=stranger, status="incorrect_numerical")
    assert (check(), check(stranger)) == (2, 1)
    reg.paired(author, original=pair.run)
    assert check(author) == 2
    reg.paired(friend, original=pair.run)
    assert (check(), check(friend)) == (2, 0)
    reg.paired(reg.operator(), original=pair.run)
    assert check() == 0
    reg.commit()
    reg.correct("retract", study)
    assert check() == 1


def test_a_study_takes_the_baseline_and_the_author_that_it_is_given(reg, tmp_path):
    pair, other = reg.paired(reg.operator()), reg.run(100 * MS)
    digests = []
    for baseline in (other, pair.baseline):
        (tmp_path / "t.csv").write_text(
            f"label,run,baseline\na,{pair.run.digest},{baseline.digest}"
        )
        made = reg.cli("study", tmp_path / "t.csv", "--title=T", "--author=A Lab", "--json")
        digests.append(made.ok.json["digest"])
    reports = reg.cli("report", *digests, "--json").ok.json["studies"]
    said = [(one["geomean"], one["evidence"]) for one in reports]
    assert said == [(100, {"reported": 1}), (2, {"verified": 1})]
    assert "A Lab" in reg.cli("cite", digests[0]).ok.out
    reg.commit()
    site = client_of(reg)
    for address in ("/", "/kinds/study", link(pair.run)):
        assert all(
            f"T (A Lab, {hex_of(one)[:12]})" in text_of(site.get(address)) for one in digests
        )
    page = text_of(site.get(link(digests[0])))
    assert f"A Lab · {H100} · 2026-09-01" in page and "controlled operator lab: 1 run" in page
    badges = [site.get(link(one, "/badge.svg")).text for one in digests]
    assert ("reported" in badges[0], "verified" in badges[1]) == (True, True)


def test_the_flag_about_rounding_drops_no_entry(real):
    report = real.cli("report", "d7507abd", "--json").ok.json
    rounded = [one for one in report["results"] if one["flags"] in ([], ["narrower_than_rounding"])]
    assert len(report["flags"]["narrower_than_rounding"]) == 164
    assert f"over {len(rounded)} of 250" in real.cli("report", "d7507abd").ok.out


def test_a_report_never_mixes_cards_in_silence(reg):
    def on(card):
        source = f"{PROBLEM}# {card}\n"
        run, baseline = (reg.run(mean, source=source, card=card) for mean in (MS, 2 * MS))
        return {"label": card, "run": run, "baseline": baseline}

    one, other = on(H100), on("NVIDIA H200")
    mixed = reg.cli("report", reg.study(one, other).digest, "--format=latex").ok
    assert "on 2 different cards" in mixed.out and "NVIDIA H200" in mixed.err
    beside = reg.cli("report", reg.study(one).digest, reg.study(other).digest, "--format=markdown")
    assert "not all from one card" in beside.ok.out


def test_a_retraction_shows_in_every_download_and_survives_a_withholding(reg):
    study = reg.study(reg.entry("a"))
    older = reg.study(reg.entry("b"), title="Older")
    reg.commit()
    reg.correct("supersede", older, study)
    reg.correct("retract", study, reason="It was wrong.")
    reg.commit()
    site = client_of(reg)
    for name in ("report.csv", "report.md", "table.tex", "macros.tex", "report.json", "cite.bib"):
        assert "retracted" in site.get(link(study, f"/{name}")).text, name
    assert "A study retracted" in text_of(site.get("/kinds/study"))
    (row,) = csv.DictReader(site.get(link(study, "/report.csv")).text.splitlines())
    assert row["study_standing"] == "retracted"
    reg.correct("withhold", study)
    reg.commit()
    site = client_of(reg)
    assert "It was wrong." in text_of(site.get(link(study)))
    assert "by a record that was later withheld" in text_of(site.get(link(older)))


def test_an_entrys_row_has_its_reruns_and_issues_and_the_command_fits_its_device(reg):
    first = reg.rerun(reg.run(), card="cpu", first=True).run
    reg.rerun(first, card="cpu")
    reg.note(first, "Odd.", "issue")
    study = reg.study({"label": "a", "run": first})
    reg.commit()
    page = text_of(client_of(reg).get(link(study)))
    assert "↳ Rerun agrees community 1 open issue" in page and "--device cpu --sample 10" in page


def test_a_pull_request_gives_the_speed_ups_verdict(reg):
    inflated = reg.paired(new_key(), slow=20 * MS)
    reg.commit()
    reg.paired(new_key(), original=inflated.run)
    body = reg.cli("submit", "--dry-run").ok.out
    assert "**reproduced**" in body and "its speed-up: **differs**" in body


def test_an_invented_failure_weakens_a_studys_evidence(reg):
    verified = {"label": "a", "run": reg.paired(reg.operator()).run}
    study = reg.study(verified, reg.entry("b", status="incorrect_numerical"))
    reg.commit()
    assert (
        outcome(reg, claim("2×", study, "geomean"), "--min-evidence=verified")
        == "evidence_too_weak"
    )


def test_wrong_code_does_not_return_under_a_copy_of_its_operation(reg):
    wrong = reg.paired(new_key())
    reg.rerun(wrong.run, by=reg.operator(), status="incorrect_numerical")
    operation = reg.show(wrong.run)["operation"]["spec"]
    copy = reg.put(named(Kind.OPERATION, {k: v for k, v in operation.items() if k != "reference"}))
    code = reg.put(edited(wrong.implementation, operation={"specDigest": copy.digest}))
    workload = reg.put(edited(wrong.parts[1], operationSpecDigest=copy.digest))
    again = reg.put(
        edited(wrong.run, implementationDigest=code.digest, workloadDigest=workload.digest)
    )
    assert (reg.show(again)["disputed"], reg.show(again)["rank"]) == (True, None)


@pytest.mark.parametrize(("mean", "field"), [(4 * MS, "disputed"), (MS, "speedUpDisputed")])
def test_a_dispute_is_not_cleared_by_filing_the_claim_again(reg, mean, field):
    code = SourceFile("mine.py", b"# mine")
    claimed = reg.paired(new_key(), MS, 20 * MS, code=code)
    reg.paired(reg.operator(), mean, 2 * MS, code=code, original=claimed.run)
    again, honest = (
        reg.paired(new_key(), *times, code=code) for times in ((MS, 20 * MS), (mean, 2 * MS))
    )
    assert (reg.show(again.run)[field], reg.show(honest.run)[field]) == (True, False)


def test_a_second_key_does_not_shield_a_speed_up_from_an_operator(reg):
    claimed = reg.paired(new_key(), slow=50 * MS, names_baseline=False)
    reg.attest(new_key(), claimed.run, claimed.job)
    reg.paired(reg.operator(), original=claimed.run)
    (entry,) = reg.cli("best", "linear", "--json").ok.json["leaderboards"][0]["entries"]
    assert entry["speedUpDisputed"]


@pytest.mark.parametrize("card", [f"{H100} 700W", "NVIDIA H100 80G HBM3", "AMD X300MI"])
def test_a_new_name_for_a_known_card_needs_a_maintainer(reg, card):
    reg.run(card="AMD Instinct MI300X")
    reg.commit()
    reg.run(card=card)
    assert reg.codes("--base", "HEAD") == ["review-card"]


def test_a_rerun_counts_for_each_who_signed_it_and_a_repeated_failure_bears_out_nothing(reg):
    passed, failed = reg.entry("a"), reg.entry("b", status="incorrect_shape")
    study, reviewer = reg.study(passed, failed), new_key()
    check = ["report", study.digest, "--check", "--signer", reviewer.signer.key]
    reg.rerun(failed["run"], by=reviewer, status="incorrect_shape")
    assert reg.cli(*check).code == 2
    rerun = reg.rerun(passed["run"], [5 * MS] * 3, by=reviewer)
    for _ in range(8):
        reg.attest(new_key(), rerun.run, rerun.job, passed["run"].digest)
    assert reg.cli(*check).code == 1


def test_a_bundles_own_list_of_operators_bears_out_nothing(reg, tmp_path):
    pair = reg.paired(new_key())
    reg.paired(reg.operator(), original=pair.run)
    study = reg.study({"label": "a", "run": pair.run})
    reg.commit()
    assert reg.cli("export", "bundle", study.digest, "--out", tmp_path / "b.zip").ok
    shutil.unpack_archive(tmp_path / "b.zip", tmp_path / "bundle")
    codes = [
        one.cli("report", study.digest, "--check").code
        for one in (reg, Registry(tmp_path / "bundle"))
    ]
    assert codes == [0, 2]
