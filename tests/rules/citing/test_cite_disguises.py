"""Alterations that keep a citation's look, and honest changes of spelling."""

import pytest

from registry.format import paths

BASE = "https://timings.example.org"


@pytest.fixture(params=["text", "bibtex"])
def checked_with(request, reg):
    """Gives the outcomes for a citation of 10.74 µs in which one text is replaced by another."""
    reg.edit(paths.SETTINGS, '"baseUrl": null', f'"baseUrl": "{BASE}"')
    latency = {"mean": 10740, "confidence95": [10720, 10760]}
    run = reg.run(
        fields={"timing": {"primaryStatistic": "mean", "samples": 100, "latencyNs": latency}}
    )
    names = {
        "base": BASE,
        "hex": run.digest[7:],
        "other": reg.run().digest[7:],
        "commit": reg.commit(),
    }
    text = reg.cli("cite", run.digest, "--format", request.param).ok.out

    def check(old, new):
        assert old.format(**names) in text
        changed = text.replace(old.format(**names), new.format(**names)).encode()
        found = reg.cli("cite", "--check", "-", "--json", stdin=changed).json["citations"]
        return {citation["outcome"] for citation in found}

    return check


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("/sha256/{hex}", "/sha256/{hex}/../{other}"),
        ("{base}/sha256/{hex}", "https://other.example/run/7"),
        ("{base}", "other.example"),
        ("{base}", "https://other.example/?{base}"),
        ("example.org", "exam-ple.org"),
        ("Value: 10.74 µs ± 0.02, mean of 100", "Value 1.074 µs ± 0.02"),
        ("Commit: ", "Commit deadbeef0123 "),
        ("of 100", "of 100 000"),
        ("of 100", "of 100\\,000"),
        ("10.74", "1*0.74"),
        ("10.74", "1⁰.74"),
        ("10.74", "<span hidden>1</span>0.74"),
        ("Value:", "Status: replicated. Value:"),
    ],
)
def test_a_disguised_alteration_is_not_fine(checked_with, old, new):
    assert checked_with(old, new) - {"fine"}


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        (" ± 0.02", "", "fine"),
        ("µs ±", "Âµs Â±", "unreadable"),
        ("µs", "microseconds", "unreadable"),
    ],
)
def test_another_spelling_is_no_accusation(checked_with, old, new, outcome):
    assert checked_with(old, new) == {outcome}
