"""What all commands share: where their output may go, and how they report an error."""

from tests.support.builder import PROBLEM, cli
from tests.support.measuring import key_in


def test_verbose_shows_an_errors_cause_before_or_after_the_command(reg, tmp_path):
    absent = tmp_path / "absent.json"
    assert "FileNotFoundError" not in reg.cli("add", absent).err
    for outcome in (
        reg.cli("add", absent, "--verbose"),
        cli("--verbose", "-C", reg.path, "add", absent),
    ):
        assert outcome.code == reg.cli("add", absent).code
        assert "FileNotFoundError" in outcome.err and outcome.err.splitlines()[-1].startswith(
            "error:"
        )


def test_out_never_replaces_another_kind_of_file(reg, run, tmp_path):
    key, problem = key_in(tmp_path), tmp_path / "problem.py"
    problem.write_text(PROBLEM)
    for file in (key, problem):
        before = file.read_bytes()
        for arguments in (
            ["measure", problem, "--key", key],
            ["attest", "result.json", "--job", "job.json", "--key", key],
            ["export", "bundle", run.digest],
        ):
            refused = reg.cli(*arguments, "--out", file)
            assert "would be lost" in refused.err and file.read_bytes() == before
    for _ in range(2):
        assert reg.cli("export", "bundle", run.digest, "--out", tmp_path / "runs.zip").ok
    assert "is an archive" in reg.cli("add", tmp_path / "runs.zip").err


def test_no_output_goes_into_records(reg, run):
    for arguments in (["export", "site"], ["job", run.digest, "--out"]):
        assert "inside records/" in reg.cli(*arguments, reg.path / "records/out").err
    assert reg.codes() == []
