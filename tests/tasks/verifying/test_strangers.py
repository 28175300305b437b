"""Whatever a stranger proposes: if the gate says 0 and Git merges it, main is as rule 2 allows.

STRANGERS=1000 makes it the long run. What is allowed is written out again here, on purpose.
"""

import os
import random
from types import SimpleNamespace

import pytest

from registry.format import paths
from registry.format.kinds import Kind
from registry.rules.kinds.naming import named
from tests.support.builder import MS, edited, new_key
from tests.support.objects import EMPTY_TREE, commit_with, merged

SEEDS = range(int(os.environ.get("STRANGERS", "40")))


def registry_for(reg, chance):
    """Main is a merge of B, which retracts a run or revokes a key, onto A."""
    lab = reg.operator("lab")
    runs = [reg.run(n * MS, fields={"sourceNative": {"source": "a-lab"}}) for n in (2, 3)]
    reg.publication(runs[0], source="A lab")
    reg.note(runs[0], "It is wrong.", "issue")
    first = reg.rerun(runs[0], by=chance.choice([lab, new_key()]), first=True)
    rerun = reg.rerun(runs[0], [chance.choice([2, 4]) * MS] * 3, by=chance.choice([lab, new_key()]))
    slow, names_baseline = chance.choice([(2 * MS, True), (2 * MS, False), (None, False)])
    pair = reg.paired(new_key(), slow=slow, names_baseline=names_baseline)
    bare = reg.rerun(runs[1], [5 * MS] * 3, first=True)
    late = (reg.path / bare.samples).read_bytes()
    reg.remove(bare.samples), reg.remove(bare.attestation)
    reg.commit()
    reg.git("checkout", "-qb", "b")
    if chance.random() < 0.5:
        reg.correct("retract", runs[1])
    else:
        reg.cli("trust", "revoke", "lab")
    b = reg.commit()
    reg.git("checkout", "-q", "main")
    reg.run(8 * MS)
    a = reg.commit()
    reg.git("merge", "-q", "--no-edit", "b")
    return SimpleNamespace(**locals())


def flood(w):
    for number in range(100):
        spec = {"subjects": [w.runs[0].digest], "text": str(number), "type": w.kind}
        w.reg.put(named(Kind.NOTE, spec | {"createdAt": "2001-01-01T00:00:00Z"}))


def another_baseline(w):
    trials = w.chance.choice([[200 * MS], [2 * MS] * 100, [9 * MS] * 100])
    baseline = w.reg.measured(w.pair.parts, [trials] * 3, w.pair.job)
    w.reg.attest(new_key(), w.pair.run, w.pair.job, baseline=baseline.digest)


def another_original(w):
    signed = w.chance.choice([w.first, w.rerun])
    original = w.chance.choice([w.runs[1], w.reg.run(50 * MS)])
    w.reg.attest(new_key(), signed.run, signed.job, original=original.digest)


def same_samples_earlier(w):
    twin = w.reg.put(edited(w.rerun.run, observedAt="2020-01-01T00:00:00Z"))
    w.reg.attest(new_key(), twin, w.rerun.job, original=w.runs[0].digest)


def any_file(w):
    return w.chance.choice(sorted(path for path in w.reg.files() if path.startswith("records/")))


RECORDS = [
    lambda w: w.reg.note(w.chance.choice(w.runs), "A remark.", w.kind),
    lambda w: w.reg.run(w.chance.choice([1, 2, 60]) * MS, std=7),
    lambda w: w.reg.rerun(w.runs[0], [w.chance.choice([1, 2, 60]) * MS] * 3),
    lambda w: w.reg.attest(new_key(), w.pair.run, w.pair.job),
    lambda w: w.reg.publication(w.reg.run(70 * MS), source=w.chance.choice(["New", "\u0410 lab"])),
    lambda w: w.reg.write(w.bare.samples, w.late),
    lambda w: w.reg.remove(any_file(w)),
    *(flood, another_baseline, another_baseline, another_original, same_samples_earlier),
]
TREES = [
    lambda entries: entries[::-1],
    lambda entries: [(mode.replace("644", "664"), *rest) for mode, *rest in entries],
    lambda entries: sorted([*entries, ("40000", "zz", EMPTY_TREE)], key=lambda entry: entry[1]),
]


def proposal(w):
    reg, chance = w.reg, w.chance
    start, other = chance.choice(
        [("main", None)] * 3 + [(w.a, None), (w.b, None), (w.a, w.b), (w.b, w.a)]
    )
    reg.git("checkout", "-qb", "x", start)
    if other:
        reg.git("merge", "-q", "--no-edit", "-s", chance.choice(["ours", "ours", "ort"]), other)
    w.kind = chance.choice(["issue", "environment_note"])
    for change in chance.sample(RECORDS, chance.choice([1, 1, 2])):
        if (reg.path / paths.SETTINGS).exists() and w.reg.codes() == []:
            change(w)
    commit = reg.commit()
    if chance.random() < 0.2:
        folder = chance.choice(["records", any_file(w).rpartition("/")[0]])
        commit = commit_with(reg, folder, chance.choice(TREES))
    reg.git("checkout", "-q", "main")
    return commit


def require_only_allowed(before, after):
    for name, old in before.items():
        if name in ("notes", "reproductions", "signatures"):
            assert [claim for claim in old if claim not in after[name]] == [], name
            assert not any(claim.get("controlled") for claim in after[name] if claim not in old)
        elif name in ("ranked", "noteCount"):
            assert after[name] >= old
        elif name != "commit":
            assert after[name] == old, name


@pytest.mark.parametrize("seed", SEEDS)
def test_what_the_gate_lets_through_changes_nothing_known(reg, seed):
    world = registry_for(reg, random.Random(seed))
    main = reg.git("rev-parse", "main")
    existing = [at.digest for at in map(paths.address_of, reg.files()) if at]
    commit = proposal(world)
    verdict = reg.cli("verify", "--base", "main", "--rev", commit).code
    assert verdict == reg.cli("verify", "--base", "main", "--rev", commit, "--reference").code != 2
    if verdict:
        return
    before, policy = list(map(reg.show, existing)), reg.files()[paths.POLICY]
    if not merged(reg, commit):
        return
    assert (
        reg.codes("--rev", "main", "--since", main)
        == reg.codes("--rev", "main", "--reference")
        == []
    )
    assert reg.cli("verify", "--rev", "main").ok and reg.files()[paths.POLICY] == policy
    assert "warning" not in reg.git("fsck", "--strict", "--no-dangling", "main")
    for old, digest in zip(before, existing, strict=True):
        require_only_allowed(old, reg.show(digest))
