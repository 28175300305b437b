"""Records that are valid, and could mislead a reader or break a page."""

import json

from registry.format.kinds import Kind
from registry.format.paths import digest_at, hex_of
from registry.rules import naming
from tests.support.builder import MS, PROBLEM, edited, new_key
from tests.support.web import client_of, link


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


def test_a_framework_may_have_any_name(reg):
    software = {"framework": {"name": "libraries", "version": "1"}}
    machine = reg.put(edited(reg.parts()[3], software=software))
    run = reg.run(fields={"environmentDigest": machine.digest})
    reg.commit()
    assert client_of(reg).get(link(run)).status_code == 200


def test_no_id_passes_for_a_digest(reg):
    theirs, absent = reg.run(), "sha256:" + "0" * 64
    for name in (absent, hex_of(absent)):
        mine = reg.run(2 * MS, fields={"sourceNative": {"source": "x", "externalId": name}})
        assert reg.cli("show", name).code == 1
    reg.publication(mine, source="Mine", upstreamId=theirs.digest)
    assert reg.cli("search", "--source", "mine", "--json").ok.json["total"] == 1
    assert reg.cli("cite", "--check", "-", stdin=absent.encode()).code == 1


def test_a_rerun_is_compared_only_with_a_latency_of_the_same_statistic(reg):
    compile_time = {"metric": "compile_time", "statistic": "max", "unit": "ns", "value": MS}
    untimed = reg.run(fields={"timing": None, "measurements": [compile_time]})
    median = reg.run(fields={"timing": {"primaryStatistic": "mean", "latencyNs": {"median": 1000}}})
    reg.rerun(untimed)
    reg.rerun(median, [1500] * 3)  # its trials are 1000 and 2000, so its median is 1000
    found = [reg.show(run)["reproductions"][0]["verdict"] for run in (untimed, median)]
    assert found == ["not_comparable", "reproduced"]


def test_withholding_an_implementation_gives_its_runs_no_rank(reg):
    run, other = reg.run(), reg.parts(f"{PROBLEM}# another\n")[0]
    mismatched = reg.run(5, fields={"implementationDigest": other.digest})
    reg.commit()
    reg.correct("withhold", other)
    assert [reg.show(one)["rank"] for one in (run, mismatched)] == [1, None]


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
