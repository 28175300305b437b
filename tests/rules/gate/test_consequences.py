"""Rule 2: exit 0 means that nothing known about an existing record changed."""

import json

import pytest

from registry.format.kinds import Kind
from registry.format.paths import digest_at
from registry.format.replies import to_json
from registry.rules.gate.consequences import could_pass_for
from registry.rules.kinds import naming
from registry.rules.kinds.naming import named
from tests.support.builder import MS, PROBLEM, edited, new_key


def judged(reg):
    report = reg.cli("verify", "--base", "HEAD", "--json").json
    return reg.codes("--base", "HEAD"), {shift["what"] for shift in report["shifts"]}


@pytest.mark.parametrize("slow", [2 * MS, None], ids=["it had a speed-up", "it had none"])
def test_a_baseline_of_one_trial_gives_no_speed_up(reg, slow):
    pair = reg.paired(new_key(), slow=slow)
    reg.commit()
    before = reg.show(pair.run)["speedUp"]
    forged = reg.measured(pair.parts, [[200 * MS]] * 3, pair.job)
    for _ in range(4):  # so that one of them sorts before the honest signature
        reg.attest(new_key(), pair.run, pair.job, baseline=forged.digest)
    shown = reg.show(pair.run)
    assert shown["speedUp"] == before and reg.codes() == []
    assert [s["speedUp"] for s in shown["signatures"] if s["baseline"] == forged.digest] == [
        None
    ] * 4


def test_a_strangers_speed_up_is_shown_as_theirs_and_not_as_the_runs(reg):
    pair, stranger = reg.paired(new_key(), slow=None), new_key()
    reg.commit()
    invented = reg.measured(pair.parts, [[200 * MS] * 100] * 3, pair.job)
    reg.attest(stranger, pair.run, pair.job, baseline=invented.digest)
    shown = reg.show(pair.run)
    (claim,) = filter(None, (signature["speedUp"] for signature in shown["signatures"]))
    assert (shown["speedUp"], claim["factor"], claim["signer"]) == (
        None,
        200,
        stranger.signer.as_named,
    )
    assert judged(reg) == ([], set())


def test_taking_away_a_speed_up_needs_a_maintainer(reg):
    pair = reg.paired(new_key(), names_baseline=False)
    reg.commit()
    assert reg.show(pair.run)["speedUp"]["factor"] == 2
    reg.attest(new_key(), pair.run, pair.job)
    assert judged(reg) == (["review-shift"], {"speedUp", "speedUpEvidence"})


@pytest.mark.parametrize("controlled", [True, False])
def test_a_stranger_cannot_make_a_first_measurement_a_rerun_unseen(reg, run, controlled):
    first = reg.rerun(run, by=reg.operator() if controlled else new_key(), first=True)
    reg.commit()
    reg.attest(new_key(), first.run, first.job, original=reg.run(9 * MS).digest)
    assert bool(reg.show(first.run)["rerunOf"]) != controlled
    assert judged(reg) == (([], set()) if controlled else (["review-shift"], {"rerunOf"}))


@pytest.mark.parametrize(("kind", "codes"), [("environment_note", []), ("issue", ["review-shift"])])
def test_backdated_notes_push_no_issue_out_unseen(reg, run, kind, codes):
    issue = reg.note(run, "It is wrong.", "issue")
    reg.commit()
    for number in range(100):
        spec = {"type": kind, "subjects": [run.digest], "text": f"Remark {number}."}
        reg.put(named(Kind.NOTE, spec | {"createdAt": "2001-01-01T00:00:00Z"}))
    shown = reg.show(run)
    assert (issue in [note["digest"] for note in shown["notes"]]) == (not codes)
    assert (judged(reg)[0], shown["noteCount"]) == (codes, 101)


def test_samples_that_arrive_late_need_a_maintainer(reg, run):
    late = reg.rerun(run, first=True)
    samples = (reg.path / late.samples).read_bytes()
    reg.remove(late.samples), reg.remove(late.attestation)
    reg.commit()
    reg.write(late.samples, samples)
    assert judged(reg) == (["review-shift"], {"evidence", "flags"})


def test_a_strangers_files_are_judged_even_beside_an_operators(reg, run):
    lab, late = reg.operator(), reg.rerun(run, first=True)
    samples = (reg.path / late.samples).read_bytes()
    reg.remove(late.samples), reg.remove(late.attestation)
    reg.commit()
    reg.rerun(run, [2 * MS] * 3, by=lab)
    assert judged(reg) == ([], {"evidence"})
    reg.write(late.samples, samples)
    assert judged(reg)[0] == ["review-shift"]


def test_a_field_that_is_added_later_is_covered_with_no_change_to_the_gate(reg, run, monkeypatch):
    def extended(found):
        return to_json(found) | {"talkedAbout": bool(found.notes)}

    monkeypatch.setattr("registry.tasks.verifying.consequences.to_json", extended)
    reg.note(run)
    assert judged(reg) == (["review-shift"], {"talkedAbout"})


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("Kern\u0435lBench timings", ["review-source"]),
        ("\u039aernelBench\u200b timings", ["review-source"]),
        ("KerneIBench tirnings", ["review-source"]),
        ("KernelBot timings", []),
        ("Universität Ulm", []),
    ],
)
def test_a_name_that_could_pass_for_an_existing_source_needs_a_maintainer(reg, run, name, codes):
    reg.publication(run, source="KernelBench timings")
    reg.commit()
    reg.publication(reg.run(2 * MS), source=name)
    assert judged(reg)[0] == codes


def test_a_run_from_the_future_needs_a_maintainer(reg, run):
    reg.put(edited(run, observedAt="2999-01-01T00:00:00Z"))
    assert judged(reg)[0] == ["review-date"]


def test_a_stranger_cannot_give_an_operators_run_a_speed_up(reg):
    original = reg.run()
    measured = reg.rerun(original, by=reg.operator(), first=True)
    slow = reg.rerun(original, [1000 * MS] * 3, first=True, job=measured.job)
    reg.attest(new_key(), measured.run, measured.job, None, slow.run.digest)
    assert reg.codes() == [] and reg.show(measured.run)["speedUp"] is None


def test_another_problems_code_is_no_baseline(reg):
    original, other = reg.run(), reg.parts(f"{PROBLEM}# another\n")[0]
    measured = reg.rerun(original, first=True)
    mixed = edited(original, implementationDigest=other.digest)
    slow = reg.rerun(mixed, first=True, job=measured.job)
    reg.attest(new_key(), measured.run, measured.job, None, slow.run.digest)
    assert "baseline-mismatch" in reg.codes()


def test_samples_that_contradict_a_run_do_not_make_it_reproducible(reg):
    spec = (measured := reg.rerun(reg.run(), first=True)).run.spec
    samples = json.loads((reg.path / measured.samples).read_bytes()) | {"attempts": []}
    pin = spec["timing"]["rawSamples"] | {
        "digest": digest_at(reg.artifact(json.dumps(samples).encode()))
    }
    run = reg.put(naming.named(Kind.RUN, spec | {"timing": spec["timing"] | {"rawSamples": pin}}))
    assert [reg.show(one)["evidence"] for one in (measured.run, run)] == [
        "reproducible",
        "reported",
    ]


@pytest.mark.parametrize(
    "name",
    [
        "Ker\u0578elBench",
        "Ke\u0433nelBench",
        "Kerne\u2223Bench",
        "Kerne|Bench",
        "KemelBench",
        "Ke\u043celBench",
    ],
)
def test_a_look_alike_may_stand_for_half_of_a_pair_of_letters_or_be_a_symbol(name):
    assert could_pass_for(name, "KernelBench") and not could_pass_for(name, "KernelBend")


def test_an_unsigned_run_cannot_head_a_group_by_tying_with_a_wide_interval(reg):
    def timed(mean, interval):
        latency = {"mean": mean, "confidence95": interval}
        reg.run(fields={"timing": {"primaryStatistic": "mean", "latencyNs": latency}})

    timed(MS, [MS - 10, MS + 10])
    reg.commit()
    timed(1000, [1, MS])
    assert reg.codes("--base", "HEAD") == ["review-rank"]
