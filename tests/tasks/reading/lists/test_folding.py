"""What a stranger signs or adds cannot hide a fast run on its operation's page."""

import re

import pytest

from registry.format.paths import hex_of
from tests.support.builder import MS, edited, new_key
from tests.support.web import client_of, link


@pytest.fixture
def code(reg):
    return reg.run(20 * MS)


def measured(reg, code, milliseconds, torch):
    """A first measurement. Each version of torch makes a group."""
    return reg.rerun(code, [milliseconds * MS] * 3, first=True, torch=torch)


def taken_as_a_rerun(reg, victim, original):
    reg.remove(victim.attestation)
    reg.attest(new_key(), victim.run, victim.job, original.run.digest)


def has_a_row(reg, run):
    reg.commit()
    operation = reg.show(run)["workload"]["spec"]["operationSpecDigest"]
    page = client_of(reg).get(link(operation)).text
    return bool(re.search(rf'/{hex_of(run.digest)}">(?!Rerun<)', page))


@pytest.mark.parametrize("torch", ["2.5", "2.6"], ids=["same group", "another group"])
def test_an_honest_rerun_is_folded(reg, code, torch):
    original = measured(reg, code, 1, "2.5")
    assert not has_a_row(reg, reg.rerun(original.run, [2 * MS] * 3, torch=torch).run)
    assert has_a_row(reg, original.run)


@pytest.mark.parametrize("torch", ["2.5", "2.6"], ids=["same group", "another group"])
def test_a_groups_winner_is_not_folded_under_a_strangers_run(reg, code, torch):
    winner, _ = measured(reg, code, 1, "2.5"), measured(reg, code, 2, "2.5")
    taken_as_a_rerun(reg, winner, measured(reg, code, 9, torch))
    assert has_a_row(reg, winner.run)


def test_a_slow_run_that_ties_by_its_interval_does_not_replace_a_rerun(reg, code):
    rerun = reg.rerun(code, by=reg.operator(), torch="2.5").run
    latency = {"mean": 9 * MS, "confidence95": [MS // 2, 18 * MS]}
    timing = {"primaryStatistic": "mean", "samples": 24, "latencyNs": latency}
    reg.put(edited(rerun, timing=timing, measurements=None))
    assert has_a_row(reg, rerun)


def test_a_slow_rerun_that_keeps_its_row_does_not_replace_a_faster_one(reg, code):
    faster = reg.rerun(code, by=reg.operator(), torch="2.5").run
    fallen = measured(reg, code, 3, "2.5").run
    reg.commit()
    reg.correct("retract", fallen)
    reg.rerun(fallen, [9 * MS] * 3, torch="2.5")
    assert has_a_row(reg, faster)


def test_a_run_is_not_folded_under_one_that_its_table_cuts_off(reg, code):
    *_, eleventh = (measured(reg, code, 9 + number, "2.6") for number in range(11))
    taken_as_a_rerun(reg, victim := measured(reg, code, 1, "2.5"), eleventh)
    assert has_a_row(reg, victim.run)


def test_a_run_is_not_folded_among_more_reruns_than_are_listed(reg, code):
    theirs = measured(reg, code, 9, "2.6")
    for day in range(1, 6):
        reg.rerun(theirs.run, [9 * MS] * 3, torch="2.6", observed_at=f"2026-08-0{day}T00:00:00Z")
    taken_as_a_rerun(reg, victim := measured(reg, code, 1, "2.5"), theirs)
    assert has_a_row(reg, victim.run)
